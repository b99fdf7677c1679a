"""The points that stand for a body: those that can touch the floor, and its centre of mass."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion import Pose, Skeleton
from ..motion import quaternions as quat
from ..motion.anatomy import Anatomy
from ..motion.arrays import Array, norm
from ..motion.limbs import Limb


@dataclass(frozen=True, eq=False)
class Body:
    hub: int  # the bone that carries the body, such as the hips
    bones: Array  # (points,): the bone that carries each
    offsets: Array  # (points, 3), in that bone's own space
    masses: Array  # (points,), adding up to 1

    @classmethod
    def of(cls, skeleton: Skeleton, anatomy: Anatomy, limbs: list[Limb]) -> Body:
        """Return every joint of the largest body, and its limbs' tips. Other tips are often an importer's invention."""
        hub = int(anatomy.hubs[np.argmax(anatomy.reach[anatomy.hubs])])
        lengths, below = norm(anatomy.usual.positions), skeleton.lineage[hub]
        joints = np.union1d(np.flatnonzero(below & (lengths > 1e-3 * anatomy.size)), [hub])
        tips = [limb.path[-1] for limb in limbs if below[limb.end] and not skeleton.children[limb.path[-1]]]
        offsets = np.vstack([np.zeros((len(joints), 3)), skeleton.tips[tips]])
        # A bone is the thicker the more hangs from it, and half of its mass lies at each end.
        spans = np.where(np.arange(len(skeleton)) == hub, 0, lengths) * below
        halves = spans * np.minimum(anatomy.reach + spans, 0.7 * anatomy.size) ** 2
        masses = (halves + np.bincount(skeleton.parents + 1, halves, len(skeleton) + 1)[1:])[joints] + 1e-30
        return cls(hub, np.r_[joints, tips].astype(int), offsets, np.r_[masses / masses.sum(), np.zeros(len(tips))])

    def points(self, world: Pose) -> Array:
        """Return the points (frames, points, 3) in the world, from world poses (frames, bones)."""
        points, tips = world.positions[:, self.bones], np.flatnonzero(self.offsets.any(1))
        points[:, tips] += quat.rotate(world.rotations[:, self.bones[tips]], self.offsets[tips])
        return points

    def centre(self, points: Array) -> Array:
        """Return the centre of mass (frames, 3) of the points (frames, points, 3)."""
        return self.masses @ points
