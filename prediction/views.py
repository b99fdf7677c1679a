"""Which views of a gap are predicted, and the predictions as goals for the solve."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..analysis.sections import MARGIN
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm
from ..motion.series import gather
from ..solvers import Goal
from .kernel_ridge import can_learn
from .kernels import kernels
from .library import Library
from .predict import Samples, predict
from .signals import position_signals, rotation_signals
from .windows import Windows, lay_windows

_LEAST_FITTED_REACH = 0.1  # of the body's size: smaller bones, such as fingers, are predicted but not fitted
_MINOR_REACH_SHARE = 0.2  # of the longest bad bone's reach
_EXAMPLES, _EXAMPLES_IF_HELD = 240, 120  # a child that is right leaves less to learn


@dataclass(frozen=True, eq=False)
class Forecast:
    source: TakeAnalysis  # what the windows' rows are rows of: the take, and after it any library
    windows: Windows
    samples: Samples
    local: Pose  # (samples, bones): each bone's own prediction
    goals: list[Goal]  # every view's, weighted by standard deviations
    turning: list[int]  # the bones that the solve may turn
    sliding: list[int]  # and those that carry the body
    difficulty: Array  # (windows, tracks)
    sound: Array  # (bones,): those that no other fault disturbs


def forecast(
    analysis: TakeAnalysis, plan: Plan, gap: slice, kept: Array, library: Library | None, guess: int
) -> Forecast:
    """Return what the take expects in a gap, as a first pose and as goals for the solve.

    `kept` holds the offsets in the gap at which the take is right. A `guess` above 0 asks for a less likely fill.
    """
    skeleton, anatomy = analysis.skeleton, analysis.anatomy
    hub, major = anatomy.hubs[plan.changed[0]], anatomy.reach > _LEAST_FITTED_REACH * analysis.size
    source, windows = _windows(analysis, plan, gap, kept, library)
    samples, sound = Samples.of(windows), _sound_bones(analysis, plan, windows)

    turning = [bone for bone in plan.unknown_rotation if anatomy.turns[bone] and major[bone]]
    sliding = [bone for bone in plan.unknown_position if anatomy.moves[bone] and skeleton.lineage[bone, hub]]
    bent = plan.unknown_rotation + plan.fixed_orientation
    oriented = [bone for bone in turning if sound[bone] and skeleton.parents[bone] >= 0 and plan.fixed_orientation]
    loose = skeleton.lineage[turning + sliding].any(0) & plan.unknown(skeleton.parents)[0] & sound
    loose &= (
        anatomy.turns & major[skeleton.parents] & (norm(anatomy.usual.positions) > _LEAST_FITTED_REACH * analysis.size)
    )
    located = sorted({*np.flatnonzero(loose).tolist(), *sliding})
    heading = rotation_signals(source.world.rotations, [hub], windows).axes[:, 0]
    views = [
        rotation_signals(source.local.rotations, bent, windows),
        rotation_signals(source.world.rotations, oriented, windows),
        position_signals(source.world.positions, located, windows, heading, analysis.size),
        position_signals(
            source.local.positions, plan.unknown_position, windows, quat.identity(len(heading)), analysis.size
        ),
    ]
    known = np.concatenate([view.known for view in (views[:3] if bent or located else views)], 2)
    likeness = kernels(source, plan, windows, heading, known, sound) if can_learn(windows) else []
    bends, facings, places, shifts = predictions = predict(views, likeness, windows, samples, analysis.rate, guess)

    local = source.local.at(samples.rows)
    local.rotations[:, bent], local.positions[:, plan.unknown_position] = bends.values, shifts.values
    goals = [
        Goal(bone, rotation=value, rotation_weight=weight, local=True)
        for bone, value, weight in bends.tracks(bent)
        if bone in turning or bone in plan.fixed_orientation
    ]
    goals += [Goal(bone, rotation=value, rotation_weight=weight) for bone, value, weight in facings.tracks(oriented)]
    goals += [Goal(bone, position=value, position_weight=weight) for bone, value, weight in places.tracks(located)]
    difficulty = np.concatenate([prediction.difficulty for prediction in predictions], 1)
    return Forecast(source, windows, samples, local, goals, turning, sliding, difficulty, sound)


def _windows(
    analysis: TakeAnalysis, plan: Plan, gap: slice, kept: Array, library: Library | None
) -> tuple[TakeAnalysis, Windows]:
    """Return the example windows, and the analysis that their rows lie in.

    Only these bones' chain must be good there.
    """
    line, margin = analysis.skeleton.lineage[:, plan.changed].any(1), max(MARGIN, 40 * (gap.stop - gap.start))
    near = slice(max(gap.start - margin, 0), gap.stop + margin)
    # A finger's slip must not cost the whole body its speed at the gap's edge.
    reach = analysis.anatomy.reach[plan.changed]
    broken = _troubled_frames(analysis, near)[:, np.array(plan.changed)[reach >= _MINOR_REACH_SHARE * reach.max()]].any(
        1
    )
    broken |= (analysis.no_rotation[near] | analysis.no_position[near] | analysis.pending[near])[:, plan.changed].any(1)
    unfit = (analysis.suspect[near] | analysis.pending[near])[:, line].any(1)
    most = _EXAMPLES_IF_HELD if plan.fixed_position or plan.fixed_orientation else _EXAMPLES
    source, starts = analysis, np.zeros(0, int)
    # Of a run of kept frames, the ends say all that matters.
    kept = kept[(np.diff(kept, prepend=-2) > 1) | (np.diff(kept, append=np.inf) > 1)]
    own = slice(gap.start - near.start, gap.stop - near.start)
    windows = lay_windows(own, broken, unfit, analysis.rate, most, kept)
    windows = replace(windows, starts=windows.starts + near.start)
    if library is not None and (library.examples or not (plan.fixed_position or plan.fixed_orientation)):
        source, bad = library.joined(near, line)
        starts = windows.clear_of(bad) + len(analysis)
    if not len(starts):
        return analysis, windows
    if len(windows.starts) > (room := most * 3 // 5):
        windows = replace(windows, starts=windows.starts[np.linspace(0, len(windows.starts) - 1, room).astype(int)])
    starts = starts[:: max(windows.length // 12, round(analysis.rate / 30), 1)]
    nearest = np.argsort(_edge_distances(source, plan, windows, starts))[: most * 9 // 8 - len(windows.starts)]
    return source, replace(windows, starts=np.r_[windows.starts, np.sort(starts[nearest])])


def _edge_distances(source: TakeAnalysis, plan: Plan, windows: Windows, starts: Array) -> Array:
    """Return roughly how far each window's poses and speeds at the edges are from the gap's, as (starts,)."""
    anatomy = source.anatomy
    weights = (
        np.minimum(anatomy.reach / source.size, 0.7) * anatomy.turns * (anatomy.hubs != np.arange(len(anatomy.hubs)))
    )
    weights *= np.where(np.isin(np.arange(len(weights)), plan.unknown_rotation), 1, 0.4)
    bones, total = np.argsort(-weights)[:16], np.zeros(len(starts))
    for side in (side for side in (windows.before, windows.after) if len(side)):
        rows = np.r_[windows.starts[0], starts][:, None] + side[[0, min(3, len(side) - 1)]]
        edge, beyond = np.swapaxes(gather(source.local.rotations, rows, bones).astype(np.float32), 0, 1)
        speed = quat.log(quat.relative(edge, beyond)) * source.rate / max(abs(rows[0, 1] - rows[0, 0]), 1)
        total += (4 - 4 * dot(edge[1:], edge[:1]) ** 2 + (0.2 * norm(speed[1:] - speed[:1])) ** 2) @ weights[bones] ** 2
    return total


def _troubled_frames(analysis: TakeAnalysis, rows: slice) -> Array:
    """Return where a bone jumps, has no value, or waits for its own repair, as (rows, bones)."""
    return analysis.breaks[rows] | analysis.no_rotation[rows] | analysis.no_position[rows] | analysis.pending[rows]


def _sound_bones(analysis: TakeAnalysis, plan: Plan, windows: Windows) -> Array:
    """Return a mask (bones,) of those that no other fault disturbs in or near the gap."""
    troubled = _troubled_frames(analysis, windows.span).any(0)
    troubled[plan.changed] = False
    return ~analysis.skeleton.lineage[troubled].any(0)
