"""A stretch of frames on which some bones are wrong."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ..common.wording import listing
from ..motion.take import FRAME_TOLERANCE, Take

KINDS = {
    "pop": "The elbow or knee swings out, while the hand or foot stays right",
    "jump": "A bone leaves its place between its parent and its child",
    "flip": "A bone twists about its own length",
    "stray": "A bone points the wrong way",
    "spike": "A joint jerks for an instant",
    "teleport": "The whole body jumps away",
    "freeze": "Bones hold their last values",
    "lost": "Values are missing, zero or not numbers",
    "dropout": "The whole body holds, or has no values",
    "swap": "Two limbs change places",
    "line": "Straight lines were drawn through a gap",
    "rest": "The take opens on a rest pose",
    "reversed": "A joint bends the wrong way",
    "step": "The pose jumps and does not jump back",
    "cut": "The whole pose changes at once, as between two takes",
    "shaky": "The bones thrash about, with no steady frames nearby",
    "manual": "Marked by hand",
}
UNMEASURED_KINDS = ("freeze", "lost", "dropout", "line", "rest")  # they hold no performance, so are always filled
OFFSET_KINDS = ("pop", "flip", "stray", "teleport", "jump", "step")  # either side of their edges may be the wrong one
WHOLE_BODY_KINDS = ("dropout", "rest", "cut")


@dataclass(frozen=True)
class Fault:
    """`first` and `last` are frame numbers, both included. They are whole unless the keys lie on sub-frames."""

    bones: tuple[str, ...]
    first: float
    last: float
    kind: str = "manual"
    severity: float = 0.0  # about how far the pose is off, in body sizes
    reason: str = ""
    keep: tuple[float, ...] = ()  # frames inside it on which the bones are right
    confidence: float = 1.0  # from 0 to 1: how sure the search is that it is a fault
    suggested: bool = False  # too doubtful to repair unasked
    armature: str = ""  # whose it is, in a file that has several takes
    action: str = ""

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Fault:
        """Return the fault in a mapping with this class's fields, of which the optional may be absent."""
        values = {field.name: row[field.name] for field in fields(cls) if field.name in row}
        values |= {name: tuple(values.get(name, ())) for name in ("bones", "keep")}
        return cls(**values)

    def frames(self) -> str:
        first, last = (f"{frame:.2f}".removesuffix(".00") for frame in (self.first, self.last))
        return first if first == last else f"{first} to {last}"

    def subject(self, most: int = 3) -> str:
        """Return the bones in a few words."""
        return listing(self.bones, most if len(self.bones) <= most else 1)

    def subject_in_file(self) -> str:
        """Return the subject, with the armature and the action, where a file has several."""
        return f"{self.armature}, {self.action}: " * bool(self.armature) + self.subject()


def faults_in(take: Take, faults: Sequence[Fault]) -> list[Fault]:
    """Return the faults that have a frame in this part of a take."""
    first, last = take.frames[0] - FRAME_TOLERANCE, take.frames[-1] + FRAME_TOLERANCE
    return [fault for fault in faults if fault.last >= first and fault.first <= last]
