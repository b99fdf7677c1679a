"""A gap, and the same gap laid over good parts of the take as examples."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ..motion.arrays import Array
from ..motion.series import spline_weights

NONE_KEPT = np.zeros(0, int)
_NEAREST_PLACES = 800  # places for examples, each a sixth of the gap from the next
_MOST_KNOTS = 11
_FURTHEST_TAP = 0.15  # seconds


@dataclass(frozen=True, eq=False)
class Windows:
    """Offsets count from a window's first missing frame. Window 0 is the gap; the rest are examples, in time order."""

    length: int
    before: Array  # offsets of the known frames before the gap, nearest first; empty at the start of a take
    after: Array  # likewise after it
    kept: Array  # offsets inside the gap that are known
    knots: Array  # offsets inside the gap at which it is predicted
    starts: Array  # (windows,): rows of the take
    room: tuple[int, int]  # the good frames beyond each edge of the gap

    @property
    def taps(self) -> Array:
        return np.concatenate([self.before, self.after, self.kept])

    @property
    def far_edge(self) -> int:
        """Which tap is the second of `edges`; the first is tap 0."""
        return len(self.before) if len(self.after) else 0

    @property
    def edges(self) -> Array:
        """The offsets of the nearest known frame on each side. One side stands in for an absent other."""
        return np.array([[*self.before, *self.after][0], [*self.after, *self.before][0]])

    @property
    def span(self) -> slice:
        """The rows of the take that the gap and its taps cover."""
        offsets = np.concatenate([self.taps, self.knots])
        return slice(self.starts[0] + offsets.min(), self.starts[0] + offsets.max() + 1)

    def rows(self, offsets: Array) -> Array:
        return self.starts[:, None] + offsets

    def clear_of(self, unfit: Array) -> Array:
        """Return the rows at which a window can start without touching a frame that `unfit` (frames,) marks."""
        low, high = min([0, *self.before]), max([self.length - 1, *self.after])
        totals, starts = np.r_[0, np.cumsum(unfit)], np.arange(-low, len(unfit) - high)
        return starts[totals[starts + high + 1] == totals[starts + low]]

    def line(self, offsets: Array) -> Array:
        """Return each edge's weight in a straight line through both, as (offsets, 2)."""
        first, last = self.edges
        share = (offsets - first) / max(last - first, 1) * (last > first)
        return np.column_stack([1 - share, share])

    def spread(self) -> Array:
        """Return the matrix (length, knots) that interpolates values at the knots, with zero on the known frames."""
        ends = np.unique([*self.edges, *self.kept])
        return spline_weights(np.sort(np.r_[self.knots, ends]), np.arange(self.length))[
            :, np.searchsorted(np.sort(np.r_[self.knots, ends]), self.knots)
        ]


def lay_windows(gap: slice, broken: Array, unfit: Array, rate: float, most: int, kept: Array = NONE_KEPT) -> Windows:
    """Return the gap's taps and knots, and at most `most` example windows.

    `broken` (frames,) marks frames that taps may not reach past, and `unfit` those that no example may touch.
    """
    length, count = gap.stop - gap.start, len(broken)
    furthest = min(max(_FURTHEST_TAP * rate, length / 2, 3), max(2 * length, 8), max(count // 12, 2))
    distances = np.unique(np.round(np.r_[0, np.geomspace(1, furthest, 6)]).astype(int))
    room = _clear_run(broken[: gap.start][::-1]) - 1, _clear_run(broken[gap.stop :]) - 1
    before, after = -1 - distances[distances <= room[0]], length + distances[distances <= room[1]]
    marks, spacing = np.r_[-1, kept, length], (length + 1) / (_MOST_KNOTS + 1 + 3 * len(kept))
    parts = [np.linspace(a, b, max(round((b - a) / spacing), 2) + 1)[1:-1] for a, b in itertools.pairwise(marks)]
    ends = [*([] if len(before) else [0]), *([] if len(after) else [length - 1])]
    knots = np.setdiff1d(np.round(np.concatenate([*parts, ends])).astype(int).clip(0, length - 1), kept)

    windows, unfit = Windows(length, before, after, kept, knots, np.array([gap.start]), room), unfit.copy()
    unfit[gap] = True
    starts = windows.clear_of(unfit)
    # In a long take, the nearest examples are the likeliest to show the same activity.
    stride = max(length // 6, 1)
    starts = np.sort(starts[np.argsort(np.abs(starts - gap.start), kind="stable")[: _NEAREST_PLACES * stride]])
    if len(starts) > most:
        starts = starts[np.linspace(0, len(starts) - 1, most).astype(int)]
    return replace(windows, starts=np.r_[gap.start, starts])


def _clear_run(broken: Array) -> int:
    """Return how many frames can be used, going away from the gap. The nearest always can."""
    hits = np.flatnonzero(broken[1:512])
    return int(hits[0]) + 1 if len(hits) else min(len(broken), 512)
