"""A few keys that stand for a sampled curve: where to put them, and what values and slopes to give them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...motion.arrays import Array

_SPANS = np.unique(np.r_[1:13, np.round(12 * 1.2 ** np.arange(1, 17))]).astype(int)  # rows from one key to the next
_PROBES, _PROBE_STEP = 6, 5  # a span's error is measured on this many rows at least, and on every fifth
_FITTING_STEPS = 6


@dataclass(frozen=True, eq=False)
class ReducedKeys:
    """The keys of one or more curves, on the same rows."""

    rows: Array  # (keys,), rising from the first row to the last
    values: Array  # (keys, n)
    slopes: Array | None  # (keys, n), by the row, for cubic keys. None for linear ones

    @cached_property
    def segments(self) -> tuple[Array, Array]:
        """For every row, the key before it and the share of the way to the next."""
        spans = np.diff(self.rows)
        before = np.append(np.repeat(np.arange(len(spans)), spans), len(spans) - 1)
        return before, (np.arange(len(before)) - self.rows[before]) / spans[before]

    @cached_property
    def played(self) -> Array:
        """The curve (rows, n)."""
        before, shares = self.segments
        parts = [self.values] if self.slopes is None else [self.values, self.slopes]
        bases = _bases(shares[:, None], np.diff(self.rows)[before, None], self.slopes is not None)
        return np.sum([start * part[before] + end * part[before + 1] for part, (start, end) in zip(parts, bases)], 0)

    def only(self, keys: Array) -> ReducedKeys:
        """Return a copy of some of the keys, by their indices."""
        return ReducedKeys(self.rows[keys], self.values[keys], None if self.slopes is None else self.slopes[keys])

    def merged(self, others: ReducedKeys) -> ReducedKeys:
        """Return these keys and the others, which replace any that are on the same rows."""
        kept = ~np.isin(self.rows, others.rows)
        rows = np.r_[self.rows[kept], others.rows]
        order = np.argsort(rows)
        values = np.vstack([self.values[kept], others.values])[order]
        if self.slopes is None or others.slopes is None:
            return ReducedKeys(rows[order], values, None)
        return ReducedKeys(rows[order], values, np.vstack([self.slopes[kept], others.slopes])[order])


def on_every_row(values: Array, cubic: bool) -> ReducedKeys:
    """Return keys for a curve (rows, n) with one on every row."""
    slopes = np.gradient(values, axis=0, edge_order=2 if len(values) > 2 else 1) if cubic else None
    return ReducedKeys(np.arange(len(values)), values, slopes)


def span_errors(exact: ReducedKeys, rows: slice) -> Array:
    """Return (rows, spans): the sum of squared errors of the segment that ends on each row and has each length.

    A segment that would start before `rows` has an infinite error.
    """
    parts = [part[rows] for part in (exact.values, exact.slopes) if part is not None]
    parts[0] = parts[0] - parts[0][0]
    parts = [np.array(part.T, np.float32, order="C") for part in parts]
    count = parts[0].shape[1]
    errors = np.full((count, len(_SPANS)), np.inf, np.float32)
    for column, span in enumerate(_SPANS[count > _SPANS].tolist()):
        probes = np.unique(np.linspace(0, span, max(_PROBES, span // _PROBE_STEP) + 2).round().astype(int))[
            1:-1
        ].tolist()
        total = np.zeros(count - span, np.float32)
        for offset in probes:
            miss = -parts[0][:, offset : count - span + offset]
            for part, (start, end) in zip(parts, _bases(offset / span, span, len(parts) > 1)):
                miss += start * part[:, :-span] + end * part[:, span:]
            total += np.square(miss).sum(0)
        errors[span:, column] = total * (span - 1) / max(len(probes), 1)
    return errors


def cheapest_rows(errors: Array, weights: Array) -> list[Array]:
    """Return each channel's key rows with the least sum of the number of keys and the weighted squared errors.

    `errors` (rows, channels, spans) come from `span_errors`, and `weights` is (rows, channels). This is a shortest path
    through the rows, found for all channels at once.
    """
    count, channels = weights.shape
    starts = np.maximum(np.arange(count)[:, None] - _SPANS, 0)
    sums = np.cumsum(weights, 0)
    totals, choices = np.zeros((count, channels)), np.zeros((count, channels), int)
    for row in range(1, count):
        means = (sums[row] - sums[starts[row]]) / _SPANS[:, None] + 1e-30
        costs = totals[starts[row]] + means * errors[row].T
        choices[row] = costs.argmin(0)
        totals[row] = costs.min(0) + 1
    found = []
    for spans in _SPANS[choices].T.tolist():
        rows = [count - 1]
        while rows[-1]:
            rows.append(rows[-1] - spans[rows[-1]])
        found.append(np.array(rows[::-1]))
    return found


def fitted(keys: ReducedKeys, curve: Array, weights: Array, free: Array | None = None) -> ReducedKeys:
    """Return the keys with the values and slopes that fit a curve (rows, n) by least squares, with `weights` (rows,).

    Only the `free` (keys,) ones change, and never the first or the last, so that a loop stays closed.
    """
    rows, values, slopes = keys.rows, keys.values.copy(), None if keys.slopes is None else keys.slopes.copy()
    movable = np.ones(len(rows)) if free is None else free.astype(float)
    movable[[0, -1]] = 0
    before, shares = keys.segments
    parts = [values] if slopes is None else [values, slopes]
    bases = _bases(shares[:, None], np.diff(rows)[before, None], slopes is not None)
    weights = weights[:, None] / weights.max()

    def by_key(starts: Array, ends: Array) -> Array:
        sums = np.zeros((len(rows), starts.shape[1]))
        sums[:-1] += np.add.reduceat(starts, rows[:-1])
        sums[1:] += np.add.reduceat(ends, rows[:-1])
        return sums

    # Jacobi steps: each key moves by the weighted mean of the errors that it bears on.
    stiffness = [by_key(weights * start**2, weights * end**2) + 0.02 * weights[rows] + 1e-12 for start, end in bases]
    miss = curve - keys.played
    for _ in range(_FITTING_STEPS):
        for part, (start, end), own in zip(parts, bases, stiffness):
            step = 0.9 * movable[:, None] * by_key(weights * start * miss, weights * end * miss) / own
            part += step
            miss -= start * step[before] + end * step[before + 1]
    return ReducedKeys(rows, values, slopes)


def _bases(share: Array | float, span: Array | int, cubic: bool) -> list[tuple[Array | float, Array | float]]:
    """Return how much a segment's start and end count, a share of the way along: their values, then their slopes."""
    rest = 1 - share
    if not cubic:
        return [(rest, share)]
    eased = share * share * (3 - 2 * share)
    return [(1 - eased, eased), (span * share * rest * rest, -span * share * share * rest)]
