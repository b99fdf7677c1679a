"""Which bones are a biped's legs, arms and head, from shape and motion alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from . import quaternions as quat
from .anatomy import Anatomy
from .arrays import Array, cross, dot, norm, unit
from .limbs import Limb
from .take import Pose, Skeleton

# The order of `Biped.points`: a left and a right of each, then the head.
HIPS, KNEES, ANKLES, TOES, SHOULDERS, ELBOWS, WRISTS = (slice(start, start + 2) for start in range(0, 14, 2))
HEAD, POINTS = 14, 15
OTHER_SIDE = np.r_[np.arange(HEAD) ^ 1, HEAD]
_ARM_LENGTHS = (0.4, 1.25)  # in legs: a longer limb is a wing
_UPRIGHT = 0.3  # the least usual cosine between the trunk and up


@dataclass(frozen=True, eq=False)
class Biped:
    bones: Array  # (POINTS,): the bone that carries each point
    offsets: Array  # (POINTS, 3): where, in that bone's own space
    leg: float  # from hip to ankle, in the take's units

    def points(self, world: Pose) -> Array:
        """Return the points (..., POINTS, 3) of world poses (..., bones)."""
        return world.positions[..., self.bones, :] + quat.rotate(world.rotations[..., self.bones, :], self.offsets)

    @classmethod
    def of(
        cls, skeleton: Skeleton, anatomy: Anatomy, limbs: list[Limb], legs: list[Limb], up: Array, world: Pose
    ) -> Biped | None:
        """Return a biped's roles, or None for any other creature.

        `legs` reach the floor, and `world` is (frames, bones).
        """
        paired = [limb for limb in limbs if limb.twin is not None]
        if len(paired) != 4:
            return None
        heads = world.positions[:: max(len(world.positions) // 256, 1)]
        # Hands can touch the floor too, so the legs are the pair that starts lower.
        lowest = min(paired, key=lambda limb: np.median(heads[:, limb.upper] @ up))
        lower = [lowest, limbs[lowest.twin or 0]]
        upper = [limb for limb in paired if limb not in lower]
        hips, shoulders = (heads[:, [limb.upper for limb in pair]] for pair in (lower, upper))
        leg, arm = (float(np.median(norm(np.diff(heads[:, p[0].joints], axis=1)).sum(1))) for p in (lower, upper))
        trunk = unit(shoulders.mean(1) - hips.mean(1))
        if not set(lower) & set(legs) or np.median(trunk @ up) < _UPRIGHT:
            return None
        if not _ARM_LENGTHS[0] * leg < arm < _ARM_LENGTHS[1] * leg:
            return None

        # Knees bend forwards, which tells left from right.
        across = hips[:, 0] - hips[:, 1]
        thighs, shins = np.moveaxis(np.diff(heads[:, [limb.joints for limb in lower]], axis=2), 2, 0)
        if dot(cross(thighs, shins).sum(1), across).sum() < 0:
            lower, across = lower[::-1], -across
        if dot(shoulders[:, 0] - shoulders[:, 1], across).sum() < 0:
            upper = upper[::-1]

        chest = int(skeleton.parents[upper[0].path[0]])
        in_limbs = skeleton.lineage[[limb.path[0] for limb in paired]].any(0)
        neck = np.flatnonzero(skeleton.lineage[chest] & ~in_limbs & anatomy.turns)
        head = max(neck, key=lambda bone: np.median(dot(heads[:, bone] - hips.mean(1), trunk)), default=chest)
        joints = [np.array([limb.joints for limb in pair]).T for pair in (lower, upper)]
        bones, offsets = np.r_[joints[0].ravel(), joints[0][2], joints[1].ravel(), head], np.zeros((POINTS, 3))
        offsets[TOES] = skeleton.tips[bones[TOES]]
        return cls(bones, offsets, leg)
