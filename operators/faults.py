"""The operators of the fault list."""

from collections.abc import Generator
from typing import Any

import bpy
from bpy.props import EnumProperty

from ..common.wording import count
from ..errors import BonesetterError
from ..scene import review
from ..scene.armature.selection import armature_of, selected_bones
from ..scene.fcurves.actions import ignored_key_warnings
from ..scene.fcurves.animation import Animation
from ..scene.stored.overview import overview_of
from .base import FRESH, OnBones, Stepwise, animated_armature
from .rows import AllShown, Approve, Ignore, OnRow, Remove, Revert, repair_tally
from .settings import child_property, library_property, sensitivity_property, solver_property


class BONESETTER_OT_find_faults(Stepwise, bpy.types.Operator):
    """Search the whole action for gaps, freezes, jumps and flips, and list them. No key is changed"""

    bl_idname = "bonesetter.find_faults"
    bl_label = "Find Faults"

    sensitivity: sensitivity_property(options=FRESH)

    def steps(self, context: Any) -> Generator[float, None, str]:
        found = yield from review.searching(armature := armature_of(context), self.sensitivity)
        for warning in ignored_key_warnings(armature):
            self.report({"WARNING"}, warning)
        doubtful = overview_of(armature).tally["SUGGESTED"]
        suggestions = f" and {count(doubtful, 'suggestion')}" if doubtful else ""
        where = f" in {action.name!r}" if (action := Animation(armature).action) else ""
        return f"Found {count(len(found), 'fault')}{suggestions}{where}"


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
        return repair_tally(outcome.repairs, len(outcome.skipped))


class BONESETTER_OT_repair_faults(Repairing, bpy.types.Operator):
    """Repair every listed fault that is not ignored or only suggested. Each can be reverted afterwards"""

    bl_idname = "bonesetter.repair_faults"
    bl_label = "Repair All"

    @classmethod
    def require(cls, context: Any) -> None:
        if not overview_of(animated_armature(context)).tally["OPEN"]:
            raise BonesetterError("No open faults are listed: press Find Faults first.")

    def steps(self, context: Any) -> Generator[float, None, str]:
        return self.repair(context, None)


class BONESETTER_OT_shown_faults(Repairing, AllShown, bpy.types.Operator):
    bl_idname = "bonesetter.shown_faults"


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


class BONESETTER_OT_other_side(OnRow, bpy.types.Operator):
    """Keep this fault's frames as captured, and repair the stretches on either side instead. Press again to go back"""

    bl_idname = "bonesetter.other_side"
    bl_label = "The Other Side Is the Good One"

    def run(self, context: Any) -> str:
        (armature, index), settings = self.row(context), context.scene.bonesetter
        indices = review.other_side(armature, index, solver=settings.solver, child=settings.child)
        self.warn_about(armature)
        frames = " and ".join(overview_of(armature).faults[each].frames() for each in indices)
        return f"The fault is now on frames {frames}"


class BONESETTER_OT_ignore_fault(Ignore, bpy.types.Operator):
    bl_idname = "bonesetter.ignore_fault"


class BONESETTER_OT_revert_fault(Revert, bpy.types.Operator):
    bl_idname = "bonesetter.revert_fault"


class BONESETTER_OT_approve_fault(Approve, bpy.types.Operator):
    bl_idname = "bonesetter.approve_fault"


class BONESETTER_OT_remove_fault(Remove, bpy.types.Operator):
    bl_idname = "bonesetter.remove_fault"


class BONESETTER_OT_revert_part(OnRow, OnBones, bpy.types.Operator):
    """Revert a part of this repair, by the selected bones and the range set under Selected Bones"""

    bl_idname = "bonesetter.revert_part"
    bl_label = "Revert in Part"

    part: EnumProperty(
        name="Part",
        description="Which part of the repair to revert",
        items=[
            (
                "SELECTED",
                "Revert Selected Bones in Range",
                "Revert the selected bones over the range, and keep the rest",
                0,
            ),
            (
                "OTHERS",
                "Keep Only Selected Bones in Range",
                "Keep the selected bones over the range, and revert the rest",
                1,
            ),
        ],
        options=FRESH,
    )

    def run(self, context: Any) -> str:
        armature, index = self.row(context)
        first, last, keep = self.frame_start, self.frame_end, self.part == "OTHERS"
        bones = count(review.revert_part(armature, index, selected_bones(armature), first, last, keep=keep), "bone")
        where = f"but for the selected ones on frames {first} to {last}" if keep else f"on frames {first} to {last}"
        return f"Reverted {bones} {where}"


class BONESETTER_OT_add_fault(OnBones, bpy.types.Operator):
    """List the selected bones, over the range set under Selected Bones, as a fault"""

    bl_idname = "bonesetter.add_fault"
    bl_label = "Add Fault"

    def run(self, context: Any) -> str:
        armature = armature_of(context)
        armature.bonesetter.active = review.add(armature, selected_bones(armature), self.frame_start, self.frame_end)
        return ""
