"""The poses that one repair or tool works on. Every change to them ends in `PoseProblem.solve`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..analysis.trust import Plan
from ..motion import Pose, Skeleton
from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, dot, norm
from ..motion.hinges import Hinge
from ..motion.series import smoothstep
from ..solvers import Goal, Joints, solve_iterative, solve_two_bone
from ..solvers.between import aim
from ..solvers.goals import stack_goals
from ..solvers.joints import to_angles, to_rotations
from ..solvers.linkage import Linkage
from ..solvers.terms import Bends, Term
from .solve import solve
from .terms import HingeStops, Smoothly

_ORIGIN = Pose(quat.IDENTITY, np.zeros(3))
_STRAIGHT = 0.3  # radians of bend, below which a limb's plane is mostly noise
_BATCH = 160  # frames whose Jacobians are held at once
KNOWN = 1000.0  # the weight of what is known, against predictions weighted by standard deviations


class PoseProblem:
    """Poses to solve for, with the plan that says what in them is unknown and what is fixed.

    The methods take the skeleton's own bone numbers, and change `local` in place.
    """

    def __init__(
        self, skeleton: Skeleton, plan: Plan, local: Pose, seen: Pose, size: float, hinges: Sequence[Hinge] = ()
    ) -> None:
        """`local` (samples, bones) is the first guess, and `seen` holds the world poses that the plan fixes."""
        self.skeleton, self.plan, self.local, self.seen, self.size = skeleton, plan, local, seen, size
        self.hinges = [hinge for hinge in hinges if hinge.limb.lower in plan.unknown_rotation]
        self._worlds: dict[int, tuple[Pose, tuple[bytes, bytes], Pose]] = {}
        self._limited = [bone for bone in (*plan.unknown_rotation, *plan.fixed_orientation) if self._has_limits([bone])]
        self._locked = local.rotations[:, self._limited]  # locked angles stay as the first guess has them
        self.hold_facing()

    def world(self, bone: int) -> Pose:
        """Return a bone's world poses (samples,). They are cached until it or a bone above it changes."""
        above, own = self.parent_world(bone), self.local.at(slice(None), bone)
        values, known = (own.rotations.tobytes(), own.positions.tobytes()), self._worlds.get(bone)
        if known is None or known[0] is not above or known[1] != values:
            known = self._worlds[bone] = above, values, above.carry(own)
        return known[2]

    def parent_world(self, bone: int) -> Pose:
        """Return the world poses of a bone's parent, or the origin for a root."""
        parent = self.skeleton.parents[bone]
        return self.world(parent) if parent >= 0 else _ORIGIN

    def face(self, bone: int, rotation: Array) -> None:
        """Set a bone's local rotations so that its world rotations are `rotation` (samples, 4)."""
        self.local.rotations[:, bone] = quat.relative(self.parent_world(bone).rotations, rotation)

    def hold_facing(self) -> None:
        """Turn each bone with a fixed orientation back to it, as far as its limits allow."""
        for bone in self.plan.fixed_orientation:
            self.face(bone, self.seen.rotations[:, bone])
            self._clamp([bone])

    def solve(
        self, solver: str = "AUTO", sliding: Sequence[int] = (), elastic: Sequence[int] = (), continuous: bool = False
    ) -> set[str]:
        """Reach the fixed positions with the least change, within the limits. Return the names of the solvers used.

        `sliding` bones may move, and `elastic` ones may vary in length. Pass `continuous` if the samples are one run of
        frames, and their goals may be far from the present pose.
        """
        self._bend_straight_hinges()
        self._clamp(self.plan.unknown_rotation)
        self.hold_facing()
        start = self.local.rotations[:, self.plan.unknown_rotation]
        used = self._reach_fixed_positions(solver, sliding, elastic, continuous)
        if continuous and "iterative" in used and len(start) > 2:
            # A closed form is as smooth as its goals. Frames that were searched for one by one need not be.
            own = Bends(
                np.array(self.plan.unknown_rotation), start, np.broadcast_to(np.eye(3), (*start.shape[:2], 3, 3))
            )
            self.solve_terms(
                [Smoothly([own], np.arange(len(start)), 2.0)], self.plan.unknown_rotation, list(sliding), 3
            )
            self._reach_fixed_positions(solver, sliding, elastic, False)
        return used

    def solve_terms(
        self, terms: list[Term], turning: list[int], sliding: list[int], iterations: int, pinned: Array | None = None
    ) -> None:
        """Solve for the poses that best meet the terms and the plan's fixed bones, by weighted least squares.

        The `turning` bones may turn and the `sliding` ones move, except where `pinned` (samples, bones) is True.
        """
        count = len(self.local.rotations)
        terms = [*terms, *stack_goals(self._fixed_goals(self.plan.fixed_orientation, self.plan.fixed_position), count)]
        if hinges := [hinge for hinge in self.hinges if hinge.limb.lower in turning]:
            terms.append(HingeStops(hinges, self.skeleton.tips))
        terms = [term for term in terms if len(term.bones)]
        wanted = np.concatenate([term.bones for term in terms])
        bones, numbers, joints, reference = self._subtree(wanted, [*turning, *self.plan.fixed_orientation], sliding)
        linkage = Linkage(joints, reference, self.size, numbers)
        state = solve(linkage, terms, iterations, None if pinned is None else pinned[:, bones])
        self._store(bones, joints, linkage.local(state, np.arange(count)))

    def solve_each_frame(
        self, rows: Array, terms: Callable[[Array], list[Term]], turning: list[int], sliding: list[int], iterations: int
    ) -> None:
        """Do as `weigh` on some rows, in batches, for terms that look at one frame each.

        `terms` is given a batch's rows, and returns the terms for them.
        """
        for start in range(0, len(rows), _BATCH):
            some = rows[start : start + _BATCH]
            part = PoseProblem(
                self.skeleton, self.plan, self.local.at(some), self.seen.at(some), self.size, self.hinges
            )
            part.solve_terms(terms(some), turning, sliding, iterations)
            self.local.rotations[some], self.local.positions[some] = part.local

    def miss(self) -> Array:
        """Return the greatest distance (samples,) of a joint with a fixed position from that position."""
        misses = [
            norm(self.world(joint).positions - self.seen.positions[:, joint]) for joint in self.plan.fixed_position
        ]
        return np.max([np.zeros(len(self.local.positions)), *misses], 0)

    def _clamp(self, bones: list[int]) -> None:
        """Clamp these bones' rotations to their IK limits and locks."""
        if bones := [bone for bone in bones if bone in self._limited]:
            joints = self._joints(np.full(len(bones), -1), np.array(bones), np.ones(len(bones), bool), False)
            now, locked = self.local.rotations[:, bones], self._locked[:, list(map(self._limited.index, bones))]
            angles, first = (to_angles(quat.relative(joints.rest, rotations)) for rotations in (now, locked))
            allowed = joints.clamp(np.where(joints.locked, first, angles))
            self.local.rotations[:, bones] = quat.multiply(joints.rest, to_rotations(allowed))

    def _bend_straight_hinges(self) -> None:
        """Bend each nearly straight knee or elbow about its hinge, if it has to bend, so that it goes the right way."""
        for hinge in self.hinges:
            limb = hinge.limb
            if limb.end in self.plan.fixed_position and limb.upper in self.plan.unknown_rotation:
                top, middle, end = (self.world(bone) for bone in limb.joints)
                upper, lower = middle.positions - top.positions, end.positions - middle.positions
                axis, a, b = quat.rotate(top.rotations, hinge.axis), norm(upper), norm(lower)
                span = norm(self.seen.positions[:, limb.end] - top.positions)
                needed = np.arccos(np.clip((span**2 - a**2 - b**2) / (2 * a * b + 1e-30), -1, 1))
                present = np.arctan2(norm(cross(upper, lower)), dot(upper, lower))
                backwards = np.maximum(-np.arctan2(dot(cross(upper, lower), axis), dot(upper, lower)), 0)
                more = np.maximum(needed - present, 0)
                more = (more + 2 * backwards * smoothstep(more / _STRAIGHT)) * smoothstep(2 - present / _STRAIGHT)
                self.face(limb.lower, quat.multiply(quat.exp(axis * more[:, None]), middle.rotations))

    def _reach_fixed_positions(
        self, solver: str, sliding: Sequence[int], elastic: Sequence[int], continuous: bool
    ) -> set[str]:
        """Reach each fixed position in turn, in closed form where possible. Return the names of the solvers used."""
        used = set()
        for joint in self.plan.fixed_position:
            path = self._path_to(joint)
            turning, slides = (
                [bone for bone in path if bone in self.plan.unknown_rotation],
                [b for b in path if b in sliding],
            )
            limited = bool(set(path) & set(self._limited))
            if solver == "ITERATIVE" or limited or (solver == "AUTO" and (len(turning) > 2 or slides)):
                used.add("iterative")
                self._reach_iteratively(joint, turning, slides, continuous)
            elif len(turning) >= 2:
                used.add("two-bone")
                self._reach_with_two(joint, *turning[-2:])
            elif turning:
                used.add("one-bone")
                self._reach_with_one(joint, turning[0])
            self.hold_facing()
            if joint in self.plan.unknown_position and joint in elastic:
                parent = self.parent_world(joint)
                span = self.seen.positions[:, joint] - parent.positions
                self.local.positions[:, joint] = quat.unrotate(parent.rotations, span)
        return used

    def _path_to(self, joint: int) -> list[int]:
        """Return the bones, top first, that can move this joint without disturbing one that is reached already."""
        path: list[int] = []
        bone = int(self.skeleton.parents[joint])
        while bone >= 0 and not any(self.skeleton.lineage[bone, other] for other in self._reached_before(joint, bone)):
            path.insert(0, bone)
            bone = -1 if bone in self.plan.fixed_position else int(self.skeleton.parents[bone])
        return path

    def _reached_before(self, joint: int, bone: int) -> list[int]:
        """Return the fixed joints that are reached before `joint`, apart from `bone`."""
        return [other for other in self.plan.fixed_position if other < joint and other != bone]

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
        between = [bone for bone in self._path_to(joint) if bone in self.plan.fixed_orientation]
        if turning or sliding:
            bones, numbers, joints, reference = self._subtree(np.array([*between, joint]), turning + between, sliding)
            goals = [replace(goal, joint=int(numbers[goal.joint])) for goal in self._fixed_goals(between, [joint])]
            solution = solve_iterative(
                joints, reference, goals, continuous=continuous, restarts=3 * continuous, length=self.size
            )
            self._store(bones, joints, solution.local)

    def _fixed_goals(self, facing: list[int], placed: list[int]) -> list[Goal]:
        """Return heavily weighted goals that hold these bones' orientations, and those bones' positions."""
        return [Goal(bone, rotation=self.seen.rotations[:, bone], rotation_weight=KNOWN) for bone in facing] + [
            Goal(bone, position=self.seen.positions[:, bone], position_weight=KNOWN) for bone in placed
        ]

    def _subtree(self, wanted: Array, turning: list[int], sliding: list[int]) -> tuple[Array, Array, Joints, Pose]:
        """Return the bones between the unknown ones and the `wanted` ones, as a tree that hangs from fixed parents.

        The four results are its bones, each skeleton bone's index in it, its joints and its local poses.
        """
        lineage, parents = self.skeleton.lineage, self.skeleton.parents
        inside = lineage[turning + sliding].any(0) & lineage[:, wanted].any(1)
        tops = np.setdiff1d(np.r_[parents[inside & (parents >= 0)], wanted], np.flatnonzero(inside))
        bones = np.r_[tops, np.flatnonzero(inside)]
        numbers = np.full(len(parents) + 1, -1)
        numbers[bones] = np.arange(len(bones))
        reference = self.local.at(slice(None), bones)
        for index, top in enumerate(tops):
            reference.rotations[:, index], reference.positions[:, index] = self.world(top)
        free, slides = (np.isin(bones, group) & inside[bones] for group in (turning, sliding))
        joints = self._joints(np.where(inside[bones], numbers[parents[bones]], -1), bones, free, slides)
        return bones, numbers, joints, reference

    def _has_limits(self, bones: list[int]) -> bool:
        """Return whether any of these bones has an IK limit, lock or stiffness."""
        return self.skeleton.limits is not None and self.skeleton.limits.on(bones)

    def _joints(self, parents: Array, bones: Array, free: Array, sliding: Array | bool) -> Joints:
        """Return the bones as joints for a solver, with their limits. Those that are not `free` are locked."""
        if (limits := self.skeleton.limits) is None:
            return Joints.tree(parents, locked=~free[:, None], sliding=sliding)
        return Joints.tree(
            parents,
            rest=self.skeleton.rest.rotations[bones],
            lower=np.where(free[:, None], limits.lower[bones], -np.inf),
            upper=np.where(free[:, None], limits.upper[bones], np.inf),
            locked=~free[:, None] | limits.locked[bones],
            stiffness=limits.stiffness[bones],
            sliding=sliding,
        )

    def _store(self, bones: Array, joints: Joints, solved: Pose) -> None:
        """Copy what a solver was free to change back into `local`."""
        turning = ~joints.locked.all(1)
        self.local.rotations[:, bones[turning]] = solved.rotations[:, turning]
        self.local.positions[:, bones[joints.sliding]] = solved.positions[:, joints.sliding]
        self.hold_facing()
