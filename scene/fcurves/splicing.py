"""New values among a curve's keys, with the motion outside them kept exactly, however sparse the keys are."""

from __future__ import annotations

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import HUGE
from ...motion.take import FRAME_TOLERANCE
from .key_buffer import KeyBuffer
from .keys import BEZIER, CONSTANT, FIELDS, FREE, LINEAR, chained, make_keys, window

Steps = tuple[float, float]  # the distance to the next sample before and after; 0 at an end of the take


def splice(buffer: KeyBuffer, keys: Array, times: Array, values: Array, steps: Steps, rest: float, cut: bool) -> Array:
    """Return the keys with new values at `times`, and the same motion as before from one step outside them.

    `rest` is the property's value when the curve has no keys. With `cut`, the last new key is constant: the
    next key gives a like rotation by very different numbers, and the bone would spin between the two.
    """
    keys = _without_nonsense(keys, times)
    if not len(keys):
        keys = make_keys(times[:1], np.array([rest]))
    for step, inner in ((-steps[0], times[0]), (steps[1], times[-1])):
        if step:
            keys = _with_key_at(buffer, keys, inner + step, inner)
    start, stop = window(keys["co"][:, 0], times[0], times[-1])
    before, inside, after = keys[:start], keys[start:stop], keys[stop:]
    if len(inside) == len(times) and np.abs(inside["co"][:, 0] - times).max() < FRAME_TOLERANCE:
        times = inside["co"][:, 0]
    style = keys["interpolation"][max(start - 1, 0)]
    points = np.vstack([before["co"][-1:], np.column_stack([times, values]), after["co"][:1]])
    for end in (0, -1):
        if not np.isfinite(points[end, 1]):
            points[end, 1] = values[end]
    if cut:
        points[-1, 1] = values[-1]
    new = make_keys(points[:, 0], points[:, 1], style if style in (CONSTANT, BEZIER) else LINEAR)
    new = new[min(len(before), 1) :][: len(times)]
    if cut:
        new["interpolation"][-1] = CONSTANT
    if len(inside) == len(new):
        for name in FIELDS[-3:]:
            new[name] = inside[name]
    return chained(before, new, after)


def _without_nonsense(keys: Array, times: Array) -> Array:
    """Return a copy without the NaN and huge keys among `times`, and with the handles that they spoiled remade."""
    if all(np.abs(keys[name]).max(initial=0) < HUGE for name in FIELDS[:3]):
        return chained(keys)
    frames, sound = keys["co"][:, 0], np.abs(keys["co"][:, 1]) < HUGE
    kept = sound | (frames < times[0] - FRAME_TOLERANCE) | (frames > times[-1] + FRAME_TOLERANCE)
    keys, sound = keys[kept], sound[kept]
    for name in ("handle_left", "handle_right"):
        if (spoiled := sound & ~(np.abs(keys[name]) < HUGE).all(1)).any():
            keys[name][spoiled] = make_keys(*keys["co"][sound].T)[name][spoiled[sound]]
    return keys


def _with_key_at(buffer: KeyBuffer, keys: Array, edge: float, inner: float) -> Array:
    """Return the same curve with a key at `edge`, unless one already lies from there up to `inner`."""
    times = keys["co"][:, 0]
    outward = np.sign(edge - inner)
    start, stop = window(times, *sorted((edge, inner + 2 * outward * FRAME_TOLERANCE)))
    if start < stop:
        return keys
    index = int(np.searchsorted(times, edge))
    if index in (0, len(keys)):
        return np.insert(keys, index, make_keys(np.array([edge]), np.array([_extrapolated(buffer, keys, index, edge)])))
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
    return np.insert(keys, index, make_keys(traced, np.array([buffer.evaluate(time) for time in traced])))


def _extrapolated(buffer: KeyBuffer, keys: Array, index: int, time: float) -> float:
    return float(
        buffer.evaluate(time) if buffer.curve.extrapolation == "LINEAR" else keys["co"][min(index, len(keys) - 1), 1]
    )


def _split_bezier(left: Array, right: Array, time: float) -> Array:
    """Return a key on the segment at `time`, and shorten the two neighbours' handles in place to keep its shape."""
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
