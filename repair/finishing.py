"""The last solve of every repair: through the kept poses, onto what is known, within the limits."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..analysis.floor import floor_in_gap
from ..analysis.trust import Plan
from ..errors import BonesetterError
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.series import spline_weights
from ..posing.clearing import keep_above
from ..posing.easing import difference, displaced, edge_fade
from ..posing.problem import PoseProblem
from ..solvers.joints import to_angles, to_rotations
from .job import Job


@dataclass(frozen=True, eq=False)
class Finished:
    local: Pose  # (gap frames, bones)
    solvers: set[str]
    miss: Array  # (gap frames,): how far a joint that should stay in place ends up from it


def exact_poses(job: Job, draft: Pose) -> Finished:
    """Return a draft's poses made exact: through the kept poses, onto the trusted joints, and above the floor."""
    analysis, (plan, seen), local = job.analysis, trusted_joints(job), draft.copy()
    _bridge_locks(job, local)
    if len(job.kept):
        wanted = analysis.local.at(job.gap.start + job.kept)
        bones = job.plan.changed
        change = np.tensordot(kept_pose_weights(job), difference(local.at(job.kept), wanted)[:, bones], 1)
        local.rotations[:, bones], local.positions[:, bones] = displaced(local.at(slice(None), bones), change)
    fit = PoseProblem(analysis.skeleton, plan, local, seen, analysis.size, analysis.hinges)
    sliding = [bone for bone in plan.unknown_position if analysis.skeleton.lineage[bone, analysis.anatomy.hubs[bone]]]
    moves = analysis.anatomy.moves
    solvers = fit.solve(job.solver, [bone for bone in sliding if moves[bone]], np.flatnonzero(moves).tolist())
    _stay_above_the_floor(job, fit)
    if len(job.kept):  # the animator's word counts for more than a limit
        local.rotations[job.kept], local.positions[job.kept] = wanted
    return Finished(local, solvers, fit.miss())


def trusted_joints(job: Job) -> tuple[Plan, Pose]:
    """Return the plan with the held joints in it, and the poses (gap frames, bones) in the world that it trusts."""
    analysis, plan = job.analysis, job.plan
    seen = analysis.world.at(job.gap).copy()
    if len(job.posed) and plan.fixed_orientation + plan.fixed_position:
        # A trusted child that the animator moved on one frame goes there gradually.
        bones = sorted({*plan.fixed_orientation, *plan.fixed_position})
        path, wanted = seen.at(slice(None), bones), analysis.world.at(job.gap.start + job.kept).at(slice(None), bones)
        path.rotations[job.kept], path.positions[job.kept] = bridged = unposed(job, analysis.world).at(
            slice(None), bones
        )
        change = np.tensordot(kept_pose_weights(job), difference(bridged, wanted), 1)
        seen.rotations[:, bones], seen.positions[:, bones] = displaced(path, change)
    for hold in job.holds:
        bone = analysis.skeleton.joint(hold.bone)
        if not any(
            analysis.skeleton.lineage[above, bone] and above != bone
            for above in plan.unknown_rotation + plan.unknown_position
        ):
            raise BonesetterError(f"{hold.bone!r} cannot be held, since no bone above it is being repaired.")
        seen.rotations[:, bone], seen.positions[:, bone] = hold.path(analysis, job.gap)
        turned = [other for other in plan.unknown_rotation if other != bone]
        facing = sorted({*plan.fixed_orientation, *({bone} & {*plan.unknown_rotation})})
        plan = replace(
            plan, unknown_rotation=turned, fixed_orientation=facing, fixed_position=sorted({*plan.fixed_position, bone})
        )
    return plan, seen


def unposed(job: Job, poses: Pose) -> Pose:
    """Return the take's `poses` on the kept frames as they were before the animator posed them, as (kept, bones)."""
    rows = job.gap.start + job.kept
    others = np.setdiff1d(
        np.arange(max(job.gap.start - 1, 0), min(job.gap.stop + 1, len(job.analysis))), job.gap.start + job.posed
    )
    after = np.searchsorted(others, rows)
    low, high = others[np.maximum(after - 1, 0)], others[np.minimum(after, len(others) - 1)]
    low = np.where(high == rows, rows, low)
    share = (rows - low) / np.maximum(high - low, 1) * (high > low)
    return displaced(poses.at(low), difference(poses.at(low), poses.at(high)) * share[:, None, None])


def kept_pose_weights(job: Job) -> Array:
    """Return smooth weights (gap frames, kept): 1 on one kept frame, 0 on the others, and flat at the gap's edges."""
    before, after = (
        ([-2, -1] if job.gap.start else []),
        ([job.length, job.length + 1] if job.gap.stop < len(job.analysis) else []),
    )
    weights = spline_weights(np.r_[before, job.kept, after], np.arange(job.length))
    return weights[:, len(before) : len(before) + len(job.kept)]


def _stay_above_the_floor(job: Job, fit: PoseProblem) -> None:
    analysis, gap = job.analysis, job.gap
    if not analysis.stance.legs and analysis.take.floor is None:
        return
    weights = edge_fade(analysis, gap) * (np.clip(1 - kept_pose_weights(job).sum(1), 0, 1) if len(job.kept) else 1)
    if (
        keep_above(analysis, fit, lambda points: floor_in_gap(analysis, points, gap), weights)
        and fit.plan.fixed_position
    ):
        fit.solve(job.solver)


def _bridge_locks(job: Job, local: Pose) -> None:
    """Interpolate each locked angle straight across the gap, since it is not the repair's to choose."""
    skeleton, edges = (
        job.analysis.skeleton,
        [row for row in (job.gap.start - 1, job.gap.stop) if 0 <= row < len(job.analysis)],
    )
    if skeleton.limits is None or not edges:
        return
    locks = skeleton.limits.locked | (skeleton.limits.stiffness >= 1)
    if bones := [bone for bone in job.plan.unknown_rotation + job.plan.fixed_orientation if locks[bone].any()]:
        rest = skeleton.rest.rotations[bones]
        ends = np.unwrap(to_angles(quat.relative(rest, job.analysis.local.rotations[edges][:, bones])), axis=0)
        line = np.linspace(ends[0], ends[-1], job.length + 2)[1:-1]
        angles = np.where(locks[bones], line, to_angles(quat.relative(rest, local.rotations[:, bones])))
        local.rotations[:, bones] = quat.multiply(rest, to_rotations(angles))
