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
    count, tracks = values.shape[:2]
    even = count + count % 2  # frames are solved in pairs, so there may be a spare one, which is coupled to no other
    bending = np.zeros((even + 2, 1, tracks))
    bending[2:count, 0] = np.broadcast_to(stiffness, (count, tracks))[1:-1]
    moving = np.zeros((even + 1, 1, tracks))
    moving[1:count, 0] = np.broadcast_to(drag, (count, tracks))[1:]
    # With the tracks on the last axis, numpy's inner loops are long.
    trust = trust.reshape(count, tracks, -1).swapaxes(1, 2) + 1e-9
    right = np.zeros((even, values.shape[2], tracks))
    right[:count] = values.swapaxes(1, 2) * trust
    diagonal = np.ones((even, *trust.shape[1:]))
    diagonal[:count] = trust
    diagonal += bending[:-2] + 4 * bending[1:-1] + bending[2:] + moving[:-1] + moving[1:]
    first = np.broadcast_to(-2 * (bending[1:-1] + bending[2:]) - moving[1:], diagonal.shape)
    second = np.broadcast_to(bending[2:], diagonal.shape)

    own = np.array([[diagonal[::2], first[::2]], [first[::2], diagonal[1::2]]])
    onward = np.array([[second[::2], np.zeros_like(second[::2])], [first[1::2], second[1::2]]])
    right[::2], right[1::2] = _cyclic_reduction(own, onward, np.array([[right[::2]], [right[1::2]]]))[:, 0]
    return np.ascontiguousarray(right[:count].swapaxes(1, 2))


def _cyclic_reduction(own: Array, onward: Array, right: Array) -> Array:
    """Return the solution (2, 1, blocks, ...) of a symmetric, block-tridiagonal system with that right-hand side.

    `own` (2, 2, blocks, ...) is the diagonal, and `onward` couples each block with the next. Every other block is
    eliminated at once, which halves the system, so that very few steps are left to Python.
    """
    count = own.shape[2]
    if count == 1:
        return _product(_inverse(own), right)
    dropped, inner = count // 2, (count - 1) // 2  # the odd blocks, and those of them that have a block after them
    inverse = _inverse(own[:, :, 1::2])
    before, after = onward[:, :, : 2 * dropped : 2], onward[:, :, 1 : 2 * inner : 2]
    from_before = _product(inverse, before.swapaxes(0, 1))
    from_after = _product(inverse[:, :, :inner], after)
    alone = _product(inverse, right[:, :, 1::2])

    kept_own, kept_right = own[:, :, ::2].copy(), right[:, :, ::2].copy()
    kept_own[:, :, :dropped] -= _product(before, from_before)
    kept_own[:, :, 1:] -= _product(after.swapaxes(0, 1), from_after)
    kept_right[:, :, :dropped] -= _product(before, alone)
    kept_right[:, :, 1:] -= _product(after.swapaxes(0, 1), alone[:, :, :inner])
    kept = _cyclic_reduction(kept_own, -_product(before[:, :, :inner], from_after), kept_right)

    solution = np.empty_like(right)
    solution[:, :, ::2] = kept
    solution[:, :, 1::2] = alone - _product(from_before, kept[:, :, :dropped])
    solution[:, :, 1 : 2 * inner : 2] -= _product(from_after, kept[:, :, 1:])
    return solution


def _product(left: Array, right: Array) -> Array:
    """Return the products of matrices (2, 2, ...) and (2, n, ...), which lie on the first two axes."""
    product = left[:, :1] * right[0]
    product += left[:, 1:] * right[1]
    return product


def _inverse(matrices: Array) -> Array:
    (a, b), (c, d) = matrices
    return np.array([[d, -b], [-c, a]]) / (a * d - b * c)
