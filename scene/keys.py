"""A curve's keys as one array, read and written in bulk.

Nothing here asks Blender to recalculate handles. Automatic handles depend on keys far away, so that would change the
motion outside a repair.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import Any

import numpy as np

from ..motion.arrays import Array
from ..motion.limits import HUGE
from ..motion.take import FRAME_TOLERANCE

KEY = np.dtype(
    [(name, "<f4", 2) for name in ("co", "handle_left", "handle_right")]
    + [(name, "<i4") for name in ("interpolation", "type", "easing", "handle_left_type", "handle_right_type")]
    + [(name, "<f4") for name in ("back", "amplitude", "period")]
    + [(name, "?") for name in ("select_control_point", "select_left_handle", "select_right_handle")]
)
FIELDS = KEY.names or ()
_WORDS = np.dtype([(name, f"<u{KEY[name].itemsize}") for name in FIELDS])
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
    keys = np.empty(len(curve.keyframe_points), KEY)
    for name in FIELDS:
        _field(keys, name)[:] = read_field(curve, name).reshape(-1).view(_WORDS[name])
    return keys


def _field(keys: Array, name: str) -> Array:
    """One field's bits as a single number for each key, which compares and copies quickly."""
    return keys.view(_WORDS)[name]


def write_keys(curve: Any, keys: Array, present: Array | None = None) -> None:
    """`present` is what the curve holds now, if known: fields that already match are left alone."""
    points = curve.keyframe_points
    if len(points) != len(keys):
        points.clear()
        points.add(len(keys))
        present = None
    for name in FIELDS:
        values = _field(keys, name).copy()
        if present is None or values.tobytes() != _field(present, name).copy().tobytes():
            points.foreach_set(name, values.view(KEY[name].base))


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


class Draft:
    """A curve's keys while they are changed. Blender takes only whole curves, so many changes share one writing."""

    def __init__(self, curve: Any) -> None:
        self.curve = curve
        self.keys = self._stored = read_keys(curve)
        self.sound = all((np.abs(self.keys[name]) < HUGE).all() for name in ("handle_left", "handle_right"))

    def replace(self, start: int, stop: int, keys: Array) -> None:
        if self.keys is self._stored or len(keys) != stop - start:
            self.keys = chained(self.keys[:start], keys, self.keys[stop:])
        else:
            self.keys[start:stop] = keys

    def store(self) -> None:
        if self.keys is not self._stored:
            write_keys(self.curve, self.keys, self._stored)
            self._stored = self.keys

    def evaluate(self, time: float) -> float:
        start, stop = window(self.keys["co"][:, 0], time, time)
        if start < stop and not len(self.curve.modifiers):
            return float(self.keys["co"][start, 1])
        self.store()
        return float(self.curve.evaluate(time))
