"""Where a file's nodes are as one clip plays.

A take is rigid, so each node is split into a rigid pose and a stretch, which only moves the joints below it. A joint's
head is at the node's rotation pivot, since that is the point that its rotation leaves in place.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...motion import Pose, eulers
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm, transform, unit
from .clock import SampleTimes, clock_for
from .curve import CUBIC, Curve, side_by_side
from .tree import PATHS, ROTATION, SCALE, SCALE_BY_AXIS, TRANSLATION, WHOLE_SCALE, Clip, Node, NodeFile

_EVEN = 2e-4  # how far scales may differ and still count as one


class Placement(NamedTuple):
    """How a node's own space lies in its rigid frame. Arrays have a row for each of the clock's, or one for all."""

    before: Array  # (4,): the rigid rotation is `before`, then the keyed one, then `after`
    after: Array  # (4,)
    flip: Array  # (4,): the half turn in `after` that a mirror is read as
    shear: Array  # (rows, 3, 3): the uneven scale of the nodes above, in this one's axes
    scale: Array  # (rows, 3): its own, times what it inherits axis by axis
    inherited: Array  # (rows, 3): the latter alone, with its signs
    origin: Array  # (rows, 3): from its head to the origin of its children's translations

    @property
    def stretch(self) -> Array:
        """What it does (rows, 3, 3) to its children's translations."""
        return self.shear * self.scale[:, None]


_NO_TURN, _ONES = quat.IDENTITY, np.ones((1, 3))
_WORLD = Placement(_NO_TURN, _NO_TURN, _NO_TURN, np.eye(3)[None], _ONES, _ONES, np.zeros((1, 3)))


def clock_of(file: NodeFile, clip: Clip, nodes: list[int], on_frames: bool = False) -> SampleTimes:
    """Return the times at which to sample these nodes in a clip that keys some of them."""
    curves = [curve for node in nodes for path in PATHS for curve in clip.all_curves((node, path)) if len(curve.times)]
    moving = [curve for curve in curves if curve.varies]
    keys = [curve.times for curve in moving or curves]
    if clip.span and any(curve.extrapolates for curve in moving):
        keys.append(np.array(clip.span))
    curved = any(len(curve.times) > 2 and (curve.modes[:-1] == CUBIC).any() for curve in moving)
    return clock_for(keys, file.timebase, len(nodes), curved, on_frames)


class Player:
    def __init__(self, nodes: list[Node], clip: Clip, clock: SampleTimes) -> None:
        self.nodes, self.clip, self.clock = nodes, clip, clock
        self._placements = {-1: _WORLD}

    def curves(self, node: int, path: str) -> list[Curve]:
        """Return the curves that a repair of this channel changes. Where it has none, they hold the node's values."""
        if curves := self.clip.curves.get((node, path)):
            return curves
        values = self.nodes[node].values[path]
        return [Curve.holding(part) for part in (values[:, None] if self.nodes[node].axes else [values])]

    def values(self, node: int, path: str, rows: int = 1) -> Array:
        """Return what a channel plays (rows, 3 or 4), through all layers. A still one gets only `rows` rows."""
        if stack := self.clip.stacks.get((node, path)):
            return stack.played(self.clock)
        return side_by_side(self.curves(node, path), self.clock, rows)

    def placed(self, node: int) -> Placement:
        if node not in self._placements:
            self._placements[node] = self._place(node)
        return self._placements[node]

    def local(self, node: int) -> Pose:
        """Return the node's rigid pose (rows or 1,) in its parent's rigid frame."""
        own, placed = self.nodes[node], self.placed(node)
        above = self.placed(own.parent)
        offsets = above.origin + transform(above.stretch, self.values(node, TRANSLATION) + own.shift)
        return Pose(rotations_of(own, self.values(node, ROTATION), placed.before, placed.after), offsets)

    def keyed_rotations(self, node: int, rotations: Array) -> Array:
        """Return the quaternions (rows, 4) that the rotation channel must play to give these rigid local ones."""
        placed = self.placed(node)
        return quat.multiply(quat.relative(placed.before, rotations), quat.inverse(placed.after))

    def keyed_translations(self, node: int, positions: Array) -> Array:
        """Return the translations that give these rigid local positions (rows, 3)."""
        above = self.placed(self.nodes[node].parent)
        stretch, origin = np.nan_to_num(above.stretch), np.nan_to_num(above.origin)
        return transform(np.linalg.pinv(stretch), positions - origin) - self.nodes[node].shift

    def _place(self, node: int) -> Placement:
        """Return the scale, shear and mirror that a node inherits, and the offset that its pivots give it."""
        own = self.nodes[node]
        above = self.placed(own.parent)
        own_scale = np.nan_to_num(self.values(node, SCALE), nan=1.0)
        if own.inherits == WHOLE_SCALE:
            before, shear, inherited = own.before, above.stretch, _ONES
        else:  # it follows its parent's true axes, without their scale or mirror
            before, shear = quat.multiply(above.flip, own.before), above.shear
            mirrored = above.scale * np.diag(quat.to_matrix(above.flip))
            inherited = mirrored if own.inherits == SCALE_BY_AXIS else above.inherited
        flip, scale = _without_mirror(own_scale * inherited)
        after = quat.multiply(own.after, flip)

        origin = _still(own.pivot_offset - own_scale * own.scale_pivot)
        if not _is_even(shear) or origin.any():
            rotations = rotations_of(own, self.values(node, ROTATION), before, after)
            axes = quat.to_matrix(np.where(np.isfinite(rotations), rotations, quat.IDENTITY))
            shear = shear if _is_even(shear) else axes.swapaxes(1, 2) @ shear @ axes
            # The pivots' offset is part of the node's translation, so the parent's whole scale acts on it.
            parents = above.stretch if own.inherits == WHOLE_SCALE else above.stretch @ quat.to_matrix(above.flip)
            parents = parents if _is_even(parents) else axes.swapaxes(1, 2) @ parents @ axes
            origin = transform(parents, quat.rotate(flip, origin))
        return Placement(before, after, flip, shear, scale, inherited, origin)


def rotations_of(node: Node, values: Array, before: Array, after: Array) -> Array:
    """Return the quaternions (rows, 4) for a rotation channel's values, between two fixed rotations."""
    if node.axes:
        turns = eulers.to_quaternions(np.radians(values[:, list(node.axes)]), node.axes)
    else:
        turns = np.where((norm(values) > 1e-6)[:, None], unit(values), np.nan)
    return quat.multiply(quat.multiply(before, turns), after)


def _without_mirror(scale: Array) -> tuple[Array, Array]:
    """Split a scale (rows, 3) into a half turn and a scale of one sign, which leaves the bones below it rigid."""
    signs = np.where(scale[0] < 0, -1.0, 1.0)
    flips = signs * signs.prod()
    scale = np.where(np.abs(scale) > 1e-9, scale * flips, 1e-9)
    if (np.ptp(scale, axis=1) <= _EVEN * np.abs(scale[:, 0])).all():
        scale = np.repeat(scale.mean(1, keepdims=True), 3, 1)
    return quat.IDENTITY if flips.min() > 0 else quat.from_matrix(np.diag(flips)), _still(scale)


def _still(values: Array) -> Array:
    """Return only the first row if the others differ from it by no more than rounding."""
    return values[:1] if (np.ptp(values, axis=0) <= 1e-5 * np.abs(values[0])).all() else values


def _is_even(matrices: Array) -> bool:
    return bool((matrices == matrices[:, :1, :1] * np.eye(3)).all())
