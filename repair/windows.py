"""A gap, and the same gap laid over good parts of the take as examples."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion.arrays import Array
from ..motion.series import spline_weights

_SOUGHT = 800  # places for examples, each a sixth of the gap from the next
_MOST_KNOTS = 11
_FURTHEST_TAP = 0.15  # seconds


@dataclass(frozen=True, eq=False)
class Windows:
    """Offsets count from a window's first missing frame. Window 0 is the gap; the rest are examples, in time order."""

    length: int
    before: Array  # offsets of the known frames before the gap, nearest first; empty at the start of a take
    after: Array  # likewise after it
    knots: Array  # offsets inside the gap at which it is predicted
    starts: Array  # (windows,): rows of the take

    @property
    def taps(self) -> Array:
        return np.concatenate([self.before, self.after])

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

    def line(self, offsets: Array) -> Array:
        """(offsets, 2): each edge's weight in a straight line through both."""
        first, last = self.edges
        share = (offsets - first) / max(last - first, 1) * (last > first)
        return np.column_stack([1 - share, share])

    def spread(self) -> Array:
        """(length, knots): carries values at the knots, and zero at the edges, to every frame of the gap."""
        ends = np.unique(self.edges)
        return spline_weights(np.sort(np.r_[self.knots, ends]), np.arange(self.length))[
            :, np.searchsorted(np.sort(np.r_[self.knots, ends]), self.knots)
        ]


def lay_windows(gap: slice, broken: Array, unfit: Array, rate: float, most: int) -> Windows:
    """`broken` (frames,) marks frames that taps may not reach past, and `unfit` those that no example may touch."""
    length, count = gap.stop - gap.start, len(broken)
    furthest = min(max(_FURTHEST_TAP * rate, length / 2, 3), max(2 * length, 8), max(count // 12, 2))
    distances = np.unique(np.round(np.r_[0, np.geomspace(1, furthest, 6)]).astype(int))
    before = -1 - distances[distances < _clear_run(broken[: gap.start][::-1])]
    after = length + distances[distances < _clear_run(broken[gap.stop :])]
    knots = np.unique(np.round(np.linspace(-1, length, _MOST_KNOTS + 2)[1:-1]).astype(int).clip(0, length - 1))
    knots = np.unique([*knots, *([] if len(before) else [0]), *([] if len(after) else [length - 1])])

    low, high = min([0, *before]), max([length - 1, *after])
    unfit = unfit.copy()
    unfit[gap] = True
    totals = np.r_[0, np.cumsum(unfit)]
    starts = np.arange(-low, count - high)
    starts = starts[totals[starts + high + 1] == totals[starts + low]]
    # In a long take, the nearest examples are the likeliest to show the same activity.
    stride = max(length // 6, 1)
    starts = np.sort(starts[np.argsort(np.abs(starts - gap.start), kind="stable")[: _SOUGHT * stride]])
    if len(starts) > most:
        starts = starts[np.linspace(0, len(starts) - 1, most).astype(int)]
    return Windows(length, before, after, knots, np.r_[gap.start, starts])


def _clear_run(broken: Array) -> int:
    """How many frames can be used, going away from the gap. The nearest always can."""
    hits = np.flatnonzero(broken[1:512])
    return int(hits[0]) + 1 if len(hits) else min(len(broken), 512)
