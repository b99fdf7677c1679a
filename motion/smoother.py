"""A smoothing spline for sampled curves (Whittaker's smoother), with weights that vary over time. It has no lag."""

from __future__ import annotations

import numpy as np

from .arrays import Array


def smoothest(values: Array, trust: Array, stiffness: Array | float, drag: Array | float = 0.0) -> Array:
    """Return the curves x (frames, tracks, n) that minimise the sum of three costs over the frames.

        trust * (x - values)² + stiffness * (x's second difference)² + drag * (x's first difference)²

    `trust` is (frames, tracks), or has the shape of `values`. `stiffness` and `drag` are (frames, tracks), or numbers.
    """
    if len(values) < 3:
        return values.copy()
    shape = values.shape[:2]
    trust = trust.reshape(*shape, -1) + 1e-9
    bending = np.zeros((shape[0] + 2, shape[1], 1))
    bending[2:-2, :, 0] = np.broadcast_to(stiffness, shape)[1:-1]
    moving = np.zeros((shape[0] + 1, shape[1], 1))
    moving[1:-1, :, 0] = np.broadcast_to(drag, shape)[1:]
    diagonal = trust + (bending[:-2] + 4 * bending[1:-1] + bending[2:] + moving[:-1] + moving[1:])
    beside = -2 * (bending[1:-1] + bending[2:]) - moving[1:]
    return _solve_five_bands(diagonal, beside, bending[2:], values * trust)


def _solve_five_bands(diagonal: Array, first: Array, second: Array, right: Array) -> Array:
    """Solve symmetric systems along the first axis by elimination. `first` and `second` lie above the diagonal."""
    first, second = (np.broadcast_to(band, diagonal.shape).copy() for band in (first, second))
    count = len(right)
    for row in range(count - 1):
        near = first[row] / diagonal[row]
        diagonal[row + 1] -= near * first[row]
        right[row + 1] -= near * right[row]
        first[row] = near
        if row + 2 < count:
            far = second[row] / diagonal[row]
            first[row + 1] -= near * second[row]
            diagonal[row + 2] -= far * second[row]
            right[row + 2] -= far * right[row]
            second[row] = far
    right /= diagonal
    right[-2] -= first[-2] * right[-1]
    for row in reversed(range(count - 2)):
        right[row] -= first[row] * right[row + 1] + second[row] * right[row + 2]
    return right
