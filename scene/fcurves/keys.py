"""A curve's keys as one array, read and written in bulk.

Nothing here asks Blender to recalculate handles. Automatic handles depend on keys far away, so that would change the
motion outside a repair.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import Any

import numpy as np

from ...motion.arrays import Array
from ...motion.take import FRAME_TOLERANCE
from .key_memory import SELECTED, view_of

KEY = np.dtype(
    [(name, "<f4", 2) for name in ("co", "handle_left", "handle_right")]
    + [(name, "<i4") for name in ("interpolation", "type", "easing", "handle_left_type", "handle_right_type")]
    + [(name, "<f4") for name in ("back", "amplitude", "period")]
    + [(name, "?") for name in ("select_control_point", "select_left_handle", "select_right_handle")]
)
FIELDS = KEY.names or ()
_WORDS = np.dtype([(name, f"<u{KEY[name].itemsize}") for name in FIELDS])  # each field's bits as one number
_BYTES = np.dtype((np.void, KEY.itemsize))  # numpy copies these at once, but a record field by field
# The numbers behind Blender's enums, which are part of the .blend format.
CONSTANT, LINEAR, BEZIER = 0, 1, 2
KEYFRAME, GENERATED = 0, 5
FREE, AUTO_CLAMPED = 0, 4
_BLANK = np.zeros(1, KEY)
_BLANK["type"] = GENERATED
_BLANK["handle_left_type"] = _BLANK["handle_right_type"] = AUTO_CLAMPED
_BLANK["back"], _BLANK["amplitude"], _BLANK["period"] = 1.70158, 0.8, 4.1  # Blender's defaults


def read_field(curve: Any, name: str) -> Array:
    """Return one property of every key."""
    values = np.empty(len(curve.keyframe_points), KEY[name])
    curve.keyframe_points.foreach_get(name, values.reshape(-1))
    return values


def read_times_and_values(curve: Any, first: float = -np.inf, last: float = np.inf) -> Array:
    """Return the times and values (keys, 2) of a curve's keys between two times."""
    view = view_of(curve)
    points = read_field(curve, "co") if view is None else view["co"]
    if len(points) and (points[0, 0] < first or points[-1, 0] > last):
        points = points[slice(*window(points[:, 0], first, last))]
    return points.view(np.uint64).copy().view(np.float32)  # one number a key is far quicker to copy


def read_keys(curve: Any) -> Array:
    """Return all of a curve's keys as `KEY` records."""
    if (keys := read_stretch(curve, 0, len(curve.keyframe_points))) is not None:
        return keys
    keys = np.empty(len(curve.keyframe_points), _WORDS)
    for name in FIELDS:
        keys[name] = read_field(curve, name).reshape(-1).view(_WORDS[name])
    return keys.view(KEY)


def write_keys(curve: Any, keys: Array) -> None:
    """Give a curve these `KEY` records in place of all of its own."""
    points = curve.keyframe_points
    if len(points) != len(keys):
        points.clear()
        points.add(len(keys))
    if not write_stretch(curve, 0, keys):
        for name in FIELDS:
            points.foreach_set(name, keys.view(_WORDS)[name].copy().view(KEY[name].base))


def read_stretch(curve: Any, start: int, stop: int) -> Array | None:
    """Return some of a curve's keys at a cost that grows only with those, or None if that cannot be done."""
    if (view := view_of(curve)) is None:
        return None
    view = view[start:stop]
    keys = np.empty(len(view), KEY)
    for name in FIELDS:
        keys[name] = view[name] & SELECTED if name.startswith("select") else view[name]
    return keys


def write_stretch(curve: Any, start: int, keys: Array) -> bool:
    """Overwrite as many keys as are given, from `start`. Returns whether that could be done."""
    if (view := view_of(curve)) is None:
        return False
    for name in FIELDS:
        view[name][start : start + len(keys)] = keys[name]
    return True


def make_keys(times: Array, values: Array, interpolation: int = LINEAR) -> Array:
    """Return Generated keys, with handles that follow their neighbours."""
    keys = np.repeat(_BLANK.view(_BYTES), len(times)).view(KEY)
    points = np.array([times, values], np.float32)
    reach = np.array([[1 / 3], [0]], np.float32)  # of a handle from its key
    if len(keys) > 1:
        reach = np.empty_like(points)
        reach[:, 1:-1] = (points[:, 2:] - points[:, :-2]) / 2 / 3
        reach[:, 0], reach[:, -1] = (points[:, 1] - points[:, 0]) / 3, (points[:, -1] - points[:, -2]) / 3
    keys["co"], keys["handle_left"], keys["handle_right"] = points.T, (points - reach).T, (points + reach).T
    keys["interpolation"] = interpolation
    return keys


def chained(*parts: Array) -> Array:
    """Return runs of keys as one new array."""
    return np.concatenate([part.view(_BYTES) for part in parts]).view(KEY)


def window(times: Array, first: float, last: float) -> tuple[int, int]:
    """Return the start and stop of the rising times from `first` to `last`, without a pass over them."""
    return bisect_left(times, first - FRAME_TOLERANCE, key=float), bisect_left(times, last + FRAME_TOLERANCE, key=float)
