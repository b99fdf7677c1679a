"""The fault list's operators for marker empties."""

from collections.abc import Generator
from typing import Any

import bpy

from ..common.wording import count
from ..errors import BonesetterError
from ..scene.faults import marker_faults
from .base import FRESH, Stepwise, Verb
from .rows import AllShown, Approve, Ignore, OnRow, Remove, Revert, repair_tally
from .settings import sensitivity_property


def selected_empties(context: Any) -> list[Any]:
    if not (empties := [obj for obj in context.view_layer.objects.selected if obj.type == "EMPTY"]):
        raise BonesetterError("Select the markers first: animated empties.")
    return empties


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
        return repair_tally((yield from marker_faults.repair_steps(selected_empties(context), self.sensitivity)))


class OfMarkers:
    """Turns an operator of `rows` to the scene's list."""

    @classmethod
    def subject(cls, context: Any) -> Any:
        return context.scene

    @classmethod
    def require(cls, context: Any) -> None:
        if not len(context.scene.bonesetter_markers.faults):
            raise BonesetterError("No faults are listed: press Find Faults first.")

    def repair(self, context: Any, indices: list[int]) -> Generator[float, None, str]:
        repairs = yield from marker_faults.repair_rows(selected_empties(context), indices)
        if len(repairs) > 1:
            return repair_tally(repairs)
        return f"Needs review: {repairs[0].review}" if repairs[0].review else f"Repaired {repairs[0].fault.subject()}"


class BONESETTER_OT_repair_marker_fault(OfMarkers, OnRow, Stepwise, bpy.types.Operator):
    """Repair the chosen fault, from the selected markers"""

    bl_idname = "bonesetter.repair_marker_fault"
    bl_label = "Repair"

    def steps(self, context: Any) -> Generator[float, None, str]:
        return (yield from self.repair(context, [self.row(context)[1]]))


class BONESETTER_OT_ignore_marker_fault(OfMarkers, Ignore, bpy.types.Operator):
    bl_idname = "bonesetter.ignore_marker_fault"


class BONESETTER_OT_revert_marker_fault(OfMarkers, Revert, bpy.types.Operator):
    bl_idname = "bonesetter.revert_marker_fault"


class BONESETTER_OT_approve_marker_fault(OfMarkers, Approve, bpy.types.Operator):
    bl_idname = "bonesetter.approve_marker_fault"


class BONESETTER_OT_remove_marker_fault(OfMarkers, Remove, bpy.types.Operator):
    bl_idname = "bonesetter.remove_marker_fault"


class BONESETTER_OT_shown_marker_faults(OfMarkers, AllShown, bpy.types.Operator):
    bl_idname = "bonesetter.shown_marker_faults"
