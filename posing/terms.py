"""Terms that reach across frames, and inequalities. An inequality's error is zero wherever it is met."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, dot, norm, unit
from ..motion.hinges import Hinge
from ..solvers.linkage import Posture
from ..solvers.terms import Linear, Term

FIRM = 300.0  # the weight of an inequality, against predictions that are weighted by standard deviations


def over_time(part: Linear, times: Array, order: int, weights: Array | float) -> Linear:
    """Return the speed (order 1) or acceleration (order 2) of an error, times `weights`.

    It covers the first frames of a problem, which lie at `times`.
    """
    count, spans = len(times), np.diff(times)
    factors = np.zeros((order + 1, count))
    if order == 1:
        factors[:, 1:] = 1 / spans, -1 / spans
    else:
        factors[:, 2:] = np.array([1 / spans[1:], -1 / spans[1:] - 1 / spans[:-1], 1 / spans[:-1]]) * 2
        factors[:, 2:] /= spans[1:] + spans[:-1]
    stencil = factors[..., None] * weights
    error = stencil[0] * part.error[:count]
    for lag in range(1, order + 1):
        error[lag:] += stencil[lag, lag:] * part.error[: max(count - lag, 0)]
    return Linear(error, part.jacobian[:count], stencil)


class Smoothly(Term):
    """Terms whose errors should be small and change slowly.

    An error's acceleration, times `seconds` squared, costs as much as the error itself.
    """

    def __init__(self, terms: Sequence[Term], times: Array, seconds: float) -> None:
        self.terms, self.times, self.seconds = terms, times, seconds
        self.bones = np.concatenate([term.bones for term in terms])

    def linearise(self, posture: Posture) -> Linear:
        parts = [term.linearise(posture) for term in self.terms]
        return Linear(np.hstack([part.error for part in parts]), np.hstack([part.jacobian for part in parts]))

    def parts(self, posture: Posture) -> list[Linear]:
        return [own := self.linearise(posture), over_time(own, self.times, 2, self.seconds**2)]


class Standing(Term):
    """Points that should not move from one frame to the next, such as the soles of feet that are down."""

    def __init__(self, bones: Array, offsets: Array, times: Array, firmness: Callable[[Array], Array]) -> None:
        """`firmness` is given the points (times, bones, 3), and returns their speeds' weights (times - 1, bones)."""
        self.bones, self.offsets, self.times, self.firmness = bones, offsets, times, firmness
        self.weights = np.zeros((len(times), len(bones)))

    def reweigh(self, posture: Posture) -> None:
        self.weights[1:] = self.firmness(posture.points(self.bones, self.offsets)[: len(self.times)])

    def linearise(self, posture: Posture) -> Linear:
        points = posture.points(self.bones, self.offsets)
        rates = posture.point_rates(np.broadcast_to(np.eye(3), (*points.shape, 3)), self.bones, points)
        return over_time(Linear.of(points, rates), self.times, 1, np.repeat(self.weights, 3, 1))


class Inequality(Term):
    """Values that may not fall below zero. A value is penalised while it does, and for one step afterwards.

    Without that extra step, one that slightly overshoots would be let go, and would cross the line again.
    """

    weight = FIRM
    _below: Array | bool = False
    _counted: Array

    @abstractmethod
    def values(self, posture: Posture) -> Array:
        """Return the values (frames, n) that may not be negative."""

    @abstractmethod
    def rates(self, posture: Posture, weights: Array) -> Array: ...

    def reweigh(self, posture: Posture) -> None:
        below = self.values(posture) < 0
        self._below, self._counted = below, below | self._below

    def linearise(self, posture: Posture) -> Linear:
        weights = self.weight * self._counted
        return Linear.of(weights * self.values(posture), self.rates(posture, weights))

    def parts(self, posture: Posture) -> list[Linear]:
        return [self.linearise(posture)] if self._counted.any() else []


class AboveFloor(Inequality):
    """Points that go no lower along `up` than their `levels` (bones,) or (frames, bones), in chain lengths."""

    def __init__(self, bones: Array, offsets: Array, up: Array, levels: Array, weight: float = FIRM) -> None:
        self.bones, self.offsets, self.up, self.levels, self.weight = bones, offsets, up, levels, weight

    def values(self, posture: Posture) -> Array:
        return posture.points(self.bones, self.offsets) @ self.up - self.levels

    def rates(self, posture: Posture, weights: Array) -> Array:
        points = posture.points(self.bones, self.offsets)
        return posture.point_rates(weights[..., None, None] * self.up, self.bones, points)


class Apart(Inequality):
    """Pairs of points that stay at least `gaps` (frames, pairs) apart along `normals` (frames, pairs, 3).

    `pairs` is (2, pairs) bones, and `offsets` (2, frames, pairs, 3) says where on them. Gaps are in chain lengths.
    """

    def __init__(self, pairs: Array, offsets: Array, normals: Array, gaps: Array) -> None:
        self.pairs, self.offsets, self.normals, self.gaps, self.bones = pairs, offsets, normals, gaps, pairs.ravel()

    def values(self, posture: Posture) -> Array:
        own, other = map(posture.points, self.pairs, self.offsets)
        return dot(own - other, self.normals) - self.gaps

    def rates(self, posture: Posture, weights: Array) -> Array:
        along = (self.normals * weights[..., None])[:, :, None]
        own, other = (
            posture.point_rates(along, bones, posture.points(bones, offsets))
            for bones, offsets in zip(self.pairs, self.offsets)
        )
        return own - other


class HingeStops(Inequality):
    """Knees and elbows that may bend no further backwards than they ever do in the take."""

    def __init__(self, hinges: Sequence[Hinge], tips: Array) -> None:
        """`tips` (bones, 3) says where each bone of the skeleton points."""
        self.joints = np.array([hinge.limb.joints for hinge in hinges]).T
        self.bones, axes = self.joints.ravel(), np.array([hinge.axis for hinge in hinges])
        stops = quat.exp(axes * np.array([hinge.straightest for hinge in hinges])[:, None])
        # In the upper bone's space: the lower bone's direction at its stop, and the side that it may swing to.
        self.straight = quat.rotate(stops, unit(tips[self.joints[0]]))
        self.inward = unit(cross(axes, self.straight))

    def values(self, posture: Posture) -> Array:
        facing, span = (
            posture.world(self.joints[0]).rotations,
            unit(posture.points(self.joints[2]) - posture.points(self.joints[1])),
        )
        folded = dot(span, quat.rotate(facing, self.straight)) < -0.85  # a little past flat is no fault
        return np.where(folded, 0, dot(span, quat.rotate(facing, self.inward)))

    def rates(self, posture: Posture, weights: Array) -> Array:
        upper, lower, end = self.joints
        middle, tip = posture.points(lower), posture.points(end)
        inward = quat.rotate(posture.world(upper).rotations, self.inward)
        along, span = (
            (inward * (weights / (norm(tip - middle) + 1e-9))[..., None])[:, :, None],
            (tip - middle)[:, :, None],
        )
        rates = posture.point_rates(along, end, tip) - posture.point_rates(along, lower, middle)
        return rates + posture.turn_rates(cross(along, span), upper)
