"""The panel that puts a take on another character."""

from __future__ import annotations

from typing import Any

import bpy

from ..operators.retargeting import OnMap, OnTwoArmatures
from ..retarget.parts import REQUIRED
from .panels import InTab
from .text import paragraph, width

_THREE_COLUMNS = 340  # pixels


class BONESETTER_UL_matches(bpy.types.UIList):
    def draw_item(self, context: Any, layout: Any, data: Any, item: Any, icon: Any, owner: Any, active: Any) -> None:
        layout.alert = item.part in REQUIRED and not (item.source and item.target)
        layout.active = bool(item.source and item.target) or layout.alert
        # Bones are edited under the list, so a narrow sidebar can do without the source's column.
        names = [item.source, item.target] if width(context) > _THREE_COLUMNS else [item.target]
        split = layout.split()
        split.label(text=item.part.capitalize(), translate=False)
        for name in names:
            split.label(text=name or "none", translate=False)


class BONESETTER_PT_retarget(InTab, bpy.types.Panel):
    bl_label = "Retarget"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        settings = context.scene.bonesetter_retarget
        layout.prop(settings, "source")
        layout.prop(settings, "target")
        row = layout.row()
        row.scale_y = 1.4
        row.operator("bonesetter.retarget", icon="ARMATURE_DATA")
        if obstacle := OnTwoArmatures.obstacle(context):
            paragraph(context, layout, obstacle, "INFO")
            return
        row = layout.row(align=True)
        row.operator("bonesetter.find_map", icon="VIEWZOOM")
        row.operator("bonesetter.load_map", text="", icon="FILE_FOLDER")
        row.operator("bonesetter.save_map", text="", icon="FILE_TICK")
        if not OnMap.obstacle(context):
            _draw_map(context, layout, settings)


def _draw_map(context: Any, layout: Any, settings: Any) -> None:
    for doubt in settings.doubts.splitlines():
        paragraph(context, layout, doubt, "QUESTION")
    layout.template_list("BONESETTER_UL_matches", "", settings, "matches", settings, "active", rows=8)
    if 0 <= settings.active < len(settings.matches):
        column = layout.column(align=True)
        column.prop_search(settings.matches[settings.active], "source", settings.source.data, "bones", text="Source")
        column.prop_search(settings.matches[settings.active], "target", settings.target.data, "bones", text="Target")
    row = layout.row(align=True)
    row.operator("bonesetter.swap_map_sides", icon="ARROW_LEFTRIGHT")
    row.operator("bonesetter.add_map_row", icon="ADD")
