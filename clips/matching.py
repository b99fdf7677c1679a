"""How alike two moments of a motion are, wherever on the floor they happen: by pose, speed and contacts."""

from __future__ import annotations

import numpy as np

from ..analysis.contacts import contact_masks, find_contacts
from ..analysis.take_analysis import TakeAnalysis
from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.series import moving_mean
from .heading import FloorPath, turns_about

SEARCH_RATE = 30  # moments a second that a search compares
_SPEED_TIME = 0.12  # seconds: a difference in speed counts as the distance that it opens in this time
_CONTACT = 0.04  # body sizes that a foot counts for, if it is down at one moment and not at the other


def pose_features(analysis: TakeAnalysis, like: TakeAnalysis | None = None) -> Array:
    """Return vectors (frames, n) whose distance is about the mean distance between joints, in body sizes.

    To compare two takes of one skeleton, give the first as `like` for both.
    """
    like = like or analysis
    up, rate = like.up, analysis.rate
    path = FloorPath.of(analysis, up)
    # Fingers and toes would outnumber the rest.
    chosen = ~like.extremities[like.body.bones] | like.body.offsets.any(1) | like.extremities[like.body.bones].all()
    points = like.body.points(analysis.world)[:, chosen]
    speeds = np.gradient(moving_mean(points, round(0.02 * rate)), axis=0) * rate
    facing = turns_about(up, path.headings)[:, None]
    parts = [quat.unrotate(facing, points - path.places[:, None]), quat.unrotate(facing, speeds * _SPEED_TIME)]
    joints = np.hstack(parts).reshape(len(analysis), -1) / (like.size * np.sqrt(points.shape[1]))
    down = {limb.end: mask for limb, mask in contact_masks(analysis, find_contacts(analysis)).items()}
    feet = np.array([down.get(leg.end, np.zeros(len(analysis))) for leg in like.stance.legs], float)
    feet = moving_mean(feet.reshape(-1, len(analysis)).T, round(0.05 * rate))
    return np.hstack([joints, _CONTACT * feet])
