"""What the user has picked: the armature, its bones, and a range of frames."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ..fcurves import versions
from ..fcurves.animation import Animation, bone_path, check_armature
from ..fcurves.keys import read_field


def armature_of(context: Any) -> Any:
    """Return the active armature, the one that the active mesh or IK control belongs to, or the scene's only one."""
    active = context.view_layer.objects.active
    armature = active if active is None or active.type == "ARMATURE" else active.find_armature()
    if armature is None:
        armatures = [obj for obj in context.scene.objects if obj.type == "ARMATURE"]
        armatures = [obj for obj in armatures if active is not None and _is_ik_control_of(obj, active)] or armatures
        if len(armatures) != 1:
            raise BonesetterError("Select the armature to work on." if armatures else "The scene has no armature.")
        (armature,) = armatures
    check_armature(armature)
    return armature


def _is_ik_control_of(armature: Any, empty: Any) -> bool:
    return empty in (armature.bonesetter.ik.target, armature.bonesetter.ik.pole)


def selected_bones(armature: Any) -> list[str]:
    if not (names := versions.selected_names(armature)):
        raise BonesetterError("No bones are selected: select some in Pose Mode.")
    return names


def active_bone(armature: Any) -> str:
    """Return the name of the active bone, or else of the only selected one."""
    names, active = versions.selected_names(armature), armature.data.bones.active
    if active is not None and (active.name in names or len(names) != 1):
        return str(active.name)
    if len(names) != 1:
        raise BonesetterError("No bone is active: click the hand or foot in Pose Mode.")
    return names[0]


def selected_key_range(armature: Any) -> tuple[int, int]:
    """Return the scene frames of the first and the last selected key of the selected bones."""
    animation, owners = Animation(armature), {bone_path(name) for name in selected_bones(armature)}
    curves = [curve for (path, _), curve in animation.curves.items() if path.rpartition(".")[0] in owners]
    times = [read_field(curve, "co")[read_field(curve, "select_control_point"), 0] for curve in curves]
    frames = animation.to_scene(np.concatenate([np.empty(0), *times]))
    if not len(frames):
        raise BonesetterError("The selected bones have no selected keys.")
    return math.floor(frames.min() + 0.01), math.ceil(frames.max() - 0.01)


def is_armature(settings: Any, obj: Any) -> bool:
    """Return whether an object is an armature, as the poll of a pointer property."""
    return bool(obj.type == "ARMATURE")
