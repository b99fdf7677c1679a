"""For stretches so unsteady that no frame nearby can be believed more than another.

Predicting those would replace the performance with a guess. Instead each frame is believed as far as it agrees with
the frames around it.
"""

from __future__ import annotations

import numpy as np

from ...analysis.crossings import brief_swaps
from ...analysis.take_analysis import TakeAnalysis
from ...analysis.trust import Plan
from ...motion import Pose
from ...motion.take import forward
from ...posing.steadying import steadied
from ...prediction.estimate import distance
from ..job import Draft, Job
from .unswap import unswapped

_CONTEXT = 1.0  # seconds on each side


def stabilize(job: Job) -> Draft:
    analysis = job.analysis
    local = stabilized(analysis, job.plan, job.gap, 1.0)
    change = distance(forward(analysis.skeleton.parents, local), analysis.world.at(job.gap), analysis)
    doubt = "the capture is too unsteady here to tell the true motion"
    return Draft(local, "steadied", float(np.quantile(change, 0.9)), doubt)


def stabilized(analysis: TakeAnalysis, plan: Plan, rows: slice, strength: float) -> Pose:
    """(rows, bones), with brief swaps undone first."""
    margin = round(_CONTEXT * analysis.rate)
    wide = slice(max(rows.start - margin, 0), min(rows.stop + margin, len(analysis)))
    local, inside = analysis.local.at(wide).copy(), slice(rows.start - wide.start, rows.stop - wide.start)
    for pair, swapped in brief_swaps(analysis, wide):
        if all(limb.upper in plan.unknown_rotation for limb in pair):
            patch = unswapped(analysis, pair, swapped).shifted(-wide.start)
            bones = [bone for bone in patch.turned if bone in plan.unknown_rotation]
            local.rotations[patch.rows, bones] = patch.local.rotations[:, bones]
    return steadied(analysis, plan, local, strength).at(inside)
