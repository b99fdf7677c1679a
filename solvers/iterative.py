"""Any chain or tree, with weighted goals and restricted joints.

All frames descend together from a reference pose. On their own, neighbouring frames can settle on different solutions,
which shows as a flip. Where that happens the path is followed instead, a short stretch at a time, each stretch starting
from the end of the last. For bounded hinges with a long way to go, a route is planned (`routes.py`).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import BonesetterError
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.series import moving_mean, nearest_valid, runs
from ..motion.take import Pose, forward
from .goals import Goal
from .joints import Joints
from .problem import Problem
from .routes import plan_route
from .searches import HingeSearch, Search, search_for
from .tolerance import LURCH, is_reached

_NEARBY = 2.2  # chain lengths along the path
_LONG_WAY = 3.0  # chain lengths
_STRETCH = 0.1  # how far the goals travel in one stretch, in chain lengths or radians


@dataclass(frozen=True)
class ChainSolution:
    local: Pose  # (frames, joints), in each parent's space
    world: Pose  # (frames, joints)
    miss: Array  # (frames,): the greatest distance from a position goal
    miss_angle: Array  # (frames,): the greatest angle from a rotation goal
    reached: Array  # (frames,)


def solve_iterative(
    joints: Joints,
    reference: Pose,
    goals: Sequence[Goal],
    *,
    continuous: bool = True,
    restarts: int = 8,
    iterations: int = 60,
    length: float | None = None,
) -> ChainSolution:
    """Meet the goals with the least change from a reference pose.

    `reference` is (joints,) or (frames, joints), in each parent's space; a root's pose is in the world. To move the
    end of the last bone, add a joint there. With `continuous`, the frames are a path; without it, unrelated poses.
    A pose that misses is tried from up to `restarts` other starts. `length` is the distance that counts as much as one
    radian; by default, the sum of the bones' lengths.
    """
    reference = _over_frames(reference, goals, len(joints.parents))
    if length is None:
        length = (
            float(norm(reference.positions[:, joints.parents >= 0]).sum()) / max(len(reference.positions), 1) or 1.0
        )
    problem = Problem(joints, reference, list(goals), length)
    search = search_for(problem)
    rows = np.arange(len(problem.start))
    if not continuous or len(rows) < 2:
        state = _solve_poses(search, search.start, rows, restarts, iterations)
    else:
        travel = _travel(problem)
        if isinstance(search, HingeSearch) and search.stops and restarts and travel.sum() > _LONG_WAY:
            state = _solve_route(search, travel, restarts, iterations)
        else:
            state = _solve_path(search, travel, restarts, iterations)
    local = problem.local(search.full(state), rows)
    world = forward(joints.parents, local)
    place, angle = problem.misses(local, world, rows)
    return ChainSolution(local, world, place * length, angle, is_reached(place, angle))


def _over_frames(reference: Pose, goals: Sequence[Goal], count: int) -> Pose:
    rotations, positions = (np.asarray(part, float) for part in reference)
    if not (np.isfinite(rotations).all() and np.isfinite(positions).all()):
        raise BonesetterError("The reference pose holds values that are not finite.")
    for goal in goals:
        if not -count <= goal.joint < count:
            raise BonesetterError(f"A goal names joint {goal.joint}, but the joints run from 0 to {count - 1}.")
    wanted = [np.shape(part)[:-1] for goal in goals for part in (goal.position, goal.rotation) if part is not None]
    frames = np.broadcast_shapes((1,), rotations.shape[:-2], positions.shape[:-2], *wanted)
    return Pose(np.broadcast_to(rotations, (*frames, count, 4)), np.broadcast_to(positions, (*frames, count, 3)))


def _solve_poses(search: Search, start: Array, rows: Array, restarts: int, iterations: int) -> Array:
    state, cost = search.descend(start, rows, iterations)
    random = np.random.default_rng(0)
    # The first nudge is slight: it only has to unbalance a straight chain. The bolder ones are tried side by side.
    for sizes in ([0.1], np.minimum(0.1 * 3.0 ** np.arange(1, restarts), 1.5))[:restarts]:
        if not len(missed := np.flatnonzero(~search.reached(state, rows))):
            break
        nudges = (random.normal(size=(len(sizes), *search.turns.shape)).T * sizes).T * search.turns
        starts = (start[missed] + nudges[:, None]).reshape(-1, *start.shape[1:])
        trials, costs = search.descend(starts, np.tile(rows[missed], len(sizes)), iterations)
        for trial, trial_cost in zip(np.split(trials, len(sizes)), np.split(costs, len(sizes))):
            better = (trial_cost < 0.98 * cost[missed]) & (cost[missed] > search.solved)
            state[missed[better]], cost[missed[better]] = trial[better], trial_cost[better]
    return state


def _solve_path(search: Search, travel: Array, restarts: int, iterations: int) -> Array:
    rows = np.arange(len(travel))
    state, _ = search.descend(search.start, rows, iterations)
    if _lurches(search, state, travel).max() <= 1e-3 and search.reached(state, rows).all():
        return state
    return search.descend(_followed(search, travel, restarts, iterations), rows, iterations)[0]


def _solve_route(search: HingeSearch, travel: Array, restarts: int, iterations: int) -> Array:
    """Where a route flips or misses, it is planned again from more starts: nearby at first, then as a whole."""
    rows, along = np.arange(len(travel)), np.cumsum(travel)

    def judged(state: Array) -> tuple[tuple[int, float], Array, Array]:
        missed, lurches = ~search.reached(state, rows), _lurches(search, state, travel)
        return (int(missed.sum()), float(lurches.max())), state, missed | (lurches >= LURCH)

    def planned(state: Array, part: slice, starts: int) -> Array:
        route, state = plan_route(search.fit, search.start[0], travel, starts, state, part), state.copy()
        state[part] = search.descend(route, rows[part], iterations)[0]
        return state

    everywhere = slice(0, len(rows))
    score, best, flawed = judged(planned(np.array(search.start), everywhere, 2 * restarts + 1))
    for reach, starts in ((_NEARBY, 4 * restarts + 1), (np.inf, 6 * restarts + 1)):
        if not flawed.any():
            return best
        nearest = along[flawed][np.minimum(np.searchsorted(along[flawed], along - reach), flawed.sum() - 1)]
        state = best
        for start, stop in runs(np.abs(nearest - along) <= reach):
            state = planned(state, slice(start, stop), starts)
        score, best, flawed = min((score, best, flawed), judged(state), key=lambda attempt: attempt[0])
    if score[1] < LURCH:
        return best
    followed = judged(_solve_path(search, travel, restarts, iterations))
    return followed[1] if followed[0] < score else best


def _lurches(search: Search, state: Array, travel: Array) -> Array:
    """(frames,): the greatest step from the frame before, in radians, beyond what the goals' own travel explains."""
    steps = np.abs(np.diff(state - search.start, axis=0)).reshape(len(state) - 1, -1).T
    return np.r_[0, np.ascontiguousarray(steps).max(0, initial=0)] - 6 * travel


def _followed(search: Search, travel: Array, restarts: int, iterations: int) -> Array:
    rows, state = np.arange(len(travel)), np.array(search.start)
    stretches = np.split(rows, np.flatnonzero(np.diff(np.floor(np.cumsum(travel) / _STRETCH))) + 1)
    change = _solve_poses(search, search.start[:1], rows[:1], restarts, iterations)[0] - search.start[0]
    for stretch in stretches:
        state[stretch] = _solve_poses(search, search.start[stretch] + change, stretch, min(restarts, 1), iterations)
        change = state[stretch[-1]] - search.start[stretch[-1]]
    # Stretches meet at slight corners, which smoothing rounds.
    return search.start + moving_mean(state - search.start, min(max(len(rows) // len(stretches) // 2, 1), 3))


def _travel(problem: Problem) -> Array:
    """(frames,): how far the goals and the reference have moved since the frame before."""
    places = np.take_along_axis(problem.places.values, nearest_valid(problem.places.active)[..., None], 0)
    steps = [norm(np.diff(places, axis=0)) / problem.length]
    turning = [problem.facings.values, problem.bends.values, *([] if problem.still else [problem.reference.rotations])]
    steps += [quat.angle(rotations[:-1], rotations[1:]) / 2 for rotations in turning]
    return np.concatenate([[0], np.hstack(steps).max(1)])
