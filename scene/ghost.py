"""A listed fault's motion before and after its repair, for the overlay."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from .armature.reading import Rig
from .stored.originals import unpack
from .stored.records import MENDED, to_fault

_MOST_FRAMES = 400


@dataclass(frozen=True, eq=False)
class Ghost:
    """In world space. NaN where the original had no values."""

    frames: Array  # (frames,)
    bones: Array  # (frames, bones, 2, 3): both ends of the bad bones and of those below, as they were
    path_before: Array  # (frames, 3): the end of one bone
    path_after: Array | None


def ghost_of(armature: Any, index: int) -> Ghost:
    row = armature.bonesetter.faults[index]
    fault = to_fault(row)
    margin = max(round((fault.last - fault.first) / 4), 4)
    frames = np.arange(
        fault.first - margin, fault.last + margin + 1, max((fault.last - fault.first) // _MOST_FRAMES, 1)
    )

    def ends(originals: str) -> tuple[Array, list[int]]:
        take = Rig(armature, frames=frames, originals=unpack(originals)[::-1]).take
        chosen, world = take.skeleton.indices(fault.bones), take.world()
        tips = world.positions + quat.rotate(world.rotations, take.skeleton.tips)
        below = np.flatnonzero(take.skeleton.lineage[chosen].any(0))
        return np.stack([world.positions, tips], 2)[:, below], np.searchsorted(below, chosen).tolist()

    before, chosen = ends(row.originals)
    if row.status not in MENDED:
        return Ghost(frames, before, before[:, chosen[0], 1], None)
    after, _ = ends("")
    furthest = chosen[int(np.nan_to_num(norm(after - before)[:, chosen, 1]).sum(0).argmax())]
    return Ghost(frames, before, before[:, furthest, 1], after[:, furthest, 1])
