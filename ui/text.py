"""Text that wraps to the panel, which Blender's labels do not."""

from __future__ import annotations

import textwrap
from functools import lru_cache
from typing import Any

_wrapped = lru_cache(64)(textwrap.wrap)


def width(context: Any) -> float:
    """Return the sidebar's width, in pixels at the standard scale."""
    return float(context.region.width / context.preferences.system.ui_scale)


def paragraph(context: Any, layout: Any, text: str, icon: str = "NONE") -> None:
    pixels = width(context) - (75 if icon == "NONE" else 97)
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(_wrapped(text, max(int(pixels / 6), 12))):
        column.label(text=line, icon=icon if not number or icon == "NONE" else "BLANK1", translate=False)
