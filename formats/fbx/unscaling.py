"""New scales and translations that keep an FBX's joints in place on a skeleton of the kind that Blender has.

There, every bone inherits all of its parent's scale, turns about its origin, and is unscaled at rest. Each node's
origin stays exactly where it was. So does the skin, but for any shear, which a bone cannot have.
"""

from __future__ import annotations

import numpy as np

from ...motion import quaternions as quat
from ...motion.arrays import Array, norm, transform
from ..nodes.player import Player, rotations_of
from ..nodes.tree import ROTATION, SCALE, TRANSLATION, WHOLE_SCALE, NodeChannel, parents_first
from .element import Element
from .file import Fbx


def unscale_bind_pose(file: Fbx, rest: Player) -> dict[int, Array]:
    """Take the scale out of the joints' bind matrices, and return what was taken out (3, 3) of each scaled joint."""
    entries, clusters = _bind_entries(file)
    removed: dict[int, Array] = {}
    axes, armature_scales = {-1: np.eye(3)}, {-1: 1.0}
    for number in parents_first(file.nodes):
        node, model = file.nodes[number], file.models[number]
        axes[number] = axes[node.parent] @ _local_axes(rest, number)[0]
        if not node.is_joint:
            armature_scales[number] = abs(np.linalg.det(axes[number])) ** (1 / 3)
            continue
        armature_scale = armature_scales[number] = armature_scales[node.parent]
        stated = entries.get(model, [])
        bound = (_matrix(stated[0])[:3, :3] if stated else axes[number]) / max(armature_scale, 1e-12)
        if not np.isfinite(bound).all() or abs(np.linalg.det(bound)) < 1e-18:
            continue
        left, _, right = np.linalg.svd(bound)
        stretch = (left @ right).T @ bound * np.sign(np.linalg.det(bound))
        if np.allclose(stretch, np.eye(3), atol=1e-4):
            continue
        removed[number] = stretch
        change = np.eye(4)
        change[:3, :3] = stretch
        for entry in stated:
            entry.set((_matrix(entry) @ np.linalg.inv(change)).T.ravel())
        for entry in clusters.get(model, []):
            entry.set((change @ _matrix(entry)).T.ravel())
    return removed


def plain_channels(player: Player, removed: dict[int, Array]) -> dict[NodeChannel, Array]:
    """Return the scales and translations (rows, 3) that must change, given what `unscale_bind_pose` removed."""
    changes: dict[NodeChannel, Array] = {}
    corrections: dict[int, Array] = {}  # from a node's true space to its new one, where the two differ
    for number in parents_first(player.nodes):
        node = player.nodes[number]
        is_plain = _inherits_plainly(player, number) and number not in removed and not node.has_pivots
        if is_plain and node.parent not in corrections:
            continue
        correction = corrections.get(node.parent, np.eye(3)[None])
        angles = np.nan_to_num(player.values(number, ROTATION))
        turn = quat.to_matrix(rotations_of(node, angles, node.before, node.after))
        true_axes = turn.swapaxes(1, 2) @ correction @ _local_axes(player, number)
        wanted = true_axes @ np.linalg.inv(removed.get(number, np.eye(3)))
        scale = norm(wanted.swapaxes(1, 2)) * np.where(np.diagonal(wanted, 0, 1, 2).mean(0) < 0, -1, 1)

        old_scale = np.nan_to_num(player.values(number, SCALE), nan=1.0)
        to_origin = node.shift + transform(turn, node.pivot_offset - old_scale * node.scale_pivot)
        changes[number, SCALE] = scale
        changes[number, TRANSLATION] = transform(correction, player.values(number, TRANSLATION) + to_origin)
        if not np.allclose(left_over := true_axes / scale[..., None], np.eye(3), atol=1e-6):
            corrections[number] = left_over
    return changes


def _local_axes(player: Player, number: int) -> Array:
    """Return a node's true axes (rows, 3, 3), with their scale, in its parent's true space."""
    node, placed = player.nodes[number], player.placed(number)
    rigid = rotations_of(node, np.nan_to_num(player.values(number, ROTATION)), placed.before, placed.after)
    return np.linalg.pinv(player.placed(node.parent).stretch) @ quat.to_matrix(rigid) @ placed.stretch


def _inherits_plainly(player: Player, number: int) -> bool:
    """Return whether a node plays the same if it inherits all of its parent's scale."""
    node = player.nodes[number]
    above, inherited = player.placed(node.parent).scale, player.placed(number).inherited
    return node.inherits == WHOLE_SCALE or (np.allclose(above, above[:, :1]) and np.allclose(inherited, above))


def _bind_entries(file: Fbx) -> tuple[dict[int, list[Element]], dict[int, list[Element]]]:
    """Return, by model, the elements that hold its world matrix when bound, and those that hold a mesh's in it."""
    objects = file.objects
    worlds: dict[int, list[Element]] = {}
    meshes: dict[int, list[Element]] = {}
    for cluster in objects.all("Deformer"):
        for model in objects.inside(cluster, "Model"):
            worlds.setdefault(model, []).extend(objects[cluster].all("TransformLink"))
            meshes.setdefault(model, []).extend(objects[cluster].all("Transform"))
    for pose in map(objects.__getitem__, objects.all("Pose")):
        for entry in pose.all("PoseNode") if pose.values[2:] == ["BindPose"] else ():
            worlds.setdefault(entry.find("Node").value(), []).extend(entry.all("Matrix"))
    return worlds, meshes


def _matrix(entry: Element) -> Array:
    return np.array(entry.value(), float).reshape(4, 4).T
