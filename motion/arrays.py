"""Arrays of vectors, whose components are on the last axis.

numpy's loops are slow over so short an axis, so these helpers work a component at a time.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
TINY = 1e-30
_CROSSING = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)


def dot(a: Array, b: Array) -> Array:
    return total(a * b)


def total(vectors: Array) -> Array:
    """Return the sum over the last axis."""
    result = vectors[..., 0]
    for index in range(1, vectors.shape[-1]):
        result = result + vectors[..., index]
    return result


def norm(vectors: Array) -> Array:
    return np.sqrt(dot(vectors, vectors))


def scaled(vectors: Array, factors: Array) -> Array:
    """Return vectors (..., n), each multiplied by its factor (...)."""
    return joined(*(vectors[..., index] * factors for index in range(vectors.shape[-1])))


def joined(*parts: Array) -> Array:
    """Return components (...) as vectors (..., n). The leading axes keep the first part's order in memory."""
    first = np.asarray(parts[0])
    if first.ndim == 2 and first.strides[0] < first.strides[1]:
        vectors = np.empty((*first.shape[::-1], len(parts)), first.dtype).swapaxes(0, 1)
    else:
        vectors = np.empty((*first.shape, len(parts)), first.dtype)
    for index, part in enumerate(parts):
        vectors[..., index] = part
    return vectors


def unit(vectors: Array) -> Array:
    """Return the vectors at length one. A zero vector stays zero."""
    return scaled(vectors, 1 / np.maximum(norm(vectors), TINY))


def cross(a: Array, b: Array) -> Array:
    ax, ay, az, bx, by, bz = a[..., 0], a[..., 1], a[..., 2], b[..., 0], b[..., 1], b[..., 2]
    return joined(ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx)


def cross_matrix(vectors: Array) -> Array:
    """Return the matrices (..., 3, 3) that take the cross product of the vectors with another."""
    return (vectors.reshape(-1, 3) @ _CROSSING).reshape(*vectors.shape, 3)


def isotropic(weights: Array | float) -> Array:
    """Return weights (...) as matrices (..., 3, 3) that are the same in every direction."""
    return np.multiply.outer(weights, np.eye(3))


def reject(vectors: Array, axis: Array) -> Array:
    """Return the part of each vector at right angles to a unit axis."""
    return vectors - scaled(axis, dot(vectors, axis))


def perpendicular(vectors: Array) -> Array:
    """Return some unit vector at right angles to each vector."""
    return unit(cross(vectors, np.eye(3)[np.argmin(np.abs(vectors), -1)]))


def transform(matrices: Array, vectors: Array) -> Array:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def transposed(vectors: Array, *axes: int) -> Array:
    """Return a contiguous copy with the leading axes in a new order. Each vector moves as one item, which is faster."""
    items = np.ascontiguousarray(vectors).view((np.void, vectors.itemsize * vectors.shape[-1]))
    return items.transpose(*axes, len(axes)).copy().view(vectors.dtype)
