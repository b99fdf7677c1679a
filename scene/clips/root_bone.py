"""An armature's root bone: finding a control rig's, adding one, and removing it again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ...errors import BonesetterError
from ...motion.take import lineage
from ..fcurves import versions
from ..fcurves.actions import actions_of, slot_for
from ..fcurves.animation import Animation, bone_path, live_constraints
from ..fcurves.edits import Edit
from ..fcurves.pose_values import AT_REST
from ..rigs.reading import ControlRig

_KEYED = ("location", "rotation_quaternion")  # the channels of an added root bone


def root_control(rig: ControlRig) -> int | None:
    """Return the bone, outside the body, that carries all of a control rig. It is numbered as `rig.rest` has it."""
    carries_body = rig.body.depends[rig.body.bones].mean(0) > 0.9
    is_free = np.array([not live_constraints(bone) for bone in rig.bones])
    found = (rig.rest.parents < 0) & carries_body & is_free & (rig.body.shown_by < 0)
    # A torso control may have no parent either, but it rests at the hips.
    heads = np.array([bone.bone.head_local for bone in rig.bones])
    found &= np.linalg.norm(heads - heads[rig.body.bones[0]], axis=1) > 0.2 * rig.extent
    return int((found * lineage(rig.rest.parents).sum(1)).argmax()) if found.any() else None


def add_root_bone(armature: Any, name: str, children: list[str], length: float) -> str:
    """Add a parent for these bones, at the object's origin and along the world's axes. Return the name that it got."""
    with edit_bones(armature) as bones:
        root = bones.new(name)
        root.tail = (0, length / max(armature.matrix_world.to_scale()), 0)
        root.matrix = armature.matrix_world.to_quaternion().inverted().to_matrix().to_4x4()
        root.use_deform = False
        for child in children:
            bones[child].parent = root
        return str(root.name)


def remove_root_bone(armature: Any, name: str) -> None:
    with edit_bones(armature) as bones:
        bones.remove(bones[name])


def rest_in_other_actions(armature: Any, name: str) -> None:
    """Key a new root bone at rest in the armature's other actions, where it would else stay wherever it was last."""
    for action in set(actions_of(armature)) - {Animation(armature).action}:
        if action.library is None and action.override_library is None:
            with Edit(Animation(armature, (action, slot_for(armature, action)[1]))) as edit:
                for channel in _KEYED:
                    edit.write_all(
                        f"{bone_path(name)}.{channel}",
                        name,
                        np.array(action.frame_range[:1]),
                        np.array([AT_REST[channel]], float),
                    )


def remove_unused_root_bone(armature: Any, name: str) -> None:
    """Remove an added root bone and its keys at rest, unless some action moves it."""
    if name not in armature.data.bones:
        return
    paths = {f"{bone_path(name)}.{channel}": AT_REST[channel] for channel in _KEYED}
    found = [
        (curves, curve)
        for action in actions_of(armature)
        for curves in [versions.curves_of(action, slot_for(armature, action)[1])]
        for curve in curves
        if curve.data_path.startswith(bone_path(name))
    ]
    if all(
        c.data_path in paths and [key.co.y for key in c.keyframe_points] == [paths[c.data_path][c.array_index]]
        for _, c in found
    ):
        for curves, curve in found:
            curves.remove(curve)
        remove_root_bone(armature, name)


def disconnect(armature: Any, names: list[str]) -> None:
    """Let these bones move away from their parents. Their rest pose stays."""
    with edit_bones(armature) as bones:
        for name in names:
            bones[name].use_connect = False


@contextmanager
def edit_bones(armature: Any) -> Iterator[Any]:
    """Yield the armature's bones in Edit Mode, and go back to the mode and the active object from before."""
    if armature.data.library is not None or armature.data.override_library is not None:
        raise BonesetterError(f"{armature.name!r} is linked from another file, so its bones cannot be changed.")
    objects = bpy.context.view_layer.objects
    if armature.name not in objects or not armature.visible_get():
        raise BonesetterError(f"{armature.name!r} is hidden: show it, so that its bones can be changed.")
    active, mode = objects.active, objects.active.mode if objects.active else "OBJECT"
    if mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    try:
        yield armature.data.edit_bones
    finally:
        bpy.ops.object.mode_set(mode="OBJECT")
        objects.active = active
        if mode != "OBJECT":
            bpy.ops.object.mode_set(mode=mode)
