"""A problem as the iterative solver searches it. One made of plain hinges is restated as such, which is far faster."""

from __future__ import annotations

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.take import forward
from .hinges.point_fit import PointFit
from .hinges.tree import HingeTree
from .problem import Problem
from .tolerance import REACH, is_reached


class Search:
    """A problem as the solver searches it, with the problem's own states."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.descend, self.solved = problem, problem.descend, problem.solved
        self.start = problem.start
        self.turns = problem.free & (np.arange(6) < 3)  # marks the unknowns that are angles

    def full(self, state: Array) -> Array:
        """Return a state of the search as a state of the problem."""
        return state

    def reached(self, state: Array, rows: Array) -> Array:
        """Return a mask (rows,) of the frames whose goals are met."""
        return is_reached(*self.problem.misses(state, rows))


class HingeSearch(Search):
    """The faster search for a problem of plain hinges and position goals. States are angles (frames, hinges)."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        joints, places, (owners, slots) = problem.joints, problem.places, np.nonzero(problem.free)
        zero = problem.start[:1] * ~problem.free
        world = forward(joints.parents, problem.local(zero, np.arange(1))).at(0)
        # A swing comes before its joint's twist.
        before_twist = quat.multiply(world.rotations, quat.exp(-zero[0, :, 1:2] * np.eye(3)[1]))
        axes = quat.rotate(before_twist[owners], np.eye(3)[slots])
        origin = world.positions[0]  # single precision is exact enough only near the chain
        rest = (world.positions - origin) / problem.length
        tree = HingeTree(joints.parents, rest, owners, axes, joints.lower[owners, slots], joints.upper[owners, slots])
        frames = len(problem.start)
        points, weights = np.zeros((frames, len(rest), 3)), np.zeros((frames, len(rest)))
        points[:, places.bones] = (places.values - origin) / problem.length
        weights[:, places.bones] = places.active
        self.fit = PointFit(tree, points, weights, 1 / problem.effort)
        self.fit.solved, self.fit.patience = (REACH / 3) ** 2, 1e-4
        self.descend, self.solved = self.fit.descend, self.fit.solved
        self.start = np.broadcast_to(problem.start[0, owners, slots], (frames, len(owners)))
        self.turns = np.ones(len(owners), bool)
        self.stops = bool((tree.upper - tree.lower <= 2 * np.pi).all())  # whether no hinge can wind on

    def full(self, state: Array) -> Array:
        full, tree = self.problem.start.copy(), self.fit.tree
        full[:, self.problem.free] = np.clip(state, tree.lower, tree.upper)
        return full

    def reached(self, state: Array, rows: Array) -> Array:
        allowed = 0.9 * REACH * self.fit.weights[:, 0].take(rows, -1)
        return (np.square(self.fit.errors(self.fit.bound(state.T), rows)).sum(1) <= allowed**2).all(0)


def search_for(problem: Problem) -> Search:
    """Return the hinge search if the problem allows it, and otherwise the general one."""
    joints, places, free = problem.joints, problem.places, problem.free
    swings = free[:, 0] | free[:, 2]
    hinges = (
        problem.still
        and len(problem.start)
        and free.any()
        and free.sum(1).max() == 1
        and not joints.sliding.any()
        # With a locked swing that is not zero, the other one turns about a moving axis.
        and np.abs(problem.start[0, swings, :3:2] * ~free[swings, :3:2]).max(initial=0) < 1e-7
    )
    points = (
        len(problem.facings.bones) + len(problem.bends.bones) == 0
        and 0 < len(places.bones) == len(set(problem.numbers[places.bones].tolist()))
        # Single precision would lose a light goal beside a heavy one.
        and (places.weights[places.active] == places.weights.max(initial=0) * np.eye(3)).all()
        and problem.moves[places.bones[places.active.any(0)]].any()
    )
    return HingeSearch(problem) if hinges and points else Search(problem)
