"""Faults, kept poses and foot contacts as coloured marks in the timeline, the dope sheet and the graph editor."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np

from ..motion.arrays import Array
from ..scene.stored import contact_list, kept_poses
from .drawing import COLOURS, bars, listed

_RULER = 24  # pixels that the frame numbers take
_KEPT = (0.85, 0.45, 1.0, 0.9)
_CONTACT = (0.3, 0.65, 1.0, 0.9)


def draw() -> None:
    context: Any = bpy.context
    if not context.scene.bonesetter.show_spans or getattr(context.space_data, "mode", "") == "DRIVERS":
        return
    region, scale = context.region, context.preferences.system.ui_scale
    start, end = (region.view2d.region_to_view(x, 0)[0] for x in (0, region.width))

    def pixels(rows: list[Any]) -> tuple[Array, Array]:
        frames = np.array([(row.first - 0.5, row.last + 0.5) for row in rows])
        left, right = ((frames - start) / (end - start) * region.width).T
        return left, np.maximum(right, left + 2)

    armature, faults = listed(context)
    for status, rows in _grouped(faults, "status").items():
        bars(*pixels(rows), 0, region.height, (*COLOURS[status], 0.2))
    if armature is not None and len(armature.bonesetter.kept) and (marks := kept_poses.rows(armature)):
        middles = (np.array([mark.frame for mark in marks.values()]) - start) / (end - start) * region.width
        bars(middles - scale, middles + scale, 0, region.height, _KEPT)
        bars(middles - 4 * scale, middles + 4 * scale, region.height - (_RULER + 10) * scale, region.height, _KEPT)
    contacts = contact_list.rows(armature) if armature is not None and len(armature.bonesetter.contacts) else {}
    for lane, (_, rows) in enumerate(sorted(_grouped(contacts, "bone").items())):
        top = region.height - (_RULER + 5 * lane) * scale
        bars(*pixels(rows), top - 4 * scale, top, _CONTACT)


def _grouped(rows: dict[int, Any], name: str) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for row in rows.values():
        groups.setdefault(getattr(row, name), []).append(row)
    return groups
