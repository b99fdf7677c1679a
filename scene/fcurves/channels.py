"""A pose bone's rotation channels, in any rotation mode, to and from quaternions."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...motion import eulers
from ...motion import quaternions as quat
from ...motion.arrays import Array, dot, norm, scaled, unit


def rotation_property(bone: Any) -> str:
    return {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}.get(
        bone.rotation_mode, "rotation_euler"
    )


def to_quaternions(mode: str, channels: Array) -> Array:
    """Return channels (frames, 3 or 4) as quaternions. Four zeros are no rotation at all, so they become NaN."""
    if mode == "QUATERNION":
        return scaled(channels, 1 / np.where((size := norm(channels)) > 1e-9, size, np.nan))
    if mode == "AXIS_ANGLE":
        return quat.exp(unit(channels[:, 1:]) * channels[:, :1])
    axes = _axes(mode)
    return eulers.to_quaternions(channels[:, axes], axes)


def from_quaternions(mode: str, rotations: Array, before: Array | None, after: Array | None) -> Array:
    """Return quaternions as channels (frames, 3 or 4) that join the values `before` and `after`, where known."""
    if mode not in ("QUATERNION", "AXIS_ANGLE"):
        axes = _axes(mode)
        angles = eulers.to_curves(rotations, axes, *(None if edge is None else edge[axes] for edge in (before, after)))
        return angles[:, np.argsort(axes)]
    if before is None and after is not None:
        return from_quaternions(mode, rotations[::-1], after, None)[::-1]
    if mode == "QUATERNION":
        return quat.continuous(np.vstack([quat.IDENTITY if before is None else before, rotations]))[1:]
    return _axis_angles(rotations, np.array([0.0, 0.0, 1.0, 0.0]) if before is None else before, after)


def spins_between(mode: str, first: Array, second: Array) -> bool:
    """Return whether interpolating two keys' channels would stray far from both of their rotations."""
    blends = to_quaternions(mode, first + np.linspace(0, 1, 6)[:, None] * (second - first))
    opposed = mode == "QUATERNION" and dot(first, second) < 0
    return bool(opposed or quat.angle(blends[1:], blends[:-1]).sum() > quat.angle(blends[0], blends[-1]) + 0.3)


def _axes(mode: str) -> list[int]:
    """Return an Euler order's axes, outermost first. Blender names the innermost first."""
    return ["XYZ".index(letter) for letter in reversed(mode)]


def _axis_angles(rotations: Array, before: Array, after: Array | None) -> Array:
    vectors = quat.log(rotations)
    axes = np.vstack([unit(before[1:]), np.where(norm(vectors)[:, None] > 1e-9, unit(vectors), unit(before[1:]))])
    flips = dot(axes[1:], axes[:-1]) < 0
    if after is not None and (flips.sum() + (dot(axes[-1], after[1:]) < 0)) % 2:
        # The keys that follow point the axis the other way: turn it round where the angle is least.
        slightest = np.argmin(norm(vectors))
        flips[slightest] ^= norm(vectors)[slightest] < 0.2
    signs = np.cumprod(np.where(flips, -1.0, 1.0))
    angles = np.unwrap(np.r_[before[0], norm(vectors) * signs])[1:]
    return np.column_stack([angles, axes[1:] * signs[:, None]])
