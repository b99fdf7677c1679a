"""A curve's keys as one array, read and written in bulk.

Nothing here asks Blender to recalculate handles. Automatic handles depend on keys far away, so that would change the
motion outside a repair.
"""

from __future__ import annotations

from bisect import bisect_left
from functools import cache
from operator import attrgetter
from typing import Any

import bpy
import numpy as np

from ...motion.arrays import Array
from ...motion.take import FRAME_TOLERANCE

KEY = np.dtype(
    [(name, "<f4", 2) for name in ("co", "handle_left", "handle_right")]
    + [(name, "<i4") for name in ("interpolation", "type", "easing", "handle_left_type", "handle_right_type")]
    + [(name, "<f4") for name in ("back", "amplitude", "period")]
    + [(name, "?") for name in ("select_control_point", "select_left_handle", "select_right_handle")]
)
FIELDS = KEY.names or ()
_ENUMS, _PLAIN = attrgetter(*FIELDS[3:8]), attrgetter(*FIELDS[8:])
_WORDS = np.dtype([(name, f"<u{KEY[name].itemsize}") for name in FIELDS])  # each field's bits as one number
_BYTES = np.dtype((np.void, KEY.itemsize))  # numpy copies these at once, but a record field by field
# The numbers behind Blender's enums, which are part of the .blend format.
CONSTANT, LINEAR, BEZIER = 0, 1, 2
KEYFRAME, GENERATED = 0, 5
FREE, AUTO_CLAMPED = 0, 4


def read_field(curve: Any, name: str) -> Array:
    values = np.empty(len(curve.keyframe_points), KEY[name])
    curve.keyframe_points.foreach_get(name, values.reshape(-1))
    return values


def read_keys(curve: Any) -> Array:
    keys = np.empty(len(curve.keyframe_points), _WORDS)
    for name in FIELDS:
        keys[name] = read_field(curve, name).reshape(-1).view(_WORDS[name])
    return keys.view(KEY)


def write_keys(curve: Any, keys: Array, present: Array | None = None) -> None:
    """`present` is what the curve holds now, if known: fields that already match are left alone."""
    points = curve.keyframe_points
    if len(points) != len(keys):
        points.clear()
        points.add(len(keys))
        present = None
    new, old = keys.view(_WORDS), None if present is None else present.view(_WORDS)
    for name in FIELDS:
        if old is None or (new[name] != old[name]).any():
            points.foreach_set(name, new[name].copy().view(KEY[name].base))


def read_some(curve: Any, start: int, stop: int) -> Array:
    """Key by key, which costs some ten times as much a key as reading them all."""
    records = [
        (key.co[:], key.handle_left[:], key.handle_right[:], *_enum_numbers(*_ENUMS(key)), *_PLAIN(key))
        for key in curve.keyframe_points[start:stop]
    ]
    return np.array(records, KEY)


def write_some(curve: Any, start: int, keys: Array, present: Array) -> None:
    """Key by key, over as many `present` ones."""
    points = curve.keyframe_points[start : start + len(keys)]
    for name in FIELDS:
        if (keys.view(_WORDS)[name] != present.view(_WORDS)[name]).any():
            words = {number: word for word, number in _enum(name).items()}
            for point, value in zip(points, keys[name].tolist()):
                setattr(point, name, words[value] if words else value)


@cache
def _enum(name: str) -> dict[str, int]:
    items = getattr(bpy.types.Keyframe.bl_rna.properties[name], "enum_items", ())
    return {item.identifier: item.value for item in items}


@cache
def _enum_numbers(*words: str) -> list[int]:
    return [_enum(name)[word] for name, word in zip(FIELDS[3:], words)]


def make_keys(times: Array, values: Array, interpolation: int = LINEAR) -> Array:
    blank = np.zeros(1, KEY)
    blank["interpolation"], blank["type"] = interpolation, GENERATED
    blank["handle_left_type"] = blank["handle_right_type"] = AUTO_CLAMPED
    blank["back"], blank["amplitude"], blank["period"] = 1.70158, 0.8, 4.1  # Blender's defaults
    keys = np.repeat(blank.view(_BYTES), len(times)).view(KEY)
    for axis, given in enumerate((times, values)):
        points = np.asarray(given, np.float32)
        step = np.gradient(points) / 3 if len(keys) > 1 else (1 - axis) / 3
        keys["co"][:, axis] = points
        keys["handle_left"][:, axis], keys["handle_right"][:, axis] = points - step, points + step
    return keys


def chained(*parts: Array) -> Array:
    """Runs of keys as one new array."""
    return np.concatenate([part.view(_BYTES) for part in parts]).view(KEY)


def window(times: Array, first: float, last: float) -> tuple[int, int]:
    """The start and stop of the rising times from `first` to `last`, found without a pass over them."""
    return bisect_left(times, first - FRAME_TOLERANCE, key=float), bisect_left(times, last + FRAME_TOLERANCE, key=float)
