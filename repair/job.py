"""What a method is asked to do, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ..analysis.contacts import Contact
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..errors import check_choice
from ..motion import Pose
from ..motion.arrays import Array
from ..motion.take import Patch
from ..prediction.library import Example, Library
from ..prediction.windows import NONE_KEPT
from .guides import NO_GUIDES, Guides, Hold

SOLVERS = ("AUTO", "TWO_BONE", "ITERATIVE")
CHILD_MODES = ("AUTO", "KEEP", "FOLLOW")


class Method(Enum):
    REFILL = auto()
    OFFSET = auto()
    SWAP = auto()
    STABILIZE = auto()


@dataclass(frozen=True)
class Options:
    """How to repair."""

    solver: str = "AUTO"
    child: str = "AUTO"
    guides: Guides = NO_GUIDES
    examples: Sequence[Example] = ()  # other takes to learn from
    guess: int = 0  # 0 for the likeliest fill, 1 for the next, and so on
    refusal: Callable[[Patch], str] | None = None  # says why a patch could not be stored, if it could not
    mapper: Callable[..., Iterable[Any]] | None = None  # a `map` over other processes, for a long take's sections
    forced: bool = False  # whether a found fault is repaired just as it is listed, even if that does not win
    method: str = "AUTO"  # or OFFSET, to keep the values under an offset wherever that can be done

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, SOLVERS)
        check_choice("child", self.child, CHILD_MODES)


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
    words: str  # the method, as the user reads it
    estimate: float  # of the error, in the take's units, before `choice` corrects it
    doubt: str = ""  # why a person has to look at it, if the method knows a reason
    unsettled: bool = False  # whether other fills are about as likely
