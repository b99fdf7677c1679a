"""List the loops of an armature's take."""

from __future__ import annotations

from typing import Any

from ...clips import looping
from ...clips.looping import Cycle
from .storing import open_clip


def find_loops(armature: Any, frame_start: float | None = None, frame_end: float | None = None) -> list[Cycle]:
    """Return the take's best cycles, best first. Nothing is changed: `trim` to one, and then `close_loop`."""
    take = open_clip(armature)[1]
    first = take.frames[0] if frame_start is None else frame_start
    last = take.frames[-1] if frame_end is None else frame_end
    return looping.find_loops(take.part(take.rows(first, last)))
