"""The distances that a recording keeps: each point's steadiest neighbours, as on one bone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...motion.arrays import Array, norm

_LINKS_PER_POINT = 6
_FEWEST_FRAMES = 8  # frames on which a distance has to be seen
_MOST_SLACK = 0.12  # of its length: a distance that usually varies by more is no link
_DISTANCES_AT_ONCE = 2_000_000


def median(values: Array) -> Array:
    """Return the median over the last axis without NaN, or the lower of two. It is far faster than `nanmedian`."""
    ordered = np.sort(values, -1)
    if not np.isnan(ordered[..., -1]).any():
        return ordered[..., (values.shape[-1] - 1) // 2]
    middle = np.maximum((ordered == ordered).sum(-1, keepdims=True) - 1, 0) // 2
    return np.take_along_axis(ordered, middle, -1)[..., 0]


@dataclass(frozen=True, eq=False)
class Links:
    """The steadiest distances from each point to others. Arrays are (points, links), with NaN lengths for none."""

    others: Array  # the point at the far end, steadiest first
    lengths: Array
    slack: Array  # how far the length usually strays

    @classmethod
    def of(cls, points: Array, size: float) -> Links:
        """Return the links of points (frames, points, 3). `size` is the body's."""
        frames, count = points.shape[:2]
        gappy = np.isnan(points[..., 0]).mean() > 0.02
        wanted = min(frames, max(32, min(frames // (4 if gappy else 12), 400), 100 * gappy))
        rows = np.linspace(0, frames - 1, wanted).astype(int)
        tracks = np.array(points[rows].T, np.float32, order="C")
        lengths, slack = np.full((2, count, count), np.nan)
        firsts, seconds = np.triu_indices(count, 1)
        for start in range(0, len(firsts), _DISTANCES_AT_ONCE // wanted):
            a, b = (part[start : start + _DISTANCES_AT_ONCE // wanted] for part in (firsts, seconds))
            distances = np.sqrt(np.square(tracks[:, a] - tracks[:, b]).sum(0))
            usual = np.where((distances == distances).sum(1) >= _FEWEST_FRAMES, median(distances), np.nan)
            lengths[a, b] = lengths[b, a] = usual
            slack[a, b] = slack[b, a] = 1.5 * median(np.abs(distances - usual[:, None]))
        slack = np.where(slack < _MOST_SLACK * lengths, slack + 0.005 * lengths + 5e-4 * size, np.inf)
        others = np.argsort(slack + 0.02 * np.nan_to_num(lengths), 1)[:, :_LINKS_PER_POINT]
        lengths, slack = (np.take_along_axis(part, others, 1) for part in (lengths, slack))
        tight = np.isfinite(slack) & (slack <= 4 * slack[:, :1])
        return cls(others, np.where(tight, lengths, np.nan), np.where(tight, slack, 1.0))

    def strain(self, point: int, track: Array, points: Array) -> Array:
        """Return how far each link of a point is off its length (frames, links), in units of its slack.

        The point is taken to be on `track` (frames, 3), and the others at `points`.
        """
        return np.abs(norm(track[:, None] - points[:, self.others[point]]) - self.lengths[point]) / self.slack[point]
