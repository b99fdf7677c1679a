"""Where an armature's keys live, and what else has a say in its pose."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import bpy

from ...errors import BonesetterError
from ...motion.arrays import Array
from .. import versions
from .keys import read_field


class NeedsBaking(BonesetterError):
    """New keys would not show, because something other than plain keys poses the bone."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}, so new keys would not show: bake the armature to keys first.")


def check_armature(armature: Any) -> None:
    if getattr(armature, "type", None) != "ARMATURE":
        name = getattr(armature, "name", None)
        raise BonesetterError(f"{name!r} is not an armature." if name else "There is no armature to work on.")
    if armature.mode == "EDIT":
        raise BonesetterError(f"{armature.name!r} is in Edit Mode: switch to Pose Mode or Object Mode.")
    if not len(armature.data.bones):
        raise BonesetterError(f"{armature.name!r} has no bones.")


def check_local(armature: Any) -> None:
    if armature.library is not None:
        raise BonesetterError(f"{armature.name!r} is linked from another file: make it local or override it first.")


def rate_of(scene: Any) -> float:
    return float(scene.render.fps / scene.render.fps_base)


def scene_of(armature: Any) -> Any:
    current = bpy.context.scene
    return current if current in armature.users_scene or not armature.users_scene else armature.users_scene[0]


def bone_path(name: str) -> str:
    return f'pose.bones["{bpy.utils.escape_identifier(name)}"]'


def live_strips(data: Any) -> list[Any]:
    if data is None or not data.use_nla:
        return []
    tracks = [track for track in data.nla_tracks if track.is_solo] or [t for t in data.nla_tracks if not t.mute]
    return [strip for track in tracks for strip in track.strips if not strip.mute]


class Animation:
    """The action that poses an object: the active one, or else that of its only NLA strip. It may have none."""

    def __init__(self, owner: Any, instead: tuple[Any, Any] | None = None) -> None:
        """`instead` is an action and its slot, to be read as if it alone posed the object."""
        self.owner, self.action, self.slot = owner, None, None
        self.scale, self.shift = 1.0, 0.0  # scene frame = action frame * scale + shift
        data = None if instead else owner.animation_data
        strips = live_strips(data)
        if instead:
            self.action, self.slot = instead
        elif data is not None and data.action is not None:
            self.action, self.slot = data.action, versions.slot_of(data)
            if data.use_tweak_mode:
                self.shift = data.nla_tweak_strip_time_to_scene(0.0)
                self.scale = (data.nla_tweak_strip_time_to_scene(1024.0) - self.shift) / 1024
        elif len(strips) == 1 and strips[0].action is not None:
            (strip,) = strips
            self.action, self.slot, self.scale = strip.action, versions.slot_of(strip), strip.scale
            self.shift = strip.frame_start - strip.action_frame_start * strip.scale
        if self.scale <= 0:
            raise NeedsBaking("The NLA strip plays backwards")
        self.layered = bool(strips) or (
            data is not None
            and self.action is not None
            and (data.action_influence < 1 or data.action_blend_type != "REPLACE")
        )
        self.points: dict[tuple[str, int], Array] = {}

    @cached_property
    def curves(self) -> dict[tuple[str, int], Any]:
        return {(curve.data_path, curve.array_index): curve for curve in self.collection()}

    def points_of(self, path: str, index: int) -> Array:
        """A curve's times and values (keys, 2), read once. An `Edit` of this animation keeps them up to date."""
        if (path, index) not in self.points:
            self.points[path, index] = read_field(self.curves[path, index], "co")
        return self.points[path, index]

    def collection(self) -> Any:
        return [] if self.action is None else versions.curves_of(self.action, self.slot)

    def to_scene(self, times: Array) -> Array:
        return times * self.scale + self.shift

    def to_action(self, frames: Array) -> Array:
        return (frames - self.shift) / self.scale

    def playing(self, path: str, index: int) -> Any:
        """The curve that drives a channel, or None."""
        curve = self.curves.get((path, index))
        return None if curve is None or is_muted(curve) or curve.is_empty else curve

    def bone_curves(self) -> list[Any]:
        return [curve for key, curve in self.curves.items() if key[0].startswith("pose.bones[") and self.playing(*key)]

    def other_users(self) -> list[str]:
        """The other objects that the same keys animate."""
        return [
            other.name
            for other in bpy.data.objects
            if other != self.owner
            and (data := other.animation_data) is not None
            and data.action == self.action
            and versions.slot_of(data) == self.slot
        ]


def is_muted(curve: Any) -> bool:
    return bool(curve.mute or (curve.group is not None and curve.group.mute))


def driven_bones(animation: Animation) -> dict[str, str]:
    """The bones that plain keys do not fully pose, each with what else does."""
    armature = animation.owner
    if animation.layered:
        return {bone.name: "the NLA" for bone in armature.pose.bones}
    drivers = armature.animation_data.drivers if armature.animation_data else []
    owners = {driver.data_path.rpartition(".")[0] for driver in drivers if not driver.mute}
    driven = {bone.name: "a driver" for bone in armature.pose.bones if bone_path(bone.name) in owners}
    for bone in armature.pose.bones:
        for constraint in bone.constraints:
            if not constraint.mute:
                chain = [bone, *bone.parent_recursive] if constraint.type in ("IK", "SPLINE_IK") else [bone]
                count = getattr(constraint, "chain_count", 0)
                count += bool(count and not getattr(constraint, "use_tail", True))
                driven |= {link.name: f"the constraint {constraint.name!r}" for link in chain[: count or None]}
    return driven


def is_moving(obj: Any) -> bool:
    """Whether an object's place in the world may change from frame to frame."""
    data = obj.animation_data
    keyed = any(not path.startswith("pose.bones[") for path, _ in Animation(obj).curves)
    driven = data is not None and (any(not d.data_path.startswith("pose.") for d in data.drivers) or live_strips(data))
    carried = obj.parent is not None and (obj.parent_type != "OBJECT" or is_moving(obj.parent))
    return bool(keyed or driven or carried or len(obj.constraints) or obj.rigid_body)
