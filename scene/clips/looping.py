"""Find the loops of an armature's take, list them for the panel, and keep one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...clips import looping
from ...clips.looping import Cycle
from ..fcurves.animation import Animation
from .storing import open_clip, store_clip


def find_loops(armature: Any) -> list[Cycle]:
    """Return the take's best cycles, best first. Nothing is changed."""
    return looping.find_loops(open_clip(armature)[1])


def use_loop(armature: Any, frame_start: float, frame_end: float, *, straight: bool = False) -> int:
    """Trim the take to these frames and close them into a loop. Return the number of frames that changed."""
    rig, take = open_clip(armature)
    loop = looping.as_loop(take, take.rows(frame_start, frame_end))
    return store_clip(rig, take, looping.straighten(loop) if straight else loop)


def list_loops(armature: Any, cycles: Iterable[Cycle]) -> None:
    """Save the cycles with the armature, in place of any that it lists, and choose the first."""
    record, action = armature.bonesetter.clip, Animation(armature).action
    record.loops.clear()
    for cycle in cycles:
        row = record.loops.add()
        row.action, row.first, row.last, row.mismatch = action, cycle.first, cycle.last, cycle.mismatch
    record.active_loop = 0


def listed_loops(armature: Any) -> list[Any]:
    """Return the listed loops, unless they are of another action."""
    loops = armature.bonesetter.clip.loops
    return list(loops) if len(loops) and loops[0].action == Animation(armature).action else []
