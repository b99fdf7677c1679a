"""Tracked points that jump off their course for an instant."""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, total
from ..motion.series import ranked

_SPIKE = 10.0  # times the point's usual large departure from its own course


def find_spikes(points: Array) -> Array:
    """Up to three frames far off a point's course, by far more than it strays at any ordinary time."""
    spikes = np.zeros(points.shape[:2], bool)
    if len(points) < 12:
        return spikes
    seen = np.isfinite(total(points))
    tracks = np.array(points.transpose(2, 1, 0), order="C")
    size = (np.nanmax(tracks, (1, 2)) - np.nanmin(tracks, (1, 2))).max() if seen.any() else 0
    whole = seen.all(0)
    spikes[:, whole] = _off_course(tracks[:, whole], size).T
    for point in np.flatnonzero(~whole & (seen.sum(0) >= 12)):
        spikes[seen[:, point], point] = _off_course(tracks[:, point, seen[:, point]][:, None], size)[0]
    return spikes


def _off_course(tracks: Array, size: float) -> Array:
    """(points, frames), for tracks (3, points, frames) with no gaps."""

    def lengths(vectors: Array) -> Array:
        return np.sqrt(np.square(vectors).sum(0))

    steps = np.diff(tracks)
    least = np.maximum(_SPIKE * ranked(lengths(np.diff(steps)), 0.85, 1), 0.005 * size)
    # The median of seven frames lies among any four of them, which rules out all frames with a calm side.
    paces = np.pad(lengths(steps), ((0, 0), (3, 3)))
    threes = paces[:, :-2] + paces[:, 1:-1] + paces[:, 2:]
    points, rows = np.nonzero(np.sqrt(3) * np.minimum(threes[:, :-3], threes[:, 3:]) > least[:, None])
    around = tracks[:, points[:, None], np.clip(rows[:, None] + np.arange(-3, 4), 0, tracks.shape[2] - 1)]
    off, pace = lengths(around[..., 3] - np.sort(around)[..., 3]), np.sort(lengths(np.diff(around)))[:, 2:4].mean(1)
    spikes = np.zeros(tracks.shape[1:], bool)
    spikes[points, rows] = off > least[points] + 3 * pace
    return spikes
