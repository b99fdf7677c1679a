from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from ..scene import import_bvh
from ..wording import count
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
        gaps = len(armature.bonesetter.faults)
        return f"Imported {armature.name!r}" + (f", with {count(gaps, 'gap')} listed for review" if gaps else "")
