"""Repair found faults, then look again and repair what is left at their edges, so that one run is enough."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import replace

import numpy as np

from ..motion import Take
from ..steps import finish, scaled
from . import sections
from .fault import Fault
from .finding import find_faults, search_steps
from .mend import CHILD_MODES, SOLVERS, Repair, check_choice, repair_steps
from .study import Study

_LOOKS_AGAIN = 4
_TOUCHING = 0.1  # seconds


def repair_faults(
    take: Take, faults: Sequence[Fault] | None = None, *, solver: str = "AUTO", child: str = "AUTO"
) -> list[Repair]:
    """Work out repairs for the given faults, or for all that a search finds, in the order in which to apply them."""
    return [repair for _, repair in clean(take, faults, solver, child, 1.0)[1]]


def clean(
    take: Take, faults: Sequence[Fault] | None, solver: str, child: str, sensitivity: float
) -> tuple[list[Fault], list[tuple[int, Repair]]]:
    """The faults, searched for if none are given, and their repairs. Given ones are repaired exactly as they are."""
    found = find_faults(take, sensitivity) if faults is None else list(faults)
    return found, finish(clean_steps(take, found, solver, child, sensitivity if faults is None else None))


def clean_steps(
    take: Take,
    faults: Sequence[Fault],
    solver: str,
    child: str,
    sensitivity: float | None,
    spared: Sequence[Fault] = (),
) -> Generator[float, None, list[tuple[int, Repair]]]:
    """Each repair, with the index of the fault that it serves. A fault may need several.

    With no `sensitivity` there is no second look, and exactly the given frames change. A second look never touches
    the `spared` faults, nor goes beyond a range that a person gave.
    """
    check_choice("solver", solver, SOLVERS)
    check_choice("child", child, CHILD_MODES)
    done: list[tuple[int, Repair]] = []
    ranges, share = [take.rows(fault.first, fault.last) for fault in faults], 0.0
    for group in sections.groups(take, ranges):
        rows = sections.around(take, min(ranges[i].start for i in group), max(ranges[i].stop for i in group))
        section, own = take.part(rows), set(group)
        others = sections.within(section, [fault for index, fault in enumerate(faults) if index not in own])
        work = _clean_section(
            section, [faults[i] for i in group], others, solver, child, sensitivity, sections.within(section, spared)
        )
        repairs = yield from scaled(work, share, share := share + len(group) / len(faults))
        done += [(group[i], replace(repair, patch=repair.patch.shifted(rows.start))) for i, repair in repairs]
    return done


def _clean_section(
    take: Take,
    faults: list[Fault],
    others: list[Fault],
    solver: str,
    child: str,
    sensitivity: float | None,
    spared: list[Fault],
) -> Generator[float, None, list[tuple[int, Repair]]]:
    """One section. The `others` lie in its margins, and are repaired with their own."""
    done: list[tuple[int, Repair]] = []
    batch, owners = list(faults), list(range(len(faults)))
    for look in range(_LOOKS_AGAIN + 1):
        low, high = 1 - 0.4**look, 1 - 0.4 ** (look + 1)
        study = Study(take)
        for count, (index, repair) in enumerate(repair_steps(study, batch, others, solver, child), 1):
            done.append((owners[index], repair))
            if count < len(batch) or sensitivity is not None:
                study.apply(repair.patch)
            yield low + (high - low) * 0.7 * count / len(batch)
        fresh = [(owner, fault) for owner, fault in zip(owners, batch) if fault.kind != "manual"]
        if sensitivity is None or not fresh or look == _LOOKS_AGAIN:
            break
        take = study.mended()
        found = yield from scaled(search_steps(take, sensitivity), low + (high - low) * 0.7, high)
        batch, owners = [], []
        for fault in found:
            owner = next((owner for owner, other in fresh if _touches(study, fault, other, _TOUCHING)), None)
            if owner is not None and not any(_touches(study, fault, other, 0) for other in spared + others):
                batch.append(_widened(study, fault, look))
                owners.append(owner)
        if not batch:
            break
    return done


def _touches(study: Study, a: Fault, b: Fault, seconds: float) -> bool:
    frames = study.take.frames
    margin = seconds * study.rate * (frames[-1] - frames[0]) / max(len(frames) - 1, 1)
    if a.first > b.last + margin or b.first > a.last + margin:
        return False
    lineage, known = study.skeleton.lineage, set(study.skeleton.names)
    own, other = (study.skeleton.indices(known & set(fault.bones)) for fault in (a, b))
    return bool(lineage[np.ix_(own, other)].any() or lineage[np.ix_(other, own)].any())


def _widened(study: Study, fault: Fault, look: int) -> Fault:
    """What comes back after a repair had a bad frame for its edge, so each look takes a little more.

    What keeps coming back has no good edge at all, and is calmed instead.
    """
    rows, frames = study.take.rows(fault.first, fault.last), study.take.frames
    extra = 0 if fault.kind == "swap" else look + 1
    first, last = frames[max(rows.start - extra, 0)], frames[min(rows.stop + extra, len(frames)) - 1]
    return replace(fault, first=float(first), last=float(last), kind="shaky" if look >= 2 else fault.kind)
