"""A keyed curve, and its values at a take's times."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...errors import BonesetterError
from ...motion import quaternions as quat
from ...motion.arrays import Array, unit
from ...motion.input_limits import without_nonsense
from .clock import SampleTimes
from .extrapolation import HOLD, Extrapolation

STEP, STEP_NEXT, LINEAR, CUBIC = range(4)
THIRD = 1 / 3  # of a segment: the handle of a tangent with no weight


@dataclass(frozen=True, eq=False)
class Curve:
    """Keys with one to four values each, where four are a quaternion. A curve with no keys holds its one row."""

    times: Array  # (keys,), in ticks, rising
    values: Array  # (keys, n)
    modes: Array  # (keys,): the interpolation to the next key
    arriving: Array  # (keys, n): the slope on each key's left, per tick
    leaving: Array  # (keys, n): the slope on its right
    handles: Array  # (keys, 2): the share of the way to the next key that each Bezier handle spans
    before: Extrapolation = field(default_factory=Extrapolation)
    after: Extrapolation = field(default_factory=Extrapolation)

    @classmethod
    def of(cls, times: Array, values: Array, mode: int = LINEAR) -> Curve:
        """Return a curve with one interpolation and flat tangents."""
        if len(times) != len(values) or not len(times):
            raise BonesetterError("A curve has no keys, or not one value for each.")
        if not np.isfinite(times).all() or (np.diff(times) < 0).any():
            raise BonesetterError("The times of a curve's keys do not rise.")
        flat, keys = np.broadcast_to(0.0, values.shape), len(times)
        return cls(times, values, np.broadcast_to(mode, keys), flat, flat, np.broadcast_to(THIRD, (keys, 2)))

    @classmethod
    def holding(cls, values: Array) -> Curve:
        """Return a curve with no keys, which has these values (n,) at all times."""
        return replace(cls.of(np.zeros(1), values[None]), times=np.empty(0))

    @cached_property
    def varies(self) -> bool:
        bends = (self.modes[:-1] == CUBIC) & (self.leaving[:-1].any(1) | self.arriving[1:].any(1))
        # Exporters give a still channel two keys, which may differ in their last digit.
        noise = 1e-6 * np.abs(self.values[0]).max() if len(self.times) == 2 else 0
        with np.errstate(invalid="ignore"):
            return bool(not (np.abs(self.values - self.values[0]) <= noise).all() or bends.any())

    @property
    def extrapolates(self) -> bool:
        """Whether it goes on moving outside its keys."""
        return self.varies and (self.before.mode != HOLD or self.after.mode != HOLD)

    def at(self, clock: SampleTimes) -> Array:
        """Return the values (rows, n) on a clock's rows, or (1, n) if they never change. NaN marks a missing one."""
        if not self.varies or not len(self.times):
            return without_nonsense(self.values[:1])
        keyed, nearest = clock.keys_on_rows(self.times)
        values = without_nonsense(self.values[nearest])
        if not keyed.all():
            values[~keyed] = self.evaluate(clock.times[~keyed])
        return values

    def evaluate(self, times: Array) -> Array:
        """Return the values (times, n) at any times, in ticks."""
        if not self.extrapolates:
            return self._interpolate(times)
        first, last = self.times[[0, -1]]
        rise = without_nonsense(self.values[-1]) - without_nonsense(self.values[0])
        inside, added = np.array(times, float), np.zeros((len(times), self.values.shape[1]))
        for rule, end, outwards in ((self.before, first, -1), (self.after, last, 1)):
            beyond = outwards * (times - end)
            outside = beyond > 0
            depth, rises = rule.fold(beyond[outside], last - first)
            inside[outside] = end - outwards * depth
            added[outside] = outwards * (np.outer(rises, np.nan_to_num(rise)) + rule.slope * beyond[outside, None])
        return self._interpolate(inside) + added

    def _interpolate(self, times: Array) -> Array:
        """Return the values (times, n) between the keys, and the end keys' values outside them."""
        key = np.clip(np.searchsorted(self.times, times, "right") - 1, 0, max(len(self.times) - 2, 0))
        following = np.minimum(key + 1, len(self.times) - 1)
        span = np.maximum(self.times[following] - self.times[key], 1e-12)
        share, mode = np.clip((times - self.times[key]) / span, 0, 1), self.modes[key]
        share = np.select([mode == STEP, mode == STEP_NEXT], [share >= 1, share > 0], share)
        start, end = without_nonsense(self.values[key]), without_nonsense(self.values[following])
        spherical = start.shape[1] == 4
        values = quat.slerp(start, end, share) if spherical else start + share[:, None] * (end - start)
        if (cubic := mode == CUBIC).any():
            out, back = self.handles[key].T[..., None]
            leaving, arriving = without_nonsense(self.leaving[key]), without_nonsense(self.arriving[following])
            points = start, start + leaving * out * span[:, None], end - arriving * back * span[:, None], end
            bent = _bezier(points, _bezier_parameter(out, back, share[:, None]))
            values[cubic] = (unit(bent) if spherical else bent)[cubic]
        return values


def side_by_side(curves: list[Curve], clock: SampleTimes, rows: int = 1) -> Array:
    """Return a channel's values (rows, 3 or 4) from its curves. A still channel gets only the `rows` asked for."""
    columns = [curve.at(clock) for curve in curves]
    rows = max(rows, *map(len, columns))
    return np.hstack([np.broadcast_to(column, (rows, column.shape[1])) for column in columns])


def _bezier(points: tuple[Array | float, ...], t: Array) -> Array:
    return (1 - t) ** 3 * points[0] + 3 * t * (1 - t) * ((1 - t) * points[1] + t * points[2]) + t**3 * points[3]


def _bezier_parameter(out: Array, back: Array, share: Array) -> Array:
    """Return the parameter at which a Bezier segment with these handles has used a share of its time."""
    if (out == THIRD).all() and (back == THIRD).all():
        return share
    t = np.full(share.shape, 0.5)
    for halvings in range(2, 36):
        t += np.sign(share - _bezier((0.0, out, 1 - back, 1.0), t)) / 2**halvings
    return t
