"""Clean Up Take: the tools that a take plainly needs once its faults are repaired, in the order that suits them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..analysis import sections
from ..analysis.take_analysis import TakeAnalysis
from ..finding.floor_notes import floor_notes, foot_notes, travel_notes
from ..finding.note import Note
from ..finding.notes import heading_notes, jitter_notes, offset_notes, overview, upright_notes
from ..motion import Take
from ..posing.loops import Loop
from .table import TOOLS
from .tool import Tool

REPAIR = "repair_faults"  # the name of the step that comes before these, for turning it off
_SHORTEST = 2.0  # seconds: a shorter take is a finished clip, or shows too little of the floor


@dataclass(frozen=True)
class Step:
    name: str  # of its tool
    check: Callable[[TakeAnalysis], list[Note]]
    on_the_floor: bool = False  # whether it goes by the feet, which only a take of some length with sound legs allows

    @property
    def tool(self) -> Tool:
        return next(tool for tool in TOOLS if tool.name == self.name)

    def reason(self, take: Take) -> str:
        """Return why the take needs this step, or empty text if it does not."""
        for rows in sections.cores(take):
            analysis = overview(take.part(rows))
            if analysis is None or (self.on_the_floor and not _shows_the_floor(analysis)):
                continue
            if texts := [note.text for note in self.check(analysis) if note.plain]:
                return " ".join(texts)
        return ""


# The floor is judged by the feet, so they are steadied first. Planting comes last, as any other step would loosen it.
STEPS = (
    Step("stand_upright", upright_notes),
    Step("correct_heading", heading_notes),
    Step("stabilize", jitter_notes),
    Step("restore_travel", travel_notes, on_the_floor=True),
    Step("ground", floor_notes, on_the_floor=True),
    Step("plant_feet", foot_notes, on_the_floor=True),
)
NAMES = (REPAIR, *(step.name for step in STEPS))


def needed_steps(present: Callable[[], Take], skip: frozenset[str] = frozenset()) -> Iterator[tuple[Tool, str]]:
    """Yield each tool that is needed, with the reason. `present` returns the take as the tools so far have left it."""
    for step in STEPS:
        if step.name not in skip and (reason := step.reason(present())):
            yield step.tool, reason


def _shows_the_floor(analysis: TakeAnalysis) -> bool:
    """Return whether the feet can be gone by. A loop was made as it is on purpose, in place or not."""
    long_enough = len(analysis) >= _SHORTEST * analysis.take.rate
    return long_enough and bool(analysis.ground.legs) and Loop.of(analysis) is None and not offset_notes(analysis)
