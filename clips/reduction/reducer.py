"""The fewest keys that keep a body within a tolerance of its motion, in the world.

A limit on each curve's own error wastes keys on fingers and starves the hips. Here each channel's error is weighted by
how far it moves the points below its bone, and keys are placed so that most frames are within the tolerance. Whatever
still strays then gets more keys, so the tolerance holds on every frame.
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
from ...motion.arrays import Array, dot, norm, unit
from ...motion.series import ranked, runs
from ...motion.take import forward
from .curves import Keys, cheapest_rows, fitted, on_every_row, span_errors

TOLERANCES = (1e-5, 0.1)  # body sizes
# How readers get from key to key: along the stored values, straight or as a cubic, or from rotation to rotation.
LINEAR, CUBIC, SLERP, NLERP = "linear", "cubic", "slerp", "nlerp"
_MARGIN = 0.98  # of the tolerance: files and Blender hold single precision
_GIRTH = 0.05  # body sizes from a bone to the points that show its twist
_PLANTED_SHARE, _PLANTED_MOST = 0.3, 0.002  # a planted foot's limit: a share of the tolerance, and in body sizes
_ROUNDS = 3
_WITHIN = 0.65  # the share of frames that the planned keys should keep within the limits
_REFITS = 3
_UNSEEN = 0.05  # of the limit: a channel that moves no point further than this is still
_FIRST_WEIGHT = 5.0  # keys a second that an error as large as the limit is worth
_SECTION = 4000  # rows that are planned at a time


@dataclass(frozen=True, eq=False)
class Channel:
    """A bone's rotation or position as it is stored: Euler angles, quaternions or offsets in any axes and unit."""

    bone: int
    is_rotation: bool
    values: Array  # (frames, n), with no jumps of sign or of whole turns
    to_local: Callable[[Array], Array]  # such values to the take's local rotations (frames, 4) or positions (frames, 3)
    present_keys: float  # for each component. A channel that would get as many is left as it is


class Reducer:
    """`keys` has each channel's new keys, or None for one that is to stay as it is."""

    def __init__(
        self, analysis: TakeAnalysis, channels: Sequence[Channel], tolerance: float, readers: Sequence[str]
    ) -> None:
        """`tolerance` is in body sizes. It holds for each of the `readers`, of which the first is LINEAR or CUBIC."""
        self._analysis, self._channels, self._readers = analysis, channels, readers
        self._exact = [on_every_row(channel.values, readers[0] == CUBIC) for channel in channels]
        self._given = [channel.to_local(channel.values) for channel in channels]
        self._offsets = _point_offsets(analysis)
        self._points = self._points_of(analysis.local)
        self._limits = limits_of(analysis, tolerance)
        self._weights = [self._leverage(channel) ** 2 for channel in channels]
        self.keys: list[Keys | None] = [None] * len(channels)
        self._plan()
        self._enforce(_REFITS)

    def tighten(self, rows: Array, share: float) -> None:
        """Lower the limits on some rows to a share of what they are, and add the keys which that takes."""
        self._limits[rows] *= share
        self._enforce()

    def _plan(self) -> None:
        """Place and fit every channel's keys, so that most frames are within the limits."""
        count, moving = len(self._analysis), []
        for number, (channel, given) in enumerate(zip(self._channels, self._given)):
            change = quat.angle(given[:1], given) if channel.is_rotation else norm(given - given[0])
            if (change**2 * self._weights[number]).max() < _UNSEEN**2:
                ends = self._exact[number].only(np.array([0, count - 1]))
                self._set(number, ends if ends.slopes is None else replace(ends, slopes=0 * ends.slopes))
            else:
                moving.append(number)
        if not moving:
            return
        gains = [self._gains(number) for number in moving]
        weights = np.column_stack([self._weights[number] for number in moving]) * _FIRST_WEIGHT / self._analysis.rate
        edges = np.linspace(0, count - 1, -(-count // _SECTION) + 1).round().astype(int)

        @lru_cache(1)  # a long take's are too many to keep
        def errors(first: int, last: int) -> Array:
            rows = slice(first, last + 1)
            return np.stack([span_errors(self._exact[number], gain, rows) for number, gain in zip(moving, gains)], 1)

        for round_ in range(_ROUNDS):
            if round_:
                weights *= np.clip(ranked(self._strays()[0].max(1), _WITHIN), 0.25, 4) ** 2.2
            sections = [
                [first + rows for rows in cheapest_rows(errors(first, last), weights[first : last + 1])]
                for first, last in pairwise(edges.tolist())
            ]
            for number, parts in zip(moving, zip(*sections)):
                rows = np.unique(np.concatenate(parts))
                self._set(number, fitted(self._exact[number], rows, self._weights[number]))

    def _set(self, number: int, keys: Keys) -> None:
        self.keys[number] = keys if len(keys.rows) < self._channels[number].present_keys else None

    def _enforce(self, refits: int = 0) -> None:
        """Add exact keys until no point is beyond its limit. In the first few rounds, the keys are fitted again."""
        while blamed := self._blamed():
            for number, rows in blamed.items():
                keys = self.keys[number].with_exact(rows, self._exact[number])  # type: ignore[union-attr]
                self._set(number, fitted(self._exact[number], keys.rows, self._weights[number]) if refits > 0 else keys)
            refits -= 1

    def _blamed(self) -> dict[int, Array]:
        """Return the rows on which a point strays furthest beyond its limit, by the channel that is most to blame."""
        strays, misses = self._strays()
        worst = strays.max(1)
        rows = np.array([start + worst[start:stop].argmax() for start, stop in _short_runs(worst > 1)], int)
        strayed, heads = strays[rows].argmax(1), self._analysis.world.positions[rows]
        bones = [channel.bone for channel in self._channels]
        arms = norm(heads[:, bones] - heads[np.arange(len(rows)), strayed, None])
        arms += norm(self._offsets[strayed]).max(1)[:, None]
        arms[:, [not channel.is_rotation for channel in self._channels]] = 1
        blame = misses[rows] * arms * self._analysis.skeleton.lineage[bones][:, strayed].T
        mendable = blame.max(1, initial=0) > 1e-9 * self._analysis.size
        if not mendable.any():
            return {}
        rows, channels = rows[mendable], blame[mendable].argmax(1)
        return {number: rows[channels == number] for number in np.unique(channels).tolist()}

    def _strays(self) -> tuple[Array, Array]:
        """Return each bone's worst error over its limit (frames, bones), and each channel's own (frames, channels).

        A channel's error is in radians or the take's units. Both are the worst of all the readers.
        """
        strays, misses = np.zeros(self._limits.shape), np.zeros((len(self._analysis), len(self._channels)))
        for reader in self._readers:
            local = self._analysis.local.copy()
            for number, (channel, keys, given) in enumerate(zip(self._channels, self.keys, self._given)):
                if keys is None or (channel.values == keys.values[0]).all():
                    continue
                played = _played(channel, keys, reader)
                if channel.is_rotation:
                    change = quat.relative(given, played)
                    local.rotations[:, channel.bone] = quat.multiply(local.rotations[:, channel.bone], change)
                    miss = 2 * norm(change[:, 1:])
                else:
                    local.positions[:, channel.bone] += played - given
                    miss = norm(played - given)
                misses[:, number] = np.maximum(misses[:, number], miss)
            strays = np.maximum(strays, norm(self._points_of(local) - self._points).max(2) / self._limits)
        return strays, misses

    def _points_of(self, local: Pose) -> Array:
        """Return the points (frames, bones, points, 3) in the world that the tolerance holds for."""
        world = forward(self._analysis.skeleton.parents, local)
        return world.positions[:, :, None] + quat.rotate(world.rotations[:, :, None], self._offsets)

    def _leverage(self, channel: Channel) -> Array:
        """Return (frames,): the most limits by which a point moves, for a radian or a unit of the channel."""
        below = self._analysis.skeleton.lineage[channel.bone]
        if not channel.is_rotation:
            return 1 / self._limits[:, below].min(1)
        head = self._analysis.world.positions[:, channel.bone, None, None]
        return (norm(self._points[:, below] - head).max(2) / self._limits[:, below]).max(1)

    def _gains(self, number: int) -> Array:
        """Return (n,): the radians or units by which the bone usually moves, for a unit of each component."""
        channel, given, step = self._channels[number], self._given[number], 1e-4
        nudged = [channel.to_local(channel.values + step * axis) for axis in np.eye(channel.values.shape[1])]
        changes = [quat.angle(each, given) if channel.is_rotation else norm(each - given) for each in nudged]
        gains = np.mean(changes, 1) / step
        return np.full(len(gains), gains.max()) if len(gains) == 4 else gains


def check_tolerance(tolerance: float) -> None:
    low, high = TOLERANCES
    if not low <= tolerance <= high:
        raise BonesetterError(f"The tolerance must be from {low:g} to {high:g}, not {tolerance:g}.")


def _played(channel: Channel, keys: Keys, reader: str) -> Array:
    """Return the local rotations (frames, 4) or positions (frames, 3) that a reader makes of the keys."""
    local = channel.to_local(keys.played())
    if reader in (LINEAR, CUBIC) or not channel.is_rotation:
        return local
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
