"""Find the faults in a take: values that are absent by an exact rule, and all others by the classifier."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from ..analysis import sections
from ..analysis.crossings import crossed_pair
from ..analysis.take_analysis import TakeAnalysis
from ..errors import BonesetterError
from ..motion import Take
from ..motion.arrays import total
from ..steps import finish, scaled
from .edges import in_rows
from .fault import Fault, within
from .kinds import to_fault
from .spans import Scores, Span, grouped, spans_of

SENSITIVITIES = (0.25, 4.0)
_SURE = 2.5  # log odds from which a find is a fault, at a sensitivity of 1
_PER_DOUBLING = 1.2  # log odds that twice the sensitivity takes off
_SUGGESTED = 1.5  # log odds below that line down to which a find is a suggestion
_CERTAIN = 20.0


def find_faults(take: Take, sensitivity: float = 1.0, *, suggestions: bool = False) -> list[Fault]:
    """The faults in time order. A higher sensitivity takes less sure ones. With `suggestions`, the doubtful too."""
    return [fault for fault in finish(search_steps(take, sensitivity)) if suggestions or not fault.suggested]


def find_missing(take: Take) -> list[Fault]:
    """Only the values that are not numbers."""
    if not (missing := ~np.isfinite(total(take.local.rotations) + total(take.local.positions))).any():
        return []
    analysis = TakeAnalysis(take)
    return [to_fault(analysis, Span(*rows, bones, _CERTAIN)) for rows, bones in grouped(missing).items()]


def sure_line(sensitivity: float) -> float:
    low, high = SENSITIVITIES
    if not low <= sensitivity <= high:
        raise BonesetterError(f"The sensitivity must be from {low:g} to {high:g}, not {sensitivity:g}.")
    return _SURE - _PER_DOUBLING * float(np.log2(sensitivity))


def search_steps(take: Take, sensitivity: float = 1.0) -> Generator[float, None, list[Fault]]:
    """The faults and the suggestions. Yields the share of the work that is done."""
    line, faults = sure_line(sensitivity), list[Fault]()
    for core in sections.cores(take):
        analysis = TakeAnalysis(take.part(sections.around(take, core.start, core.stop)))
        found = yield from scaled(_search(analysis, line), core.start / len(take), core.stop / len(take))
        faults = _joined(faults, within(take.part(core), found))
    return sorted(faults, key=lambda fault: (fault.first, fault.bones))


def found_spans(analysis: TakeAnalysis, scores: Scores, least: float) -> list[Span]:
    """In rows, down to the log odds `least`."""
    absent = analysis.no_rotation | analysis.no_position
    spans = [Span(*rows, bones, _CERTAIN) for rows, bones in grouped(absent).items()]
    if (unkeyed := analysis.take.unkeyed) is not None:
        spans += [Span(*rows, bones, _CERTAIN) for rows, bones in grouped(unkeyed & ~absent).items()]
        absent = absent | unkeyed
    scored = [in_rows(analysis, scores, span) for span in spans_of(analysis, scores, absent, least)]
    return spans + _with_twins(analysis, scored)


def _search(analysis: TakeAnalysis, line: float) -> Generator[float, None, list[Fault]]:
    yield 0.1
    spans, faults = found_spans(analysis, Scores.of(analysis), line - _SUGGESTED), []
    for index, span in enumerate(spans):
        yield 0.6 + 0.4 * index / len(spans)
        fault = to_fault(analysis, span, crossed_pair(analysis, sorted(span.bones), span.rows) is not None)
        faults.append(replace(fault, suggested=span.odds < line))
    return faults


def _with_twins(analysis: TakeAnalysis, spans: list[Span]) -> list[Span]:
    """Where a limb has changed places with its twin, both are one fault, whichever of their bones showed it."""
    done: list[Span] = []
    for span in sorted(spans, key=lambda span: -span.odds):
        if any(span.bones <= other.bones and span.overlap(other) > 0.5 * len(span) for other in done):
            continue
        limb = next((limb for limb in analysis.limbs if limb.twin is not None and span.bones <= set(limb.path)), None)
        if limb is not None and not span.lone_step:
            both = span.bones | {*limb.joints, *analysis.limbs[limb.twin or 0].joints}
            span = replace(span, bones=both) if crossed_pair(analysis, sorted(both), span.rows) else span
        done.append(span)
    return done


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
