"""A tree of hinges as the joints of a linkage, for the solve over time."""

from __future__ import annotations

import numpy as np

from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ..joints import Joints
from .tree import HingeTree

_Y = np.eye(3)[1]


class HingeJoints:
    """Joint 0 is the body, at the tree's first node. Each hinge is a joint after it, which twists about its own Y."""

    def __init__(self, tree: HingeTree, free: Array, turns: bool, slides: bool) -> None:
        """`free` (hinges,) marks those that may turn. `turns` and `slides` are what the body may do."""
        parents = np.full(len(tree.owners) + 1, -1)
        self.carriers = np.zeros(len(tree.parents), int)  # (nodes,): the joint that carries each
        for node, parent in enumerate(tree.parents):
            self.carriers[node] = self.carriers[max(parent, 0)]
            for joint in np.flatnonzero(tree.owners == node) + 1:
                parents[joint], self.carriers[node] = self.carriers[node], joint
        facing = np.vstack([quat.IDENTITY, quat.between(_Y, tree.axes)])
        pivots, above = tree.rest[np.r_[0, tree.owners]], np.maximum(parents, 0)
        self.origin = pivots[0]
        self.rest = Pose(quat.relative(facing[above], facing), quat.unrotate(facing[above], pivots - pivots[above]))
        self.offsets = quat.unrotate(facing[self.carriers], tree.rest - pivots[self.carriers])  # in their carriers
        lower, upper = (np.full((len(parents), 3), bound) for bound in (-np.inf, np.inf))
        locked = np.ones((len(parents), 3), bool)
        lower[1:, 1], upper[1:, 1], locked[1:, 1], locked[0] = tree.lower, tree.upper, ~free, not turns
        self.joints = Joints.tree(
            parents, rest=self.rest.rotations, lower=lower, upper=upper, locked=locked, sliding=(parents < 0) & slides
        )

    def pose(self, angles: Array, root: Pose) -> Pose:
        """Each joint in its parent's space (frames, joints), from angles (frames, hinges) and the tree's pose."""
        hinges = quat.multiply(self.rest.rotations[1:], quat.exp(angles[..., None] * _Y))
        positions = np.tile(self.rest.positions, (len(angles), 1, 1))
        positions[:, 0] = root.positions + quat.rotate(root.rotations, self.origin)
        return Pose(np.concatenate([root.rotations[:, None], hinges], 1), positions)

    def root(self, local: Pose) -> Pose:
        """The tree's pose (frames,), from the joints' (frames, joints)."""
        rotations, positions = local.at(slice(None), 0)
        return Pose(rotations, positions - quat.rotate(rotations, self.origin))
