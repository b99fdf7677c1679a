"""Which way is up and which limbs are legs, from the motion alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion import quaternions as quat
from ..motion.anatomy import Anatomy
from ..motion.arrays import Array, norm, unit
from ..motion.limbs import Limb
from ..motion.take import Pose, Skeleton

_LOW = 0.15  # of the body's size: a foot comes this close to the lowest point now and then


@dataclass(frozen=True, eq=False)
class Ground:
    up: Array  # (3,), in the world
    legs: list[Limb]

    @classmethod
    def of(cls, skeleton: Skeleton, anatomy: Anatomy, limbs: list[Limb], world: Pose) -> Ground:
        """`world` is (frames, bones) and finite."""
        if not limbs or len(world.positions) < 2:
            return cls(np.eye(3)[2], [])
        rows = np.arange(0, len(world.positions) - 1, max(len(world.positions) // 512, 1))
        sample, ends = world.at(rows), [limb.end for limb in limbs]
        # A limb that bears weight is still, and points down.
        speed = norm(world.positions[rows + 1][:, ends] - sample.positions[:, ends])
        bearing = np.exp(-speed / (np.median(speed.min(1)) + 1e-9))
        lift = sample.positions[:, [limb.upper for limb in limbs]] - sample.positions[:, ends]
        up = unit((lift * (bearing * norm(lift))[..., None]).sum((0, 1)))
        if np.abs(up).max() > 0.8:
            up = np.sign(up) * (np.abs(up) > 0.8)
        heights = np.column_stack([(sole(skeleton, limb, sample) @ up).min(1) for limb in limbs])
        above = np.percentile(heights - heights.min(1, keepdims=True), 10, axis=0)
        return cls(up, [limb for limb, height in zip(limbs, above) if height < _LOW * anatomy.size])


def sole(skeleton: Skeleton, limb: Limb, world: Pose) -> Array:
    """(frames, 2, 3): the two points that a foot rolls over, the ankle and the ball."""
    ankle = world.positions[:, limb.end]
    return np.stack([ankle, ankle + quat.rotate(world.rotations[:, limb.end], skeleton.tips[limb.end])], 1)
