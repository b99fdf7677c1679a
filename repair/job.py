"""What a method is asked to do, and what it gives back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..analysis.contacts import Contact
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..motion import Pose
from ..motion.arrays import Array
from ..prediction.library import Library
from ..prediction.windows import NONE_KEPT
from .guides import Hold


@dataclass(frozen=True, eq=False)
class Job:
    analysis: TakeAnalysis
    plan: Plan
    gap: slice  # rows of the take
    solver: str = "AUTO"
    kept: Array = field(default_factory=NONE_KEPT.copy)  # offsets in the gap at which the take is right
    posed: Array = field(default_factory=NONE_KEPT.copy)  # those of them on which the animator has set the pose
    holds: Sequence[Hold] = ()
    contacts: Sequence[Contact] = ()
    library: Library | None = None
    guess: int = 0  # 0 for the likeliest fill, 1 for the next, and so on

    @property
    def length(self) -> int:
        return self.gap.stop - self.gap.start


@dataclass(frozen=True, eq=False)
class Draft:
    """A method's poses. They still have to go through `finishing.finish`, which makes them exact."""

    local: Pose  # (gap frames, bones)
    method: str  # in plain words
    estimate: float  # of the error, in the take's units
    doubt: str = ""  # why a person has to look at it, if the method knows a reason
    unsettled: bool = False  # whether other fills are about as likely
