"""A skeleton whose parts are known, in a space that all bodies share.

In that space X is the body's left at rest, Y is up and Z is forward. The floor is at zero, and a leg is one unit long.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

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
        self.rests_standing = shape.rests_standing(self.legs, self.arms)
        self.four_legged = is_four_legged(shape, self.legs, self.arms)
        self.feet = self.limbs if self.four_legged else self.limbs[:2]  # the limbs that it stands on
        self.unit = float(np.mean([self._length(limb) for limb in self.feet]))  # a leg, in the file's units
        self.pelvis = shape.pelvis(parts["hips"], parts["chest"], self.unit)
        self.hub = self.pelvis[0]  # the bone that the whole body hangs from
        movable = np.flatnonzero(shape.skeleton.lineage[:, self.hub] & shape.skeleton.can_move)
        self.mover = int(movable[-1]) if len(movable) else None  # the hips, or what carries them if they cannot move
        self.spine = [
            parts["hips"],
            *(bone for bone in shape.chain(self.hub, parts["chest"]) if bone not in self.pelvis),
        ]
        # A take may move in a world whose up is not that of its rest pose.
        resting_up = _snapped(unit(-self._downward(shape.rest)))
        up = resting_up if is_character and self.rests_standing else self._up_in_motion(resting_up)
        self.turn = self._turn_from(up, self.rests_standing)  # from the file's world to the shared space
        resting_turn = self._turn_from(resting_up, True) if self.rests_standing else self.turn
        self.skeleton = shape.take.part(slice(0, 1)).transformed(resting_turn, 1 / self.unit).skeleton
        self.rest = self._into_shared(shape.rest, resting_turn)
        self.samples = self._into_shared(shape.samples, self.turn)
        # Many BVH files rest with their hips at the origin instead.
        self.rests_on_floor = self.rests_standing and abs(self.rest.positions[0, self.hub, 1]) > 0.3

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
        if self.four_legged and self._has_false_tips:
            return world.positions[:, limb.path[-1]]
        return self.tip(limb.path[-1], world)

    @cached_property
    def _has_false_tips(self) -> bool:
        """Whether the paws' last joints are on the floor already, so that tips beyond them are an importer's."""
        last = [limb.path[-1] for limb in self.feet]
        joints = np.quantile(self.samples.positions[:, last, 1], 0.2, axis=0)
        tips = np.quantile([self.tip(bone, self.samples)[:, 1] for bone in last], 0.2, axis=1)
        return bool(np.abs(joints).max() < 0.2 and np.abs(joints).mean() < np.abs(tips).mean())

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

    def _downward(self, world: Pose) -> Array:
        """Return the usual way (3,) from the top of a leg to its foot. It is shorter the more that varies."""
        legs = [self.shape.points(limb.path, world) for limb in self.feet]
        feet = [-1 if self.four_legged else limb.path.index(limb.end) for limb in self.feet]
        return np.mean([unit(leg[:, foot] - leg[:, 0]) for leg, foot in zip(legs, feet)], (0, 1))

    def _up_in_motion(self, resting_up: Array) -> Array:
        """Return the axis that the legs hang along and the body lies just above zero on. The rest pose has a say."""
        axes = np.vstack([np.eye(3), -np.eye(3)])
        heights = self.shape.samples.positions[:, self.shape.skeleton.lineage[self.hub]] @ axes.T / self.unit
        on_zero = ((np.abs(heights.min(1)) < 0.2) & (heights.mean(1) > 0.1)).mean(0)
        votes = (
            0.7 * on_zero - axes @ self._downward(self.shape.samples) + 1.2 * self.rests_standing * axes @ resting_up
        )
        if self.shape.take.up is not None:
            votes += 0.5 * axes @ self.shape.take.up
        return axes[votes.argmax()]

    def _turn_from(self, up: Array, by_rest: bool) -> Array:
        """Return the turn into the shared space. Unless the rest pose shows the left, it is +X, as in most files."""
        left = self.shape.rest.positions[0, self.legs[0, 0]] - self.shape.rest.positions[0, self.legs[1, 0]]
        if not by_rest or norm(reject(unit(left), up)) < 0.5:
            left = LEFT if abs(up[0]) < 0.5 else FORWARD
        return quat.inverse(frame(reject(_snapped(unit(reject(left, up)), 0.999), up), up))

    def _into_shared(self, world: Pose, turn: Array) -> Pose:
        return Pose(quat.multiply(turn, world.rotations), quat.rotate(turn, world.positions) / self.unit)


def _snapped(direction: Array, cosine: float = _NEAR_AN_AXIS) -> Array:
    axis = np.abs(direction).argmax()
    return np.eye(3)[axis] * np.sign(direction[axis]) if abs(direction[axis]) > cosine else direction
