"""The few results that could be right for one fault: an offset taken out, a swap or a refill, over each extent."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..analysis.crossings import crossed_pair, twins
from ..analysis.flicker import good_frames_in_flicker
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan, plan_repair
from ..analysis.unsteadiness import is_unsteady
from ..finding.fault import Fault
from ..finding.kinds import is_whole_body
from ..motion import Pose
from ..motion.arrays import Array
from ..motion.series import runs
from ..motion.take import Patch
from ..prediction.library import Library
from ..prediction.views import forecast
from .extents import Extent
from .finishing import Finished, exact_poses
from .job import Draft, Job, Method, Options
from .kept_poses import with_kept_poses
from .methods.from_neighbours import from_neighbours
from .methods.refill import refill
from .methods.stabilize import stabilize
from .methods.through_poses import through_poses
from .methods.undo_offset import undo_offset
from .methods.unswap import unswapped

_SWAP_ERROR = 0.01  # body sizes: a swap loses nothing, so no trial can measure it


@dataclass(frozen=True, eq=False)
class Candidate:
    extent: Extent
    method: Method
    job: Job
    draft: Draft
    patch: Patch
    solvers: set[str]
    miss: float  # the furthest that a joint which should stay in place ends up from it


def make_candidates(
    analysis: TakeAnalysis, fault: Fault, extent: Extent, options: Options, library: Library, any_twin: bool
) -> list[Candidate]:
    """Return a result of each method that the motion allows, whatever the fault is called. The analysis is unchanged.

    With `any_twin`, a limb may be swapped with a twin that the extent does not name.
    """
    bones, rows, guides = extent.bones, extent.rows, options.guides
    kept = guides.marked(analysis.take, fault, rows)
    job = Job(analysis, Plan(), rows, options.solver, holds=guides.holds, contacts=guides.contacts_in(analysis, rows))
    job = replace(job, library=library, guess=options.guess)

    def made(method: Method, plan: Plan, draft_of: Callable[[Job], Draft]) -> Candidate:
        with analysis.trying(rows):
            own = _through_marks(
                replace(job, plan=plan), kept, lambda bare: exact_poses(bare, draft_of(bare).local).local
            )
            return _candidate(extent, method, own, draft_of(own))

    swaps = _swaps(analysis, extent, any_twin) if options.child == "AUTO" and options.method == "AUTO" else []
    results = [made(Method.SWAP, Plan(swap.turned), partial(_swapped_back, swap)) for swap in swaps]
    if results and job.length == len(analysis):
        return results
    plan = Plan(list(bones))  # a whole body over a whole take has no neighbour to trust
    if job.length < len(analysis) or not is_whole_body(analysis, set(bones)):
        plan = plan_repair(analysis, bones, rows, options.child, (rows.start + np.flatnonzero(kept.any(1))).tolist())
    if options.method == "AUTO" and is_unsteady(analysis, bones, rows):
        # A child that keeps its orientation thrashes on its parent just as much.
        shaking, anatomy = sorted({*bones, *plan.fixed_orientation}), analysis.anatomy
        plan = Plan([bone for bone in shaking if anatomy.turns[bone]], [bone for bone in bones if anatomy.moves[bone]])
        return [*results, made(Method.STABILIZE, plan, stabilize)] if plan.changed else results
    if not plan.unknown_rotation and not plan.unknown_position:
        return results
    if job.length == len(analysis) and not plan.fixed_position:
        return results
    with analysis.trying(rows):
        lulls = good_frames_in_flicker(analysis, plan.unknown_rotation + plan.unknown_position, rows)
        job = _through_marks(replace(job, plan=plan), kept, lambda bare: fill(bare).local, lulls)
        return results + [_candidate(extent, *each) for each in _fills(job, options.method)]


def fill(job: Job) -> Finished:
    """Return the job's gap, refilled."""
    _, whole, draft = next(_fills(job, "REFILL"))
    return _finished_within(job.gap, whole, draft)


def _fills(job: Job, method: str) -> Iterator[tuple[Method, Job, Draft]]:
    """Yield the refill of a gap and the gap with an offset taken out, which share one forecast."""
    if len(job.kept) == job.length:
        yield Method.REFILL, job, Draft(job.analysis.local.at(job.gap).copy(), "every pose kept", 0.0)
        return
    job = _over_whole_hole(job)
    if job.length == len(job.analysis):
        yield Method.REFILL, job, from_neighbours(job)
        return
    expected = forecast(job.analysis, job.plan, job.gap, job.kept, job.library, job.guess)
    undone = None if method == "REFILL" or job.guess else undo_offset(job, expected)
    if undone is not None:
        yield Method.OFFSET, job, undone
    if undone is None or method != "OFFSET":
        yield Method.REFILL, job, through_poses(job, refill(job, expected))


def _over_whole_hole(job: Job) -> Job:
    """Return the job, widened to any hole that its gap ends in: a fill needs known frames at its edges."""
    analysis, plan, rows = job.analysis, job.plan, job.gap
    hole = (analysis.no_rotation[:, plan.unknown_rotation] | analysis.pending[:, plan.unknown_rotation]).any(1)
    hole |= (analysis.no_position[:, plan.unknown_position] | analysis.pending[:, plan.unknown_position]).any(1)
    hole[rows] = True
    gap = next(slice(start, stop) for start, stop in runs(hole) if start <= rows.start < stop)
    return replace(job, gap=gap, kept=job.kept + rows.start - gap.start, posed=job.posed + rows.start - gap.start)


def _through_marks(job: Job, marked: Array, fill_bare: Callable[[Job], Pose], lulls: Array | None = None) -> Job:
    """Return the job, made to pass through the poses `marked` (rows, bones) and the frames in `lulls` (rows,)."""
    job = replace(job, posed=np.flatnonzero(marked[:, job.plan.changed].any(1)))
    return with_kept_poses(job, marked if lulls is None else marked | (lulls & ~marked.any(1))[:, None], fill_bare)


def _swaps(analysis: TakeAnalysis, extent: Extent, any_twin: bool) -> list[Patch]:
    """Return the extent's limbs swapped back, if that joins the frames outside it better."""
    for pair in twins(analysis):
        named = [limb.upper in extent.bones or limb.lower in extent.bones for limb in pair]
        if set(extent.bones) <= {*pair[0].path, *pair[1].path} and (any(named) if any_twin else all(named)):
            both = [bone for limb in pair for bone in limb.joints]
            if not analysis.turning.dead[extent.rows, both].all(0).any() or crossed_pair(analysis, both, extent.rows):
                return [patch for patch in [unswapped(analysis, pair, extent.rows)] if patch.turned]
    return []


def _swapped_back(swap: Patch, job: Job) -> Draft:
    return Draft(swap.local, "swapped back", _SWAP_ERROR * job.analysis.size)


def _finished_within(rows: slice, job: Job, draft: Draft) -> Finished:
    finished, wanted = exact_poses(job, draft.local), slice(rows.start - job.gap.start, rows.stop - job.gap.start)
    return replace(finished, local=finished.local.at(wanted).copy(), miss=finished.miss[wanted])


def _candidate(extent: Extent, method: Method, job: Job, draft: Draft) -> Candidate:
    plan, finished = job.plan, _finished_within(extent.rows, job, draft)
    # Chosen bones that turn out to be right are keyed with the rest, so that the repair shows as one block of keys.
    chosen = [bone for bone in extent.bones if plan.unknown_rotation and job.analysis.anatomy.turns[bone]]
    turned = sorted({*plan.unknown_rotation, *plan.fixed_orientation, *chosen})
    patch = Patch(extent.rows, finished.local, turned, plan.unknown_position, plan.fixed_position)
    return Candidate(extent, method, job, draft, patch, finished.solvers, float(finished.miss.max()))
