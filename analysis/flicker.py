"""A fault that comes and goes has good frames inside it."""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, norm
from .take_analysis import TakeAnalysis

_LEAST = 0.15  # radians or body sizes


def jumps(analysis: TakeAnalysis, bones: list[int], rows: Array) -> Array:
    """(rows,): how unlike both of its neighbours the step into each row is, for the bone where that is most."""
    sizes = np.zeros(len(rows))
    for track in (analysis.turning.steps, analysis.moving.steps):
        own, last = track[rows - 1][:, bones], len(track) - 1
        beside = (track[np.abs(rows - 2).clip(0, last)], track[np.where(rows > last, rows - 2, rows)])
        sizes = np.maximum(sizes, np.minimum(*(norm(own - other[:, bones]) for other in beside)).max(1))
    return sizes


def lulls(analysis: TakeAnalysis, bones: list[int], gap: slice) -> Array:
    """(gap frames,): the frames that lie between a jump back and the next jump away, if the gap's edges are such jumps."""
    none = np.zeros(gap.stop - gap.start, bool)
    if (
        gap.start == 0
        or gap.stop == len(analysis)
        or (analysis.no_rotation[gap, bones] | analysis.no_position[gap, bones]).any()
    ):
        return none
    rows = np.arange(gap.start, gap.stop + 1)
    # A step is compared with the calmest near it, since the one beside it may be a jump too.
    speed = np.maximum(analysis.turning.speed[rows - 1][:, bones], analysis.moving.speed[rows - 1][:, bones]).max(1)
    edges = jumps(analysis, bones, rows[[0, -1]])
    big = speed > 0.5 * edges.min() + np.median(speed)
    if edges.min() < _LEAST or edges.max() > 3 * edges.min() or not (big[0] and big[-1]) or big.sum() % 2:
        return none
    return ~np.logical_xor.accumulate(big)[:-1]
