"""From the classifier's scores to suspect spans: the one step that decides which frames and bones are listed.

Each bone's curve is decoded as a chain of two states, right and wrong. Changing state is cheap at a false step and
dear anywhere else, so a span ends at a sharp edge if it has one, and a moment's doubt does not split it.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..motion.arrays import Array, norm
from ..motion.series import ranked, runs, widen
from .spans import Scores, Span, bones_by_run

_SMOOTH_EDGE_COST = 3.0  # log odds that a change of state costs where there is no false step
_HARM_LOG_ODDS = 1.0  # taken off each sample: a good one that is blamed costs more than a bad one that is spared
_STRONGEST_EVIDENCE = 5.0  # log odds: no one sample counts for more
_LONGEST_PAUSE = 2  # samples on each side: a fault that comes back sooner is one that flickers
_MINOR_REACH = 0.3  # body sizes: a bone that reaches no further snaps about even in good capture
_MINOR_PENALTY = 2.5  # log odds
_MOST_MINOR_BONES = 3  # more than this do not snap together by chance
_IMPOSSIBLE_SPEED = 130.0  # radians a second: not even a toe snaps as fast
_HALF_TURN = 2.6  # radians: no body turns about so far in one frame
_CERTAIN_LOG_ODDS = 10.0
_LEAST_FLICK, _LONGEST_FLICK_SECONDS = 0.3, 0.1  # radians in one frame, and the time until the joint is back
_FLICK_LOG_ODDS = 6.0
_NEAR_JOINTS = 2  # animated joints between the bones of one fault


def decode_spans(analysis: TakeAnalysis, scores: Scores, absent: Array, least_log_odds: float) -> list[Span]:
    """Return the suspect spans, in samples. `absent` (frames, bones) marks what is known to be a fault already."""
    known = absent[np.minimum(np.arange(len(scores.wrong)) * scores.stride, len(absent) - 1)]
    # A sample that shares its frames with a known fault shows that fault.
    known = widen(known, int(scores.stride > 1))
    near, scores = _nearness(analysis), _with_flicks(analysis, _with_half_turns(analysis, scores))
    own = [span for channel in (0, 1) for span in _spans_of_each_bone(scores, known, channel)]
    spans = _likely(analysis, scores, _merged(own, near), least_log_odds)
    explained = known.copy()
    for span in spans:
        explained[span.rows, list(span.bones)] = True
    unexplained = (scores.false_step > max(least_log_odds, 0)) & ~(widen(explained, _LONGEST_PAUSE + 1) @ near)
    steps = [
        Span(start - 1, stop, bones, float(scores.false_step[start:stop, list(bones)].max()), lone_step=True)
        for (start, stop), bones in bones_by_run(unexplained).items()
        if start
    ]
    return spans + _likely(analysis, scores, _merged(steps, np.ones_like(near)), least_log_odds)


def viterbi(evidence: Array, switch_costs: Array) -> Array:
    """Return the likeliest states (samples, chains) of two-state chains; True is wrong.

    `evidence` is each sample's log odds of being wrong, and `switch_costs` what a change of state into it costs.
    """
    lead = evidence.copy()  # of the best path that ends wrong, over the best that ends right
    for sample in range(1, len(lead)):
        lead[sample] += np.minimum(np.maximum(lead[sample - 1], -switch_costs[sample]), switch_costs[sample])
    # Going back, a sample has the state of the next unless its own lead is worth a switch.
    decided = np.abs(lead) > np.vstack([switch_costs[1:], np.full_like(lead[:1], -1)])
    rows = np.where(decided, np.arange(len(lead))[:, None], len(lead))
    return np.take_along_axis(lead, np.minimum.accumulate(rows[::-1], 0)[::-1], 0) > 0


def is_minor(analysis: TakeAnalysis, span: Span) -> bool:
    """Return whether a span is of a few small bones outside the limbs, such as a toe or the tip of a tail."""
    joints = {bone for limb in analysis.limbs for bone in limb.joints}
    small = (analysis.anatomy.reach[list(span.bones)] < _MINOR_REACH * analysis.size).all()
    return bool(joints and small and not joints & span.bones and len(span.bones) <= _MOST_MINOR_BONES)


def _with_half_turns(analysis: TakeAnalysis, scores: Scores) -> Scores:
    """Return the scores, certain that one side is wrong wherever the hips alone turn about in one frame."""
    hub, turning = analysis.body.hub, analysis.turning
    rows = 1 + np.flatnonzero((turning.speed[:, hub] > _HALF_TURN) & turning.breaks[1:, hub])
    # At a cut other bones jump too, and in a flip of the hips alone their children do.
    rows = rows[turning.breaks[rows][:, ~analysis.extremities].sum(1) == 1]
    samples = -(-rows // scores.stride)
    own = scores.wrong[:, hub, 0]
    if not len(rows) or (np.maximum(own[samples - 1], own[samples]) > _CERTAIN_LOG_ODDS / 2).any():
        return scores
    is_odd = np.bincount(samples, minlength=len(own)).cumsum() % 2 == 1
    wrong, false_step = scores.wrong.copy(), scores.false_step.copy()
    wrong[is_odd if own[is_odd].sum() > own[~is_odd].sum() else ~is_odd, hub, 0] = _CERTAIN_LOG_ODDS
    false_step[samples, hub] = _CERTAIN_LOG_ODDS
    return replace(scores, wrong=wrong, false_step=false_step)


def _with_flicks(analysis: TakeAnalysis, scores: Scores) -> Scores:
    """Return the scores, raised where a limb's joint jumps out and straight back in a take of a high rate.

    The classifier sees only samples of such a take, in which a jump within one frame looks like a fast move.
    """
    if (stride := scores.stride) == 1:
        return scores
    turning, wrong, false_step = analysis.turning, scores.wrong.copy(), scores.false_step.copy()
    for bone in {bone for limb in analysis.limbs for bone in limb.joints}:
        steps, jumps = turning.steps[:, bone], turning.breaks[1:, bone] & (turning.speed[:, bone] > _LEAST_FLICK)
        for out, back in pairwise(np.flatnonzero(jumps)):
            is_brief = back - out <= _LONGEST_FLICK_SECONDS * analysis.rate
            if is_brief and norm(steps[out] + steps[back]) < norm(steps[out]) / 2:
                start = out // stride + 1
                stop = max(back // stride + 1, start + 1)
                wrong[start:stop, bone, 0] = np.maximum(wrong[start:stop, bone, 0], _FLICK_LOG_ODDS)
                false_step[start : stop + 1 : stop - start, bone] = _FLICK_LOG_ODDS
    return replace(scores, wrong=wrong, false_step=false_step)


def _spans_of_each_bone(scores: Scores, known: Array, channel: int) -> list[Span]:
    """Return the spans in which one bone's rotation (channel 0) or position (channel 1) is decoded as wrong."""
    log_odds = np.where(known, -_STRONGEST_EVIDENCE, scores.wrong[..., channel])
    bones = np.flatnonzero(log_odds.max(0) > 0)
    evidence = np.clip(log_odds[:, bones] - _HARM_LOG_ODDS, -_STRONGEST_EVIDENCE, _STRONGEST_EVIDENCE)
    wrong = viterbi(evidence, np.minimum(np.logaddexp(0, -scores.false_step[:, bones]), _SMOOTH_EDGE_COST))
    margin = 2 * _LONGEST_PAUSE
    padded = np.pad(wrong, ((margin, margin), (0, 0)))
    joined = ~widen(~widen(padded, _LONGEST_PAUSE), _LONGEST_PAUSE)[margin:-margin] & ~known[:, bones]
    spans = []
    for bone, own, whole in zip(bones.tolist(), wrong.T, joined.T):
        for start, stop in runs(whole):
            if len(inside := log_odds[start:stop, bone][own[start:stop]]):
                # One sure moment does not make a long stretch wrong.
                spans.append(Span(start, stop, {bone}, float(ranked(inside, 0.75)), (channel,)))
    return spans


def _likely(analysis: TakeAnalysis, scores: Scores, spans: list[Span], least_log_odds: float) -> list[Span]:
    """Lower the log odds of long spans and small bones, and return the spans that are still likely enough."""
    weighed = []
    for span in spans:
        log_odds = span.log_odds - float(np.log(max(len(span) * scores.stride / analysis.rate, 1))) / 2
        if is_minor(analysis, span):
            # Small bones whip about in good capture too, so they are blamed only between two false steps.
            ends = (
                scores.false_step[max(end - 1, 0) : end + 2, list(span.bones)].max()
                for end in (span.start, span.stop - 1)
            )
            rows = slice(max(span.start - 1, 0) * scores.stride, (span.stop + 1) * scores.stride)
            fastest = analysis.turning.speed[rows, list(span.bones)].max(initial=0) * analysis.take.rate
            is_possible = fastest < _IMPOSSIBLE_SPEED
            log_odds = min(log_odds - _MINOR_PENALTY, *ends) if is_possible else log_odds + _MINOR_PENALTY
        elif not span.lone_step and len(span) <= _LONGEST_PAUSE:  # so few samples say little, and its steps the rest
            steps = scores.false_step[[span.start, min(span.stop, len(scores.wrong) - 1)]][:, list(span.bones)]
            log_odds += max(float(steps.max(1).min()), 0)
        weighed.append(replace(span, log_odds=float(log_odds)))
    return [span for span in weighed if span.log_odds > least_log_odds]


def _merged(spans: list[Span], near: Array) -> list[Span]:
    """Return the spans, with those that cover much the same samples on nearby bones made one."""
    done: list[Span] = []
    live: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        done += [other for other in live if other.stop <= span.start]
        live = [other for other in live if other.stop > span.start]
        while (match := next((one for one in live if _is_same_fault(span, one, near)), None)) is not None:
            live.remove(match)
            surer, other = sorted((span, match), key=lambda one: -one.log_odds)
            span = replace(surer, bones=surer.bones | other.bones, channels=tuple({*surer.channels, *other.channels}))
            if other.log_odds > surer.log_odds / 2:  # a doubtful bone does not stretch a sure one's range
                span.start, span.stop = min(surer.start, other.start), max(surer.stop, other.stop)
        live.append(span)
    return done + live


def _is_same_fault(a: Span, b: Span, near: Array) -> bool:
    if (a.start, a.stop) == (b.start, b.stop):  # as when the whole body is lost
        return True
    return a.overlap(b) >= 0.5 * max(len(a), len(b)) and bool(near[np.ix_(list(a.bones), list(b.bones))].any())


def _nearness(analysis: TakeAnalysis) -> Array:
    """Return a mask (bones, bones) of those that are few joints apart, through a common ancestor or directly."""
    lineage = analysis.skeleton.lineage
    joints_above = lineage[analysis.anatomy.turns].astype(np.float32)
    shared = joints_above.T @ joints_above
    depth = np.diagonal(shared)
    apart = depth[:, None] + depth - 2 * shared
    # The fingers of one hand are one part, though none is another's ancestor. The two legs are not.
    small = analysis.anatomy.reach < _MINOR_REACH * analysis.size / 2
    return (apart <= _NEAR_JOINTS) & (lineage | lineage.T | np.outer(small, small))
