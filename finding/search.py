"""Find the faults in a take: values that are absent by an exact rule, and all others by the classifier."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from ..analysis import sections
from ..analysis.crossings import crossed_pair
from ..analysis.jitter import JITTERY, jitter_of
from ..analysis.take_analysis import TakeAnalysis, remembered_analysis
from ..common.progress import finish
from ..errors import BonesetterError
from ..motion import Take
from ..motion.arrays import Array, total
from ..motion.series import runs
from .decoder import decode_spans, is_minor
from .edges import in_rows
from .fault import Fault, faults_in
from .kinds import is_whole_body, to_fault
from .spans import Scores, Span, bones_by_run
from .windups import windups

SENSITIVITIES = (0.25, 4.0)
_FAULT_LOG_ODDS = 2.5  # from which a find is a fault, at a sensitivity of 1
_LOG_ODDS_PER_DOUBLING = 1.2  # that twice the sensitivity takes off
_SUGGESTION_LOG_ODDS_BELOW = 1.5  # the fault line, down to which a find is a suggestion
_ABSENT_LOG_ODDS = 20.0
_DOUBTFUL_LOG_ODDS = 4.5  # below which a find counts towards an unsteady take
_OWN_ROW_LOG_ODDS = 6.0  # from which a find keeps its own row in an unsteady take
_UNSTEADY_FINDS_PER_SECOND = 0.25  # doubtful ones
_THRASHING_FINDS_PER_SECOND = 2.0
_LONGEST_STABILIZED_SECONDS = 0.25  # stabilizing takes out a shorter fault


def find_faults(take: Take, sensitivity: float = 1.0, *, suggestions: bool = False) -> list[Fault]:
    """Return the faults in time order. A higher sensitivity takes less sure ones; `suggestions` adds the doubtful."""
    return [fault for fault in finish(search_steps(take, sensitivity)) if suggestions or not fault.suggested]


def find_missing(take: Take) -> list[Fault]:
    """Return only the faults whose values are not numbers."""
    if not (missing := ~np.isfinite(total(take.local.rotations) + total(take.local.positions))).any():
        return []
    analysis = TakeAnalysis(take)
    return [to_fault(analysis, span) for span in _absent_spans(missing)]


def fault_log_odds(sensitivity: float) -> float:
    """Return the log odds from which a find is a fault."""
    low, high = SENSITIVITIES
    if not low <= sensitivity <= high:
        raise BonesetterError(f"The sensitivity must be from {low:g} to {high:g}, not {sensitivity:g}.")
    return _FAULT_LOG_ODDS - _LOG_ODDS_PER_DOUBLING * float(np.log2(sensitivity))


def search_steps(
    take: Take, sensitivity: float = 1.0, mapper: Callable[..., Iterable[Any]] | None = None
) -> Generator[float, None, list[Fault]]:
    """Return the faults and the suggestions, and yield the share of the work that is done.

    `mapper` is a `map` over other processes, for a long take's sections.
    """
    threshold, faults, cores = fault_log_odds(sensitivity), list[Fault](), sections.section_rows(take)
    parts = [take.part(sections.around(take, core.start, core.stop, sections.SEARCH_MARGIN)) for core in cores]
    yield 0.0
    for core, found in zip(cores, (mapper if mapper and cores[1:] else map)(_search, parts, repeat(threshold))):
        faults = _joined_across_sections(faults, faults_in(take.part(core), found))
        yield core.stop / (len(take) + 1)
    return sorted(faults, key=lambda fault: (fault.first, fault.bones))


def suspect_spans(analysis: TakeAnalysis, least_log_odds: float) -> list[Span]:
    """Return the spans, in rows, whose values are absent or that the classifier suspects."""
    absent, scores = analysis.no_rotation | analysis.no_position, Scores.of(analysis)
    spans = _absent_spans(absent)
    if (unkeyed := analysis.take.unkeyed) is not None:
        spans += _absent_spans(unkeyed & ~absent)
        absent = absent | unkeyed
    scored = [in_rows(analysis, scores, span) for span in decode_spans(analysis, scores, absent, least_log_odds)]
    # An importer may keep one channel's NaN, and show the rest pose for the others'. That is one gap.
    gaps = {(span.start, span.stop): span for span in spans}
    for span in scored:
        if (gap := gaps.get((span.start, span.stop))) is not None:
            gap.bones |= span.bones
    return spans + _merge_swapped_limbs(analysis, [span for span in scored if (span.start, span.stop) not in gaps])


def _absent_spans(absent: Array) -> list[Span]:
    return [Span(*rows, bones, _ABSENT_LOG_ODDS) for rows, bones in bones_by_run(absent).items()]


def _search(take: Take, threshold: float) -> list[Fault]:
    """Return one section's faults and suggestions."""
    analysis, least = remembered_analysis(take), threshold - _SUGGESTION_LOG_ODDS_BELOW
    spans, faults = suspect_spans(analysis, min(least, 0)), []
    if threshold < _DOUBTFUL_LOG_ODDS and _is_unsteady_take(analysis, spans):
        return _faults_of_unsteady_take(analysis, spans)
    sure = [replace(span, start=span.start - 2, stop=span.stop + 2) for span in spans if span.log_odds >= threshold]
    spans = [
        span
        for span in spans
        if span.log_odds >= threshold or (span.log_odds > least and not _overlaps_any(span, sure))
    ]
    for span in spans:
        fault = to_fault(analysis, span)
        faults.append(replace(fault, suggested=span.log_odds < threshold or fault.kind == "cut"))
    for windup in (Span(start, stop, bones, 0) for start, stop, bones in windups(analysis)):
        if not any(windup.overlap(span) and windup.bones <= span.bones for span in spans):
            reason = "The bones wind up as the body turns about."
            faults.append(replace(to_fault(analysis, windup), kind="flip", reason=reason, suggested=True))
    return faults


def _overlaps_any(span: Span, others: list[Span]) -> bool:
    return any(span.overlap(other) and span.bones & other.bones for other in others)


def _is_unsteady_take(analysis: TakeAnalysis, spans: list[Span]) -> bool:
    """Return whether the take trembles, and has doubtful finds all through."""
    log_odds = np.array([span.log_odds for span in spans if not is_minor(analysis, span)])
    sure = (log_odds >= _DOUBTFUL_LOG_ODDS).sum()
    doubtful, seconds = (log_odds > 0).sum() - sure, len(analysis) / analysis.take.rate
    if doubtful >= max(_UNSTEADY_FINDS_PER_SECOND * seconds, 2 * sure, 8):
        return jitter_of(analysis) > JITTERY
    return bool(doubtful + sure > max(_THRASHING_FINDS_PER_SECOND * seconds, 20) and jitter_of(analysis, 0.1) > JITTERY)


def _faults_of_unsteady_take(analysis: TakeAnalysis, spans: list[Span]) -> list[Fault]:
    """Return one fault for the whole take, and one for each clear gap. Repeated poses count as gaps."""
    count, absent = len(analysis), analysis.no_rotation | analysis.no_position
    bones = set(np.flatnonzero(analysis.anatomy.turns | analysis.anatomy.moves).tolist())
    gaps = [
        span
        for span in spans
        if span.log_odds > _OWN_ROW_LOG_ODDS
        and not span.lone_step
        and (len(span) > _LONGEST_STABILIZED_SECONDS * analysis.rate or absent[span.rows, list(span.bones)].any())
    ]
    dropouts = [gap for gap in gaps if is_whole_body(analysis, gap.bones)]
    for start, stop in runs(analysis.turning.held[:, analysis.anatomy.turns].all(1)):
        stall = Span(start, stop, bones, _ABSENT_LOG_ODDS)
        if len(stall) > 1 and stop < count and not _overlaps_any(stall, dropouts):
            gaps.append(stall)
    whole = to_fault(analysis, Span(0, count, bones, _DOUBTFUL_LOG_ODDS))
    whole = replace(whole, kind="shaky", reason="The whole take is unsteady, so it is stabilized as one.")
    return [whole, *(to_fault(analysis, gap) for gap in gaps)]


def _merge_swapped_limbs(analysis: TakeAnalysis, spans: list[Span]) -> list[Span]:
    """Return the spans, with one for both limbs wherever a limb has changed places with its twin."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: -span.log_odds):
        if any(span.overlap(other) > 0.5 * len(span) and span.bones <= other.bones for other in merged):
            continue
        limb = next((limb for limb in analysis.limbs if limb.twin is not None and span.bones <= set(limb.path)), None)
        if limb is not None and not span.lone_step:
            both = span.bones | {*limb.joints, *analysis.limbs[limb.twin or 0].joints}
            span = replace(span, bones=both) if crossed_pair(analysis, sorted(both), span.rows) else span
        merged.append(span)
    return merged


def _joined_across_sections(earlier: list[Fault], later: list[Fault]) -> list[Fault]:
    """Return both sections' faults. One that lies across their border is seen from each, perhaps in part."""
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
