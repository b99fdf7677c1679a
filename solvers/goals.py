"""What the iterative solver is asked for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..motion.arrays import Array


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


@dataclass(frozen=True, eq=False)
class Targets:
    """Goals of one sort, stacked so that they are evaluated together."""

    joints: Array  # (goals,)
    values: Array  # (frames, goals, 3 or 4)
    weights: Array  # (frames, goals, 3, 3)

    @classmethod
    def stack(cls, entries: list[tuple[int, Array, Array | float]], frames: int, width: int) -> Targets:
        values, weights = np.empty((frames, len(entries), width)), np.empty((frames, len(entries), 3, 3))
        for column, (_, value, weight) in enumerate(entries):
            values[:, column] = value
            weights[:, column] = weight if np.ndim(weight) == 3 else np.multiply.outer(weight, np.eye(3))
        # A goal that is NaN on some frames has no say there.
        absent = ~np.isfinite(values).all(-1)
        values[absent], weights[absent] = np.eye(width)[0], 0
        return cls(np.array([joint for joint, _, _ in entries], int), values, weights)

    @cached_property
    def active(self) -> Array:
        return self.weights.any((-1, -2))


def stack_goals(goals: list[Goal], frames: int, joints: int) -> tuple[Targets, Targets, Targets]:
    """The positions, the world rotations and the local rotations."""
    places = [(goal.joint % joints, goal.position, goal.position_weight) for goal in goals if goal.position is not None]
    world, local = (
        [(g.joint % joints, g.rotation, g.rotation_weight) for g in goals if g.rotation is not None and g.local == flag]
        for flag in (False, True)
    )
    return Targets.stack(places, frames, 3), Targets.stack(world, frames, 4), Targets.stack(local, frames, 4)
