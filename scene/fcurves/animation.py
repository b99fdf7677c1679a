"""Where an armature's keys live, and what else has a say in its pose."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import bpy

from ...errors import BonesetterError
from ...motion.arrays import Array
from . import versions
from .keys import read_times_and_values
from .stack import BEFORE_OF, Stack, live_strips

OWN_CONSTRAINT = "Bonesetter IK"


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


def live_constraints(bone: Any) -> list[Any]:
    """Return a pose bone's constraints that are not muted, without those that Edit with IK has added."""
    return [each for each in bone.constraints if not each.mute and not each.name.startswith(OWN_CONSTRAINT)]


class Animation:
    """The take that poses an object: its active action, or that of the NLA strip under any layers. It may have none.

    Where Bonesetter's own layer has a curve, that stands in for the take's.
    """

    def __init__(self, owner: Any, instead: tuple[Any, Any] | None = None) -> None:
        """`instead` is an action and its slot, to be read as if it alone posed the object."""
        self.owner, self.action, self.slot = owner, None, None
        self.scale, self.shift = 1.0, 0.0  # scene frame = action frame * scale + shift
        data = None if instead else owner.animation_data
        self.stack = Stack.of(data)
        if instead:
            self.action, self.slot = instead
        elif (take := self.stack.take) is not None:
            self.action, self.slot = take.action, versions.slot_of(take)
            if BEFORE_OF in self.action and (original := self.action[BEFORE_OF]) is not None:
                self.action, self.slot = original, self.slot and original.slots[self.slot.identifier]
            if take != data:
                self.scale, self.shift = take.scale, take.frame_start - take.action_frame_start * take.scale
            elif data.use_tweak_mode:
                self.shift = data.nla_tweak_strip_time_to_scene(0.0)
                self.scale = (data.nla_tweak_strip_time_to_scene(1024.0) - self.shift) / 1024
        if self.scale <= 0:
            raise NeedsBaking("The NLA strip plays backwards")
        self.points: dict[tuple[str, int], Array] = {}

    @property
    def layered(self) -> bool:
        """Whether the NLA blends or bends the take, so that its keys alone do not give its pose."""
        return not self.stack.is_plain

    @cached_property
    def on_layer(self) -> dict[tuple[str, int], Any]:
        return {} if self.stack.layer is None else _by_channel(self.collection())

    @cached_property
    def curves(self) -> dict[tuple[str, int], Any]:
        return _by_channel([] if self.action is None else versions.curves_of(self.action, self.slot)) | self.on_layer

    def points_of(self, path: str, index: int) -> Array:
        """Return a curve's times and values (keys, 2), read once. An `Edit` of this animation keeps them true."""
        if (path, index) not in self.points:
            self.points[path, index] = read_times_and_values(self.curves[path, index])
        return self.points[path, index]

    def collection(self) -> Any:
        """Return the collection of curves that edits go to."""
        return [] if self.action is None else versions.curves_of(*self.edited())

    def edited(self) -> tuple[Any, Any]:
        """Return the action and the slot that edits go to: the layer's, if there is one."""
        layer = self.stack.layer
        return (self.action, self.slot) if layer is None else (layer.action, versions.slot_of(layer))

    def to_scene(self, times: Array) -> Array:
        return times * self.scale + self.shift

    def to_action(self, frames: Array) -> Array:
        return (frames - self.shift) / self.scale

    def strip_ends(self) -> list[float]:
        """Return the scene frames on which the playing strips start and end, if they blend with or bend the take."""
        strips = live_strips(self.owner.animation_data) if self.layered else []
        return [end for strip in strips for end in (strip.frame_start, strip.frame_end)]

    def playing(self, path: str, index: int) -> Any:
        """Return the curve that drives a channel, or None."""
        curve = self.curves.get((path, index))
        return None if curve is None or is_muted(curve) or curve.is_empty else curve

    def bone_curves(self) -> list[Any]:
        return [curve for key, curve in self.curves.items() if key[0].startswith("pose.bones[") and self.playing(*key)]

    def other_users(self) -> list[str]:
        """Return the names of the other objects that the same keys animate."""
        return [
            other.name
            for other in bpy.data.objects
            if other != self.owner
            and (data := other.animation_data) is not None
            and data.action == self.action
            and versions.slot_of(data) == self.slot
        ]


def _by_channel(curves: Any) -> dict[tuple[str, int], Any]:
    return {(curve.data_path, curve.array_index): curve for curve in curves}


def is_muted(curve: Any) -> bool:
    return bool(curve.mute or (curve.group is not None and curve.group.mute))


def driven_bones(animation: Animation, shown: bool = False) -> dict[str, str]:
    """Return the bones that more than keys pose, each with what does. If `shown`, the user's layers count."""
    armature = animation.owner
    if animation.layered or (shown and animation.stack.above):
        return {bone.name: "the NLA" for bone in armature.pose.bones}
    drivers = armature.animation_data.drivers if armature.animation_data else []
    owners = {driver.data_path.rpartition(".")[0] for driver in drivers if not driver.mute}
    driven = {name: "a driver" for name in armature.pose.bones.keys() if owners and bone_path(name) in owners}  # noqa: SIM118
    for bone in armature.pose.bones:
        for constraint in bone.constraints:
            if not constraint.mute:
                chain = [bone, *bone.parent_recursive] if constraint.type in ("IK", "SPLINE_IK") else [bone]
                count = getattr(constraint, "chain_count", 0)
                count += bool(count and not getattr(constraint, "use_tail", True))
                driven |= {link.name: f"the constraint {constraint.name!r}" for link in chain[: count or None]}
    return driven


def is_moving(obj: Any) -> bool:
    """Return whether an object's place in the world may change from frame to frame."""
    data = obj.animation_data
    sources = [source for source in (data, *live_strips(data)) if source is not None and source.action is not None]
    curves = (curve for source in sources for curve in versions.curves_of(source.action, versions.slot_of(source)))
    keyed = any(not curve.data_path.startswith("pose.bones[") for curve in curves)
    driven = data is not None and any(not driver.data_path.startswith("pose.") for driver in data.drivers)
    carried = obj.parent is not None and (obj.parent_type != "OBJECT" or is_moving(obj.parent))
    return bool(keyed or driven or carried or len(obj.constraints) or obj.rigid_body)
