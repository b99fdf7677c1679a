"""For stretches so unsteady that no frame nearby can be believed more than another.

Predicting those would replace the performance with a guess. Instead each bone's measured ends and orientation are
trusted frame by frame, as far as they agree with the frames around, and the solve finds the smooth motion nearest to them.
"""

from __future__ import annotations

import numpy as np

from ...analysis.trust import steady_course
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.take import forward
from ...posing.fit import Fit
from ...posing.terms import Smoothly
from ...prediction.estimate import distance
from ...solvers.between import aim
from ...solvers.terms import Facings, Places, Term
from ..job import Draft, Job

_WILD_TURN, _WILD_MOVE = 0.35, 0.1  # radians and body sizes from the steady course: such a frame is half trusted
_COURSE = 0.2  # seconds on each side that show the steady course


def stabilize(job: Job) -> Draft:
    analysis, plan, skeleton = job.analysis, job.plan, job.analysis.skeleton
    radius = max(round(_COURSE * analysis.rate), 2)
    wide = slice(max(job.gap.start - radius, 0), min(job.gap.stop + radius, len(analysis)))
    inside = slice(job.gap.start - wide.start, job.gap.stop - wide.start)
    local, seen, bones = analysis.local.at(wide).copy(), analysis.world.at(wide), np.array(plan.turned, int)
    hub = seen.positions[:, analysis.anatomy.hubs[plan.changed[0]], None]

    # Where a bone points and how it is twisted go wrong apart, so each has its own trust.
    tips, turns = skeleton.tips[bones], quat.to_matrix(seen.rotations[:, bones])
    facing = steady_course(turns.reshape(*turns.shape[:2], 9) / np.sqrt(2), radius, _WILD_TURN).reshape(turns.shape)
    left, _, right = np.linalg.svd(facing)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    ends = seen.positions[:, bones] + quat.rotate(seen.rotations[:, bones], tips) - hub
    ends = steady_course(ends / analysis.size, radius, _WILD_MOVE) * analysis.size
    for bone in plan.moved:
        path = steady_course(local.positions[:, [bone]] / analysis.size, radius, _WILD_MOVE)
        local.positions[inside, bone] = path[inside, 0] * analysis.size

    fit = Fit(skeleton, plan, local, seen, analysis.size, analysis.hinges)
    ends += fit.world(int(analysis.anatomy.hubs[plan.changed[0]])).positions[:, None]
    facings, pinned = quat.from_matrix(left @ right), np.ones(local.rotations.shape[:2], bool)
    pinned[inside] = False
    for column, bone in enumerate(plan.turned):
        own = fit.world(bone)
        if np.linalg.norm(tips[column]) > _WILD_MOVE * analysis.size:
            facings[:, column] = aim(facings[:, column], tips[column], ends[:, column] - own.positions)
        fit.face(bone, np.where(pinned[:, :1], own.rotations, facings[:, column]))
    if plan.turned:
        terms: list[Term] = [
            Places(bones, ends, _even(ends, 1 / _WILD_MOVE), tips),
            Facings(bones, facings, _even(ends, 1 / _WILD_TURN)),
        ]
        fit.weigh([Smoothly(terms, np.arange(len(ends)) / analysis.rate, _COURSE / 4)], plan.turned, [], 2, pinned)

    change = distance(forward(skeleton.parents, local.at(inside)), seen.at(inside), analysis)
    doubt = "the capture is too unsteady here to tell the true motion"
    return Draft(local.at(inside), "steadied", float(np.quantile(change, 0.9)), doubt)


def _even(goals: Array, weight: float) -> Array:
    return np.broadcast_to(weight * np.eye(3), (*goals.shape[:2], 3, 3))
