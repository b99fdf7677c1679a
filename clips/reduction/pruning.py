"""Take out the keys that the limits can do without.

The keys that stay are fitted to the error in the world, not to their own curve, so a knee makes up for what its thigh
has lost. A trial is kept only where every point stays within its limit, as every reader plays it.
"""

from __future__ import annotations

from collections.abc import Generator
from itertools import product
from typing import NamedTuple

import numpy as np

from ...motion import quaternions as quat
from ...motion.arrays import Array, dot
from .curves import ReducedKeys, fitted
from .tracks import KeyGroup, StoredChannel, Target, local_change, played_values, read_local

_PASSES = 8  # each tries to remove every fourth key, so that the trials do not overlap
_LEAST_WEIGHT = 0.1  # of a point with no error, where one at its limit has 1 more


def prune(
    target: Target, tracks: dict[StoredChannel, list[KeyGroup]], readers: list[str], compensate: bool
) -> Generator[float, None, None]:
    """Remove keys from the tracks, and yield the progress. Only with `compensate` do keys make up for other bones."""
    moving = {channel: own for channel, own in tracks.items() if any(track.leverage.any() for track in own)}
    for number in range(_PASSES):
        phase = number % 4
        playbacks = [_Playback(target, moving, reader) for reader in readers]
        # Children come first, so that no change has turned a bone by the time that it is worked on.
        for channel in sorted(moving, key=lambda channel: -channel.bone):
            if own := [track for track in moving[channel] if track.keys and len(track.keys.rows) > 2 + phase]:
                branch = _Branch(target, channel.bone)
                for remove, track in product((False, True) if compensate else (True,), own):
                    _try_keys(track, branch, playbacks, 1 + phase, remove, compensate)
                yield (number + 1 - channel.bone / len(target.analysis.skeleton)) / _PASSES


class _Branch:
    """The target's points on one bone and those below it. Arrays are in single precision, with points last."""

    def __init__(self, target: Target, bone: int) -> None:
        below = np.repeat(target.analysis.skeleton.lineage[bone], 4)
        columns = np.flatnonzero(below)
        is_run = columns[-1] - columns[0] < len(columns)
        self.columns = slice(columns[0], columns[-1] + 1) if is_run else columns  # a slice spares a copy
        self.firmness = (target.limits[:, columns // 4] ** -2.0).astype(np.float32)  # (frames, points)
        self.levers = _points_last(target.points[:, below[::4]] - target.points[:, bone, None, :1])
        self._head = [4 * bone]

    def levers_with(self, errors: Array) -> Array:
        """Return the offsets (frames, 3, points) from the bone's head, given the errors of all the body's points."""
        return self.levers + errors[..., self.columns] - errors[..., self._head]

    def squared(self, errors: Array) -> Array:
        """Return the squares (frames, points) of the branch's errors (frames, 3, points), in limits."""
        return np.einsum("fip,fip->fp", errors, errors) * self.firmness


class _Trial(NamedTuple):
    """What other keys would make of one channel."""

    values: Array  # (frames, n)
    local: Array  # (frames, 4) or (frames, 3)
    facing: Array  # (frames, 4): the bone's rotation in the world
    errors: Array  # (frames, 3, points) of its branch


class _Playback:
    """The body as one reader plays the keys, kept up to date while they change."""

    def __init__(self, target: Target, tracks: dict[StoredChannel, list[KeyGroup]], reader: str) -> None:
        self._parents, self._reader = target.analysis.skeleton.parents, reader
        self._values = {channel: played_values(channel, own) for channel, own in tracks.items()}
        self._local = {c: read_local(c, self._values[c], own[0].keys, reader) for c, own in tracks.items()}
        world = target.posed({c: local_change(c, c.to_local(c.values), local) for c, local in self._local.items()})
        self._facings, self.errors = world.rotations, _points_last(target.points_of(world) - target.points)

    def tried(self, track: KeyGroup, branch: _Branch, keys: ReducedKeys) -> _Trial:
        """Return what would play if the track had these keys."""
        channel, errors = track.channel, self.errors[..., branch.columns]
        values, facing = self._values[channel].copy(), self._facings[:, channel.bone]
        values[:, track.columns] = keys.played
        local = read_local(channel, values, keys, self._reader)
        change = local_change(channel, self._local[channel], local)
        if not channel.is_rotation:
            parent = self._parents[channel.bone]
            shift = change if parent < 0 else quat.rotate(self._facings[:, parent], change)
            return _Trial(values, local, facing, errors + shift[..., None].astype(np.float32))
        new_facing = quat.multiply(facing, change)
        turn = quat.to_matrix(quat.multiply(new_facing, quat.inverse(facing))) - np.eye(3)
        return _Trial(values, local, new_facing, errors + turn.astype(np.float32) @ branch.levers_with(self.errors))

    def accept(self, channel: StoredChannel, branch: _Branch, trial: _Trial, rows: Array) -> None:
        """Take over a trial on the rows of a mask."""
        for own, new in zip((self._values[channel], self._local[channel], self._facings[:, channel.bone]), trial):
            own[rows] = new[rows]
        trial.errors[~rows] = self.errors[~rows][..., branch.columns]
        self.errors[..., branch.columns] = trial.errors


def _try_keys(
    track: KeyGroup, branch: _Branch, playbacks: list[_Playback], first: int, remove: bool, compensate: bool
) -> None:
    """Remove or else refit every fourth key from the `first`, refit its neighbours, and keep what is within limits."""
    keys = track.keys
    assert keys is not None
    numbers = np.arange(len(keys.rows))
    kept = (numbers % 4 != first % 4) | (not remove)
    kept[[0, -1]] = True
    anchors = numbers % 4 == (first + 2) % 4  # these keys stay as they are, between one trial and the next
    curve, weights = track.exact.values, track.leverage**2
    if compensate:
        curve, weights = _descent(track, branch, playbacks[0].errors)
    new = fitted(keys.only(numbers[kept]), curve, weights, ~anchors[kept])
    trials = [playback.tried(track, branch, new) for playback in playbacks]
    worst = np.max([branch.squared(trial.errors).max(1) for trial in trials], 0)
    starts = np.r_[0, keys.rows[1:-1][anchors[1:-1]]]
    passed = np.repeat(np.maximum.reduceat(worst, starts) <= 1, np.diff(starts, append=len(worst)))
    if not passed.any():
        return
    for playback, trial in zip(playbacks, trials):
        playback.accept(track.channel, branch, trial, passed)
    track.keys = keys.only(numbers[~passed[keys.rows]]).merged(new.only(passed[new.rows]))


def _descent(track: KeyGroup, branch: _Branch, errors: Array) -> tuple[Array, Array]:
    """Return the track's values (frames, n) after a step down the squared `errors` in the world, and their weights.

    Points count for more the nearer they are to their limit, which lowers the worst error most.
    """
    assert track.keys is not None
    own = errors[..., branch.columns]
    weights = (branch.squared(own) + _LEAST_WEIGHT) * branch.firmness
    if track.channel.is_rotation:
        pulls = weights[:, None] * branch.levers
        moments = pulls @ own.swapaxes(1, 2)
        gradient = moments[:, [1, 2, 0], [2, 0, 1]] - moments[:, [2, 0, 1], [1, 2, 0]]
        curvature = np.einsum("fip,fip->f", pulls, branch.levers)
    else:
        gradient, curvature = np.einsum("fp,fip->fi", weights, own), weights.sum(1)
    curvature = curvature * dot(track.jacobian, track.jacobian).max(1) + 1e-30
    return track.keys.played - dot(track.jacobian, gradient[:, None]) / curvature[:, None], curvature


def _points_last(points: Array) -> Array:
    """Return (frames, 3, points) in single precision, from (frames, bones, 4, 3)."""
    return np.ascontiguousarray(points.reshape(len(points), -1, 3).swapaxes(1, 2), np.float32)
