"""One bone between a known parent and a known child.

The parent fixes the head and the child's head fixes the direction. That leaves the roll. The parent and the child each
suggest one, through their usual rotation against the bone, and the two are blended.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, unit
from .tolerance import REACH


@dataclass(frozen=True)
class BoneSolution:
    """Where `solve_between` puts a bone, in the space of the parent's and the child's poses."""

    head: Array  # (..., 3)
    tail: Array  # (..., 3): where the bone carries its child's head
    rotation: Array  # (..., 4)
    miss: Array  # (...): from the tail to the child's head
    reached: Array  # (...)


def solve_between(
    parent: Pose, child: Pose, bone_rest: Pose, child_rest: Pose, child_share: float = 0.5
) -> BoneSolution:
    """Place a bone. `parent` and `child` are world poses with any leading axes.

    `bone_rest` is the bone's usual pose in its parent's space, and `child_rest` the child's in the bone's space.
    `child_share` says how much of the roll comes from the child (1) rather than the parent (0).
    """
    from_parent, head = parent.carry(bone_rest)
    from_child = quat.multiply(child.rotations, quat.inverse(child_rest.rotations))
    span = child.positions - head
    aimed = aim(from_parent, child_rest.positions, span)
    length = norm(child_rest.positions)
    roll = quat.twist_angle(quat.relative(aimed, from_child), unit(child_rest.positions))
    rolled = quat.multiply(aimed, quat.exp(unit(child_rest.positions) * (child_share * roll)[..., None]))
    rotation = np.where((length > 0)[..., None], rolled, quat.slerp(from_parent, from_child, child_share))
    tail = head + quat.rotate(rotation, child_rest.positions)
    miss = norm(tail - child.positions)
    return BoneSolution(np.broadcast_to(head, tail.shape), tail, rotation, miss, miss <= REACH * length)


def aim(rotation: Array, own: Array, direction: Array) -> Array:
    """Return the rotation nearest to the given one that points the bone's vector `own` along `direction`."""
    return quat.multiply(quat.between(quat.rotate(rotation, own), direction), rotation)
