"""One change to one curve: the keys that it replaced and the keys that it wrote.

Knowing both is what tells our keys from the user's later on. A key is still ours if it has the time, value and type
that we gave it. Handles and selection do not count, because Blender changes those whenever any key is inserted.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...motion.arrays import Array
from ...motion.take import FRAME_TOLERANCE
from .keys import KEY, chained, window

CurveId = tuple[str, int]  # a data path and an index

# What is needed to recognise a key again.
SIGNATURE = np.dtype([("co", "<f4", 2), ("interpolation", "i1"), ("type", "i1")])
NO_KEYS = np.empty(0, KEY)
_SAME_VALUE = 1e-6  # relative: scaling a curve and scaling it back leaves this much
_MOST = 0.75  # the share of keys that must agree for a curve to count as scaled as a whole


@dataclass(frozen=True, eq=False)
class Change:
    """Both runs of keys are in the action's time, rising, and may have holes that the change did not touch."""

    path: str
    index: int
    replaced: Array  # of `KEY`
    written: Array  # of `SIGNATURE`
    rest: float | None = None  # the property's value, if the change had to create the curve
    landmarks: dict[str, Any] = field(default_factory=dict)  # see `with_landmarks`

    @property
    def channel(self) -> CurveId:
        return self.path, self.index

    @property
    def span(self) -> tuple[float, float]:
        """The first and last time that it touched. It is reversed if there is none."""
        ends = [float(keys["co"][end, 0]) for keys in (self.replaced, self.written) if len(keys) for end in (0, -1)]
        return min(ends, default=1.0), max(ends, default=0.0)

    def within(self, first: float, last: float) -> Change:
        """Return the part of the change between two times."""
        return replace(
            self, replaced=keys_within(self.replaced, first, last), written=keys_within(self.written, first, last)
        )

    def with_landmarks(self, points: Array) -> Change:
        """Return it with the curve's count of keys, its end times and the keys beside the change, from (keys, 2)."""
        start, stop = window(points[:, 0], *self.span)
        beside = np.vstack([points[:start][-1:], points[stop:][:1]])
        ends = points[[0, -1], 0].tolist() if len(points) else [0.0, 0.0]
        return replace(self, landmarks={"count": len(points), "ends": ends, "beside": np.nan_to_num(beside).tolist()})


def signatures(keys: Array) -> Array:
    """Return keys as `SIGNATURE` records."""
    result = np.empty(len(keys), SIGNATURE)
    for name in SIGNATURE.names or ():
        result[name] = keys[name]
    return result


def keys_within(keys: Array, first: float, last: float) -> Array:
    return keys[slice(*window(keys["co"][:, 0], first, last))]


def positions(times: Array, wanted: Array) -> Array:
    """Return where each wanted time is among the rising `times`, or -1."""
    if not len(times):
        return np.full(len(wanted), -1)
    if len(times) == len(wanted) and (times == wanted).all():
        return np.arange(len(times))
    nearest = np.minimum(np.searchsorted(times, wanted - FRAME_TOLERANCE), len(times) - 1)
    return np.where(np.abs(times[nearest] - wanted) < FRAME_TOLERANCE, nearest, -1)


def is_at(keys: Array, times: Array) -> Array:
    """Return which keys lie on one of the rising times."""
    return positions(times, keys["co"][:, 0]) >= 0


def is_among(keys: Array, others: Array) -> Array:
    """Return which keys have one of the same time, value and type among the others."""
    if not len(others):
        return np.zeros(len(keys), bool)
    places = positions(others["co"][:, 0], keys["co"][:, 0])
    same_value = np.isclose(keys["co"][:, 1], others["co"][places, 1], _SAME_VALUE, 0, equal_nan=True)
    return (places >= 0) & same_value & (keys["type"] == others["type"][places])


def in_time_order(*parts: Array) -> Array:
    """Return runs of `KEY` records as one run."""
    keys = chained(*parts)
    return keys[np.argsort(keys["co"][:, 0], kind="stable")]


def edited_times(change: Change, keys: Array) -> Array:
    """Return the times that the change touched and where `keys` has neither what it wrote nor what it replaced."""
    written, replaced = change.written, change.replaced
    touched = is_at(keys, written["co"][:, 0]) | is_at(keys, replaced["co"][:, 0])
    altered = keys[touched & ~is_among(keys, written) & ~is_among(keys, replaced)]
    deleted = written[~is_at(written, keys["co"][:, 0]) & is_at(written, replaced["co"][:, 0])]
    return np.union1d(altered["co"][:, 0], deleted["co"][:, 0])


def undone(change: Change, keys: Array, spared: Array) -> Array:
    """Return the keys with the change taken back, except on the `spared` times."""
    ours = is_among(keys, change.written) & ~is_at(keys, spared)
    staying = keys[~ours]
    returning = change.replaced[~is_at(change.replaced, spared) & ~is_at(change.replaced, staying["co"][:, 0])]
    # An interpolation that the user has chosen since is theirs, whoever's the value is.
    going = keys[ours]
    as_written = change.written["interpolation"][positions(change.written["co"][:, 0], going["co"][:, 0])]
    restyled = going[going["interpolation"] != as_written]
    places = positions(returning["co"][:, 0], restyled["co"][:, 0])
    returning["interpolation"][places[places >= 0]] = restyled["interpolation"][places >= 0]
    return in_time_order(staying, returning) if len(staying) else returning


def composed(changes: list[Change]) -> Change:
    """Return one change that does what these do in turn. They are of one curve, with no other edit between them."""
    if len(changes) == 1:
        return changes[0]
    later_runs = (keys for change in changes[1:] for keys in (change.replaced, change.written))
    if all(_same_times(changes[0].written, keys) for keys in later_runs):
        return replace(changes[0], written=changes[-1].written)
    runs = [keys for change in changes for keys in (change.replaced, change.written)]
    times = np.concatenate([keys["co"][:, 0] for keys in runs])
    is_write = np.repeat(np.arange(len(runs)) % 2 == 1, [len(keys) for keys in runs])
    # On each time, a first event that replaces a key holds the original, and a last that writes one holds the result.
    first_events = np.unique(times, return_index=True)[1]
    last_events = len(times) - 1 - np.unique(times[::-1], return_index=True)[1]
    originals = (np.cumsum(~is_write) - 1)[first_events[~is_write[first_events]]]
    results = (np.cumsum(is_write) - 1)[last_events[is_write[last_events]]]
    return replace(changes[0], replaced=chained(*runs[::2])[originals], written=np.concatenate(runs[1::2])[results])


def follows_directly(earlier: Change, later: Change) -> bool:
    """Return whether the later change found the keys exactly as the earlier one left them, where the two meet."""
    if _same_times(earlier.written, later.replaced) and _same_times(earlier.written, later.written):
        return bool(is_among(later.replaced, earlier.written).all())
    first, last = max(earlier.span[0], later.span[0]), min(earlier.span[1], later.span[1])
    earlier, later = earlier.within(first, last), later.within(first, last)
    touched_earlier = np.union1d(earlier.replaced["co"][:, 0], earlier.written["co"][:, 0])
    touched_later = np.union1d(later.replaced["co"][:, 0], later.written["co"][:, 0])
    left = earlier.written[is_at(earlier.written, touched_later)]
    found = later.replaced[is_at(later.replaced, touched_earlier)]
    return len(left) == len(found) and bool(is_among(found, left).all())


def _same_times(a: Array, b: Array) -> bool:
    return np.array_equal(a["co"][:, 0], b["co"][:, 0])


def displacement(change: Change, intact: Array, points: Array) -> str:
    """Return "time" or "value" if the written keys were moved or scaled that way as a whole, and otherwise "".

    `intact` says which of the written keys are still there, and `points` (keys, 2) is the whole curve now.
    """
    if intact.all() or not len(points):
        return ""
    if _was_retimed(change, intact, points):
        return "time"
    return "value" if _was_rescaled(change, points) else ""


def _was_retimed(change: Change, intact: Array, points: Array) -> bool:
    """Return whether the curve's ends have moved, or the values that went missing turn up on other frames."""
    if change.landmarks.get("count") == len(points):
        ends_moved = np.abs(points[[0, -1], 0] - change.landmarks["ends"]) > FRAME_TOLERANCE
        if ends_moved.all() or (ends_moved.any() and intact.mean() < 0.5):
            return True
    missing = change.written["co"][~intact]
    places = positions(points[:, 0], missing[:, 0])
    missing = missing[(places < 0) | (points[places, 1] != missing[:, 1])]
    elsewhere = points[positions(change.written["co"][intact, 0], points[:, 0]) < 0, 1]
    values, counts = np.unique(elsewhere, return_counts=True)
    found = np.isin(np.unique(missing[:, 1]), values[counts == 1]).sum()
    return bool(found >= min(2, len(intact)) and found > len(missing) / 10)


def _was_rescaled(change: Change, points: Array) -> bool:
    """Return whether one factor and one offset explain most of the written keys, and those beside them."""
    then = np.vstack([change.written["co"], np.reshape(change.landmarks.get("beside", []), (-1, 2))])
    places = positions(points[:, 0], then[:, 0])
    old, new = then[places >= 0, 1], points[places[places >= 0], 1].astype(float)
    finite = np.isfinite(old) & np.isfinite(new)
    old, new = old[finite], new[finite]
    if len(old) < 3 or np.isclose(old, new, _SAME_VALUE, 0).mean() > 1 - _MOST:
        return False
    order, half = np.argsort(old), len(old) // 2
    rise, run = (values[order[half:]] - values[order[:-half]] for values in (new, old))
    factor = np.median(rise[run > 0] / run[run > 0]) if (run > 0).any() else 1.0
    residuals = new - factor * old
    fitting = np.abs(residuals - np.median(residuals)) <= 1e-3 * np.ptp(new) + 1e-5 * np.abs(new).max()
    return bool(factor != 0 and fitting.mean() > _MOST)
