"""Everything that differs between Blender releases."""

from __future__ import annotations

import os
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

import bpy

SLOTS = bpy.app.version >= (4, 4)
POSE_BONES_SELECT = bpy.app.version >= (5, 0)


def slot_of(user: Any) -> Any:
    """Return the action slot of animation data or of an NLA strip; None before there were slots."""
    return user.action_slot if SLOTS else None


def curves_of(action: Any, slot: Any) -> Any:
    """Return the F-curves that an action holds for one slot, or an empty list."""
    if not SLOTS:
        return action.fcurves
    for layer in action.layers:
        for strip in layer.strips:
            if slot is not None and (bag := strip.channelbag(slot)) is not None:
                return bag.fcurves
    return []


def all_curves(action: Any) -> list[Any]:
    """Return the F-curves of every slot."""
    return [curve for slot in (action.slots if SLOTS else [None]) for curve in curves_of(action, slot)]


def new_curve(action: Any, slot: Any, path: str, index: int, group: str) -> Any:
    if not SLOTS:
        return action.fcurves.new(path, index=index, action_group=group)
    layer = action.layers[0] if action.layers else action.layers.new("Layer")
    strip = layer.strips[0] if layer.strips else layer.strips.new(type="KEYFRAME")
    bag = strip.channelbag(slot, ensure=True)
    curve = bag.fcurves.new(path, index=index)
    curve.group = bag.groups.get(group) or bag.groups.new(group)
    return curve


def assign_action(owner: Any, action: Any, slot: Any = None) -> None:
    """Make an action, or None, the active one, with the given slot or else one for this owner."""
    data = owner.animation_data or owner.animation_data_create()
    data.action = action
    if slot is not None:
        data.action_slot = slot
    elif SLOTS and action is not None and data.action_slot is None:
        suitable = list(data.action_suitable_slots)
        data.action_slot = suitable[0] if suitable else action.slots.new(owner.id_type, owner.name)


def selected_names(armature: Any) -> list[str]:
    """Return the names of the selected bones."""
    bones = armature.pose.bones if POSE_BONES_SELECT else armature.data.bones
    flags = [False] * len(bones)
    bones.foreach_get("select", flags)
    names = [name for name, flag in zip(bones.keys(), flags) if flag]
    return sorted((name for name in names if is_selected(armature.pose.bones[name])), key=armature.pose.bones.find)


def is_selected(pose_bone: Any) -> bool:
    """Return whether a bone is selected. A hidden one is not, though it keeps its flag."""
    return bool((pose_bone if POSE_BONES_SELECT else pose_bone.bone).select) and is_visible(pose_bone)


def is_visible(pose_bone: Any) -> bool:
    collections = pose_bone.bone.collections
    hidden = (pose_bone if POSE_BONES_SELECT else pose_bone.bone).hide
    return not hidden and (not len(collections) or any(group.is_visible_effectively for group in collections))


def set_selected(pose_bone: Any, state: bool) -> None:
    (pose_bone if POSE_BONES_SELECT else pose_bone.bone).select = state


def property_callback(function: Any) -> Any:
    """Return a callback for a property that calls a module-level function, but keeps no reference to it.

    The bpy 4.2 module never lets go of a property's callback. If that leads back to `bpy` through its globals, Blender
    is not shut down with Python, and crashes at exit.
    """
    reference: Any = weakref.ref(function)

    def call(owner: Any, other: Any) -> Any:
        return reference()(owner, other)

    return types.FunctionType(call.__code__, {}, closure=call.__closure__)


def exit_before_crash(status: int) -> None:
    """End the process at once on the bpy 4.2 module, which crashes at a normal exit once it has exported glTF."""
    if bpy.app.version < (4, 3):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def filter_gltf_actions(gathered: Any, keeps: Callable[[Any], bool]) -> None:
    """Drop actions from those that the glTF exporter has gathered for an object."""
    if SLOTS:
        gathered.actions = {key: uses for key, uses in gathered.actions.items() if keeps(uses[0].action)}
    else:
        gathered.blender_actions = list(filter(keeps, gathered.blender_actions))
