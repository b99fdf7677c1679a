"""Other takes of the same rig, laid after the take under repair so that their windows can be examples too."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..common.wording import listing
from ..errors import BonesetterError
from ..motion import Pose, Skeleton, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, unit
from ..motion.mirror import mirrored, twin_bones
from ..motion.series import runs, widen
from ..motion.take import forward

MOST_POSES = 4_000_000  # frames times bones in a library, before it is mirrored


@dataclass(frozen=True, eq=False)
class Example:
    take: Take
    bad: Array  # (frames, bones): what is not to be learned

    def misfit(self, skeleton: Skeleton) -> str:
        """Return why this is not a take of that rig, or nothing if it is."""
        own = self.take.skeleton
        if missing := [name for name in skeleton.names if name not in own.names]:
            return f"it has no {listing(missing, 3)}"
        order = np.array([own.names.index(name) for name in skeleton.names])
        if (np.r_[order, -1][skeleton.parents] != own.parents[order]).any():
            return "its bones have other parents"
        long = (norm(skeleton.tips) > 0.3 * norm(skeleton.tips).max()) & (skeleton.parents >= 0)
        if (dot(unit(skeleton.tips), unit(own.tips[order]))[long] < 0.8).any():
            return "its bones have other axes"
        return ""


class Library:
    """The examples, their mirror images and the take's own. The poses are laid out when a fill first asks for them."""

    def __init__(self, analysis: TakeAnalysis, examples: Sequence[Example]) -> None:
        self.analysis, self._faults = analysis, analysis.suspect | analysis.pending
        self.examples = [_conformed(example, analysis) for example in examples]
        if sum(bad.size for _, bad in self.examples) > MOST_POSES:
            raise BonesetterError(f"The takes to learn from have over {MOST_POSES:,} bone poses (frames times bones).")
        # With no other takes, the layout depends on the take alone, and its next repair can use it too.
        self._store = {} if examples else analysis.derived

    def joined(self, near: slice, bones: Array) -> tuple[TakeAnalysis, Array]:
        """Return the analysis with the library's poses after the take's, and a mask of the added rows to avoid.

        Those are where any of `bones` (a mask) is bad, and the take's own mirror image beyond the rows `near`.
        """
        analysis, source = self.analysis, copy.copy(self.analysis)
        if "library" not in self._store:
            self._store["library"] = _Poses.of(analysis, [local for local, _ in self.examples])
        layout: _Poses = self._store["library"]
        source.local, source.world = layout.local, layout.world
        layout.stale |= analysis.patched
        for rows in (slice(near.start + start, near.start + stop) for start, stop in runs(layout.stale[near])):
            for whole, own in zip((*source.local, *source.world), (*analysis.local, *analysis.world)):
                whole[rows] = own[rows]
        bad = [mask[:, bones].any(1) for _, mask in self.examples]
        masks = [*(mask for _, mask in self.examples), self._faults]
        for mask in (masks[index] for index in layout.mirrored):
            bad.append(mask[:, layout.twins[bones]].any(1))
            if mask is self._faults:
                bad[-1][: near.start] = bad[-1][near.stop :] = True
        for part in bad:
            part[0] = True  # so that no window lies across two takes
        return source, np.concatenate([np.zeros(0, bool), *bad])


@dataclass(eq=False)
class _Poses:
    local: Pose  # (frames, bones): the take, the examples, and then the mirror images
    world: Pose
    twins: Array  # (bones,)
    mirrored: list[int]  # which of the examples, and after them the take, have a mirror image
    stale: Array  # (the take's frames,): those that a repair may have changed

    @classmethod
    def of(cls, analysis: TakeAnalysis, examples: list[Pose]) -> _Poses:
        skeleton, anatomy = analysis.skeleton, analysis.anatomy
        twins = twin_bones(skeleton, anatomy, analysis.limbs)
        images = [
            mirrored(skeleton, anatomy, twins, each, analysis.stance.up) for each in (*examples, analysis.unrepaired)
        ]
        added = [*examples, *filter(None, images)]
        local, world = (
            Pose(*map(_joined, zip(*poses)))
            for poses in (
                [analysis.local, *added],
                [analysis.world, *(forward(skeleton.parents, each) for each in added)],
            )
        )
        return cls(local, world, twins, [index for index, image in enumerate(images) if image], analysis.patched.copy())


def _conformed(example: Example, analysis: TakeAnalysis) -> tuple[Pose, Array]:
    """Return the example's poses and mask, with the take's bones, rate and size."""
    if cause := example.misfit(analysis.skeleton):
        raise BonesetterError(f"A take to learn from is of another rig: {cause}.")
    take, own = example.take, TakeAnalysis(example.take)
    order = [take.skeleton.names.index(name) for name in analysis.skeleton.names]
    at = np.arange(0, len(take) - 0.999, take.rate / analysis.take.rate)
    low, share = at.astype(int), (at % 1)[:, None]
    first, second = (own.local.at(rows).at(slice(None), order) for rows in (low, np.minimum(low + 1, len(take) - 1)))
    positions = (first.positions + share[..., None] * (second.positions - first.positions)) * analysis.size / own.size
    bad = widen(example.bad | own.suspect, int(np.ceil(take.rate / analysis.take.rate)))[low][:, order]
    return Pose(quat.slerp(first.rotations, second.rotations, share), positions), bad


def _joined(tracks: Sequence[Array]) -> Array:
    """Return the tracks end to end, with each bone's frames together in memory."""
    whole = np.empty((tracks[0].shape[1], sum(map(len, tracks)), tracks[0].shape[2])).swapaxes(0, 1)
    return np.concatenate(tracks, out=whole)
