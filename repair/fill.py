"""Carry out a plan: predict what is unknown, and fit the bones to that and to what is known."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..solvers import Goal
from .context import kernels
from .estimate import estimate_error
from .fit import Fit
from .footing import keep_footing
from .learn import can_learn
from .predict import Samples, predict
from .sections import MARGIN
from .signals import position_signals, rotation_signals
from .study import Study
from .trust import Plan
from .windows import Windows, lay_windows

_MAJOR = 0.1  # of the body's size: smaller bones, such as fingers, are predicted but not fitted
_EXAMPLES, _EXAMPLES_IF_HELD = 400, 200  # a child that is right leaves less to learn


@dataclass(frozen=True, eq=False)
class Filled:
    local: Pose  # (gap frames, bones)
    solvers: set[str]
    miss: Array  # (gap frames,): how far a joint that should stay in place ends up from it
    estimate: float


def fill(study: Study, plan: Plan, gap: slice, solver: str) -> Filled:
    """The gap must have a known frame on at least one side."""
    skeleton, anatomy = study.skeleton, study.anatomy
    hub, major = anatomy.hubs[plan.changed[0]], anatomy.reach > _MAJOR * study.size
    windows = _windows(study, plan, gap)
    samples, sound = Samples.of(windows), _sound_bones(study, plan, windows)

    # The fit may turn the major bones and slide the body; the views that it weighs are these four.
    turning = [bone for bone in plan.turned if anatomy.turns[bone] and major[bone]]
    sliding = [bone for bone in plan.moved if anatomy.moves[bone] and skeleton.lineage[bone, hub]]
    bent = plan.turned + plan.facing
    oriented = [bone for bone in turning if sound[bone] and skeleton.parents[bone] >= 0 and plan.facing]
    loose = skeleton.lineage[turning + sliding].any(0) & plan.unknown(skeleton.parents)[0] & sound
    loose &= anatomy.turns & major[skeleton.parents] & (norm(anatomy.usual.positions) > _MAJOR * study.size)
    located = sorted({*np.flatnonzero(loose).tolist(), *sliding})
    heading = rotation_signals(study.world.rotations, [hub], windows).axes[:, 0]
    views = [
        rotation_signals(study.local.rotations, bent, windows),
        rotation_signals(study.world.rotations, oriented, windows),
        position_signals(study.world.positions, located, windows, heading, study.size),
        position_signals(study.local.positions, plan.moved, windows, quat.identity(len(heading)), study.size),
    ]
    known = np.concatenate([view.known for view in (views[:3] if bent or located else views)], 2)
    likeness = kernels(study, plan, windows, heading, known, sound) if can_learn(windows) else []
    bends, facings, places, shifts = predictions = predict(views, likeness, windows, samples, study.rate)

    local = study.local.at(samples.rows)
    local.rotations[:, bent], local.positions[:, plan.moved] = bends.values, shifts.values
    fit = Fit(skeleton, plan, local, study.world.at(samples.rows), study.size)
    fit.unbend(study.hinges)
    if turning or sliding:
        goals = [
            Goal(bone, rotation=value, rotation_weight=weight, local=True)
            for bone, value, weight in bends.tracks(bent)
            if bone in turning or bone in plan.facing
        ]
        goals += [
            Goal(bone, rotation=value, rotation_weight=weight) for bone, value, weight in facings.tracks(oriented)
        ]
        goals += [Goal(bone, position=value, position_weight=weight) for bone, value, weight in places.tracks(located)]
        fit.reach("TWO_BONE")  # a start that already meets what is known
        guess = local.copy()
        fit.balance(goals, turning, sliding)
        if not plan.placed and not plan.facing:
            fit.unbend(study.hinges)
            fit.steady(guess, windows.length, turning, sliding)
            if sliding:
                keep_footing(study, local.at(slice(windows.length)), gap, sliding[-1], not turning)
    fit.limit()
    used = fit.reach(solver, sliding, np.flatnonzero(anatomy.moves).tolist())
    difficulty = np.concatenate([prediction.difficulty for prediction in predictions], 1)
    estimate = estimate_error(study, plan, windows, samples, local, difficulty)
    return Filled(local.at(slice(windows.length)), used, fit.miss()[: windows.length], estimate)


def _windows(study: Study, plan: Plan, gap: slice) -> Windows:
    """Only these bones and their parents must be good in an example: many are worth more than flawless ones."""
    line, margin = study.skeleton.lineage[:, plan.changed].any(1), max(MARGIN, 40 * (gap.stop - gap.start))
    near = slice(max(gap.start - margin, 0), gap.stop + margin)
    broken = _trouble(study, near)[:, plan.changed].any(1)
    unfit = (study.suspect[near] | study.pending[near])[:, line].any(1)
    most = _EXAMPLES_IF_HELD if plan.placed or plan.facing else _EXAMPLES
    windows = lay_windows(slice(gap.start - near.start, gap.stop - near.start), broken, unfit, study.rate, most)
    return replace(windows, starts=windows.starts + near.start)


def _trouble(study: Study, rows: slice) -> Array:
    """(rows, bones): where a bone jumps, has no value, or waits for its own repair."""
    return study.breaks[rows] | study.no_rotation[rows] | study.no_position[rows] | study.pending[rows]


def _sound_bones(study: Study, plan: Plan, windows: Windows) -> Array:
    """(bones,): those that no other fault disturbs in or near the gap."""
    troubled = _trouble(study, windows.span).any(0)
    troubled[plan.changed] = False
    return ~study.skeleton.lineage[troubled].any(0)
