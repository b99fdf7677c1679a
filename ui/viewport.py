"""The 3D View's overlay: marks on bad bones, and the chosen fault's ghost and joint paths."""

from __future__ import annotations

from functools import partial
from typing import Any

import bpy
import gpu
import numpy as np

from ..scene import review
from ..scene.faults.ghost import BLOCK, Ghost, ghost_of, ghost_of_repair, ghost_of_take
from ..scene.layers import shows_before
from ..scene.stored.rows import MENDED
from . import cache
from .drawing import COLOURS, active_list, lines


def draw() -> None:
    context: Any = bpy.context
    settings, frame = context.scene.bonesetter, context.scene.frame_current_final
    if (found := active_list(context)) is None or not context.space_data.overlay.show_overlays:
        return
    armature, overview = found
    gpu.state.depth_test_set("NONE")
    if settings.ghost_take:
        block = int(frame // BLOCK)
        if (
            whole := cache.get(("take", armature.name, block), partial(_ghost_of_take, armature.name, block))
        ) is not None:
            lines(whole.bones[np.abs(whole.frames - frame).argmin()], (*COLOURS["OPEN"], 0.5), 3)
    for index in overview.on_frame(frame) if settings.show_bones else ():
        if overview.statuses[index] != "IGNORED":
            _draw_bones(armature, overview.faults[index].bones, overview.statuses[index])
    record = armature.bonesetter
    if (status := overview.statuses.get(record.active)) is None:
        return
    is_previewed = record.preview and status not in MENDED and not shows_before(armature)  # which a preview would end
    if settings.show_ghost or is_previewed:
        options = is_previewed and (settings.solver, settings.child, settings.use_library, record.rate, record.floor)
        key = ("ghost", armature.name, record.active, record.revision, options)
        if (ghost := cache.get(key, partial(_ghost, armature.name, record.active, is_previewed))) is not None:
            _draw_ghost(ghost, frame, "SUGGESTED" if is_previewed else status)


def _ghost(name: str, index: int, is_previewed: bool) -> Ghost:
    armature = bpy.data.objects[name]
    if not is_previewed:
        return ghost_of(armature, index)
    settings = bpy.context.scene.bonesetter
    options = {"solver": settings.solver, "child": settings.child, "examples": settings.use_library}
    return ghost_of_repair(*review.preview_with_take(armature, index, settings.sensitivity, **options))


def _ghost_of_take(name: str, block: int) -> Ghost:
    return ghost_of_take(bpy.data.objects[name], block)


def _draw_bones(armature: Any, names: tuple[str, ...], status: str) -> None:
    bones = [armature.pose.bones[name] for name in names if name in armature.pose.bones]
    ends = [[armature.matrix_world @ bone.head, armature.matrix_world @ bone.tail] for bone in bones]
    lines(np.array(ends).reshape(-1, 2, 3), (*COLOURS[status], 0.8), 7)


def _draw_ghost(ghost: Ghost, frame: float, status: str) -> None:
    """Draw a joint's path before the repair and after it, and whichever of the two poses is not keyed."""
    lines(np.stack([ghost.path_before[:-1], ghost.path_before[1:]], 1), (*COLOURS["OPEN"], 0.9), 2)
    if ghost.path_after is None:
        return
    lines(np.stack([ghost.path_after[:-1], ghost.path_after[1:]], 1), (*COLOURS[status], 0.9), 2)
    if ghost.frames[0] <= frame <= ghost.frames[-1]:
        colour = (*COLOURS["SUGGESTED"], 0.9) if status == "SUGGESTED" else (*COLOURS["OPEN"], 0.5)
        lines(ghost.bones[np.abs(ghost.frames - frame).argmin()], colour, 4)
