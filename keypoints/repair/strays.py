"""Points that are measured, but in the wrong place.

A jump says when, but not on which side of it the point is wrong, and real motion can be as sudden. A length says how
wrong, but not which of its two points is to blame, and only some distances are bones. So each is checked by the other.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ...motion.arrays import Array, norm
from ...motion.series import runs
from .breaks import Jumps, Suspect
from .links import Links, median

_STRAINED = 3.0  # times a link's slack: its length is doubtful
_TORN = 8.0  # likewise: its length is impossible
_VEERING_ACCELERATION = 6.0  # times the usual acceleration
_CLUSTER_WIDTH = 0.2  # body sizes between markers of one cluster
_LEAST_TEAR = 0.02  # body sizes
_LONGEST_UNPROVEN = 2.0  # seconds that are taken for wrong with no length to show it
_LONGEST_DRIFT = 1.0  # seconds that are taken for wrong with no jump to show it
_LONGEST_BESIDE_GAP = 0.15  # seconds beside a gap, likewise


def between_jumps(points: Array, jumps: Jumps, links: Links, rate: float) -> Iterator[Suspect]:
    """Yield the wrong stretches among those that the jumps and gaps cut each track into."""
    if not len(jumps.rows):
        return
    seen = np.isfinite(points[..., 0])
    together = np.bincount(jumps.rows, minlength=len(points)) > np.maximum(seen.sum(1) / 2, 2)
    for point in np.unique(jumps.points).tolist():
        own = jumps.points == point
        offsets = dict(zip(rows := jumps.rows[own].tolist(), jumps.offsets[own]))
        strain, slack = links.strain(point, points[:, point], points), links.slack[point]
        for start, stop in runs(seen[:, point]):
            if cuts := rows[bisect_right(rows, start) : bisect_left(rows, stop)]:
                yield from _wrong_pieces(point, [start, *cuts, stop], offsets, strain, slack, together, rate)


def _wrong_pieces(
    point: int, cuts: list[int], offsets: dict[int, Array], strain: Array, slack: Array, together: Array, rate: float
) -> Iterator[Suspect]:
    """Yield the wrong pieces of one unbroken run of a point, which `cuts` divides at its jumps.

    `offsets` has each jump by its row, and `together` (frames,) marks the rows on which most points jump.
    """
    pieces, last = list(pairwise(cuts)), len(cuts) - 2
    each = np.array([median(strain[start:stop].T) for start, stop in pieces])  # (pieces, links)
    usual, worst = median(each), np.fmax.reduce(each, 1)
    best = np.fmin.reduce(usual)
    lengths = np.diff(cuts)
    # A long piece, or the longer side of a lone jump, is more likely a pose that stretches the skin.
    likely = lengths <= _LONGEST_UNPROVEN * rate
    likely[[0, -1]] &= lengths[[0, -1]] < lengths.max()
    wrong = usual > np.maximum(np.where(likely, _STRAINED, _TORN), 2 * best)
    for index in np.argsort(lengths, kind="stable").tolist():
        start, stop = pieces[index]
        if wrong[max(index - 1, 0) : index + 2].any():
            continue
        shown = not worst[index] < _STRAINED or together[start] or together[min(stop, len(together) - 1)]
        if 0 < index < last:
            out, back = offsets[start], offsets[stop]
            returns = norm(out + back) < 0.6 * max(norm(out), norm(back))
            shown = shown or np.nanmax(each[index] * slack) > 0.3 * norm(out)
            wrong[index] = shown and returns and lengths[index] <= _LONGEST_UNPROVEN * rate
        else:
            other = 1 if index == 0 else index - 1
            brief = lengths[index] <= max(_LONGEST_BESIDE_GAP * rate, 3) and 3 * lengths[index] <= lengths[other]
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
    """Return the stretches on which a point keeps none of its links.

    Of two such points, the one with more broken links is blamed.
    """
    torn = np.maximum(_TORN * links.slack, np.maximum(_LEAST_TEAR * size, 0.1 * links.lengths)) / sensitivity
    tracks = points.T.astype(np.float32)
    spans = np.abs(
        np.sqrt(np.square(tracks[:, None] - tracks[:, links.others.T[:2]]).sum(0)) - links.lengths.T[:2, :, None]
    )
    # Only a point that tears one of its two steadiest links, or lacks both, needs a closer look.
    unknown = np.isnan(spans).all(0) & np.isfinite(tracks[0]) & np.isfinite(links.lengths[:, 2:]).any(1)[:, None]
    found = []
    for point in np.flatnonzero(((spans > torn.T[:2, :, None]).any(0) | unknown).any(1)).tolist():
        strain = links.strain(point, points[:, point], points)
        tearing = _tearing(strain, torn[point] / links.slack[point])
        for start, stop in runs(median(strain) > _STRAINED) if tearing.any() else ():
            peaks = np.fmax.reduce(strain[start:stop], 0)
            kept, broken = peaks <= _STRAINED + 1, peaks > _STRAINED + 1
            # One kept link is how a hand moves. Among many close neighbours, it is chance.
            chance = (broken & (links.lengths[point] < _CLUSTER_WIDTH * size)).sum() >= 3
            if tearing[start:stop].any() and kept.sum() <= chance:
                found.append((broken.sum() - kept.sum(), np.nanmin(peaks), point, start, stop))
    suspects, trusted = [], points.copy() if found else points
    for *_, point, start, stop in sorted(found, reverse=True):
        strain = links.strain(point, points[start:stop, point], trusted[start:stop])
        if not _tearing(strain, torn[point] / links.slack[point]).any():
            continue
        witnesses = np.isfinite(strain).any(0)
        # With its steadiest neighbours unseen, a point may just be moving at a joint.
        near = links.slack[point, witnesses].min() < 2 * links.slack[point, 0]
        ends = [row for row in (start - 1, stop) if 0 <= row < len(points)]
        cut_off = np.isnan(points[ends, point, 0]).all()
        # A prop that is put down leaves its neighbours too, but it stays away.
        longest = _LONGEST_UNPROVEN if cut_off else _LONGEST_DRIFT * (len(ends) == 2)
        sure = near and stop - start <= longest * rate
        off = float(np.nanmax(strain * links.slack[point]))
        start, stop = _widened_to_onset(links, point, points, start, stop)
        suspects.append(Suspect(point, start, stop, "length", off, bool(sure and stop - start < len(points) / 3)))
        trusted[start:stop, point] = np.nan
    return suspects


def beside_gaps(points: Array, links: Links, size: float, rate: float, sensitivity: float) -> Iterator[Suspect]:
    """Yield the frames on which a half-hidden marker veers off just before a gap, or just after one."""
    seen, reach = np.isfinite(points[..., 0]), max(round(_LONGEST_BESIDE_GAP / 2 * rate), 5)
    for way in () if seen.all() else (1, -1):
        timed, shown = points[::way], seen[::way]
        for row, point in np.argwhere(shown[:-1] & ~shown[1:]).tolist():
            first = max(row - 2 * reach - 2, 0)
            first += int(np.flatnonzero(np.r_[True, ~shown[first:row, point]])[-1])
            if row - first < 5:
                continue
            track = timed[first : row + 1, point]
            accelerations = norm(np.diff(track, 2, axis=0))  # at rows first + 1 to row - 1
            calm = median(accelerations[: max(len(accelerations) - reach, 3)])
            kinks = (
                np.flatnonzero(
                    accelerations > max(_VEERING_ACCELERATION * float(calm), _LEAST_TEAR * size / 5) / sensitivity
                )
                + 1
            )
            for kink in kinks[kinks >= max(len(track) - 1 - reach, 2)].tolist():
                ahead = len(track) - 1 - kink
                off = float(norm(track[-1] - track[kink] - ahead * (track[kink] - track[kink - 2]) / 2))
                strain = links.strain(point, track[[kink, -1]], timed[[first + kink, row]])
                grown = np.fmax.reduce((strain[1] - strain[0]) * links.slack[point])
                if off > _LEAST_TEAR * size / sensitivity + ahead**2 * calm and not grown < 0.25 * off:
                    start = first + kink + 1 if way == 1 else len(points) - 1 - row
                    yield Suspect(point, start, start + ahead, "edge", off)
                    break


def _tearing(strain: Array, limits: Array) -> Array:
    """Return a mask (frames,) of where half or more of the visible links pass their limits."""
    return -median(-strain / limits) > 1


def _widened_to_onset(links: Links, point: int, points: Array, start: int, stop: int) -> tuple[int, int]:
    """Return the rows widened for as long as the strain keeps falling, since a drift begins before it shows."""
    reach = (stop - start) // 2 + 1
    low, high = max(start - reach, 0), min(stop + reach, len(points))
    strain = np.fmax.reduce(links.strain(point, points[low:high, point], points[low:high]), 1)
    while start > low and 1.5 < strain[start - 1 - low] < strain[start - low]:
        start -= 1
    while stop < high and 1.5 < strain[stop - low] < strain[stop - 1 - low]:
        stop += 1
    return start, stop
