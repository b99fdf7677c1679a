"""Where the floor is: an object that the user picked, or else a plane that may drift, fitted to what stands on it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion.arrays import Array, norm, perpendicular, reject
from ..motion.series import ranked
from ..motion.smoother import smoothest
from .take_analysis import TakeAnalysis

_RATE = 8.0  # samples a second
_STILL = 0.25  # body sizes a second: a point this fast is half believed to be down
_SCATTERS = (0.06, 0.03, 0.02, 0.012, 0.012)  # body sizes above the floor at which one is, round by round
_DRIFT_TIME, _TILT_TIME = 0.45, 1.2  # seconds in which the floor's height can change; slower while its tilt is sought
_FIRST_DOUBT = 0.004  # body sizes by which standing feet differ in height, until the fit shows it
_LEAN = np.radians(3.0)  # what a body may seem to lean by on a level floor
_CLIMB, _STEEP = 0.6, np.radians(15)  # body sizes, and radians
_NEARBY = 5.0  # seconds on each side of a gap that show where the floor is
_GIVE = 0.012  # body sizes by which a standing foot's lowest point comes and goes


@dataclass(frozen=True, eq=False)
class Floor:
    """Its height under a point p, on row r, is `slope @ (p - centre) + levels[r]`, on top of any floor object's."""

    slope: Array  # (3,), at right angles to up
    centre: Array  # (3,)
    levels: Array  # (frames,)
    flat: bool  # whether what stands does so on this one floor, as it does not on stairs
    climb: float  # body sizes from the lowest place that is stood on to the highest

    @classmethod
    def of(cls, analysis: TakeAnalysis) -> Floor:
        up, size, count = analysis.ground.up, analysis.size, len(analysis)
        step = max(min(round(analysis.rate / _RATE), count // 12), 1)
        rows = np.arange(0, count, step)
        places, heights, stillness, lean = _supports(analysis, rows)
        centre, across = places.mean((0, 1)), np.array([side := perpendicular(up), np.cross(up, side)])
        table = np.dstack([(places - centre) @ across.T, heights]) / size  # (samples, supports, 3): x, y and height
        prior = -across @ lean * max(1 - _LEAN / (float(norm(lean)) + 1e-12), 0) * (analysis.take.floor is None)

        def course(values: Array, trust: Array, seconds: float) -> Array:
            sums = trust.sum(1)[:, None]
            means = np.einsum("fs,fsi->fi", trust, values) / sums
            return smoothest(means[:, None], sums, (seconds * analysis.rate / step) ** 4 * sums.mean())

        trust = stillness / (1 + ((table[..., 2] - table[..., 2].min(1, keepdims=True)) / _SCATTERS[0]) ** 4)
        doubt = _FIRST_DOUBT
        for scatter in _SCATTERS:
            # What the drift cannot explain of the heights is explained by what it cannot of the places.
            left = table - course(table, trust, _TILT_TIME)
            moments = np.einsum("fs,fsi,fsj->ij", trust, table[..., :2], left) / trust.sum()
            # The less alike the heights are, and the closer together the places, the more the body's balance counts.
            balance = (doubt / _LEAN) ** 2
            slope = np.linalg.solve(moments[:, :2] + balance * np.eye(2), moments[:, 2] + balance * prior)
            level = table[..., 2:] - table[..., :2] @ slope[:, None]
            above = (level - (drift := course(level, trust, _DRIFT_TIME)))[..., 0]
            trust = stillness / (1 + (np.where(above > 0, above, above / 4) / scatter) ** 4) + 1e-6
            doubt = min(float(np.average(np.abs(above), weights=trust)) * 0.5, 2 * _FIRST_DOUBT)
        flat = np.average(np.abs(above) < 3 * _SCATTERS[-1], weights=stillness**2) > 0.5
        levels = np.interp(np.arange(count), rows, drift[:, 0, 0]) * size
        return cls(
            slope @ across, centre, levels, bool(flat), float(np.ptp(course(table[..., 2:], trust, _DRIFT_TIME)))
        )

    @property
    def tilt(self) -> float:
        """In radians."""
        return float(np.arctan(norm(self.slope)))

    @property
    def climbs(self) -> bool:
        """Whether the height changes by more than a tracker's drift and a camera's tilt would explain."""
        return self.climb > _CLIMB and (self.tilt > _STEEP or not self.flat)

    @property
    def drift(self) -> float:
        return float(ranked(self.levels, 0.97) - ranked(self.levels, 0.03))


def floor_under(analysis: TakeAnalysis, points: Array, rows: slice, floor: Floor | None = None) -> Array:
    """(rows, points): how low each of the points (rows, points, 3) may go along up. Minus infinity for any depth."""
    if analysis.take.floor is not None:
        return analysis.take.floor(points, analysis.ground.up, analysis.size)
    if not analysis.ground.legs or len(analysis) < 4 or not (floor := floor or Floor.of(analysis)).flat:
        return np.full(points.shape[:2], -np.inf)
    return (points - floor.centre) @ floor.slope + floor.levels[rows, None] - _GIVE * analysis.size


def floor_in_gap(analysis: TakeAnalysis, points: Array, gap: slice) -> Array:
    """As `floor_under`, from the good frames near a gap alone: a fill may go as low as they do."""
    if analysis.take.floor is not None:
        return floor_under(analysis, points, gap)
    reach, step = round(_NEARBY * analysis.rate), max(round(analysis.rate / _RATE), 1)
    near = np.r_[gap.start - 1 : max(gap.start - reach, -1) : -step, gap.stop : gap.stop + reach : step]
    near = near[near < len(analysis)]
    near = near[~(analysis.pending[near] | analysis.no_position[near] | analysis.no_rotation[near]).any(1)]
    if not analysis.ground.legs or len(near) < 2:
        return np.full(points.shape[:2], -np.inf)
    lowest = (analysis.body.points(analysis.world.at(near)) @ analysis.ground.up).min(1)
    level, stands = ranked(lowest, 0.05), ranked(lowest, 0.5) - ranked(lowest, 0.05) < 4 * _GIVE * analysis.size
    return np.full(points.shape[:2], level - 2 * _GIVE * analysis.size if stands else -np.inf)


def _supports(analysis: TakeAnalysis, rows: Array) -> tuple[Array, Array, Array, Array]:
    """The lowest point of each foot and of the body: places (rows, supports, 3), heights, and how still each is.

    Also the slope (3,) by which the centre of mass is beside them on average, as it cannot be on a level floor.
    """
    body, up, size, lag = analysis.body, analysis.ground.up, analysis.size, max(round(0.04 * analysis.rate), 1)
    before, points, after = (
        body.points(analysis.world.at(np.clip(rows + shift, 0, len(analysis) - 1))) for shift in (-lag, 0, lag)
    )
    heights = points @ up
    if analysis.take.floor is not None:
        heights = heights - np.where(np.isfinite(under := analysis.take.floor(points, up, size)), under, 0)
    feet = analysis.skeleton.lineage[[leg.end for leg in analysis.ground.legs]][:, body.bones]
    parts = [part for part in (*feet, np.ones(len(body.bones), bool)) if part.any()]
    lowest = np.column_stack([np.where(part, heights, np.inf).argmin(1) for part in parts])
    chosen = np.arange(len(rows))[:, None], lowest
    move = (after - before)[chosen] * analysis.rate / (2 * lag * size)
    # In place, or with its path lost, a standing foot still moves along the floor.
    speed = np.hypot(move @ up, 0.15 * norm(reject(move, up)))
    # At the top of a jump the feet are slow too, but they are falling.
    falling = -(body.centre(after + before - 2 * points) @ up) * (analysis.rate / lag) ** 2 / size
    stillness = 1 / (1 + (speed / _STILL) ** 4) / (1 + (np.maximum(falling, 0)[:, None] / 4) ** 4) + 1e-6
    standing = stillness / (1 + ((heights[chosen] - heights.min(1, keepdims=True)) / (0.12 * size)) ** 4)
    middles = np.stack([points[:, part].mean(1) for part in parts[:-1]] or [points[chosen][:, 0]], 1)
    weights = standing[:, : middles.shape[1]]
    span = np.einsum("fs,fsi->i", weights, body.centre(points)[:, None] - middles)
    return points[chosen], heights[chosen], stillness, reject(span, up) / max(span @ up, 0.3 * size * weights.sum())
