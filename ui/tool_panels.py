"""The panels for IK on demand, and for feet, jitter and limits."""

from __future__ import annotations

from typing import Any

import bpy

from ..operators.targets import DuringEdit, OnActiveBone
from ..scene.armature.selection import armature_of
from ..scene.ik_edit import IK_FK_PROPERTY
from ..scene.stored import contact_list
from .panels import InTab, WithTake, draw_target
from .text import paragraph


class BONESETTER_PT_targets(InTab, bpy.types.Panel):
    bl_label = "IK on the Active Bone"
    bl_parent_id = "BONESETTER_PT_range"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        if not DuringEdit.obstacle(context):
            self.draw_edit(context, armature_of(context).bonesetter.ik)
            return
        draw_target(layout, context.scene.bonesetter, "Target (or the 3D cursor)")
        row = layout.row(align=True)
        for name in ("reach", "aim", "pin"):
            row.operator(f"bonesetter.{name}")
        layout.operator("bonesetter.edit_ik", icon="CON_KINEMATIC")
        paragraph(
            context, layout, OnActiveBone.obstacle(context) or "More options show in the redo panel (F9).", "INFO"
        )

    def draw_edit(self, context: Any, state: Any) -> None:
        layout: Any = self.layout
        paragraph(context, layout, f"Editing {state.bone} on frames {state.first} to {state.last}.", "CON_KINEMATIC")
        if state.target is not None and IK_FK_PROPERTY in state.target:
            layout.prop(state.target, f'["{IK_FK_PROPERTY}"]', text="IK/FK", slider=True)
        row = layout.row(align=True)
        row.operator("bonesetter.apply_ik", icon="CHECKMARK")
        row.operator("bonesetter.cancel_ik", icon="X")


class BONESETTER_UL_contacts(bpy.types.UIList):
    def draw_item(self, context: Any, layout: Any, data: Any, item: Any, icon: Any, owner: Any, active: Any) -> None:
        split = layout.split(factor=0.36)
        split.label(text=item.bone, translate=False)
        row = split.row(align=True)
        row.prop(item, "first", text="")
        row.prop(item, "last", text="")
        row.prop(item, "edited", text="", icon="PINNED" if item.edited else "UNPINNED", emboss=False)

    def filter_items(self, context: Any, data: Any, property: Any) -> Any:
        rows, search = contact_list.rows(data.id_data), self.filter_name.lower()
        shown = (index in rows and search in rows[index].bone.lower() for index in range(len(data.contacts)))
        return [self.bitflag_filter_item * flag for flag in shown], []


class BONESETTER_PT_ground(WithTake, bpy.types.Panel):
    bl_label = "Video and Sensor Capture"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        row = layout.row(align=True)
        row.prop(context.scene.bonesetter, "strength")
        row.operator("bonesetter.stabilize")
        layout.prop(armature_of(context).bonesetter, "floor", text="", placeholder="Floor (or found from the take)")
        row = layout.row(align=True)
        row.operator("bonesetter.ground")
        row.operator("bonesetter.restore_travel")
        row = layout.row(align=True)
        row.operator("bonesetter.stand_upright")
        row.operator("bonesetter.keep_out")
        row = layout.row(align=True)
        row.operator("bonesetter.correct_offsets")
        row.operator("bonesetter.correct_heading")
        layout.operator("bonesetter.apply_offset")


class BONESETTER_PT_polish(WithTake, bpy.types.Panel):
    bl_label = "Feet, Jitter and Limits"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        settings = context.scene.bonesetter
        layout.prop(settings, "only_selection")
        row = layout.row(align=True)
        row.operator("bonesetter.find_contacts")
        row.operator("bonesetter.plant_feet")
        if len((record := armature_of(context).bonesetter).contacts):
            row = layout.row()
            row.template_list("BONESETTER_UL_contacts", "", record, "contacts", record, "active_contact", rows=3)
            column = row.column(align=True)
            column.operator("bonesetter.add_contact", text="", icon="ADD")
            column.operator("bonesetter.remove_contact", text="", icon="REMOVE")
        row = layout.row(align=True)
        row.prop(settings, "cutoff", text="Cutoff" if settings.cutoff else "Auto Cutoff")
        row.operator("bonesetter.smooth")
        row = layout.row(align=True)
        row.operator("bonesetter.learn_limits")
        row.operator("bonesetter.enforce_limits")
