"""The distances that a recording keeps: each point's steadiest neighbours, as on one bone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...motion.arrays import Array, norm

_LINKS = 6
_FEWEST = 8  # frames on which a distance has to be seen
_LOOSEST = 0.12  # of its length: a distance that usually varies by more is no link
_AT_ONCE = 2_000_000  # distances


def median(values: Array) -> Array:
    """Over the last axis, without NaN; the lower of two middle values. Several times as fast as `nanmedian`."""
    ordered = np.sort(values, -1)
    if not np.isnan(ordered[..., -1]).any():
        return ordered[..., (values.shape[-1] - 1) // 2]
    middle = np.maximum((ordered == ordered).sum(-1, keepdims=True) - 1, 0) // 2
    return np.take_along_axis(ordered, middle, -1)[..., 0]


@dataclass(frozen=True, eq=False)
class Links:
    """Each is (points, links), steadiest first. Where a point has fewer links, the length is NaN."""

    others: Array
    lengths: Array
    slack: Array  # how far the length usually strays

    @classmethod
    def of(cls, points: Array, size: float) -> Links:
        frames, count = points.shape[:2]
        gappy = np.isnan(points[..., 0]).mean() > 0.02
        wanted = min(frames, max(32, min(frames // (4 if gappy else 12), 400), 100 * gappy))
        rows = np.linspace(0, frames - 1, wanted).astype(int)
        tracks = np.array(points[rows].T, np.float32, order="C")
        lengths, slack = np.full((2, count, count), np.nan)
        firsts, seconds = np.triu_indices(count, 1)
        for start in range(0, len(firsts), _AT_ONCE // wanted):
            a, b = (part[start : start + _AT_ONCE // wanted] for part in (firsts, seconds))
            distances = np.sqrt(np.square(tracks[:, a] - tracks[:, b]).sum(0))
            usual = np.where((distances == distances).sum(1) >= _FEWEST, median(distances), np.nan)
            lengths[a, b] = lengths[b, a] = usual
            slack[a, b] = slack[b, a] = 1.5 * median(np.abs(distances - usual[:, None]))
        slack = np.where(slack < _LOOSEST * lengths, slack + 0.005 * lengths + 5e-4 * size, np.inf)
        others = np.argsort(slack + 0.02 * np.nan_to_num(lengths), 1)[:, :_LINKS]
        lengths, slack = (np.take_along_axis(part, others, 1) for part in (lengths, slack))
        tight = np.isfinite(slack) & (slack <= 4 * slack[:, :1])
        return cls(others, np.where(tight, lengths, np.nan), np.where(tight, slack, 1.0))

    def strain(self, point: int, track: Array, points: Array) -> Array:
        """(frames, links): how many times its slack each of a point's links is off, were it on `track` (frames, 3)."""
        return np.abs(norm(track[:, None] - points[:, self.others[point]]) - self.lengths[point]) / self.slack[point]
