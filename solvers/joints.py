"""What a tree of joints may do: limits, locks and stiffness.

A joint's angles are a swing about X and Z, then a twist about Y, measured from rest in the bone's own axes. These are
the angles that Blender's IK limits bound. A hinge is a joint with two axes locked.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import BonesetterError
from ..motion import quaternions as quat
from ..motion.arrays import TINY, Array, joined, norm, scaled, unit

_SWING, _TWIST = np.array([1.0, 0.0, 1.0]), np.array([0.0, 1.0, 0.0])


@dataclass(frozen=True, eq=False)
class Joints:
    """A tree of joints, parents first. Build one with `Joints.tree` or `Joints.chain`."""

    parents: Array  # (joints,), -1 for a root
    rest: Array  # (joints, 4): the rotation in the parent's space that limits are measured from
    lower: Array  # (joints, 3) radians, -inf for no limit
    upper: Array  # (joints, 3) radians, inf for no limit
    locked: Array  # (joints, 3): angles that stay as the reference pose has them
    stiffness: Array  # (joints, 3), from 0 (free) to 1 (locked)
    sliding: Array  # (joints,): joints that may also change position, such as a root

    @classmethod
    def tree(
        cls,
        parents: ArrayLike,
        *,
        rest: ArrayLike = quat.IDENTITY,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
        locked: ArrayLike = False,
        stiffness: ArrayLike = 0.0,
        sliding: ArrayLike = False,
    ) -> Joints:
        """Return joints with these parents. Each option is one value for all joints, or one for each."""
        order = np.asarray(parents, int)
        count = len(order)
        if (order >= np.arange(count)).any():
            raise BonesetterError("Each joint must come after its parent.")
        low, high, stiff = (np.broadcast_to(np.asarray(part, float), (count, 3)) for part in (lower, upper, stiffness))
        if (low > high).any():
            joint, axis = np.argwhere(low > high)[0]
            raise BonesetterError(f"Joint {joint} has its lower limit about {'XYZ'[axis]} above its upper limit.")
        return cls(
            order,
            np.broadcast_to(np.asarray(rest, float), (count, 4)),
            low,
            high,
            np.broadcast_to(np.asarray(locked, bool), (count, 3)) | (stiff >= 1),
            stiff,
            np.broadcast_to(np.asarray(sliding, bool), (count,)),
        )

    @classmethod
    def chain(cls, count: int, **options: ArrayLike) -> Joints:
        """Return `count` joints in a row, with the options of `tree`."""
        return cls.tree(np.arange(count) - 1, **options)

    @property
    def restricted(self) -> Array:
        """Return a mask (joints,) of those with a limit or a partial lock, whose angles are measured from rest."""
        limited = np.isfinite(self.lower) | np.isfinite(self.upper)
        return (limited | self.locked).any(1) & ~self.locked.all(1)

    @property
    def elliptical(self) -> Array:
        """Return a mask (joints,) of those with both swings limited, which Blender bounds by an ellipse."""
        around_rest = np.isfinite(self.lower) & np.isfinite(self.upper) & (self.lower < 0) & (self.upper > 0)
        return (around_rest & ~self.locked)[:, ::2].all(1)

    def clamp(self, angles: Array) -> Array:
        """Return the angles (frames, joints, 3) brought within the limits."""
        clamped = np.where(self.locked, angles, np.clip(angles, self.lower, self.upper))
        oval = self.elliptical
        if oval.any():
            swing = angles[:, oval][..., ::2]
            radii = np.where(swing < 0, -self.lower[oval][:, ::2], self.upper[oval][:, ::2])
            # Blender draws the ellipse in the sine of half the swing, the quaternion's own measure.
            size = norm(swing)[..., None]
            sines = swing / np.maximum(size, TINY) * np.sin(np.minimum(size, np.pi) / 2)
            excess = norm(sines / np.sin(np.minimum(radii, np.pi) / 2))[..., None]
            sines = sines / np.maximum(excess, 1)
            inside = scaled(unit(sines), 2 * np.arcsin(np.minimum(norm(sines), 1)))
            clamped[:, oval, ::2] = np.where(excess > 1, inside, swing)
        return clamped


def to_rotations(angles: Array) -> Array:
    """Return the quaternions (..., 4) of swing and twist angles (..., 3)."""
    x, twist, z = angles[..., 0], angles[..., 1] / 2, angles[..., 2]
    size = np.maximum(np.sqrt(x * x + z * z), TINY)
    w, sine, cosine, scale = np.cos(size / 2), np.sin(twist), np.cos(twist), np.sin(size / 2) / size
    return joined(w * cosine, scale * (x * cosine - z * sine), w * sine, scale * (z * cosine + x * sine))


def to_angles(rotations: Array) -> Array:
    """Return the swing and twist angles (..., 3) of quaternions (..., 4)."""
    twist = quat.twist_angle(rotations, _TWIST)[..., None] * _TWIST
    return quat.log(quat.multiply(rotations, quat.exp(-twist))) * _SWING + twist


def turning_axes(angles: Array) -> Array:
    """Return the angular velocity (..., 3 angles, 3), in the bone's own axes, that a change in each angle gives."""
    x, z, sine, cosine = angles[..., 0], angles[..., 2], np.sin(angles[..., 1]), np.cos(angles[..., 1])
    size = np.maximum(np.sqrt(x * x + z * z), 1e-4)
    first, second = (1 - np.cos(size)) / size**2, (size - np.sin(size)) / size**3
    xx, xz, zz = 1 - second * z * z, second * x * z, 1 - second * x * x
    about_x = cosine * xx - sine * xz, -first * z, sine * xx + cosine * xz
    about_z = cosine * xz - sine * zz, first * x, sine * xz + cosine * zz
    return joined(*about_x, *_TWIST, *about_z).reshape(*angles.shape, 3)
