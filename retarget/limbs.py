"""Find a skeleton's pairs of limbs, and the three joints of each, with or without motion.

Every choice of three joints along a limb gets a cost: the squares of how far its proportions are from the usual ones,
in standard deviations. A straight arm with twist bones has no bend to show its elbow, but only one choice leaves two
bones of about one length, a hand of a likely size, and the other joints spaced evenly on straight lines.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..motion.arrays import Array, cross, dot, norm, unit
from .names import hints_at, leftness
from .shape import Shape

_UNLIKE = 0.2  # the share by which twin limbs may differ in their proportions
_UNLIKE_IF_TRACKED = 0.5  # and in a skeleton that was measured from video, one side at a time
_SHORTEST = 0.12  # of the longest limb: anything shorter is a finger or an ear
_MOST_JOINTS = 14  # along a limb, among which its three are sought
_NAME = 2.5  # what a name that fits takes off the cost
# For each kind: the usual length beyond the last joint, the most before the first, and the least between the twins.
_PROPORTIONS = {"leg": (0.27, 0.2, 0.1), "arm": (0.33, 0.5, 0.35), "paw": (0.4, 0.7, 0.1)}


@dataclass(frozen=True, eq=False)
class LimbPair:
    paths: tuple[list[int], list[int]]  # the bones of each, from the trunk to the tip
    parent: int  # the bone of the trunk that both hang from
    length: float  # from the first joint to the tip


def find_pairs(shape: Shape) -> list[LimbPair]:
    """Return the pairs of like chains that hang from one bone, longest first. None lies within another."""
    pairs = _pairs_within(shape, _UNLIKE)
    return pairs if len(pairs) > 1 else max(pairs, _pairs_within(shape, _UNLIKE_IF_TRACKED), key=len)


def _pairs_within(shape: Shape, tolerance: float) -> list[LimbPair]:
    """Return the pairs of sibling chains whose shapes differ by less than `tolerance`, longest first."""
    pairs: list[LimbPair] = []
    taken = np.zeros(len(shape.skeleton), bool)
    for parent, children in enumerate(shape.skeleton.children):
        if taken[parent] or len(children) < 2:
            continue
        paths = [path for path in map(shape.longest_path, children) if len(path) >= 3 and shape.reach[path[0]] > 0]
        likely = sorted(combinations(paths[:40], 2), key=lambda two: _unlikeness(shape, *two))
        for own, other in likely:
            if _unlikeness(shape, own, other) < tolerance and not taken[[own[0], other[0]]].any():
                taken |= shape.skeleton.lineage[[own[0], other[0]]].any(0)
                pairs.append(LimbPair((own, other), parent, float(shape.reach[[own[0], other[0]]].min())))
    pairs.sort(key=lambda pair: -pair.length)
    return [pair for pair in pairs if pair.length > _SHORTEST * pairs[0].length]


def _unlikeness(shape: Shape, own: list[int], other: list[int]) -> float:
    """Return by what share two chains differ in their bones' lengths. A prop in one hand hardly counts."""
    shared = min(len(own), len(other))
    lengths = shape.lengths[[own[:shared], other[:shared]]]
    differing = np.abs(lengths[0] - lengths[1]).sum() / max(lengths.mean(0).sum(), 1e-30)
    reaches, counts = shape.reach[[own[0], other[0]]], shape.skeleton.lineage[[own[0], other[0]]].sum(1)
    unlikeness = float(differing + 0.3 * np.ptp(reaches) / reaches.max() + 0.2 * np.ptp(counts) / counts.max())
    sides = [leftness(shape.skeleton.names[bone] for bone in path) for path in (own, other)]
    return unlikeness / 2 if sides[0] * sides[1] < -0.5 else unlikeness


def choose_joints(shape: Shape, pair: LimbPair, kind: str, bend: Array | None = None) -> tuple[Array, float]:
    """Return the bones (2, 3) at the top, middle and end of each limb, and how much more the next best choice costs.

    `kind` is "leg", "arm" or "paw". `bend` (samples, 3) is the way that the middle joint should point, if it is known.
    """
    count = min(*map(len, pair.paths), _MOST_JOINTS)
    points = [shape.points(path, shape.samples)[:: max(len(shape.samples.positions) // 24, 1)] for path in pair.paths]
    widths = np.median(norm(points[0][:, :count] - points[1][:, :count]), 0)
    triples = np.array(list(combinations(range(count), 3)))
    costs = np.zeros(len(triples))
    for path, own in zip(pair.paths, points):
        costs += _proportion_costs(own, triples, widths, kind) + _skipping_costs(own[:, :count], triples)
        costs += _bone_costs(shape, path[:count], triples)
        if bend is not None:
            costs += _bend_costs(shape.samples.positions[:, path[:count]], triples, bend)
    best = triples[costs.argmin()]
    # Joints that lie in one place are no real alternatives.
    rivals = norm(points[0][0, triples] - points[0][0, best]).max(1) > 0.05 * pair.length
    margin = (costs[rivals].min(initial=np.inf) - costs.min()) / 2
    return np.array([np.array(path)[best] for path in pair.paths]), float(margin)


def _proportion_costs(points: Array, triples: Array, widths: Array, kind: str) -> Array:
    usual_end, most_before, least_width = _PROPORTIONS[kind]
    along = np.r_[0, np.cumsum(np.median(norm(np.diff(points, axis=1)), 0))]
    top, middle, end = along[triples.T]
    upper, lower = (np.maximum(length, 1e-6 * along[-1]) for length in (middle - top, end - middle))
    limb = upper + lower
    beyond = np.maximum((along[-1] - end) / limb, usual_end / 2)  # many files leave the last bone's length out
    costs = ((np.log(upper / lower) - 0.05) / (0.45 if kind == "paw" else 0.25)) ** 2
    costs += (np.log(beyond / usual_end) / 0.55) ** 2
    costs += (np.maximum(top / limb - most_before, 0) / 0.2) ** 2
    return costs + (3 * np.maximum(1 - widths[triples[:, 0]] / limb / least_width, 0)) ** 2


def _skipping_costs(points: Array, triples: Array) -> Array:
    """Return a cost for each triple of joints, which is low if those that it skips look like a twist bone's.

    Such a joint stays on the line between its neighbours, evenly spaced.
    """
    count = points.shape[1]
    table = np.zeros((count, count))
    for first, last in combinations(range(count), 2):
        if last - first > 1:
            span = points[:, last] - points[:, first]
            between = (points[:, first + 1 : last] - points[:, [first]]) / np.maximum(norm(span), 1e-30)[:, None, None]
            aside = norm(cross(between, unit(span)[:, None])).mean(0)
            shares = dot(between, unit(span)[:, None]).mean(0)
            uneven = np.abs(shares - np.arange(1, last - first) / (last - first))
            uneven *= np.minimum(shares, 1 - shares) > 0.02
            table[first, last] = (
                0.3 + np.minimum((aside / 0.025) ** 2, 12) + np.minimum((uneven / 0.06) ** 2, 3)
            ).sum()
    return table[triples[:, 0], triples[:, 1]] + table[triples[:, 1], triples[:, 2]]


def _bone_costs(shape: Shape, path: list[int], triples: Array) -> Array:
    """Return a cost for each triple of joints, from the bones' names and from where fingers branch off."""
    skeleton = shape.skeleton
    branches = np.array([sum(bool(skeleton.children[child]) for child in skeleton.children[bone]) for bone in path])
    costs = -2.0 * (branches[triples[:, 2]] > 1)
    passed = np.r_[0, np.cumsum(branches > 2)]
    costs += 4.0 * (passed[triples[:, 2]] - passed[triples[:, 0]])
    names = [skeleton.names[bone] for bone in path]
    twists = np.array([hints_at(name, "twist") for name in names])
    for column, meaning in enumerate(("upper", "lower", "end")):
        fits = np.array([hints_at(name, meaning) for name in names])
        costs += _NAME * np.where(twists, 1.0, -1.0 * fits)[triples[:, column]]
    return costs


def _bend_costs(points: Array, triples: Array, bend: Array) -> Array:
    """Return a cost for each triple whose middle joint points away from `bend`, which tells a knee from a hock."""
    top, middle, end = (points[:, column] for column in triples.T)
    pointing = dot(unit(middle - top) - unit(end - middle), bend[:, None]).mean(0)
    return np.clip(-30 * pointing, -3, 9)
