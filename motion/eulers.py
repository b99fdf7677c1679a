"""Euler angles in radians. `axes` lists 0, 1, 2 for X, Y, Z, outermost first: (2, 0, 1) is Rz @ Rx @ Ry.

Every rotation has two sets of angles, each open to whole turns. Picking the set frame by frame makes curves flip, so
`to_curves` picks one path through all frames that joins the keys on both sides.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from . import quaternions as quat
from .arrays import Array, joined, total

TURN = 2 * np.pi


def to_quaternions(angles: Array, axes: Sequence[int]) -> Array:
    """Return angles (..., len(axes)) as quaternions (..., 4)."""
    if not axes:
        return quat.identity(*angles.shape[:-1])
    halves = np.moveaxis(angles, -1, 0) / 2
    cosines, sines = np.cos(halves, order="C"), np.sin(halves, order="C")
    w, vector = cosines[0], [sines[0] if axis == axes[0] else np.zeros_like(sines[0]) for axis in range(3)]
    for i, cosine, sine in zip(axes[1:], cosines[1:], sines[1:]):
        j, k = (i + 1) % 3, (i + 2) % 3
        w, vector[i] = w * cosine - vector[i] * sine, vector[i] * cosine + w * sine
        vector[j], vector[k] = vector[j] * cosine + vector[k] * sine, vector[k] * cosine - vector[j] * sine
    return joined(w, *vector)


def to_curves(q: Array, axes: Sequence[int], before: Array | None = None, after: Array | None = None) -> Array:
    """Return quaternions (frames, 4) as smooth angles (frames, 3) that run on from `before` and into `after`."""
    if before is None and after is not None:
        return to_curves(q[::-1], axes, before=after)[::-1]
    first = principal_angles(q, axes)
    path = np.vstack([np.zeros(3) if before is None else before, first, *([] if after is None else [after])])
    twin = path * [1, -1, 1] + np.pi
    stay, switch = (total(np.abs(_wrap(path[1:] - earlier[:-1]))) for earlier in (path, twin))
    switches = switch < stay
    if after is not None and switches.sum() % 2:
        # The keys that follow use the other set: change over where the two sets are closest, which is near gimbal lock.
        # If the motion never comes near it, the change has to fall between the last frame and those keys.
        cheapest = np.argmin(np.abs(switch - stay))
        switches[cheapest] ^= abs(switch - stay)[cheapest] < 1.5
    path[1:] = np.where((np.cumsum(switches) % 2 == 1)[:, None], twin[1:], path[1:])
    path[1:] -= TURN * np.cumsum(np.round(np.diff(path, axis=0) / TURN), 0)
    return path[1 : len(q) + 1]


def principal_angles(q: Array, axes: Sequence[int]) -> Array:
    """Return the angles (..., 3) whose middle one is within a quarter turn, and the others within a half turn."""
    # The half sum and half difference of the outer angles stay exact at gimbal lock.
    i, j, k = axes
    handedness = 1 if (j - i) % 3 == 1 else -1
    w, a, b, c = q[..., 0], q[..., i + 1], q[..., j + 1], q[..., k + 1] * handedness
    half_sum, half_difference = np.arctan2(a + c, w + b), np.arctan2(a - c, w - b)
    middle = 2 * np.arctan2(np.sqrt((a + c) ** 2 + (w + b) ** 2), np.sqrt((a - c) ** 2 + (w - b) ** 2)) - np.pi / 2
    return _wrap(np.stack([half_sum + half_difference, middle, (half_sum - half_difference) * handedness], -1))


def _wrap(angles: Array) -> Array:
    return angles - TURN * np.round(angles / TURN)
