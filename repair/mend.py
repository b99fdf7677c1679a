"""Faults in, patches out: the one path that the panel, scripts and the command line share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import BonesetterError
from ..motion.series import runs
from ..motion.take import Patch, forward
from ..wording import rough
from .bare import fill_bare
from .calm import calm
from .estimate import distance
from .fault import Fault
from .fill import Filled, fill
from .study import Study
from .swaps import swap_back
from .trust import Plan, decide

SOLVERS = ("AUTO", "TWO_BONE", "ITERATIVE")
CHILD_MODES = ("AUTO", "KEEP", "FOLLOW")
_BELIEVABLE_ERROR = 0.5  # of the body's size
_LONGEST_GUESS = 2.0  # seconds for which motion that nothing holds in place can be predicted
_REACHED = 0.01  # of the body's size


@dataclass(frozen=True, eq=False)
class Repair:
    """What was done about one fault. Distances are in the take's units."""

    fault: Fault
    patch: Patch
    method: str  # in plain words
    estimate: float  # of the error: see `estimate_error`
    miss: float  # the furthest that a joint which should stay in place ends up from it
    review: str  # why a person has to look at it; empty if nobody does

    def summary(self) -> str:
        verb = "Filled, but needs review:" if self.review else "Repaired"
        frames = f"frame{'s' if self.fault.last > self.fault.first else ''} {self.fault.frames()}"
        doubt = self.review or f"likely within {rough(self.estimate)}"
        return f"{verb} {self.fault.subject()} on {frames} ({self.method}; {doubt})"


def overall(repairs: Sequence[Repair]) -> Repair:
    """The first of one fault's repairs, with the worst figures of them all."""
    estimate, miss = max(repair.estimate for repair in repairs), max(repair.miss for repair in repairs)
    return replace(repairs[0], estimate=estimate, miss=miss, review=next((r.review for r in repairs if r.review), ""))


def repair_steps(
    study: Study, faults: Sequence[Fault], others: Sequence[Fault], solver: str, child: str
) -> Iterator[tuple[int, Repair]]:
    """Each fault's index and repair. The caller applies each to the study, since a child's builds on its parent's.

    The `others` are left as they are, but are not learned from.
    """
    if not all(fault.bones for fault in faults):
        raise BonesetterError("No bones are chosen for the repair.")
    places = [(study.skeleton.indices(f.bones), study.take.rows(f.first, f.last)) for f in (*faults, *others)]
    waiting = np.zeros_like(study.pending, np.int16)
    for bones, rows in places:
        waiting[rows, bones] += 1
    study.pending = waiting > 0
    depth = study.skeleton.lineage.sum(0)
    for index in sorted(range(len(faults)), key=lambda i: (depth[places[i][0]].min(), places[i][1].start)):
        bones, rows = places[index]
        waiting[rows, bones] -= 1
        study.pending[rows] = waiting[rows] > 0
        frames, fault = study.take.frames, faults[index]
        if fault.first < frames[0] - 1 or fault.last > frames[-1] + 1:
            fault = replace(fault, first=max(fault.first, float(frames[0])), last=min(fault.last, float(frames[-1])))
        yield index, _repair(study, fault, bones, rows, solver, child)


def check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise BonesetterError(f"The {name} setting must be one of {', '.join(choices)}, not {value!r}.")


def carry_out(study: Study, plan: Plan, rows: slice, solver: str) -> Filled:
    """Fill the rows. If they end inside a wider hole, it is the whole hole that has to be predicted."""
    hole = (study.no_rotation[:, plan.turned] | study.pending[:, plan.turned]).any(1)
    hole |= (study.no_position[:, plan.moved] | study.pending[:, plan.moved]).any(1)
    hole[rows] = True
    gap = next(slice(start, stop) for start, stop in runs(hole) if start <= rows.start < stop)
    whole_take = gap.stop - gap.start == len(study)
    filled = (fill_bare if whole_take else fill)(study, plan, gap, solver)
    wanted = slice(rows.start - gap.start, rows.stop - gap.start)
    return Filled(filled.local.at(wanted), filled.solvers, filled.miss[wanted], filled.estimate)


def _repair(study: Study, fault: Fault, bones: list[int], rows: slice, solver: str, child: str) -> Repair:
    if child == "AUTO" and (patch := swap_back(study, bones, rows, fault.kind == "swap")) is not None:
        return Repair(fault, patch, "swapped back", 0.01 * study.size, 0.0, "")
    if fault.kind == "shaky" and not (study.no_rotation | study.no_position)[rows, bones].any():
        patch = calm(study, bones, rows)
        change = distance(forward(study.skeleton.parents, patch.local), study.world.at(rows), study)
        review = "the capture is too unsteady here to tell the true motion"
        return Repair(fault, patch, "impossible turns slowed", float(np.quantile(change, 0.9)), 0.0, review)
    plan = decide(study, bones, rows, child)
    if not plan.turned and not plan.moved:
        return Repair(fault, Patch(rows, study.local.at(rows).copy(), [], []), "nothing to change", 0.0, 0.0, "")
    if rows.stop - rows.start == len(study) and not plan.placed:
        raise BonesetterError(f"The range covers the whole take, so nothing says where {fault.subject()} belongs.")
    filled = carry_out(study, plan, rows, solver)
    # Chosen bones that turn out to be right are keyed with the rest, so that the repair shows as one block of keys.
    chosen = [bone for bone in bones if plan.turned and study.anatomy.turns[bone]]
    patch = Patch(rows, filled.local.copy(), sorted({*plan.turned, *plan.facing, *chosen}), plan.moved, plan.placed)
    miss = float(filled.miss.max())
    return Repair(fault, patch, _method(study, plan, filled), filled.estimate, miss, _doubt(study, plan, filled))


def _method(study: Study, plan: Plan, filled: Filled) -> str:
    if plan.placed:
        solvers = " and ".join(sorted(filled.solvers))
        return f"{solvers + ' IK, ' if solvers else ''}{study.skeleton.names[plan.placed[-1]]} kept in place"
    if plan.facing:
        return f"predicted, {study.skeleton.names[plan.facing[0]]} kept its orientation"
    return "predicted from the take"


def _doubt(study: Study, plan: Plan, filled: Filled) -> str:
    if filled.miss.max() > _REACHED * study.size:
        return f"the child is out of reach by {rough(filled.miss.max())}"
    if not plan.placed and len(filled.miss) > _LONGEST_GUESS * study.rate:
        return "the gap is too long to predict"
    if filled.estimate > _BELIEVABLE_ERROR * study.size:
        return f"it may be off by {rough(filled.estimate)}"
    return ""
