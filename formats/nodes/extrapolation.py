"""What a curve does before its first key and after its last."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...motion.arrays import Array

HOLD, SLOPE, REPEAT, REPEAT_WITH_OFFSET, MIRROR = range(5)


@dataclass(frozen=True)
class Extrapolation:
    mode: int = HOLD
    repeats: float = np.inf  # after this many, the curve holds
    slope: float = 0.0  # per tick, for SLOPE

    def fold(self, beyond: Array, length: float) -> tuple[Array, Array]:
        """Map times outside a curve to the times inside it whose values they repeat.

        `beyond` is how far each lies past this end, and `length` is from the first key to the last, in ticks.
        Return how far inside this end each one falls, and how many times the curve's whole rise is added to it.
        """
        if self.mode in (HOLD, SLOPE) or not self.repeats or length <= 0:
            return np.zeros_like(beyond), np.zeros_like(beyond)
        cycle = np.minimum(np.floor(beyond / length + 1e-9), self.repeats - 1)
        into_cycle = np.clip(beyond - cycle * length, 0, length)
        backwards = (self.mode == MIRROR) & (cycle % 2 == 0)
        rises = cycle + 1 if self.mode == REPEAT_WITH_OFFSET else np.zeros_like(cycle)
        return np.where(backwards, into_cycle, length - into_cycle), rises
