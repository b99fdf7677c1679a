"""Other takes of the same rig, laid after the take under repair so that their windows can be examples too."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..common.wording import listing
from ..errors import BonesetterError
from ..motion import Pose, Skeleton, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, unit
from ..motion.mirror import mirrored, twin_bones
from ..motion.series import widen
from ..motion.take import forward

MOST_POSES = 4_000_000  # frames times bones in a library, before it is mirrored


@dataclass(frozen=True, eq=False)
class Example:
    take: Take
    bad: Array  # (frames, bones): what is not to be learned

    def misfit(self, skeleton: Skeleton) -> str:
        """Why this is not a take of that rig; empty if it is."""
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
        self.analysis, self._faults = analysis, analysis.pending.copy()
        self.examples = [_conformed(example, analysis) for example in examples]
        if sum(bad.size for _, bad in self.examples) > MOST_POSES:
            raise BonesetterError(f"The takes to learn from have over {MOST_POSES:,} bone poses (frames times bones).")

    def joined(self, rows: slice) -> tuple[TakeAnalysis, Array]:
        """The analysis with the library's poses after the take's, and the mask (frames, bones) of their bad ones.

        Of the take's own poses, only `rows` are up to date.
        """
        rows, source = slice(*rows.indices(len(self.analysis))), copy.copy(self.analysis)
        source.local, source.world, bad = self._laid_out
        for whole, own in zip((*source.local, *source.world), (*self.analysis.local, *self.analysis.world)):
            whole[rows] = own[rows]
        return source, bad

    @cached_property
    def _laid_out(self) -> tuple[Pose, Pose, Array]:
        analysis, skeleton, parts = self.analysis, self.analysis.skeleton, list(self.examples)
        twins = twin_bones(skeleton, analysis.anatomy, analysis.limbs)
        for local, bad in [*self.examples, (analysis.local, analysis.suspect | self._faults)]:
            if (image := mirrored(skeleton, analysis.anatomy, twins, local, analysis.ground.up)) is not None:
                parts.append((image, bad[:, twins]))
        for _, bad in parts:
            bad[0] = True  # so that no window lies across two takes
        local = Pose(*(_joined([own, *(part[index] for part, _ in parts)]) for index, own in enumerate(analysis.local)))
        return local, forward(skeleton.parents, local), np.concatenate([self._faults[:0], *(bad for _, bad in parts)])


def _conformed(example: Example, analysis: TakeAnalysis) -> tuple[Pose, Array]:
    """The example's poses and mask, with the take's bones, rate and size."""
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


def _joined(tracks: list[Array]) -> Array:
    """With each bone's frames together in memory."""
    return np.concatenate([track.swapaxes(0, 1) for track in tracks], 1).copy().swapaxes(0, 1)
