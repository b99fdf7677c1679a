"""Which actions are takes of an armature, and which of an action's keys do not play."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from ...common.wording import listing
from . import channels, versions
from .animation import Animation, bone_path, is_muted
from .pose_values import pose_restorer
from .stack import Stack, is_before_copy, is_ours

_LEAST_FIT = 0.8  # the share of an action's bones that an armature must have


def actions_of(armature: Any) -> list[Any]:
    """Return an armature's own actions, and those that fit its bones and that no other armature uses."""
    others = {
        action
        for obj in bpy.data.objects
        if obj.type == "ARMATURE" and obj != armature
        for action in _assigned_actions(obj)
    }
    own, layers = _assigned_actions(armature), {source.action for source in Stack.of(armature.animation_data).above}
    return [
        a
        for a in bpy.data.actions
        if (a in own or a not in others) and not is_ours(a) and not is_before_copy(a) and a not in layers
        if slot_for(armature, a)[0] >= _LEAST_FIT
    ]


def animated_objects(scene: Any) -> list[Any]:
    """Return the scene's objects that play an action or a strip."""
    return [obj for obj in scene.objects if _assigned_actions(obj)]


def slot_for(armature: Any, action: Any) -> tuple[float, Any]:
    """Return how well the best of an action's slots fits the armature, from 0 to 1, and that slot."""
    paths = {bone_path(bone.name) for bone in armature.pose.bones}

    def fit(slot: Any) -> float:
        owners = {curve.data_path.rpartition(".")[0] for curve in versions.curves_of(action, slot)}
        owners = {owner for owner in owners if owner.startswith("pose.bones[") and owner.endswith('"]')}
        return len(owners & paths) / max(len(owners), 1)

    slots = list(action.slots) if versions.SLOTS else [None]
    slots.sort(key=lambda slot: getattr(slot, "name_display", "") != armature.name)
    return max(((fit(slot), slot) for slot in slots), key=lambda pair: pair[0], default=(0.0, None))


@contextmanager
def playing_alone(armature: Any, action: Any, slot: Any) -> Iterator[None]:
    """For a while, play this action on the armature, with the NLA off."""
    data = armature.animation_data
    before, nla, restore_pose = (data.action, versions.slot_of(data)), data.use_nla, pose_restorer(armature)
    try:
        versions.assign_action(armature, action, slot)
        data.use_nla = False
        yield
    finally:
        versions.assign_action(armature, *before)
        data.use_nla = nla
        restore_pose()


def ignored_key_warnings(armature: Any) -> list[str]:
    """Return a warning for each sort of keys that the present action holds for bones, and that Blender ignores."""
    bones = {bone_path(bone.name): bone for bone in armature.pose.bones}
    causes: dict[str, dict[str, None]] = {}
    for (path, _), curve in Animation(armature).curves.items():
        owner, _, name = path.rpartition(".")
        if (
            not owner.startswith("pose.bones[")
            or not (name == "location" or name.startswith("rotation_"))
            or name == "rotation_mode"
        ):
            continue
        if (bone := bones.get(owner)) is None:
            cause = "the armature has no such bones"
        elif name != "location" and name != channels.rotation_property(bone):
            cause = "the bones are in another rotation mode"
        elif is_muted(curve):
            cause = "their curves are muted"
        else:
            continue
        causes.setdefault(cause, {})[bone.name if bone else owner[12:-2]] = None
    return [
        f"Keys of {listing(list(names), 4)} do not play, because {cause}. They were not searched."
        for cause, names in causes.items()
    ]


def _assigned_actions(armature: Any) -> set[Any]:
    if (data := armature.animation_data) is None:
        return set()
    return {data.action, *(strip.action for track in data.nla_tracks for strip in track.strips)} - {None}
