"""A curve's keys as one array, read and written in bulk.

Nothing here asks Blender to recalculate handles. Automatic handles depend on keys far away, so that would change the
motion outside a repair.
"""

from __future__ import annotations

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
Steps = tuple[float, float]  # the distance to the next sample before and after; 0 at an end of the take
FIELDS = KEY.names or ()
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
        keys[name] = read_field(curve, name)
    return keys


def write_keys(curve: Any, keys: Array, present: Array | None = None) -> None:
    """`present` is what the curve holds now, if known: fields that already match are left alone."""
    points = curve.keyframe_points
    if len(points) != len(keys):
        points.clear()
        points.add(len(keys))
        present = None
    for name in FIELDS:
        if present is None or keys[name].tobytes() != present[name].tobytes():
            points.foreach_set(name, np.ascontiguousarray(keys[name]).reshape(-1))


def make_keys(times: Array, values: Array, interpolation: int = LINEAR) -> Array:
    keys = np.zeros(len(times), KEY)
    keys["co"] = np.column_stack([times, values])
    keys["interpolation"], keys["type"] = interpolation, GENERATED
    keys["handle_left_type"] = keys["handle_right_type"] = AUTO_CLAMPED
    keys["back"], keys["amplitude"], keys["period"] = 1.70158, 0.8, 4.1  # Blender's defaults
    step = np.gradient(keys["co"], axis=0) / 3 if len(keys) > 1 else np.array([1 / 3, 0])
    keys["handle_left"], keys["handle_right"] = keys["co"] - step, keys["co"] + step
    return keys


def splice(curve: Any, keys: Array, times: Array, values: Array, steps: Steps, rest: float, cut: bool) -> Array:
    """The keys with new values at `times`, and the same motion as before from one step outside them.

    `rest` is the property's value when the curve has no keys. With `cut`, the last new key holds until the next
    key, which spells a like rotation with other numbers, so that nothing spins between them.
    """
    keys = _without_nonsense(keys, times)
    if not len(keys):
        keys = make_keys(times[:1], np.array([rest]))
    for step, inner in ((-steps[0], times[0]), (steps[1], times[-1])):
        if step:
            keys = _guarded(curve, keys, inner + step, inner)
    start, stop = np.searchsorted(keys["co"][:, 0], [times[0] - FRAME_TOLERANCE, times[-1] + FRAME_TOLERANCE])
    before, inside, after = keys[:start], keys[start:stop], keys[stop:]
    if len(inside) == len(times) and np.abs(inside["co"][:, 0] - times).max() < FRAME_TOLERANCE:
        times = inside["co"][:, 0]
    style = keys["interpolation"][max(start - 1, 0)]
    points = np.vstack([before["co"][-1:], np.column_stack([times, values]), after["co"][:1]])
    points[:, 1] = np.where(np.isfinite(points[:, 1]), points[:, 1], np.interp(points[:, 0], times, values))
    if cut:
        points[-1, 1] = values[-1]
    new = make_keys(points[:, 0], points[:, 1], style if style in (CONSTANT, BEZIER) else LINEAR)
    new = new[min(len(before), 1) :][: len(times)]
    if cut:
        new["interpolation"][-1] = CONSTANT
    if len(inside) == len(new):
        for name in FIELDS[-3:]:
            new[name] = inside[name]
    return np.concatenate([before, new, after])


def _without_nonsense(keys: Array, times: Array) -> Array:
    """A copy without the NaN and huge keys among `times`, and with the handles that they spread to made good."""
    frames, sound = keys["co"][:, 0], np.abs(keys["co"][:, 1]) < HUGE
    kept = sound | (frames < times[0] - FRAME_TOLERANCE) | (frames > times[-1] + FRAME_TOLERANCE)
    keys, sound = keys[kept], sound[kept]
    for name in ("handle_left", "handle_right"):
        if (spoiled := sound & ~(np.abs(keys[name]) < HUGE).all(1)).any():
            keys[name][spoiled] = make_keys(*keys["co"][sound].T)[name][spoiled[sound]]
    return keys


def _guarded(curve: Any, keys: Array, edge: float, inner: float) -> Array:
    """The same curve, with a key at `edge` unless one already lies from there up to `inner`, or none is needed."""
    times = keys["co"][:, 0]
    outward = np.sign(edge - inner)
    beyond = (times - inner) * outward
    if ((beyond > FRAME_TOLERANCE) & (beyond < abs(edge - inner) + FRAME_TOLERANCE)).any():
        return keys
    index = int(np.searchsorted(times, edge))
    if index in (0, len(keys)):
        return np.insert(keys, index, make_keys(np.array([edge]), np.array([_extended(curve, keys, index, edge)])))
    left, right = keys[index - 1 : index], keys[index : index + 1]
    style = int(left["interpolation"][0])
    if style == BEZIER:
        return np.insert(keys, index, _split_bezier(left, right, edge))
    if style in (CONSTANT, LINEAR):
        value = left["co"][0, 1] if style == CONSTANT else np.interp(edge, times, keys["co"][:, 1])
        return np.insert(keys, index, make_keys(np.array([edge]), np.array([value]), style))
    # An easing cannot be cut in two, so it is traced.
    traced = np.union1d(
        np.linspace(times[index - 1], times[index], int(np.ceil(times[index] - times[index - 1])) * 4 + 1)[1:-1], [edge]
    )
    traced = traced[np.r_[True, np.diff(traced) > 2 * FRAME_TOLERANCE]]
    left["interpolation"] = LINEAR
    return np.insert(keys, index, make_keys(traced, np.array([curve.evaluate(time) for time in traced])))


def _extended(curve: Any, keys: Array, index: int, time: float) -> float:
    return float(curve.evaluate(time) if curve.extrapolation == "LINEAR" else keys["co"][min(index, len(keys) - 1), 1])


def _split_bezier(left: Array, right: Array, time: float) -> Array:
    """A key on the segment at `time`. The neighbours' facing handles are shortened in place, which keeps its shape."""
    a, b, c, d = (p[0].astype(float) for p in (left["co"], left["handle_right"], right["handle_left"], right["co"]))
    # Blender shortens a handle that reaches past the other key.
    b, c = (
        end + (handle - end) * min((d[0] - a[0]) / max(abs(handle[0] - end[0]), 1e-9), 1)
        for end, handle in ((a, b), (d, c))
    )
    low, high = 0.0, 1.0
    for _ in range(40):
        t = (low + high) / 2
        ab, bc, cd = a + (b - a) * t, b + (c - b) * t, c + (d - c) * t
        incoming, outgoing = ab + (bc - ab) * t, bc + (cd - bc) * t
        point = incoming + (outgoing - incoming) * t
        low, high = (t, high) if point[0] < time else (low, t)
    key = make_keys(np.array([time]), point[1:], BEZIER)
    key["handle_left"], key["handle_right"], left["handle_right"], right["handle_left"] = incoming, outgoing, ab, cd
    for changed in (left, key, right):
        changed["handle_left_type"] = changed["handle_right_type"] = FREE
    return key
