"""What the animator says about a repair: poses that are right, joints that hold on to something, feet that are down."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analysis.contacts import Contact
from ..analysis.take_analysis import TakeAnalysis
from ..errors import BonesetterError
from ..finding.fault import Fault
from ..motion import Pose, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, total
from ..motion.series import smoothstep
from ..motion.take import FRAME_TOLERANCE


@dataclass(frozen=True)
class KeptPose:
    """These bones' own channels are right on this frame."""

    bones: tuple[str, ...]
    frame: float


@dataclass(frozen=True, eq=False)
class Hold:
    """A hand or foot stays on something, where the frames on both sides of the repair have it."""

    bone: str
    frames: Array  # (frames,), rising
    carrier: Pose  # (frames,): the thing, in the world

    def path(self, analysis: TakeAnalysis, gap: slice) -> Pose:
        """Return the bone's pose in the world, as (gap frames,)."""
        bone, frames = analysis.skeleton.joint(self.bone), analysis.take.frames

        def carrier(rows: slice | list[int]) -> Pose:
            return self.carrier.at(
                np.searchsorted(self.frames, frames[rows] - FRAME_TOLERANCE).clip(0, len(self.frames) - 1)
            )

        edges = [row for row in (gap.start - 1, gap.stop) if 0 <= row < len(analysis)] or [gap.start]
        (turn, place), own = carrier(edges), analysis.world.at(edges, bone)
        turns, places = quat.relative(turn, own.rotations), quat.unrotate(turn, own.positions - place)
        share = smoothstep(np.linspace(0, 1, gap.stop - gap.start + 2)[1:-1])
        grip = Pose(quat.slerp(turns[0], turns[-1], share), places[0] + np.outer(share, places[-1] - places[0]))
        return carrier(gap).carry(grip)


@dataclass(frozen=True)
class Guides:
    kept: Sequence[KeptPose] = ()
    holds: Sequence[Hold] = ()
    contacts: Sequence[Contact] = ()

    def marked(self, take: Take, fault: Fault, rows: slice) -> Array:
        """Return the poses that a fault's repair has to pass through, as (rows, bones)."""
        frames, names = take.frames[rows], take.skeleton.names
        mask, half = np.zeros((len(frames), len(names)), bool), np.diff(take.frames[:2]).sum() / 2 + FRAME_TOLERANCE
        for frame in fault.keep:
            if not frames[0] - half <= frame <= frames[-1] + half:
                raise BonesetterError(f"Frame {frame:g} is to be kept, but lies outside frames {fault.frames()}.")
        for kept in (*self.kept, *(KeptPose(fault.bones, frame) for frame in fault.keep)):
            if frames[0] - half <= kept.frame <= frames[-1] + half:
                known = take.skeleton.controls.bones if take.skeleton.controls else names
                bones = take.skeleton.indices(name for name in kept.bones if name in known)
                mask[np.abs(frames - kept.frame).argmin(), bones] = True
        if (lost := mask & ~np.isfinite(sum(map(total, take.local.at(rows))))).any():
            row, bone = np.argwhere(lost)[0]
            raise BonesetterError(f"Frame {frames[row]:g} is to be kept, but {names[bone]!r} has no values there.")
        return mask

    def contacts_in(self, analysis: TakeAnalysis, rows: slice) -> list[Contact]:
        first, last = analysis.take.frames[[rows.start, rows.stop - 1]]
        return [contact for contact in self.contacts if contact.first <= last and first <= contact.last]


NO_GUIDES = Guides()
