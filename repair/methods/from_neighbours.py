"""With no good frame to go by, place the bones from their parents and children alone."""

from __future__ import annotations

from ...motion import Pose
from ...motion.take import forward
from ...posing.problem import PoseProblem
from ...prediction.estimate import distance
from ...solvers import solve_between
from ..job import Draft, Job


def from_neighbours(job: Job) -> Draft:
    """Return a draft that places the bones between their parents and children, frame by frame.

    Heads go back to where the rest pose has them. A chain keeps the side that it bends to.
    """
    analysis, plan = job.analysis, job.plan
    skeleton, rest = analysis.skeleton, analysis.skeleton.rest
    local, world = analysis.local.at(job.gap).copy(), analysis.world.at(job.gap)
    for bone in plan.unknown_position:
        if bone != analysis.anatomy.hubs[bone]:
            local.positions[:, bone] = rest.positions[bone]
    fit = PoseProblem(skeleton, plan, local, world, analysis.size)
    if len(plan.unknown_rotation) == 1 and skeleton.parents[bone := plan.unknown_rotation[0]] >= 0:
        for child in [child for child in skeleton.children[bone] if child in plan.fixed_position][:1]:
            own = Pose(rest.rotations[bone], local.positions[:, bone])
            below = Pose(rest.rotations[child], local.positions[:, child])
            fit.face(bone, solve_between(fit.parent_world(bone), world.at(slice(None), child), own, below).rotation)
    fit.solve(job.solver)
    # Nothing can be tried, so all that is known is how much was changed.
    estimate = float(distance(forward(skeleton.parents, local), world, analysis).mean())
    return Draft(local, "placed between its neighbours", estimate)
