"""The operators that bring a take in, and send it out as BVH."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty
from bpy_extras.io_utils import ExportHelper, ImportHelper

from ..common.wording import count, listing
from ..formats.smpl.tracks import AXES
from ..scene import export_bvh, import_bvh, import_take
from ..scene.armature.selection import armature_of
from ..scene.files.importing import IMPORTED
from .base import Verb
from .tools import OverClipRange

_UNITS = {"m": "Metres", "cm": "Centimetres", "mm": "Millimetres", "in": "Inches"}


class BONESETTER_OT_import_take(Verb, bpy.types.Operator, ImportHelper):
    """Import a BVH take, or what a video or text-to-motion tool wrote, upright and in metres, and list its gaps"""

    bl_idname = "bonesetter.import_take"
    bl_label = "Import Take"

    filter_glob: StringProperty(default=";".join(f"*{suffix}" for suffix in IMPORTED), options={"HIDDEN"})
    rate: FloatProperty(
        name="Rate",
        description="Frames a second. At 0 it is the file's, or the usual one for its kind",
        min=0,
        max=1e5,
        soft_max=240,
    )
    unit: EnumProperty(
        name="Unit",
        description="The unit of the file's lengths",
        items=[
            ("AUTO", "Automatic", "Guess it from the size of the body"),
            *((unit, name, f"The file's lengths are in {name.lower()}") for unit, name in _UNITS.items()),
        ],
    )
    up: EnumProperty(
        name="Up",
        description="The axis that points up in the file",
        items=[
            ("AUTO", "Automatic", "The usual one for this kind of file"),
            *((axis, axis, f"{axis} points up in the file") for axis in AXES),
        ],
    )
    # Not a FILE_PATH, whose button cannot open a second file browser from inside this one.
    body_model: StringProperty(
        name="SMPL Model",
        description="The path of your own SMPL model (.npz or .pkl), for exact joints in place of an adult's",
    )

    @classmethod
    def require(cls, context: Any) -> None:
        """Require nothing: an import works in an empty scene."""

    def run(self, context: Any) -> str:
        armatures, warnings = import_take(
            bpy.path.abspath(self.filepath),
            rate=self.rate or None,
            unit=None if self.unit == "AUTO" else self.unit,
            up=None if self.up == "AUTO" else self.up,
            body_model=bpy.path.abspath(self.body_model) if self.body_model else None,
        )
        return _announce(self, context, armatures, warnings)


class BONESETTER_OT_import_bvh(Verb, bpy.types.Operator, ImportHelper):
    """Import a BVH take at its own rate and length, and list its missing values as faults"""

    bl_idname = "bonesetter.import_bvh"
    bl_label = "Import BVH"

    filter_glob: StringProperty(default="*.bvh", options={"HIDDEN"})
    scale: FloatProperty(name="Scale", description="0.01 turns centimetres into metres", default=1.0, min=1e-6, max=1e6)
    y_up: BoolProperty(name="Y Is Up", description="Stand the take up, as most BVH files need", default=True)

    @classmethod
    def require(cls, context: Any) -> None:
        """Require nothing: an import works in an empty scene."""

    def run(self, context: Any) -> str:
        armature, warnings = import_bvh(bpy.path.abspath(self.filepath), scale=self.scale, y_up=self.y_up)
        return _announce(self, context, [armature], warnings)


class BONESETTER_OT_export_bvh(OverClipRange, bpy.types.Operator, ExportHelper):
    """Save the armature's take as BVH, in the scene's range and at its own rate"""

    bl_idname = "bonesetter.export_bvh"
    bl_label = "Export BVH"
    bl_options = {"PRESET"}
    filename_ext = ".bvh"

    filter_glob: StringProperty(default="*.bvh", options={"HIDDEN"})
    scale: FloatProperty(name="Scale", description="100 turns metres into centimetres", default=1.0, min=1e-6, max=1e6)
    y_up: BoolProperty(name="Y Is Up", description="As most programs that read BVH expect", default=True)

    def invoke(self, context: Any, event: Any) -> set[Any]:
        self.fill_defaults(context)
        self.filepath: str = self.filepath or f"{bpy.path.clean_name(armature_of(context).name)}_clean.bvh"
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Any) -> str:
        armature, frames = armature_of(context), {"frame_start": self.frame_start, "frame_end": self.frame_end}
        export_bvh(armature, bpy.path.abspath(self.filepath), scale=self.scale, y_up=self.y_up, **frames)
        return f"Exported {armature.name!r}"


def _announce(operator: Any, context: Any, armatures: list[Any], warnings: list[str]) -> str:
    """Report an import's warnings, show its armatures, and return the sentence for the status bar."""
    for warning in warnings:
        operator.report({"WARNING"}, warning)
    for armature in armatures:
        armature.select_set(True)
    _bring_into_view(context)
    gaps = sum(len(armature.bonesetter.faults) for armature in armatures)
    imported = f"Imported {listing([repr(armature.name) for armature in armatures], 3)}"
    return f"{imported}, with {count(gaps, 'gap')} listed for review" if gaps else imported


def _bring_into_view(context: Any) -> None:
    """Frame the selection and the scene's range, or a take far from the origin would seem not to have arrived."""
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
