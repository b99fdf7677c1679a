"""A body as capsules: a line along each large bone, and a radius."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm
from ..motion.series import ranked

_SHORT = 0.03  # body sizes
_TRUNK, _UPPER, _LOWER, _END = 0.17, 0.07, 0.05, 0.025  # radii in limb lengths: thin, so that they fit inside any body
_INSIDE = 0.2  # the share of a bone's skin that may lie nearer to it than its radius


@dataclass(frozen=True, eq=False)
class Volumes:
    bones: Array  # (capsules,)
    spans: Array  # (capsules, 3): from the bone's head, in its own space
    radii: Array  # (capsules,)
    limbs: Array  # (capsules,): an index into the analysis's limbs, or -1 for the trunk
    stages: Array  # (capsules,): 0 on the upper bone of a limb, 1 on the lower, and 2 on the hand or foot

    @classmethod
    def of(cls, analysis: TakeAnalysis, skin: Mapping[int, Array]) -> Volumes:
        """Return the body's capsules. `skin` has some bones' mesh points (points, 3), each in its bone's space."""
        skeleton, limbs, size = analysis.skeleton, analysis.limbs, analysis.size
        lengths = norm(analysis.anatomy.usual.positions)
        reaches = [
            lengths[list(limb.path[limb.path.index(limb.upper) + 1 : limb.path.index(limb.end) + 1])].sum()
            for limb in limbs
        ]
        rows: list[tuple[Any, ...]] = []
        for number, (limb, reach) in enumerate(zip(limbs, reaches)):
            for bone in limb.path[limb.path.index(limb.upper) : limb.path.index(limb.end) + 1]:
                stage = int(bone >= limb.lower) + int(bone == limb.end)
                rows.append((bone, skeleton.tips[bone], reach * (_UPPER, _LOWER, _END)[stage], number, stage))
        in_limbs = skeleton.lineage[[limb.path[0] for limb in limbs]].any(0)
        trunk = np.flatnonzero(skeleton.lineage[analysis.body.hub] & ~in_limbs)
        for bone in trunk.tolist():
            # Past the last limb, as at a neck or a tail, the trunk is thinner.
            radius = _TRUNK * min(reaches) * (1 if skeleton.lineage[bone, in_limbs].any() else 0.6)
            below = [child for child in skeleton.children[bone] if child in trunk]
            span = (
                analysis.anatomy.usual.positions[max(below, key=analysis.anatomy.reach.__getitem__)]
                if below
                else skeleton.tips[bone] / 2
            )
            rows.append((bone, span, radius, -1, 0))
        rows = [row for row in rows if norm(row[1]) > _SHORT * size]
        rows = [(bone, span, _radius(skin.get(bone), span) or radius, *rest) for bone, span, radius, *rest in rows]
        return cls(*map(np.array, zip(*rows)))

    def pairs(self) -> Array:
        """Return the capsules (2, pairs) that may not overlap. A thigh or an upper arm may touch its neighbours."""
        own, other = np.indices((len(self.bones),) * 2).reshape(2, -1)
        apart = (self.stages[own] > 0) & (self.limbs[own] != self.limbs[other])
        return np.array([own, other])[:, apart & ((self.stages[other] == 0) | (own < other))]

    def nearest(self, world: Pose, pairs: Array) -> tuple[Array, Array]:
        """Return where each pair comes nearest: the shares (2, frames, pairs) along both, and the vector between."""
        heads, spans = world.positions[:, self.bones], quat.rotate(world.rotations[:, self.bones], self.spans)
        (a, b), apart = (spans[:, side] for side in pairs), heads[:, pairs[0]] - heads[:, pairs[1]]
        aa, ab, bb, ad, bd = dot(a, a), dot(a, b), dot(b, b), dot(a, apart), dot(b, apart)
        s = np.clip((ab * bd - bb * ad) / (aa * bb * (1 + 1e-9) - ab**2), 0, 1)
        t = np.clip((bd + s * ab) / bb, 0, 1)
        s = np.clip((t * ab - ad) / aa, 0, 1)
        return np.array([s, t]), apart + s[..., None] * a - t[..., None] * b


def _radius(points: Array | None, span: Array) -> float:
    """Return the radius of the thickest capsule that fits inside the skin, or 0 if there are too few points."""
    if points is None or len(points) < 8:
        return 0.0
    share = points @ span / dot(span, span)
    beside = (share > -0.1) & (share < 1.1)
    return float(ranked(norm(points - np.outer(share, span))[beside], _INSIDE)) if beside.sum() > 5 else 0.0
