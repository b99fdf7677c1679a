"""The operators that bring a BVH take in and send it out."""

from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, StringProperty
from bpy_extras.io_utils import ExportHelper, ImportHelper

from ..common.wording import count
from ..scene import export_bvh, import_bvh
from ..scene.armature.selection import armature_of
from .base import Verb


class BONESETTER_OT_import_bvh(Verb, bpy.types.Operator, ImportHelper):
    """Import a BVH take at its own rate and length, and list its missing values as faults"""

    bl_idname = "bonesetter.import_bvh"
    bl_label = "Import BVH"

    filter_glob: StringProperty(default="*.bvh", options={"HIDDEN"})
    scale: FloatProperty(name="Scale", description="0.01 turns centimetres into metres", default=1.0, min=1e-6, max=1e6)
    y_up: BoolProperty(name="Y Is Up", description="Stand the take up, as most BVH files need", default=True)

    @classmethod
    def require(cls, context: Any) -> None:
        """An empty scene will do."""

    def run(self, context: Any) -> str:
        armature, warnings = import_bvh(bpy.path.abspath(self.filepath), scale=self.scale, y_up=self.y_up)
        for warning in warnings:
            self.report({"WARNING"}, warning)
        _bring_into_view(context)
        gaps = len(armature.bonesetter.faults)
        return f"Imported {armature.name!r}" + (f", with {count(gaps, 'gap')} listed for review" if gaps else "")


class BONESETTER_OT_export_bvh(Verb, bpy.types.Operator, ExportHelper):
    """Save the armature's whole take as BVH, at its own rate"""

    bl_idname = "bonesetter.export_bvh"
    bl_label = "Export BVH"
    bl_options = {"PRESET"}
    filename_ext = ".bvh"

    filter_glob: StringProperty(default="*.bvh", options={"HIDDEN"})
    scale: FloatProperty(name="Scale", description="100 turns metres into centimetres", default=1.0, min=1e-6, max=1e6)
    y_up: BoolProperty(name="Y Is Up", description="As most programs that read BVH expect", default=True)

    def invoke(self, context: Any, event: Any) -> set[Any]:
        self.filepath: str = self.filepath or f"{bpy.path.clean_name(armature_of(context).name)}_clean.bvh"
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Any) -> str:
        export_bvh(armature := armature_of(context), bpy.path.abspath(self.filepath), scale=self.scale, y_up=self.y_up)
        return f"Exported {armature.name!r}"


def _bring_into_view(context: Any) -> None:
    """A take in centimetres, or one that starts far from the origin, would seem not to have arrived."""
    views: dict[str, Any] = {
        "VIEW_3D": bpy.ops.view3d.view_selected,
        "DOPESHEET_EDITOR": bpy.ops.anim.scene_range_frame,
    }
    for area in [] if bpy.app.background or context.screen is None else context.screen.areas:
        if area.type in views:
            with context.temp_override(area=area, region=next(r for r in area.regions if r.type == "WINDOW")):
                if views[area.type].poll():
                    views[area.type]()
            if area.type == "VIEW_3D":
                space = area.spaces.active
                space.clip_end = max(space.clip_end, 50 * max(context.view_layer.objects.active.dimensions))
