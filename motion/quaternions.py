"""Unit quaternions (..., 4) in w, x, y, z order, over any leading axes. Angles are in radians.

Products treat a quaternion as two complex numbers, (w + xi) + (y + zi) j, which takes a third of numpy's passes.
"""

from __future__ import annotations

import numpy as np

from .arrays import TINY, Array, cross, dot, joined, norm, perpendicular, scaled, unit

IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])


def identity(*shape: int) -> Array:
    return np.tile(IDENTITY, (*shape, 1))


def inverse(q: Array) -> Array:
    result = np.negative(q)
    result[..., 0] = q[..., 0]
    return result


def multiply(a: Array, b: Array) -> Array:
    """Return the rotation b, then a."""
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return _whole(a1 * b1 - a2 * b2.conj(), a1 * b2 + a2 * b1.conj())


def relative(parent: Array, child: Array) -> Array:
    """Return the child's rotation in the parent's axes."""
    (a1, a2), (b1, b2) = _halves(parent), _halves(child)
    back = a1.conj()
    return _whole(back * b1 + a2 * b2.conj(), back * b2 - a2 * b1.conj())


def rotate(q: Array, vectors: Array) -> Array:
    (q1, q2), x, (yz,) = _halves(q), vectors[..., 0] * np.complex64(1j), _halves(vectors[..., 1:])
    first, second = q1 * x - q2 * yz.conj(), q1 * yz - q2 * x
    across = second * q1 - first * q2
    return joined((first * q1.conj() + second * q2.conj()).imag, across.real, across.imag)


def unrotate(q: Array, vectors: Array) -> Array:
    return rotate(inverse(q), vectors)


def exp(vectors: Array) -> Array:
    """Return rotation vectors (..., 3) as quaternions."""
    turn = norm(vectors)
    scale = np.sin(turn / 2) / np.maximum(turn, TINY)
    return joined(np.cos(turn / 2), *(vectors[..., axis] * scale for axis in range(3)))


def log(q: Array) -> Array:
    """Return the shortest rotation vectors (..., 3)."""
    sine = _sine(q)
    return scaled(q[..., 1:], np.copysign(_turn(q, sine) / np.maximum(sine, TINY), q[..., 0]))


def signed_log(q: Array) -> Array:
    """Return rotation vectors of up to a whole turn: the quaternion's sign says which way round."""
    sine = _sine(q)
    return scaled(q[..., 1:], 2 * np.arctan2(sine, q[..., 0]) / np.maximum(sine, TINY))


def angle(a: Array, b: Array) -> Array:
    """Return the angle between two rotations."""
    change = relative(a, b)
    return _turn(change, _sine(change))


def slerp(a: Array, b: Array, share: Array | float) -> Array:
    return multiply(a, exp(scaled(log(relative(a, b)), np.asarray(share))))


def between(source: Array, target: Array) -> Array:
    """Return the least rotation that points one vector along another; none if either is zero."""
    source, target = np.broadcast_arrays(unit(source), unit(target))
    half = source + target
    q = np.concatenate([dot(half, half)[..., None] / 2, cross(source, half)], -1)
    opposite = norm(half) < 1e-9
    if opposite.any():
        half_turn = np.concatenate([np.zeros_like(q[..., :1]), perpendicular(source)], -1)
        q = np.where(opposite[..., None], half_turn, q)
    return np.where((norm(source) * norm(target) > 0.5)[..., None], unit(q), IDENTITY)


def twist_angle(q: Array, axis: Array) -> Array:
    """Return how far a rotation turns about a unit axis, from -pi to pi."""
    return 2 * np.arctan2(dot(q[..., 1:], axis) * np.copysign(1, q[..., 0]), np.abs(q[..., 0]))


def continuous(q: Array) -> Array:
    """Return the same rotations (frames, ..., 4), with no change of sign from one frame to the next."""
    flips = dot(q[1:], q[:-1]) < 0
    if not flips.any():
        return q.copy()
    signs = np.ones(q.shape[:-1], q.dtype)
    signs[1:][np.logical_xor.accumulate(flips)] = -1
    return scaled(q, signs)


def mean(q: Array) -> Array:
    """Return the mean over the first axis of (frames, ..., 4), whatever the signs."""
    return np.linalg.eigh(np.moveaxis(q, 0, -1) @ np.moveaxis(q, 0, -2))[1][..., -1]


def to_matrix(q: Array) -> Array:
    w, x, y, z = q[..., 0], q[..., 1], q[..., 2], q[..., 3]
    entries = [
        *(0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
        *(x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
        *(x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
    ]
    return 2 * joined(*entries).reshape(*q.shape[:-1], 3, 3)


def from_matrix(m: Array) -> Array:
    """Return rotation matrices (..., 3, 3) as quaternions."""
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


def _sine(q: Array) -> Array:
    x, y, z = q[..., 1], q[..., 2], q[..., 3]
    return np.sqrt(x * x + y * y + z * z)


def _turn(q: Array, sine: Array) -> Array:
    return 2 * np.arctan(sine / np.maximum(np.abs(q[..., 0]), TINY))


def _halves(values: Array) -> list[Array]:
    """Return each two components as one complex number, without a copy where that can be."""
    single = values.dtype == np.float32
    if values.strides[-1] != values.itemsize or not (single or values.dtype == float):
        values = np.ascontiguousarray(values, np.float32 if single else float)
    pairs = values.view(np.complex64 if single else complex)
    return [pairs[..., index] for index in range(pairs.shape[-1])]


def _whole(first: Array, second: Array) -> Array:
    pairs = joined(first, second)
    return pairs.view(pairs.real.dtype)
