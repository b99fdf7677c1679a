"""Sudden changes of speed: the mark that a fault leaves at its edges.

A track is rotations (frames, ..., 4) or positions (frames, ..., 3).
"""

from __future__ import annotations

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, norm


def track_steps(track: Array, lag: int = 1) -> Array:
    """Return the change over `lag` frames, in single precision, as (frames - lag, ..., 3).

    A turn is about the bone's axes.
    """
    if track.shape[-1] == 4:
        track = track.astype(np.float32, copy=False)
        return quat.log(quat.relative(track[:-lag], track[lag:]))
    return (track[lag:] - track[:-lag]).astype(np.float32, copy=False)


def padded_steps(track: Array, lag: int) -> Array:
    """Return the steps (frames + lag, ..., 3) with the track's ends held, so that a fault there shows its one edge."""
    longer = np.empty_like(
        track, np.float32 if track.shape[-1] == 4 else None, shape=(len(track) + 2 * lag, *track.shape[1:])
    )
    longer[:lag], longer[lag:-lag], longer[-lag:] = track[0], track, track[-1]
    return track_steps(longer, lag)


def jolts(track: Array, lag: int = 1) -> Array:
    """Return how much the change over the next `lag` frames differs from that over the last, as (frames, ...)."""
    change = padded_steps(track, lag)
    sizes = norm(change[lag:] - change[:-lag])
    sizes[:lag] = sizes[-lag:] = 0
    return sizes


def jolts_at(track: Array, rows: Array, each_lag: list[int]) -> Array:
    """Return `jolts` on some rows only, as (lags, rows, ...)."""
    earlier, later = (rows + sign * np.array(each_lag)[:, None] for sign in (-1, 1))
    ends = track[np.stack([earlier, later]).clip(0, len(track) - 1)]
    change = quat.log(quat.relative(track[rows], ends)) if track.shape[-1] == 4 else ends - track[rows]
    sizes = norm(change[0] + change[1])
    sizes[(earlier < 0) | (later >= len(track))] = 0
    return sizes


def lags(rate: float) -> list[int]:
    """Return doubling lags, from one frame to about a tenth of a second."""
    return [2**power for power in range(max(int(np.log2(max(rate * 0.1, 1)) + 0.25), 1) + 1)]
