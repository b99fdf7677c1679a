"""A skeleton whose parts are known, in a space that all bodies share.

In that space X is the body's left at rest, Y is up and Z is forward. The floor is at zero, and a leg is one unit long.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..analysis.upright import Ground
from ..motion import Pose, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, norm, perpendicular, reject, unit
from ..motion.limbs import Limb
from ..motion.take import forward
from .parts import ARM, LEG, SIDES, Parts
from .recognition import is_four_legged
from .shape import Shape

LEFT, UP, FORWARD = np.eye(3)
_NEAR_AN_AXIS = 0.9  # the cosine within which a direction is taken to be an axis of the file


def frame(first: Array, second: Array) -> Array:
    """Return the rotations (..., 4) that take X along `first` (..., 3), and Y as near to `second` as it can go."""
    x, y = np.broadcast_arrays(unit(first), second)
    y = unit(reject(y, x) + 1e-9 * perpendicular(x))
    return quat.from_matrix(np.stack([x, y, cross(x, y)], -1))


class Figure:
    def __init__(self, shape: Shape, parts: Parts, is_character: bool) -> None:
        self.shape, self.parts = shape, parts
        self.legs, self.arms = (
            np.array([[parts[f"{side} {part}"] for part in limb] for side in SIDES]) for limb in (LEG, ARM)
        )
        self.limbs = [self._limb(joints, twin) for joints, twin in zip((*self.legs, *self.arms), (1, 0, 3, 2))]
        self.hub = shape.common_ancestor(parts["hips"], parts["chest"])
        self.spine = [parts["hips"], *shape.chain(self.hub, parts["chest"])[1:]]
        self.rests_standing = shape.rests_standing(self.legs, self.arms)
        self.four_legged = is_four_legged(shape, self.legs, self.arms)
        self.feet = self.limbs if self.four_legged else self.limbs[:2]  # the limbs that it stands on
        self.turn = quat.inverse(self._facing(self._up(is_character)))  # from the file's world to the shared space
        self.unit = float(np.mean([self._length(limb) for limb in self.feet]))  # a leg, in the file's units
        self.skeleton = self.shared(shape.take.part(slice(0, 1))).skeleton
        self.rest, self.samples = self._into_shared(shape.rest), self._into_shared(shape.samples)

    def shared(self, take: Take) -> Take:
        """Return a take of this skeleton, turned and scaled into the shared space. The floor is not moved."""
        return take.transformed(self.turn, 1 / self.unit)

    def length(self, limb: Limb) -> float:
        """Return a limb's length from its top joint to its wrist or ankle, in legs."""
        return self._length(limb) / self.unit

    def part(self, side: int, name: str) -> int | None:
        return self.parts.get(f"{SIDES[side]} {name}")

    @cached_property
    def idle(self) -> Pose:
        """The pose (bones,), in the parents' spaces, that a bone keeps if nothing drives it."""
        if self.rests_standing:
            return self.skeleton.rest
        usual = replace(self.shape.take, local=self.shape.anatomy.usual.at(None))
        return self.shared(usual).local.at(0)

    @cached_property
    def idle_world(self) -> Pose:
        return forward(self.skeleton.parents, self.idle.at(None))

    def points(self, path: list[int], world: Pose) -> Array:
        """Return the heads of a chain of bones and then the last one's tip, as (poses, len(path) + 1, 3)."""
        return np.concatenate([world.positions[:, path], self.tip(path[-1], world)[:, None]], 1)

    def tip(self, bone: int, world: Pose) -> Array:
        return world.positions[:, bone] + quat.rotate(world.rotations[:, bone], self.skeleton.tips[bone])

    def ball(self, limb: Limb, world: Pose) -> Array:
        """Return the point (poses, 3) that a foot rolls over: the ball of a person's foot, or the end of a paw."""
        toes = self.part(self.limbs.index(limb), "toes") if limb in self.limbs[:2] else None
        if toes is not None and not self.four_legged:
            return world.positions[:, toes]
        return self.tip(limb.path[-1], world)

    def middle(self, bones: Array, world: Pose) -> Array:
        """Return the point (poses, 3) midway between the tops of two limbs (sides, 3)."""
        return world.positions[:, bones[:, 0]].mean(1)

    def _limb(self, joints: Array, twin: int) -> Limb:
        upper, lower, end = joints.tolist()
        return Limb(upper, lower, end, (*self.shape.chain(upper, end), *self.shape.longest_path(end)[1:]), twin)

    def _length(self, limb: Limb) -> float:
        points = self.shape.points(limb.path, self.shape.samples)
        joints = [limb.path.index(bone) for bone in limb.joints] + ([-1] if self.four_legged else [])
        return float(np.median(norm(np.diff(points[:, joints], axis=1)).sum(1)))

    def _up(self, is_character: bool) -> Array:
        shape = self.shape
        if len(shape.take) > 1 and not (is_character and self.rests_standing):
            return _snapped(Ground.of(shape.skeleton, shape.anatomy, self.feet, shape.samples).up)
        ends = [shape.points(limb.path, shape.rest if self.rests_standing else shape.samples)[0] for limb in self.feet]
        last = -1 if self.four_legged else self.feet[0].path.index(self.feet[0].end)
        return _snapped(unit(sum(points[0] - points[last] for points in ends)))

    def _facing(self, up: Array) -> Array:
        """Return the turn from the shared space to the file's. Without a rest pose, a file's convention decides."""
        left = self.shape.rest.positions[0, self.legs[0, 0]] - self.shape.rest.positions[0, self.legs[1, 0]]
        if not self.rests_standing or norm(reject(unit(left), up)) < 0.5:
            left = LEFT if abs(up[0]) < 0.5 else FORWARD
        return frame(reject(_snapped(unit(reject(left, up)), 0.999), up), up)

    def _into_shared(self, world: Pose) -> Pose:
        return Pose(quat.multiply(self.turn, world.rotations), quat.rotate(self.turn, world.positions) / self.unit)


def _snapped(direction: Array, cosine: float = _NEAR_AN_AXIS) -> Array:
    axis = np.abs(direction).argmax()
    return np.eye(3)[axis] * np.sign(direction[axis]) if abs(direction[axis]) > cosine else direction
