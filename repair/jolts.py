"""Sudden changes of speed: the mark that a fault leaves at its edges.

A track is rotations (frames, ..., 4) or positions (frames, ..., 3).
"""

from __future__ import annotations

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, norm


def steps(track: Array, lag: int = 1) -> Array:
    """(frames - lag, ..., 3): the change over `lag` frames. A turn is about the bone's own axes."""
    if track.shape[-1] == 4:
        return quat.log(quat.relative(track[:-lag], track[lag:]))
    return track[lag:] - track[:-lag]


def jolts(track: Array, lag: int = 1) -> Array:
    """(frames, ...): how much the change over the next `lag` frames differs from that over the last.

    The ends of the track are held, so that a fault there still shows at its one edge.
    """
    change = steps(track[np.clip(np.arange(-lag, len(track) + lag), 0, len(track) - 1)], lag)
    sizes = norm(change[lag:] - change[:-lag])
    sizes[:lag] = sizes[-lag:] = 0
    return sizes


def lags(rate: float, longest: float = 0.1) -> list[int]:
    """Doubling lags, from one frame to about `longest` seconds."""
    return [2**power for power in range(max(int(np.log2(max(rate * longest, 1)) + 0.25), 1) + 1)]


def local_level(values: Array, block: int, percentile: float) -> Array:
    """(frames, ...): a percentile of the values over about three blocks of frames around each frame."""
    count = len(values)
    if count <= 3 * block:
        return np.broadcast_to(np.percentile(values, percentile, axis=0), values.shape)
    starts = np.clip(np.arange(0, count, block) - block, 0, count - 3 * block)
    windows = np.moveaxis(values[starts[:, None] + np.arange(3 * block)], 1, -1)
    rank = round(percentile / 100 * (3 * block - 1))
    return np.partition(windows, rank, -1)[..., rank][np.arange(count) // block]
