"""A file's nodes and clips, and which of the nodes are the bones of a character."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from ...errors import BonesetterError
from ...motion import quaternions as quat
from ...motion.arrays import Array, unit
from ...motion.input_limits import MAX_DEPTH
from ..text import unique_names
from .clock import Timebase
from .curve import Curve
from .curve_edits import Rewrite
from .layers import LayerStack

TRANSLATION, ROTATION, SCALE = PATHS = ("translation", "rotation", "scale")
WHOLE_SCALE, SCALE_BY_AXIS, NO_PARENT_SCALE = range(3)  # how a node inherits its parent's scale
_FEWEST_IN_A_BODY = 10  # bones; fewer that lie beside a body are its props and controls
NodeChannel = tuple[int, str]  # a node and a path


@dataclass(eq=False)
class Node:
    """A transform in the file's tree.

    Its head is at translation + `shift` in its parent's space, and it is turned by `before` @ rotation @ `after`.
    In those turned axes, its origin is `pivot_offset` - scale * `scale_pivot` from its head.
    """

    name: str
    values: dict[str, Array]  # by path, where no curve sets them
    parent: int = -1
    is_joint: bool = False
    is_object: bool = False  # a mesh, camera or light
    can_be_keyed: bool = True
    axes: tuple[int, ...] = ()  # of Euler angles in degrees, outermost first; none for a quaternion
    before: Array = field(default_factory=quat.identity)
    after: Array = field(default_factory=quat.identity)
    shift: Array = field(default_factory=lambda: np.zeros(3))
    pivot_offset: Array = field(default_factory=lambda: np.zeros(3))
    scale_pivot: Array = field(default_factory=lambda: np.zeros(3))
    inherits: int = WHOLE_SCALE
    bound: Array | None = None  # its rotation in the world when the skin was bound, if the file says

    @property
    def has_pivots(self) -> bool:
        return bool(self.shift.any() or self.pivot_offset.any() or self.scale_pivot.any())


@dataclass(eq=False)
class Clip:
    name: str
    curves: dict[NodeChannel, list[Curve]]  # one for each axis, or one for all; of several layers', those to repair
    locked: dict[NodeChannel, str] = field(default_factory=dict)  # why it cannot be changed
    stacks: dict[NodeChannel, LayerStack] = field(default_factory=dict)  # where more than one layer plays
    span: tuple[float, float] | None = None  # its first and last time, in ticks, if the file says

    def all_curves(self, channel: NodeChannel) -> list[Curve]:
        """Return every curve that bears on a channel, with the layers' weights."""
        if stack := self.stacks.get(channel):
            return [curve for layer in stack.layers for curve in (*layer.curves, layer.percent)]
        return self.curves.get(channel, [])


@dataclass(frozen=True)
class JointTree:
    name: str
    bones: list[int]  # nodes, parents first
    above: list[int]  # the nodes that carry it, outermost first
    ends: dict[int, int]  # for a bone with none below it, a node that marks its end


class NodeFile(Protocol):
    nodes: list[Node]
    clips: list[Clip]
    timebase: Timebase
    warnings: list[str]
    upright: tuple[Array, float]  # the turn and the scale to metres with Y up

    def store(self, clip: Clip, channel: NodeChannel, rewrites: dict[int, Rewrite]) -> None:
        """Replace some of a channel's curves, by their place in its list."""

    def contents(self) -> Counter[str]:
        """Count how many it has of each thing that another format may not hold."""

    def shift(self, clip: Clip, seconds: float) -> None:
        """Move all of a clip in time. Only for a file that is then written, and not read further."""

    def write_copy(self, folder: Path) -> Path:
        """Write a file for Blender to import, which still finds its textures from there."""


def rotation_of(axes: Array) -> Array:
    """Return the quaternion of a matrix (3, 3) that may also scale."""
    return quat.from_matrix(unit(axes.T).T)


def characters(nodes: list[Node], clips: list[Clip]) -> list[JointTree]:
    """Return each tree of joints, and each tree of animated nodes with no joints. A lone prop or camera is neither."""
    children, order = _children(nodes), parents_first(nodes)
    joints = {index for index in order if nodes[index].is_joint}
    keyed = {node for clip in clips for node, path in clip.curves if path != SCALE}
    under_joints, over_joints = _descendants(joints, nodes, order), _ancestors(joints, nodes, order)
    loose = keyed - joints - under_joints - over_joints
    bones = joints | {node for node in keyed & under_joints if not nodes[node].is_object}
    bones |= loose & (_descendants(loose, nodes, order) | _ancestors(loose, nodes, order))
    bones |= _descendants(bones, nodes, order) & _ancestors(bones, nodes, order)

    trees: dict[int, list[list[int]]] = defaultdict(list)
    for root in (node for node in order if node in bones and nodes[node].parent not in bones):
        trees[nodes[root].parent].append([node for node in _subtree(root, children) if node in bones])
    found = []
    for holder, siblings in trees.items():
        siblings.sort(key=lambda tree: len(tree) < _FEWEST_IN_A_BODY)
        bodies = [tree for tree in siblings[1:] if len(tree) >= _FEWEST_IN_A_BODY]
        first = [node for part in (siblings[0], *siblings[1 + len(bodies) :]) for node in part]
        for tree in (first, *bodies):
            name = nodes[tree[0] if bodies or holder < 0 else holder].name
            leaves = [bone for bone in tree if bones.isdisjoint(children[bone])]
            ends = {bone: end for bone in leaves for end in children[bone] if not nodes[end].is_object}
            found.append(JointTree(name, tree, _path_to(holder, nodes), ends))
    return [replace(each, name=name) for each, name in zip(found, unique_names([each.name for each in found]))]


def parents_first(nodes: list[Node]) -> list[int]:
    """Return all the nodes, each before its children."""
    order = _subtree(-1, _children(nodes))[1:]
    if len(order) < len(nodes):
        raise BonesetterError("A node is its own ancestor.")
    return order


def _children(nodes: list[Node]) -> dict[int, list[int]]:
    children: dict[int, list[int]] = defaultdict(list)
    for index, node in enumerate(nodes):
        children[node.parent].append(index)
    return children


def _subtree(top: int, children: dict[int, list[int]]) -> list[int]:
    """Return a node and all under it, each before its children and in the file's order."""
    order, waiting = [], [(top, 0)]
    while waiting:
        node, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise BonesetterError(f"A chain of nodes is over {MAX_DEPTH} deep, which is the limit.")
        order.append(node)
        waiting += [(child, depth + 1) for child in reversed(children[node])]
    return order


def _path_to(node: int, nodes: list[Node]) -> list[int]:
    return [] if node < 0 else [*_path_to(nodes[node].parent, nodes), node]


def _descendants(chosen: set[int], nodes: list[Node], order: list[int]) -> set[int]:
    found: set[int] = set()
    for node in order:
        if nodes[node].parent in chosen or nodes[node].parent in found:
            found.add(node)
    return found


def _ancestors(chosen: set[int], nodes: list[Node], order: list[int]) -> set[int]:
    found: set[int] = set()
    for node in reversed(order):
        if node in chosen or node in found:
            found.add(nodes[node].parent)
    return found
