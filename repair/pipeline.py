"""Faults in, patches out: the one path that the panel, scripts and the command line share."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from ..analysis import sections
from ..analysis.take_analysis import TakeAnalysis, remembered_analysis
from ..common.progress import finish
from ..errors import BonesetterError
from ..finding.fault import Fault, faults_in
from ..finding.search import find_faults, search_steps
from ..motion import Take
from ..prediction.library import Example, Library
from .extents import Extent
from .job import Options
from .one_fault import NOT_REPAIRED, Repair, repair_fault, unchanged


def repair_faults(
    take: Take,
    faults: Sequence[Fault] | None = None,
    *,
    solver: str = "AUTO",
    child: str = "AUTO",
    examples: Iterable[Take] = (),
) -> list[Repair]:
    """Work out repairs for the given faults, or for all that a search finds, in the order in which to apply them.

    A found fault whose repair does not win is left out. `examples` are other takes of the same rig, to learn from.
    """
    options = Options(solver, child, examples=[as_example(other) for other in examples])
    return [repair for _, repair in clean(take, faults, options, 1.0)[1] if faults or not repair.fault.suggested]


def as_example(take: Take) -> Example:
    """Return a take to learn from, with all that may be a fault marked, and the bones below it."""
    bad = np.zeros((len(take), len(take.skeleton)), bool)
    for fault in find_faults(take, suggestions=True):
        bad[take.rows(fault.first, fault.last)] |= take.skeleton.lineage[take.skeleton.indices(fault.bones)].any(0)
    return Example(take, bad)


def clean(
    take: Take, faults: Sequence[Fault] | None, options: Options, sensitivity: float
) -> tuple[list[Fault], list[tuple[int, Repair]]]:
    """Return the faults, searched for if none are given, and their repairs. Given ones are repaired as they are.

    A search's suggestions are listed after its faults, and have no repair.
    """
    if faults is not None:
        faults = [replace(fault, suggested=False) for fault in faults]
        return faults, finish(clean_steps(take, faults, options, None))
    found = finish(search_steps(take, sensitivity, options.mapper))
    sure, doubtful = ([fault for fault in found if fault.suggested == flag] for flag in (False, True))
    return sure + doubtful, finish(clean_steps(take, sure, options, sensitivity, doubtful))


def clean_steps(
    take: Take, faults: Sequence[Fault], options: Options, sensitivity: float | None, spared: Sequence[Fault] = ()
) -> Generator[float, None, list[tuple[int, Repair]]]:
    """Return one repair for each fault, with the fault's index, in the order in which to apply them.

    With no `sensitivity` the faults are a person's, and exactly the given frames change. Otherwise they are a search's:
    a repair may cover other frames, and one that does not win comes back empty, with its fault as a suggestion.
    The `spared` faults are neither touched nor learned from.
    """
    options = replace(options, forced=options.forced or sensitivity is None)
    done: list[tuple[int, Repair]] = []
    ranges = [take.rows(fault.first, fault.last) for fault in faults]
    groups = sections.groups(take, ranges)
    rows = [sections.around(take, min(ranges[i].start for i in g), max(ranges[i].stop for i in g)) for g in groups]
    parts, own = [take.part(each) for each in rows], [[faults[i] for i in group] for group in groups]
    others = (
        faults_in(part, [*spared, *(fault for index, fault in enumerate(faults) if index not in group)])
        for part, group in zip(parts, map(set, groups))
    )
    work = parts, own, others, repeat(replace(options, mapper=None))
    results = options.mapper(_section_as_list, *work) if options.mapper and parts[1:] else map(_repair_section, *work)
    for group, section, repairs in zip(groups, rows, results):
        for index, repair in repairs:
            done.append((group[index], replace(repair, patch=repair.patch.shifted(section.start))))
            yield len(done) / (len(faults) + 1)
    if len(done) == 1 and faults[0].kind == "manual" and done[0][1].method == NOT_REPAIRED:
        raise BonesetterError(f"{done[0][1].review[:1].upper()}{done[0][1].review[1:]}.")
    return done


def _section_as_list(*arguments: Any) -> list[tuple[int, Repair]]:
    """Return `_repair_section` as a list, which another process can send back."""
    return list(_repair_section(*arguments))


def _repair_section(
    take: Take, faults: Sequence[Fault], others: Sequence[Fault], options: Options
) -> Iterator[tuple[int, Repair]]:
    """Yield each fault's index and repair. Parents come first, since a child's repair builds on its parent's."""
    analysis = remembered_analysis(take).for_repairs()
    extents = extents_of(analysis, [*faults, *others])
    depth, waiting = analysis.skeleton.lineage.sum(0), np.zeros_like(analysis.pending, np.int16)
    # A repair of the whole take comes after the gaps in it are filled.
    whole = [len(extent) == len(analysis) and len(extent.bones) > len(depth) / 3 for extent in extents]
    for extent, later in zip(extents, whole):
        waiting[extent.rows, extent.bones] += not later
    analysis.pending = waiting > 0
    library = Library(analysis, options.examples)
    for index in sorted(
        range(len(faults)), key=lambda i: (whole[i], depth[extents[i].bones].min(), extents[i].rows.start)
    ):
        fault, extent = _clipped(faults[index], take), extents[index]
        waiting[extent.rows, extent.bones] -= not whole[index]
        analysis.pending[extent.rows] = waiting[extent.rows] > 0
        own = replace(options, forced=True) if fault.kind == "manual" else options
        repair = repair_fault(analysis, fault, extent, own, library)
        if options.refusal is not None and (cause := options.refusal(repair.patch)):
            repair = unchanged(analysis, fault, extent.rows, NOT_REPAIRED, cause)
        if repair.method == NOT_REPAIRED and not repair.fault.suggested:
            waiting[extent.rows, extent.bones] += 1
            analysis.pending[extent.rows] = waiting[extent.rows] > 0
        analysis.apply(repair.patch)
        yield index, repair


def extents_of(analysis: TakeAnalysis, faults: Sequence[Fault]) -> list[Extent]:
    """Return each fault's bones and rows in the analysed take."""
    if not all(fault.bones for fault in faults):
        raise BonesetterError("No bones are chosen for the repair.")
    extents = [Extent(analysis.skeleton.indices(f.bones), analysis.take.rows(f.first, f.last)) for f in faults]
    if idle := next((fault for fault, extent in zip(faults, extents) if not extent.bones), None):
        raise BonesetterError(f"{idle.subject()} does not pose the body on these frames.")
    return extents


def _clipped(fault: Fault, take: Take) -> Fault:
    """Return the fault without any frames that lie beyond the take."""
    first, last = take.frames[[0, -1]].tolist()
    if fault.first >= first - 1 and fault.last <= last + 1:
        return fault
    return replace(fault, first=max(fault.first, first), last=min(fault.last, last))
