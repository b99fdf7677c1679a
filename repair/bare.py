"""Carry out a plan with no good frame to go by, from the parents and children alone."""

from __future__ import annotations

from ..motion import Pose
from ..motion.take import forward
from ..solvers import solve_between
from .estimate import distance
from .fill import Filled
from .fit import Fit
from .study import Study
from .trust import Plan


def fill_bare(study: Study, plan: Plan, gap: slice, solver: str) -> Filled:
    """Heads go back to where the rest pose has them. A chain keeps the side that it bends to."""
    skeleton, rest = study.skeleton, study.skeleton.rest
    local, world = study.local.at(gap).copy(), study.world.at(gap)
    for bone in plan.moved:
        if bone != study.anatomy.hubs[bone]:
            local.positions[:, bone] = rest.positions[bone]
    fit = Fit(skeleton, plan, local, world, study.size)
    if len(plan.turned) == 1 and skeleton.parents[bone := plan.turned[0]] >= 0:
        for child in [child for child in skeleton.children[bone] if child in plan.placed][:1]:
            own = Pose(rest.rotations[bone], local.positions[:, bone])
            below = Pose(rest.rotations[child], local.positions[:, child])
            fit.face(bone, solve_between(fit.parent_world(bone), world.at(slice(None), child), own, below).rotation)
            fit.hold_facing()
    used = fit.reach(solver)
    # Nothing can be tried, so all that is known is how much was changed.
    estimate = float(distance(forward(skeleton.parents, local), world, study).mean())
    return Filled(local, used, fit.miss(), estimate)
