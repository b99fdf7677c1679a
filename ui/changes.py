"""The body of the Before and After panel."""

from __future__ import annotations

from typing import Any

from ..scene import layers
from ..scene.fcurves.animation import Animation
from .text import paragraph

_EXPORTING = "Merge before you use Blender's FBX exporter, which writes the raw take and each track as clips."


def draw_changes(context: Any, layout: Any, armature: Any) -> None:
    before, row = layers.shows_before(armature), layout.row(align=True)
    row.operator("bonesetter.before_after", text="Showing Before" if before else "Before / After", depress=before)
    row.operator("bonesetter.revert_all")
    row.operator("bonesetter.accept_all", text="", icon="CHECKMARK")
    layout.prop(context.scene.bonesetter, "ghost_take")
    if (layer := Animation(armature).stack.layer) is None:
        layout.prop(armature.bonesetter, "on_layer")
        return
    row = layout.row(align=True)
    row.prop(layer, "influence", text="Layer", slider=True)
    row.operator("bonesetter.merge_layer")
    paragraph(context, layout, _EXPORTING, "INFO")
