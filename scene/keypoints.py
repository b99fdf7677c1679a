"""Tracked points in Blender: as empties, from empties or marker bones, and onto a new or an existing armature."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..formats.models import read_model
from ..formats.points import read_points
from ..keypoints import Fitted, Model, Recording
from ..keypoints import fit as fit_model
from ..keypoints.posing import METRES, to_take
from ..motion import quaternions as quat
from ..motion.take import Y_UP_TO_Z_UP
from . import versions
from .armature.building import build_armature, fit_scene
from .armature_model import key_armature, model_of
from .fcurves.animation import Animation, rate_of
from .fcurves.edits import Edit
from .markers import KEYPOINT, marker_tracks

__all__ = ["fit", "import_points", "read_markers"]


def import_points(path: str | Path, *, y_up: bool | None = None) -> list[Any]:
    """One empty for each point that is ever seen, in a new collection, keyed only where it was seen.

    With `y_up` the points are stood up for Blender. By default only TRC is, whose convention that is.
    """
    recording, name = read_points(path), Path(path).stem
    collection = bpy.data.collections.new(name)
    bpy.context.scene.collection.children.link(collection)
    points, frames = recording.points * METRES.get(recording.unit, 1.0), np.arange(1.0, len(recording) + 1)
    if Path(path).suffix.lower() == ".trc" if y_up is None else y_up:
        points = quat.rotate(Y_UP_TO_Z_UP, points)
    seen = recording.confidence > 0
    spread = np.nanstd(points[np.argmax(seen.sum(1))], 0).max() if seen.any() else 0
    empties = []
    for column in np.flatnonzero(seen.any(0)):
        empties.append(empty := bpy.data.objects.new(recording.names[column], None))
        empty.empty_display_type, empty.empty_display_size = "SPHERE", 0.04 * spread or 0.02
        empty[KEYPOINT] = recording.names[column]  # Blender may have had to change the object's name
        collection.objects.link(empty)
        versions.assign_action(empty, bpy.data.actions.new(empty.name))
        with Edit(Animation(empty)) as edit:
            edit.write_all("location", "Keypoint", frames[seen[:, column]], points[seen[:, column], column])
    fit_scene(recording.rate or rate_of(bpy.context.scene), frames)
    return empties


def read_markers(objects: Iterable[Any]) -> tuple[Recording, int]:
    """The points of animated empties, or of an armature with a bone for each marker, and their first frame."""
    names, points, first = marker_tracks(list(objects))
    return Recording.of(names, points, rate=rate_of(bpy.context.scene)), first


def fit(
    points: Any, model: Any, *, method: str = "whole", keypoint_map: Mapping[str, str] | None = None
) -> tuple[Any, Fitted]:
    """Fit a body to points and key it. Returns the armature and the fit.

    `points` is a file, a `Recording`, or objects as `read_markers` takes them. `model` is a built-in name, a file or a
    `Model`, for which an armature is built; or an armature, which gets a new action. `keypoint_map` then names the
    bone whose head each keypoint is, where the names differ.
    """
    first, stand_up = 1, isinstance(points, str | Path | Recording)  # markers in the scene are met where they are
    if isinstance(points, str | Path):
        points = read_points(points)
    elif not isinstance(points, Recording):
        points, first = read_markers(points)
    if isinstance(model, bpy.types.Object):
        fitted = fit_model(points, model_of(model, keypoint_map or {}), method=method)
        key_armature(model, fitted, first, stand_up)
        return model, fitted
    fitted = fit_model(points, model if isinstance(model, Model) else read_model(model), method=method)
    take = to_take(fitted, stand_up)
    return build_armature(replace(take, frames=take.frames + first - 1), "Fitted")[0], fitted
