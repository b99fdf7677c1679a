"""The Bonesetter tab of the 3D View's sidebar."""

from __future__ import annotations

from typing import Any

import bpy

from ..common.wording import count
from ..errors import BonesetterError
from ..operators.base import Stepwise, Verb
from ..operators.repair_range import BONESETTER_OT_repair_range
from ..operators.settings import panel_range
from ..polish import recipe
from ..scene.armature.selection import armature_of
from ..scene.fcurves.animation import Animation, driven_bones
from ..scene.rigs.body import is_control_rig
from ..scene.stored.overview import overview_of
from ..scene.stored.records import MENDED, of_action
from ..scene.tools.cleaning import clean_up_steps
from ..toolbox import TOOLS
from .changes import draw_changes
from .fault_list import draw_faults
from .text import paragraph


class InTab:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Bonesetter"


class WithTake(InTab):
    @classmethod
    def poll(cls, context: Any) -> bool:
        return not Verb.obstacle(context)


class BONESETTER_PT_faults(InTab, bpy.types.Panel):
    bl_label = "Clean Up"

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        row = layout.row()
        row.scale_y = 1.6
        if Stepwise.progress is not None:
            row.progress(factor=Stepwise.progress, text=f"{Stepwise.progress:.0%} (Esc to cancel)")
        else:
            row.operator("bonesetter.clean_up", icon="SHADERFX")
        try:
            Verb.require(context)
            self.draw_take(context, armature_of(context))
        except BonesetterError as error:
            paragraph(context, layout, str(error), "INFO")
            layout.operator("bonesetter.import_take", icon="IMPORT")

    def draw_take(self, context: Any, armature: Any) -> None:
        layout: Any = self.layout
        record = armature.bonesetter
        if (driven := driven_bones(Animation(armature))) and not (record.ik.bone or is_control_rig(armature)):
            name, cause = next(iter(driven.items()))
            others = f" and {len(driven) - 1} more bones" if len(driven) > 1 else ""
            paragraph(context, layout, f"Repairs may not show on {name}{others}, because of {cause}.", "INFO")
            layout.operator("bonesetter.bake", icon="ACTION")
        self.draw_steps(armature)
        for note in of_action(armature, record.notes).values():
            paragraph(context, box := layout.box(), note.text, "INFO")
            box.operator(f"bonesetter.{note.tool}")
        row = layout.row(align=True)
        row.operator("bonesetter.find_faults", icon="VIEWZOOM")
        row.operator("bonesetter.repair_faults", icon="CON_KINEMATIC")
        draw_faults(context, layout, armature)
        layout.operator("bonesetter.export_bvh", icon="EXPORT")

    def draw_steps(self, armature: Any) -> None:
        """List what has been done to the take, each step with a button that takes it back."""
        tally = overview_of(armature).tally
        steps = {name: TOOLS[name].done for name in clean_up_steps(armature) if name in recipe.STEPS}
        if repaired := sum(tally[status] for status in MENDED):
            steps = {recipe.REPAIR: f"Repaired {count(repaired, 'fault')}"} | steps
        if not steps:
            return
        column: Any = self.layout.box().column(align=True)
        for name, text in steps.items():
            row = column.row(align=True)
            row.label(text=text, icon="CHECKMARK")
            row.operator("bonesetter.revert_step", text="", icon="LOOP_BACK", emboss=False).step = name


class BONESETTER_PT_changes(WithTake, bpy.types.Panel):
    bl_label = "Before and After"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        draw_changes(context, self.layout, armature_of(context))


class BONESETTER_PT_range(WithTake, bpy.types.Panel):
    bl_label = "Selected Bones"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        settings, obstacle = context.scene.bonesetter, BONESETTER_OT_repair_range.obstacle(context)
        layout.prop(settings, "range_source")
        if settings.range_source == "FIELDS":
            row = layout.row(align=True)
            row.prop(settings, "frame_start")
            row.prop(settings, "frame_end")
        try:
            first, last = panel_range(context)
        except BonesetterError as error:
            obstacle = obstacle or str(error)
        row = layout.row(align=True)
        row.operator("bonesetter.keep_pose", icon="KEYTYPE_KEYFRAME_VEC")
        row.operator("bonesetter.forget_pose", text="", icon="X")
        layout.prop(settings, "hold")
        if settings.hold:
            draw_target(layout, settings, "Target (or the world)")
        row = layout.row()
        row.scale_y, row.enabled = 1.4, not obstacle
        text = "Repair Range" if obstacle else f"Repair Frame {first}" if first == last else f"Repair {first} to {last}"
        row.operator("bonesetter.repair_range", text=text, icon="CON_KINEMATIC")
        if obstacle:
            paragraph(context, layout, obstacle, "INFO")


def draw_target(layout: Any, settings: Any, placeholder: str) -> None:
    row = layout.row(align=True)
    row.prop(settings, "target", text="", placeholder=placeholder)
    row.operator("bonesetter.add_target", text="", icon="ADD")
    if settings.target is not None and settings.target.type == "ARMATURE":
        layout.prop_search(settings, "subtarget", settings.target.data, "bones", text="")


class BONESETTER_PT_options(InTab, bpy.types.Panel):
    bl_label = "Options"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.use_property_split, layout.use_property_decorate = True, False
        settings = context.scene.bonesetter
        column = layout.column(heading="Clean Up May", align=True)
        for name in recipe.NAMES:
            column.prop(settings.steps, name)
        layout.prop(settings, "sensitivity")
        if not Verb.obstacle(context):
            layout.prop(armature_of(context).bonesetter, "rate")
        layout.prop(settings, "solver")
        layout.prop(settings, "child")
        layout.column(heading="Learn From").prop(settings, "use_library", text="Other Actions")
        column = layout.column(heading="Show")
        for name in ("show_bones", "show_ghost", "show_spans"):
            column.prop(settings, name)
