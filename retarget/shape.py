"""A skeleton's proportions and a few of its poses: all that is needed to tell its parts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..motion import Pose, Skeleton, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, reject, unit

_SAMPLES = 120  # poses that are enough to tell how a body usually moves
_LOPSIDED = 0.12  # limb lengths by which a joint may miss its twin's mirror image in a standing pose
_IN_PELVIS = 0.35  # legs from the hips
_FOLDED = 0.5  # the cosine between trunk and legs, above which the legs point at the head


def at_rest(skeleton: Skeleton) -> Take:
    """Return a take of one frame, in the rest pose."""
    return Take(skeleton, skeleton.rest.at(None).copy(), np.ones(1), 30.0)


class Shape:
    """Poses are in the world. A character that has no motion has its rest pose as its only sample."""

    def __init__(self, body: Take | Skeleton) -> None:
        self.take = body if isinstance(body, Take) else at_rest(body)
        self.skeleton = skeleton = self.take.skeleton
        self.rest = skeleton.rest_in_world().at(None)  # (1, bones)
        sampled = TakeAnalysis(self.take.part(slice(None, None, max(len(self.take) // _SAMPLES, 1))))
        self.samples = sampled.world  # (samples, bones)
        self.anatomy = sampled.anatomy
        self.lengths = norm(self.anatomy.usual.positions)  # (bones,): from the parent's head
        self.reach = self.anatomy.reach

    def longest_path(self, bone: int) -> list[int]:
        """Return the bones from this one out to the furthest tip below it."""
        path = [bone]
        while children := self.skeleton.children[path[-1]]:
            path.append(max(children, key=lambda child: self.lengths[child] + self.reach[child]))
        return path

    def points(self, path: Sequence[int], world: Pose) -> Array:
        """Return the heads of a chain of bones and then the last one's tip, as (poses, len(path) + 1, 3)."""
        last = world.at(slice(None), path[-1])
        tip = last.positions + quat.rotate(last.rotations, self.skeleton.tips[path[-1]])
        return np.concatenate([world.positions[:, list(path)], tip[:, None]], 1)

    def chain(self, top: int, bottom: int) -> list[int]:
        """Return the bones from one down to another, both included. It is empty if the other is not below."""
        lineage = self.skeleton.lineage
        return np.flatnonzero(lineage[top] & lineage[:, bottom]).tolist()

    def common_ancestor(self, *bones: int) -> int:
        """Return the lowest bone that is, or is above, each of these; -1 if they are in different trees."""
        above = np.flatnonzero(self.skeleton.lineage[:, list(bones)].all(1))
        return int(above[-1]) if len(above) else -1

    def pelvis(self, hips: int, chest: int, leg: float) -> list[int]:
        """Return the bones that turn as one with the hips, topmost first. A root on the floor is not one of them."""
        top = self.common_ancestor(hips, chest)
        while (above := int(self.skeleton.parents[top])) >= 0 and 0.01 < self.lengths[top] / leg < _IN_PELVIS:
            if self.anatomy.moves[top]:
                break
            top = above
        return self.chain(top, hips)

    def rests_standing(self, legs: Array, arms: Array) -> bool:
        """Return whether the rest pose is one that a body could stand in. `legs` and `arms` are (sides, 3) bones."""
        left, right = self.rest.positions[0, np.hstack([legs, arms])]
        across, middle = unit((left - right)[:3].sum(0)), (left + right) / 2
        lopsided = max(norm(reject(left - right, across)).max(), np.ptp(middle @ across))
        leg, trunk = middle[2] - middle[0], middle[3] - middle[0]
        return bool(lopsided < _LOPSIDED * norm(leg) and dot(unit(leg), unit(trunk)) < _FOLDED)

    def is_on_all_fours(self, legs: Sequence[int], arms: Sequence[int], world: Pose) -> bool:
        """Return whether the limbs that start at these bones mostly point the same way, across the trunk."""
        hips, feet = self._ends(legs, world)
        shoulders, hands = self._ends(arms, world)
        down = unit(feet - hips + hands - shoulders)
        level = np.abs(dot(unit(shoulders - hips), down)) < 0.6
        reaches_floor = np.abs(dot(hands - feet, down)) < 0.35 * norm(feet - hips)
        return bool(np.mean(level & reaches_floor) > 0.4)

    def _ends(self, tops: Sequence[int], world: Pose) -> tuple[Array, Array]:
        """Return the point midway between two limbs' tops, and that between their tips, each as (poses, 3)."""
        ends = np.mean([self.points(self.longest_path(top), world)[:, [0, -1]] for top in tops], 0)
        return ends[:, 0], ends[:, 1]
