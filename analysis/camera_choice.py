"""Decide which kinds of camera motion a take has. Each is believed only if the body stands better once it is undone."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, unit
from ..motion.series import smoothstep
from .camera import CameraFit, Freedom
from .supports import Supports

_WINDOW, _OVERLAP = 16.0, 4.0  # seconds that are fitted at once, and that neighbouring fits share
_SHORTEST_MOVING = 3.0  # seconds: in less, a camera's motion cannot be told from the body's
_CLEAR_GAIN = 1.25  # times the support of the simpler fit
_LEAST_SUPPORT = 0.25  # with less, nothing stands still in either fit
_LEAST_SWING, _PLAIN_SWING = np.radians(3), np.radians(9)  # root mean square. A plain one needs no clear gain
_BETTER_BALANCE = 0.85  # times the imbalance
_STANDING = 0.7  # of support: what a swing must give a body whose hips seem fixed
_LEAST_TILT = np.radians(1)
_TILT_SIGNIFICANCE = 2.5  # standard errors
_SPANNING_DOUBT = np.radians(1.7)  # a tilt with a smaller standard error is known from contacts that span some ground
_SPANNING_GAIN = 0.06  # of support, that such a tilt must give at that doubt. A surer one needs less
_OVER_THE_FEET = np.radians(10)  # from over the nearest ankle or ball to over the middle of the feet
_HELD_LEAN = np.radians(10)  # the most that a body seems to lean by on average, once the floor is level
_AGREEING = 2.2  # the greatest ratio between two estimates of a tilt that agree
_ENOUGH = 0.4  # the share of the samples that a body must stand in, for its stance to show a tilt
_RAMP_LEAN = np.radians(6)  # a body that would lean by more than this on the levelled floor is on a ramp
_CLIMB = 0.1  # body sizes: a smaller change of the floor's height is no stair
_HIGH_CLIMB, _NEARLY = 0.4, 0.9  # body sizes, and a share of the support
_STIRRED = 0.015  # of stillness: a loss that is no chance
_STAIRS_GAIN = 0.08  # of support, that shows a stair. A high climb is less like drift, and needs less


class WindowedFit:
    """Fits of overlapping windows that fade into each other, so that the cost grows as the take's length does."""

    def __init__(self, supports: Supports, freedom: Freedom, turn: Array = quat.IDENTITY) -> None:
        """`turn` is a constant tilt that is known already."""
        self.supports, self.freedom, self.turn = supports, freedom, turn
        turned, seconds = supports.turned(turn), supports.times[-1]
        count = max(int(np.ceil((seconds - _OVERLAP) / (_WINDOW - _OVERLAP) - 0.2)), 1)
        self._cuts = np.linspace(_OVERLAP / 2, seconds - _OVERLAP / 2, count + 1)
        starts = np.searchsorted(supports.times, self._cuts[:-1] - _OVERLAP / 2)
        stops = np.searchsorted(supports.times, self._cuts[1:] + _OVERLAP / 2) + 1
        self.fits = [CameraFit(turned.part(slice(start, stop)), freedom) for start, stop in zip(starts, stops)]
        self.tilt_gain = 0.0  # of support, from that tilt
        self.may_climb = False  # whether a low step would explain the changes of height about as well
        self.support = float(np.mean([fit.support for fit in self.fits]))

    def carried(self, times: Array, points: Array) -> tuple[Array, Array]:
        """Return the turns (times, 4) at these times, and where the points (times, 3) go."""
        tilts, places, points = np.zeros_like(points), np.zeros_like(points), quat.rotate(self.turn, points)
        cuts = np.r_[-np.inf, self._cuts[1:-1], np.inf]
        for fit, start, stop in zip(self.fits, cuts, cuts[1:]):
            rows = slice(*np.searchsorted(times, [start - _OVERLAP / 2, stop + _OVERLAP / 2]))
            share = smoothstep(np.minimum(times[rows] - start, stop - times[rows]) / _OVERLAP + 0.5)[:, None]
            turns, shifts = fit.motion(times[rows])
            tilts[rows] += share * quat.log(turns)
            places[rows] += share * (quat.rotate(turns, points[rows]) + shifts)
        return quat.multiply(quat.exp(tilts), self.turn), places

    @property
    def imbalance(self) -> float:
        return float(np.mean([fit.imbalance for fit in self.fits]))

    def gains_on(self, simpler: WindowedFit) -> bool:
        """Return whether the body stands clearly better in this fit than in a simpler one."""
        return self.support > max(_CLEAR_GAIN * simpler.support, _LEAST_SUPPORT)


def likeliest_fit(supports: Supports, can_tilt: bool, fixed_hips: bool) -> WindowedFit:
    """Add a bob, a swing and a tilt to a level floor in turn, and keep each that the evidence bears out.

    Under `fixed_hips` the feet move as the hips should have, which is no camera's doing. But a body that stands still
    and swings about its hips looks the same, until the swing is undone.
    """
    best, long_enough = WindowedFit(supports, Freedom()), supports.times[-1] > _SHORTEST_MOVING
    can_move = long_enough and not fixed_hips
    if can_move and _CLEAR_GAIN * best.support < 1:
        bobbing = WindowedFit(supports, Freedom(bob=True))
        best = bobbing if bobbing.gains_on(best) else best
    if long_enough and can_tilt:
        swinging = _with_swing(best)
        best = swinging if can_move or swinging.support > _STANDING else best
    if can_tilt and not best.freedom.swing:
        best = _with_tilt(best)
    rises = best.carried(supports.times, supports.centre)[1] - quat.rotate(best.turn, supports.centre)
    climb = float(np.ptp(rises[:, 2]))
    return (_on_stairs(best, climb) or best) if can_move and climb > _CLIMB else best


def _with_swing(steady: WindowedFit) -> WindowedFit:
    supports = steady.supports
    swinging = WindowedFit(supports, Freedom(tilt=True, swing=True))
    if steady.freedom.bob and (both := WindowedFit(supports, replace(swinging.freedom, bob=True))).gains_on(swinging):
        swinging = both
    swing = norm(np.vstack([fit.tilts for fit in swinging.fits]).std(0))
    # A swing can also hide a tracker's errors at the feet, or a climb onto a seat, but it then mends no balance.
    if swing < _LEAST_SWING or swinging.imbalance > _BETTER_BALANCE * steady.imbalance:
        return steady
    plain = swing > _PLAIN_SWING and swinging.support > max(steady.support, _LEAST_SUPPORT)
    return swinging if plain or swinging.gains_on(steady) else steady


def _with_tilt(level: WindowedFit) -> WindowedFit:
    """Return a fit with a constant tilt if the evidence shows one, or else the level fit.

    A tilt shows where the contacts span some ground. Otherwise balance and the soles must agree on it.
    """
    free = WindowedFit(level.supports, replace(level.freedom, tilt=True))
    weights = np.array([fit.tilt_doubt for fit in free.fits]) ** -2.0
    tilt = np.average([fit.tilts[0] for fit in free.fits], 0, weights)
    axis, angle, doubt = unit(tilt), float(norm(tilt)), weights.max() ** -0.5
    on_a_ramp = -np.average([fit.lean for fit in free.fits], 0, weights) @ axis > max(_RAMP_LEAN, 0.7 * angle)
    if angle < max(_LEAST_TILT, _TILT_SIGNIFICANCE * doubt) or angle > _plumb(level.supports, axis) + _HELD_LEAN:
        return level
    if doubt > _SPANNING_DOUBT or free.support < level.support + _SPANNING_GAIN * (doubt / _SPANNING_DOUBT) ** 2:
        soles, overhang = _tilts_of_stance(free.fits, axis)
        if overhang <= 0 or not angle / _AGREEING < soles < angle * _AGREEING:
            return level
        angle = min((angle + soles) / 2, overhang + _OVER_THE_FEET)
    elif on_a_ramp:
        return level
    tilted = WindowedFit(level.supports, Freedom(), quat.exp(axis * angle))
    if level.freedom.bob and (bobbing := WindowedFit(level.supports, level.freedom, tilted.turn)).gains_on(tilted):
        tilted = bobbing
    tilted.tilt_gain = tilted.support - level.support
    return tilted


def _plumb(supports: Supports, axis: Array) -> float:
    """Return the angle about an axis that brings the centre of mass over the feet, on average while it is on them."""
    if supports.on_its_legs.mean() < _ENOUGH:
        return -np.inf
    levers = (supports.centre - supports.points[:, :-1].mean(1))[supports.on_its_legs]
    return float(quat.log(quat.between(levers.sum(0), np.eye(3)[2])) @ axis)


def _tilts_of_stance(fits: list[CameraFit], axis: Array) -> tuple[float, float]:
    """Return two angles about an axis, from the samples in which the body stands on all of its feet.

    One lays the soles flat. The other is the least that brings the centre of mass over any ankle or ball.
    """
    sums, shares = [], []
    for fit in fits:
        supports = fit.supports
        standing = (fit.contacts[:, :-1].min(1) > 0.2) & supports.on_its_legs
        ups = np.hstack([supports.soles.mean(1, keepdims=True), supports.centre[:, None] - supports.points[:, :-1]])
        sums.append(ups[standing].sum(0))
        shares.append(standing.mean())
    if np.mean(shares) < _ENOUGH:
        return 0.0, 0.0
    angles = quat.log(quat.between(np.sum(sums, 0), np.eye(3)[2])) @ axis
    return float(angles[0]), float(angles[1:].min())


def _on_stairs(one_floor: WindowedFit, climb: float) -> WindowedFit | None:
    """Return a fit in which each contact has its own height, if the body seems to climb, by `climb` body sizes."""
    supports, freedom = one_floor.supports, one_floor.freedom
    still = WindowedFit(supports, Freedom(one_floor=False))
    fit = WindowedFit(supports, replace(freedom, one_floor=False), one_floor.turn)
    moves = fit.gains_on(still)
    # A floor that bobs or swings can follow any stair, so it has to leave the feet clearly stiller than they were.
    could_follow = (freedom.swing and climb > _HIGH_CLIMB) or (freedom.bob and climb > _HIGH_CLIMB / 2)
    if could_follow and still.support > _NEARLY * one_floor.support:
        return fit if moves else still
    if freedom.bob and climb > _HIGH_CLIMB:  # no bob is so high, and it may be all that a camera did
        bobbing = WindowedFit(supports, Freedom(bob=True, one_floor=False))
        if bobbing.gains_on(still) and not one_floor.gains_on(bobbing):
            return bobbing
    gain = max(own.support - other.support for own, other in zip(fit.fits, one_floor.fits))
    # To flatten a step, the floor has to move under a standing foot. Taking out a drift leaves the feet as still.
    stirred = max(own.stillness - other.stillness for own, other in zip(fit.fits, one_floor.fits))
    if climb < _HIGH_CLIMB / 2 and stirred < _STIRRED:
        return None
    one_floor.may_climb = gain > _STAIRS_GAIN / 2
    if moves and one_floor.may_climb and (freedom.bob or freedom.swing):  # only the slow drift is in doubt
        return fit
    if gain < _STAIRS_GAIN * min(_HIGH_CLIMB / climb, 1) ** 2:
        return None
    return fit if moves else still
