"""A noisy tracker's fit, solved again over time."""

from __future__ import annotations

import os
from dataclasses import replace

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, transform, unit
from ..motion.series import moving_mean
from ..posing.solve import solve
from ..posing.terms import over_time
from ..solvers.joints import Joints
from ..solvers.linkage import Linkage, Posture
from ..solvers.terms import Linear, Term
from .alignment import Aligned
from .faults.links import median
from .model import Model
from .recording import Recording
from .stages import segment_length

P = dict(tau=0, k=2.0, cauchy=3.0, aniso=1.0, it=4, pull=0.05, ang=0.1, unsure=1, wp=1.0, acc=0, fixed=1.0, own=0.0, mean=0.0)
_CHUNK, _OVERLAP = 1200, 60  # frames
_Y = np.eye(3)[1]


def with_unsure_points(recording: Recording) -> Recording:
    if recording.unsure is None or not P["unsure"]:
        return recording
    low = np.isfinite(recording.unsure[..., 3])
    points = np.where(low[..., None], recording.unsure[..., :3], recording.points)
    return replace(recording, points=points, confidence=np.where(low, recording.unsure[..., 3] + 0.02, recording.confidence))


def stabilized(aligned: Aligned, weights: Array, angles: Array, free: Array) -> tuple[Array, Aligned]:
    model, count = aligned.model, len(angles)
    root = aligned.root or Pose(quat.identity(count), np.zeros((count, 3)))
    size = segment_length(model.tree)
    seen = np.flatnonzero(weights.any(0) & (~model.fixed | (aligned.root is not None)))
    world = root.at(slice(None), None).carry(Pose(quat.IDENTITY, aligned.points)).positions
    whitening, frames = _noise(model, world / size, weights)
    rig = _Rig(model, free, aligned.root is not None)
    result, moved = angles.copy(), root.copy()
    for start in range(0, count, _CHUNK):
        rows = slice(max(start - _OVERLAP, 0), start + _CHUNK + _OVERLAP)
        linkage = Linkage(rig.joints, rig.pose(angles[rows], root.at(rows)), size)
        term = Tracked(rig.carriers[seen], rig.offsets[seen], world[rows][:, seen] / size, weights[rows][:, seen], whitening, frames)
        usual = np.median(angles, 0) * P["mean"] + model.seeds * (1 - P["mean"])
        state = solve(linkage, [term, Easy(usual[free], frames)], P["it"])
        kept = slice(start - rows.start, start - rows.start + _CHUNK)
        result[start : start + _CHUNK, free] = state[kept, 1:, 1][:, free]
        body = linkage.local(state, np.arange(len(state))).at(kept, 0)
        moved.rotations[start : start + _CHUNK] = body.rotations
        moved.positions[start : start + _CHUNK] = body.positions - quat.rotate(body.rotations, model.tree.rest[0])
    if aligned.root is None:
        return result, aligned
    points = quat.unrotate(moved.rotations[:, None], world - moved.positions[:, None])
    return result, Aligned(model, points, Pose(quat.continuous(moved.rotations), moved.positions))


def _noise(model: Model, points: Array, weights: Array) -> tuple[Array, float]:
    parents = model.tree.parents
    ends = np.flatnonzero((parents > 0) & weights.any(0) & weights.any(0)[parents])
    spans = points[:, ends] - points[:, parents[ends]]
    lengths = norm(spans)
    keep = median(lengths.T) > 0.6
    spans, lengths, ends = spans[:, keep], lengths[:, keep], ends[keep]
    errors = lengths - median(lengths.T)
    ok = np.isfinite(errors)
    u, e = unit(spans)[ok], np.abs(errors[ok])
    e = np.minimum(e, np.quantile(e, 0.95)) ** 2
    design = (u[:, :, None] * u[:, None]).reshape(-1, 9)
    ridge = 0.003 * len(e)
    cov = np.linalg.solve(design.T @ design + ridge * np.eye(9), design.T @ e + ridge * e.mean() * np.eye(3).ravel()).reshape(3, 3)
    values, vectors = np.linalg.eigh(cov)
    values = np.maximum(values, e.mean() / 4)
    values = e.mean() * (values / e.mean()) ** P["aniso"]
    whitening = (vectors / np.sqrt(values)).T
    ratios, radii = [], (1, 2, 3, 4, 6, 9, 13)
    spans, errors = np.nan_to_num(spans), np.nan_to_num(errors)
    for radius in radii:
        def band(v):
            s = moving_mean(v, radius // 2)
            return s[: -2 * radius] - 2 * s[radius:-radius] + s[2 * radius :]
        ratios.append(norm(band(spans)).mean() / np.abs(band(errors)).mean() / 2)
    frames = P["tau"] or float(np.interp(P["k"], np.maximum.accumulate(ratios), radii))
    P["log"] = (np.sqrt(values).round(3), np.abs(vectors[:, 2]).round(1), np.round(ratios, 1))
    return whitening, frames


class _Rig:
    """A model as joints: the body, then one for each hinge, which twists about its own Y."""

    def __init__(self, model: Model, free: Array, travels: bool) -> None:
        tree = model.tree
        parents, self.carriers = np.full(len(tree.owners) + 1, -1), np.zeros(len(tree.parents), int)
        for node, parent in enumerate(tree.parents):
            self.carriers[node] = self.carriers[max(parent, 0)]
            for joint in np.flatnonzero(tree.owners == node) + 1:
                parents[joint], self.carriers[node] = self.carriers[node], joint
        turns = np.vstack([quat.IDENTITY, quat.between(_Y, tree.axes)])
        pivots, above = tree.rest[np.r_[0, tree.owners]], np.maximum(parents, 0)
        self.rest = Pose(quat.relative(turns[above], turns), quat.unrotate(turns[above], pivots - pivots[above]))
        self.offsets = quat.unrotate(turns[self.carriers], tree.rest - pivots[self.carriers])
        self.origin = pivots[0]
        lower, upper, locked = np.full((len(parents), 3), -np.inf), np.full((len(parents), 3), np.inf), np.ones((len(parents), 3), bool)
        lower[1:, 1], upper[1:, 1], locked[1:, 1], locked[0] = tree.lower, tree.upper, ~free, not travels
        self.joints = Joints.tree(parents, rest=self.rest.rotations, lower=lower, upper=upper, locked=locked, sliding=(parents < 0) & travels)

    def pose(self, angles: Array, root: Pose) -> Pose:
        """Each joint in its parent's space (frames, joints)."""
        hinges = quat.multiply(self.rest.rotations[1:], quat.exp(angles[..., None] * _Y))
        positions = np.tile(self.rest.positions, (len(angles), 1, 1))
        positions[:, 0] = root.positions + quat.rotate(root.rotations, self.origin)
        return Pose(np.concatenate([root.rotations[:, None], hinges], 1), positions)


class Tracked(Term):
    def __init__(self, bones, offsets, points, scores, whitening, frames):
        self.bones, self.offsets, self.points, self.scores = bones, offsets, np.nan_to_num(points), scores ** P["wp"]
        self.whitening, self.frames = whitening, frames

    def linearise(self, posture: Posture) -> Linear:
        return self.parts(posture)[0]

    def parts(self, posture: Posture) -> list[Linear]:
        points = posture.points(self.bones, self.offsets)
        rates = posture.point_rates(np.broadcast_to(np.eye(3), (*points.shape, 3)), self.bones, points)
        errors = (points - self.points) @ self.whitening.T
        trust = self.scores / np.sqrt(1 + dot(errors, errors) / P["cauchy"] ** 2)
        near = Linear.of(errors * trust[..., None], (self.whitening @ rates) * trust[..., None, None])
        stiffness = self.frames**2 * np.abs(np.linalg.det(self.whitening)) ** (1 / 3) * np.ones(points.shape[:2])
        if P["acc"]:
            r = max(round(self.frames), 1)
            busy = norm(np.diff(moving_mean(moving_mean(points, r), r), 2, axis=0))
            busy = moving_mean(np.vstack([busy[:1], busy[:1], busy]), 2 * r)
            stiffness = stiffness * (2 / (1 + busy / busy.mean())) ** P["acc"]
        return [near, over_time(Linear.of(points, rates), np.arange(len(points)), 2, np.repeat(stiffness, 3, 1))]


class Easy(Term):
    def __init__(self, usual, frames):
        self.usual, self.frames, self.bones = usual, frames, np.zeros(0, int)

    def linearise(self, posture: Posture) -> Linear:
        linkage = posture.linkage
        hinges = linkage.owner > 0
        rates = np.broadcast_to(np.eye(len(hinges))[hinges], (len(posture.rows), hinges.sum(), len(hinges)))
        return Linear(posture.state[:, linkage.owner[hinges], 1] - self.usual, [rates])

    def parts(self, posture: Posture) -> list[Linear]:
        own = self.linearise(posture)
        return [Linear(own.error * P["pull"], [own.jacobians[0] * P["pull"]]), over_time(own, np.arange(len(own.error)), 2, P["ang"] * self.frames**2)]
