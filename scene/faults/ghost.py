"""The motion as it was, for the overlay: a listed fault's, or the whole body's around a frame."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from ...motion import Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...repair import Repair
from .. import layers
from ..armature.reading import Rig
from ..fcurves.animation import Animation
from ..rigs.body import is_control_rig
from ..rigs.reading import ControlRig
from ..stored import journal
from ..stored.rewinding import rewind_all, rewind_rows
from ..stored.rows import MENDED, to_fault
from ..stored.upgrading import upgrade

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
    """Return a row's bones as they were before its repair, over its frames and a few more."""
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
        upgrade(armature)
        originals = rewind_rows(Animation(armature), {row.uid})[0].originals() if mended and row.uid else []
        then, now = (Rig(armature, frames=frames, originals=keys).take for keys in (originals, []))
    return _compared(fault.bones, then, now if mended else None)


def ghost_of_repair(take: Take, repair: Repair) -> Ghost:
    """Return the ghost of a repair that has not been keyed. Its `bones` are as they would be."""
    rows = repair.patch.rows
    margin = max((rows.stop - rows.start) // 4, 4)
    near = slice(max(rows.start - margin, 0), rows.stop + margin)
    now = take.part(near)
    repaired = now.patched([repair.patch.shifted(-near.start)])
    ghost = _compared(repair.fault.bones, repaired, now)
    assert ghost.path_after is not None
    return replace(ghost, path_before=ghost.path_after, path_after=ghost.path_before)


def _compared(names: tuple[str, ...], unseen: Take, seen: Take | None) -> Ghost:
    """Return these bones of one take as a ghost, with the paths of the one that differs most from the other take."""
    if not (named := unseen.skeleton.indices(names)):
        raise LookupError(names)
    below = np.flatnonzero(unseen.skeleton.lineage[named].any(0))
    ghost, chosen = _ends(unseen)[:, below], np.searchsorted(below, named)
    if seen is None:
        return Ghost(unseen.frames, ghost, ghost[:, chosen[0], 1], None)
    shown = _ends(seen)[:, below]
    furthest = chosen[int(np.nan_to_num(norm(shown - ghost)[:, chosen, 1]).sum(0).argmax())]
    return Ghost(unseen.frames, ghost, ghost[:, furthest, 1], shown[:, furthest, 1])


def ghost_of_take(armature: Any, block: int) -> Ghost:
    """Return the whole body as it was before any change, from frame `block * BLOCK`."""
    frames = np.arange(BLOCK) + float(block * BLOCK)
    take = _as_it_was(armature, frames)
    return Ghost(frames, _ends(take)[:, take.skeleton.parents >= 0], np.zeros((0, 3)), None)


def _as_it_was(armature: Any, frames: Array) -> Take:
    upgrade(armature)
    animation = Animation(armature)
    if is_control_rig(armature):
        with _showing_before(armature):
            return ControlRig(armature, None, frames=frames, as_it_is=True).take
    if animation.stack.layer is not None:
        return Rig(armature, frames=animation.to_action(frames), action=(animation.action, animation.slot)).take
    return Rig(armature, frames=frames, originals=rewind_all(animation).originals()).take


@contextmanager
def _showing_before(armature: Any) -> Iterator[None]:
    was = layers.shows_before(armature)
    if Animation(armature).stack.layer is not None or journal.steps(Animation(armature)):
        layers.show_before(armature)
    try:
        yield
    finally:
        layers.show_before(armature, was)
        bpy.context.view_layer.update()


def _ends(take: Take) -> Array:
    """Return each bone's head and tail (frames, bones, 2, 3) in the world."""
    world = take.world()
    return np.stack([world.positions, world.positions + quat.rotate(world.rotations, take.skeleton.tips)], 2)
