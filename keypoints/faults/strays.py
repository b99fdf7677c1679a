"""Points that are measured, but in the wrong place.

A jump says when, but not on which side of it the point is wrong, and real motion can be as sudden. A length says how
wrong, but not which of its two points is to blame, and only some distances are bones. So each is checked by the other.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...motion.arrays import Array, norm
from ...motion.series import runs
from .breaks import Jumps, Suspect
from .links import Links, median

_STRAINED, _TORN = 3.0, 8.0  # times a link's slack
_LEAST_TEAR = 0.02  # body sizes
_LONGEST_UNPROVEN = 2.0  # seconds that are taken for wrong with no length to show it
_EDGE = 0.15  # seconds beside a gap, likewise


def between_jumps(points: Array, jumps: Jumps, links: Links, rate: float) -> Iterator[Suspect]:
    """Each track is cut at its jumps and gaps, and the pieces beside a jump are judged."""
    seen = np.isfinite(points[..., 0])
    together = np.bincount(jumps.rows, minlength=len(points)) > np.maximum(seen.sum(1) / 2, 2)
    for point in np.unique(jumps.points).tolist():
        own = jumps.points == point
        offsets = dict(zip(jumps.rows[own].tolist(), jumps.offsets[own]))
        strain = links.strain(point, points[:, point], points)
        for start, stop in runs(seen[:, point]):
            if cuts := [row for row in offsets if start < row < stop]:
                yield from _judged(point, [start, *cuts, stop], offsets, strain, together, rate)


def _judged(
    point: int, cuts: list[int], offsets: dict[int, Array], strain: Array, together: Array, rate: float
) -> Iterator[Suspect]:
    pieces, last = list(zip(cuts, cuts[1:])), len(cuts) - 2  # noqa: RUF007
    each = np.array([median(strain[start:stop].T) for start, stop in pieces])  # (pieces, links)
    usual, worst = median(each), np.fmax.reduce(each, 1)
    best = np.fmin.reduce(usual)
    wrong = usual > max(_STRAINED, 2 * best) if len(pieces) > 1 else np.zeros(1, bool)
    lengths = np.diff(cuts)
    for index in np.argsort(lengths, kind="stable").tolist():
        start, stop = pieces[index]
        if wrong[max(index - 1, 0) : index + 2].any():
            continue
        shown = not worst[index] < _STRAINED or together[start] or together[min(stop, len(together) - 1)]
        if 0 < index < last:
            out, back = offsets[start], offsets[stop]
            returns = norm(out + back) < 0.6 * max(norm(out), norm(back))
            wrong[index] = shown and returns and lengths[index] <= _LONGEST_UNPROVEN * rate
        else:
            other = 1 if index == 0 else index - 1
            brief = lengths[index] <= max(_EDGE * rate, 3) and 3 * lengths[index] <= lengths[other]
            strained = worst[index] > max(2 * _STRAINED, 3 * worst[other]) and lengths[index] < lengths[other]
            wrong[index] = (shown and brief and not usual[index] < usual[other]) or (
                strained and lengths[index] <= _LONGEST_UNPROVEN * rate
            )
    for first, after in runs(wrong):
        start, stop = cuts[first], cuts[after]
        off = max(float(norm(offsets[row])) for row in (start, stop) if row in offsets)
        at_gap = (first == 0 and start > 0) or (after > last and stop < len(strain))
        yield Suspect(point, start, stop, "edge" if at_gap else "jump", off)


def at_wrong_lengths(points: Array, links: Links, size: float, rate: float, sensitivity: float) -> list[Suspect]:
    """Stretches on which a point keeps none of its links. Of two such points, the one with more links is blamed."""
    torn = np.maximum(_TORN * links.slack, np.maximum(_LEAST_TEAR * size, 0.15 * links.lengths)) / sensitivity
    spans = np.abs(norm(points[:, :, None] - points[:, links.others[:, :2]]) - links.lengths[:, :2])
    unknown = np.isnan(spans).all(2) & np.isfinite(points[..., 0] + links.lengths[:, -1])
    found = []
    for point in np.flatnonzero(((spans > torn[:, :2]).any(2) | unknown).any(0)).tolist():
        strain = links.strain(point, points[:, point], points)
        usual, tears = median(strain), median(strain * (links.slack[point] / torn[point]))
        if not (tears > 1).any():
            continue
        for start, stop in runs(usual > _STRAINED):
            peaks = np.fmax.reduce(strain[start:stop], 0)
            if (tears[start:stop] > 1).any() and np.nanmin(peaks) > _STRAINED + 1:
                found.append((np.isfinite(peaks).sum(), np.nanmin(peaks), point, start, stop))
    suspects, trusted = [], points.copy() if found else points
    for *_, point, start, stop in sorted(found, reverse=True):
        strain = links.strain(point, points[start:stop, point], trusted[start:stop])
        if not (median(strain * (links.slack[point] / torn[point])) > 1).any():
            continue
        witnesses = np.isfinite(strain).any(0)
        # With its steadiest neighbours unseen, a point may just be moving at a joint.
        near = links.slack[point, witnesses].min() < 2 * links.slack[point, 0]
        sure = near and (witnesses.sum() > 2 or _returns(points[:, point], start, stop, rate))
        off = float(np.nanmax(strain * links.slack[point]))
        start, stop = _from_the_onset(links, point, points, start, stop)
        suspects.append(Suspect(point, start, stop, "length", off, bool(sure and stop - start < len(points) / 3)))
        trusted[start:stop, point] = np.nan
    return suspects


def _returns(track: Array, start: int, stop: int, rate: float) -> bool:
    """Whether the stretch is short, and inside the take. A prop that is put down stays away."""
    return start > 0 and stop < len(track) and stop - start <= _LONGEST_UNPROVEN * rate


def _from_the_onset(links: Links, point: int, points: Array, start: int, stop: int) -> tuple[int, int]:
    """The rows widened for as long as the strain keeps falling, since a drift begins before it shows."""
    reach = (stop - start) // 2 + 1
    low, high = max(start - reach, 0), min(stop + reach, len(points))
    strain = np.fmax.reduce(links.strain(point, points[low:high, point], points[low:high]), 1)
    while start > low and 1.5 < strain[start - 1 - low] < strain[start - low]:
        start -= 1
    while stop < high and 1.5 < strain[stop - low] < strain[stop - 1 - low]:
        stop += 1
    return start, stop
