"""Which way the feet push and which limbs are legs, from the motion alone. See `way_up` for a take that lies."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion import quaternions as quat
from ..motion.anatomy import Anatomy
from ..motion.arrays import Array, norm, unit
from ..motion.limbs import Limb
from ..motion.take import Pose, Skeleton

_LOW = 0.15  # of the body's size: a foot comes this close to the lowest point now and then
_ON_AN_AXIS = 0.2  # of a vote: up is usually an axis, even if the take is tilted


@dataclass(frozen=True, eq=False)
class Stance:
    up: Array  # (3,), in the world
    legs: list[Limb]

    @classmethod
    def of(cls, skeleton: Skeleton, anatomy: Anatomy, limbs: list[Limb], world: Pose) -> Stance:
        """Return the way up and the legs, from world poses (frames, bones) that are finite."""
        if not limbs or len(world.positions) < 2:
            return cls(np.eye(3)[2], [])
        rows = np.arange(0, len(world.positions) - 1, max(len(world.positions) // 512, 1))
        sample, ends = world.at(rows), [limb.end for limb in limbs]
        # A limb that bears weight is still, and points down.
        speed = norm(world.positions[rows + 1][:, ends] - sample.positions[:, ends])
        bearing = np.exp(-speed / (np.median(speed.min(1)) + 1e-9))
        lift = sample.positions[:, [limb.upper for limb in limbs]] - sample.positions[:, ends]
        pushes = lift * (bearing * norm(lift))[..., None]
        up = _likeliest_up(skeleton, anatomy, limbs, sample, pushes.sum((0, 1)) / (norm(pushes).sum() + 1e-30))
        heights = np.column_stack([(sole(skeleton, limb, sample) @ up).min(1) for limb in limbs])
        above = np.percentile(heights - heights.min(1, keepdims=True), 10, axis=0)
        return cls(up, [limb for limb, height in zip(limbs, above) if height < _LOW * anatomy.size])


def sole(skeleton: Skeleton, limb: Limb, world: Pose) -> Array:
    """Return the two points (frames, 2, 3) that a foot rolls over: the ankle and the ball."""
    ankle = world.positions[:, limb.end]
    return np.stack([ankle, ankle + quat.rotate(world.rotations[:, limb.end], skeleton.tips[limb.end])], 1)


def rest_up(rest: Pose, legs: list[Limb]) -> Array:
    """Return the axis that a rest pose (bones,) in the world stands along, or zero if its legs show none."""
    mean = unit(np.array([rest.positions[leg.upper] - rest.positions[leg.end] for leg in legs])).mean(0)
    return np.round(unit(mean)) if np.abs(mean).max() > 0.85 else np.zeros(3)


def _likeliest_up(skeleton: Skeleton, anatomy: Anatomy, limbs: list[Limb], sample: Pose, push: Array) -> Array:
    """Return the way up (3,). `push` is the mean direction in which the still limbs push, shorter if they disagree.

    That misleads if the body lies down, so the rest pose has a vote too, as has an axis along which it touches zero.
    """
    rest = skeleton.rest_in_world().positions
    spans = np.array([rest[limb.upper] - rest[limb.end] for limb in limbs])
    standing = spans.sum(0) / (norm(spans).sum() + 1e-30)
    axes = np.vstack([np.eye(3), -np.eye(3)])
    joints = sample.positions[:, skeleton.lineage[anatomy.hubs[limbs[0].end]]]
    touching = (np.abs((joints @ axes.T).min(1)) < _LOW * anatomy.size).mean(0) > 0.8
    votes = np.r_[axes @ (push + 0.5 * standing) + 0.7 * touching + _ON_AN_AXIS, norm(push + 0.5 * standing)]
    return np.vstack([axes, unit(push + 0.5 * standing)])[votes.argmax()]
