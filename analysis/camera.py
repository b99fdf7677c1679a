"""Undo what a camera adds to a take: one slow rigid motion of the whole body.

A point p goes to R(t) (p - pivot) + pivot + T(t), where the tilt R and the shift T are sums of slow cosines. They are
fitted by robust Gauss-Newton to three kinds of evidence: supports that are down lie on one level floor, they stand
still, and the push of the floor passes through the centre of mass. Which supports are down is estimated in turn.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, cross_matrix, norm
from ..motion.series import moving_mean, ranked
from .supports import GRAVITY, Supports

# Each kind of evidence has a usual error, and a time in seconds for which that error persists.
_HEIGHT_ERROR, _HEIGHT_TIME = 0.012, 0.2  # body sizes
_SPEED_ERROR, _SPEED_TIME = 0.05, 0.2  # body sizes a second
_LEAN_ERROR, _LEAN_TIME = np.radians(3.0), 1.0
# What is expected before any evidence, as standard deviations.
_TILT, _SWING, _LEAN_BIAS = np.radians(15), np.radians(20), np.radians(3)
_DRIFT, _BOB, _WANDER, _PIVOT, _SOLE = 0.06, 0.05, 0.008, 1.5, 0.03  # body sizes
_SWING_HZ, _DRIFT_HZ, _BOB_HZ = 0.13, 0.16, 0.7  # above these, each kind of motion dies away
_MARGIN = 3.0  # seconds that the cosines run on beyond each end, which leaves the ends free
_TOLERANCES = (5, 3.5, 2.5, 1.8, 1.3, 1, 1)  # round by round: how many times the final error a contact may have
_UP = np.eye(3)[2]


@dataclass(frozen=True)
class Freedom:
    """Which kinds of motion a fit may use. The height is always free to drift."""

    tilt: bool = False  # a constant one
    swing: bool = False  # a tilt that changes, with the sideways wander that goes with it
    bob: bool = False
    one_floor: bool = True  # whether all contacts are at one height, as they are not on stairs


class CameraFit:
    """The correction for a stretch of some seconds. Its cost grows as the cube of the length."""

    def __init__(self, supports: Supports, freedom: Freedom) -> None:
        self.supports, self.freedom = supports, freedom
        self._step = float(np.ptp(supports.times)) / (len(supports) - 1)
        self._span = float(np.ptp(supports.times)) + 2 * _MARGIN
        self._middle = supports.centre.mean(0)
        self._lay_out_unknowns()
        self._tilt_basis, self._tilt_rates = self._basis(supports.times, ("tilt_x", "tilt_y"))
        self._shift_basis, self._shift_rates = self._basis(supports.times, ("shift_x", "shift_y", "shift_z"))
        self._guess()
        self._carry()
        for tolerance in _TOLERANCES:
            self.contacts = self._contacts(tolerance, freedom.one_floor)
            self._improve(tolerance)
            self._carry()
            self._settle()
        self.contacts = self._contacts(1, freedom.one_floor)
        self.stillness = float(self._contacts(1, one_floor=False).max(1).mean())  # `support`, at any height
        if freedom.one_floor:
            self._put_lowest_point_at_zero()

    def motion(self, times: Array) -> tuple[Array, Array]:
        """Return the turns (times, 4) about the origin, and then the shifts (times, 3), that correct the take."""
        turns = quat.exp(self._basis(times, ("tilt_x", "tilt_y"))[0] @ self._values)
        shifts = self._basis(times, ("shift_x", "shift_y", "shift_z"))[0] @ self._values
        return turns, self._pivot + shifts - quat.rotate(turns, self._pivot)

    @property
    def tilts(self) -> Array:
        """(samples, 3): rotation vectors."""
        return self._tilt_basis @ self._values

    @property
    def tilt_doubt(self) -> float:
        """The standard error of the mean tilt along its own direction, in radians."""
        mean = self.tilts.mean(0)
        gradient = mean @ self._tilt_basis.mean(0) / (norm(mean) + 1e-12)
        return float(np.sqrt(gradient @ np.linalg.solve(self._normal, gradient)))

    @property
    def lean(self) -> Array:
        """(3,): the turn that would still be needed to balance the body, as it is when a ramp is made level."""
        x, y = self._values[self._places["lean"]]
        return np.array([y, -x, 0])

    @property
    def support(self) -> float:
        """The share of the time, from 0 to 1, in which the corrected body has a point at rest on the floor."""
        return float(self.contacts.max(1).mean())

    @property
    def imbalance(self) -> float:
        """How much the corrected body's lean changes over time: its mean deviation, in radians."""
        _, leans, weights = self._balance(np.inf)
        weights = weights[:, 0] + 1e-9
        return float(np.average(norm(leans - np.average(leans, 0, weights)), weights=weights))

    @property
    def _pivot(self) -> Array:
        return self._middle + self._values[self._places["pivot"]]

    def _lay_out_unknowns(self) -> None:
        """Give each group of unknowns its place in one vector, and each unknown its prior standard deviation."""
        freedom = self.freedom
        swing = self._spectrum(_SWING_HZ) if freedom.swing else np.zeros(0)
        tilt = np.r_[_TILT / 4 if freedom.swing else _TILT, _SWING * swing] if freedom.tilt else np.zeros(0)
        wander = np.r_[1e-6, _WANDER * swing]
        drift = (_DRIFT if freedom.one_floor else 1e-6) * self._spectrum(_DRIFT_HZ)
        if freedom.bob:
            bob = _BOB * self._spectrum(_BOB_HZ)
            if not freedom.one_floor:  # speeds alone cannot tell a slow drift from a climb
                bob[: len(drift)] = 1e-6
            drift = np.hypot(bob, np.pad(drift, (0, len(bob) - len(drift))))
        groups = {
            "tilt_x": tilt,
            "tilt_y": tilt,
            "shift_x": wander,
            "shift_y": wander,
            "shift_z": np.r_[1e4 if freedom.one_floor else 1e-6, drift],
            "pivot": np.full(3, _PIVOT),
            "soles": np.full(self.supports.points.shape[1], _SOLE),
            "lean": np.full(2, _LEAN_BIAS),
        }
        ends = np.cumsum([len(group) for group in groups.values()])
        self._places = {name: slice(end - len(group), end) for (name, group), end in zip(groups.items(), ends)}
        self._deviations = np.concatenate(list(groups.values()))
        self._values, self._expected = np.zeros(ends[-1]), np.zeros(ends[-1])

    def _spectrum(self, cutoff: float) -> Array:
        """Return the amplitudes of the cosines after the constant one, for a curve of unit size."""
        hertz = np.arange(1, max(round(3.2 * cutoff * self._span), 2)) / (2 * self._span)
        power = 1 / (1 + (hertz / cutoff) ** 8)
        return np.sqrt(2 * power / power.sum())

    def _basis(self, times: Array, axes: tuple[str, ...]) -> tuple[Array, Array]:
        """Return the matrices (times, 3, unknowns) that give a vector, and its rate of change, from the unknowns."""
        basis, rates = np.zeros((2, len(times), 3, len(self._values)))
        for axis, name in enumerate(axes):
            place = self._places[name]
            speeds = np.arange(place.stop - place.start) * np.pi / self._span
            phases = np.outer(times - self.supports.times[0] + _MARGIN, speeds)
            basis[:, axis, place], rates[:, axis, place] = np.cos(phases), -speeds * np.sin(phases)
        return basis, rates

    def _guess(self) -> None:
        """Start with the centre of mass over the feet, and the lowest point at a height of zero."""
        if self.freedom.tilt:
            levers = self.supports.centre - self.supports.points[:, :-1].mean(1)
            levers = moving_mean(levers * self.supports.on_its_legs[:, None], round(0.7 / self._step))
            weights = np.clip(levers[:, 2], 0, None) / (4 * _LEAN_ERROR)
            self._fit_curve(self._tilt_basis, quat.log(quat.between(levers, _UP)), weights)
        self._carry()
        heights = self.points[..., 2]
        above = heights - heights.min(1, keepdims=True)
        soles = np.r_[np.minimum(ranked(above[:, :-1], 0.25), 0.12), 0.03]
        self._values[self._places["soles"]] = self._expected[self._places["soles"]] = soles
        if self.freedom.one_floor:
            self._fit_curve(self._shift_basis[:, 2:], -(heights - soles).min(1)[:, None], self._grounded() / 0.08)

    def _fit_curve(self, basis: Array, targets: Array, weights: Array) -> None:
        rows = (basis * weights[:, None, None]).reshape(-1, len(self._values))
        normal = rows.T @ rows + np.diag(self._deviations**-2)
        self._values += np.linalg.solve(normal, rows.T @ (targets * weights[:, None]).ravel())

    def _carry(self) -> None:
        """Move the supports by the correction so far."""
        supports, values = self.supports, self._values
        self._turns = quat.to_matrix(quat.exp(self.tilts))
        rows_turned = self._turns.swapaxes(1, 2)
        origin = self._pivot + self._shift_basis @ values
        self._arms = (supports.points - self._pivot) @ rows_turned
        self.points = self._arms + origin[:, None]
        self._turned_velocities = supports.velocities @ rows_turned
        spin, slide = self._tilt_rates @ values, self._shift_rates @ values
        self.velocities = self._turned_velocities + cross(spin[:, None], self._arms) + slide[:, None]
        self._centre = ((supports.centre - self._pivot)[:, None] @ rows_turned)[:, 0] + origin
        self._acceleration = (supports.acceleration[:, None] @ rows_turned)[:, 0]
        self.heights = self.points[..., 2] - values[self._places["soles"]]

    def _grounded(self) -> Array:
        """Return (samples,) how likely it is that the floor bears the body. In free fall it does not."""
        falling = np.maximum(-self._acceleration[:, 2], 0) / GRAVITY
        return 1 / (1 + (falling / 0.55) ** 6)

    def _contacts(self, tolerance: float, one_floor: bool) -> Array:
        """Return how likely each support (samples, points) is to be down, from its height and its speed."""
        rise = self.heights - self.heights.min(1, keepdims=True)
        height = np.where(self.heights > 0, self.heights, self.heights / 3) / (2 * _HEIGHT_ERROR * tolerance)
        if not one_floor:
            height = np.zeros_like(height)
        sliding = norm(self.velocities[..., :2]) * 0.6
        speed = np.hypot(self.velocities[..., 2], sliding) / (3 * _SPEED_ERROR * tolerance**0.7)
        return self._grounded()[:, None] / (1 + height**2 + speed**2 + (rise / 0.08) ** 2) ** 2

    def _improve(self, tolerance: float) -> None:
        """Take one Gauss-Newton step."""
        sample, point = np.nonzero(self.contacts > 0.03 * self.contacts.max(1, keepdims=True))
        moves, speeds = self._jacobians(sample, point)
        rises = moves[:, 2]
        rises[np.arange(len(point)), self._places["soles"].start + point] -= 1
        contacts, velocities = self.contacts[sample, point], self.velocities[sample, point]
        firmness = contacts[:, None] / (1 + (velocities / (2 * _SPEED_ERROR * tolerance)) ** 2)
        terms = [
            (speeds, velocities, firmness / (_SPEED_ERROR**2 * _SPEED_TIME)),
            self._balance(tolerance),
        ]
        if self.freedom.one_floor:
            terms.append((rises, self.heights[sample, point], contacts / (_HEIGHT_ERROR**2 * _HEIGHT_TIME)))
        self._normal = np.diag(self._deviations**-2)
        gradient = (self._values - self._expected) * self._deviations**-2
        for jacobian, residuals, weights in terms:
            roots = np.sqrt(self._step * weights).ravel()
            rows = jacobian.reshape(len(roots), -1) * roots[:, None]
            self._normal += rows.T @ rows
            gradient += rows.T @ (residuals.ravel() * roots)
        self._values -= np.linalg.solve(self._normal, gradient)

    def _settle(self) -> None:
        """Put the contacts back on the floor. A step that moves both the tilt and the pivot leaves them off it."""
        if self.freedom.one_floor:
            height = np.average(self.heights, weights=self.contacts + 1e-12)
            self._values[self._places["shift_z"].start] -= height
            self.heights -= height

    def _put_lowest_point_at_zero(self) -> None:
        """Shift the fit so that the body's lowest point is usually at zero while the body stands."""
        turns, shifts = self.motion(self.supports.times)
        lowest = (quat.rotate(turns, self.supports.lowest) + shifts)[:, 2]
        order = np.argsort(lowest)
        borne = np.cumsum(self.contacts.max(1)[order])
        self._values[self._places["shift_z"].start] -= lowest[order[np.searchsorted(borne, borne[-1] / 2)]]

    def _jacobians(self, sample: Array, point: Array) -> tuple[Array, Array]:
        """Return how these supports' positions and velocities (supports, 3, unknowns) change with the unknowns."""
        levers, tilt, turns = cross_matrix(self._arms[sample, point]), self._tilt_basis[sample], self._turns[sample]
        moves = self._shift_basis[sample] - levers @ tilt
        moves[..., self._places["pivot"]] = np.eye(3) - turns
        speeds = self._shift_rates[sample] - levers @ self._tilt_rates[sample]
        speeds[..., self._places["pivot"]] = -cross_matrix(self._tilt_rates[sample] @ self._values) @ turns
        return moves, speeds

    def _balance(self, tolerance: float) -> tuple[Array, Array, Array]:
        """Return the Jacobian, the residuals (samples, 2) and the weights of the body's lean.

        The lean is the angle between the floor's push, which is the centre's acceleration less gravity, and the line
        from the supports to the centre. A step's pushes cancel only over time, so it is averaged over about a second.
        """
        feet = self.points[:, :-1].reshape(len(self.points), -1, 2, 3).mean(2)
        loads = self.contacts[:, :-1].reshape(len(feet), -1, 2).max(2) + 1e-9
        levers = self._centre - np.einsum("sf,sfi->si", loads, feet) / loads.sum(1)[:, None]
        push = self._acceleration / GRAVITY + _UP
        believed = self.supports.on_its_legs * (1 - self.contacts[:, -1]) * np.minimum(5 * loads.sum(1), 1)
        moments = levers * push[:, 2:] - push * levers[:, 2:]
        moments[:, 2] = norm(levers) * push[:, 2]
        radius = round(0.4 / self._step)
        means = moving_mean(moving_mean(moments * believed[:, None], radius), radius)
        leans = means[:, :2] / np.maximum(means[:, 2:], 0.05) - self._values[self._places["lean"]]
        jacobian = np.stack([self._tilt_basis[:, 1], -self._tilt_basis[:, 0]], 1)
        jacobian[..., self._places["lean"]] = -np.eye(2)
        weights = believed * np.clip(means[:, 2] / 0.5, 0, 1) / np.hypot(1, norm(leans) / (_LEAN_ERROR * tolerance))
        return jacobian, leans, np.repeat(weights[:, None], 2, 1) / (_LEAN_ERROR**2 * _LEAN_TIME)
