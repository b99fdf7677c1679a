"""What can be done to the rows of a fault list. Each verb is written once, for bones and for markers."""

from collections.abc import Generator
from typing import Any

from bpy.props import EnumProperty, IntProperty

from ..common.wording import count
from ..errors import BonesetterError
from ..scene import review
from ..scene.armature.selection import armature_of
from ..scene.faults.reverting import Reverted
from ..scene.stored.overview import overview_of
from ..scene.stored.records import record_of
from ..scene.stored.rows import MENDED, WAITING
from .base import FRESH, Stepwise, Verb
from .filtering import shown_rows


class OnList(Verb):
    bl_options = {"UNDO"}

    @classmethod
    def subject(cls, context: Any) -> Any:
        """Return whose list it is: an armature, or the scene for its markers."""
        return armature_of(context)


class WithRows(OnList):
    @classmethod
    def require(cls, context: Any) -> None:
        if not overview_of(cls.subject(context)).faults:
            raise BonesetterError("No faults are listed: press Find Faults first.")


class OnRow(OnList):
    index: IntProperty(
        name="Row", description="Which row; -1 is the chosen one", default=-1, options={"HIDDEN", *FRESH}
    )

    def row(self, context: Any) -> tuple[Any, int]:
        """Return whose list it is, and the row's index."""
        subject = self.subject(context)
        if (index := record_of(subject).active if self.index < 0 else self.index) < 0:
            raise BonesetterError("Choose a fault in the list first.")
        return subject, index


class Ignore(OnRow):
    bl_label = "Ignore"
    bl_description = "Leave this fault out of Repair All and of later searches, or take it back in"

    def run(self, context: Any) -> str:
        subject, index = self.row(context)
        review.ignore(subject, index, overview_of(subject).statuses.get(index) != "IGNORED")
        return ""


class Revert(OnRow):
    bl_label = "Revert"
    bl_description = "Put back the exact keys that the repair replaced. Keys that you have set since stay"

    def run(self, context: Any) -> str:
        subject, index = self.row(context)
        reverted = review.revert_with_report(subject, [index])
        others = len(reverted.rows) - 1
        along = f", with {count(others, 'later repair')} of the same keys" if others else ""
        return f"Reverted{along}{kept_keys(reverted)}"


class Approve(OnRow):
    bl_label = "Approve"
    bl_description = "Mark this repair as looked at and good. It can still be reverted"

    def run(self, context: Any) -> str:
        review.approve(*self.row(context))
        return ""


class Remove(OnRow):
    bl_label = "Remove Fault"
    bl_description = "Take this row off the list. Its keys stay as they are now"

    def run(self, context: Any) -> str:
        review.remove(*self.row(context))
        return ""


class AllShown(WithRows, Stepwise):
    """Subclasses give `repair`, which takes the rows' indices."""

    bl_label = "All Shown Rows"
    bl_description = "Do the same to every row that the list's filter shows"

    verb: EnumProperty(
        name="Action",
        description="What to do with the rows",
        items=[
            ("REPAIR", "Repair Shown", "Repair the open and the suggested rows that show", 0),
            ("IGNORE", "Ignore Shown", "Ignore the open and the suggested rows that show", 1),
            ("REVERT", "Revert Shown", "Revert the repaired rows that show", 2),
        ],
        options=FRESH,
    )

    def steps(self, context: Any) -> Generator[float, None, str]:
        subject, wanted = self.subject(context), MENDED if self.verb == "REVERT" else WAITING
        listed = review.rows(subject)
        chosen = [index for index in shown_rows(subject, context.scene.bonesetter) if listed[index].status in wanted]
        if not chosen:
            raise BonesetterError(f"The list shows no row to {self.verb.lower()}.")
        if self.verb == "REPAIR":
            return (yield from self.repair(context, chosen))
        if self.verb == "REVERT":
            reverted = review.revert_with_report(subject, chosen)
            return f"Reverted {count(len(reverted.rows), 'repair')}{kept_keys(reverted)}"
        for index in chosen:
            listed[index].status, listed[index].review = "IGNORED", ""
        return f"Ignored {count(len(chosen), 'fault')}"


def kept_keys(reverted: Reverted) -> str:
    """Return the end of a message, about the user's keys that a revert left in place."""
    return f", except {count(reverted.kept, 'key')} that you have set or deleted since" if reverted.kept else ""


def repair_tally(repairs: list[Any], skipped: int = 0) -> str:
    """Return a message that counts `Repair`s or `PointRepair`s by how they turned out."""
    written = [repair for repair in repairs if not repair.fault.suggested]
    doubtful = sum(bool(repair.review) for repair in written)
    parts = [f"Repaired {count(len(written) - doubtful, 'fault')}"]
    if doubtful:
        parts.append(f"{doubtful} more for you to review")
    if suggested := len(repairs) - len(written):
        parts.append(f"left {suggested} as {'a suggestion' if suggested == 1 else 'suggestions'}")
    if skipped:
        parts.append(f"left {skipped} for review, as the keys changed after the search")
    return "; ".join(parts)
