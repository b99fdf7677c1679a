"""The operators on all of a take's changes: Before / After, Revert All, Accept All and Merge Layer."""

from typing import Any

import bpy

from ..errors import BonesetterError
from ..scene import layers, review
from ..scene.armature.selection import armature_of
from ..scene.fcurves.animation import Animation
from ..scene.stored.before import leave_before
from ..scene.stored.overview import overview_of
from ..scene.stored.rows import MENDED
from .base import Verb, animated_armature
from .rows import kept_keys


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
        reverted = review.revert_with_report(armature_of(context), None)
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
