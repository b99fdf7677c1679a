"""The operators of the Retarget panel."""

from typing import Any

import bpy
from bpy.props import StringProperty
from bpy_extras.io_utils import ExportHelper, ImportHelper

from ..common.wording import count
from ..errors import BonesetterError
from ..retarget import BoneMap, UnmatchedSkeleton
from ..retarget.parts import OTHER
from ..scene import retargeting
from ..scene.stored.retarget_map import has_map, store_map, stored_map
from .base import Verb


class OnTwoArmatures(Verb):
    @classmethod
    def require(cls, context: Any) -> None:
        settings = context.scene.bonesetter_retarget
        if settings.source is None or settings.target is None:
            raise BonesetterError("Choose the armature that has the take, and the character.")
        if settings.source == settings.target:
            raise BonesetterError("The source and the target are the same armature.")


class OnMap(OnTwoArmatures):
    @classmethod
    def require(cls, context: Any) -> None:
        super().require(context)
        if not has_map(context.scene.bonesetter_retarget):
            raise BonesetterError("There is no map yet.")


class BONESETTER_OT_retarget(OnTwoArmatures, bpy.types.Operator):
    """Give the target a new action in which it performs the source's take, with its feet and hands kept in contact"""

    bl_idname = "bonesetter.retarget"
    bl_label = "Retarget"

    def run(self, context: Any) -> str:
        settings = context.scene.bonesetter_retarget
        given = stored_map(settings) if has_map(settings) else None
        result = retargeting.retarget(settings.source, settings.target, given)
        if given is None:
            store_map(settings, result.bone_map)
        for warning in result.warnings:
            self.report({"WARNING"}, warning)
        return f"Made the action {result.action.name!r}"


class BONESETTER_OT_find_map(OnTwoArmatures, bpy.types.Operator):
    """Match the two armatures' bones by their shapes, and show the map for you to check"""

    bl_idname = "bonesetter.find_map"
    bl_label = "Find Map"

    def run(self, context: Any) -> str:
        settings = context.scene.bonesetter_retarget
        try:
            bone_map = retargeting.find_map(settings.source, settings.target)
        except UnmatchedSkeleton as error:
            store_map(settings, BoneMap((), (f"{error} If it has them, fill in the map by hand.",)))
            self.report({"WARNING"}, str(error))
            return ""
        store_map(settings, bone_map)
        matched = sum(bool(match.source and match.target) for match in bone_map.matches)
        return f"Matched {count(matched, 'part')}, with {count(len(bone_map.doubts), 'doubt')}"


class BONESETTER_OT_swap_map_sides(OnMap, bpy.types.Operator):
    """Exchange the target's left and right, for a character that ends up facing backwards"""

    bl_idname = "bonesetter.swap_map_sides"
    bl_label = "Swap Sides"

    def run(self, context: Any) -> str:
        settings = context.scene.bonesetter_retarget
        store_map(settings, stored_map(settings).with_sides_swapped())
        return "Exchanged the target's left and right"


class BONESETTER_OT_add_map_row(OnMap, bpy.types.Operator):
    """Add a row for a further pair of bones, such as a jaw or a prop"""

    bl_idname = "bonesetter.add_map_row"
    bl_label = "Add Row"

    def run(self, context: Any) -> str:
        settings = context.scene.bonesetter_retarget
        settings.matches.add().part = OTHER
        settings.active = len(settings.matches) - 1
        return ""


class BONESETTER_OT_save_map(OnMap, bpy.types.Operator, ExportHelper):
    """Save the map as a file, for another scene or the command line"""

    bl_idname = "bonesetter.save_map"
    bl_label = "Save Map"
    bl_options = {"REGISTER"}
    filename_ext = ".json"

    filter_glob: StringProperty(default="*.json", options={"HIDDEN"})

    def run(self, context: Any) -> str:
        retargeting.save_map(bpy.path.abspath(self.filepath), stored_map(context.scene.bonesetter_retarget))
        return "Saved the map"


class BONESETTER_OT_load_map(OnTwoArmatures, bpy.types.Operator, ImportHelper):
    """Load a map that was saved before"""

    bl_idname = "bonesetter.load_map"
    bl_label = "Load Map"

    filter_glob: StringProperty(default="*.json", options={"HIDDEN"})

    def run(self, context: Any) -> str:
        store_map(context.scene.bonesetter_retarget, retargeting.load_map(bpy.path.abspath(self.filepath)))
        return "Loaded the map"
