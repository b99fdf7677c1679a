"""The operators for going through a long list, and for the take before and after. Each can be given a shortcut."""

from typing import Any

import bpy

from ..errors import BonesetterError
from ..scene import layers, review
from ..scene.armature.selection import armature_of
from ..scene.fcurves.animation import Animation, rate_of
from ..scene.stored.before import leave_before
from ..scene.stored.overview import overview_of
from ..scene.stored.rows import MENDED
from .base import Verb, animated_armature
from .filtering import shown_rows
from .rows import WithRows, kept_keys

_RUN_UP = 0.5  # seconds on each side of a fault that its loop plays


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
        if armature.bonesetter.active not in overview_of(armature).faults:
            raise BonesetterError("Choose a fault in the list first.")
        scene.use_preview_range = play = not _is_looping(context, armature)
        if play:
            scene.frame_preview_start, scene.frame_preview_end = _loop_of(context, armature)
            scene.frame_set(scene.frame_preview_start)
        if not bpy.app.background and context.screen.is_animation_playing != play:
            bpy.ops.screen.animation_play()
        return ""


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
        armature = armature_of(context)
        before = not layers.shows_before(armature)
        if warning := leave_before(armature):
            self.report({"WARNING"}, warning)
        layers.show_before(armature, before)
        return f"Showing the take {'before' if before else 'after'} the changes"


class BONESETTER_OT_revert_all(OnChanges, bpy.types.Operator):
    """Take back every repair and every tool's change, and remove the layer. Keys that you have set since stay"""

    bl_idname = "bonesetter.revert_all"
    bl_label = "Revert All"

    def run(self, context: Any) -> str:
        reverted = review.reverting(armature_of(context), None)
        if not reverted.complete:
            self.report({"WARNING"}, "Reverted all but the changes that were too large to keep")
            return ""
        if reverted.has_older:
            return "Reverted all that was on record. Older keys of the type Generated stay"
        return f"Reverted everything{kept_keys(reverted)}"


class BONESETTER_OT_accept_all(OnChanges, bpy.types.Operator):
    """Keep the take as it is now for good. Drops the repaired rows and all that is stored for Revert"""

    bl_idname = "bonesetter.accept_all"
    bl_label = "Accept All"

    def invoke(self, context: Any, event: Any) -> Any:
        return context.window_manager.invoke_confirm(self, event)

    def run(self, context: Any) -> str:
        review.accept_all(armature_of(context))
        return "Accepted every change"


class BONESETTER_OT_merge_layer(Verb, bpy.types.Operator):
    """Put what the layer shows into the take itself, and remove the layer"""

    bl_idname = "bonesetter.merge_layer"
    bl_label = "Merge"
    bl_options = {"UNDO"}

    @classmethod
    def require(cls, context: Any) -> None:
        if Animation(animated_armature(context)).stack.layer is None:
            raise BonesetterError("There is no layer to merge.")

    def run(self, context: Any) -> str:
        layers.merge(armature_of(context))
        return "Merged the layer"


def has_changes(armature: Any) -> bool:
    animation, tally = Animation(armature), overview_of(armature).tally
    if animation.stack.layer is not None or any(tally[status] for status in MENDED):
        return True
    return any(entry.action == animation.action for entry in armature.bonesetter.history)


def _loop_of(context: Any, armature: Any) -> tuple[int, int]:
    row, margin = armature.bonesetter.faults[armature.bonesetter.active], _RUN_UP * rate_of(context.scene)
    return round(row.first - margin), round(row.last + margin)


def _is_looping(context: Any, armature: Any) -> bool:
    scene, chosen = context.scene, armature.bonesetter.active in overview_of(armature).faults
    return (
        chosen
        and scene.use_preview_range
        and (scene.frame_preview_start, scene.frame_preview_end) == _loop_of(context, armature)
    )
