"""A tree of plain hinges with box bounds, as body models and robots have, fitted to points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion.arrays import Array, cross
from ..motion.take import lineage
from .descent import LeastSquares


@dataclass(frozen=True, eq=False)
class HingeTree:
    """Nodes come parents first, and hinges in the order in which they apply. At rest, all axes are the world's."""

    parents: Array  # (nodes,), -1 for a root
    rest: Array  # (nodes, 3): positions with every angle at zero
    owners: Array  # (hinges,): the node that each turns, with all below it
    axes: Array  # (hinges, 3), of length one
    lower: Array  # (hinges,) radians
    upper: Array

    def pose(self, angles: Array) -> tuple[Array, Array, Array]:
        """From angles (frames, hinges): positions (frames, nodes, 3), rotation matrices, and each hinge's axis."""
        count = len(angles)
        positions, axes = np.empty((len(self.parents), count, 3)), np.empty((len(self.owners), count, 3))
        turns = np.empty((len(self.parents), count, 3, 3))
        sines, cosines = np.sin(angles.T)[..., None, None], np.cos(angles.T)[..., None, None]
        for node, parent in enumerate(self.parents):
            turn = turns[parent] if parent >= 0 else np.tile(np.eye(3), (count, 1, 1))
            positions[node] = self.rest[node]
            if parent >= 0:
                positions[node] = positions[parent] + _times(turn, self.rest[node] - self.rest[parent])
            for hinge in np.flatnonzero(self.owners == node):
                axis = self.axes[hinge]
                axes[hinge] = _times(turn, axis)
                along = axes[hinge][..., None] * axis
                turn = along + cosines[hinge] * (turn - along) + sines[hinge] * _times(turn, cross(np.eye(3), axis))
            turns[node] = turn
        return np.swapaxes(positions, 0, 1), np.swapaxes(turns, 0, 1), np.swapaxes(axes, 0, 1)

    def moves(self) -> Array:
        """(nodes, hinges): whether a hinge lies above a node."""
        return (lineage(self.parents) & ~np.eye(len(self.parents), dtype=bool))[self.owners].T

    def part(self, nodes: Array) -> tuple[HingeTree, Array, Array]:
        """Only these nodes and those above them, with the indices of the nodes and hinges that are kept."""
        kept = np.flatnonzero(lineage(self.parents)[:, nodes].any(1))
        hinges = np.flatnonzero(self.moves()[nodes].any(0))
        parents = np.where(self.parents[kept] < 0, -1, np.searchsorted(kept, self.parents[kept]))
        owners = np.searchsorted(kept, self.owners[hinges])
        return (
            HingeTree(parents, self.rest[kept], owners, self.axes[hinges], self.lower[hinges], self.upper[hinges]),
            kept,
            hinges,
        )


class PointFit(LeastSquares):
    """A state is angles (frames, hinges). Errors are weighted distances, and a pull towards preferred angles."""

    bounded, patience = True, 3e-3

    def __init__(
        self, tree: HingeTree, points: Array, weights: Array, free: Array, preferred: Array, pull: float
    ) -> None:
        """`points` (frames, nodes, 3) may be NaN where `weights` (frames, nodes) is zero."""
        self.tree, self.free, self.effort = tree, free, np.ones(free.sum())
        self.nodes = np.flatnonzero(weights.any(0) & tree.moves()[:, free].any(1))
        self.points, self.weights = np.nan_to_num(points[:, self.nodes]), weights[:, self.nodes, None]
        self.moves = tree.moves()[self.nodes][:, None, free]
        self.preferred, self.pull = preferred[:, free], pull

    def linearise(self, state: Array, rows: Array) -> tuple[Array, Array]:
        positions, _, axes = self.tree.pose(state)
        weights, reached, count = self.weights[rows], positions[:, self.nodes], len(self.effort)
        levers = reached[:, :, None] - positions[:, None, self.tree.owners[self.free]]
        rates = np.swapaxes(cross(axes[:, None, self.free], levers), 2, 3) * (weights[..., None] * self.moves)
        errors = ((reached - self.points[rows]) * weights).reshape(len(rows), -1)
        pulls = np.broadcast_to(self.pull * np.eye(count), (len(rows), count, count))
        residual = np.hstack([errors, self.pull * (state[:, self.free] - self.preferred[rows])])
        return residual, np.concatenate([rates.reshape(*errors.shape, count), pulls], 1)

    def clamp(self, state: Array) -> Array:
        return np.clip(state, self.tree.lower, self.tree.upper)

    def walls(self, state: Array, downhill: Array) -> Array:
        stopped = np.where(
            downhill < 0, (state <= self.tree.lower)[:, self.free], (state >= self.tree.upper)[:, self.free]
        )
        return stopped[..., None] * np.eye(len(self.effort))


def _times(matrices: Array, right: Array) -> Array:
    """Many 3 by 3 matrices times one vector or matrix, as a single product."""
    return (matrices.reshape(-1, 3) @ right).reshape(len(matrices), 3, *right.shape[1:])
