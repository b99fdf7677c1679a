"""How noisy a tracker is, as its own recording shows.

A bone's length never changes, so whatever its measured length does is noise. Motion stands out from that noise only
when it is slow enough, and that time tells how far to smooth.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion.arrays import Array, norm, unit
from ..motion.series import moving_mean
from .repair.links import median

_RADII = (1, 2, 3, 4, 6, 9, 13)  # frames over which motion is compared with noise
_SHORTEST = 0.6  # of the mean segment: a shorter bone's length says little
_CHANCE = 1.25  # by how much more one level axis jitters than the other, with no cause
_LEAST = 1e-3


@dataclass(frozen=True, eq=False)
class Noise:
    size: float  # in segment lengths
    frames: float  # over which the motion is to be smooth
    depth: Array  # (3,): the level direction that jitters most, which for a single camera is away from it
    worse: float  # how many times as noisy that direction is

    def stretch(self, power: float) -> Array:
        """(3, 3): scales a vector's part in depth by a power of `worse`, and all of it by one over `size`."""
        return (np.eye(3) + np.outer(self.depth, self.depth) * (self.worse**power - 1)) / self.size


def noise_of(points: Array, parents: Array, up: Array) -> Noise | None:
    """`points` (frames, points, 3) are in segment lengths. None if no bone is seen for long enough to tell."""
    ends = np.flatnonzero(parents > 0)
    usual = median(norm(points[:, ends] - points[:, parents[ends]]).T)
    ends = ends[usual > _SHORTEST * min(np.fmax.reduce(usual, initial=0), 1)]
    spans = points[:, ends] - points[:, parents[ends]]
    errors = norm(spans) - median(norm(spans).T)
    if not len(ends) or np.isfinite(np.diff(errors, 3, axis=0)).sum() < 8:
        return None
    misses = np.abs(errors[np.isfinite(errors)])
    size = float(np.sqrt(np.square(np.minimum(misses, np.quantile(misses, 0.95))).mean()))

    some = points[:, np.union1d(ends, parents[ends])]
    centre = np.nan_to_num(some).sum(1, keepdims=True) / np.maximum(np.isfinite(some).sum(1, keepdims=True), 1)
    jerks, level = np.diff(some - centre, 3, axis=0).reshape(-1, 3), np.eye(3) - np.outer(up, up)
    jerks = unit(jerks[np.isfinite(jerks[:, 0])]) @ level
    spreads, axes = np.linalg.eigh(jerks.T @ jerks + np.eye(3))
    worse = float(np.clip(np.sqrt(spreads[2] / spreads[1]) / _CHANCE, 1, 1.35)) ** 2
    # One camera cannot tell where the body is either, so such a tracker holds it in one place.
    worse = worse if (norm(bridged(points[:, parents == 0]).std(0)) < size).any() else 1.0

    radii, spans = [radius for radius in _RADII if 4 * radius <= len(points)], bridged(spans)
    errors = norm(spans) - median(norm(spans).T)
    # Noise alone makes a vector bend about twice as far as its length does.
    ratios = [norm(_bends(spans, r)).mean() / (2 * np.abs(_bends(errors, r)).mean() + 1e-30) for r in radii]
    clear = np.clip(1.4 * ratios[0], 1.8, 3)
    radius = np.interp(clear, np.maximum.accumulate(ratios), radii)
    # Where even single frames show more motion than noise, there is little to smooth, and the jerks were real.
    noisy = float(min(2.5 / (ratios[0] + 1e-30), 1))
    return Noise(max(size, _LEAST), float(0.8 * np.sqrt(radius)) * noisy, axes[:, 2], worse ** (noisy**4))


def bridged(values: Array) -> Array:
    """Values (frames, ...) with straight lines across their gaps. What is never seen stays NaN."""
    columns, rows = values.reshape(len(values), -1).T.copy(), np.arange(len(values))
    for column in columns:
        if (known := np.isfinite(column)).any():
            column[~known] = np.interp(rows[~known], rows[known], column[known])
    return columns.T.reshape(values.shape)


def _bends(values: Array, radius: int) -> Array:
    smooth = moving_mean(values, radius // 2)
    return smooth[: -2 * radius] - 2 * smooth[radius:-radius] + smooth[2 * radius :]
