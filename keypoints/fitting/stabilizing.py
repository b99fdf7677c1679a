"""A noisy tracker's points, fitted by the solve over time.

Filtering points stretches bones, and filtering angles shakes the hands. Here the body, with its constant lengths and
limits, follows each point as far as its score and its agreement with the rest allow, along paths that are smooth.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, dot, norm, unit
from ...motion.series import moving_mean
from ...posing.solve import solve
from ...posing.terms import over_time
from ...solvers.hinges.as_joints import HingeJoints
from ...solvers.linkage import Linkage, Posture
from ...solvers.terms import Linear, Term
from ..noise import Noise, bridged, noise_of
from ..recording import Recording
from .alignment import Aligned, align
from .sequential import segment_length, solve_sequential

_CHUNK, _OVERLAP = 1200, 60  # frames
_STEPS = 6
_WILD = 3.0  # times the noise: a point this far from the body counts for half
_DRAG = 0.45  # the cost of speed, against that of acceleration
_HABIT = 1.5  # the pull to an angle's usual value, from half its range away, against a point's miss of one noise
_EASE = 0.1  # the cost of an angle's acceleration, which settles twists that no point shows


def with_unsure_points(recording: Recording) -> Recording:
    """With the points that scored too low to count as seen. Weighted by those scores, they still beat a guess."""
    if recording.unsure is None:
        return recording
    scores = recording.unsure[..., 3]
    points = np.where(scores[..., None] > 0, recording.unsure[..., :3], recording.points)
    return replace(recording, points=points, confidence=np.where(scores > 0, scores, recording.confidence))


def stabilized(aligned: Aligned, weights: Array, free: Array) -> tuple[Array, Aligned] | None:
    """The angles (frames, dofs), and the points under the new root. None if too little shows of the noise.

    `weights` is (frames, model points), and `free` (dofs,) marks the angles that some point depends on.
    """
    model, count, size = aligned.model, len(weights), segment_length(aligned.model.tree)
    root = aligned.root or Pose(quat.identity(count), np.zeros((count, 3)))
    world = root.at(slice(None), None).carry(Pose(quat.IDENTITY, aligned.points)).positions
    up = unit(quat.rotate(root.rotations, np.eye(3)[2]).mean(0))
    if (noise := noise_of(world / size, model.tree.parents, up)) is None:
        return None
    # The solve needs a start that is near, and a frame-by-frame fit of noisy points flips about.
    blur = norm(_course(world / size, weights**2, replace(noise, size=np.inf)) - world / size)
    # No point may count as wild only because it is faster than the smoothing.
    noise = replace(noise, size=max(noise.size, float(np.nanquantile(blur, 0.9)) / _WILD))
    course = _course(world / size, weights**2, noise) * size
    start = align(model, course) if aligned.root and model.resizes else Aligned(model, _under(root, course), root)
    model, root = start.model, start.root or root
    angles = solve_sequential(model, start.points, np.isfinite(start.points[..., 0]) * 1.0)
    angles[:, ~free] = np.clip(0, model.tree.lower, model.tree.upper)[~free]

    travels, seen = aligned.root is not None, np.flatnonzero(weights.any(0) & (~model.fixed | bool(aligned.root)))
    rig = HingeJoints(model.tree, free, bool(np.ptp(root.rotations, axis=0).any()), travels)
    firmness = _HABIT * (2 / np.maximum(model.tree.upper - model.tree.lower, 0.2)) ** 2
    habit, solved, moved = _Habit(np.median(angles, 0)[free], firmness[free], noise), angles.copy(), root.copy()
    travel = (root.positions + quat.rotate(root.rotations, model.tree.rest[0])) / size
    for first in range(0, count, _CHUNK):
        rows = slice(max(first - _OVERLAP, 0), first + _CHUNK + _OVERLAP)
        linkage = Linkage(rig.joints, rig.pose(angles[rows], root.at(rows)), size)
        points, scores = np.nan_to_num(world[rows, seen]) / size, weights[rows, seen] ** 2
        tracked = _Tracked(rig.carriers[seen], rig.offsets[seen], points, scores, travel[rows], noise)
        state = solve(linkage, [tracked, habit], _STEPS)
        kept, into = slice(first - rows.start, first - rows.start + _CHUNK), slice(first, first + _CHUNK)
        solved[into] = state[kept, 1:, 1]
        moved.rotations[into], moved.positions[into] = rig.root(linkage.local(state, np.arange(len(state)))).at(kept)
    solved = np.clip(solved, model.tree.lower, model.tree.upper)
    if not travels:
        return solved, aligned
    return solved, Aligned(model, _under(moved, world), Pose(quat.continuous(moved.rotations), moved.positions))


@dataclass(frozen=True, eq=False)
class _Tracked(Term):
    """Points that stay near the tracker's, on paths that are the smoother the less they move."""

    bones: Array
    offsets: Array
    points: Array  # (frames, points, 3), in chain lengths
    scores: Array  # (frames, points)
    travel: Array  # (frames, 3): the body's own smooth path, which is not to be held back
    noise: Noise

    def linearise(self, posture: Posture) -> Linear:
        return self.parts(posture)[0]

    def parts(self, posture: Posture) -> list[Linear]:
        points, frames = posture.points(self.bones, self.offsets), self.noise.frames
        rates = posture.point_rates(np.broadcast_to(np.eye(3), (*points.shape, 3)), self.bones, points)
        loose, stiff = self.noise.stretch(-1), self.noise.stretch(4)
        errors = (points - self.points) @ loose
        trust = self.scores * np.sqrt(_trust(errors))
        near = Linear.of(errors * trust[..., None], loose @ rates * trust[..., None, None])

        radius = max(round(frames), 1)
        busy = norm(np.diff(_blurred(points, radius), 2, axis=0))
        busy = moving_mean(np.pad(busy, ((1, 1), (0, 0)), "edge"), 2 * radius)
        calm = np.repeat((2 / (1 + busy / (busy.mean() + 1e-30))) ** 1.5, 3, 1)
        paths, times = Linear.of((points - self.travel[:, None]) @ stiff, stiff @ rates), np.arange(len(points))
        return [near, over_time(paths, times, 1, _DRAG * frames * calm), over_time(paths, times, 2, frames**2 * calm)]


@dataclass(frozen=True, eq=False)
class _Habit(Term):
    """Angles that keep to their usual values where the points say little."""

    usual: Array  # (free hinges,)
    firmness: Array
    noise: Noise
    bones: Array = field(default_factory=lambda: np.zeros(0, int))

    def linearise(self, posture: Posture) -> Linear:
        owners = posture.linkage.owner
        rates = np.eye(len(owners))[owners > 0]
        errors = posture.state[:, owners[owners > 0], 1] - self.usual
        return Linear(errors, [np.broadcast_to(rates, (len(errors), *rates.shape))])

    def parts(self, posture: Posture) -> list[Linear]:
        own = self.linearise(posture)
        pull = Linear(own.error * self.firmness, [own.jacobians[0] * self.firmness[:, None]])
        return [pull, over_time(own, np.arange(len(own.error)), 2, _EASE * self.noise.frames**2)]


def _course(points: Array, scores: Array, noise: Noise) -> Array:
    """The points (frames, points, 3) blurred over time, without the wild ones."""
    radius, count = round(noise.frames), len(points)
    # Mirrored about its ends, a steady motion runs on, and so is not blurred short.
    padding = ((2 * radius, 2 * radius), (0, 0))
    points = np.pad(bridged(points), (*padding, (0, 0)), "reflect", reflect_type="odd")
    trust = scores = np.pad(scores, padding, "reflect")
    for _ in range(3):
        shares = trust[..., None] + 1e-6
        course = _blurred(points * shares, radius) / _blurred(shares, radius)
        trust = scores * _trust((points - course) @ noise.stretch(-1))
    return course[2 * radius : 2 * radius + count]


def _trust(errors: Array) -> Array:
    """The weights of a Cauchy loss, for errors (..., 3) in units of the noise."""
    return 1 / (1 + dot(errors, errors) / _WILD**2)


def _blurred(values: Array, radius: int) -> Array:
    return moving_mean(moving_mean(values, radius), radius)


def _under(root: Pose, points: Array) -> Array:
    return quat.unrotate(root.rotations[:, None], points - root.positions[:, None])
