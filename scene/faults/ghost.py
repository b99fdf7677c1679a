"""The motion as it was, for the overlay: a listed fault's, or the whole body's around a frame."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ...motion import Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from .. import layers
from ..armature.reading import Rig
from ..fcurves.animation import Animation
from ..rigs.body import is_control_rig
from ..rigs.reading import ControlRig
from ..stored import history
from ..stored.originals import unpack
from ..stored.records import MENDED, to_fault

BLOCK = 240  # frames of the whole take that are worked out at once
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
    fault, mended = to_fault(row), row.status in MENDED
    margin = max(round((fault.last - fault.first) / 4), 4)
    frames = np.arange(
        fault.first - margin, fault.last + margin + 1, max((fault.last - fault.first) // _MOST_FRAMES, 1)
    )
    if is_control_rig(armature):
        now = ControlRig(armature, None, frames=frames).take
        then = _as_it_was(armature, frames) if mended else now
    else:
        then, now = (Rig(armature, frames=frames, originals=unpack(text)[::-1]).take for text in (row.originals, ""))
    if not (named := now.skeleton.indices(fault.bones)):
        raise LookupError(fault.bones)
    below = np.flatnonzero(now.skeleton.lineage[named].any(0))
    before, after, chosen = _ends(then)[:, below], _ends(now)[:, below], np.searchsorted(below, named)
    if not mended:
        return Ghost(frames, before, before[:, chosen[0], 1], None)
    furthest = chosen[int(np.nan_to_num(norm(after - before)[:, chosen, 1]).sum(0).argmax())]
    return Ghost(frames, before, before[:, furthest, 1], after[:, furthest, 1])


def ghost_of_take(armature: Any, block: int) -> Ghost:
    """The whole body before any change, from frame `block * BLOCK`."""
    frames = np.arange(BLOCK) + float(block * BLOCK)
    take = _as_it_was(armature, frames)
    return Ghost(frames, _ends(take)[:, take.skeleton.parents >= 0], np.zeros((0, 3)), None)


def _as_it_was(armature: Any, frames: Array) -> Take:
    animation = Animation(armature)
    if is_control_rig(armature):
        with _showing_before(armature):
            return ControlRig(armature, None, frames=frames, as_it_is=True).take
    if animation.stack.layer is not None:
        return Rig(armature, frames=animation.to_action(frames), action=(animation.action, animation.slot)).take
    return Rig(armature, frames=frames, originals=history.every_original(armature)).take


@contextmanager
def _showing_before(armature: Any) -> Iterator[None]:
    was = layers.shows_before(armature)
    if Animation(armature).stack.layer is not None or history.every_original(armature):
        layers.show_before(armature)
    try:
        yield
    finally:
        layers.show_before(armature, was)
        bpy.context.view_layer.update()


def _ends(take: Take) -> Array:
    world = take.world()
    return np.stack([world.positions, world.positions + quat.rotate(world.rotations, take.skeleton.tips)], 2)
