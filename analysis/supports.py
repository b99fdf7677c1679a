"""The points that a body may stand on, and its centre of mass, sampled at a low rate."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.take import forward
from .take_analysis import TakeAnalysis
from .upright import rest_up, sole

GRAVITY = 7.5  # body sizes a second squared, as for an adult: a take has no unit to tell it by
_RATE = 10.0  # samples a second
_SPEED_SPAN, _ACCELERATION_SPAN = 0.05, 0.1  # seconds on each side of a sample
_LYING = 0.25  # body sizes: a centre of mass that is lower is not borne by the legs
_SEATED = 0.8  # of a leg's length: legs that are folded to less than this may have a seat under the hips


@dataclass(frozen=True, eq=False)
class Supports:
    """Lengths are in body sizes, in axes whose Z is up.

    The points are each leg's ankle and ball, and last whichever other point of the body is lowest.
    """

    turn: Array  # (4,): from the world's axes to these
    rows: Array  # (samples,): of the take
    times: Array  # (samples,), in seconds
    points: Array  # (samples, points, 3)
    velocities: Array  # (samples, points, 3)
    centre: Array  # (samples, 3): of mass
    acceleration: Array  # (samples, 3): of the centre
    lowest: Array  # (samples, 3): the lowest point of all, toes included
    soles: Array  # (samples, legs, 3): each sole's normal, going by the rest pose. Zero if that does not stand
    on_its_legs: Array  # (samples,): whether the body is neither seated nor lying

    @classmethod
    def of(cls, analysis: TakeAnalysis) -> Supports:
        """Sample a take that has legs. Heights are above its floor object, if it has one."""
        body, (up, legs), rate = analysis.body, (analysis.ground.up, analysis.ground.legs), analysis.take.rate
        rows = np.arange(0, len(analysis), max(min(round(rate / _RATE), len(analysis) // 12), 1))
        world = analysis.world.at(rows)
        every = body.points(world)
        in_feet = analysis.skeleton.lineage[[leg.end for leg in legs]].any(0)[body.bones]
        samples, other = np.arange(len(rows)), np.where(in_feet, np.inf, every @ up).argmin(1)

        def near(seconds: float, rate: float) -> tuple[Array, Array, float]:
            lag = max(min(round(seconds * rate), (len(analysis) - 1) // 2), 1)
            middle = np.clip(rows, lag, max(len(analysis) - 1 - lag, lag))
            return middle - lag, np.minimum(middle + lag, len(analysis) - 1), lag / rate

        def points_at(rows: Array) -> Array:
            world = analysis.world.at(rows)
            soles = [sole(analysis.skeleton, leg, world) for leg in legs]
            return np.concatenate([*soles, body.points(world)[samples, other, None]], 1)

        def centre_at(rows: Array) -> Array:
            return body.centre(analysis.world.positions[rows][:, body.bones])

        before, after, lag = near(_SPEED_SPAN, rate)
        velocities = (points_at(after) - points_at(before)) / (2 * lag)
        # Gravity is known only against the true rate, which an import often loses.
        before, after, lag = near(_ACCELERATION_SPAN, analysis.rate)
        acceleration = (centre_at(before) + centre_at(after) - 2 * centre_at((before + after) // 2)) / lag**2
        points = np.concatenate([points_at(rows), every[samples, (every @ up).argmin(1), None]], 1)
        if analysis.take.floor is not None:
            under = analysis.take.floor(points, up, analysis.size)
            points = points - np.where(np.isfinite(under), under, 0)[..., None] * up
        joints = world.positions[:, [leg.joints for leg in legs]]
        straightness = norm(joints[:, :, 2] - joints[:, :, 0]) / norm(np.diff(joints, axis=2)).sum(2)
        turn = quat.between(up, np.eye(3)[2])
        into = quat.to_matrix(turn).T / analysis.size
        vectors = (points[:, :-1], velocities, body.centre(every), acceleration, points[:, -1])
        soles = quat.rotate(world.rotations[:, [leg.end for leg in legs]], _up_in_each_foot(analysis)) * analysis.size
        raised = (body.centre(every) @ up - (every @ up).min(1)) / analysis.size > _LYING
        on_its_legs = raised & (straightness.max(1) > _SEATED)
        return cls(turn, rows, rows / rate, *(each @ into for each in (*vectors, soles)), on_its_legs)

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, samples: slice) -> Supports:
        """Return some of the samples."""
        return replace(self, **{name: value[samples] for name, value in vars(self).items() if name != "turn"})

    def turned(self, turn: Array) -> Supports:
        """Return the supports turned about the origin."""
        vectors = ("points", "velocities", "centre", "acceleration", "lowest", "soles")
        return replace(self, **{name: quat.rotate(turn, getattr(self, name)) for name in vectors})


def _up_in_each_foot(analysis: TakeAnalysis) -> Array:
    """Return (legs, 3) which way is up in each foot's own axes when it stands flat, going by the rest pose."""
    skeleton, legs = analysis.skeleton, analysis.ground.legs
    rest = forward(skeleton.parents, skeleton.rest.at(None)).at(0)
    return quat.unrotate(rest.rotations[[leg.end for leg in legs]], rest_up(rest, legs))
