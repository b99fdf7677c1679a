"""Stretches in which the bones thrash about, with no steady frames nearby to go by."""

from __future__ import annotations

import numpy as np

from ..motion.arrays import norm
from ..motion.series import ranked
from .jitter import JITTERY, jitter_of
from .take_analysis import TakeAnalysis

_FASTEST_TURN = 0.8  # radians in a frame, at 30 frames a second
_RESTLESS = 0.1  # of that: a usual change of speed which no steady capture has
_AROUND = 0.7  # seconds
_LONGEST_STEADY = 1.4  # seconds


def is_unsteady(analysis: TakeAnalysis, bones: list[int], rows: slice) -> bool:
    """Return whether the bones thrash about in a range or all around it, so that stabilizing beats a refill."""
    if rows.stop - rows.start == len(analysis) and set(np.flatnonzero(analysis.anatomy.turns)) <= set(bones):
        return jitter_of(analysis) > JITTERY / 2
    if (analysis.no_rotation[rows, bones] | analysis.no_position[rows, bones]).any():
        return False
    if analysis.turning.dead[rows, bones].mean() > 0.5:
        return False
    margin, fastest = round(_AROUND * analysis.rate), _FASTEST_TURN * (30 / analysis.rate) ** 0.5
    near = slice(max(rows.start - 1 - 10 * margin, 0), rows.stop + 10 * margin)
    wild, start, stop = analysis.turning.speed[near] > fastest, rows.start - near.start, rows.stop - near.start
    own = wild[:, bones].any(1)
    around, widely = (
        np.r_[own[: max(start - 1, 0)][-margin:], own[stop:][:margin]],
        wild[:, ~analysis.extremities].any(1),
    )
    # Between spikes, however many, the motion is as calm as ever.
    restless = (
        ranked(norm(np.diff(analysis.turning.steps[near, bones], axis=0)).max(1), 0.6) > _RESTLESS * fastest
        if len(wild) > 1
        else False
    )
    if around.sum() > max(0.3 * len(around), 4) or (restless and widely.sum() > max(0.2 * len(widely), 20)):
        return True
    inside = own[start : stop - 1]
    return len(inside) > _LONGEST_STEADY * analysis.rate and inside.sum() > max(0.15 * len(inside), 16)
