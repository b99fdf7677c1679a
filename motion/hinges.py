"""Knees and elbows: which way each one bends, as the take itself shows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from . import quaternions as quat
from .arrays import Array, cross, dot, norm, unit
from .limbs import Limb
from .series import ranked
from .take import Pose

_BENT = 0.2  # the sine of a bend that has a clear direction


@dataclass(frozen=True, eq=False)
class Hinge:
    limb: Limb
    axis: Array  # (3,), in the upper bone's space; the joint bends about it by the right-hand rule
    straightest: float  # the least bend that the take shows, in radians; below zero where the joint overextends

    @classmethod
    def of(cls, limb: Limb, world: Pose, rows: Array) -> Hinge | None:
        """Return a limb's hinge from the good `rows` of world poses, or None if its joint does not bend one way."""
        normals, cosines = _bends(*(world.at(rows, bone) for bone in limb.joints))
        bent = unit(normals[norm(normals) > _BENT])
        if len(bent) < 10:
            return None
        axis = unit(ranked(bent, 0.5))
        along = dot(bent, axis)
        if np.mean(np.abs(along) > 0.75) < 0.85 or np.mean(along > 0) < 0.7:
            return None
        return cls(limb, axis, float(np.clip(ranked(np.arctan2(dot(normals, axis), cosines), 0.01), -0.2, 0.1)))

    def bend(self, top: Pose, middle: Pose, end: Pose) -> Array:
        """Return radians from straight, negative if backwards, from the limb's joints in the world, as (frames,)."""
        normals, cosines = _bends(top, middle, end)
        angles = np.arctan2(dot(normals, self.axis), cosines)
        return np.where(angles < -2.6, angles + 2 * np.pi, angles)  # folded a little past flat


def _bends(top: Pose, middle: Pose, end: Pose) -> tuple[Array, Array]:
    upper, lower = unit(middle.positions - top.positions), unit(end.positions - middle.positions)
    return quat.unrotate(top.rotations, cross(upper, lower)), dot(upper, lower)
