"""The operators for going through a long list. Each can be given a shortcut."""

from typing import Any

import bpy

from ..errors import BonesetterError
from ..scene.armature.selection import armature_of
from ..scene.fcurves.animation import rate_of
from ..scene.stored.overview import overview_of
from .filtering import shown_rows
from .rows import WithRows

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
