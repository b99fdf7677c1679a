"""The one estimate of noise, for every filter and for the notes on a take.

Noise spreads evenly over all frequencies and motion does not, so a difference of high order leaves little but noise.
Curves are (samples, tracks, n): a track is a point or a rotation, with n components. Samples are about 30 a second.
"""

from __future__ import annotations

from math import comb, sqrt

import numpy as np

from .arrays import TINY, Array, norm
from .series import ranked

FEWEST_SAMPLES = 8
SAMPLE_RATE = 30.0  # samples a second at which noise is told from motion
_HELD = 1e-7  # in the curves' unit: a smaller difference means that the value was held, not measured
_ALL_NOISE = 0.65  # the least whiteness of the trackers that were measured
_BY_CHANCE = 1.7  # how many times the variance of the others one axis may have with no cause


def stride_at(rate: float, sample_rate: float = SAMPLE_RATE) -> int:
    """Return the number of frames that make one sample, at about `sample_rate` samples a second."""
    return max(int(rate / sample_rate + 0.25), 1)


def high_pass(values: Array, order: int = 5) -> Array:
    """Return the differences of an order, centred on each sample and scaled so that white noise keeps its size."""
    differences = np.diff(values, order, axis=0) / sqrt(comb(2 * order, order))
    padding = [(order - order // 2, order // 2)] + [(0, 0)] * (values.ndim - 1)
    return np.pad(differences, padding, "edge")


def noise_level(curves: Array, pooled: bool = False, share: float = 0.5, order: int = 5) -> Array:
    """Return the size of the noise that a `share` of the samples stay under. Held samples do not count.

    There is one for each track, or a single one for the mean of the tracks if they are `pooled`.
    """
    sizes = norm(high_pass(curves, order))
    sizes = np.sort(sizes.mean(1) if pooled else sizes, 0)
    held = np.minimum((sizes <= _HELD).sum(0, keepdims=True), len(sizes) - 1)
    ranks = np.rint(held + share * (len(sizes) - 1 - held)).astype(int)
    return np.take_along_axis(sizes, ranks, 0)[0]


def whiteness(curves: Array, pooled: bool = False, share: float = 0.5) -> Array:
    """Return the noise level over the usual acceleration: about 1 for white noise, and under 0.4 for real motion."""
    return noise_level(curves, pooled, share) / (noise_level(curves, pooled, share, order=2) + TINY)


def mean_noise(curves: Array, pooled: bool = False) -> Array:
    """Return the mean size of the noise, for each track or `pooled`: what a filter should be set by.

    Outliers are clipped, and curves that are not white count for less, as brisk motion leaks through the high pass.
    """
    sizes = norm(high_pass(curves))
    sizes = sizes.ravel() if pooled else sizes
    clipped = np.minimum(sizes, 3 * ranked(sizes, 0.75))
    return clipped.mean(0) * np.minimum(whiteness(curves, pooled) / _ALL_NOISE, 1) ** 2 + 1e-9


def noise_axes(points: Array) -> tuple[Array, Array]:
    """Return the noise's principal axes (3, 3) as columns, and the factor (3,) by which each has more than by chance.

    One camera sees depth worst, so its last factor is above 1.
    """
    noise = high_pass(points).reshape(-1, 3)
    sizes = norm(noise)
    directions = noise / (sizes + ranked(sizes, 0.5) + _HELD)[:, None]  # so that outliers count no more than the rest
    variances, axes = np.linalg.eigh(directions.T @ directions + np.eye(3))
    return axes, np.array([1, 1, np.clip(variances[2] / variances[:2].mean() / _BY_CHANCE, 1, 2.5)])
