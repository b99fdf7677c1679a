"""The operators that bring in tracked points and fit a body to them."""

from typing import Any

import bpy
import numpy as np
from bpy.props import EnumProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from ..errors import BonesetterError
from ..keypoints.recording import plain
from ..scene import keypoints
from ..scene.markers import marker_names
from ..scene.stored.records import VERSION, record_of
from ..wording import count, rough
from .base import Verb


def markers(context: Any) -> list[Any]:
    settings = context.scene.bonesetter
    chosen = [obj for obj in context.view_layer.objects.selected if obj.type in ("EMPTY", "ARMATURE")]
    chosen = [obj for obj in chosen if obj.type == "EMPTY"] or [obj for obj in chosen if obj != settings.armature]
    if not chosen:
        raise BonesetterError("Select the keypoints first: animated empties, or an armature of marker bones.")
    return chosen


class BONESETTER_OT_import_keypoints(Verb, bpy.types.Operator, ImportHelper):
    """Import tracked points (.csv, .trc, .npy, .npz, .c3d) as animated empties, and select them"""

    bl_idname = "bonesetter.import_keypoints"
    bl_label = "Import Keypoints"

    filter_glob: StringProperty(default="*.csv;*.trc;*.npy;*.npz;*.c3d", options={"HIDDEN"})
    up: EnumProperty(
        name="Up Axis",
        description="Which axis points up in the file",
        items=[("AUTO", "By Format", "Y for TRC, and Z for the rest"), ("Y", "Y", "Y is up"), ("Z", "Z", "Z is up")],
    )

    @classmethod
    def require(cls, context: Any) -> None:
        """An empty scene will do."""

    def run(self, context: Any) -> str:
        y_up = {"Y": True, "Z": False}.get(self.up)
        empties = set(keypoints.import_points(bpy.path.abspath(self.filepath), y_up=y_up))
        for obj in context.view_layer.objects:
            obj.select_set(obj in empties)
        return f"Imported {count(len(empties), 'keypoint')}"


class OnMarkers(Verb):
    @classmethod
    def require(cls, context: Any) -> None:
        markers(context)
        if context.scene.bonesetter.body == "ARMATURE" and context.scene.bonesetter.armature is None:
            raise BonesetterError("Choose the armature to key.")


class BONESETTER_OT_map_keypoints(OnMarkers, bpy.types.Operator):
    """List the selected keypoints, so that you can choose the bone whose head each one is"""

    bl_idname = "bonesetter.map_keypoints"
    bl_label = "Map Keypoints"

    def run(self, context: Any) -> str:
        if (armature := context.scene.bonesetter.armature) is None:
            raise BonesetterError("Choose the armature to key.")
        record, bones = record_of(armature), {plain(bone.name): bone.name for bone in armature.data.bones}
        listed, record.version = {row.keypoint for row in record.pairings}, VERSION
        for name in (name for name in marker_names(markers(context)) if name not in listed):
            row = record.pairings.add()
            row.keypoint, row.bone = name, bones.get(plain(name), "")
        return (
            f"{sum(bool(row.bone) for row in record.pairings)} of {count(len(record.pairings), 'keypoint')} have a bone"
        )


class BONESETTER_OT_fit_keypoints(OnMarkers, bpy.types.Operator):
    """Fill the gaps in the selected keypoints, fit the body to them, and key it"""

    bl_idname = "bonesetter.fit_keypoints"
    bl_label = "Fit Armature"

    def run(self, context: Any) -> str:
        settings = context.scene.bonesetter
        model = {"FILE": bpy.path.abspath(settings.model_file), "ARMATURE": settings.armature}.get(
            settings.body, settings.body
        )
        rows = settings.armature.bonesetter.pairings if settings.body == "ARMATURE" else []
        pairs = {row.keypoint: row.bone for row in rows if row.bone}
        armature, fitted = keypoints.fit(markers(context), model, method=settings.method, keypoint_map=pairs)
        for note in fitted.notes:
            self.report({"WARNING"}, note)
        distance = rough(float(np.nanmean(fitted.residuals)))
        return f"Keyed {armature.name!r}, at a mean distance of {distance} from the keypoints"
