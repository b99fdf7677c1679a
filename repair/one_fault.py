"""One fault's repair: make its candidates, keep the one that explains the take best, and say how far to trust it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..common.wording import count, share_of_body
from ..finding.fault import UNMEASURED_KINDS, Fault
from ..motion import quaternions as quat
from ..motion.take import Patch
from ..prediction.library import Library
from .candidates import Candidate, make_candidates
from .choice import Judged, judge
from .extents import Extent, goes_on_beyond, other_extents
from .job import Method, Options

NOT_REPAIRED = "not repaired"  # the method of a repair that changes nothing; its review says why
REACHED = 0.01  # body sizes: a joint that is nearer to its target has reached it
_ALWAYS_REPAIRED_KINDS = (*UNMEASURED_KINDS, "shaky")
_REVIEW_ESTIMATE = 0.3  # body sizes: a repair that may be further off has to be looked at
_DOUBTFUL_LOG_ODDS = 3.0  # of a find: up to this, none of the doubt about its repair is forgiven
_FORGIVEN_PER_LOG_ODDS = 0.35  # of the change that the repair makes
_MOST_ADDED_SURPRISE = np.log(100)  # no find is written as poses that are a hundred times less likely for a body
_BRIEF_SECONDS = 0.2  # so short a stretch is never the only good part of a take
_WHIRL_SPEED = 12.0  # radians a second
_LONGEST_GUESS_SECONDS = 2.0  # for which motion that nothing holds in place can be predicted


@dataclass(frozen=True, eq=False)
class Repair:
    """What was done about one fault. Distances are in the take's units."""

    fault: Fault
    patch: Patch
    method: str  # in plain words
    estimate: float  # of the error: nine repairs in ten are closer
    miss: float  # the furthest that a joint which should stay in place ends up from it
    review: str  # why a person has to look at it; empty if nobody does
    unsettled: bool = False  # whether other fills are about as likely
    size: float = 1.0  # of the body: the longest way from the hips to a tip

    def summary(self) -> str:
        """Return one line for the status bar."""
        if self.method == NOT_REPAIRED and self.fault.suggested:
            return f"Left {self.fault.subject()} as it is, as a suggestion: {self.review}"
        if self.method == NOT_REPAIRED:
            return f"Left {self.fault.subject()} as it is, for review: {self.review}"
        verb = "Filled, but needs review:" if self.review else "Repaired"
        frames = f"frame{'s' if self.fault.last > self.fault.first else ''} {self.fault.frames()}"
        doubt = self.review or f"likely within {share_of_body(self.estimate / self.size)}"
        return f"{verb} {self.fault.subject()} on {frames} ({self.method}; {doubt})"


def candidates_for(
    analysis: TakeAnalysis, fault: Fault, listed: Extent, options: Options, library: Library
) -> list[Candidate]:
    """Return every result that is tried. A range that a person gave is tried only as it is."""
    extents = [listed]
    if not options.forced and fault.kind not in ("step", "shaky"):
        extents += other_extents(analysis, listed, fault.kind not in UNMEASURED_KINDS)
    return [
        candidate
        for extent in extents
        for candidate in make_candidates(analysis, fault, extent, options, library, not options.forced)
    ]


def log_odds_of(fault: Fault, options: Options) -> float | None:
    """Return how sure the search was of a fault, or None if a person asks for its repair."""
    confidence = np.clip(fault.confidence, 1e-4, 1 - 1e-4)
    return None if options.forced else float(np.log(confidence / (1 - confidence)))


def repair_fault(analysis: TakeAnalysis, fault: Fault, listed: Extent, options: Options, library: Library) -> Repair:
    """Return the best repair of a fault or, if leaving it alone wins, one that changes nothing and suggests it."""
    if not (candidates := candidates_for(analysis, fault, listed, options, library)):
        if len(listed) == len(analysis):
            cause = f"the range covers the whole take, so nothing says where {fault.subject()} belongs"
            return unchanged(analysis, fault, listed.rows, NOT_REPAIRED, cause)
        return unchanged(analysis, fault, listed.rows, "nothing to change")
    ranking = judge(candidates, listed, log_odds := log_odds_of(fault, options))
    smooth = [one for one in ranking if not one.measures.leaves_jolt and not one.measures.adds_jolt]
    if options.forced or fault.kind in _ALWAYS_REPAIRED_KINDS or ranking[0].candidate.method is Method.STABILIZE:
        return _as_repair(fault, (smooth or ranking)[0])
    is_brief = listed.rows.stop - listed.rows.start <= _BRIEF_SECONDS * analysis.rate
    if not smooth and ranking[0].gain > 0:
        cause = "every repair leaves a jolt"
    elif not smooth or not _beats_leaving_alone(fault, smooth[0], log_odds or 0.0):
        cause = "no repair explains it better than the capture does"
    elif smooth[0].measures.added_surprise > _MOST_ADDED_SURPRISE and not is_brief:
        cause = "these frames are a likelier pose than those around them, so the other side may be the wrong one"
    else:
        return _as_repair(fault, smooth[0])
    return unchanged(analysis, replace(fault, suggested=True), listed.rows, NOT_REPAIRED, cause)


def _beats_leaving_alone(fault: Fault, best: Judged, log_odds: float) -> bool:
    """Return whether a repair wins over the capture as it is.

    The choice was fitted on far more mistaken finds than a search makes, so the surer the search, the more doubt
    about the repair is forgiven. A lone step has no side to keep, so a sure one is bridged.
    """
    forgiven = max(log_odds - _DOUBTFUL_LOG_ODDS, 0) * _FORGIVEN_PER_LOG_ODDS
    return best.gain > -forgiven * best.measures.change or (fault.kind == "step" and forgiven > 0.5)


def unchanged(analysis: TakeAnalysis, fault: Fault, rows: slice, method: str, review: str = "") -> Repair:
    """Return a repair with an empty patch."""
    return Repair(fault, Patch(rows, analysis.local.at(rows).copy(), [], []), method, 0.0, 0.0, review)


def _as_repair(fault: Fault, best: Judged) -> Repair:
    """Return the repair, with its fault fitted to the frames that it changes and widened to every bone."""
    candidate, patch, analysis = best.candidate, best.candidate.patch, best.candidate.job.analysis
    if patch.rows != analysis.take.rows(fault.first, fault.last):
        first, last = analysis.take.frames[[patch.rows.start, patch.rows.stop - 1]].round(4).tolist()
        fault = replace(fault, first=first, last=last)
    bones = sorted({*candidate.extent.bones, *patch.turned, *patch.moved})
    fault = replace(fault, bones=analysis.skeleton.display_names(bones, (fault.first + fault.last) / 2))
    estimate = best.estimate if candidate.draft.estimate else 0.0
    review = candidate.draft.doubt or _reason_for_review(best, estimate)
    words, unsettled = _method_in_words(candidate), candidate.draft.unsettled
    return Repair(fault, patch, words, estimate, candidate.miss, review, unsettled, analysis.size)


def _method_in_words(candidate: Candidate) -> str:
    job, words = candidate.job, candidate.draft.words
    plan, frame = job.plan, job.analysis.take.frames[job.gap.start]
    kept = "".join(job.analysis.skeleton.display_names(plan.fixed_position[-1:] or plan.fixed_orientation[:1], frame))
    parts = [words]
    if plan.fixed_position:
        parts = [words] if candidate.method is Method.OFFSET else []
        parts += [" and ".join(sorted(candidate.solvers)) + " IK"] if candidate.solvers else []
        parts.append(f"{kept} kept in place")
    elif plan.fixed_orientation:
        parts = [words if candidate.method is Method.OFFSET else "predicted", f"{kept} kept its orientation"]
    if 0 < len(job.posed) < job.length:
        parts.append(f"through {count(len(job.posed), 'kept pose')}")
    return ", ".join([*parts, *(f"{hold.bone} held" for hold in job.holds)])


def _reason_for_review(best: Judged, estimate: float) -> str:
    """Return why a person has to look at a repair, or nothing if it can be marked as good."""
    candidate, job, analysis = best.candidate, best.candidate.job, best.candidate.job.analysis
    if candidate.miss > REACHED * analysis.size:
        joint = "held joint" if job.holds else "child"
        return f"the {joint} is out of reach by {share_of_body(candidate.miss / analysis.size)}"
    longest = (np.diff(np.r_[-1, job.kept, job.length]).max() - 1) / analysis.rate
    if candidate.method is Method.REFILL:
        if not job.plan.fixed_position and not job.plan.fixed_orientation and longest > _LONGEST_GUESS_SECONDS:
            return "the gap is too long to predict"
        if _whirls(candidate):
            return "the two sides of the gap are too far apart for the time between them"
    if candidate.method is Method.OFFSET and (job.gap.start == 0 or job.gap.stop == len(analysis)) and longest > 1:
        return "only one edge shows the offset, and the other side of it may be the wrong one"
    if candidate.method is not Method.STABILIZE:
        if best.measures.leaves_jolt and not len(job.posed):
            return "the motion still jolts at its edge"
        if goes_on_beyond(analysis, candidate.extent):
            return "the fault seems to go on beyond these frames"
        if best.measures.jolts_inside and not len(job.posed):
            return "the motion still jolts within these frames"
    if estimate > _REVIEW_ESTIMATE * analysis.size:
        return f"it may be off by {share_of_body(estimate / analysis.size)}"
    return ""


def _whirls(candidate: Candidate) -> bool:
    """Return whether a large bone turns far faster all through a fill than it does beside it, as over a cut."""
    analysis, gap, rotations = candidate.job.analysis, candidate.patch.rows, candidate.patch.local.rotations
    bones = [bone for bone in candidate.job.plan.unknown_rotation if not analysis.extremities[bone]]
    if not bones or gap != candidate.job.gap or len(rotations) < 3 or gap.start < 2 or gap.stop > len(analysis) - 2:
        return False
    inside = quat.angle(rotations[1:, bones], rotations[:-1, bones]).mean(0)
    beside = quat.angle(*(analysis.local.rotations[[gap.start - 2 + one, gap.stop + one]][:, bones] for one in (0, 1)))
    return bool((inside > np.maximum(_WHIRL_SPEED / analysis.take.rate, 4 * beside.max(0))).any())
