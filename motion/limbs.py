"""Arms and legs, and which of them mirror each other, from shape and motion alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from . import quaternions as quat
from .anatomy import Anatomy
from .arrays import norm, unit
from .series import ranked
from .take import Pose, Skeleton

_BRANCH = 0.3  # of the body's size: a shorter offshoot, such as a finger, does not end a limb
_SHORTEST_BONE = 0.12
_ALIKE = 0.25  # how much twins may differ in length


@dataclass(frozen=True)
class Limb:
    upper: int
    lower: int
    end: int  # the hand or foot
    path: tuple[int, ...]  # every bone from the trunk to the tip
    twin: int | None = None  # an index into the same list of limbs

    @property
    def joints(self) -> tuple[int, int, int]:
        return self.upper, self.lower, self.end


def find_limbs(skeleton: Skeleton, anatomy: Anatomy, local: Pose) -> list[Limb]:
    """Return the two-bone limbs and their twins, from finite poses (frames, bones)."""
    lengths = norm(anatomy.usual.positions)
    sample = local.rotations[:: max(1, len(local.rotations) // 128)]
    # A twist bone turns without pointing anywhere new, so it is no joint of the limb. A keyed knee may
    # hold still for most of a clip.
    pointing = quat.rotate(sample, unit(skeleton.tips))
    swings = anatomy.turns & (ranked(norm(pointing - ranked(pointing, 0.5)), 0.8) > 2e-3)
    limbs = []
    for path in _outer_paths(skeleton, anatomy):
        along = dict(zip(path, np.cumsum(lengths[list(path)])))
        joints = [bone for bone in path[:-1] if swings[bone]] + [path[-1]]
        triples = list(zip(joints, joints[1:], joints[2:]))
        shorter = [min(along[b] - along[a], along[c] - along[b]) for a, b, c in triples]
        if triples and max(shorter) > _SHORTEST_BONE * anatomy.size:
            # A collar bone can be as long as an upper arm: of two near equals, take the outer.
            upper, lower, end = triples[np.flatnonzero(np.array(shorter) > 0.85 * max(shorter))[-1]]
            limbs.append(Limb(upper, lower, end, path))

    def unlikeness(a: Limb, b: Limb) -> float:
        if len(a.path) != len(b.path) or skeleton.parents[a.path[0]] != skeleton.parents[b.path[0]]:
            return np.inf
        own, other = lengths[list(a.path)], lengths[list(b.path)]
        return float(np.abs(own - other).sum() / own.sum())

    for i, j in sorted(combinations(range(len(limbs)), 2), key=lambda pair: unlikeness(*(limbs[k] for k in pair))):
        if unlikeness(limbs[i], limbs[j]) < _ALIKE and limbs[i].twin is None and limbs[j].twin is None:
            twin = dict(zip(limbs[i].path, limbs[j].path))
            limbs[j] = Limb(twin[limbs[i].upper], twin[limbs[i].lower], twin[limbs[i].end], limbs[j].path, i)
            limbs[i] = replace(limbs[i], twin=j)
    return limbs


def _outer_paths(skeleton: Skeleton, anatomy: Anatomy) -> list[tuple[int, ...]]:
    """Return the unbranched paths that run out to a tip."""
    extent = anatomy.reach + norm(anatomy.usual.positions)
    alive = (skeleton.lineage & anatomy.turns).any(1)
    paths, waiting = [], [[int(hub)] for hub in np.unique(anatomy.hubs)]
    while waiting:
        path = waiting.pop(0)
        below = skeleton.children[path[-1]]
        branches = [child for child in below if extent[child] > _BRANCH * anatomy.size and alive[child]]
        if len(branches) > 1:
            waiting += [[child] for child in branches]
        elif branches or len(below) == 1:
            waiting.append([*path, (branches or below)[0]])
        else:
            paths.append(tuple(path))
    return paths
