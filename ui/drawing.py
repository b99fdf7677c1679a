"""Colours and primitives that the overlays share."""

from __future__ import annotations

from typing import Any

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..errors import BonesetterError
from ..motion.arrays import Array
from ..scene.armature.selection import armature_of
from ..scene.stored.overview import Overview, overview_of

COLOURS = {
    "OPEN": (1.0, 0.25, 0.15),
    "IGNORED": (0.55, 0.55, 0.55),
    "SUGGESTED": (0.45, 0.6, 0.95),
    "REPAIRED": (0.2, 0.85, 0.45),
    "REVIEW": (1.0, 0.72, 0.1),
}


def active_list(context: Any) -> tuple[Any, Overview] | None:
    """Return the armature that is being worked on and its fault list, or None if there is none."""
    try:
        armature = armature_of(context)
        return armature, overview_of(armature)
    except BonesetterError:
        return None


def lines(points: Array, colour: tuple[float, ...], width: float) -> None:
    """Draw segments (segments, 2, 3) in the world, but for those with a missing end."""
    points = points[np.isfinite(points).all((1, 2))]
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", width * bpy.context.preferences.system.ui_scale)
    _draw(shader, "LINES", points.reshape(-1, 3), colour)


def bars(left: Array, right: Array, bottom: float, top: float, colour: tuple[float, ...]) -> None:
    """Draw rectangles of one height, in a region's pixels."""
    x = np.column_stack([left, right, right, left, right, left])
    y = np.broadcast_to([bottom, bottom, top, bottom, top, top], x.shape)
    _draw(gpu.shader.from_builtin("UNIFORM_COLOR"), "TRIS", np.stack([x, y, 0 * x], -1).reshape(-1, 3), colour)


def _draw(shader: Any, primitive: Any, points: Array, colour: tuple[float, ...]) -> None:
    if len(points):
        shader.uniform_float("color", colour)
        gpu.state.blend_set("ALPHA")
        batch_for_shader(shader, primitive, {"pos": np.ascontiguousarray(points, np.float32)}).draw(shader)
        gpu.state.blend_set("NONE")
