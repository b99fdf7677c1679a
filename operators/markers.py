"""Find Faults and Repair All for marker empties, and what can be done to one row of their list."""

from collections.abc import Generator
from typing import Any

import bpy

from ..common.wording import count
from ..errors import BonesetterError
from ..scene.faults import marker_faults
from ..scene.stored.marker_rows import CLASSES as STORED
from ..scene.stored.marker_rows import record_of
from ..scene.stored.records import MENDED
from .base import FRESH, Stepwise, Verb
from .settings import sensitivity_property


def selected_empties(context: Any) -> list[Any]:
    if not (empties := [obj for obj in context.view_layer.objects.selected if obj.type == "EMPTY"]):
        raise BonesetterError("Select the markers first: animated empties.")
    return empties


def active_row(context: Any) -> Any:
    record = record_of(context.scene)
    if not 0 <= record.active < len(record.faults):
        raise BonesetterError("Choose a fault in the list.")
    return record.faults[record.active]


class OnEmpties(Verb):
    sensitivity: sensitivity_property(options=FRESH)

    @classmethod
    def require(cls, context: Any) -> None:
        selected_empties(context)


class BONESETTER_OT_find_marker_faults(OnEmpties, bpy.types.Operator):
    """List the gaps, held values, jumps and swapped labels of the selected marker empties"""

    bl_idname = "bonesetter.find_marker_faults"
    bl_label = "Find Faults"

    def run(self, context: Any) -> str:
        faults = marker_faults.find_marker_faults(selected_empties(context), sensitivity=self.sensitivity)
        return f"Found {count(len(faults), 'fault')}"


class BONESETTER_OT_repair_marker_faults(OnEmpties, Stepwise, bpy.types.Operator):
    """Find and repair the faults of the selected marker empties, except those that are ignored or only suggested"""

    bl_idname = "bonesetter.repair_marker_faults"
    bl_label = "Repair All"

    def steps(self, context: Any) -> Generator[float, None, str]:
        repairs = yield from marker_faults.repair_steps(selected_empties(context), self.sensitivity)
        doubtful = sum(bool(repair.review) for repair in repairs)
        tally = f"{count(len(repairs), 'fault').capitalize()}, {len(repairs) - doubtful} repaired"
        return tally + f", {doubtful} in need of review" * bool(doubtful)


class OnOpenRow(Verb):
    @classmethod
    def require(cls, context: Any) -> None:
        if active_row(context).status in MENDED:
            raise BonesetterError("This fault is repaired already.")


class BONESETTER_OT_repair_marker_fault(OnOpenRow, bpy.types.Operator):
    """Repair the chosen fault, from the selected markers"""

    bl_idname = "bonesetter.repair_marker_fault"
    bl_label = "Repair"

    def run(self, context: Any) -> str:
        repair = marker_faults.repair_row(selected_empties(context), record_of(context.scene).active)
        return f"Needs review: {repair.review}" if repair.review else f"Repaired {repair.fault.subject()}"


class BONESETTER_OT_ignore_marker_fault(OnOpenRow, bpy.types.Operator):
    """Have Repair All leave the chosen fault alone, or take it up again"""

    bl_idname = "bonesetter.ignore_marker_fault"
    bl_label = "Ignore"

    def run(self, context: Any) -> str:
        row = active_row(context)
        row.status = "OPEN" if row.status == "IGNORED" else "IGNORED"
        return ""


class BONESETTER_OT_revert_marker_fault(Verb, bpy.types.Operator):
    """Put back the keys that the chosen repair replaced"""

    bl_idname = "bonesetter.revert_marker_fault"
    bl_label = "Revert"

    @classmethod
    def require(cls, context: Any) -> None:
        if active_row(context).status not in MENDED:
            raise BonesetterError("This fault is not repaired.")

    def run(self, context: Any) -> str:
        marker_faults.revert_row(record_of(context.scene).active)
        return "Reverted"


CLASSES = (
    *STORED,
    BONESETTER_OT_find_marker_faults,
    BONESETTER_OT_repair_marker_faults,
    BONESETTER_OT_repair_marker_fault,
    BONESETTER_OT_ignore_marker_fault,
    BONESETTER_OT_revert_marker_fault,
)
