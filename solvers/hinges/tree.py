"""A tree of plain hinges with box bounds, as body models and robots have.

Each hinge carries a frame whose Z is its axis, so posing it is one constant matrix and one turn in a plane. Hinges at
the same depth, such as those of six legs, are posed together.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...motion.arrays import Array, cross, perpendicular, transform
from ...motion.take import generations, lineage

_SIGNS, _WORLD = np.array([[1], [-1]], np.float32), np.eye(4, 3, dtype=np.float32)[..., None]


class Posed(NamedTuple):
    """A tree of hinges posed in the world, with frames on the last axis."""

    positions: Array  # (nodes, 3, frames)
    frames: Array  # (hinges + 1, 4, 3, frames): each hinge's X, Y, axis and pivot. The last is the world's own

    @property
    def axes(self) -> Array:
        return self.frames[:-1, 2]

    @property
    def pivots(self) -> Array:
        return self.frames[:-1, 3]


class _Layout(NamedTuple):
    """What posing a tree needs that does not depend on its angles."""

    bases: Array  # (hinges + 1, 3, 3): each frame's axes at rest
    steps: list[tuple[Array | slice, Array | slice, Array]]  # by depth: hinges, those above, and matrices between
    carriers: Array  # (nodes,): the last hinge at or above each; -1 for none
    offsets: Array  # (nodes, 1, 4): each node in that hinge's frame


@dataclass(frozen=True, eq=False)
class HingeTree:
    """Nodes come parents first, and hinges in the order in which they apply. At rest, all axes are the world's."""

    parents: Array  # (nodes,), -1 for a root
    rest: Array  # (nodes, 3): positions with every angle at zero
    owners: Array  # (hinges,): the node that each turns, with all below it
    axes: Array  # (hinges, 3), of length one
    lower: Array  # (hinges,) radians
    upper: Array

    def pose(self, angles: Array) -> tuple[Array, Array]:
        """Return positions (frames, nodes, 3) and rotations (frames, nodes, 3, 3) for angles (frames, hinges)."""
        posed, layout = self.posed(angles.T), self._layout
        turns = posed.frames[layout.carriers, :3].transpose(3, 0, 2, 1) @ layout.bases[layout.carriers]
        return posed.positions.transpose(2, 0, 1), turns

    def posed(self, angles: Array, nodes: Array | slice = slice(None)) -> Posed:
        """Return the tree posed by angles (hinges, frames), in the angles' own precision."""
        layout, count = self._layout, angles.shape[1]
        cosines = np.cos(angles, order="C")[:, None, None]
        sines = (np.sin(angles)[:, None] * _SIGNS)[:, :, None]
        frames = np.empty((len(angles) + 1, 4, 3, count), cosines.dtype)
        frames[-1] = _WORLD
        flat = frames.reshape(len(frames), 4, 3 * count)
        for hinges, above, matrices in layout.steps:
            in_place = flat[hinges] if isinstance(hinges, slice) else None
            new = np.matmul(matrices, flat[above], out=in_place, dtype=flat.dtype).reshape(len(matrices), 4, 3, count)
            plane, across = new[:, :2], new[:, 1::-1] * sines[hinges]
            plane *= cosines[hinges]
            plane += across
            if in_place is None:
                frames[hinges] = new
        positions = layout.offsets[nodes].astype(flat.dtype) @ flat[layout.carriers[nodes]]
        return Posed(positions.reshape(len(positions), 3, count), frames)

    @cached_property
    def moves(self) -> Array:
        """Return a mask (nodes, hinges) of the hinges that lie above each node."""
        return (self._lineage & ~np.eye(len(self.parents), dtype=bool))[self.owners].T

    def part(self, nodes: Array) -> tuple[HingeTree, Array, Array]:
        """Return the tree of these nodes and those above them, and the indices of the nodes and hinges in it."""
        kept = np.flatnonzero(self._lineage[:, nodes].any(1))
        hinges = np.flatnonzero(self.moves[nodes].any(0))
        parents = np.where(self.parents[kept] < 0, -1, np.searchsorted(kept, self.parents[kept]))
        owners = np.searchsorted(kept, self.owners[hinges])
        return (
            HingeTree(parents, self.rest[kept], owners, self.axes[hinges], self.lower[hinges], self.upper[hinges]),
            kept,
            hinges,
        )

    @cached_property
    def _lineage(self) -> Array:
        return lineage(self.parents)

    @cached_property
    def _layout(self) -> _Layout:
        above, carriers = np.full(len(self.owners), -1), np.full(len(self.parents) + 1, -1)
        for node, parent in enumerate(self.parents):
            carriers[node] = carriers[parent]
            for hinge in np.flatnonzero(self.owners == node):
                above[hinge], carriers[node] = carriers[node], hinge
        across, carriers = perpendicular(self.axes), carriers[:-1]
        bases = np.concatenate([np.stack([across, cross(self.axes, across), self.axes], 1), np.eye(3)[None]])
        pivots = np.vstack([self.rest[self.owners], np.zeros(3)])

        def seen_from(hinges: Array, points: Array) -> Array:
            return np.column_stack([transform(bases[hinges], points - pivots[hinges]), np.ones(len(points))])

        matrices = np.zeros((len(above), 4, 4))
        matrices[:, :3, :3], matrices[:, 3] = bases[:-1] @ bases[above].swapaxes(1, 2), seen_from(above, pivots[:-1])
        depths = generations(tuple(above.tolist()))
        steps = [(_as_slice(hinges), _as_slice(above[hinges] % len(bases)), matrices[hinges]) for hinges in depths]
        return _Layout(bases, steps, carriers, seen_from(carriers, self.rest)[:, None])


def _as_slice(indices: Array) -> Array | slice:
    """Return evenly spaced indices as a slice, which needs no copy. Equal indices give one item, to broadcast."""
    first, last, spacings = indices[0], indices[-1], set(np.diff(indices).tolist())
    if len(spacings) > 1 or last < first:
        return indices
    return slice(first, last + 1, max((*spacings, 1)))
