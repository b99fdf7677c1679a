"""Bones that were solved from positions alone keep facing one way, and wind up as the body turns about.

It comes on slowly and moves no joint, so there is no jolt for the classifier to see.
"""

from __future__ import annotations

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, unit
from ..motion.series import runs

_WOUND, _WINDING = np.radians(140), np.radians(45)  # of twist: more than any spine, hip or shoulder has, and its start
_FEWEST = 3  # bones at once


def windups(analysis: TakeAnalysis) -> list[tuple[int, int, set[int]]]:
    """Return each wind-up's start and stop row, and its bones."""
    skeleton, anatomy = analysis.skeleton, analysis.anatomy
    outer = skeleton.lineage[[limb.lower for limb in analysis.limbs]].any(0)  # a forearm does twist that far
    inner = anatomy.turns & ~outer & ~skeleton.lineage[:, anatomy.hubs].any(1) & (norm(skeleton.tips) > 0)
    bones, step = np.flatnonzero(inner), max(round(analysis.take.rate / 10), 1)
    if len(bones) < _FEWEST:
        return []

    def twists(rows: slice) -> Array:
        turns = quat.relative(skeleton.rest.rotations[bones], analysis.local.rotations[rows, bones])
        along = unit(skeleton.tips[bones])
        upright = norm(quat.rotate(turns, along) - along) < 1  # far from its rest pose, a twist has no meaning
        return np.abs(quat.twist_angle(turns, along)) * upright

    sample = twists(slice(None, None, step))
    usable = sample.min(0) < _WINDING / 3
    if ((sample > _WOUND) & usable).sum(1).max() < _FEWEST:
        return []
    twist = twists(slice(None)) * usable
    found = []
    for start, stop in runs((twist > _WINDING).sum(1) >= _FEWEST):
        if len(wound := bones[(twist[start:stop] > _WOUND).mean(0) > 0.2]) >= _FEWEST:
            found.append((start, stop, set(wound.tolist())))
    return found
