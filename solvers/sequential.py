"""Two hinges that meet in a point, aimed at a target in closed form.

Within bounds there are at most two exact answers; otherwise the best lies on one of the four edges of the bounds. All
six are worked out for every frame, and the path through them that misses least and jumps least is taken.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, dot, moving_mean, norm, perpendicular, reject, unit

LURCH = 0.7  # radians in one frame
_LURCH_COST = 0.25  # the miss that is worth it to avoid one
_JUMP_COST = 0.12  # the miss, as a share of the bone's length, that is worth a jump of one radian


def aim_hinges(axes: Array, bone: Array, targets: Array, lower: Array, upper: Array, seeds: Array) -> Array:
    """Angles (frames, 1 or 2) that point `bone` (frames, 3) along `targets` (frames, 3).

    `axes` is (frames, 1 or 2, 3), outermost first. Everything is as it stands with these angles at zero.
    """
    if axes.shape[1] == 1:  # the same, with an outer hinge that cannot turn
        padded = (np.r_[0.0, part] for part in (lower, upper, seeds))
        return aim_hinges(np.concatenate([perpendicular(axes), axes], 1), bone, targets, *padded)[:, 1:]
    bone, targets, first, last = unit(bone), unit(targets), axes[:, 0], axes[:, -1]

    def bounded(angles: Array, hinge: int) -> Array:
        middle = (
            np.clip(0.0, lower[hinge], upper[hinge])
            if np.isinf(upper[hinge] - lower[hinge])
            else (lower[hinge] + upper[hinge]) / 2
        )
        return np.clip((angles - middle + np.pi) % (2 * np.pi) + middle - np.pi, lower[hinge], upper[hinge])

    # The outer hinge cannot change how far the bone lies along it, so the inner one has to set that.
    across = reject(bone, last)
    x, y = dot(first, across), dot(first, cross(last, across))
    needed: Array = dot(first, targets) - dot(first, last) * dot(last, bone)
    spread = np.arccos(np.clip(needed / np.maximum(np.hypot(x, y), 1e-12), -1, 1))
    edges = np.clip([lower, upper], -np.pi, np.pi)[..., None] + np.zeros(len(bone))
    inner = np.vstack([bounded(np.arctan2(y, x) + np.array([[1], [-1]]) * spread, 1), edges[:, 1]])
    outer = np.vstack([bounded(_angle(first, _turned(last, inner, bone), targets), 0), edges[:, 0]])
    inner = np.vstack([inner, bounded(_angle(last, bone, _turned(first, -edges[:, 0], targets)), 1)])

    def choose(outer: Array, inner: Array, cost_of: Callable[[Array], Array]) -> Array:
        options = np.stack([outer.T, inner.T], -1)
        costs = norm(_turned(first, outer, _turned(last, inner, bone)) - targets).T + 1e-3 * np.abs(
            options - seeds
        ).sum(-1)
        choice = cheapest_path(costs, cost_of(np.abs(options[1:, None] - options[:-1, :, None])))
        return options[np.arange(len(options)), choice]

    angles = choose(outer, inner, lambda jumps: _JUMP_COST * jumps.sum(-1) ** 2)
    if not (np.abs(np.diff(angles, axis=0)) > LURCH).any():
        return angles
    # Where a limb is nearly straight the outer angle hardly matters, and noise throws it about. Steadier ones compete.
    steady = np.stack([moving_mean(angles[:, 0], radius) for radius in (1, 2, 4)])
    matching = bounded(_angle(last, bone, _turned(first, -steady, targets)), 1)
    outer, inner = np.vstack([angles[:, 0], steady]), np.vstack([angles[:, 1], matching])
    return choose(outer, inner, lambda jumps: _LURCH_COST * (jumps > LURCH).sum(-1))


def cheapest_path(costs: Array, changes: Array) -> Array:
    """(frames,): the options with the least sum of `costs` (frames, n) and `changes` (frames - 1, from, to).

    This is Viterbi's search, with neighbouring stretches joined in pairs so that no loop runs over the frames.
    """
    if len(costs) == 1:
        return costs.argmin(1)
    stretches, middles = changes + costs[1:, None], []
    while len(stretches) > 1:
        pairs = len(stretches) // 2
        through = stretches[0 : 2 * pairs : 2, :, None, :] + np.swapaxes(stretches[1 : 2 * pairs : 2], 1, 2)[:, None]
        middles.append(through.argmin(-1))
        joined = np.take_along_axis(through, middles[-1][..., None], -1)[..., 0]
        stretches = np.concatenate([joined, stretches[2 * pairs :]])
    total = stretches[0] + costs[0][:, None]
    path = np.array(np.unravel_index(total.argmin(), total.shape))
    for middle in reversed(middles):
        pairs_at = np.arange(len(middle))
        path = np.insert(path, pairs_at + 1, middle[pairs_at, path[pairs_at], path[pairs_at + 1]])
    return path


def _angle(axis: Array, source: Array, target: Array) -> Array:
    return np.arctan2(dot(cross(source, target), axis), dot(source, target) - dot(source, axis) * dot(target, axis))


def _turned(axis: Array, angles: Array, vectors: Array) -> Array:
    return quat.rotate(quat.exp(axis * angles[..., None]), vectors)
