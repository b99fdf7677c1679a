"""The Clip panel: from a clean take to a file for a game."""

from __future__ import annotations

from typing import Any

import bpy

from ..scene.armature.selection import armature_of
from ..scene.clips.looping import listed_loops
from .panels import WithTake


class BONESETTER_UL_loops(bpy.types.UIList):
    def draw_item(
        self, context: Any, layout: Any, data: Any, item: Any, icon: Any, owner: Any, active: Any, index: int
    ) -> None:
        split = layout.split(factor=0.45)
        split.label(text=f"{item.first:.0f} to {item.last:.0f}", translate=False)
        row = split.row(align=True)
        row.label(text=f"{item.mismatch:.1%} apart", translate=False)
        row.operator("bonesetter.play_loop", text="", icon="PLAY", emboss=False).index = index

    def draw_filter(self, context: Any, layout: Any) -> None:
        """Draw nothing: the list is short, and in order already."""


class BONESETTER_PT_clip(WithTake, bpy.types.Panel):
    bl_label = "Clip"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        scene, settings = context.scene, context.scene.bonesetter.clip
        column = layout.column(align=True)
        row = column.row(align=True)
        row.prop(scene, "use_preview_range", text="", toggle=True)
        row.prop(scene, "frame_preview_start" if scene.use_preview_range else "frame_start", text="Start")
        row.prop(scene, "frame_preview_end" if scene.use_preview_range else "frame_end", text="End")
        _buttons(column, "trim", "close_loop")
        self.draw_loops(armature_of(context), settings)
        column = layout.column(align=True)
        _buttons(column, "root_motion", "in_place")
        _buttons(column, "mirror", "straighten")
        column = layout.column(align=True)
        row = column.row(align=True)
        row.prop(settings, "fps")
        row.operator("bonesetter.resample").fps = settings.fps
        row = column.row(align=True)
        row.prop(settings, "tolerance", text="")
        row.operator("bonesetter.reduce_keys")
        self.draw_join(settings)
        _buttons(layout, "export_fbx", "export_gltf")

    def draw_loops(self, armature: Any, settings: Any) -> None:
        column = self.layout.column(align=True)
        column.operator("bonesetter.find_loops", icon="VIEWZOOM")
        if not listed_loops(armature):
            return
        record = armature.bonesetter.clip
        column.template_list("BONESETTER_UL_loops", "", record, "loops", record, "active_loop", rows=3, maxrows=4)
        row = column.row(align=True)
        row.prop(settings, "straight", toggle=True)
        row.operator("bonesetter.use_loop")

    def draw_join(self, settings: Any) -> None:
        column = self.layout.column(align=True)
        if settings.next_action or not settings.next_armature:
            column.prop(settings, "next_action", text="", placeholder="Next action")
        if not settings.next_action:
            column.prop(settings, "next_armature", text="", placeholder="Or another armature")
        row = column.row(align=True)
        row.prop(settings, "gap", text="Gap" if settings.gap else "Auto Gap")
        row.operator("bonesetter.join")


def _buttons(layout: Any, *names: str) -> None:
    row = layout.row(align=True)
    for name in names:
        row.operator(f"bonesetter.{name}")
