"""Where a body is on the floor and which way it faces, and how to move it along the floor as a whole."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..motion import Pose, Skeleton, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, reject, unit
from ..motion.series import moving_mean
from ..motion.take import forward
from ..posing.easing import check_whole

_ON_FLOOR = 0.15  # body sizes: a bone that stays this low, under a higher one, is a root bone and not the hips
_LIMB = 0.2  # body sizes: the least reach of a leg
_STANDS = 0.3  # the least cosine between the hips' usual up and that of a rest pose that stands
_UPSIDE_DOWN_TIME = 0.3  # seconds on each side that give the heading while the hips are upside down


def gapless_analysis(take: Take) -> TakeAnalysis:
    """Return the analysis of a take, or raise an error if it has missing values."""
    analysis = TakeAnalysis(take)
    check_whole(analysis, slice(0, len(take)))
    return analysis


@dataclass(frozen=True, eq=False)
class FloorPath:
    """The hips as seen from above, in the world."""

    hips: int
    up: Array  # (3,)
    places: Array  # (frames, 3), at zero height
    headings: Array  # (frames,): radians about up from the way that the rest pose faces, with no jumps of a turn

    @classmethod
    def of(cls, analysis: TakeAnalysis, up: Array | None = None) -> FloorPath:
        up = analysis.up if up is None else up
        hips = _hips(analysis, up)
        rotations, positions = analysis.world.at(slice(None), hips)
        rest = analysis.skeleton.rest_in_world().rotations[hips]
        return cls(hips, up, reject(positions, up), _headings(rotations, rest, up, analysis.rate))

    def poses(self) -> Pose:
        """Return the path as level poses (frames,)."""
        return Pose(turns_about(self.up, self.headings), self.places)


def turns_about(up: Array, angles: Array | float) -> Array:
    """Return quaternions (..., 4) that turn by the angles (...) about up."""
    return quat.exp(np.multiply.outer(angles, up))


def inverted(pose: Pose) -> Pose:
    """Return the rigid motion that undoes this one."""
    return Pose(quat.inverse(pose.rotations), -quat.unrotate(pose.rotations, pose.positions))


def carriers_of(analysis: TakeAnalysis) -> list[int]:
    """Return the topmost bones that travel, or else the hips. Moving these moves all that is animated."""
    skeleton, anatomy = analysis.skeleton, analysis.anatomy
    active = anatomy.turns | anatomy.moves
    active[_body_top(analysis)] = True
    topmost = np.flatnonzero(active & (skeleton.lineage[active].sum(0) == 1))
    carriers = set()
    for bone in topmost.tolist():
        while skeleton.parents[bone] >= 0 and not (skeleton.can_move[bone] and skeleton.can_turn[bone]):
            bone = int(skeleton.parents[bone])
        carriers.add(bone)
    return [bone for bone in sorted(carriers) if skeleton.lineage[list(carriers), bone].sum() == 1]


def moved(skeleton: Skeleton, local: Pose, carriers: list[int], motion: Pose) -> Pose:
    """Return the poses (frames, bones) after a rigid motion in the world, which is one for all frames or (frames,)."""
    world = forward(skeleton.parents, local)
    result = local.copy()
    for bone in carriers:
        pose = motion.carry(world.at(slice(None), bone))
        if (parent := skeleton.parents[bone]) >= 0:
            pose = inverted(world.at(slice(None), parent)).carry(pose)
        result.rotations[:, bone], result.positions[:, bone] = pose
    return result


def _body_top(analysis: TakeAnalysis) -> int:
    """Return the bone that the whole body hangs from. That is above the hub if the hips and the legs keep still."""
    skeleton, hub = analysis.skeleton, analysis.body.hub
    limbs = (analysis.anatomy.reach > _LIMB * analysis.size) & (skeleton.lineage.sum(1) >= 3)
    beside = skeleton.parents[limbs & ~skeleton.lineage[:, hub]]
    return min([hub, *(bone for bone in beside.tolist() if bone >= 0 and skeleton.lineage[bone, hub])])


def _hips(analysis: TakeAnalysis, up: Array) -> int:
    """Return the bone at the centre of the largest body. A root bone that travels on the floor is passed over."""
    skeleton, reach, top = analysis.skeleton, analysis.anatomy.reach, _body_top(analysis)
    heights = analysis.world.positions @ up / analysis.size
    floor = heights[:, skeleton.lineage[top]].min(1)
    above = np.median(heights - floor[:, None], 0)
    bone = top
    while above[bone] < _ON_FLOOR and skeleton.children[bone]:
        children = skeleton.children[bone]
        bone = max(children, key=lambda child: (skeleton.lineage[child].sum(), reach[child]))
    is_trunk = above[bone] >= _ON_FLOOR and reach[bone] > 0.5 * reach[skeleton.children[top]].max(initial=0)
    is_level = np.ptp(heights[:, top]) < 1e-3
    return int(bone) if is_trunk and is_level else top


def _headings(rotations: Array, rest: Array, up: Array, rate: float) -> Array:
    """Return the twist (frames,) about up of a bone's rotations in the world, from its rest rotation."""
    usual_up = quat.rotate(rest, unit(quat.unrotate(rotations, up).mean(0)))
    if usual_up @ up < _STANDS:  # the rest pose lies along another axis, so it is stood up first
        axis = np.abs(usual_up).argmax()
        rest = quat.multiply(quat.between(np.eye(3)[axis] * np.sign(usual_up[axis]), up), rest)
    turns = quat.multiply(rotations, quat.inverse(rest))
    # As a complex number, the twist fades to zero when the bone is upside down and its heading means nothing.
    twist = (turns[:, 0] + 1j * (turns[:, 1:] @ up)) ** 2
    nearby = moving_mean(twist * np.abs(twist), round(_UPSIDE_DOWN_TIME * rate))
    return np.unwrap(np.angle(twist + nearby * (1 - np.abs(twist)) ** 4))
