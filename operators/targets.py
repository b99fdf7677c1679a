"""The operators that work on the active bone with IK."""

from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty, StringProperty

from .. import scene
from ..errors import BonesetterError
from ..polish.reach import Reached
from ..scene.armature.selection import active_bone, armature_of, selected_bones
from ..scene.tools.targets import BLEND_SECONDS
from .base import FRESH, OverRange, Verb, animated_armature


class OnActiveBone(OverRange):
    @classmethod
    def require(cls, context: Any) -> None:
        active_bone(animated_armature(context))

    def subject(self, context: Any) -> tuple[Any, str]:
        armature = armature_of(context)
        return armature, active_bone(armature)


class WithChain:
    chain_length: IntProperty(
        name="Chain Length",
        description="How many bones above the active one turn; 0 for all",
        default=2,
        min=0,
        options=FRESH,
    )


class WithBlend:
    blend: FloatProperty(
        name="Blend Time",
        description="Seconds outside the range over which the change fades",
        default=BLEND_SECONDS,
        min=0,
        max=10,
        options=FRESH,
    )


class NamesTarget(Verb):
    target: StringProperty(name="Target", description="The object to go by", options=FRESH)
    subtarget: StringProperty(name="Bone", description="A bone of the target, if that is an armature", options=FRESH)

    def fill_defaults(self, context: Any) -> None:
        super().fill_defaults(context)
        if not self.properties.is_property_set("target") and (target := context.scene.bonesetter.target) is not None:
            self.target = target.name
            self.subtarget = context.scene.bonesetter.subtarget if target.type == "ARMATURE" else ""

    def find(self, name: str, bone: str = "") -> Any:
        """Return the named object or its pose bone, or None if no name is given."""
        if name and name not in bpy.data.objects:
            raise BonesetterError(f"There is no object named {name!r}.")
        found = bpy.data.objects.get(name)
        if not bone or found is None:
            return found
        if found.pose is None or bone not in found.pose.bones:
            raise BonesetterError(f"{name!r} has no bone named {bone!r}.")
        return found.pose.bones[bone]


class WithTarget(WithBlend, NamesTarget, OnActiveBone):
    def goal(self, context: Any) -> Any:
        return self.find(self.target, self.subtarget) or context.scene.cursor

    def conclude(self, context: Any, done: str, result: Reached) -> str:
        self.warn_about(armature_of(context))
        if not result.reached:
            self.report({"WARNING"}, f"The bones cannot get there on every frame: they miss by up to {result.miss:.3g}")
        return f"{done} on frames {self.frame_start} to {self.frame_end}" if result.reached else ""


class WithInfluence:
    influence: FloatProperty(
        name="Influence",
        description="How much of the way to go",
        default=1.0,
        min=0,
        max=1,
        subtype="FACTOR",
        options=FRESH,
    )


class BONESETTER_OT_reach(WithInfluence, WithChain, WithTarget, bpy.types.Operator):
    """Put the active bone's head on the target, or on the 3D cursor if there is none, by turning the bones above it"""

    bl_idname = "bonesetter.reach"
    bl_label = "Reach"

    only_selected: BoolProperty(
        name="Only Selected Bones", description="Turn the selected bones above it, instead of a chain", options=FRESH
    )
    pole: StringProperty(name="Pole", description="An object for the elbow or knee to face", options=FRESH)
    invert: BoolProperty(name="Invert Direction", description="Send the elbow or knee to the other side", options=FRESH)
    match_rotation: BoolProperty(
        name="Match Rotation", description="Turn the bone as the target is turned", options=FRESH
    )

    def run(self, context: Any) -> str:
        armature, bone = self.subject(context)
        options = {
            name: getattr(self, name) for name in ("chain_length", "influence", "invert", "match_rotation", "blend")
        }
        options |= {"bones": selected_bones(armature) if self.only_selected else None, "pole": self.find(self.pole)}
        result = scene.reach(armature, bone, self.goal(context), self.frame_start, self.frame_end, **options)
        return self.conclude(context, f"{bone} reaches {self.target or 'the 3D cursor'}", result)


class BONESETTER_OT_aim(WithInfluence, WithTarget, bpy.types.Operator):
    """Point the active bone at the target, or at the 3D cursor if there is none"""

    bl_idname = "bonesetter.aim"
    bl_label = "Aim"

    def run(self, context: Any) -> str:
        (armature, bone), options = self.subject(context), {"influence": self.influence, "blend": self.blend}
        result = scene.aim(armature, bone, self.goal(context), self.frame_start, self.frame_end, **options)
        return self.conclude(context, f"{bone} aims at {self.target or 'the 3D cursor'}", result)


class BONESETTER_OT_pin(WithChain, WithTarget, bpy.types.Operator):
    """Hold the active bone as it is on the range's first frame: still in the world, or on the target if there is one"""

    bl_idname = "bonesetter.pin"
    bl_label = "Pin"

    def run(self, context: Any) -> str:
        armature, bone = self.subject(context)
        options = {"to": self.find(self.target, self.subtarget), "chain_length": self.chain_length, "blend": self.blend}
        result = scene.pin(armature, bone, self.frame_start, self.frame_end, **options)
        return self.conclude(context, f"{bone} is pinned to {self.target or 'the world'}", result)


class BONESETTER_OT_add_target(OnActiveBone, bpy.types.Operator):
    """Add an empty that moves as the active bone's head does. Move it, then press Reach"""

    bl_idname = "bonesetter.add_target"
    bl_label = "Add Target"

    def default_range(self, context: Any) -> tuple[int, int]:
        return self.whole_take(context)

    def run(self, context: Any) -> str:
        empty = scene.add_target(*self.subject(context), self.frame_start, self.frame_end)
        context.scene.bonesetter.target = empty
        return f"Added {empty.name!r}: move it in Object Mode"


class BONESETTER_OT_edit_ik(WithBlend, WithChain, OnActiveBone, bpy.types.Operator):
    """Put live IK controls on the limb that ends in the active bone, matching the capture over the range"""

    bl_idname = "bonesetter.edit_ik"
    bl_label = "Edit with IK"

    def run(self, context: Any) -> str:
        target = scene.ik_edit.begin(
            *self.subject(context), self.frame_start, self.frame_end, chain_length=self.chain_length, blend=self.blend
        )
        return f"Move or key {target.name!r} in Object Mode, then press Apply"


class DuringEdit(Verb):
    bl_options = {"UNDO"}

    @classmethod
    def require(cls, context: Any) -> None:
        if not armature_of(context).bonesetter.ik.bone:
            raise BonesetterError("No limb is being edited with IK.")


class BONESETTER_OT_apply_ik(DuringEdit, bpy.types.Operator):
    """Key the limb as it now shows, and remove the IK controls"""

    bl_idname = "bonesetter.apply_ik"
    bl_label = "Apply"

    def run(self, context: Any) -> str:
        scene.ik_edit.apply(armature := armature_of(context))
        context.view_layer.objects.active = armature
        return "Applied the IK edit"


class BONESETTER_OT_cancel_ik(DuringEdit, bpy.types.Operator):
    """Remove the IK controls, and leave the take as it was"""

    bl_idname = "bonesetter.cancel_ik"
    bl_label = "Cancel"

    def run(self, context: Any) -> str:
        scene.ik_edit.cancel(armature := armature_of(context))
        context.view_layer.objects.active = armature
        return "Cancelled the IK edit"
