"""The fewest keys that keep a body within a tolerance of its motion, in the world.

A limit on each curve's own error wastes keys on fingers and starves the hips. Here each channel's error is weighted by
how far it moves the points below its bone, and keys are placed so that most frames are within the tolerance. Whatever
is still too far off then gets more keys, so the tolerance holds on every frame, and keys that it can spare are pruned.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ...analysis.take_analysis import TakeAnalysis
from ...common.progress import as_part
from ...errors import BonesetterError
from ...motion import quaternions as quat
from ...motion.arrays import Array, cross, norm
from ...motion.series import ranked, runs
from .curves import cheapest_rows, on_every_row, span_errors
from .pruning import prune
from .tracks import CUBIC, GIRTH, KeyGroup, StoredChannel, Target, local_change, played_values, read_local

TOLERANCES = (1e-5, 0.1)  # body sizes
_PLANNING_ROUNDS = 3
_PLANNED_SHARE = 0.8  # of the frames, which the planned keys should keep within the limits
_REFITS = 3  # rounds of adding keys after which a track is fitted again
_STILL = 0.05  # of the limit: a channel that moves no point further than this is still
_FIRST_WEIGHT = 5.0  # keys a second that an error as large as the limit is worth
_NUDGE = 1e-4  # of a component, for its finite difference
_SECTION = 4000  # rows that are planned at a time


class Reducer:
    """Splits channels into `tracks`, whose keys `steps` then works out."""

    def __init__(
        self, analysis: TakeAnalysis, channels: Sequence[StoredChannel], tolerance: float, readers: Sequence[str]
    ) -> None:
        """`tolerance` is in body sizes. It holds for each of the `readers`, of which the first is LINEAR or CUBIC."""
        self._analysis, self._readers, self._target = analysis, list(readers), Target(analysis, tolerance)
        self._given = {channel: channel.to_local(channel.values) for channel in channels}
        self._tracks_of = {channel: self._split(channel) for channel in channels}
        self.tracks = [track for tracks in self._tracks_of.values() for track in tracks]

    def steps(self, compensate: bool = True) -> Generator[float, None, None]:
        """Give the tracks their keys, and yield the progress.

        With `compensate`, a bone's keys make up for the errors of others. That is wrong if constraints pose bones too.
        """
        yield 0.05
        self._plan()
        yield 0.25
        self._enforce(_REFITS)
        yield from as_part(prune(self._target, self._tracks_of, self._readers, compensate), 0.4, 1)

    def tighten(self, rows: Array, share: float) -> None:
        """Lower the limits on some rows to a share of what they are, and add the keys which that takes."""
        self._target.limits[rows] *= share
        self._enforce()

    def _split(self, channel: StoredChannel) -> list[KeyGroup]:
        """Return a channel's tracks, with no keys yet."""
        width, is_cubic = channel.values.shape[1], self._readers[0] == CUBIC
        groups = [slice(column, column + 1) for column in range(width)] if is_cubic else [slice(0, width)]
        jacobian = np.stack([self._derivative(channel, column) for column in range(width)], 1)
        leverages = np.column_stack([self._leverage(channel, column, jacobian[:, column]) for column in range(width)])
        return [
            KeyGroup(
                channel, own, on_every_row(channel.values[:, own], is_cubic), jacobian[:, own], leverages[:, own].max(1)
            )
            for own in groups
        ]

    def _derivative(self, channel: StoredChannel, column: int) -> Array:
        """Return (frames, 3): the bone's turn or move in the world, for a unit of one component of a channel."""
        values, facings = channel.values.copy(), self._analysis.world.rotations
        values[:, column] += _NUDGE
        change = local_change(channel, self._given[channel], channel.to_local(values))
        if channel.is_rotation:
            return quat.rotate(facings[:, channel.bone], quat.log(change)) / _NUDGE
        parent = self._analysis.skeleton.parents[channel.bone]
        return (change if parent < 0 else quat.rotate(facings[:, parent], change)) / _NUDGE

    def _leverage(self, channel: StoredChannel, column: int, derivative: Array) -> Array:
        """Return (frames,): the most limits by which a point moves, for a unit of one component of a channel."""
        if not np.ptp(channel.values[:, column]):
            return np.zeros(len(channel.values))
        points, below = self._target.points, self._analysis.skeleton.lineage[channel.bone]
        moves = derivative[:, None, None]
        if channel.is_rotation:
            moves = cross(moves, points[:, below] - points[:, channel.bone, None, :1])
        return (norm(moves).max(2) / self._target.limits[:, below]).max(1) + 1e-9

    def _plan(self) -> None:
        """Place and fit every track's keys, so that most frames are within the limits."""
        count, moving = len(self._analysis), []
        for track in self.tracks:
            if (norm(track.exact.values - track.exact.values[0]) * track.leverage).max() < _STILL:
                ends = track.exact.only(np.array([0, count - 1]))
                track.offer(ends if ends.slopes is None else replace(ends, slopes=0 * ends.slopes))
            else:
                moving.append(track)
        if not moving:
            return
        weights = np.column_stack([track.leverage**2 for track in moving]) * _FIRST_WEIGHT / self._analysis.rate
        below = self._analysis.skeleton.lineage[[track.channel.bone for track in moving]]
        edges = np.linspace(0, count - 1, -(-count // _SECTION) + 1).round().astype(int)

        @lru_cache(1)  # a long take's are too many to keep
        def section_errors(first: int, last: int) -> Array:
            return np.stack([span_errors(track.exact, slice(first, last + 1)) for track in moving], 1)

        for round_ in range(_PLANNING_ROUNDS):
            if round_:
                errors = self._errors()[0]
                usual = [ranked(errors[:, bones].max(1), _PLANNED_SHARE) for bones in below]
                weights *= np.clip(usual, 0.4, 4) ** 2.2
            sections = [
                [first + rows for rows in cheapest_rows(section_errors(first, last), weights[first : last + 1])]
                for first, last in pairwise(edges.tolist())
            ]
            for track, parts in zip(moving, zip(*sections)):
                track.fit(np.unique(np.concatenate(parts)))

    def _enforce(self, refits: int = 0) -> None:
        """Add exact keys until no point is beyond its limit. In the first few rounds, the keys are fitted again."""
        while blamed := self._blamed():
            for track, rows in blamed.items():
                assert track.keys is not None  # or it would have no error
                keys = track.keys.merged(track.exact.only(rows))
                if refits > 0:
                    track.fit(keys.rows)
                else:
                    track.offer(keys)
            refits -= 1

    def _blamed(self) -> dict[KeyGroup, Array]:
        """Return the rows on which a point is furthest beyond its limit, by the track that is most to blame."""
        errors, shares = self._errors()
        below = self._analysis.skeleton.lineage[[track.channel.bone for track in self.tracks]]
        blamed: dict[KeyGroup, list[int]] = {}
        for start, stop in _short_runs(errors.max(1) > 1):
            left = errors[start:stop]
            while left.max() > 1:
                row, bone = np.unravel_index(left.argmax(), left.shape)
                blame = shares[start + row] * below[:, bone]
                if blame.max(initial=0) > 1e-9:
                    blamed.setdefault(self.tracks[blame.argmax()], []).append(start + int(row))
                    left[:, below[blame.argmax()]] = 0  # the new key moves these, so they wait for the next round
                left[:, bone] = 0
        return {track: np.unique(rows) for track, rows in blamed.items()}

    def _errors(self) -> tuple[Array, Array]:
        """Return each bone's error (frames, bones), and the most that each track adds to it (frames, tracks).

        Both are in limits, and the worst of all the readers.
        """
        target, count = self._target, len(self._analysis)
        shares: dict[KeyGroup, Array] = {track: np.zeros(count) for track in self.tracks}
        changes: dict[str, dict[StoredChannel, Array]] = {reader: {} for reader in self._readers}
        for channel, tracks in self._tracks_of.items():
            if not (reduced := [track for track in tracks if track.keys is not None and track.leverage.any()]):
                continue
            values = played_values(channel, tracks)
            for track in reduced:
                shares[track] = norm(values[:, track.columns] - track.exact.values) * track.leverage
            first, *others = read = [read_local(channel, values, track.keys, reader) for reader in self._readers]
            for local in others if channel.is_rotation else ():
                shares[track] += quat.angle(first, local) * self._reach_in_limits(channel.bone)
            for reader, local in zip(self._readers, read):
                changes[reader][channel] = local_change(channel, self._given[channel], local)
        errors = [norm(target.points_of(target.posed(each)) - target.points).max(2) for each in changes.values()]
        return np.max(errors, 0) / target.limits, np.array(list(shares.values())).reshape(-1, count).T

    def _reach_in_limits(self, bone: int) -> Array:
        """Return (frames,): the most limits by which a turn of the bone by one radian can move a point."""
        below = self._analysis.skeleton.lineage[bone]
        reach = self._analysis.anatomy.reach[bone] + GIRTH * self._analysis.size
        return reach / self._target.limits[:, below].min(1)


def check_tolerance(tolerance: float) -> None:
    low, high = TOLERANCES
    if not low <= tolerance <= high:
        raise BonesetterError(f"The tolerance must be from {low:g} to {high:g}, not {tolerance:g}.")


def _short_runs(mask: Array) -> list[tuple[int, int]]:
    """Return the (start, stop) of the stretches of True, with long ones cut up so that each round mends all over."""
    return [(row, min(row + 16, stop)) for start, stop in runs(mask) for row in range(start, stop, 16)]
