"""Unit quaternions (..., 4) in w, x, y, z order, over any leading axes. Angles are in radians."""

from __future__ import annotations

import numpy as np

from .arrays import TINY, Array, cross, dot, norm, perpendicular, unit

IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])
_CONJUGATE = np.array([1.0, -1.0, -1.0, -1.0])


def identity(*shape: int) -> Array:
    return np.tile(IDENTITY, (*shape, 1))


def inverse(q: Array) -> Array:
    return q * _CONJUGATE


def multiply(a: Array, b: Array) -> Array:
    """The rotation b, then a."""
    aw, ax, ay, az = a[..., 0], a[..., 1], a[..., 2], a[..., 3]
    bw, bx, by, bz = b[..., 0], b[..., 1], b[..., 2], b[..., 3]
    w = aw * bw - ax * bx - ay * by - az * bz
    product = np.empty((*np.shape(w), 4))
    product[..., 0] = w
    product[..., 1] = aw * bx + ax * bw + ay * bz - az * by
    product[..., 2] = aw * by - ax * bz + ay * bw + az * bx
    product[..., 3] = aw * bz + ax * by - ay * bx + az * bw
    return product


def relative(parent: Array, child: Array) -> Array:
    """The child's rotation in the parent's axes."""
    return multiply(inverse(parent), child)


def rotate(q: Array, vectors: Array) -> Array:
    twice = 2 * cross(q[..., 1:], vectors)
    return vectors + q[..., :1] * twice + cross(q[..., 1:], twice)


def unrotate(q: Array, vectors: Array) -> Array:
    return rotate(inverse(q), vectors)


def exp(vectors: Array) -> Array:
    """Rotation vectors (..., 3) to quaternions."""
    turn = norm(vectors)[..., None]
    return np.concatenate([np.cos(turn / 2), vectors * (np.sin(turn / 2) / np.maximum(turn, TINY))], -1)


def log(q: Array) -> Array:
    """The shortest rotation vectors (..., 3)."""
    sine = norm(q[..., 1:])
    scale = 2 * np.arctan2(sine, np.abs(q[..., 0])) / np.maximum(sine, TINY)
    return q[..., 1:] * np.copysign(scale, q[..., 0])[..., None]


def signed_log(q: Array) -> Array:
    """Rotation vectors of up to a whole turn: the quaternion's sign says which way round."""
    sine = norm(q[..., 1:])
    return q[..., 1:] * (2 * np.arctan2(sine, q[..., 0]) / np.maximum(sine, TINY))[..., None]


def angle(a: Array, b: Array) -> Array:
    """The angle between two rotations."""
    return norm(log(relative(a, b)))


def slerp(a: Array, b: Array, share: Array | float) -> Array:
    return multiply(a, exp(log(relative(a, b)) * np.asarray(share)[..., None]))


def between(source: Array, target: Array) -> Array:
    """The least rotation that points one vector along another; none if either is zero."""
    source, target = np.broadcast_arrays(unit(source), unit(target))
    half = source + target
    q = np.concatenate([dot(half, half)[..., None] / 2, cross(source, half)], -1)
    opposite = norm(half) < 1e-9
    if opposite.any():
        half_turn = np.concatenate([np.zeros_like(q[..., :1]), perpendicular(source)], -1)
        q = np.where(opposite[..., None], half_turn, q)
    return np.where((norm(source) * norm(target) > 0.5)[..., None], unit(q), IDENTITY)


def twist_angle(q: Array, axis: Array) -> Array:
    """How far a rotation turns about a unit axis, from -pi to pi."""
    return 2 * np.arctan2(dot(q[..., 1:], axis) * np.copysign(1, q[..., 0]), np.abs(q[..., 0]))


def continuous(q: Array) -> Array:
    """The same rotations (frames, ..., 4), with no change of sign from one frame to the next."""
    signs = np.ones(q.shape[:-1])
    signs[1:] = np.cumprod(np.where(dot(q[1:], q[:-1]) < 0, -1.0, 1.0), 0)
    return q * signs[..., None]


def mean(q: Array) -> Array:
    """The mean over the first axis of (frames, ..., 4), whatever the signs."""
    return np.linalg.eigh(np.einsum("f...i,f...j->...ij", q, q))[1][..., -1]


def to_matrix(q: Array) -> Array:
    w, x, y, z = q[..., 0], q[..., 1], q[..., 2], q[..., 3]
    entries = [
        *(0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
        *(x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
        *(x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
    ]
    return 2 * np.stack(entries, -1).reshape(*q.shape[:-1], 3, 3)


def from_matrix(m: Array) -> Array:
    """Rotation matrices (..., 3, 3) to quaternions."""
    xx, xy, xz, yx, yy, yz, zx, zy, zz = (m[..., row, column] for row in range(3) for column in range(3))
    # Each row is the answer times one of its components; the longest row is the best conditioned.
    rows = np.stack(
        [
            np.stack([1 + xx + yy + zz, zy - yz, xz - zx, yx - xy], -1),
            np.stack([zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx], -1),
            np.stack([xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy], -1),
            np.stack([yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz], -1),
        ],
        -2,
    )
    return unit(np.take_along_axis(rows, np.argmax(norm(rows), -1)[..., None, None], -2)[..., 0, :])
