"""The operators of the fault list."""

from collections.abc import Generator
from typing import Any

import bpy
from bpy.props import IntProperty

from ..common.wording import count
from ..errors import BonesetterError
from ..scene import review
from ..scene.armature.selection import armature_of, selected_bones
from ..scene.fcurves.actions import unplayed
from ..scene.fcurves.animation import Animation
from .base import FRESH, OnBones, Stepwise, Verb, animated_armature
from .settings import child_property, library_property, sensitivity_property, solver_property


class BONESETTER_OT_find_faults(Stepwise, bpy.types.Operator):
    """Search the whole action for gaps, freezes, jumps and flips, and list them. No key is changed"""

    bl_idname = "bonesetter.find_faults"
    bl_label = "Find Faults"

    sensitivity: sensitivity_property(options=FRESH)

    def steps(self, context: Any) -> Generator[float, None, str]:
        found = yield from review.searching(armature := armature_of(context), self.sensitivity)
        for warning in unplayed(armature):
            self.report({"WARNING"}, warning)
        doubtful = sum(row.status == "SUGGESTED" for row in review.rows(armature).values())
        noun = "suggestion"
        where = f" in {action.name!r}" if (action := Animation(armature).action) else ""
        return f"Found {count(len(found), 'fault')}{f' and {count(doubtful, noun)}' * bool(doubtful)}{where}"


class Repairing(Stepwise):
    bl_options = {"UNDO"}

    solver: solver_property(options=FRESH)
    child: child_property(options=FRESH)
    use_library: library_property(options=FRESH)

    def repair(self, context: Any, indices: list[int] | None) -> Generator[float, None, str]:
        armature, sensitivity = armature_of(context), context.scene.bonesetter.sensitivity
        outcome = yield from review.repairing(armature, indices, self.solver, self.child, sensitivity, self.use_library)
        self.warn_about(armature)
        if indices is not None and len(indices) == 1:
            return outcome.repairs[0].summary()
        doubtful = sum(bool(repair.review) for repair in outcome.repairs)
        parts = [f"Repaired {count(len(outcome.repairs) - doubtful, 'fault')}"]
        if doubtful:
            parts.append(f"{doubtful} more for you to review")
        if outcome.skipped:
            parts.append(f"left {len(outcome.skipped)} for review, as the keys changed after the search")
        return "; ".join(parts)


class BONESETTER_OT_repair_faults(Repairing, bpy.types.Operator):
    """Repair every listed fault that is not ignored or only suggested. Each can be reverted afterwards"""

    bl_idname = "bonesetter.repair_faults"
    bl_label = "Repair All"

    @classmethod
    def require(cls, context: Any) -> None:
        if not any(row.status == "OPEN" for row in review.rows(animated_armature(context)).values()):
            raise BonesetterError("No open faults are listed: press Find Faults first.")

    def steps(self, context: Any) -> Generator[float, None, str]:
        return self.repair(context, None)


class OnRow(Verb):
    bl_options = {"UNDO"}

    index: IntProperty(
        name="Row", description="Which row; -1 is the chosen one", default=-1, options={"HIDDEN", *FRESH}
    )

    def row(self, context: Any) -> tuple[Any, int]:
        armature = armature_of(context)
        if (index := armature.bonesetter.active if self.index < 0 else self.index) < 0:
            raise BonesetterError("Choose a fault in the list first.")
        return armature, index


class BONESETTER_OT_repair_fault(Repairing, OnRow, bpy.types.Operator):
    """Repair this fault"""

    bl_idname = "bonesetter.repair_fault"
    bl_label = "Repair"

    def steps(self, context: Any) -> Generator[float, None, str]:
        return (yield from self.repair(context, [self.row(context)[1]]))


class Again(OnRow):
    def again(self, context: Any, guess: int | None) -> str:
        (armature, index), settings = self.row(context), context.scene.bonesetter
        options = {"solver": settings.solver, "child": settings.child, "examples": settings.use_library}
        return review.repair_again(armature, index, guess=guess, **options).summary()


class BONESETTER_OT_repair_again(Again, bpy.types.Operator):
    """Repair this fault afresh from its original keys, through the poses that you have kept since"""

    bl_idname = "bonesetter.repair_again"
    bl_label = "Repair Again"

    def run(self, context: Any) -> str:
        return self.again(context, 0)


class BONESETTER_OT_another_guess(Again, bpy.types.Operator):
    """Show the next most likely fill for this gap. After the last, the first comes round again"""

    bl_idname = "bonesetter.another_guess"
    bl_label = "Another Guess"

    def run(self, context: Any) -> str:
        return self.again(context, None)


class BONESETTER_OT_ignore_fault(OnRow, bpy.types.Operator):
    """Leave this fault out of Repair All and of later searches, or take it back in"""

    bl_idname = "bonesetter.ignore_fault"
    bl_label = "Ignore"

    def run(self, context: Any) -> str:
        armature, index = self.row(context)
        review.ignore(armature, index, getattr(review.rows(armature).get(index), "status", "") != "IGNORED")
        return ""


class BONESETTER_OT_revert_fault(OnRow, bpy.types.Operator):
    """Put back the exact keys that the repair replaced"""

    bl_idname = "bonesetter.revert_fault"
    bl_label = "Revert"

    def run(self, context: Any) -> str:
        others = len(review.revert(*self.row(context))) - 1
        return "Reverted" + (f", with {count(others, 'later repair')} of the same keys" if others else "")


class BONESETTER_OT_remove_fault(OnRow, bpy.types.Operator):
    """Take this row off the list. Its keys stay as they are now"""

    bl_idname = "bonesetter.remove_fault"
    bl_label = "Remove Fault"

    def run(self, context: Any) -> str:
        review.remove(*self.row(context))
        return ""


class BONESETTER_OT_add_fault(OnBones, bpy.types.Operator):
    """List the selected bones, over the range set under Selected Bones, as a fault"""

    bl_idname = "bonesetter.add_fault"
    bl_label = "Add Fault"

    def run(self, context: Any) -> str:
        armature = armature_of(context)
        armature.bonesetter.active = review.add(armature, selected_bones(armature), self.frame_start, self.frame_end)
        return ""
