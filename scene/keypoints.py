"""Tracked points in Blender: as empties, from empties or marker bones, and onto a new or an existing armature."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..analysis.units import METRES_PER_UNIT
from ..errors import check_choice
from ..formats.models import read_model
from ..formats.points.file import open_points
from ..keypoints import Fitted, Model, Recording
from ..keypoints import fit as fit_model
from ..keypoints.fitting.as_take import axis_named, on_scene_frames, to_take
from ..motion import quaternions as quat
from ..motion.arrays import Array
from .armature.body_model import key_armature, model_of
from .armature.building import build_armature, fit_scene
from .faults.marker_faults import find_marker_faults, repair_marker_faults
from .fcurves import versions
from .fcurves.animation import Animation, rate_of
from .fcurves.edits import Edit
from .fcurves.marker_tracks import KEYPOINT, marker_tracks

__all__ = ["find_marker_faults", "fit", "import_points", "read_markers", "repair_marker_faults"]


def import_points(
    path: str | Path,
    *,
    y_up: bool | None = None,
    unit: str = "",
    rate: float | None = None,
    warn: Callable[[str], object] = print,
) -> list[Any]:
    """Return a new empty for each point that is ever seen, keyed on those frames, in a new collection.

    The points are stood up for Blender by `y_up`, or else by the file's own up axis, which for TRC is Y. `unit` and
    `rate` stand in for the file's. What is assumed goes to `warn`.
    """
    check_choice("unit", unit or "m", list(METRES_PER_UNIT))
    source, name = open_points(Path(path)), Path(path).stem
    recording, warnings = on_scene_frames(source.recording, len(source.recording))
    warnings += source.warnings
    unit, rate, first = unit or recording.unit, rate or recording.rate, recording.first_frame
    if not unit:
        warnings.append("The file gives no unit, so its numbers are taken for metres.")
    if not rate:
        warnings.append(f"The file gives no frame rate, so it plays at the scene's {rate_of(bpy.context.scene):g}.")
    points, frames = recording.points * METRES_PER_UNIT.get(unit, 1.0), first + np.arange(len(recording), dtype=float)
    up = recording.up or ("+Y" if Path(path).suffix.lower() == ".trc" else "+Z")
    if (up := up if y_up is None else "+Y" if y_up else "+Z") != "+Z":
        points = quat.rotate(quat.between(axis_named(up), axis_named("+Z")), points)
    empties = _new_empties(name, recording.names, points, frames)
    fit_scene(rate or rate_of(bpy.context.scene), frames)
    for warning in warnings:
        warn(warning)
    return empties


def _new_empties(title: str, names: tuple[str, ...], points: Array, frames: Array) -> list[Any]:
    """Return a keyed empty for each point that is ever seen, in a new collection. A failure leaves none behind."""
    seen = np.isfinite(points[..., 0])
    spread = np.nanstd(points[np.argmax(seen.sum(1))], 0).max() if seen.any() else 0
    empties = []
    with ExitStack() as undo:
        collection = bpy.data.collections.new(title)
        undo.callback(bpy.data.collections.remove, collection)
        bpy.context.scene.collection.children.link(collection)
        for column in np.flatnonzero(seen.any(0)):
            empty = bpy.data.objects.new(names[column], None)
            action = bpy.data.actions.new(empty.name)
            undo.callback(bpy.data.batch_remove, [empty, action])
            empty.empty_display_type = "SPHERE"
            empty.empty_display_size = 0.04 * spread or 0.02
            empty[KEYPOINT] = names[column]  # Blender may have had to change the object's name
            collection.objects.link(empty)
            versions.assign_action(empty, action)
            with Edit(Animation(empty)) as edit:
                edit.write_all("location", "Keypoint", frames[seen[:, column]], points[seen[:, column], column])
            empties.append(empty)
        undo.pop_all()
    return empties


def read_markers(objects: Iterable[Any]) -> tuple[Recording, int]:
    """Return the points of animated empties, or of an armature with a bone for each marker, and their first frame."""
    names, points, first = marker_tracks(list(objects))
    return replace(Recording.of(names, points, rate=rate_of(bpy.context.scene)), first_frame=first), first


def fit(
    points: Any,
    model: Any,
    *,
    method: str = "whole",
    keypoint_map: Mapping[str, str] | None = None,
    subject: str | None = None,
    stabilize: bool = False,
) -> tuple[Any, Fitted]:
    """Fit a body to points and key it. Returns the armature and the fit.

    `points` is a file, a `Recording`, or objects as `read_markers` takes them. `model` is a built-in name, a file or a
    `Model`, for which an armature is built; or an armature, which gets a new action. `keypoint_map` then names the
    bone whose head each keypoint is, where the names differ.
    """
    stand_up = isinstance(points, str | Path | Recording)  # markers in the scene are met where they are
    warnings = []
    if isinstance(points, str | Path):
        source = open_points(Path(points))
        points, warnings = source.recording, source.warnings
    elif not isinstance(points, Recording):
        points = read_markers(points)[0]
    fitted = fit_model(points, body_of(model, keypoint_map), method=method, subject=subject, stabilize=stabilize)
    fitted.notes.extend(warnings)
    if stand_up:
        fitted, moved = on_scene_frames(fitted, len(points))
        fitted.notes.extend(moved)
    if isinstance(model, bpy.types.Object):
        key_armature(model, fitted, fitted.first_frame, stand_up)
        return model, fitted
    return build_armature(to_take(fitted, stand_up), subject or "Fitted")[0], fitted


def body_of(model: Any, keypoint_map: Mapping[str, str] | None = None) -> Model:
    """Return the model for an armature, a `Model`, a built-in name or a file."""
    if isinstance(model, bpy.types.Object):
        return model_of(model, keypoint_map or {})
    return model if isinstance(model, Model) else read_model(model)
