"""Where the floor is: an object that the user picked, or else a plane that a camera may have tilted and moved."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.series import ranked
from .camera import Freedom
from .camera_choice import likeliest_fit
from .supports import Supports
from .take_analysis import TakeAnalysis
from .travel import has_fixed_hips

_NEARBY, _NEARBY_RATE = 5.0, 8.0  # seconds on each side of a gap that show where the floor is, and samples a second
_HANGING = np.radians(25)  # of imbalance: such a body is held up by something other than the floor
_GIVE = 0.012  # body sizes by which a standing foot's lowest point comes and goes


@dataclass(frozen=True, eq=False)
class Floor:
    """The rigid motion that makes the floor level and still at a height of zero, on top of any floor object's."""

    up: Array  # (3,)
    hubs: Array  # (frames, 3): where the body's hub is in the take
    places: Array  # (frames, 3): and where it belongs
    turns: Array  # (frames, 4): how the body is to be turned about it
    freedom: Freedom  # which kinds of motion were found
    tilt_gain: float  # how much better the feet stand without the constant tilt, from 0 to 1
    flat: bool  # whether the body mostly stands on this one floor, as it does not on stairs or in water
    standing: Array  # the rows, some a second, on which the body is on its legs

    @classmethod
    def of(cls, analysis: TakeAnalysis) -> Floor:
        """Fit the floor of a take that has legs."""
        supports, size = Supports.of(analysis), analysis.size
        fit = likeliest_fit(supports, can_tilt=analysis.take.floor is None, fixed_hips=has_fixed_hips(analysis))
        hubs = analysis.world.positions[:, analysis.body.hub]
        turns, places = fit.carried(
            np.arange(len(analysis)) / analysis.take.rate, quat.rotate(supports.turn, hubs) / size
        )
        lowest = fit.carried(supports.times, supports.lowest)[1][:, 2]
        flat = fit.freedom.one_floor and not fit.may_climb and ranked(np.abs(lowest), 0.4) < 3 * _GIVE
        flat = flat and fit.imbalance < _HANGING
        turns = quat.exp(quat.unrotate(supports.turn, quat.log(turns)))
        places = quat.unrotate(supports.turn, places) * size
        standing = supports.rows[supports.on_its_legs]
        return cls(analysis.stance.up, hubs, places, turns, fit.freedom, fit.tilt_gain, bool(flat), standing)

    def heights(self, points: Array, rows: slice) -> Array:
        """Return how far above the floor points (rows, points, 3) are."""
        normals = quat.unrotate(self.turns[rows], self.up)
        return np.einsum("rpi,ri->rp", points - self.hubs[rows, None], normals) + self.places[rows, None] @ self.up

    @property
    def levels(self) -> Array:
        """(frames,): the floor's height under the hub."""
        return (self.hubs - self.places) @ self.up

    @property
    def tilt(self) -> float:
        """The greatest, in radians."""
        return float(norm(quat.log(self.turns)).max())

    @property
    def drift(self) -> float:
        """How much the floor's height changes, apart from what a constant tilt does.

        It is measured under the feet if it can be, since the joints of a body that lies are well above the floor.
        """
        rows = self.standing if len(self.standing) else slice(None)
        levels = (quat.rotate(self.turns[0], self.hubs[rows]) - self.places[rows]) @ self.up
        return float(ranked(levels, 0.97) - ranked(levels, 0.03))


def floor_under(analysis: TakeAnalysis, points: Array, rows: slice, floor: Floor | None = None) -> Array:
    """Return how low (rows, points) each of the points (rows, points, 3) may go along up: minus infinity for any."""
    if analysis.take.floor is not None:
        return analysis.take.floor(points, analysis.stance.up, analysis.size)
    if not analysis.stance.legs or len(analysis) < 4 or not (floor := floor or Floor.of(analysis)).flat:
        return np.full(points.shape[:2], -np.inf)
    levels: Array = points @ floor.up - floor.heights(points, rows)
    return levels - _GIVE * analysis.size


def floor_in_gap(analysis: TakeAnalysis, points: Array, gap: slice) -> Array:
    """Return what `floor_under` does, from the good frames near a gap alone: a fill may go as low as they."""
    if analysis.take.floor is not None:
        return floor_under(analysis, points, gap)
    reach, step = round(_NEARBY * analysis.rate), max(round(analysis.rate / _NEARBY_RATE), 1)
    near = np.r_[gap.start - 1 : max(gap.start - reach, -1) : -step, gap.stop : gap.stop + reach : step]
    near = near[near < len(analysis)]
    near = near[~(analysis.pending[near] | analysis.no_position[near] | analysis.no_rotation[near]).any(1)]
    if not analysis.stance.legs or len(near) < 2:
        return np.full(points.shape[:2], -np.inf)
    lowest = (analysis.body.points(analysis.world.at(near)) @ analysis.stance.up).min(1)
    level, stands = ranked(lowest, 0.05), ranked(lowest, 0.5) - ranked(lowest, 0.05) < 4 * _GIVE * analysis.size
    return np.full(points.shape[:2], level - 2 * _GIVE * analysis.size if stands else -np.inf)
