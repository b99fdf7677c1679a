"""Clean Up Take, and reverting one of its steps."""

from collections.abc import Generator
from typing import Any

import bpy
from bpy.props import EnumProperty

from ..common.wording import count
from ..polish import recipe
from ..scene.armature.selection import armature_of
from ..scene.stored.overview import overview_of
from ..scene.stored.records import of_action
from ..scene.tools.cleaning import CleanedUp, cleaning_up, revert_clean_up_step
from .base import FRESH, Stepwise, Verb
from .settings import child_property, library_property, sensitivity_property, solver_property, step_properties


class ReportsFailures(Verb):
    def warn_of_failures(self, armature: Any, result: CleanedUp) -> None:
        for name, cause in result.failed.items():
            self.report({"WARNING"}, f"{recipe.LABELS[name]} was left out{' in part' * (name in result.done)}: {cause}")
        if result.done:
            self.warn_about(armature)


class BONESETTER_OT_clean_up(ReportsFailures, Stepwise, bpy.types.Operator):
    """Repair the take's faults, and do whatever else it plainly needs. A good take is left as it is"""

    bl_idname = "bonesetter.clean_up"
    bl_label = "Clean Up Take"
    bl_options = {"UNDO"}

    __annotations__ = {
        "sensitivity": sensitivity_property(options=FRESH),
        "solver": solver_property(options=FRESH),
        "child": child_property(options=FRESH),
        "use_library": library_property(options=FRESH),
        **step_properties(options=FRESH),
    }

    def fill_defaults(self, context: Any) -> None:
        super().fill_defaults(context)
        for name in recipe.NAMES:
            if not self.properties.is_property_set(name):
                setattr(self, name, getattr(context.scene.bonesetter.steps, name))

    def steps(self, context: Any) -> Generator[float, None, str]:
        armature = armature_of(context)
        skip = [name for name in recipe.NAMES if not getattr(self, name)]
        result = yield from cleaning_up(armature, skip, self.sensitivity, self.solver, self.child, self.use_library)
        self.warn_of_failures(armature, result)
        parts = [", ".join(recipe.LABELS[name] for name in result.done) or "Nothing was changed"]
        if doubtful := overview_of(armature).tally["REVIEW"]:
            parts.append(f"{count(doubtful, 'repair')} to review")
        if notes := len(of_action(armature, armature.bonesetter.notes)):
            parts.append(f"{count(notes, 'note')} left")
        return ("Done: " if result.done else "") + "; ".join(parts)


class BONESETTER_OT_revert_step(ReportsFailures, bpy.types.Operator):
    """Take back this step of Clean Up Take. The steps after it are done again without it"""

    bl_idname = "bonesetter.revert_step"
    bl_label = "Revert Step"
    bl_options = {"UNDO"}

    step: EnumProperty(
        name="Step",
        description="The step to take back",
        items=[(name, label, f"Take back {label}") for name, label in recipe.LABELS.items()],
    )

    def run(self, context: Any) -> str:
        armature = armature_of(context)
        self.warn_of_failures(armature, revert_clean_up_step(armature, self.step))
        return f"Reverted {recipe.LABELS[self.step]}"
