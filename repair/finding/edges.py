"""Moments at which a track steps aside from its own course.

A step is a change unlike the changes both before and after it. A blow or a foot strike differs on one side only. Steps
are measured against the track's own habits, direction by direction, so a knee is judged far more strictly off its
hinge than along it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...motion.arrays import Array, norm
from ..jolts import local_level, steps

_SAMPLES = 600
_USUAL_SHARE = 88  # percent of the samples that define a habit; the rest may be faults


@dataclass(frozen=True, eq=False)
class Edges:
    """Row i describes the change from frame i to frame i + lag."""

    lag: int
    change: Array  # (frames - lag, tracks, 3)
    size: Array  # (frames - lag, tracks): radians or body sizes
    surprise: Array  # (frames - lag, tracks): times what is usual nearby


def measure(track: Array, lag: int, rate: float, noise: float) -> Edges:
    """`track` is (frames, tracks, 3 or 4). Changes under `noise` are never surprising."""
    change = _padded_steps(track, lag)
    stride = max(1, len(track) // _SAMPLES)
    whitening = habits(change[lag::stride][: len(change[:-lag:stride])] - change[:-lag:stride], noise)[1]
    unusual = _step_sizes(np.swapaxes(np.swapaxes(change, 0, 1) @ whitening, 0, 1), lag)
    level = local_level(unusual, max(int(0.8 * rate), 16), 75)
    return Edges(lag, change[lag:-lag], _step_sizes(change, lag), unusual / np.maximum(level, 1))


def step_sizes(track: Array, lag: int) -> Array:
    return _step_sizes(_padded_steps(track, lag), lag)


def habits(samples: Array, noise: float) -> tuple[Array, Array]:
    """The centre (tracks, 3) of samples (count, tracks, 3), and matrices that scale their spread to one."""
    values = np.swapaxes(samples, 0, 1)
    usual = np.ones((*values.shape[:2], 1))
    for _ in range(3):
        centre = (values * usual).sum(1, keepdims=True) / usual.sum(1, keepdims=True)
        spread = np.swapaxes((values - centre) * usual, 1, 2) @ (values - centre) / usual.sum(1, keepdims=True)
        variances, axes = np.linalg.eigh(spread)
        whitening = axes / np.sqrt(np.maximum(variances, 0) + noise**2)[:, None]
        distance = norm((values - centre) @ whitening)
        usual = (distance <= np.percentile(distance, _USUAL_SHARE, axis=1, keepdims=True))[..., None] * 1.0
    return centre[:, 0], whitening


def peaks(values: Array, radius: int) -> Array:
    """The rows of (frames,) that are above zero and the greatest within `radius`."""
    rows = np.flatnonzero(values > 0)
    around = values[np.clip(rows[:, None] + np.arange(-radius, radius + 1), 0, len(values) - 1)]
    return rows[values[rows] >= around.max(1, initial=0)]


def _padded_steps(track: Array, lag: int) -> Array:
    return steps(track[np.clip(np.arange(-lag, len(track) + lag), 0, len(track) - 1)], lag)


def _step_sizes(change: Array, lag: int) -> Array:
    jolt = norm(change[lag:] - change[:-lag])
    return np.minimum(np.minimum(jolt[:-lag], jolt[lag:]), norm(change[lag:-lag]))
