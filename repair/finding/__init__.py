"""Find the faults in a take. Each stage of the search leaves alone what the surer ones before it have found."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from ...errors import BonesetterError
from ...motion import Take
from ...motion.arrays import Array, total
from ...steps import finish, scaled
from .. import sections
from ..calm import fastest_turn
from ..fault import Fault
from ..study import Study
from .blame import diagnosed, merged, to_fault, unsteady
from .eased import find_eased
from .gaps import find_gaps, missing_spans
from .limbs import find_reversed, find_swaps
from .span import Span
from .sudden import find_sudden

SENSITIVITIES = (0.25, 4.0)


def find_faults(take: Take, sensitivity: float = 1.0) -> list[Fault]:
    """The faults in time order. A higher sensitivity lowers every threshold."""
    return finish(search_steps(take, sensitivity))


def find_missing(take: Take) -> list[Fault]:
    """Only the values that are not numbers."""
    if not (missing := ~np.isfinite(total(take.local.rotations) + total(take.local.positions))).any():
        return []
    study = Study(take)
    return [to_fault(study, span) for span in missing_spans(missing)]


def search_steps(take: Take, sensitivity: float = 1.0) -> Generator[float, None, list[Fault]]:
    """Yields the share of the work that is done."""
    low, high = SENSITIVITIES
    if not low <= sensitivity <= high:
        raise BonesetterError(f"The sensitivity must be from {low:g} to {high:g}, not {sensitivity:g}.")
    faults: list[Fault] = []
    for core in sections.cores(take):
        section = take.part(sections.around(take, core.start, core.stop))
        found = yield from scaled(_search(Study(section), sensitivity), core.start / len(take), core.stop / len(take))
        faults = _joined(faults, sections.within(take.part(core), found))
    return sorted(faults, key=lambda fault: (fault.first, fault.bones))


def _joined(earlier: list[Fault], later: list[Fault]) -> list[Fault]:
    """A fault that lies across a cut is seen from both sides, and perhaps only in part from each."""
    reach, faults = max((fault.last for fault in earlier), default=-np.inf), list(earlier)
    for fault in later:
        same = (
            index
            for index, other in enumerate(earlier if fault.first <= reach else ())
            if other.last >= fault.first and other.first <= fault.last and other.bones[0] == fault.bones[0]
        )
        if (index := next(same, None)) is None:
            faults.append(fault)
        else:
            other = faults[index]
            bones = tuple(dict.fromkeys(other.bones + fault.bones))
            faults[index] = replace(
                other, bones=bones, first=min(other.first, fault.first), last=max(other.last, fault.last)
            )
    return faults


def _search(study: Study, sensitivity: float) -> Generator[float, None, list[Fault]]:
    spans: list[Span] = []
    known = np.zeros_like(study.pending)
    searches = (find_gaps, find_swaps, _find_offsets, find_reversed) if len(study) > 3 else (find_gaps,)
    for index, search in enumerate(searches):
        found = list(search(study, known, 1 / sensitivity))
        for span in found:
            known[span.rows, list(span.bones)] = True
        spans += found
        yield 0.6 * (index + 1) / len(searches)
    spans = merged(study, spans)
    wild = np.pad(study.turning.speed > 1.3 * fastest_turn(study.rate), ((1, 0), (0, 0)))
    for index, span in enumerate(spans):
        spans[index] = unsteady(study, span, wild) or (span if span.kind else diagnosed(study, span))
        yield 0.6 + 0.4 * (index + 1) / len(spans)
    return [to_fault(study, span) for span in merged(study, spans)]


def _find_offsets(study: Study, known: Array, strictness: float) -> list[Span]:
    """An eased fault may hold small sudden steps. But around a greater sudden one, the slow edges are real motion."""
    sudden = list(find_sudden(study, known, strictness))
    largest = np.zeros(known.shape, np.float32)
    for span in sudden:
        largest[span.rows, list(span.bones)] = span.size
    eased = find_eased(study, known, strictness)
    return sudden + [span for span in eased if np.mean(largest[span.rows, list(span.bones)] > 1.2 * span.size) < 0.3]
