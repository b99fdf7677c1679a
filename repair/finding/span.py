"""What each search reports, before its finds are merged and named."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Span:
    start: int  # rows of the take
    stop: int
    bones: set[int]
    size: float  # of the jump at its edges, in radians or body sizes
    kind: str = ""  # empty until the bones to blame are known
    reason: str = ""

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def overlap(self, other: Span) -> int:
        return max(min(self.stop, other.stop) - max(self.start, other.start), 0)

    def __len__(self) -> int:
        return self.stop - self.start
