"""Small array helpers. Frames are on the first axis, and vectors on the last."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
TINY = 1e-30


def dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def norm(vectors: Array) -> Array:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Array) -> Array:
    """Vectors of length one; a zero vector stays zero."""
    return vectors / np.maximum(norm(vectors), TINY)[..., None]


def cross(a: Array, b: Array) -> Array:
    """As numpy's, without its overhead on small arrays."""
    ax, ay, az, bx, by, bz = a[..., 0], a[..., 1], a[..., 2], b[..., 0], b[..., 1], b[..., 2]
    return np.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -1)


def reject(vectors: Array, axis: Array) -> Array:
    """The part of each vector at right angles to a unit axis."""
    return vectors - dot(vectors, axis)[..., None] * axis


def perpendicular(vectors: Array) -> Array:
    """Some unit vector at right angles to each vector."""
    return unit(cross(vectors, np.eye(3)[np.argmin(np.abs(vectors), -1)]))


def transform(matrices: Array, vectors: Array) -> Array:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def runs(mask: Array) -> list[tuple[int, int]]:
    """The (start, stop) of each stretch of True in a mask (frames,)."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist()))


def moving_mean(values: Array, radius: int) -> Array:
    """The mean over `radius` frames on each side, or as many as there are."""
    totals = np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, 0)])
    rows = np.arange(len(values))
    low, high = np.maximum(rows - radius, 0), np.minimum(rows + radius + 1, len(values))
    return (totals[high] - totals[low]) / (high - low).reshape(-1, *[1] * (values.ndim - 1))


def widen(mask: Array, radius: int) -> Array:
    return moving_mean(mask, radius) > 0


def nearest_valid(valid: Array) -> Array:
    """For each entry of a mask (frames, ...), the last valid row up to it, or else the first valid row."""
    rows = np.arange(len(valid)).reshape(-1, *[1] * (valid.ndim - 1))
    last = np.maximum.accumulate(np.where(valid, rows, -1), 0)
    return np.where(last < 0, np.argmax(valid, 0), last)


def spline_weights(knots: Array, at: Array) -> Array:
    """The matrix (len(at), len(knots)) that evaluates the natural cubic spline through values at the knots."""
    if len(knots) == 1:
        return np.ones((len(at), 1))
    span = knots[-1] - knots[0]
    x, wanted = (knots - knots[0]) / span, (at - knots[0]) / span

    def basis(points: Array) -> Array:
        return np.column_stack([np.abs(points[:, None] - x) ** 3, np.ones(len(points)), points])

    system = np.vstack([basis(x), np.pad(basis(x)[:, -2:].T, ((0, 0), (0, 2)))])
    return np.linalg.solve(system, basis(wanted).T).T[:, :-2]
