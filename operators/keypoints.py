"""The operators that bring in tracked points and fit a body to them."""

from functools import partial
from typing import Any

import bpy
import numpy as np
from bpy.props import EnumProperty, FloatProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from ..analysis.units import METRES_PER_UNIT
from ..common.wording import count, listing, rough
from ..errors import BonesetterError
from ..formats.points.file import POINTS
from ..keypoints.recording import plain
from ..keypoints.subjects import subjects_of
from ..scene import keypoints
from ..scene.fcurves.marker_tracks import marker_names
from ..scene.stored.records import VERSION, record_of
from .base import Verb


def markers(context: Any) -> list[Any]:
    """Return the selected empties, or else the selected armatures of marker bones."""
    settings = context.scene.bonesetter
    chosen = [obj for obj in context.view_layer.objects.selected if obj.type in ("EMPTY", "ARMATURE")]
    chosen = [obj for obj in chosen if obj.type == "EMPTY"] or [obj for obj in chosen if obj != settings.armature]
    if not chosen:
        raise BonesetterError("Select the keypoints first: animated empties, or an armature of marker bones.")
    return chosen


class BONESETTER_OT_import_keypoints(Verb, bpy.types.Operator, ImportHelper):
    """Import tracked points (.csv, .tsv, .trc, .npy, .npz, .c3d) as animated empties, and select them"""

    bl_idname = "bonesetter.import_keypoints"
    bl_label = "Import Keypoints"

    filter_glob: StringProperty(default=";".join(f"*{suffix}" for suffix in POINTS), options={"HIDDEN"})
    up: EnumProperty(
        name="Up Axis",
        description="Which axis points up in the file",
        items=[
            ("AUTO", "From File", "The file's own; else Y for TRC, and Z for the rest"),
            ("Y", "Y", "Y is up"),
            ("Z", "Z", "Z is up"),
        ],
    )
    unit: EnumProperty(
        name="Unit",
        description="The unit of the file's numbers",
        items=[
            ("AUTO", "From File", "The file's own, or else metres, with a warning"),
            *((unit, unit, f"The numbers are in {unit}") for unit in METRES_PER_UNIT),
        ],
    )
    rate: FloatProperty(
        name="Frame Rate", description="Frames a second. At 0, the file's own or else the scene's", min=0, max=10000
    )

    @classmethod
    def require(cls, context: Any) -> None:
        """Require nothing: an import works in an empty scene."""

    def run(self, context: Any) -> str:
        y_up = {"Y": True, "Z": False}.get(self.up)
        path, unit, warn = (
            bpy.path.abspath(self.filepath),
            self.unit.replace("AUTO", ""),
            partial(self.report, {"WARNING"}),
        )
        empties = set(keypoints.import_points(path, y_up=y_up, unit=unit, rate=self.rate or None, warn=warn))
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
    """Fit the body to the selected keypoints, through their gaps, and key it. Each subject gets an armature"""

    bl_idname = "bonesetter.fit_keypoints"
    bl_label = "Fit Armature"

    def run(self, context: Any) -> str:
        settings = context.scene.bonesetter
        model = {"FILE": bpy.path.abspath(settings.model_file), "ARMATURE": settings.armature}.get(
            settings.body, settings.body
        )
        rows = settings.armature.bonesetter.pairings if settings.body == "ARMATURE" else []
        pairs = {row.keypoint: row.bone for row in rows if row.bone}
        chosen, stabilize = markers(context), context.scene.bonesetter_markers.stabilize
        subjects = subjects_of(marker_names(chosen), keypoints.body_of(model, pairs))
        if len(subjects) > 1 and settings.body == "ARMATURE":
            raise BonesetterError(f"The keypoints are of {listing(subjects)}: select only one subject's.")
        results, built = [], set(bpy.data.objects)
        try:
            for subject in subjects if len(subjects) > 1 else [None]:
                options = {"method": settings.method, "keypoint_map": pairs, "subject": subject, "stabilize": stabilize}
                results.append(keypoints.fit(chosen, model, **options))
        except BonesetterError:
            bpy.data.batch_remove(set(bpy.data.objects) - built)
            raise
        for note in dict.fromkeys(note for _, fitted in results for note in fitted.notes):
            self.report({"WARNING"}, note)
        distance = rough(float(np.mean([np.nanmean(fitted.residuals) for _, fitted in results])))
        names = listing([repr(armature.name) for armature, _ in results])
        return f"Keyed {names}, at a mean distance of {distance} from the keypoints"
