"""How unlike the rest of the take a joint's pose is. Between a fault's edges it is; between two faults it is not."""

from __future__ import annotations

import numpy as np

from ...motion import quaternions as quat
from ...motion.arrays import Array, dot
from ..study import Study
from .edges import habits

LEAST = 0.05  # no distance is less
_SAMPLES = 300
_NOISE = 0.03  # radians
_APART = 0.3  # seconds: nearer frames are the same event, so they cannot vouch for it


class Novelty:
    def __init__(self, study: Study, bone: int) -> None:
        self.rate, self.track, self.usual = (
            study.rate,
            study.local.rotations[:, bone],
            study.anatomy.usual.rotations[bone],
        )
        rows = np.arange(0, len(study), max(len(study) // _SAMPLES, 1))
        trusted = rows[~study.suspect[rows, bone]]
        self.rows = trusted if len(trusted) > len(rows) / 4 else rows
        poses = self._poses(self.rows)
        self.whitening = habits(poses[:, None], _NOISE)[0]
        self.elsewhere = (poses @ self.whitening).astype(np.float32)

    def within(self, starts: Array, stops: Array, margin: int, stride: int = 1) -> Array:
        """For each stretch, the distance from its middle part to like poses elsewhere, in standard deviations.

        `margin` frames at each end are left out as the ramps. A `stride` gives a quick upper bound.
        """
        middle = (starts + stops - 1) // 2
        low, high = np.minimum(starts + margin, middle), np.maximum(stops - 1 - margin, middle)
        return np.sort(self._nearest(low + (high - low) * np.arange(5)[:, None] // 4, starts, stops, stride), 0)[2]

    def outside(self, starts: Array, stops: Array, margin: int) -> Array:
        """The same from just outside each stretch."""
        rows = np.clip([starts - 1 - margin // 2, stops + margin // 2], 0, len(self.track) - 1)
        return self._nearest(rows, starts, stops, 1).max(0)

    def _poses(self, rows: Array) -> Array:
        return quat.log(quat.relative(self.usual, self.track[rows]))

    def _nearest(self, rows: Array, starts: Array, stops: Array, stride: int) -> Array:
        """`rows` is (probes, stretches)."""
        others, at = self.elsewhere[::stride], self.rows[::stride]
        poses = (self._poses(rows.ravel()) @ self.whitening).astype(np.float32)
        squares = (poses @ (-2 * others.T) + dot(others, others)).reshape(*rows.shape, -1)
        close = (at >= starts[:, None] - _APART * self.rate) & (at <= stops[:, None] + _APART * self.rate)
        squares += np.where(close, np.float32(np.inf), np.float32(0))
        squares.partition(rank := min(len(self.rows) // 50, len(at) - 1))
        near = np.sqrt(np.maximum(squares[..., rank] + dot(poses, poses).reshape(rows.shape), 0))
        return np.where(np.isfinite(near) | (stride > 1), near, 0) + LEAST
