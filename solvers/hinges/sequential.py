"""Two hinges that meet in a point, aimed at a target in closed form.

There are two exact answers. Each is brought within the bounds, with the other hinge making up for it as far as it can,
and the path through them that misses least and jumps least is taken. Frames are on the last axis here.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...motion.arrays import TINY, Array
from ...motion.series import moving_mean, widen
from ..tolerance import LURCH
from .paths import cheapest_path

_RADII = (1, 2, 4)  # frames over which an angle may be steadied
_LURCH_COST = 0.35  # the miss that is worth it to avoid one
_EXACT = 4e-6  # a squared miss that single precision cannot tell from none
_JUMP_COST = 0.12  # the miss, as a share of the bone's length, that is worth a jump of one radian


def aim_hinges(axes: Array, bone: Array, targets: Array, ranges: Array, joined: Array) -> Array:
    """Return the outer and inner angles (2, frames) that point `bone` (3, frames) along `targets` (3, frames).

    `axes` is (2, 3, frames). Everything is as it stands with both angles at zero. `ranges` (3, 2, frames) holds their
    lower bounds, upper bounds and usual values. `joined` (frames - 1,) is False where another path begins.
    """
    aim = _Aim(axes, bone, targets, ranges)
    outer = aim.best_outer(aim.bounded(aim.exact_inner(), 1))
    angles = aim.choose(outer, aim.best_inner(outer), lambda jumps: _JUMP_COST * (jumps[0] + jumps[1]) ** 2 * joined)
    lurching = (np.abs(np.diff(angles)) > LURCH).any(0) & joined
    if not lurching.any():
        return angles
    # Where a limb is nearly straight the outer angle hardly matters, and noise throws it about. Steadier ones compete.
    near = np.flatnonzero(widen(np.append(lurching, False), 2 * _RADII[-1]))
    aim = _Aim(*(part.take(near, -1) for part in (axes, bone, targets, ranges)))
    steady = aim.bounded(np.array([moving_mean(angles[0, near], radius) for radius in _RADII], angles.dtype), 0)
    stops = aim.ranges[:2, 1]  # a target behind the inner hinge is about as far from either of its bounds
    outer = np.vstack([angles[0, near], steady, aim.best_outer(stops)])
    inner = np.vstack([angles[1, near], aim.best_inner(steady), stops])
    cost = np.float32(_LURCH_COST) * (joined[near[:-1]] & (np.diff(near) == 1))
    angles[:, near] = aim.choose(outer, inner, lambda jumps: (jumps > LURCH).sum(0, np.float32) * cost)
    return angles


class _Aim:
    """The cosine between the bone and its target, as a function of the two angles.

    It is (along, cos outer, sin outer) @ terms @ (1, cos inner, sin inner).
    """

    def __init__(self, axes: Array, bone: Array, targets: Array, ranges: Array) -> None:
        (first, last), bone, targets = axes, _unit(bone), _unit(targets)
        self.along, fixed = (first * targets).sum(0), last * (last * bone).sum(0)
        parts = np.stack([fixed, bone - fixed, _cross(last, bone)])
        sides = np.stack([first, targets - first * self.along, _cross(targets, first)])
        self.terms, self.ranges = np.einsum("aif,bif->abf", sides, parts), ranges
        self.middle = (ranges[0] + ranges[1]) / 2

    def bounded(self, angles: Array, hinge: int) -> Array:
        """Return the angles within the bounds of the outer (0) or inner (1) hinge."""
        nearest = angles - np.rint((angles - self.middle[hinge]) / (2 * np.pi)) * (2 * np.pi)
        return np.minimum(np.maximum(nearest, self.ranges[0, hinge]), self.ranges[1, hinge])

    def exact_inner(self) -> Array:
        """Return the two inner angles (2, frames) that give the bone the target's angle from the outer axis."""
        fixed, x, y = self.terms[0]
        spread = np.arccos(np.clip((self.along - fixed) / np.maximum(np.sqrt(x * x + y * y), 1e-12), -1, 1))
        return np.arctan2(y, x) + np.stack([spread, -spread])

    def best_outer(self, inner: Array) -> Array:
        """Return the best outer angle for each inner one."""
        terms = self.terms[1:, :, None]
        x, y = terms[:, 0] + terms[:, 1] * np.cos(inner) + terms[:, 2] * np.sin(inner)
        return self.bounded(np.arctan2(y, x), 0)

    def best_inner(self, outer: Array) -> Array:
        """Return the best inner angle for each outer one."""
        _, x, y = self._inner_factors(outer)
        return self.bounded(np.arctan2(y, x), 1)

    def choose(self, outer: Array, inner: Array, cost_of: Callable[[Array], Array]) -> Array:
        """Return the angles (2, frames) of the path through options (options, frames) that misses and jumps least."""
        fixed, x, y = self._inner_factors(outer)
        miss = np.sqrt(np.maximum(2 - 2 * (fixed + x * np.cos(inner) + y * np.sin(inner)), _EXACT))
        options = np.stack([outer, inner])
        costs = miss + 1e-3 * np.abs(options - self.ranges[2][:, None]).sum(0)
        choice = cheapest_path(costs, cost_of(np.abs(options[:, None, :, 1:] - options[:, :, None, :-1])))
        return options[:, choice, np.arange(len(choice))]

    def _inner_factors(self, outer: Array) -> Array:
        """Return the factors of 1, cos inner and sin inner in the cosine, for given outer angles."""
        terms = self.terms[:, :, None]
        return terms[0] * self.along + terms[1] * np.cos(outer) + terms[2] * np.sin(outer)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.sqrt((vectors * vectors).sum(0)), TINY)


def _cross(a: Array, b: Array) -> Array:
    return a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]]
