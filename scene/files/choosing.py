"""Which armature and which action of a loaded file are meant."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import bpy

from ...errors import BonesetterError
from ...formats.text import choose
from ..fcurves import versions
from ..fcurves.actions import actions_of, slot_for
from ..fcurves.animation import Animation, driven_bones


def choose_armature(name: str | None) -> Any:
    """Return the armature that is named, or else the only animated one."""
    armatures = {obj.name: obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj.users_scene}
    if name is None and len(armatures) > 1:
        animations = {key: Animation(obj) for key, obj in armatures.items()}
        armatures = {k: a.owner for k, a in animations.items() if a.bone_curves() or driven_bones(a)} or armatures
    return choose(armatures, name, "armature")


def choose_takes(armature: str | None, action: str | None, single: bool) -> list[tuple[Any, Any]]:
    """Return (armature, action) for each take, the active action first. It is None if constraints or strips play.

    With `single`, it is an error if more than one could be meant.
    """
    armatures = [obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj.users_scene]
    if single or armature is not None or len(armatures) < 2:
        armatures = [choose_armature(armature)]
    named = None if action is None else choose({each.name: each for each in bpy.data.actions}, action, "action")
    takes, seen = [], set()
    for owner in armatures:
        animation = Animation(owner)
        playing = [animation.action] if animation.bone_curves() or driven_bones(animation) else []
        own = list(dict.fromkeys([*playing, *actions_of(owner)]))
        if named is not None:
            own = [named] if named in own or len(armatures) == 1 else []
        elif single and len(own) > 1:
            own = playing or [choose({each.name: each for each in own}, None, "action")]
        for each in own:
            slot = animation.slot if each == animation.action else slot_for(owner, each)[1]
            if each is None or (each, slot) not in seen:
                seen.add((each, slot))
                takes.append((owner, each))
    if not takes:
        raise BonesetterError("The file has no action that animates an armature.")
    return takes


def choose_action(armature: Any, action: Any) -> Callable[[], None]:
    """Make an action the active one, and return a function that puts the former one back."""
    if action == Animation(armature).action:
        return lambda: None
    data = armature.animation_data or armature.animation_data_create()
    if data.use_tweak_mode:
        raise BonesetterError("The armature is in NLA tweak mode on another action.")
    former, slot, use_nla = data.action, versions.slot_of(data), data.use_nla
    versions.assign_action(armature, action, slot_for(armature, action)[1])
    data.use_nla = False

    def put_back() -> None:
        versions.assign_action(armature, former, slot)
        data.use_nla = use_nla
        action.use_fake_user |= not action.users

    return put_back
