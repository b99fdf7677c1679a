"""What a skeleton's shape and motion say about its parts, without bone names."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from . import quaternions as quat
from .arrays import Array, norm
from .series import ranked
from .take import Pose, Skeleton

_SAMPLES = 256  # frames that are enough to tell what is usual


@dataclass(frozen=True, eq=False)
class Anatomy:
    usual: Pose  # (bones,): the typical pose in the parent's space
    reach: Array  # (bones,): the longest path from a bone's head to a tip below it
    turns: Array  # (bones,): whether the rotation is animated for much of the take
    moves: Array  # (bones,): likewise for the position
    hubs: Array  # (bones,): the bone that carries each one's body, such as the hips
    size: float  # the longest way from the hips to a tip, in the take's units

    @classmethod
    def of(cls, skeleton: Skeleton, local: Pose) -> Anatomy:
        """Return the anatomy that finite poses (frames, bones) show."""
        sample = local.at(slice(None, None, max(1, len(local.rotations) // _SAMPLES)))
        usual = Pose(quat.mean(sample.rotations), ranked(sample.positions, 0.5))
        lengths, reach = norm(usual.positions), np.zeros(len(skeleton))
        for bone in reversed(range(len(skeleton))):
            below = [lengths[child] + reach[child] for child in skeleton.children[bone]]
            reach[bone] = max(below) if below else norm(skeleton.tips[bone])
        # Comparing neighbouring samples keeps a fault from making a still bone look animated.
        earlier, later = sample.at(slice(None, -1)), sample.at(slice(1, None))
        turned = quat.angle(earlier.rotations, later.rotations) > 2e-5
        moved = norm(later.positions - earlier.positions) > 1e-5 * reach.max()
        often = 0.15 * max(np.count_nonzero((turned | moved).any(1)), len(turned) / 3)
        turns, moves = turned.sum(0) > often, moved.sum(0) > often
        hubs = _hubs(skeleton, turns, moves)
        return cls(usual, reach, turns, moves, hubs, float(reach[hubs].max()) or 1.0)


def _hubs(skeleton: Skeleton, turns: Array, moves: Array) -> Array:
    """Return the bone that carries each bone's body, below any root that is still or only holds it."""
    alive = (skeleton.lineage & (turns | moves)).any(1)
    hubs = np.arange(len(skeleton))
    for root in np.flatnonzero(skeleton.parents < 0):
        hub = int(root)
        while len(below := [child for child in skeleton.children[hub] if alive[child]]) == 1:
            if (turns[hub] or moves[hub]) and not moves[below[0]]:
                break
            hub = below[0]
        hubs[skeleton.lineage[root]] = hub
    return hubs
