"""A span's ends to the frame. The classifier sees thirty samples a second, and may be one or two out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..analysis.flicker import jumps
from ..analysis.take_analysis import TakeAnalysis
from ..motion.arrays import Array, norm
from ..motion.series import ranked, runs
from .spans import Scores, Span

_LEEWAY_SAMPLES = 2
_CLEAR_JUMP_RATIO = 4.0  # times the jumps around it
_FADE_OUT_LOG_ODDS = -1.5  # down to which a fault with no sharp edge is followed outwards
_STEP_LOG_ODDS = -3.0  # from which a clear jump may be an edge
_LONGEST_RAMP_SECONDS = 0.1
_BRIDGE_SECONDS = (0.1, 0.2)  # on each side of a lone step, at least and at most
_BRIDGE_SPEED = 6.0  # radians or body sizes a second


def in_rows(analysis: TakeAnalysis, scores: Scores, span: Span) -> Span:
    """Return the span in rows of the take instead of samples."""
    stride, count, bones = scores.stride, len(analysis), sorted(span.bones)
    if span.lone_step:
        rows = np.arange(span.start * stride + 1, min((span.stop - 1) * stride + 1, count))
        sizes = jumps(analysis, bones, rows)
        step = int(rows[sizes.argmax()])
        room = max(round(np.clip(sizes.max() / _BRIDGE_SPEED / 2, *_BRIDGE_SECONDS) * analysis.rate), 1)
        return replace(span, start=max(step - room, 0), stop=min(step + room, count))
    if (held := _held_rows(analysis, bones, scores, span)) is not None:
        return replace(span, start=held[0], stop=held[1])

    (first, entering), (last, leaving) = (_possible_edges(analysis, scores, span, end) for end in (False, True))
    pairs = np.where(first[:, None] < last, entering[:, None] + leaving, -np.inf)
    early, late = np.unravel_index(pairs.argmax(), pairs.shape)
    start, stop = _past_ramp(analysis, bones, int(first[early]), -1), _past_ramp(analysis, bones, int(last[late]), 1)
    return replace(span, start=start, stop=stop)


def jump_at(analysis: TakeAnalysis, bones: list[int], row: int) -> float:
    """Return the largest jump that any of the bones makes from the row before, in radians or body sizes."""
    return float(jumps(analysis, bones, np.array([row]))[0]) if 0 < row < len(analysis) else 0.0


def _possible_edges(analysis: TakeAnalysis, scores: Scores, span: Span, end: bool) -> tuple[Array, Array]:
    """Return the rows at which the span may start or stop, and the merit of each. A clear jump has the most."""
    stride, count, bones = scores.stride, len(analysis), sorted(span.bones)
    sample, outward = (span.stop, 1) if end else (span.start, -1)
    wrong = scores.wrong[:, bones][..., span.channels].max((1, 2))
    if sample in (0, len(wrong)):
        return np.array([count * end]), np.zeros(1)
    beyond = wrong[sample:] if end else wrong[:sample][::-1]
    fading = int(np.argmin(np.r_[beyond[: 3 * _LEEWAY_SAMPLES] > _FADE_OUT_LOG_ODDS, False]))
    faded = np.clip((sample + outward * (fading + 1)) * stride - stride // 2, 0, count)

    rows = np.arange(
        max((sample - _LEEWAY_SAMPLES - 1) * stride + 1, 1), min((sample + _LEEWAY_SAMPLES) * stride + 1, count)
    )
    around = np.arange(max(rows[0] - 4 * stride, 1), min(rows[-1] + 4 * stride, count))
    sizes = jumps(analysis, bones, rows)
    clear = sizes > _CLEAR_JUMP_RATIO * ranked(jumps(analysis, bones, around), 0.6) + 0.01
    # A ramp of a few frames looks like a jump too, but the classifier does not take it for a false step.
    nearest = np.minimum(-(-rows // stride), len(wrong) - 1)
    false = np.maximum.reduce(
        [
            scores.false_step[np.clip(nearest + shift, 0, len(wrong) - 1)][:, bones].max(1)
            for shift in ((0,) if stride == 1 else (-1, 0, 1))
        ]
    )
    merit = sizes / (1 + np.abs(rows / stride - sample + 0.5) / 4)
    # In a fault that flickers, an edge is no larger than the jumps around it.
    usable = (clear & (false > _STEP_LOG_ODDS)) | ((false > 0) & (sizes > 0.5 * sizes.max(initial=0)))
    return np.r_[rows[usable], faded], np.r_[merit[usable], 0]


def _past_ramp(analysis: TakeAnalysis, bones: list[int], edge: int, outward: int) -> int:
    """Return the edge, moved out past the end of any ramp, whose speed would mislead a fill."""
    reach = max(round(_LONGEST_RAMP_SECONDS * analysis.rate), 2)
    steps = np.arange(edge, edge + 5 * reach) if outward > 0 else np.arange(edge - 2, edge - 2 - 5 * reach, -1)
    if len(steps := steps[(steps >= 0) & (steps < len(analysis) - 1)]) < 2 * reach + 2:
        return edge
    ramp = np.zeros(reach, bool)
    for part in (analysis.turning, analysis.moving):
        bends = norm(np.diff(part.steps[steps][:, bones], axis=0)).max(1)
        ramp |= bends[:reach] > 2.5 * bends[reach:].max() + 0.02 * (30 / analysis.rate) ** 2
    return edge + outward * int(np.flatnonzero(ramp)[-1] + 1 if ramp.any() else 0)


def _held_rows(analysis: TakeAnalysis, bones: list[int], scores: Scores, span: Span) -> tuple[int, int] | None:
    """Return the exact start and stop row of the hold or the drawn line that fills most of a span, if one does."""
    rough = slice(span.start * scores.stride, min((span.stop - 1) * scores.stride + 1, len(analysis)))
    margin = max(rough.stop - rough.start, 4 * scores.stride)
    near, turning = slice(max(rough.start - margin, 0), rough.stop + margin), analysis.turning
    live = [bone for bone in bones if analysis.anatomy.turns[bone]] or bones
    for mask in (turning.held, analysis.moving.held, turning.drawn):
        # A bone that mostly holds still is at fault where it jumps, not where it holds.
        share = (mask[near][:, live] & (mask[:: len(mask) // 2000 + 1, live].mean(0) < 0.6)).mean(1)
        for start, stop in runs(share > (0.6 if mask is not turning.drawn else 0.4)):
            start, stop = start + near.start, stop + near.start
            inside = min(stop, rough.stop) - max(start, rough.start)
            if (
                inside >= 0.7 * (rough.stop - rough.start) - scores.stride
                and inside > 0.5 * (stop - start)
                and stop - start > 1
            ):
                # The first frame of a hold repeats nothing: it is the last good one, unless the pose jumped to it.
                jumped = start == 1 or jump_at(analysis, bones, start - 1) > 0.05 + 2 * _speed(
                    analysis, bones, start - 2
                )
                return start - (jumped and mask is not turning.drawn), stop
    return None


def _speed(analysis: TakeAnalysis, bones: list[int], row: int) -> float:
    return float(max(part.speed[max(row - 1, 0), bones].max() for part in (analysis.turning, analysis.moving)))
