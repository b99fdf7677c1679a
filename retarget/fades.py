"""Weights that come and go smoothly, so that a contact never switches on with a jolt."""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, norm
from ..motion.series import moving_mean, smoothstep

_STILL = (0.17, 0.35)  # legs a second


def fading(values: Array, limits: tuple[float, float]) -> Array:
    """Return 1 for values below the first limit, easing to 0 at the second."""
    return 1 - smoothstep((values - limits[0]) / (limits[1] - limits[0]))


def softened(values: Array, radius: int) -> Array:
    """Return values (frames, ...) smoothed over twice `radius` frames each way."""
    return moving_mean(moving_mean(values, radius), radius)


def speed(tracks: Array, rate: float) -> Array:
    """Return the speeds (frames, ...) of tracks (frames, ..., n), steadied against noise."""
    if len(tracks) < 2:
        return np.zeros(tracks.shape[:-1])
    return norm(np.gradient(moving_mean(tracks, round(0.02 * rate)), axis=0)) * rate


def stillness(points: Array, rate: float) -> Array:
    """Return how surely (frames,) a point (frames, 3) is at rest, from 0 to 1."""
    return moving_mean(fading(speed(points, rate), _STILL), round(0.02 * rate))


def eased_across(values: Array, known: Array) -> Array:
    """Return values (frames, n) that ease from each stretch where `known` (frames,) holds to the next."""
    rows = np.arange(len(known))
    before = np.maximum.accumulate(np.where(known, rows, known.argmax()))
    after = np.minimum.accumulate(np.where(known, rows, rows[known][-1])[::-1])[::-1]
    share = smoothstep((rows - before) / np.maximum(after - before, 1))[:, None]
    return values[before] + share * (values[after] - values[before])
