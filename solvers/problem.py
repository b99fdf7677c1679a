"""A tree of joints and its goals as bounded least squares."""

from __future__ import annotations

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, joined, norm, scaled, transform
from ..motion.take import Pose, forward, lineage
from .descent import LeastSquares
from .goals import Goal, stack_goals
from .joints import Joints, to_angles, to_rotations, turning_axes

_CROSSING = cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)


class Problem(LeastSquares):
    """A state is (frames, joints, 6): three angles, then a slide in chain lengths."""

    def __init__(self, joints: Joints, reference: Pose, goals: list[Goal], length: float) -> None:
        frames, count = reference.rotations.shape[:2]
        self.joints, self.reference, self.length = joints, reference, length
        self.places, self.facings, self.bends = stack_goals(goals, frames, count)
        # A free joint is measured from the reference, where its angles are furthest from their singularity.
        self.base = np.where(joints.restricted[:, None], joints.rest, reference.rotations)
        self.start = np.zeros((frames, count, 6))
        if joints.restricted.any():
            self.start[..., :3] = joints.clamp(self._angles_near_limits())
        self.free = np.hstack([~joints.locked, np.repeat(joints.sliding[:, None], 3, 1)])
        self.owner, self.slot = np.nonzero(self.free)
        self.turning = np.flatnonzero(~joints.locked.all(1))
        moves = lineage(joints.parents)[self.owner].T
        by_goal = [moves[self.places.joints], moves[self.facings.joints], self.bends.joints[:, None] == self.owner]
        self.affected = np.repeat(np.vstack(by_goal), 3, 0).astype(float)  # (errors, unknowns)
        self.effort = np.hstack([1 / np.maximum(1 - joints.stiffness, 1e-3), np.ones((count, 3))])[self.free]
        self.bounded = bool((np.isfinite(joints.lower) | np.isfinite(joints.upper)).any())

    def _angles_near_limits(self) -> Array:
        """The reference's angles, give or take the whole turn that brings a hinge nearest to its range."""
        angles = to_angles(quat.relative(self.base, self.reference.rotations))
        hinge = (self.joints.locked.sum(1) == 2)[:, None] & ~self.joints.locked
        outside = np.abs(np.clip(angles, self.joints.lower, self.joints.upper) - angles)
        wound = angles - 2 * np.pi * np.sign(angles)
        closer = np.abs(np.clip(wound, self.joints.lower, self.joints.upper) - wound) < outside
        return np.where(hinge & closer, wound, angles)

    def local(self, state: Array, rows: Array) -> Pose:
        rotations = self.base.take(rows, 0)
        rotations[:, self.turning] = quat.multiply(rotations[:, self.turning], to_rotations(state[:, self.turning, :3]))
        return Pose(rotations, self.reference.positions.take(rows, 0) + state[..., 3:] * self.length)

    def errors(self, local: Pose, world: Pose, rows: Array) -> tuple[Array, Array, Array]:
        """Unweighted errors (frames, goals, 3) of the positions, the world rotations and the local rotations."""
        return (
            (world.positions[:, self.places.joints] - self.places.values[rows]) / self.length,
            quat.log(quat.relative(self.facings.values[rows], world.rotations[:, self.facings.joints])),
            quat.log(quat.relative(self.bends.values[rows], local.rotations[:, self.bends.joints])),
        )

    def linearise(self, state: Array, rows: Array) -> tuple[Array, Array]:
        local = self.local(state, rows)
        world = forward(self.joints.parents, local)
        errors = self.errors(local, world, rows)
        turns = self.slot < 3
        own_axes = np.zeros((len(rows), len(self.joints.parents), 6, 3))
        own_axes[:, self.turning, :3] = turning_axes(state[:, self.turning, :3])
        own = own_axes[:, self.owner, self.slot]  # (frames, unknowns, 3), zero for a slide
        spin = quat.rotate(world.rotations[:, self.owner], own)

        # The velocity of a point p is spin x p + drift.
        drift = cross(world.positions[:, self.owner], spin) / self.length
        if not turns.all():
            sliders = self.owner[~turns]
            parent = quat.multiply(world.rotations[:, sliders], quat.inverse(local.rotations[:, sliders]))
            drift[:, ~turns] = quat.rotate(parent, np.eye(3)[self.slot[~turns] - 3])
        spin, drift, own = (np.ascontiguousarray(np.swapaxes(part, 1, 2)) for part in (spin, drift, own))
        lever = _cross_matrix(-world.positions[:, self.places.joints] / self.length)
        weights = [targets.weights.take(rows, 0) for targets in (self.places, self.facings, self.bends)]
        into_bone = quat.to_matrix(quat.inverse(world.rotations[:, self.facings.joints]))
        blocks = [
            _shared(weights[0] @ lever, spin) + _shared(weights[0], drift),
            _shared(weights[1] @ _log_rate(errors[1]) @ into_bone, spin),
            _shared(weights[2] @ _log_rate(errors[2]), own),
        ]
        residual = np.concatenate([transform(weight, error) for weight, error in zip(weights, errors)], 1)
        return residual.reshape(len(rows), len(self.affected)), np.concatenate(blocks, 1) * self.affected

    def clamp(self, state: Array) -> Array:
        state = state.copy()
        if self.bounded:
            state[..., :3] = self.joints.clamp(state[..., :3])
        return state

    def walls(self, state: Array, downhill: Array) -> Array:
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
        angles = state[:, self.free]
        lower, upper = (limit[self.owner, self.slot % 3] for limit in (self.joints.lower, self.joints.upper))
        radii = np.clip(np.where(angles < 0, -lower, upper), 1e-6, np.pi)
        return angles / np.sin(radii / 2) ** 2


def _shared(left: Array, right: Array) -> Array:
    """Each goal's matrix (frames, goals, 3, 3) times one matrix (frames, 3, n) for them all."""
    return left.reshape(len(left), 3 * left.shape[1], 3) @ right


def _cross_matrix(vectors: Array) -> Array:
    return (vectors.reshape(-1, 3) @ _CROSSING).reshape(*vectors.shape, 3)


def _log_rate(errors: Array) -> Array:
    """(..., 3, 3): how a rotation vector changes as the bone turns about its own axes."""
    half = np.maximum(norm(errors), 1e-4) / 2
    level = half / np.tan(half)
    along = scaled(errors, (1 - level) / (2 * half) ** 2)
    outer = joined(*(along[..., row] * errors[..., column] for row in range(3) for column in range(3)))
    outer[..., ::4] += level[..., None]
    return outer.reshape(*errors.shape, 3) + _cross_matrix(errors / 2)
