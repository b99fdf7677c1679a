"""The operators for going through a long list, and for the take before and after. Each can be given a shortcut."""

from collections.abc import Generator
from typing import Any

import bpy
from bpy.props import EnumProperty

from ..common.wording import count
from ..errors import BonesetterError
from ..scene import layers, review
from ..scene.armature.selection import armature_of
from ..scene.fcurves.animation import Animation, rate_of
from ..scene.stored import history
from ..scene.stored.records import MENDED
from .base import FRESH, Verb, animated_armature
from .faults import OnRow, Repairing
from .filtering import shown_rows

_RUN_UP = 0.5  # seconds on each side of a fault that its loop plays


class WithRows(Verb):
    bl_options = {"UNDO"}

    @classmethod
    def require(cls, context: Any) -> None:
        if not review.rows(animated_armature(context)):
            raise BonesetterError("No faults are listed: press Find Faults first.")


class Stepping(WithRows):
    bl_options: set[str] = set()

    def step(self, context: Any, by: int) -> str:
        armature = armature_of(context)
        if not (order := shown_rows(armature, context.scene.bonesetter)):
            raise BonesetterError("The filter shows no fault.")
        record, looping = armature.bonesetter, _is_looping(context, armature)
        place = order.index(record.active) + by if record.active in order else min(by, 0)
        record.active = order[place % len(order)]
        if looping:
            context.scene.frame_preview_start, context.scene.frame_preview_end = _loop_of(context, armature)
        return ""


class BONESETTER_OT_next_fault(Stepping, bpy.types.Operator):
    """Go to the next fault that the list shows"""

    bl_idname = "bonesetter.next_fault"
    bl_label = "Next Fault"

    def run(self, context: Any) -> str:
        return self.step(context, 1)


class BONESETTER_OT_previous_fault(Stepping, bpy.types.Operator):
    """Go to the previous fault that the list shows"""

    bl_idname = "bonesetter.previous_fault"
    bl_label = "Previous Fault"

    def run(self, context: Any) -> str:
        return self.step(context, -1)


class BONESETTER_OT_play_fault(WithRows, bpy.types.Operator):
    """Play the chosen fault in a loop, as the preview range. Press again to stop"""

    bl_idname = "bonesetter.play_fault"
    bl_label = "Play Fault"

    def run(self, context: Any) -> str:
        scene, armature = context.scene, armature_of(context)
        if armature.bonesetter.active not in review.rows(armature):
            raise BonesetterError("Choose a fault in the list first.")
        scene.use_preview_range = play = not _is_looping(context, armature)
        if play:
            scene.frame_preview_start, scene.frame_preview_end = _loop_of(context, armature)
            scene.frame_set(scene.frame_preview_start)
        if not bpy.app.background and context.screen.is_animation_playing != play:
            bpy.ops.screen.animation_play()
        return ""


class BONESETTER_OT_approve_fault(OnRow, bpy.types.Operator):
    """Mark this repair as looked at and good. It can still be reverted"""

    bl_idname = "bonesetter.approve_fault"
    bl_label = "Approve"

    def run(self, context: Any) -> str:
        review.approve(*self.row(context))
        return ""


class BONESETTER_OT_shown_faults(Repairing, WithRows, bpy.types.Operator):
    """Do the same to every row that the list's filter shows"""

    bl_idname = "bonesetter.shown_faults"
    bl_label = "All Shown Rows"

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
        armature = armature_of(context)
        listed, statuses = review.rows(armature), MENDED if self.verb == "REVERT" else review.WAITING
        if not (chosen := [i for i in shown_rows(armature, context.scene.bonesetter) if listed[i].status in statuses]):
            raise BonesetterError(f"The list shows no row to {self.verb.lower()}.")
        if self.verb == "REPAIR":
            return (yield from self.repair(context, chosen))
        if self.verb == "REVERT":
            return f"Reverted {count(len(review.revert(armature, chosen)), 'repair')}"
        for index in chosen:
            review.ignore(armature, index)
        return f"Ignored {count(len(chosen), 'fault')}"


class OnChanges(Verb):
    bl_options = {"UNDO"}

    @classmethod
    def require(cls, context: Any) -> None:
        if not has_changes(animated_armature(context)):
            raise BonesetterError("Nothing has been changed in this take.")


class BONESETTER_OT_before_after(OnChanges, bpy.types.Operator):
    """Switch the whole take between how it was and how it is, also while it plays"""

    bl_idname = "bonesetter.before_after"
    bl_label = "Before / After"

    def run(self, context: Any) -> str:
        layers.show_before(armature := armature_of(context), before := not layers.shows_before(armature))
        return f"Showing the take {'before' if before else 'after'} the changes"


class BONESETTER_OT_revert_all(OnChanges, bpy.types.Operator):
    """Take back every repair and every tool's change, and remove the layer"""

    bl_idname = "bonesetter.revert_all"
    bl_label = "Revert All"

    def run(self, context: Any) -> str:
        if not review.revert_all(armature_of(context)):
            self.report({"WARNING"}, "Some curves were too long to keep, and stay as the tools left them")
        return "Reverted everything"


class BONESETTER_OT_merge_layer(Verb, bpy.types.Operator):
    """Put what the layer shows into the take itself, and remove the layer"""

    bl_idname = "bonesetter.merge_layer"
    bl_label = "Merge"
    bl_options = {"UNDO"}
    noted = True

    @classmethod
    def require(cls, context: Any) -> None:
        if Animation(animated_armature(context)).stack.layer is None:
            raise BonesetterError("There is no layer to merge.")

    def run(self, context: Any) -> str:
        layers.merge(armature_of(context))
        return "Merged the layer"


def has_changes(armature: Any) -> bool:
    mended = any(row.status in MENDED for row in review.rows(armature).values())
    return mended or bool(history.entries(armature)) or Animation(armature).stack.layer is not None


def _loop_of(context: Any, armature: Any) -> tuple[int, int]:
    row, margin = armature.bonesetter.faults[armature.bonesetter.active], _RUN_UP * rate_of(context.scene)
    return round(row.first - margin), round(row.last + margin)


def _is_looping(context: Any, armature: Any) -> bool:
    scene, chosen = context.scene, armature.bonesetter.active in review.rows(armature)
    return (
        chosen
        and scene.use_preview_range
        and (scene.frame_preview_start, scene.frame_preview_end) == _loop_of(context, armature)
    )
