"""The rigid motion that best carries one set of points onto another."""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, norm, transform


def rigid_motion(shape: Array, points: Array, weights: Array) -> tuple[Array, Array]:
    """Return the rotations (frames, 3, 3) and shifts (frames, 3) that best carry a shape onto points.

    `shape` is (points, 3), and `points` is (frames, points, 3).

    A point that is NaN has no weight. The fit never mirrors.
    """
    weights = np.where(np.isfinite(points).all(-1), weights, 0)[..., None]
    weights, points = weights / np.maximum(weights.sum(1, keepdims=True), 1e-30), np.nan_to_num(points)
    own, centre = (weights * shape).sum(1), (weights * points).sum(1)
    u, _, vt = np.linalg.svd(np.swapaxes(weights * (points - centre[:, None]), 1, 2) @ (shape - own[:, None]))
    u[..., 2] *= np.sign(np.linalg.det(u @ vt))[:, None]
    return u @ vt, centre - transform(u @ vt, own)


def spans_a_plane(shape: Array) -> bool:
    """Return whether points (points, 3) lie far enough from one line to fix a rotation."""
    if len(shape) < 3:
        return False
    extents = np.linalg.svd(shape - shape.mean(0), compute_uv=False)
    return bool(extents[1] > 0.1 * extents[0])


def body_size(points: Array) -> float:
    """Return the median diagonal of the box around a frame's points, or for a lone point around its path."""
    some = points[:: len(points) // 40 + 1]
    for axis in (1, 0):
        diagonals = norm(np.fmax.reduce(some, axis) - np.fmin.reduce(some, axis))
        if len(diagonals := np.sort(diagonals[diagonals > 0])):
            return float(diagonals[len(diagonals) // 2])
    return 1.0
