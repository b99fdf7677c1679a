"""A fault that comes and goes has good frames inside it."""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, dot, norm, unit
from ..motion.series import gather, ranked
from .take_analysis import TakeAnalysis

_LEAST_JUMP = 0.15  # radians or body sizes
_MOST_RETURNS = 12  # times that a fault may come back


def jumps(analysis: TakeAnalysis, bones: list[int], rows: Array) -> Array:
    """Return the largest of `bone_jumps` on each row (rows,)."""
    return bone_jumps(analysis, bones, rows).max(1).astype(float)


def bone_jumps(analysis: TakeAnalysis, bones: list[int], rows: Array) -> Array:
    """Return how unlike both of its neighbours the step into each row is (rows, bones), in radians or body sizes."""
    last = len(analysis) - 2
    steps = np.array([rows - 1, np.abs(rows - 2).clip(0, last), np.where(rows > last, rows - 2, rows)])
    tracks = np.array([gather(part.steps, steps % (last + 1), bones) for part in (analysis.turning, analysis.moving)])
    return norm(tracks[:, :1] - tracks[:, 1:]).min(1).max(0)


def good_frames_in_flicker(analysis: TakeAnalysis, bones: list[int], gap: slice) -> Array:
    """Return a mask (gap frames,) of those between a jump back and the next jump away. Both edges must be jumps."""
    none = np.zeros(gap.stop - gap.start, bool)
    if (
        gap.start == 0
        or gap.stop == len(analysis)
        or (analysis.no_rotation[gap, bones] | analysis.no_position[gap, bones]).any()
    ):
        return none
    rows = np.arange(gap.start, gap.stop + 1)
    moves = np.concatenate([part.steps[rows - 1][:, bones] for part in (analysis.turning, analysis.moving)], 1)
    edges, speed = jumps(analysis, bones, rows[[0, -1]]), norm(moves).max(1)
    # Speed is the test, since a jump beside another is not unlike its neighbours.
    big = speed > 0.5 * edges.min() + ranked(speed, 0.3)
    if (
        edges.min() < _LEAST_JUMP
        or edges.max() > 3 * edges.min()
        or not (big[0] and big[-1])
        or big.sum() % 2
        or big.sum() > 2 * _MOST_RETURNS
    ):
        return none
    # Each jump has to go the other way from the one before it. A half turn goes both ways.
    own = moves[big, track := norm(moves[big]).sum(0).argmax()]
    undoing = (dot(unit(own[1:]), unit(own[:-1])) < -0.3) | (norm(own[1:]) + norm(own[:-1]) > 1.5 * np.pi)
    # A body that shakes about while it is away also jumps back and forth, but not all the way.
    if track >= len(bones) and (norm(own[::2] + own[1::2]) > 0.5 * norm(own[::2])).any():
        return none
    return ~np.logical_xor.accumulate(big)[:-1] if undoing.mean() > 0.75 else none
