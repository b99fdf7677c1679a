"""A `Take` as a new armature with an action."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...motion import Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ..fcurves import versions
from ..fcurves.animation import Animation, bone_path
from ..fcurves.edits import Edit


def build_armature(take: Take, name: str) -> tuple[Any, Take]:
    """Link a new armature to the scene and make it active. The scene takes on the take's rate and range.

    Also returns the take under the names that Blender gave the bones, which it may shorten.
    """
    context, skeleton = bpy.context, take.skeleton
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    armature = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    context.collection.objects.link(armature)
    for other in context.view_layer.objects:
        if other is not None:
            other.select_set(False)
    armature.select_set(True)
    context.view_layer.objects.active = armature
    names, into_bone = _add_bones(armature, take)

    rest, local = skeleton.rest, take.local
    rotations = quat.multiply(
        quat.multiply(into_bone, quat.relative(rest.rotations, local.rotations)), quat.inverse(into_bone)
    )
    locations = quat.rotate(into_bone, quat.unrotate(rest.rotations, local.positions - rest.positions))
    versions.assign_action(armature, bpy.data.actions.new(name))
    with Edit(Animation(armature)) as edit:
        for bone, bone_name in enumerate(names):
            for wanted, channel, values in (
                (skeleton.can_move, "location", locations[:, bone]),
                (skeleton.can_turn, "rotation_quaternion", quat.continuous(rotations[:, bone])),
            ):
                if wanted[bone]:
                    edit.write_all(f"{bone_path(bone_name)}.{channel}", bone_name, take.frames, values)

    fit_scene(take.rate, take.frames)
    return armature, replace(take, skeleton=replace(skeleton, names=tuple(names)))


def fit_scene(rate: float, frames: Array) -> None:
    """Give the scene this rate and range."""
    scene = bpy.context.scene
    scene.render.fps = int(np.clip(round(rate), 1, 32767))
    scene.render.fps_base = 1.0 if abs(scene.render.fps / rate - 1) < 4e-4 else scene.render.fps / rate
    scene.frame_start, scene.frame_end = int(frames[0]), int(np.ceil(frames[-1]))
    scene.frame_set(scene.frame_start)


def _add_bones(armature: Any, take: Take) -> tuple[list[str], Array]:
    """Add the bones. Returns Blender's names for them, and rotations (bones, 4) from the take's axes to theirs."""
    skeleton = take.skeleton
    rest = skeleton.rest_in_world()
    lengths = norm(skeleton.tips)
    # Blender deletes a bone of no length, so such a joint gets a stub.
    stub = 0.02 * lengths.max() or 0.1
    pointing = quat.between(np.array([0.0, 1.0, 0.0]), skeleton.tips)
    bpy.ops.object.mode_set(mode="EDIT")
    bones: list[Any] = []
    for index, name in enumerate(skeleton.names):
        bone = armature.data.edit_bones.new(name.encode("utf-8", "replace").decode())
        bone.tail = (0, max(lengths[index], stub), 0)
        matrix = np.eye(4)
        matrix[:3, :3] = quat.to_matrix(quat.multiply(rest.rotations[index], pointing[index]))
        matrix[:3, 3] = rest.positions[index]
        bone.matrix = Matrix(matrix.tolist())
        bone.parent = bones[skeleton.parents[index]] if skeleton.parents[index] >= 0 else None
        bones.append(bone)
    names = [bone.name for bone in bones]
    bpy.ops.object.mode_set(mode="OBJECT")
    built = quat.from_matrix(np.array([armature.data.bones[name].matrix_local for name in names])[:, :3, :3])
    return names, quat.relative(built, rest.rotations)
