from typing import Any

import bpy

from ..scene import bake, repair_range
from ..scene.selection import armature_of, selected_bones
from .base import FRESH, OnBones, Verb
from .settings import child_property, solver_property


class BONESETTER_OT_repair_range(OnBones, bpy.types.Operator):
    """Work out where the selected bones belong over the range, and key them there"""

    bl_idname = "bonesetter.repair_range"
    bl_label = "Repair Range"

    solver: solver_property(options=FRESH)
    child: child_property(options=FRESH)

    def run(self, context: Any) -> str:
        armature = armature_of(context)
        options = {"solver": self.solver, "child": self.child}
        repair = repair_range(armature, selected_bones(armature), self.frame_start, self.frame_end, **options)
        self.warn_about(armature)
        return repair.summary()


class BONESETTER_OT_bake(Verb, bpy.types.Operator):
    """Key every bone as it shows over the scene's range, in a new action, and mute constraints, drivers and NLA"""

    bl_idname = "bonesetter.bake"
    bl_label = "Bake to Keys"

    def run(self, context: Any) -> str:
        return f"Baked to the action {bake(armature_of(context)).name!r}"
