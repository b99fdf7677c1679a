"""Faults, kept poses and foot contacts as coloured marks in the timeline, the dope sheet and the graph editor."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np

from ..motion.arrays import Array
from ..scene.stored import contact_list, kept_poses
from .drawing import COLOURS, active_list, bars

_RULER = 24  # pixels that the frame numbers take
_KEPT = (0.85, 0.45, 1.0, 0.9)
_CONTACT = (0.3, 0.65, 1.0, 0.9)


def draw() -> None:
    context: Any = bpy.context
    if not context.scene.bonesetter.show_spans or getattr(context.space_data, "mode", "") == "DRIVERS":
        return
    region, scale = context.region, context.preferences.system.ui_scale
    start, end = (region.view2d.region_to_view(x, 0)[0] for x in (0, region.width))

    def pixels(spans: Array) -> tuple[Array, Array]:
        """Return the left and right edges of the spans (rows, 2 or more) of frames that are in view."""
        spans = spans[(spans[:, 1] >= start - 1) & (spans[:, 0] <= end + 1), :2]
        left, right = ((spans + np.array([-0.5, 0.5]) - start) / (end - start) * region.width).T
        return left, np.maximum(right, left + 2)

    if (found := active_list(context)) is None:
        return
    armature, overview = found
    for status, spans in overview.spans.items():
        bars(*pixels(spans), 0, region.height, (*COLOURS[status], 0.2))
    if len(armature.bonesetter.kept) and (marks := kept_poses.rows(armature)):
        middles = (np.array([mark.frame for mark in marks.values()]) - start) / (end - start) * region.width
        bars(middles - scale, middles + scale, 0, region.height, _KEPT)
        bars(middles - 4 * scale, middles + 4 * scale, region.height - (_RULER + 10) * scale, region.height, _KEPT)
    lanes: dict[str, list[tuple[float, float]]] = {}
    for row in contact_list.rows(armature).values() if len(armature.bonesetter.contacts) else ():
        lanes.setdefault(row.bone, []).append((row.first, row.last))
    for lane, bone in enumerate(sorted(lanes)):
        top = region.height - (_RULER + 5 * lane) * scale
        bars(*pixels(np.array(lanes[bone])), top - 4 * scale, top, _CONTACT)
