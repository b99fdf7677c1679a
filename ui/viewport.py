"""The 3D View's overlay: marks on bad bones, and the chosen fault's ghost and joint paths."""

from __future__ import annotations

from functools import partial
from typing import Any

import bpy
import gpu
import numpy as np

from ..scene.faults.ghost import BLOCK, Ghost, ghost_of, ghost_of_take
from . import cache
from .drawing import COLOURS, lines, listed


def draw() -> None:
    context: Any = bpy.context
    settings, frame = context.scene.bonesetter, context.scene.frame_current_final
    armature, rows = listed(context)
    if armature is None or not context.space_data.overlay.show_overlays:
        return
    gpu.state.depth_test_set("NONE")
    if settings.ghost_take:
        block = int(frame // BLOCK)
        if (whole := cache.get(("take", armature.name, block), partial(_whole, armature.name, block))) is not None:
            lines(whole.bones[np.abs(whole.frames - frame).argmin()], (*COLOURS["OPEN"], 0.5), 3)
    if settings.show_bones:
        for row in rows.values():
            if row.first - 0.5 <= frame <= row.last + 0.5 and row.status != "IGNORED":
                _mark(armature, row)
    if settings.show_ghost and (row := rows.get(index := armature.bonesetter.active)) is not None:
        key = ("ghost", armature.name, index, row.first, row.last, row.status, row.fingerprint)
        if (ghost := cache.get(key, partial(_ghost, armature.name, index))) is not None:
            _haunt(ghost, frame, row.status)


def _ghost(name: str, index: int) -> Ghost:
    return ghost_of(bpy.data.objects[name], index)


def _whole(name: str, block: int) -> Ghost:
    return ghost_of_take(bpy.data.objects[name], block)


def _mark(armature: Any, row: Any) -> None:
    bones = [armature.pose.bones[bone.name] for bone in row.bones if bone.name in armature.pose.bones]
    ends = [[armature.matrix_world @ bone.head, armature.matrix_world @ bone.tail] for bone in bones]
    lines(np.array(ends).reshape(-1, 2, 3), (*COLOURS[row.status], 0.8), 7)


def _haunt(ghost: Ghost, frame: float, status: str) -> None:
    lines(np.stack([ghost.path_before[:-1], ghost.path_before[1:]], 1), (*COLOURS["OPEN"], 0.9), 2)
    if ghost.path_after is not None:
        lines(np.stack([ghost.path_after[:-1], ghost.path_after[1:]], 1), (*COLOURS[status], 0.9), 2)
        if ghost.frames[0] <= frame <= ghost.frames[-1]:
            lines(ghost.bones[np.abs(ghost.frames - frame).argmin()], (*COLOURS["OPEN"], 0.5), 4)
