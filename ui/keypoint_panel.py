"""The panel that repairs tracked points and fits a body to them."""

from __future__ import annotations

from typing import Any

import bpy

from ..operators.keypoints import OnMarkers
from .fault_list import draw_marker_faults
from .panels import InTab
from .text import paragraph


class BONESETTER_UL_pairings(bpy.types.UIList):
    def draw_item(self, context: Any, layout: Any, data: Any, item: Any, icon: Any, owner: Any, active: Any) -> None:
        layout.label(text=item.keypoint, translate=False)
        layout.prop_search(item, "bone", data.id_data.data, "bones", text="")


class BONESETTER_PT_keypoints(InTab, bpy.types.Panel):
    bl_label = "Keypoints"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        settings = context.scene.bonesetter
        layout.operator("bonesetter.import_keypoints", icon="IMPORT")
        draw_marker_faults(context, layout)
        layout.separator()
        layout.prop(settings, "body")
        if settings.body == "FILE":
            layout.prop(settings, "model_file", text="")
        elif settings.body == "ARMATURE":
            layout.prop(settings, "armature", text="")
            layout.operator("bonesetter.map_keypoints")
            if settings.armature is not None and len((record := settings.armature.bonesetter).pairings):
                layout.template_list("BONESETTER_UL_pairings", "", record, "pairings", record, "active_pairing", rows=4)
        layout.prop(settings, "method")
        layout.prop(context.scene.bonesetter_markers, "stabilize")
        layout.operator("bonesetter.fit_keypoints", icon="ARMATURE_DATA")
        if obstacle := OnMarkers.obstacle(context):
            paragraph(context, layout, obstacle, "INFO")
