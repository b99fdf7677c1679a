"""The curves that key reduction works on, and the points on the body whose error it bounds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...analysis.contacts import contact_masks, find_contacts
from ...analysis.take_analysis import TakeAnalysis
from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, dot, unit
from ...motion.take import forward
from .curves import ReducedKeys, fitted

# How readers get from key to key: along the stored values, straight or as a cubic, or from rotation to rotation.
LINEAR, CUBIC, SLERP, NLERP = "linear", "cubic", "slerp", "nlerp"
GIRTH = 0.05  # body sizes from a bone to the points that show its twist
_MARGIN = 0.98  # of the tolerance: files and Blender hold single precision
_PLANTED_SHARE, _PLANTED_MOST = 0.3, 0.002  # a planted foot's limit: a share of the tolerance, and in body sizes


@dataclass(frozen=True, eq=False)
class StoredChannel:
    """A bone's rotation or position as it is stored: Euler angles, quaternions or offsets in any axes and unit."""

    bone: int
    is_rotation: bool
    values: Array  # (frames, n), with no jumps of sign or of whole turns
    to_local: Callable[[Array], Array]  # such values to the take's local rotations (frames, 4) or positions (frames, 3)
    present_keys: Array  # (n,): how many each component has now


@dataclass(eq=False)
class KeyGroup:
    """Components of a channel that share their key times: all of them, or for cubic keys each one by itself."""

    channel: StoredChannel
    columns: slice
    exact: ReducedKeys  # with one on every frame
    jacobian: Array  # (frames, n, 3): the bone's turn or move in the world, for a unit of each component
    leverage: Array  # (frames,): the most limits by which a point moves, for a unit of any component
    keys: ReducedKeys | None = None  # None if the track is to stay as it is

    def offer(self, keys: ReducedKeys) -> None:
        """Take these keys, unless the track has no more than that now."""
        self.keys = keys if len(keys.rows) < self.channel.present_keys[self.columns].mean() else None

    def fit(self, rows: Array) -> None:
        """Offer keys on these rows, with values fitted by least squares."""
        self.offer(fitted(self.exact.only(rows), self.exact.values, self.leverage**2))


class Target:
    """What the keys have to reproduce: four points on each bone, each within a limit of its place in the world."""

    def __init__(self, analysis: TakeAnalysis, tolerance: float) -> None:
        self.analysis = analysis
        tips = analysis.skeleton.tips
        sides = np.eye(3)[np.argsort(np.abs(tips), 1)[:, :2]] * GIRTH * analysis.size
        self._offsets = np.concatenate([np.zeros_like(tips)[:, None], tips[:, None], sides], 1)
        self.points = self.points_of(analysis.world)
        self.limits = error_limits(analysis, tolerance)

    def points_of(self, world: Pose) -> Array:
        """Return (frames, bones, 4, 3): each bone's head, its tip and two points beside it, in the world."""
        return world.positions[:, :, None] + self._offsets @ quat.to_matrix(world.rotations).swapaxes(-1, -2)

    def posed(self, changes: dict[StoredChannel, Array]) -> Pose:
        """Return the world poses (frames, bones) after these `local_change`s."""
        local = self.analysis.local.copy()
        for channel, change in changes.items():
            if channel.is_rotation:
                local.rotations[:, channel.bone] = quat.multiply(local.rotations[:, channel.bone], change)
            else:
                local.positions[:, channel.bone] += change
        return forward(self.analysis.skeleton.parents, local)


def error_limits(analysis: TakeAnalysis, tolerance: float) -> Array:
    """Return (frames, bones): how far each bone's points may be off, in the take's units."""
    limits = np.full((len(analysis), len(analysis.skeleton)), tolerance)
    for limb, mask in contact_masks(analysis, find_contacts(analysis)).items():
        limits[np.ix_(mask, analysis.skeleton.lineage[limb.end])] = min(_PLANTED_SHARE * tolerance, _PLANTED_MOST)
    return limits * _MARGIN * analysis.size


def played_values(channel: StoredChannel, tracks: Sequence[KeyGroup]) -> Array:
    """Return the channel's values (frames, n) as its tracks' keys interpolate them."""
    values = channel.values.copy()
    for track in tracks:
        if track.keys is not None:
            values[:, track.columns] = track.keys.played
    return values


def read_local(channel: StoredChannel, values: Array, keys: ReducedKeys | None, reader: str) -> Array:
    """Return the local rotations (frames, 4) or positions (frames, 3) that a reader makes of `played_values`."""
    local = channel.to_local(values)
    if keys is None or not channel.is_rotation or reader in (LINEAR, CUBIC):
        return local
    before, shares = keys.segments
    start, end = local[keys.rows[before]], local[keys.rows[before + 1]]
    if reader == SLERP:
        return quat.slerp(start, end, shares)
    return unit(start * (1 - shares[:, None]) + end * np.copysign(shares, dot(start, end))[:, None])


def local_change(channel: StoredChannel, old: Array, new: Array) -> Array:
    """Return the turn (frames, 4) in the bone's own axes, or the move (frames, 3), from `old` local values to `new`."""
    return quat.relative(old, new) if channel.is_rotation else new - old
