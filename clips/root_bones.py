"""Adding, removing and turning a root bone, so that no other joint moves."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..motion import Pose, Skeleton, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array
from .heading import inverted


def with_root_bone(take: Take, name: str, children: Array, rest: Pose, path: Pose) -> Take:
    """Return the take with a new first bone on a path (frames,), as the parent of some roots. No joint moves."""
    old = take.skeleton
    parents = np.r_[-1, np.where(old.parents < 0, -1, old.parents + 1)]
    parents[children + 1] = 0

    def under(root: Pose, poses: Pose) -> Pose:
        root = root.at(..., None, slice(None))
        joined = Pose(*(np.concatenate(parts, -2) for parts in zip(root, poses)))
        carried = inverted(root).carry(poses.at(..., children, slice(None)))
        joined.rotations[..., children + 1, :], joined.positions[..., children + 1, :] = carried
        return joined

    tips = np.vstack([np.zeros(3), old.tips])
    can_turn, can_move = np.r_[True, old.can_turn], np.r_[True, old.can_move]
    skeleton = Skeleton((name, *old.names), parents, under(rest, old.rest), tips, can_turn, can_move)
    return replace(take, skeleton=skeleton, local=under(path, take.local), unkeyed=None)


def without_root_bone(take: Take, skeleton: Skeleton) -> Take:
    """Return the take on the skeleton that it had before `with_root_bone`. No joint moves."""
    local, roots = take.local.at(slice(None), slice(1, None)).copy(), np.flatnonzero(skeleton.parents < 0)
    local.rotations[:, roots], local.positions[:, roots] = take.world().at(slice(None), roots + 1)
    return replace(take, skeleton=skeleton, local=local)


def with_root_axes_turned(take: Take, turn: Array) -> Pose:
    """Return the local poses for a first bone whose own axes are turned by a quaternion. No other joint moves."""
    local, children = take.local.copy(), take.skeleton.children[0]
    local.rotations[:, 0] = quat.multiply(local.rotations[:, 0], turn)
    local.rotations[:, children] = quat.relative(turn, local.rotations[:, children])
    local.positions[:, children] = quat.unrotate(turn, local.positions[:, children])
    return local
