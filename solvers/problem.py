"""A tree of joints and its goals as bounded least squares."""

from __future__ import annotations

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, joined, norm, scaled, transform
from ..motion.take import Pose, forward, lineage
from .descent import LeastSquares, safe_share
from .goals import Goal, stack_goals
from .joints import Joints, to_angles, to_rotations, turning_axes

_SETTLED = 5e-3  # radians; the step after one this short is far shorter still
_CROSSING = cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)


class Problem(LeastSquares):
    """A state is (frames, joints, 6): three angles, then a slide in chain lengths."""

    def __init__(self, joints: Joints, reference: Pose, goals: list[Goal], length: float) -> None:
        frames, count = reference.rotations.shape[:2]
        self.joints, self.reference, self.length = joints, reference, length
        self.places, self.facings, self.bends = stack_goals(goals, frames, count)
        # A free joint is measured from the reference, where its angles are furthest from their singularity.
        self.still = all(part.strides[0] == 0 or frames == 1 for part in reference)  # one pose serves every frame
        rotations = reference.rotations[: 1 if self.still else None]
        base, start = np.where(joints.restricted[:, None], joints.rest, rotations), np.zeros((len(rotations), count, 6))
        if joints.restricted.any():
            start[..., :3] = joints.clamp(self._near_limits(to_angles(quat.relative(base, rotations))))
        self.base, self.start = np.broadcast_to(base, (frames, count, 4)), np.broadcast_to(start, (frames, count, 6))
        heaviest = max(np.abs(targets.weights).max(initial=0) for targets in (self.places, self.facings, self.bends))
        self.solved = 1e-14 * heaviest**2
        self.free = np.hstack([~joints.locked, np.repeat(joints.sliding[:, None], 3, 1)])
        self.owner, self.slot = np.nonzero(self.free)
        self.turning = np.flatnonzero(~joints.locked.all(1))
        moves = lineage(joints.parents)[self.owner].T
        by_goal = [moves[self.places.joints], moves[self.facings.joints], self.bends.joints[:, None] == self.owner]
        self.affected = np.repeat(np.vstack(by_goal), 3, 0).astype(float)  # (errors, unknowns)
        self.effort = np.hstack([1 / np.maximum(1 - joints.stiffness, 1e-3), np.ones((count, 3))])[self.free]
        self.bounded = bool((np.isfinite(joints.lower) | np.isfinite(joints.upper)).any())

    def _near_limits(self, angles: Array) -> Array:
        """The reference's angles, give or take the whole turn that brings a hinge nearest to its range."""
        hinge = (self.joints.locked.sum(1) == 2)[:, None] & ~self.joints.locked
        outside = np.abs(np.clip(angles, self.joints.lower, self.joints.upper) - angles)
        wound = angles - 2 * np.pi * np.sign(angles)
        closer = np.abs(np.clip(wound, self.joints.lower, self.joints.upper) - wound) < outside
        return np.where(hinge & closer, wound, angles)

    def local(self, state: Array, rows: Array) -> Pose:
        rotations = self.base[rows]
        rotations[:, self.turning] = quat.multiply(rotations[:, self.turning], to_rotations(state[:, self.turning, :3]))
        return Pose(rotations, self.reference.positions[rows] + state[..., 3:] * self.length)

    def errors(self, local: Pose, world: Pose, rows: Array) -> tuple[Array, Array, Array]:
        """Unweighted errors (frames, goals, 3) of the positions, the world rotations and the local rotations."""
        return (
            (world.positions[:, self.places.joints] - self.places.values[rows]) / self.length,
            quat.log(quat.relative(self.facings.values[rows], world.rotations[:, self.facings.joints])),
            quat.log(quat.relative(self.bends.values[rows], local.rotations[:, self.bends.joints])),
        )

    def misses(self, local: Pose, world: Pose, rows: Array) -> tuple[Array, Array]:
        """(frames,) each: the greatest distance from a goal in chain lengths, and the greatest angle."""
        place, facing, bend = (
            (norm(error) * targets.active[rows]).max(1, initial=0)
            for error, targets in zip(self.errors(local, world, rows), (self.places, self.facings, self.bends))
        )
        return place, np.maximum(facing, bend)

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

    def bound(self, state: Array) -> Array:
        return self.clamp(state.T).T

    def propose(self, state: Array, rows: Array, damping: Array) -> tuple[Array, Array]:
        residual, jacobian = self.linearise(state.T, rows)
        curvature = np.einsum("feu,feu->fu", jacobian, jacobian).max(1, initial=0) + 1e-12
        step = np.zeros_like(state.T)
        step[:, self.free] = self._step(state.T, residual, jacobian, damping * curvature)
        return np.einsum("fe,fe->f", residual, residual), step.T

    def relax(self, rows: Array, iterations: int) -> Array:
        """Undamped steps from the start, for goals that settle every unknown but differ greatly in weight.

        A step along a stiff, curved constraint raises the cost for a moment, so `descend` would refuse it and crawl.
        """
        state = self.clamp(self.start)
        for _ in range(iterations):
            step = self._step(state, *self.linearise(state, rows), np.full(len(rows), 1e-2))
            step *= safe_share(np.abs(step).max(1, initial=0))[:, None]
            state[:, self.free] += step
            state = self.clamp(state)
            if np.abs(step).max() < _SETTLED:
                break
        return state

    def _step(self, state: Array, residual: Array, jacobian: Array, damping: Array) -> Array:
        transposed = np.swapaxes(jacobian, 1, 2)
        downhill, normal = -(transposed @ residual[..., None]), transposed @ jacobian
        diagonal = np.arange(len(self.effort))
        normal[:, diagonal, diagonal] += damping[:, None] * self.effort
        if self.bounded:
            normal += self._walls(state, downhill[..., 0]) * (1e6 * normal.max((1, 2), initial=0))[:, None, None]
        return np.linalg.solve(normal, downhill)[..., 0]

    def _walls(self, state: Array, downhill: Array) -> Array:
        """(frames, unknowns, unknowns): the directions in which a bound stops the descent, for the step to avoid."""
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
