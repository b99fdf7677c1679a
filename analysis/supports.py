"""The points that a body may stand on, and its centre of mass, sampled at a low rate."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.series import moving_mean
from .jitter import JITTERY, jitter_of
from .take_analysis import TakeAnalysis
from .upright import rest_up, sole

GRAVITY = 7.5  # body sizes a second squared, as for an adult: a take has no unit to tell it by
_RATE = 10.0  # samples a second
_SPEED_SPAN, _ACCELERATION_SPAN = 0.05, 0.1  # seconds on each side of a sample
_STEADYING = 0.07  # seconds on each side that a trembling take is averaged over, twice
_LYING = 0.25  # body sizes: a centre of mass that is less high above the feet is not borne by the legs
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
    on_its_legs: Array  # (samples,): whether the body is not seated, lying or on its hands

    @classmethod
    def of(cls, analysis: TakeAnalysis) -> Supports:
        """Sample a take that has legs. Heights are above its floor object, if it has one."""
        body, up, legs = analysis.body, analysis.stance.up, analysis.stance.legs
        rate = analysis.take.rate
        rows = np.arange(0, len(analysis), max(min(round(rate / _RATE), len(analysis) // 12), 1))
        soles_of_legs = [sole(analysis.skeleton, leg, analysis.world) for leg in legs]
        paths = _steadied(analysis, np.concatenate([*soles_of_legs, body.points(analysis.world)], 1))
        feet, every = np.split(paths, [2 * len(legs)], 1)
        heights = every[rows] @ up
        in_feet = analysis.skeleton.lineage[[leg.end for leg in legs]].any(0)[body.bones]
        other = np.where(in_feet, np.inf, heights).argmin(1)

        def points_at(at: Array) -> Array:
            return np.concatenate([feet[at], every[at, other, None]], 1)

        before, after, lag = _around(rows, len(analysis), _SPEED_SPAN * rate)
        velocities = (points_at(after) - points_at(before)) * rate / (2 * lag)
        # Gravity is known only against the true rate, which an import often loses.
        before, after, lag = _around(rows, len(analysis), _ACCELERATION_SPAN * analysis.rate)
        centre = body.centre(every)
        acceleration = (centre[before] + centre[after] - 2 * centre[(before + after) // 2]) * (analysis.rate / lag) ** 2
        points = _above_floor_object(analysis, points_at(rows))
        lowest = _above_floor_object(analysis, every[rows, heights.argmin(1)])

        world = analysis.world.at(rows)
        joints = world.positions[:, [leg.joints for leg in legs]]
        straightness = norm(joints[:, :, 2] - joints[:, :, 0]) / norm(np.diff(joints, axis=2)).sum(2)
        raised = centre[rows] @ up - (feet[rows] @ up).min(1) > _LYING * analysis.size
        soles = quat.rotate(world.rotations[:, [leg.end for leg in legs]], _up_in_each_foot(analysis))
        turn = quat.between(up, np.eye(3)[2])

        def in_body_sizes(vectors: Array) -> Array:
            return quat.rotate(turn, vectors) / analysis.size

        return cls(
            turn=turn,
            rows=rows,
            times=rows / rate,
            points=in_body_sizes(points),
            velocities=in_body_sizes(velocities),
            centre=in_body_sizes(centre[rows]),
            acceleration=in_body_sizes(acceleration),
            lowest=in_body_sizes(lowest),
            soles=quat.rotate(turn, soles),
            on_its_legs=raised & (straightness.max(1) > _SEATED),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, samples: slice) -> Supports:
        """Return some of the samples."""
        return replace(self, **{name: value[samples] for name, value in vars(self).items() if name != "turn"})

    def turned(self, turn: Array) -> Supports:
        """Return the supports turned about the origin."""
        vectors = ("points", "velocities", "centre", "acceleration", "lowest", "soles")
        return replace(self, **{name: quat.rotate(turn, getattr(self, name)) for name in vectors})


def _steadied(analysis: TakeAnalysis, points: Array) -> Array:
    """Return points (frames, points, 3) without the jitter that would hide a standing foot, if the take has that."""
    if jitter_of(analysis) < JITTERY:
        return points
    radius = max(round(_STEADYING * analysis.take.rate), 1)
    return moving_mean(moving_mean(points, radius), radius)


def _around(rows: Array, count: int, span: float) -> tuple[Array, Array, int]:
    """Return the rows about `span` before and after each row, moved inwards at a take's ends, and their distance."""
    lag = max(min(round(span), (count - 1) // 2), 1)
    middle = np.clip(rows, lag, max(count - 1 - lag, lag))
    return middle - lag, np.minimum(middle + lag, count - 1), lag


def _above_floor_object(analysis: TakeAnalysis, points: Array) -> Array:
    """Return points (..., 3), lowered by the height of the take's floor object under each, if it has one."""
    if analysis.take.floor is None:
        return points
    under = analysis.take.floor(points, analysis.stance.up, analysis.size)
    return points - np.where(np.isfinite(under), under, 0)[..., None] * analysis.stance.up


def _up_in_each_foot(analysis: TakeAnalysis) -> Array:
    """Return (legs, 3) which way is up in each foot's own axes when it stands flat, going by the rest pose."""
    skeleton, legs = analysis.skeleton, analysis.stance.legs
    rest = skeleton.rest_in_world()
    return quat.unrotate(rest.rotations[[leg.end for leg in legs]], rest_up(rest, legs))
