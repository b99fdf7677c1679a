"""Clean Up Take: the tools that a take plainly needs once its faults are repaired, in the order that suits them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..analysis import sections
from ..analysis.take_analysis import TakeAnalysis
from ..finding.floor_notes import floor_notes, foot_notes, travel_notes
from ..finding.note import Note
from ..finding.notes import heading_notes, is_on_its_feet, jitter_notes, offset_notes, overview, upright_notes
from ..motion import Take
from ..posing.loops import Loop
from .table import TOOLS

REPAIR = "repair_faults"  # the name of the step that comes before these, for turning it off
_SHORTEST = 2.0  # seconds: a shorter take is a finished clip, or shows too little of the floor


@dataclass(frozen=True)
class CleanUpStep:
    check: Callable[[TakeAnalysis], list[Note]]
    on_the_floor: bool = False  # whether it goes by the feet, which only a take of some length with sound legs allows

    def reason(self, take: Take) -> str:
        """Return why the take needs this step, or empty text if it does not."""
        for rows in sections.section_rows(take):
            analysis = overview(take.part(rows))
            if analysis is None or (self.on_the_floor and not _shows_the_floor(analysis)):
                continue
            if texts := [note.text for note in self.check(analysis) if note.plain]:
                return " ".join(texts)
        return ""


# By the name of each one's tool, in the order of their stages.
STEPS = {
    "stand_upright": CleanUpStep(upright_notes),
    "correct_heading": CleanUpStep(heading_notes),
    "ground": CleanUpStep(floor_notes, on_the_floor=True),
    "stabilize": CleanUpStep(jitter_notes),
    "restore_travel": CleanUpStep(travel_notes, on_the_floor=True),
    "plant_feet": CleanUpStep(foot_notes, on_the_floor=True),
}
NAMES = (REPAIR, *STEPS)
LABELS = {REPAIR: "Repair Faults"} | {tool.name: tool.label for tool in TOOLS if tool.name in STEPS}


def _shows_the_floor(analysis: TakeAnalysis) -> bool:
    """Return whether the feet can be gone by. A loop was made as it is on purpose, in place or not."""
    long_enough = len(analysis) >= _SHORTEST * analysis.take.rate
    return long_enough and is_on_its_feet(analysis) and Loop.of(analysis) is None and not offset_notes(analysis)
