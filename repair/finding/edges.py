"""Moments at which a track steps aside from its own course.

A step is a change unlike the changes both before and after it. A blow or a foot strike differs on one side only. Steps
are measured against the track's own habits, direction by direction, so a knee is judged far more strictly off its
hinge than along it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...motion.arrays import Array, norm
from ...motion.series import ranked
from ..jolts import padded_steps, steps

_SAMPLES = 600
_USUAL_SHARE = 0.88  # of the samples define a habit; the rest may be faults


@dataclass(frozen=True, eq=False)
class Edges:
    """Row i describes the change from frame i to frame i + lag."""

    lag: int
    change: Array  # (frames - lag, tracks, 3)
    size: Array  # (frames - lag, tracks): radians or body sizes
    surprise: Array  # (frames - lag, tracks): times what is usual nearby


def measure(track: Array, lag: int, rate: float, noise: float) -> Edges:
    """`track` is (frames, tracks, 3 or 4). Changes under `noise` are never surprising."""
    change = padded_steps(track, lag)
    stride = max(1, len(track) // _SAMPLES)
    whitening = habits(change[lag::stride][: len(change[:-lag:stride])] - change[:-lag:stride], noise)
    unusual = _step_sizes(np.swapaxes(np.swapaxes(change, 0, 1) @ whitening.astype(np.float32), 0, 1), lag)
    level = _local_level(unusual, max(int(0.8 * rate), 16))
    return Edges(lag, change[lag:-lag], _step_sizes(change, lag), unusual / np.maximum(level, 1))


def step_sizes(track: Array, lag: int, rows: Array) -> Array:
    """`Edges.size` of one track (frames, 3 or 4), at some rows only."""
    around = np.add.outer(lag * np.arange(-1, 3), rows)
    return _step_sizes(steps(track[np.clip(around, 0, len(track) - 1)]), 1)[0]


def habits(samples: Array, noise: float) -> Array:
    """Matrices (tracks, 3, 3) that scale the spread of samples (count, tracks, 3) to one."""
    values = np.array(samples.transpose(1, 2, 0), float, order="C")  # (tracks, 3, count)
    usual = np.ones((len(values), 1, len(samples)), bool)
    for again in (True, True, False):
        weights = usual / usual.sum(2, keepdims=True)
        offsets = values - values @ np.swapaxes(weights, 1, 2)
        variances, axes = np.linalg.eigh(offsets * weights @ np.swapaxes(offsets, 1, 2))
        whitening = axes / np.sqrt(np.maximum(variances, 0) + noise**2)[:, None]
        if again:
            distance = np.square(np.swapaxes(whitening, 1, 2) @ offsets).sum(1, keepdims=True)
            usual = distance <= ranked(distance, _USUAL_SHARE, 2)[..., None]
    return whitening


def peaks(values: Array, radius: int) -> Array:
    """The rows of (frames,) that are above zero and the greatest within `radius`."""
    rows = np.flatnonzero(values > 0)
    around = values[np.clip(rows[:, None] + np.arange(-radius, radius + 1), 0, len(values) - 1)]
    return rows[values[rows] >= around.max(1, initial=0)]


def _step_sizes(change: Array, lag: int) -> Array:
    jolt = norm(change[lag:] - change[:-lag])
    return np.minimum(np.minimum(jolt[:-lag], jolt[lag:]), norm(change[lag:-lag]))


def _local_level(values: Array, block: int) -> Array:
    """(frames, ...): the upper quartile of the values over about three blocks of frames around each frame."""
    count = len(values)
    if count <= 3 * block:
        return np.broadcast_to(ranked(values, 0.75), values.shape)
    starts = np.clip(np.arange(0, count, block) - block, 0, count - 3 * block)
    sampled = starts[:, None] + np.arange(0, 3 * block, max(block // 24, 1))
    return np.repeat(ranked(values.T[..., sampled], 0.75, -1), block, -1)[..., :count].T
