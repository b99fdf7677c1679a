"""Faults in, patches out: the one path that the panel, scripts and the command line share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..analysis.crossings import crossed_pair
from ..analysis.flicker import good_frames_in_flicker
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan, decide
from ..analysis.unsteadiness import is_unsteady
from ..common.wording import count, share_of_body
from ..errors import BonesetterError, check_choice
from ..finding.fault import Fault
from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.series import runs
from ..motion.take import Patch
from ..posing.loops import Loop
from ..posing.problem import PoseProblem
from ..prediction.library import Example, Library
from .finishing import Finished, finish, passing
from .guides import NO_GUIDES, Guides
from .job import Draft, Job
from .methods.from_neighbours import from_neighbours
from .methods.inbetween import UNDONE, inbetween
from .methods.stabilize import stabilize
from .methods.through_poses import through_poses
from .methods.unswap import unswapped

SOLVERS = ("AUTO", "TWO_BONE", "ITERATIVE")
CHILD_MODES = ("AUTO", "KEEP", "FOLLOW")
NOT_REPAIRED = "not repaired"  # the method of a repair that changes nothing; its review says why
_BELIEVABLE_ERROR = 0.6  # of the body's size
_WHIRL = 12.0  # radians a second
_LONGEST_GUESS = 2.0  # seconds for which motion that nothing holds in place can be predicted
REACHED = 0.01  # of the body's size


@dataclass(frozen=True)
class Options:
    """How to repair."""

    solver: str = "AUTO"
    child: str = "AUTO"
    guides: Guides = NO_GUIDES
    examples: Sequence[Example] = ()  # other takes to learn from
    guess: int = 0  # 0 for the likeliest fill, 1 for the next, and so on
    refusal: Callable[[Patch], str] | None = None  # says why a patch could not be stored, if it could not

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, SOLVERS)
        check_choice("child", self.child, CHILD_MODES)


@dataclass(frozen=True, eq=False)
class Repair:
    """What was done about one fault. Distances are in the take's units."""

    fault: Fault
    patch: Patch
    method: str  # in plain words
    estimate: float  # of the error: see `estimate_error`
    miss: float  # the furthest that a joint which should stay in place ends up from it
    review: str  # why a person has to look at it; empty if nobody does
    unsettled: bool = False  # whether other fills are about as likely
    size: float = 1.0  # of the body: the longest way from the hips to a tip

    def summary(self) -> str:
        if self.method == NOT_REPAIRED:
            return f"Left {self.fault.subject()} as it is, for review: {self.review}"
        verb = "Filled, but needs review:" if self.review else "Repaired"
        frames = f"frame{'s' if self.fault.last > self.fault.first else ''} {self.fault.frames()}"
        doubt = self.review or f"likely within {share_of_body(self.estimate / self.size)}"
        return f"{verb} {self.fault.subject()} on {frames} ({self.method}; {doubt})"


def repair_steps(
    analysis: TakeAnalysis, faults: Sequence[Fault], others: Sequence[Fault], options: Options
) -> Iterator[tuple[int, Repair]]:
    """Each fault's index and repair. The caller applies each to the analysis, since a child's builds on its parent's.

    The `others` are left as they are, but are not learned from.
    """
    if not all(fault.bones for fault in faults):
        raise BonesetterError("No bones are chosen for the repair.")
    places = [(analysis.skeleton.indices(f.bones), analysis.take.rows(f.first, f.last)) for f in (*faults, *others)]
    if idle := next((fault for fault, (bones, _) in zip(faults, places) if not bones), None):
        raise BonesetterError(f"{idle.subject()} does not pose the body on these frames.")
    waiting, depth = np.zeros_like(analysis.pending, np.int16), analysis.skeleton.lineage.sum(0)
    # Parents come first, but a repair of the whole take comes after the gaps in it are filled.
    whole = [rows.stop - rows.start == len(analysis) and len(bones) > len(depth) / 3 for bones, rows in places]
    for (bones, rows), later in zip(places, whole):
        waiting[rows, bones] += not later
    analysis.pending = waiting > 0
    library = Library(analysis, options.examples)
    for index in sorted(range(len(faults)), key=lambda i: (whole[i], depth[places[i][0]].min(), places[i][1].start)):
        bones, rows = places[index]
        waiting[rows, bones] -= not whole[index]
        analysis.pending[rows] = waiting[rows] > 0
        frames, fault = analysis.take.frames, faults[index]
        if fault.first < frames[0] - 1 or fault.last > frames[-1] + 1:
            fault = replace(fault, first=max(fault.first, float(frames[0])), last=min(fault.last, float(frames[-1])))
        repair = _repair(analysis, fault, bones, rows, options, library)
        if options.refusal is not None and (cause := options.refusal(repair.patch)):
            repair = _unchanged(analysis, fault, rows, NOT_REPAIRED, cause)
        waiting[rows, bones] += repair.method == NOT_REPAIRED
        analysis.pending[rows] = waiting[rows] > 0
        yield index, repair


def carry_out(job: Job, method: Callable[[Job], Draft] | None = None) -> tuple[Draft, Finished]:
    """With no method given, fill the gap. If it ends inside a wider hole, the whole hole has to be predicted."""
    analysis, plan, rows = job.analysis, job.plan, job.gap
    if method is None:
        hole = (analysis.no_rotation[:, plan.unknown_rotation] | analysis.pending[:, plan.unknown_rotation]).any(1)
        hole |= (analysis.no_position[:, plan.unknown_position] | analysis.pending[:, plan.unknown_position]).any(1)
        hole[rows] = True
        gap = next(slice(start, stop) for start, stop in runs(hole) if start <= rows.start < stop)
        job = replace(job, gap=gap, kept=job.kept + rows.start - gap.start, posed=job.posed + rows.start - gap.start)
        method = from_neighbours if job.length == len(analysis) else through_poses if len(job.posed) else inbetween
    draft = method(job)
    finished, wanted = finish(job, draft.local), slice(rows.start - job.gap.start, rows.stop - job.gap.start)
    return draft, replace(finished, local=finished.local.at(wanted), miss=finished.miss[wanted])


def _repair(
    analysis: TakeAnalysis, fault: Fault, bones: list[int], rows: slice, options: Options, library: Library
) -> Repair:
    kept = options.guides.marked(analysis.take, fault, rows)
    plan, method = _choose(analysis, bones, rows, options.child, rows.start + np.flatnonzero(kept.any(1)))
    if not plan.unknown_rotation and not plan.unknown_position:
        return _unchanged(analysis, fault, rows, "nothing to change")
    if rows.stop - rows.start == len(analysis) and method is None and not plan.fixed_position:
        cause = f"the range covers the whole take, so nothing says where {fault.subject()} belongs"
        return _unchanged(analysis, fault, rows, NOT_REPAIRED, cause)
    guides = options.guides
    job = Job(analysis, plan, rows, options.solver, holds=guides.holds, contacts=guides.contacts_in(analysis, rows))
    job = replace(job, library=library, guess=options.guess, posed=np.flatnonzero(kept[:, plan.changed].any(1)))
    if method is None:
        kept[good_frames_in_flicker(analysis, plan.unknown_rotation + plan.unknown_position, rows) & ~kept.any(1)] = (
            True
        )
    job = _with_kept_poses(job, kept, method)
    if len(job.kept) == job.length:
        return Repair(fault, Patch(rows, analysis.local.at(rows).copy(), plan.changed, []), "every pose kept", 0, 0, "")
    draft, finished = carry_out(job, method)
    # Chosen bones that turn out to be right are keyed with the rest, so that the repair shows as one block of keys.
    chosen = [bone for bone in bones if plan.unknown_rotation and analysis.anatomy.turns[bone]]
    patch = Patch(
        rows,
        finished.local.copy(),
        sorted({*plan.unknown_rotation, *plan.fixed_orientation, *chosen}),
        plan.unknown_position,
        plan.fixed_position,
    )
    words, doubt = (
        _words(job, draft, finished),
        draft.doubt or _doubt(job, draft, finished, method is None and draft.method != UNDONE),
    )
    return Repair(
        fault, patch, words, draft.estimate, float(finished.miss.max()), doubt, draft.unsettled, analysis.size
    )


def _unchanged(analysis: TakeAnalysis, fault: Fault, rows: slice, method: str, review: str = "") -> Repair:
    return Repair(fault, Patch(rows, analysis.local.at(rows).copy(), [], []), method, 0.0, 0.0, review)


def _choose(
    analysis: TakeAnalysis, bones: list[int], rows: slice, child: str, posed: Array
) -> tuple[Plan, Callable[[Job], Draft] | None]:
    """What is unknown, and the method for it; None to fill it. The motion decides, whatever the fault is called."""
    if child == "AUTO" and (pair := crossed_pair(analysis, bones, rows)) is not None:
        swapped = unswapped(analysis, pair, rows)
        return Plan(unknown_rotation=swapped.turned), lambda _: Draft(
            swapped.local, "swapped back", 0.01 * analysis.size
        )
    if is_unsteady(analysis, bones, rows):
        turns, moves = analysis.anatomy.turns, analysis.anatomy.moves
        return Plan([bone for bone in bones if turns[bone]], [bone for bone in bones if moves[bone]]), stabilize
    return decide(analysis, bones, rows, child, posed.tolist()), None


def _with_kept_poses(job: Job, kept: Array, method: Callable[[Job], Draft] | None) -> Job:
    """Make the analysis hold a whole, right pose on each frame on which `kept` (gap frames, bones) marks any bone.

    The end of a take that loops is such a frame, since its other end shows the pose.
    """
    analysis, plan, skeleton = job.analysis, job.plan, job.analysis.skeleton
    local, kept = analysis.local.at(job.gap).copy(), kept & np.isin(np.arange(len(skeleton)), plan.changed)
    at_start, at_end = job.gap.start == 0, job.gap.stop == len(analysis)
    if at_start != at_end and (loop := Loop.of(analysis, plan.changed)) is not None and loop.period < len(analysis):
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
        for values, filled in zip(poses, carry_out(replace(job, posed=job.kept), method)[1].local.at(guided.kept)):
            values[~marked] = filled[~marked]
    if plan.fixed_orientation and len(guided.kept) < job.length:
        fit, seen = PoseProblem(skeleton, Plan(), poses, poses, analysis.size), passing(guided, analysis.world)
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


def _words(job: Job, draft: Draft, finished: Finished) -> str:
    plan, words = job.plan, draft.method
    kept = "".join(
        job.analysis.skeleton.display_names(
            plan.fixed_position[-1:] or plan.fixed_orientation[:1], job.analysis.take.frames[job.gap.start]
        )
    )
    if plan.fixed_position:
        solvers = " and ".join(sorted(finished.solvers))
        words = f"{solvers + ' IK, ' if solvers else ''}{kept} kept in place"
    elif plan.fixed_orientation:
        words = f"predicted, {kept} kept its orientation"
    through = [f"through {count(len(job.posed), 'kept pose')}"] * bool(len(job.posed))
    return ", ".join([words, *through, *(f"{hold.bone} held" for hold in job.holds)])


def _doubt(job: Job, draft: Draft, finished: Finished, filled: bool) -> str:
    analysis = job.analysis
    if finished.miss.max() > REACHED * analysis.size:
        joint = "held joint" if job.holds else "child"
        return f"the {joint} is out of reach by {share_of_body(finished.miss.max() / analysis.size)}"
    longest = np.diff(np.r_[-1, job.kept, job.length]).max() - 1
    if filled and not job.plan.fixed_position and longest > _LONGEST_GUESS * analysis.rate:
        return "the gap is too long to predict"
    if draft.method == UNDONE and (job.gap.start == 0 or job.gap.stop == len(analysis)) and longest > analysis.rate:
        return "only one edge shows the offset, and the other side of it may be the wrong one"
    if filled and _whirls(job, finished):
        return "the two sides of the gap are too far apart for the time between them"
    if draft.estimate > _BELIEVABLE_ERROR * analysis.size:
        return f"it may be off by {share_of_body(draft.estimate / analysis.size)}"
    return ""


def _whirls(job: Job, finished: Finished) -> bool:
    """Whether a large bone turns far faster all through the fill than it does beside it, as over a cut."""
    analysis, gap = job.analysis, job.gap
    bones = [bone for bone in job.plan.unknown_rotation if not analysis.extremities[bone]]
    if not bones or len(finished.miss) != job.length or job.length < 3 or gap.start < 2 or gap.stop > len(analysis) - 2:
        return False
    inside = quat.angle(finished.local.rotations[1:, bones], finished.local.rotations[:-1, bones]).mean(0)
    beside = quat.angle(*(analysis.local.rotations[[gap.start - 2 + one, gap.stop + one]][:, bones] for one in (0, 1)))
    return bool((inside > np.maximum(_WHIRL / analysis.take.rate, 4 * beside.max(0))).any())
