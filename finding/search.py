"""Find the faults in a take: values that are absent by an exact rule, and all others by the classifier."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from ..analysis import sections
from ..analysis.crossings import crossed_pair
from ..analysis.jitter import JITTERY, jitter_of
from ..analysis.take_analysis import TakeAnalysis
from ..common.progress import finish, scaled
from ..errors import BonesetterError
from ..motion import Take
from ..motion.arrays import total
from ..motion.series import runs
from .edges import in_rows
from .fault import Fault, faults_in
from .kinds import to_fault
from .spans import Scores, Span, grouped, is_minor, spans_of, without_nested
from .windups import windups

SENSITIVITIES = (0.25, 4.0)
_SURE = 2.5  # log odds from which a find is a fault, at a sensitivity of 1
_PER_DOUBLING = 1.2  # log odds that twice the sensitivity takes off
_SUGGESTED = 1.5  # log odds below that line down to which a find is a suggestion
_CERTAIN = 20.0
_BEYOND_DOUBT = 4.5  # log odds
_PLAIN = 6.0  # log odds from which a find keeps its own row in an unsteady take
_THRASHING = 2.0  # finds a second
_BRIEF = 0.25  # seconds: steadying takes out a shorter fault
_THICKLY = 0.25  # doubtful finds a second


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
        faults = _joined(faults, faults_in(take.part(core), found))
    return sorted(faults, key=lambda fault: (fault.first, fault.bones))


def found_spans(analysis: TakeAnalysis, scores: Scores, least: float) -> list[Span]:
    """In rows, down to the log odds `least`."""
    absent = analysis.no_rotation | analysis.no_position
    spans = [Span(*rows, bones, _CERTAIN) for rows, bones in grouped(absent).items()]
    if (unkeyed := analysis.take.unkeyed) is not None:
        spans += [Span(*rows, bones, _CERTAIN) for rows, bones in grouped(unkeyed & ~absent).items()]
        absent = absent | unkeyed
    scored = [in_rows(analysis, scores, span) for span in spans_of(analysis, scores, absent, least)]
    scored = [replace(span, bones=span.bones | _moved_with(analysis, span)) for span in scored]
    return spans + _with_twins(analysis, without_nested(analysis, scored, scores.stride))


def _moved_with(analysis: TakeAnalysis, span: Span) -> set[int]:
    """The bones below a span's whose own positions jump at both of its ends, as when every channel drops to zero."""
    if span.start == 0 or span.stop == len(analysis):
        return set()
    below = analysis.skeleton.lineage[list(span.bones)].any(0) & ~analysis.anatomy.moves
    jumped = (analysis.moving.speed[[span.start - 1, span.stop - 1]] > 1e-3).all(0)
    return set(np.flatnonzero(below & jumped).tolist()) if len(span.bones) > 8 else set()


def _search(analysis: TakeAnalysis, line: float) -> Generator[float, None, list[Fault]]:
    yield 0.1
    spans, faults = found_spans(analysis, Scores.of(analysis), min(line - _SUGGESTED, 0)), []
    if line < _BEYOND_DOUBT and _is_unsteady(analysis, spans):
        return _as_a_whole(analysis, spans)
    spans = [span for span in spans if span.odds > line - _SUGGESTED]
    sure = [replace(span, start=span.start - 2, stop=span.stop + 2) for span in spans if span.odds >= line]
    spans = [s for s in spans if s.odds >= line or not any(s.bones & o.bones and s.overlap(o) for o in sure)]
    for index, span in enumerate(spans):
        yield 0.6 + 0.4 * index / len(spans)
        fault = to_fault(analysis, span, crossed_pair(analysis, sorted(span.bones), span.rows) is not None)
        faults.append(replace(fault, suggested=span.odds < line))
    for start, stop, bones in windups(analysis):
        if not any(span.bones & bones and span.overlap(Span(start, stop, bones, 0)) for span in spans):
            fault, reason = (
                to_fault(analysis, Span(start, stop, bones, 0)),
                "The bones wind up as the body turns about.",
            )
            faults.append(replace(fault, kind="flip", reason=reason, suggested=True))
    return faults


def _is_unsteady(analysis: TakeAnalysis, spans: list[Span]) -> bool:
    """Whether the take trembles, and is in doubt all through."""
    odds = np.array([span.odds for span in spans if not is_minor(analysis, span)])
    doubtful, sure = ((odds > 0) & (odds < _BEYOND_DOUBT)).sum(), (odds >= _BEYOND_DOUBT).sum()
    seconds = len(analysis) / analysis.take.rate
    if doubtful >= max(_THICKLY * seconds, 2 * sure, 8):
        return jitter_of(analysis) > JITTERY
    return bool(doubtful + sure > max(_THRASHING * seconds, 20) and jitter_of(analysis, 0.1) > JITTERY)


def _as_a_whole(analysis: TakeAnalysis, spans: list[Span]) -> list[Fault]:
    """One row for an unsteady take, and one for each plain fault in it. A tracker that sees never repeats a pose."""
    animated, count = analysis.anatomy.turns | analysis.anatomy.moves, len(analysis)
    bones, held = set(np.flatnonzero(animated).tolist()), analysis.turning.held[:, analysis.anatomy.turns].all(1)
    gaps = [span for span in spans if span.odds > _PLAIN and not span.lone_step]
    absent = analysis.no_rotation | analysis.no_position
    gaps = [span for span in gaps if len(span) > _BRIEF * analysis.rate or absent[span.rows, list(span.bones)].any()]
    stalls = [Span(start, stop, bones, _CERTAIN) for start, stop in runs(held) if stop - start > 1 and stop < count]
    gaps += [stall for stall in stalls if not any(stall.overlap(gap) and len(gap.bones) > 8 for gap in gaps)]
    whole = to_fault(analysis, Span(0, count, bones, _BEYOND_DOUBT))
    whole = replace(whole, kind="shaky", reason="The whole take is unsteady, so it is stabilized as one.")
    return [whole, *(to_fault(analysis, gap) for gap in gaps)]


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
