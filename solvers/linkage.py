"""A tree of joints as unknowns, and how its points and bones move as each unknown changes."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, cross_matrix
from ..motion.take import Pose, forward, lineage
from .joints import Joints, to_angles, to_rotations, turning_axes


class Linkage:
    """A tree of joints whose free angles and slides are the unknowns of a solve.

    A state is (frames, joints, 6): three angles, then a slide in chain lengths.
    """

    def __init__(self, joints: Joints, reference: Pose, length: float, numbers: Array | None = None) -> None:
        """`numbers` gives the joint for each bone that a term names, where the joints are only part of a skeleton."""
        frames, count = reference.rotations.shape[:2]
        self.joints, self.reference, self.length = joints, reference, length
        self.numbers = np.arange(count) if numbers is None else numbers
        # A free joint is measured from the reference, where its angles are furthest from their singularity.
        self.still = all(part.strides[0] == 0 or frames == 1 for part in reference)  # one pose serves every frame
        rotations = reference.rotations[: 1 if self.still else None]
        base, start = np.where(joints.restricted[:, None], joints.rest, rotations), np.zeros((len(rotations), count, 6))
        if joints.restricted.any():
            start[..., :3] = joints.clamp(self._near_limits(to_angles(quat.relative(base, rotations))))
        self.base, self.start = np.broadcast_to(base, (frames, count, 4)), np.broadcast_to(start, (frames, count, 6))
        self.free = np.hstack([~joints.locked, np.repeat(joints.sliding[:, None], 3, 1)])
        self.owner, self.slot = np.nonzero(self.free)
        self.turning = np.flatnonzero(~joints.locked.all(1))
        self.moves = lineage(joints.parents)[self.owner].T.astype(float)  # (joints, unknowns)
        self.effort = np.hstack([1 / np.maximum(1 - joints.stiffness, 1e-3), np.ones((count, 3))])[self.free]
        self.bounded = bool((np.isfinite(joints.lower) | np.isfinite(joints.upper)).any())

    def local(self, state: Array, rows: Array) -> Pose:
        """Return the poses (rows, joints), in each parent's space, for the state of some rows."""
        rotations = self.base[rows]
        rotations[:, self.turning] = quat.multiply(rotations[:, self.turning], to_rotations(state[:, self.turning, :3]))
        return Pose(rotations, self.reference.positions[rows] + state[..., 3:] * self.length)

    def clamp(self, state: Array) -> Array:
        """Return a copy of the state within the joints' limits."""
        state = state.copy()
        if self.bounded:
            state[..., :3] = self.joints.clamp(state[..., :3])
        return state

    def walls(self, state: Array, downhill: Array) -> Array:
        """Return projections (frames, unknowns, unknowns) onto the directions in which a limit blocks the descent."""
        pull = np.zeros_like(state)
        pull[:, self.free] = downhill
        probe = state + 1e-6 * pull / np.maximum(np.abs(pull).max(-1, keepdims=True), 1e-30)
        blocked = (probe - self.clamp(probe))[:, self.free]
        swings = self.joints.elliptical[self.owner] & np.isin(self.slot, (0, 2))
        together = np.eye(len(self.owner), dtype=bool) | (
            np.outer(swings, swings) & (self.owner[:, None] == self.owner)
        )
        if swings.any():
            blocked = np.where(swings, (blocked != 0) * self._ellipse_normals(state), blocked)
        size = np.sqrt(blocked**2 @ together)
        normals = np.where(size > 1e-13, blocked / np.maximum(size, 1e-13), 0)
        return normals[:, :, None] * normals[:, None, :] * together

    def _ellipse_normals(self, state: Array) -> Array:
        """Return each unknown's part (frames, unknowns) of the outward normal of its joint's swing limit."""
        angles = state[:, self.free]
        lower, upper = (limit[self.owner, self.slot % 3] for limit in (self.joints.lower, self.joints.upper))
        radii = np.clip(np.where(angles < 0, -lower, upper), 1e-6, np.pi)
        return angles / np.sin(radii / 2) ** 2

    def _near_limits(self, angles: Array) -> Array:
        """Return the angles, with a whole turn added or taken where that brings a hinge nearer to its range."""
        hinge = (self.joints.locked.sum(1) == 2)[:, None] & ~self.joints.locked
        outside = np.abs(np.clip(angles, self.joints.lower, self.joints.upper) - angles)
        wound = angles - 2 * np.pi * np.sign(angles)
        closer = np.abs(np.clip(wound, self.joints.lower, self.joints.upper) - wound) < outside
        return np.where(hinge & closer, wound, angles)


class Posture:
    """Some frames of a linkage in one state, with lengths in chain lengths.

    A rate is a derivative by the unknowns. Each `*_rates` method multiplies it by `left` (frames, bones, n, 3) as it
    goes, which is far quicker than doing so afterwards, and returns (frames, bones, n, unknowns).
    """

    def __init__(self, linkage: Linkage, state: Array, rows: Array) -> None:
        self.linkage, self.state, self.rows = linkage, state, rows
        self._local = linkage.local(state, rows)
        self._world = forward(linkage.joints.parents, self._local)

    def local(self, bones: Array) -> Pose:
        return self._local.at(slice(None), self.linkage.numbers[bones])

    def world(self, bones: Array) -> Pose:
        return self._world.at(slice(None), self.linkage.numbers[bones])

    def points(self, bones: Array, offsets: Array | None = None) -> Array:
        """Return the bones' heads (frames, bones, 3), or the points at `offsets` (bones, 3) in their own spaces."""
        rotations, heads = self.world(bones)
        return (heads if offsets is None else heads + quat.rotate(rotations, offsets)) / self.linkage.length

    def point_rates(self, left: Array, bones: Array, points: Array) -> Array:
        """Return the rates of world points (frames, bones, 3) that the bones carry."""
        both = np.concatenate([left @ cross_matrix(-points), left], -1)
        return _times_shared(both, self._twists) * self.linkage.moves[self.linkage.numbers[bones], None]

    def turn_rates(self, left: Array, bones: Array) -> Array:
        """Return the rates of the bones' rotations in the world."""
        return _times_shared(left, self._twists[:, :3]) * self.linkage.moves[self.linkage.numbers[bones], None]

    def bend_rates(self, left: Array, bones: Array) -> Array:
        """Return the rates of the bones' rotations against their parents, about their own axes."""
        own = self.linkage.numbers[bones][:, None] == self.linkage.owner
        return _times_shared(left, np.ascontiguousarray(np.swapaxes(self._own_axes, 1, 2))) * own[:, None]

    @cached_property
    def _own_axes(self) -> Array:
        """Return the axis (frames, unknowns, 3) that each unknown turns its bone about, or zero for a slide."""
        linkage = self.linkage
        axes = np.zeros((len(self.rows), len(linkage.free), 6, 3))
        axes[:, linkage.turning, :3] = turning_axes(self.state[:, linkage.turning, :3])
        return axes[:, linkage.owner, linkage.slot]

    @cached_property
    def _twists(self) -> Array:
        """Return each unknown's spin and drift (frames, 6, unknowns): it moves a point p at spin x p + drift."""
        owner, slot = self.linkage.owner, self.linkage.slot
        spin = quat.rotate(self._world.rotations[:, owner], self._own_axes)
        drift = cross(self._world.positions[:, owner], spin) / self.linkage.length
        if (slides := slot >= 3).any():
            world, local = (pose.rotations[:, owner[slides]] for pose in (self._world, self._local))
            drift[:, slides] = quat.rotate(quat.multiply(world, quat.inverse(local)), np.eye(3)[slot[slides] - 3])
        return np.ascontiguousarray(np.swapaxes(np.concatenate([spin, drift], -1), 1, 2))


def _times_shared(left: Array, right: Array) -> Array:
    """Return each bone's matrix (frames, bones, n, m) times one matrix (frames, m, unknowns) for them all."""
    frames, bones, rows, columns = left.shape
    return (left.reshape(frames, bones * rows, columns) @ right).reshape(frames, bones, rows, right.shape[2])
