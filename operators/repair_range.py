"""The operators of the Selected Bones panel."""

from typing import Any

import bpy

from ..common.wording import count
from ..errors import BonesetterError
from ..scene import bake, forget_poses, keep_pose, repair_range
from ..scene.armature.selection import active_bone, armature_of, selected_bones
from ..scene.stored import kept_poses
from .base import FRESH, OnBones, Verb, animated_armature
from .settings import child_property, hold_property, library_property, solver_property
from .targets import NamesTarget


class BONESETTER_OT_repair_range(NamesTarget, OnBones, bpy.types.Operator):
    """Work out where the selected bones belong over the range, and key them there"""

    bl_idname = "bonesetter.repair_range"
    bl_label = "Repair Range"

    solver: solver_property(options=FRESH)
    child: child_property(options=FRESH)
    hold: hold_property(options=FRESH)
    use_library: library_property(options=FRESH)

    def run(self, context: Any) -> str:
        armature = armature_of(context)
        hold = {active_bone(armature): self.find(self.target, self.subtarget)} if self.hold else None
        options = {"solver": self.solver, "child": self.child, "hold": hold, "examples": self.use_library}
        repair = repair_range(armature, selected_bones(armature), self.frame_start, self.frame_end, **options)
        self.warn_about(armature)
        return repair.summary()


class BONESETTER_OT_keep_pose(Verb, bpy.types.Operator):
    """Mark the selected bones' pose on this frame as right, keying it if need be. Repairs then pass through it"""

    bl_idname = "bonesetter.keep_pose"
    bl_label = "Keep Pose"

    @classmethod
    def require(cls, context: Any) -> None:
        selected_bones(animated_armature(context))

    def run(self, context: Any) -> str:
        keep_pose(armature := armature_of(context), names := selected_bones(armature))
        return f"Keeping the pose of {count(len(names), 'bone')} on frame {context.scene.frame_current}"


class BONESETTER_OT_forget_pose(Verb, bpy.types.Operator):
    """Remove the Keep Pose mark from this frame. Its keys stay"""

    bl_idname = "bonesetter.forget_pose"
    bl_label = "Forget Pose"

    @classmethod
    def require(cls, context: Any) -> None:
        marks = kept_poses.rows(animated_armature(context)).values()
        if not any(abs(mark.frame - context.scene.frame_current) <= 0.5 for mark in marks):
            raise BonesetterError("No pose is kept on this frame.")

    def run(self, context: Any) -> str:
        forget_poses(armature_of(context), context.scene.frame_current - 0.5, context.scene.frame_current + 0.5)
        return ""


class BONESETTER_OT_bake(Verb, bpy.types.Operator):
    """Key every bone as it shows over the scene's range, in a new action, and mute constraints, drivers and NLA"""

    bl_idname = "bonesetter.bake"
    bl_label = "Bake to Keys"

    def run(self, context: Any) -> str:
        return f"Baked to the action {bake(armature_of(context)).name!r}"
