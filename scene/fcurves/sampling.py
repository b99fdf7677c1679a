"""Curves as evenly spaced samples, taken from the keys themselves wherever they allow it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import check_size, without_nonsense
from ...motion.series import runs
from ...motion.take import FRAME_TOLERANCE
from .keys import read_field, read_times_and_values

_COARSEST_CAPTURE = 8.0  # frames between keys; wider than this is hand animation
_FEWEST_CAPTURED = 24  # keys


def key_times(curve: Any) -> Array:
    if not len(curve.sampled_points):
        return read_times_and_values(curve)[:, 0].astype(float)
    points = np.empty((len(curve.sampled_points), 2), np.float32)
    curve.sampled_points.foreach_get("co", points.reshape(-1))
    return points[:, 0].astype(float)


def grid(curves: list[Any], bones: int, coarse: bool) -> Array:
    """Return the times on which the capture is keyed, or else whole frames. Only `coarse` allows wider steps."""
    ranges = np.array([curve.range() for curve in curves])
    first, last = ranges[:, 0].min(), ranges[:, 1].max()
    times = key_times(max(curves, key=lambda curve: len(curve.keyframe_points) + len(curve.sampled_points)))
    origin, step = 0.0, 1.0
    gaps = np.diff(times)
    if len(times) >= 3 and (usual := np.median(gaps)) > 2 * FRAME_TOLERANCE:
        regular = np.abs(gaps / usual - 1) < 0.02 + 1e-6 * np.abs(times[1:]) / usual
        captured = usual < 1.01 or (coarse and usual <= _COARSEST_CAPTURE and len(times) >= _FEWEST_CAPTURED)
        if captured and regular.mean() > 0.7:
            origin, step = times[np.argmax(regular)], gaps[regular].mean()
    low, high = np.floor((first - origin + FRAME_TOLERANCE) / step), np.ceil((last - origin - FRAME_TOLERANCE) / step)
    check_size(int(min(high - low + 1, 1e15)), bones)
    return origin + step * np.arange(low, max(high, low) + 1)


def sample(curve: Any, points: Array, times: Array) -> tuple[Array, Array | None]:
    """Return the curve's values, or one value for all times, with NaN for nonsense. `points` (keys, 2) are its keys.

    Also returns where a curve that is keyed on every sample has lost its keys, if anywhere.
    """
    if not len(points) or len(curve.modifiers):
        values, keyed = np.zeros(len(times)), np.zeros(len(times), bool)
    else:
        at, given = points.T.copy()
        if _is_flat(curve, points):
            return without_nonsense(given[:1]), None
        nearest = np.minimum(np.searchsorted(at, times - FRAME_TOLERANCE), len(at) - 1)
        keyed = np.abs(at[nearest] - times) < FRAME_TOLERANCE
        values = given[nearest].astype(float)
    values[~keyed] = [curve.evaluate(time) for time in times[~keyed].tolist()]
    return without_nonsense(values), _lost_keys(keyed, values)


class DenseReader:
    """Reads the curves that have a key on each of some rising times, as capture does, and looks at no other key."""

    def __init__(self, times: Array) -> None:
        self._times, self._ends = times, (float(times[0]), float(times[-1]))
        self._key_times = b""  # as a curve that passed has them: they are the same in most

    def values(self, curves: list[Any]) -> Array | None:
        """Return a property's values (times or 1, curves), with NaN for nonsense, or None if it is not keyed so."""
        values = np.empty((len(curves), len(self._times)), np.float32)
        for column, curve in zip(values, curves):
            if curve is None or len(curve.modifiers):
                return None
            points = read_times_and_values(curve, *self._ends)
            if len(points) != len(column):
                return None
            if (own_times := points[:, 0].copy().tobytes()) != self._key_times:
                if np.abs(points[:, 0] - self._times).max() >= FRAME_TOLERANCE:
                    return None
                self._key_times = own_times
            column[:] = points[:, 1]
        is_still = (values[:, 0] == values[:, -1]).all() and (values == values[:, :1]).all()
        return without_nonsense(values[:, :1] if is_still else values).T


def _is_flat(curve: Any, points: Array) -> bool:
    level = points[0, 1]
    return bool((points[:, 1] == level).all()) and all(
        (read_field(curve, name)[:, 1] == level).all() for name in ("handle_left", "handle_right")
    )


def _lost_keys(keyed: Array, values: Array) -> Array:
    """Return which samples have lost their keys. A loss leaves a few holes, where a key reducer leaves many."""
    holes, lost = runs(~keyed), np.zeros(len(keyed), bool)
    if keyed.mean() > 0.5 and len(holes) <= 2 + keyed.sum() / 100:
        speed = np.nanmedian(np.abs(np.diff(values[keyed]))) if np.isfinite(values[keyed]).sum() > 2 else 0
        for start, stop in holes:
            lost[start:stop] = speed > 1e-6
    return lost
