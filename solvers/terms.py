"""Every goal is a term: an error, its Jacobian, and a weight for each frame. These three look at one frame each."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, cross_matrix, joined, norm, scaled, transform
from .linkage import Posture


class Linear(NamedTuple):
    """A weighted error (frames, errors), and its Jacobian (frames, errors, unknowns) for the frame's own unknowns.

    With a `stencil` (lags, frames, errors or 1), the error is a difference over time: on frame t it is the sum of
    `stencil[lag, t]` times a value on frame t - lag, and the Jacobian is that value's. It may cover fewer frames.
    """

    error: Array
    jacobian: Array
    stencil: Array | None = None

    @classmethod
    def of(cls, error: Array, rates: Array) -> Linear:
        """Return an error (frames, ...) and its rates (frames, ..., unknowns) for the same frame, flattened."""
        count = int(np.prod(error.shape[1:]))
        return cls(error.reshape(len(error), count), rates.reshape(len(error), count, rates.shape[-1]))


class Term(ABC):
    """One cost in a least-squares solve. `linearise` returns its weighted error and Jacobian in a posture."""

    bones: Array  # those that the error looks at

    @abstractmethod
    def linearise(self, posture: Posture) -> Linear: ...

    def parts(self, posture: Posture) -> list[Linear]:
        """Return all the errors that the term adds to a solve over time."""
        return [self.linearise(posture)]

    def reweigh(self, posture: Posture) -> None:  # noqa: B027
        """Update any weights that depend on the motion. This is called before each step of a solve over time."""


@dataclass(frozen=True, eq=False)
class Targets(Term):
    """Goals of one kind, stacked so that they are evaluated together."""

    WIDTH: ClassVar[int] = 4
    bones: Array  # (goals,)
    values: Array  # (frames, goals, WIDTH)
    weights: Array  # (frames, goals, 3, 3)

    @classmethod
    def stack(cls, entries: Sequence[tuple[int, Array, Array | float]], frames: int) -> Self:
        """Return the term for a list of goals, each a bone with its values and weights as a `Goal` has them."""
        values, weights = np.empty((frames, len(entries), cls.WIDTH)), np.empty((frames, len(entries), 3, 3))
        for column, (_, value, weight) in enumerate(entries):
            values[:, column] = value
            weights[:, column] = weight if np.ndim(weight) == 3 else np.multiply.outer(weight, np.eye(3))
        # A goal that is NaN on some frames has no say there.
        absent = ~np.isfinite(values).all(-1)
        values[absent], weights[absent] = np.eye(cls.WIDTH)[0], 0
        return cls(np.array([bone for bone, _, _ in entries], int), values, weights)

    @cached_property
    def active(self) -> Array:
        return self.weights.any((-1, -2))

    @abstractmethod
    def errors(self, posture: Posture) -> Array:
        """Return the unweighted errors (frames, goals, 3)."""

    @abstractmethod
    def rates(self, posture: Posture, weights: Array, errors: Array) -> Array: ...

    def linearise(self, posture: Posture) -> Linear:
        errors, weights = self.errors(posture), self.weights.take(posture.rows, 0)
        return Linear.of(transform(weights, errors), self.rates(posture, weights, errors))

    def miss(self, posture: Posture) -> Array:
        """Return the greatest error (frames,) of any goal."""
        return (norm(self.errors(posture)) * self.active[posture.rows]).max(1, initial=0)


@dataclass(frozen=True, eq=False)
class Places(Targets):
    """Goals for points in the world: the bones' heads, or the points at `offsets` (goals, 3) in their own spaces."""

    WIDTH = 3
    offsets: Array | None = None

    def errors(self, posture: Posture) -> Array:
        return posture.points(self.bones, self.offsets) - self.values[posture.rows] / posture.linkage.length

    def rates(self, posture: Posture, weights: Array, errors: Array) -> Array:
        return posture.point_rates(weights, self.bones, errors + self.values[posture.rows] / posture.linkage.length)


class Facings(Targets):
    """Goals for rotations in the world."""

    def errors(self, posture: Posture) -> Array:
        return quat.log(quat.relative(self.values[posture.rows], posture.world(self.bones).rotations))

    def rates(self, posture: Posture, weights: Array, errors: Array) -> Array:
        into_bone = quat.to_matrix(quat.inverse(posture.world(self.bones).rotations))
        return posture.turn_rates(weights @ _log_rate(errors) @ into_bone, self.bones)


class Bends(Targets):
    """Goals for rotations in the parent's space."""

    def errors(self, posture: Posture) -> Array:
        return quat.log(quat.relative(self.values[posture.rows], posture.local(self.bones).rotations))

    def rates(self, posture: Posture, weights: Array, errors: Array) -> Array:
        return posture.bend_rates(weights @ _log_rate(errors), self.bones)


def _log_rate(errors: Array) -> Array:
    """Return the derivative (..., 3, 3) of a rotation vector as its bone turns about its own axes."""
    half = np.maximum(norm(errors), 1e-4) / 2
    level = half / np.tan(half)
    along = scaled(errors, (1 - level) / (2 * half) ** 2)
    outer = joined(*(along[..., row] * errors[..., column] for row in range(3) for column in range(3)))
    outer[..., ::4] += level[..., None]
    return outer.reshape(*errors.shape, 3) + cross_matrix(errors / 2)
