"""The fewest keys that keep a body within a tolerance of its motion, in the world.

A limit on each curve's own error wastes keys on fingers and starves the hips. Here each channel's error is weighted by
how far it moves the points below its bone, and keys are placed so that most frames are within the tolerance. Whatever
still strays then gets more keys, so the tolerance holds on every frame, and keys that it can spare are taken out.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ...analysis.contacts import contact_masks, find_contacts
from ...analysis.take_analysis import TakeAnalysis
from ...errors import BonesetterError
from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, cross, dot, norm, unit
from ...motion.series import ranked, runs
from ...motion.take import forward
from .curves import Keys, cheapest_rows, fitted, on_every_row, span_errors

TOLERANCES = (1e-5, 0.1)  # body sizes
# How readers get from key to key: along the stored values, straight or as a cubic, or from rotation to rotation.
LINEAR, CUBIC, SLERP, NLERP = "linear", "cubic", "slerp", "nlerp"
_MARGIN = 0.98  # of the tolerance: files and Blender hold single precision
_GIRTH = 0.05  # body sizes from a bone to the points that show its twist
_PLANTED_SHARE, _PLANTED_MOST = 0.3, 0.002  # a planted foot's limit: a share of the tolerance, and in body sizes
_PRUNES = 8  # passes, each of which tries every fourth key
_ROUNDS = 3  # of planning
_WITHIN = 0.8  # the share of frames that the planned keys should keep within the limits
_REFITS = 3  # rounds of adding keys after which a track is fitted again
_UNSEEN = 0.05  # of the limit: a channel that moves no point further than this is still
_FIRST_WEIGHT = 5.0  # keys a second that an error as large as the limit is worth
_NUDGE = 1e-4
_SECTION = 4000  # rows that are planned at a time


@dataclass(frozen=True, eq=False)
class Channel:
    """A bone's rotation or position as it is stored: Euler angles, quaternions or offsets in any axes and unit."""

    bone: int
    is_rotation: bool
    values: Array  # (frames, n), with no jumps of sign or of whole turns
    to_local: Callable[[Array], Array]  # such values to the take's local rotations (frames, 4) or positions (frames, 3)
    present_keys: Array  # (n,): how many each component has now


@dataclass(eq=False)
class Track:
    """Components of a channel that share their key times: all of them, or for cubic keys each one by itself."""

    channel: Channel
    columns: slice
    exact: Keys  # with one on every frame
    leverage: Array  # (frames,): the most limits by which a point moves, for a unit of any component
    keys: Keys | None = None  # None if the track is to stay as it is

    def offer(self, keys: Keys) -> None:
        """Take these keys, unless the track has no more than that now."""
        self.keys = keys if len(keys.rows) < self.channel.present_keys[self.columns].mean() else None

    def fit(self, rows: Array) -> None:
        self.offer(fitted(self.exact.only(rows), self.exact, self.leverage**2))


class Reducer:
    """Works out the `tracks`' keys when it is made."""

    def __init__(
        self, analysis: TakeAnalysis, channels: Sequence[Channel], tolerance: float, readers: Sequence[str]
    ) -> None:
        """`tolerance` is in body sizes. It holds for each of the `readers`, of which the first is LINEAR or CUBIC."""
        self._analysis, self._readers = analysis, readers
        self._offsets = _point_offsets(analysis)
        self._points = self._points_of(analysis.local)
        self._limits = limits_of(analysis, tolerance)
        self._given = {channel: channel.to_local(channel.values) for channel in channels}
        self._tracks_of = {channel: self._split(channel) for channel in channels}
        self.tracks = [track for tracks in self._tracks_of.values() for track in tracks]
        self._plan()
        self._enforce(_REFITS)
        self._prune()
        self._enforce()

    def tighten(self, rows: Array, share: float) -> None:
        """Lower the limits on some rows to a share of what they are, and add the keys which that takes."""
        self._limits[rows] *= share
        self._enforce()

    def _split(self, channel: Channel) -> list[Track]:
        width, is_cubic = channel.values.shape[1], self._readers[0] == CUBIC
        groups = [slice(column, column + 1) for column in range(width)] if is_cubic else [slice(0, width)]
        leverages = np.column_stack([self._leverage(channel, column) for column in range(width)])
        return [
            Track(channel, columns, on_every_row(channel.values[:, columns], is_cubic), leverages[:, columns].max(1))
            for columns in groups
        ]

    def _leverage(self, channel: Channel, column: int) -> Array:
        """Return (frames,): the most limits by which a point moves, for a unit of one component of a channel."""
        if not np.ptp(channel.values[:, column]):
            return np.zeros(len(channel.values))
        moves = norm(self._displacements(channel, slice(column, column + 1), _NUDGE)).max(2) / _NUDGE
        return (moves / self._limits[:, self._analysis.skeleton.lineage[channel.bone]]).max(1) + 1e-9

    def _plan(self) -> None:
        """Place and fit every track's keys, so that most frames are within the limits."""
        count, moving = len(self._analysis), []
        for track in self.tracks:
            if (norm(track.exact.values - track.exact.values[0]) * track.leverage).max() < _UNSEEN:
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
        def errors(first: int, last: int) -> Array:
            return np.stack([span_errors(track.exact, slice(first, last + 1)) for track in moving], 1)

        for round_ in range(_ROUNDS):
            if round_:
                strays = self._strays()[0]
                usual = [ranked(strays[:, bones].max(1), _WITHIN) for bones in below]
                weights *= np.clip(usual, 0.4, 4) ** 2.2
            sections = [
                [first + rows for rows in cheapest_rows(errors(first, last), weights[first : last + 1])]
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

    def _prune(self) -> None:
        """Take out the keys that the limits can do without, once their neighbours are fitted again.

        Every fourth key of a track is tried at once, since those trials do not overlap. Errors are added up linearly.
        """
        errors = self._points_of(self._played(self._readers[0])[0]) - self._points
        for phase in range(_PRUNES):
            for track in reversed(self.tracks):
                if (keys := track.keys) is None or len(keys.rows) <= 2 + phase % 4:
                    continue
                numbers = np.arange(len(keys.rows))
                tried = numbers[1 + phase % 4 : -1 : 4]
                others = np.delete(numbers, tried)
                is_neighbour = np.isin(others, np.r_[tried - 1, tried + 1])
                trial = fitted(keys.only(others), track.exact, track.leverage**2, is_neighbour)
                below = self._analysis.skeleton.lineage[track.channel.bone]
                moved = errors[:, below] + self._displacements(
                    track.channel, track.columns, trial.played() - keys.played()
                )
                strays = (norm(moved).max(2) / self._limits[:, below]).max(1)
                starts = np.r_[0, keys.rows[tried[1:] - 2]]
                passed = np.maximum.reduceat(strays, starts) <= 1
                if not passed.any():
                    continue
                changed = np.repeat(passed, np.diff(starts, append=len(strays)))
                errors[np.ix_(changed, below)] = moved[changed]
                track.keys = keys.only(numbers[~changed[keys.rows]]).merged(trial.only(changed[trial.rows]))

    def _displacements(self, channel: Channel, columns: slice, change: Array | float) -> Array:
        """Return how a small change of some components moves the points (frames, bones below, points, 3)."""
        world = self._analysis.world
        values = channel.values.copy()
        values[:, columns] += change
        changed, given = channel.to_local(values), self._given[channel]
        below, parent = self._analysis.skeleton.lineage[channel.bone], self._analysis.skeleton.parents[channel.bone]
        if not channel.is_rotation:
            shift = changed - given if parent < 0 else quat.rotate(world.rotations[:, parent], changed - given)
            return np.broadcast_to(shift[:, None, None], self._points[:, below].shape)
        facing, head = world.at(slice(None), channel.bone)
        turn = quat.rotate(facing, quat.log(quat.relative(given, changed)))
        return cross(turn[:, None, None], self._points[:, below] - head[:, None, None])

    def _blamed(self) -> dict[Track, Array]:
        """Return the rows on which a point strays furthest beyond its limit, by the track that is most to blame."""
        strays, misses = self._strays()
        worst = strays.max(1)
        rows = np.array([start + worst[start:stop].argmax() for start, stop in _short_runs(worst > 1)], int)
        bones = [track.channel.bone for track in self.tracks]
        blame = misses[rows] * self._analysis.skeleton.lineage[bones][:, strays[rows].argmax(1)].T
        mendable = blame.max(1, initial=0) > 1e-9
        if not mendable.any():
            return {}
        rows, numbers = rows[mendable], blame[mendable].argmax(1)
        return {self.tracks[number]: rows[numbers == number] for number in np.unique(numbers).tolist()}

    def _strays(self) -> tuple[Array, Array]:
        """Return each bone's error (frames, bones), and the most that each track adds to it (frames, tracks).

        Both are in limits, and the worst of all the readers.
        """
        strays, misses = np.zeros(self._limits.shape), np.zeros((len(self._analysis), len(self.tracks)))
        for reader in self._readers:
            local, own = self._played(reader)
            strays = np.maximum(strays, norm(self._points_of(local) - self._points).max(2) / self._limits)
            misses = np.maximum(misses, own)
        return strays, misses

    def _played(self, reader: str) -> tuple[Pose, Array]:
        """Return the local poses that a reader makes of the keys, and each track's error (frames, tracks) in limits."""
        local = self._analysis.local.copy()
        misses: dict[Track, Array] = {track: np.zeros(len(self._analysis)) for track in self.tracks}
        for channel, tracks in self._tracks_of.items():
            reduced = {track: track.keys for track in tracks if track.keys is not None and track.leverage.any()}
            if not reduced:
                continue
            values, given = channel.values.copy(), self._given[channel]
            for track, keys in reduced.items():
                values[:, track.columns] = keys.played()
                misses[track] = norm(values[:, track.columns] - track.exact.values) * track.leverage
            played = channel.to_local(values)
            if not channel.is_rotation:
                local.positions[:, channel.bone] += played - given
                continue
            if reader in (SLERP, NLERP):
                along_values, played = played, _between_rotations(played, keys, reader)
                misses[track] += quat.angle(along_values, played) * self._reach_in_limits(channel.bone)
            change = quat.relative(given, played)
            local.rotations[:, channel.bone] = quat.multiply(local.rotations[:, channel.bone], change)
        return local, np.array(list(misses.values())).reshape(-1, len(self._analysis)).T

    def _reach_in_limits(self, bone: int) -> Array:
        below = self._analysis.skeleton.lineage[bone]
        reach = self._analysis.anatomy.reach[bone] + _GIRTH * self._analysis.size
        return reach / self._limits[:, below].min(1)

    def _points_of(self, local: Pose) -> Array:
        """Return the points (frames, bones, points, 3) in the world that the tolerance holds for."""
        world = forward(self._analysis.skeleton.parents, local)
        return world.positions[:, :, None] + quat.rotate(world.rotations[:, :, None], self._offsets)


def check_tolerance(tolerance: float) -> None:
    low, high = TOLERANCES
    if not low <= tolerance <= high:
        raise BonesetterError(f"The tolerance must be from {low:g} to {high:g}, not {tolerance:g}.")


def _between_rotations(local: Array, keys: Keys, reader: str) -> Array:
    """Return the rotations (frames, 4) as a reader gets from each key's to the next."""
    before, shares = keys.segments()
    start, end = local[keys.rows[before]], local[keys.rows[before + 1]]
    if reader == SLERP:
        return quat.slerp(start, end, shares)
    return unit(start * (1 - shares[:, None]) + end * np.copysign(shares, dot(start, end))[:, None])


def _point_offsets(analysis: TakeAnalysis) -> Array:
    """Return (bones, 4, 3): each bone's head, its tip and two points beside it, in its own space."""
    tips = analysis.skeleton.tips
    sides = np.eye(3)[np.argsort(np.abs(tips), 1)[:, :2]] * _GIRTH * analysis.size
    return np.concatenate([np.zeros_like(tips)[:, None], tips[:, None], sides], 1)


def limits_of(analysis: TakeAnalysis, tolerance: float) -> Array:
    """Return (frames, bones): how far each bone's points may stray, in the take's units."""
    limits = np.full((len(analysis), len(analysis.skeleton)), tolerance)
    for limb, mask in contact_masks(analysis, find_contacts(analysis)).items():
        limits[np.ix_(mask, analysis.skeleton.lineage[limb.end])] = min(_PLANTED_SHARE * tolerance, _PLANTED_MOST)
    return limits * _MARGIN * analysis.size


def _short_runs(mask: Array) -> list[tuple[int, int]]:
    """Return the (start, stop) of the stretches of True, with long ones cut up so that each round mends all over."""
    return [(row, min(row + 16, stop)) for start, stop in runs(mask) for row in range(start, stop, 16)]
