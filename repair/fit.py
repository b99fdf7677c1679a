"""Find the pose that agrees best with every prediction, and exactly with what is known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..motion import Pose, Skeleton
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.hinges import Hinge
from ..motion.series import moving_mean
from ..solvers import Goal, Joints, solve_iterative, solve_two_bone
from ..solvers.between import aim
from ..solvers.joints import to_angles, to_rotations
from ..solvers.problem import Problem
from .trust import Plan

_ORIGIN = Pose(quat.IDENTITY, np.zeros(3))
_GIVE = 0.08  # radians over which a joint's stop takes hold
KNOWN = 1000.0  # the weight of what is known, against predictions weighted by standard deviations


class Fit:
    """The part of a skeleton that one repair poses. Its methods take the skeleton's own bone numbers."""

    def __init__(self, skeleton: Skeleton, plan: Plan, local: Pose, world: Pose, size: float) -> None:
        """`local` (samples, bones) is the first guess and is changed in place. `world` is the take as it came."""
        self.skeleton, self.plan, self.local, self.seen, self.size = skeleton, plan, local, world, size
        self.start = local.rotations[:, plan.turned]
        self._worlds: dict[int, tuple[Pose, tuple[bytes, bytes], Pose]] = {}
        self.hold_facing()

    def world(self, bone: int) -> Pose:
        """Worked out again only if the bone or one above it has changed."""
        above, own = self.parent_world(bone), self.local.at(slice(None), bone)
        values, known = (own.rotations.tobytes(), own.positions.tobytes()), self._worlds.get(bone)
        if known is None or known[0] is not above or known[1] != values:
            known = self._worlds[bone] = above, values, above.carry(own)
        return known[2]

    def parent_world(self, bone: int) -> Pose:
        parent = self.skeleton.parents[bone]
        return self.world(parent) if parent >= 0 else _ORIGIN

    def face(self, bone: int, rotation: Array) -> None:
        self.local.rotations[:, bone] = quat.relative(self.parent_world(bone).rotations, rotation)

    def hold_facing(self) -> None:
        for bone in self.plan.facing:
            self.face(bone, self.seen.rotations[:, bone])

    def balance(self, goals: list[Goal], turning: list[int], sliding: list[int]) -> None:
        """Weigh the predictions against each other and against what is known."""
        goals = goals + self._known(self.plan.facing, self.plan.placed)
        bones, joints, reference, goals = self._problem(goals, [*turning, *self.plan.facing], sliding)
        problem = Problem(joints, reference, goals, self.size)
        rows = np.arange(len(reference.rotations))
        state = problem.relax(rows, 5 if self.plan.placed or self.plan.facing else 3)
        self._store(bones, joints, problem.local(state, rows))

    def limit(self) -> None:
        """Bring the turned bones within the skeleton's limits, with locked angles as they were at the start."""
        bones = self.plan.turned
        if self._held_back(bones):
            joints = self._joints(np.full(len(bones), -1), np.array(bones), np.ones(len(bones), bool), False)
            angles, first = (
                to_angles(quat.relative(joints.rest, r)) for r in (self.local.rotations[:, bones], self.start)
            )
            allowed = joints.clamp(np.where(joints.locked, first, angles))
            self.local.rotations[:, bones] = quat.multiply(joints.rest, to_rotations(allowed))
            self.hold_facing()

    def unbend(self, hinges: list[Hinge]) -> None:
        """Ease each hinge back from bending further backwards than the take ever shows."""
        for hinge in (hinge for hinge in hinges if hinge.limb.lower in self.plan.turned):
            top, middle, end = map(self.world, hinge.limb.joints)
            excess = np.maximum(hinge.straightest - hinge.bend(top, middle, end), 0)
            if excess.any():
                back = quat.rotate(top.rotations, hinge.axis) * (excess - _GIVE * np.tanh(excess / _GIVE))[:, None]
                self.face(hinge.limb.lower, quat.multiply(quat.exp(back), middle.rotations))
        self.hold_facing()

    def steady(self, guess: Pose, length: int, bones: list[int], sliding: list[int]) -> None:
        """Smooth what the fit added to the guess over the gap, since each frame was fitted on its own."""
        radius = max(length // 24, 1)

        def smooth(change: Array) -> Array:
            padded = np.pad(change, ((1, 1), (0, 0), (0, 0)))
            return (0.25 * padded + 0.75 * moving_mean(padded, radius))[1:-1] if length > 2 else change

        before = guess.rotations[:length, bones]
        turns = quat.log(quat.relative(before, self.local.rotations[:length, bones]))
        self.local.rotations[:length, bones] = quat.multiply(before, quat.exp(smooth(smooth(turns))))
        before = guess.positions[:length, sliding]
        self.local.positions[:length, sliding] = before + smooth(
            smooth(self.local.positions[:length, sliding] - before)
        )
        self.hold_facing()

    def reach(
        self, solver: str, sliding: Sequence[int] = (), elastic: Sequence[int] = (), continuous: bool = False
    ) -> set[str]:
        """Put each known joint in its place, and name the solvers used. `elastic` lists bones that vary in length.

        `continuous` is for samples that are one run of frames, and whose goals may be far from the present pose.
        """
        used = set()
        for joint in self.plan.placed:
            path = self._path_to(joint)
            turning, slides = [bone for bone in path if bone in self.plan.turned], [b for b in path if b in sliding]
            if solver == "ITERATIVE" or self._held_back(turning) or (solver == "AUTO" and (len(turning) > 2 or slides)):
                used.add("iterative")
                self._reach_iteratively(joint, turning, slides, continuous)
            elif len(turning) >= 2:
                used.add("two-bone")
                self._reach_with_two(joint, *turning[-2:])
            elif turning:
                used.add("one-bone")
                self._reach_with_one(joint, turning[0])
            self.hold_facing()
            if joint in self.plan.moved and joint in elastic:
                parent = self.parent_world(joint)
                span = self.seen.positions[:, joint] - parent.positions
                self.local.positions[:, joint] = quat.unrotate(parent.rotations, span)
        return used

    def miss(self) -> Array:
        """(samples,): the furthest that a known joint is from its place."""
        misses = [norm(self.world(joint).positions - self.seen.positions[:, joint]) for joint in self.plan.placed]
        return np.max([np.zeros(len(self.local.positions)), *misses], 0)

    def _path_to(self, joint: int) -> list[int]:
        """The bones that can move this joint without disturbing another known one, top first."""
        path: list[int] = []
        bone = int(self.skeleton.parents[joint])
        while bone >= 0 and not any(self.skeleton.lineage[bone, other] for other in self._done_before(joint, bone)):
            path.insert(0, bone)
            bone = -1 if bone in self.plan.placed else int(self.skeleton.parents[bone])
        return path

    def _done_before(self, joint: int, bone: int) -> list[int]:
        return [other for other in self.plan.placed if other < joint and other != bone]

    def _reach_with_one(self, joint: int, bone: int) -> None:
        rotation, head = self.world(bone)
        own = quat.unrotate(rotation, self.world(joint).positions - head)
        self.face(bone, aim(rotation, own, self.seen.positions[:, joint] - head))

    def _reach_with_two(self, joint: int, upper: int, lower: int) -> None:
        top, middle = self.world(upper), self.world(lower)
        bend = solve_two_bone(
            top.positions, middle.positions, self.world(joint).positions, self.seen.positions[:, joint]
        )
        self.face(upper, quat.multiply(bend.upper_turn, top.rotations))
        self.face(lower, quat.multiply(bend.lower_turn, middle.rotations))

    def _reach_iteratively(self, joint: int, turning: list[int], sliding: list[int], continuous: bool) -> None:
        between = [bone for bone in self._path_to(joint) if bone in self.plan.facing]
        if turning or sliding:
            bones, joints, reference, goals = self._problem(self._known(between, [joint]), turning + between, sliding)
            solution = solve_iterative(
                joints, reference, goals, continuous=continuous, restarts=3 * continuous, length=self.size
            )
            self._store(bones, joints, solution.local)

    def _known(self, facing: list[int], placed: list[int]) -> list[Goal]:
        return [Goal(bone, rotation=self.seen.rotations[:, bone], rotation_weight=KNOWN) for bone in facing] + [
            Goal(bone, position=self.seen.positions[:, bone], position_weight=KNOWN) for bone in placed
        ]

    def _problem(
        self, goals: list[Goal], turning: list[int], sliding: list[int]
    ) -> tuple[Array, Joints, Pose, list[Goal]]:
        """The bones from the unknowns down to the goals as a tree of their own, hung from its fixed parents."""
        lineage, parents = self.skeleton.lineage, self.skeleton.parents
        wanted = [goal.joint for goal in goals]
        inside = lineage[turning + sliding].any(0) & lineage[:, wanted].any(1)
        inside[wanted] = True
        tops = np.setdiff1d(parents[inside & (parents >= 0)], np.flatnonzero(inside))
        bones = np.r_[tops, np.flatnonzero(inside)]
        number = np.full(len(parents) + 1, -1)
        number[bones] = np.arange(len(bones))
        reference = self.local.at(slice(None), bones)
        for index, top in enumerate(tops):
            reference.rotations[:, index], reference.positions[:, index] = self.world(top)
        free, slides = (np.isin(bones, group) & inside[bones] for group in (turning, sliding))
        joints = self._joints(np.where(inside[bones], number[parents[bones]], -1), bones, free, slides)
        return bones, joints, reference, [replace(goal, joint=int(number[goal.joint])) for goal in goals]

    def _held_back(self, bones: list[int]) -> bool:
        return self.skeleton.limits is not None and self.skeleton.limits.on(bones)

    def _joints(self, parents: Array, bones: Array, free: Array, sliding: Array | bool) -> Joints:
        if (limits := self.skeleton.limits) is None:
            return Joints.tree(parents, locked=~free[:, None], sliding=sliding)
        ours = np.isin(bones, self.plan.turned)[:, None]  # a bone that only holds its orientation has no choice
        return Joints.tree(
            parents,
            rest=self.skeleton.rest.rotations[bones],
            lower=np.where(ours, limits.lower[bones], -np.inf),
            upper=np.where(ours, limits.upper[bones], np.inf),
            locked=~free[:, None] | (ours & limits.locked[bones]),
            stiffness=ours * limits.stiffness[bones],
            sliding=sliding,
        )

    def _store(self, bones: Array, joints: Joints, solved: Pose) -> None:
        turning = ~joints.locked.all(1)
        self.local.rotations[:, bones[turning]] = solved.rotations[:, turning]
        self.local.positions[:, bones[joints.sliding]] = solved.positions[:, joints.sliding]
        self.hold_facing()
