"""Bones that are turned by a constant amount all through a take, as a badly seated sensor leaves them.

A limb is suspected if it is nearly always in a pose that no body takes. Its twin says how the bone should sit.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..motion import Pose, roles
from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.limbs import Limb
from ..motion.mirror import mirrored, twin_bones
from ..motion.series import ranked
from ..motion.take import Skeleton, forward
from .pose_prior import pose_surprise
from .take_analysis import TakeAnalysis

_SAMPLES = 48
_CALMEST = 0.15  # the share of the frames in which a limb's pose may be plausible all the same
_IMPOSSIBLE = (11.0, 11.0, 18.0, 18.0)  # each leg's and arm's `pose_surprise`, above any that good capture holds
_PLAUSIBLE = 6.0
_LEAST_OFFSET = np.radians(35)
_JOINT_RANGE = np.radians([80, 80, 125, 125])  # how far from its rest pose a foot or a hand can usually be
_TWIN_RANGE = np.radians(45)  # a twin that is further than this from its own shows that the rest pose says nothing


@dataclass(frozen=True, eq=False)
class Offset:
    bone: int
    turn: Array  # (4,): the correction, about the bone's own axes
    keeps_children: bool  # whether the bones below it are turned rightly in the world, as with sensors of their own

    def apply_to(self, skeleton: Skeleton, rotations: Array) -> None:
        """Correct local rotations (frames, bones, 4) in place."""
        rotations[:, self.bone] = quat.multiply(rotations[:, self.bone], self.turn)
        if self.keeps_children:
            children = [child for child in skeleton.children[self.bone] if skeleton.can_turn[child]]
            rotations[:, children] = quat.relative(self.turn, rotations[:, children])


def find_offsets(analysis: TakeAnalysis) -> list[Offset]:
    """Return at most one offset for each limb of a biped."""
    if (biped := analysis.biped) is None:
        return []
    sample = analysis.local.at(slice(None, None, max(len(analysis) // _SAMPLES, 1)))
    tops = biped.bones[np.r_[roles.HIPS, roles.SHOULDERS]]
    limbs = [next(limb for limb in analysis.limbs if limb.upper == top) for top in tops]
    ends = [limb.end for limb in limbs]
    bends = quat.angle(analysis.skeleton.rest.rotations[ends], analysis.anatomy.usual.rotations[ends])
    surprises = _lasting_surprise(analysis, sample)
    found: list[Offset] = []
    for part, limb in enumerate(limbs):
        out_of_range = bends[part] > _JOINT_RANGE[part] and bends[part ^ 1] < _TWIN_RANGE
        if out_of_range or surprises[part] > _IMPOSSIBLE[part]:
            candidates = [each for each in _candidates(analysis, limb) if each.bone == limb.end or not out_of_range]
            plausible = (each for each in candidates if _lasting_surprise(analysis, sample, each)[part] < _PLAUSIBLE)
            found += islice(plausible, 1)
    return found


def _candidates(analysis: TakeAnalysis, limb: Limb) -> list[Offset]:
    """Return the offsets that make one of a limb's bones sit as its twin usually does, the most symmetric first."""
    skeleton, usual = analysis.skeleton, analysis.anatomy.usual
    twins = twin_bones(skeleton, analysis.anatomy, analysis.limbs)
    if (image := mirrored(skeleton, analysis.anatomy, twins, usual.at(None), analysis.stance.up)) is None:
        return []
    offsets = [
        Offset(bone, quat.relative(usual.rotations[bone], image.rotations[0, bone]), keeps_children)
        for bone in limb.joints
        if skeleton.can_turn[bone] and quat.angle(usual.rotations[bone], image.rotations[0, bone]) > _LEAST_OFFSET
        for keeps_children in ((False,) if bone == limb.end else (False, True))
    ]

    def asymmetry(offset: Offset) -> float:
        rotations = usual.rotations[None].copy()
        offset.apply_to(skeleton, rotations)
        return float(quat.angle(rotations, image.rotations)[0, list(limb.joints)].sum())

    return sorted(offsets, key=asymmetry)


def _lasting_surprise(analysis: TakeAnalysis, sample: Pose, offset: Offset | None = None) -> Array:
    """Return how unlikely each part's pose is (parts,) even at its most plausible, once the offset is corrected."""
    assert analysis.biped is not None
    sample = sample.copy()
    if offset is not None:
        offset.apply_to(analysis.skeleton, sample.rotations)
    world = forward(analysis.skeleton.parents, sample)
    return ranked(pose_surprise(analysis.biped, world, analysis.stance.up), _CALMEST)
