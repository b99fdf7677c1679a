"""A keyed curve: its values at a take's times, and new values for some of them that leave the rest as it plays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...errors import BonesetterError
from ...motion import quaternions as quat
from ...motion.arrays import Array, unit
from ...motion.input_limits import without_nonsense
from ...motion.series import widen
from .clock import Clock

STEP, STEP_NEXT, LINEAR, CUBIC = range(4)
THIRD = 1 / 3


@dataclass(frozen=True, eq=False)
class Curve:
    """Four columns are a quaternion. A curve with no keys has one row of values, which it holds."""

    times: Array  # (keys,), in ticks, rising
    values: Array  # (keys, n)
    modes: Array  # (keys,): how it gets to the next key
    arriving: Array  # (keys, n): slopes, by the tick
    leaving: Array
    handles: Array  # (keys, 2): the share of the way to the next key that each Bezier handle spans

    @classmethod
    def of(cls, times: Array, values: Array, mode: int = LINEAR) -> Curve:
        if len(times) != len(values) or not len(times):
            raise BonesetterError("A curve has no keys, or not one value for each.")
        if not np.isfinite(times).all() or (np.diff(times) < 0).any():
            raise BonesetterError("The times of a curve's keys do not rise.")
        flat, keys = np.broadcast_to(0.0, values.shape), len(times)
        return cls(times, values, np.broadcast_to(mode, keys), flat, flat, np.broadcast_to(THIRD, (keys, 2)))

    @classmethod
    def holding(cls, values: Array) -> Curve:
        return replace(cls.of(np.zeros(1), values[None]), times=np.empty(0))

    @cached_property
    def varies(self) -> bool:
        bends = (self.modes[:-1] == CUBIC) & (self.leaving[:-1].any(1) | self.arriving[1:].any(1))
        # Exporters give a still channel two keys, which may differ in their last digit.
        noise = 1e-6 * np.abs(self.values[0]).max() if len(self.times) == 2 else 0
        with np.errstate(invalid="ignore"):
            return bool(not (np.abs(self.values - self.values[0]) <= noise).all() or bends.any())

    def at(self, clock: Clock) -> Array:
        """(rows, n), or (1, n) if it never changes. NaN where a value is missing."""
        if not self.varies or not len(self.times):
            return without_nonsense(self.values[:1])
        keyed, nearest = clock.keys_on_rows(self.times)
        values = without_nonsense(self.values[nearest])
        if not keyed.all():
            values[~keyed] = self._between(clock.times[~keyed])
        return values

    def rewritten(self, clock: Clock, values: Array, changed: Array) -> Rewrite:
        """With `values` (rows, n) on the `changed` rows. A row beside those gets a key if it has none."""
        old = self
        if not len(self.times):
            ends = np.unique(clock.times[[0, -1]])
            old = Curve.of(ends, np.repeat(self.values, len(ends), 0))
        keyed, nearest = clock.keys_on_rows(old.times)
        before = np.searchsorted(old.times, clock.times) - 1
        wanted = widen(changed, 1) & ~keyed
        # Part of a segment with weighted handles has other weights, so all of it is traced instead.
        weighted = (np.abs(old.handles - THIRD) > 1e-3).any(1)
        cut = before[wanted & (before >= 0)]
        wanted |= np.isin(before, cut[weighted[cut]]) & ~keyed
        added = clock.times[wanted]

        places = np.interp(old.times, clock.times, np.arange(len(changed)), -1, -1)
        places[nearest[keyed]] = np.flatnonzero(keyed)
        places = np.r_[places, np.flatnonzero(wanted)]
        order = np.argsort(np.r_[old.times, added], kind="stable")
        times, places, is_new = np.r_[old.times, added][order], places[order], order >= len(old.times)
        low, high = np.floor(places).astype(int), np.ceil(places).astype(int)
        inside = (places >= 0) & changed[low] & changed[high]
        sources = np.r_[np.arange(len(old.times)), np.maximum(before[wanted], 0)][order]

        keys = np.vstack([old.values, old._between(added)])[order]
        mixed = values[low] + (places - low)[:, None] * (values[high] - values[low])
        keys[inside] = unit(mixed[inside]) if keys.shape[1] == 4 else mixed[inside]
        nudge = clock.slack / 10
        slopes = (old._between(added + nudge) - old._between(added - nudge)) / (2 * nudge)
        arriving, leaving = (np.vstack([part, np.nan_to_num(slopes)])[order] for part in (old.arriving, old.leaving))
        # Beyond its ends the curve was flat, whatever the outer slopes said.
        arriving[(order == 0) & is_new[0]] = leaving[(order == len(old.times) - 1) & is_new[-1]] = 0
        ahead, behind = (np.clip(np.flatnonzero(inside) + side, 0, len(keys) - 1) for side in (1, -1))
        chords = without_nonsense(keys[ahead] - keys[behind]) / np.maximum(times[ahead] - times[behind], nudge)[:, None]
        arriving[inside] = leaving[inside] = np.nan_to_num(chords)

        modes, handles, fresh = old.modes[sources], old.handles[sources], inside | is_new
        handles[fresh | np.r_[fresh[1:], False]] = THIRD
        if not old.varies:
            modes[:] = LINEAR
        return Rewrite(Curve(times, keys, modes, arriving, leaving, handles), sources, fresh)

    def _between(self, times: Array) -> Array:
        """(times, n). Before the first key and after the last, the curve holds."""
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
            bent = _bezier(points, _parameter(out, back, share[:, None]))
            values[cubic] = (unit(bent) if spherical else bent)[cubic]
        return values


@dataclass(frozen=True, eq=False)
class Rewrite:
    curve: Curve
    sources: Array  # (keys,): the old key that each one is, or follows
    fresh: Array  # (keys,): added, or given another value


def _bezier(points: tuple[Array | float, ...], t: Array) -> Array:
    return (1 - t) ** 3 * points[0] + 3 * t * (1 - t) * ((1 - t) * points[1] + t * points[2]) + t**3 * points[3]


def _parameter(out: Array, back: Array, share: Array) -> Array:
    """Where along a Bezier segment with these handles a share of its time has passed."""
    if (out == THIRD).all() and (back == THIRD).all():
        return share
    t = np.full(share.shape, 0.5)
    for halvings in range(2, 36):
        t += np.sign(share - _bezier((0.0, out, 1 - back, 1.0), t)) / 2**halvings
    return t
