"""Faults as coloured spans in the timeline, the dope sheet and the graph editor."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np

from .drawing import COLOURS, bars, listed


def draw() -> None:
    context: Any = bpy.context
    if not context.scene.bonesetter.show_spans or getattr(context.space_data, "mode", "") == "DRIVERS":
        return
    region, rows = context.region, listed(context)[1].values()
    start, end = (region.view2d.region_to_view(x, 0)[0] for x in (0, region.width))
    spans = [(row.status, row.first - 0.5, row.last + 0.5) for row in rows]
    for status, colour in COLOURS.items():
        frames = np.array([span[1:] for span in spans if span[0] == status]).reshape(-1, 2)
        left, right = ((frames - start) / (end - start) * region.width).T
        right = np.maximum(right, left + 2)
        bars(left, right, 0, region.height, (*colour, 0.16))
        bars(left, right, 0, 5 * context.preferences.system.ui_scale, (*colour, 0.9))
