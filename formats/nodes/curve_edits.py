"""New values on some rows of a curve, with the keys and tangents that leave every other row as it played."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...motion.arrays import Array, unit
from ...motion.input_limits import without_nonsense
from ...motion.series import widen
from .clock import SampleTimes
from .curve import LINEAR, THIRD, Curve
from .extrapolation import HOLD


@dataclass(frozen=True, eq=False)
class Rewrite:
    """An edited curve, and how its keys relate to the old one's."""

    curve: Curve
    sources: Array  # (keys,): the old key that each one is, or follows
    added: Array  # (keys,): whether it is a new key
    fresh: Array  # (keys,): whether it is new, or has another value
    spans_rows: Array  # (keys,): whether a row lies between it and the next key, so that the tangents there show


def rewrite(old: Curve, clock: SampleTimes, values: Array, changed: Array) -> Rewrite:
    """Return the curve with `values` (rows, n) on the `changed` rows (a mask)."""
    if not len(old.times):
        ends = np.unique(clock.times[[0, -1]])
        old = Curve.of(ends, np.repeat(old.values, len(ends), 0))
    keyed, nearest = clock.keys_on_rows(old.times)
    new_rows = np.flatnonzero(_rows_to_key(old, clock, changed, keyed))
    curve, sources, added = _with_keys_at(old, clock.times[new_rows], clock.slack / 10)

    # Where each key lies among the rows. It may be between two, or outside them (-1).
    places = np.interp(curve.times, clock.times, np.arange(len(changed)), -1, -1)
    places[np.flatnonzero(~added)[nearest[keyed]]] = np.flatnonzero(keyed)
    places[added] = new_rows
    low, high = np.floor(places).astype(int), np.ceil(places).astype(int)
    inside = (places >= 0) & changed[low] & changed[high]
    mixed = values[low] + (places - low)[:, None] * (values[high] - values[low])
    curve.values[inside] = unit(mixed[inside]) if values.shape[1] == 4 else mixed[inside]
    _smooth_tangents(curve, np.flatnonzero(inside), clock.slack / 10)

    fresh = inside | added
    curve.handles[fresh | np.r_[fresh[1:], False]] = THIRD
    if not old.varies:
        curve.modes[:] = LINEAR
    next_row = np.searchsorted(clock.times, curve.times[:-1] + clock.slack, "right")
    spans_rows = next_row < np.searchsorted(clock.times, curve.times[1:] - clock.slack)
    return Rewrite(curve, sources, added, fresh, np.r_[spans_rows, False])


def _rows_to_key(curve: Curve, clock: SampleTimes, changed: Array, keyed: Array) -> Array:
    """Return a mask of the rows that need a new key: the changed ones, their neighbours, and any they would move."""
    wanted = widen(changed, 1) & ~keyed
    segment = np.searchsorted(curve.times, clock.times) - 1
    # Part of a segment with weighted handles has other weights, so all of it is keyed instead.
    weighted = (np.abs(curve.handles - THIRD) > 1e-3).any(1)
    cut = segment[wanted & (segment >= 0)]
    wanted |= np.isin(segment, cut[weighted[cut]])
    # A cycle would repeat the change, and a new end key would alter its period.
    wanted |= _extrapolated(curve, clock.times)
    return wanted & ~keyed


def _extrapolated(curve: Curve, times: Array) -> Array:
    """Return a mask of the times at which the curve moves outside its keys."""
    early = (times < curve.times[0]) & (curve.before.mode != HOLD)
    late = (times > curve.times[-1]) & (curve.after.mode != HOLD)
    return (early | late) & curve.varies


def _with_keys_at(old: Curve, times: Array, nudge: float) -> tuple[Curve, Array, Array]:
    """Return a writable copy with more keys on its own path, each key's source key, and a mask of the new keys."""
    order = np.argsort(np.r_[old.times, times], kind="stable")
    added = order >= len(old.times)
    sources = np.r_[np.arange(len(old.times)), np.maximum(np.searchsorted(old.times, times) - 1, 0)][order]
    slopes = np.nan_to_num((old.evaluate(times + nudge) - old.evaluate(times - nudge)) / (2 * nudge))
    curve = replace(
        old,
        times=np.r_[old.times, times][order],
        values=np.vstack([old.values, old.evaluate(times)])[order],
        modes=old.modes[sources],
        arriving=np.vstack([old.arriving, slopes])[order],
        leaving=np.vstack([old.leaving, slopes])[order],
        handles=old.handles[sources],
    )
    # Beyond its ends the curve was flat, whatever the outer slopes said.
    curve.arriving[(order == 0) & added[0]] = 0
    curve.leaving[(order == len(old.times) - 1) & added[-1]] = 0
    # A cycle may jump where it starts again, which would give a cubic key there a huge slope.
    traced = _extrapolated(old, curve.times)
    curve.modes[traced | np.r_[traced[1:], False]] = LINEAR
    return curve, sources, added


def _smooth_tangents(curve: Curve, keys: Array, shortest: float) -> None:
    """Give these keys, in place, the slope of the line through their two neighbours."""
    ahead, behind = np.minimum(keys + 1, len(curve.times) - 1), np.maximum(keys - 1, 0)
    spans = np.maximum(curve.times[ahead] - curve.times[behind], shortest)
    chords = without_nonsense(curve.values[ahead] - curve.values[behind]) / spans[:, None]
    curve.arriving[keys] = curve.leaving[keys] = np.nan_to_num(chords)
