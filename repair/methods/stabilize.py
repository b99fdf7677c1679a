"""Repair a stretch so unsteady that no frame nearby can be believed more than another.

Predicting it would replace the performance with a guess. Instead it is stabilized: each frame is believed as far as it
agrees with the frames around it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...analysis.crossings import brief_swaps
from ...analysis.take_analysis import TakeAnalysis
from ...analysis.trust import Plan
from ...motion import Pose
from ...motion.take import forward
from ...posing.steadying import at_sample_rate, steadied
from ...prediction.estimate import distance
from ..job import Draft, Job
from .unswap import unswapped

_CONTEXT = 1.0  # seconds on each side


def stabilize(job: Job) -> Draft:
    """Return the job's gap stabilized. Its estimate is how far the bones were moved."""
    analysis = job.analysis
    local = stabilized(analysis, job.plan, job.gap, lambda samples: steadied(samples, job.plan, 1.0))
    change = distance(forward(analysis.skeleton.parents, local), analysis.world.at(job.gap), analysis)
    doubt = "the capture is too unsteady here to tell the true motion"
    return Draft(local, "steadied", float(np.quantile(change, 0.9)), doubt)


def stabilized(analysis: TakeAnalysis, plan: Plan, rows: slice, steady: Callable[[TakeAnalysis], Pose]) -> Pose:
    """Return the poses (rows, bones) after brief swaps are undone and `steady` has run on samples of them."""
    margin = round(_CONTEXT * analysis.rate)
    wide = slice(max(rows.start - margin, 0), min(rows.stop + margin, len(analysis)))
    local = analysis.local.at(wide).copy()
    for pair, swapped in brief_swaps(analysis, wide):
        if all(limb.upper in plan.unknown_rotation for limb in pair):
            patch = unswapped(analysis, pair, swapped).shifted(-wide.start)
            bones = [bone for bone in patch.turned if bone in plan.unknown_rotation]
            local.rotations[patch.rows, bones] = patch.local.rotations[:, bones]
    local = at_sample_rate(analysis, replace(analysis.take.part(wide), local=local), steady)
    return local.at(slice(rows.start - wide.start, rows.stop - wide.start))
