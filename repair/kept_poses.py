"""Frames inside a gap whose pose is right, which every method has to pass through."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..analysis.trust import Plan
from ..motion import Pose
from ..motion.arrays import Array
from ..motion.take import Patch
from ..posing.loops import Loop
from ..posing.problem import PoseProblem
from .finishing import unposed
from .job import Job

_MOST_MOTION_IN_GAP = 0.6  # of the whole body's


def with_kept_poses(job: Job, kept: Array, fill: Callable[[Job], Pose]) -> Job:
    """Return the job with the frames on which `kept` (gap frames, bones) marks any bone, and pose them in the analysis.

    The end of a take that loops is such a frame, since its other end shows the pose. `fill` does a job with no marks.
    """
    analysis, plan, skeleton = job.analysis, job.plan, job.analysis.skeleton
    local, kept = analysis.local.at(job.gap).copy(), kept & np.isin(np.arange(len(skeleton)), plan.changed)
    at_start, at_end = job.gap.start == 0, job.gap.stop == len(analysis)
    # Only bones that are right can show that a take loops, and a few that hardly move show nothing.
    motion = analysis.turning.speed[:: len(analysis) // 256 + 1].mean(0)
    has_witnesses = motion[plan.changed].sum() < _MOST_MOTION_IN_GAP * motion.sum()
    if (
        at_start != at_end
        and has_witnesses
        and (loop := Loop.of(analysis, plan.changed)) is not None
        and loop.period < len(analysis)
    ):
        own, other = (0, -1) if at_start else (-1, 0)
        bones = [bone for bone in plan.changed if not kept[own, bone] and bone != loop.carrier]
        if not (analysis.no_rotation | analysis.no_position | analysis.pending)[other, bones].any():
            local.rotations[own, bones], local.positions[own, bones] = analysis.local.at(other, bones)
            kept[own, bones] = True
    if not kept.any():
        return job
    guided = replace(job, kept=np.flatnonzero(kept.any(1)))
    poses, marked = local.at(guided.kept), kept[guided.kept]
    # A bone that was not marked is where a fill without the marks has it, or where its trusted orientation puts it.
    if not marked[:, plan.unknown_rotation + plan.unknown_position].all():
        for values, filled in zip(poses, fill(replace(job, posed=job.kept)).at(guided.kept)):
            values[~marked] = filled[~marked]
    if plan.fixed_orientation and len(guided.kept) < job.length:
        fit, seen = PoseProblem(skeleton, Plan(), poses, poses, analysis.size), unposed(guided, analysis.world)
        for bone in plan.fixed_orientation:
            fit.face(bone, np.where(marked[:, [bone]], fit.world(bone).rotations, seen.rotations[:, bone]))
    for index, row in enumerate((job.gap.start + guided.kept).tolist()):
        analysis.apply(
            Patch(
                slice(row, row + 1),
                poses.at([index]),
                plan.unknown_rotation + plan.fixed_orientation,
                plan.unknown_position,
            )
        )
    return guided
