"""How unlike the rest of the take a joint's pose is. Between a fault's edges it is; between two faults it is not."""

from __future__ import annotations

import numpy as np

from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ..study import Study
from .edges import habits

_SAMPLES = 300
_NOISE = 0.03  # radians
_APART = 0.3  # seconds: nearer frames are the same event, so they cannot vouch for it


class Novelty:
    def __init__(self, study: Study, bone: int) -> None:
        self.rate = study.rate
        poses = quat.log(quat.relative(study.anatomy.usual.rotations[bone], study.local.rotations[:, bone]))
        rows = np.arange(0, len(study), max(len(study) // _SAMPLES, 1))
        trusted = rows[~study.suspect[rows, bone]]
        self.rows = trusted if len(trusted) > len(rows) / 4 else rows
        self.poses = poses @ habits(poses[self.rows, None], _NOISE)[1][0]

    def of(self, starts: Array, stops: Array, margin: int) -> tuple[Array, Array]:
        """For each stretch, the distance to like poses elsewhere: from its middle part, and from just outside it.

        In standard deviations of the joint's pose. `margin` frames at each end are left out as the ramps.
        """
        middle = (starts + stops - 1) // 2
        inner = np.linspace(np.minimum(starts + margin, middle), np.maximum(stops - 1 - margin, middle), 5).astype(int)
        outer = np.clip([starts - 1 - margin // 2, stops + margin // 2], 0, len(self.poses) - 1)
        far = (self.rows < starts[:, None] - _APART * self.rate) | (self.rows > stops[:, None] + _APART * self.rate)
        rows, index = np.unique(np.vstack([inner, outer]), return_inverse=True)
        distances = norm(self.poses[rows, None] - self.poses[self.rows]).astype(np.float32)[index.reshape(7, -1)]
        rank = len(self.rows) // 50
        near = np.partition(np.where(far, distances, np.inf), rank, -1)[..., rank]
        near = np.where(np.isfinite(near), near, 0) + 0.05
        return np.median(near[:5], 0), near[5:].max(0)
