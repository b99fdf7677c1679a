"""Any chain or tree, with weighted goals and restricted joints. Bounded hinges with far to go get a planned route."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import BonesetterError
from ..motion.arrays import Array, norm
from ..motion.take import Pose, forward
from .following import solve_path, solve_poses, travel_of
from .goals import Goal
from .joints import Joints
from .problem import Problem
from .routes.replanning import solve_route
from .searches import HingeSearch, search_for
from .tolerance import is_reached

_LONG_WAY = 3.0  # chain lengths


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
    problem = Problem(joints, reference, goals, length)
    search = search_for(problem)
    rows = np.arange(len(problem.start))
    if not continuous or len(rows) < 2:
        state = solve_poses(search, search.start, rows, restarts, iterations)
    else:
        travel = travel_of(problem)
        if isinstance(search, HingeSearch) and search.stops and restarts and travel.sum() > _LONG_WAY:
            state = solve_route(search, travel, restarts, iterations)
        else:
            state = solve_path(search, travel, restarts, iterations)
    state = search.full(state)
    local, (place, angle) = problem.local(state, rows), problem.misses(state, rows)
    return ChainSolution(local, forward(joints.parents, local), place * length, angle, is_reached(place, angle))


def _over_frames(reference: Pose, goals: Sequence[Goal], count: int) -> Pose:
    """Check the inputs, and return the reference pose repeated over as many frames as the goals have."""
    rotations, positions = (np.asarray(part, float) for part in reference)
    if not (np.isfinite(rotations).all() and np.isfinite(positions).all()):
        raise BonesetterError("The reference pose holds values that are not finite.")
    for goal in goals:
        if not -count <= goal.joint < count:
            raise BonesetterError(f"A goal names joint {goal.joint}, but the joints run from 0 to {count - 1}.")
    wanted = [np.shape(part)[:-1] for goal in goals for part in (goal.position, goal.rotation) if part is not None]
    frames = np.broadcast_shapes((1,), rotations.shape[:-2], positions.shape[:-2], *wanted)
    return Pose(np.broadcast_to(rotations, (*frames, count, 4)), np.broadcast_to(positions, (*frames, count, 3)))
