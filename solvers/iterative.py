"""Any chain or tree, with weighted goals and restricted joints.

All frames descend together from a reference pose. On their own, neighbouring frames can settle on different solutions,
which shows as a flip. Where that happens the path is followed instead, a short stretch at a time, each stretch starting
from the end of the last.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import BonesetterError
from ..motion import quaternions as quat
from ..motion.arrays import Array, moving_mean, norm
from ..motion.take import Pose, forward
from .goals import Goal
from .joints import Joints
from .problem import Problem
from .tolerance import ANGLE, REACH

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
        length = float(norm(reference.positions[:, joints.parents >= 0]).sum(1).mean()) or 1.0
    problem = Problem(joints, reference, list(goals), length)
    rows = np.arange(len(problem.start))
    if continuous and len(rows) > 1:
        state = _solve_path(problem, rows, restarts, iterations)
    else:
        state = _solve_poses(problem, problem.start, rows, restarts, iterations)
    return _solution(problem, state, rows)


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


def _solution(problem: Problem, state: Array, rows: Array) -> ChainSolution:
    local = problem.local(state, rows)
    world = forward(problem.joints.parents, local)
    place, facing, bend = (
        (norm(error) * targets.active()[rows]).max(1, initial=0)
        for error, targets in zip(problem.errors(local, world, rows), (problem.places, problem.facings, problem.bends))
    )
    angle = np.maximum(facing, bend)
    return ChainSolution(local, world, place * problem.length, angle, (place <= REACH) & (angle <= ANGLE))


def _solve_poses(problem: Problem, start: Array, rows: Array, restarts: int, iterations: int) -> Array:
    state, cost = problem.descend(start, rows, iterations)
    random = np.random.default_rng(0)
    for attempt in range(restarts):
        missed = np.flatnonzero(~_solution(problem, state, rows).reached)
        if not len(missed):
            break
        # The first nudge is slight: it only has to unbalance a straight chain.
        nudge = random.normal(0, min(0.1 * 3**attempt, 1.5), (*problem.free.shape,)) * problem.free
        nudge[:, 3:] = 0
        trial, trial_cost = problem.descend(start[missed] + nudge, rows[missed], iterations)
        better = trial_cost < 0.98 * cost[missed]
        state[missed[better]], cost[missed[better]] = trial[better], trial_cost[better]
    return state


def _solve_path(problem: Problem, rows: Array, restarts: int, iterations: int) -> Array:
    travel = _travel(problem)
    state, _ = problem.descend(problem.start, rows, iterations)
    if _is_smooth(problem, state, travel) and _solution(problem, state, rows).reached.all():
        return state
    stretches = np.split(rows, np.flatnonzero(np.diff(np.floor(np.cumsum(travel) / _STRETCH))) + 1)
    change = _solve_poses(problem, problem.start[:1], rows[:1], restarts, iterations)[0] - problem.start[0]
    for stretch in stretches:
        start = problem.start[stretch] + change
        state[stretch] = _solve_poses(problem, start, stretch, min(restarts, 1), iterations)
        change = state[stretch[-1]] - problem.start[stretch[-1]]
    # Stretches meet at slight corners. Smoothing rounds them, and a last descent goes back to the goals.
    rounded = problem.start + moving_mean(state - problem.start, min(max(len(rows) // len(stretches) // 2, 1), 3))
    return problem.descend(rounded, rows, iterations)[0]


def _travel(problem: Problem) -> Array:
    """(frames,): how far the goals and the reference have moved since the frame before."""
    steps = [norm(np.diff(problem.places.values, axis=0)) / problem.length]
    for rotations in (problem.facings.values, problem.bends.values, problem.reference.rotations):
        steps.append(quat.angle(rotations[:-1], rotations[1:]) / 2)
    return np.concatenate([[0], np.hstack(steps).max(1)])


def _is_smooth(problem: Problem, state: Array, travel: Array) -> bool:
    steps = np.abs(np.diff(state - problem.start, axis=0)).max((1, 2))
    return bool((steps <= 6 * travel[1:] + 1e-3).all())
