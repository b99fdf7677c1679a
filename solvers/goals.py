"""What the iterative solver is asked for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..motion.arrays import Array
from .terms import Bends, Facings, Places


@dataclass(frozen=True, eq=False)
class Goal:
    """A wish for one joint: a position for its head, a rotation, or both. Each is one value or one per frame.

    A weight is a number, one number per frame, or a matrix (frames, 3, 3) that multiplies the error. A position's
    error is in lengths of the chain. A rotation's error is in radians, about the axes of the wanted rotation.
    """

    joint: int
    position: Array | None = None  # (3,) or (frames, 3), in the world
    rotation: Array | None = None  # (4,) or (frames, 4), in the world
    position_weight: Array | float = 1.0
    rotation_weight: Array | float = 1.0
    local: bool = False  # whether the rotation is in the parent's space instead


def stack_goals(goals: Sequence[Goal], frames: int) -> tuple[Places, Facings, Bends]:
    """Return the goals as three terms: for positions, for world rotations and for local rotations."""
    places = [(goal.joint, goal.position, goal.position_weight) for goal in goals if goal.position is not None]
    world, local = (
        [(g.joint, g.rotation, g.rotation_weight) for g in goals if g.rotation is not None and g.local == flag]
        for flag in (False, True)
    )
    return Places.stack(places, frames), Facings.stack(world, frames), Bends.stack(local, frames)
