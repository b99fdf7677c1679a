"""Cut or resample all the curves of a take, whatever they animate, and fit the scene to the result."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...motion.arrays import Array
from ...motion.take import FRAME_TOLERANCE
from ..fcurves.actions import actions_of, animated_objects
from ..fcurves.animation import Animation, scene_of
from ..fcurves.edits import Edit
from ..fcurves.keys import CONSTANT, FREE, chained, make_keys, read_keys, window
from ..stored import journal
from .undo import set_range


def cut_curves(edit: Edit, times: Array) -> None:
    """Drop all keys outside the first and last of these action times. Those between stay as they are.

    Where a curve has no key on an end, it gets one on each of the times from there to its nearest key.
    """
    for (path, index), curve in _playing(edit.animation):
        keys = read_keys(curve)
        start, stop = window(keys["co"][:, 0], times[0], times[-1])
        if start == 0 and stop == len(keys) and not len(curve.sampled_points):
            continue
        inside = chained(keys[start:stop])
        before, after = times, times[:0]
        if len(inside):
            # Automatic handles would follow the new neighbours, and bend the curve.
            inside["handle_left_type"][[0, -1]] = inside["handle_right_type"][[0, -1]] = FREE
            before = times[times < inside["co"][0, 0] - FRAME_TOLERANCE]
            after = times[times > inside["co"][-1, 0] + FRAME_TOLERANCE]
        parts = _sampled(curve, before, before), inside, _sampled(curve, after, after)
        edit.replace_curve(path, index, _group(curve), chained(*parts))


def resample_curves(edit: Edit, old: Array, new: Array) -> None:
    """Key every curve on the `new` action times, with what it played on the `old` ones."""
    for (path, index), curve in _playing(edit.animation):
        edit.replace_curve(path, index, _group(curve), _sampled(curve, old, new))


def lengthen_strips(animation: Animation, time: float) -> None:
    """Let the take's NLA strips, if it has any, play on to this action time."""
    data, stack = animation.owner.animation_data, animation.stack
    for strip in (stack.take, stack.layer):
        if strip is not None and strip != data and strip.action_frame_end < time:
            strip.action_frame_end = time


def has_own_time(armature: Any) -> bool:
    """Return whether the take's keys can be moved in time with no layer or shape key of the character left behind."""
    stack = Animation(armature).stack
    wants_layer = journal.is_kept(armature) and armature.bonesetter.on_layer
    shapes = [child.data.shape_keys for child in armature.children_recursive if child.type == "MESH"]
    faces = [keys.animation_data for keys in shapes if keys is not None and keys.animation_data]
    is_alone = stack.take == armature.animation_data and not stack.below and not stack.take.use_tweak_mode
    return is_alone and not wants_layer and not any(data.action for data in faces)


def is_only_take(armature: Any) -> bool:
    """Return whether the scene's rate can change with no other action of the armature, or object, changing speed."""
    return len(actions_of(armature)) < 2 and animated_objects(scene_of(armature)) == [armature]


def fit_scene_to(armature: Any, frames: Array) -> None:
    """Make the scene play these frames."""
    scene = scene_of(armature)
    set_range(scene, math.floor(frames[0] + FRAME_TOLERANCE), math.ceil(frames[-1] - FRAME_TOLERANCE))
    scene.use_preview_range = False
    if not frames[0] <= scene.frame_current <= frames[-1]:
        scene.frame_set(scene.frame_start)


def _playing(animation: Animation) -> list[tuple[tuple[str, int], Any]]:
    return [(key, curve) for key, curve in animation.curves.items() if animation.playing(*key)]


def _group(curve: Any) -> str:
    return curve.group.name if curve.group else "Other"


def _sampled(curve: Any, old: Array, new: Array) -> Array:
    """Return keys on the `new` times with the curve's values on the `old`. A flat stretch gets only its two ends."""
    values = np.array([curve.evaluate(time) for time in old.tolist()])
    rows = [0, -1] if len(values) > 2 and (values == values[0]).all() else slice(None)
    keys = make_keys(new[rows], values[rows]) if len(values) else read_keys(curve)[:0]
    if len(curve.keyframe_points) and curve.keyframe_points[0].interpolation == "CONSTANT":
        keys["interpolation"] = CONSTANT
    return keys
