"""The panels, the fault list and the overlays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import bpy

from . import cache, timeline, viewport
from .clip_panel import BONESETTER_PT_clip, BONESETTER_UL_loops
from .fault_list import BONESETTER_UL_faults
from .keypoint_panel import BONESETTER_PT_keypoints, BONESETTER_UL_pairings
from .panels import BONESETTER_PT_changes, BONESETTER_PT_faults, BONESETTER_PT_options, BONESETTER_PT_range
from .retarget_panel import BONESETTER_PT_retarget, BONESETTER_UL_matches
from .tool_panels import BONESETTER_PT_ground, BONESETTER_PT_polish, BONESETTER_PT_targets, BONESETTER_UL_contacts

_IN_MENUS = "Motion Capture, with Bonesetter (.bvh)"
CLASSES = (
    BONESETTER_UL_faults,
    BONESETTER_UL_contacts,
    BONESETTER_PT_faults,
    BONESETTER_PT_changes,
    BONESETTER_PT_range,
    BONESETTER_PT_targets,
    BONESETTER_PT_ground,
    BONESETTER_PT_polish,
    BONESETTER_UL_matches,
    BONESETTER_PT_retarget,
    BONESETTER_UL_loops,
    BONESETTER_PT_clip,
    BONESETTER_UL_pairings,
    BONESETTER_PT_keypoints,
    BONESETTER_PT_options,
)


def attach() -> list[Callable[[], object]]:
    """Hook into Blender's menus, handlers and editors, and return the calls that unhook."""
    undo: list[Callable[[], object]] = [cache.clear]
    handlers = bpy.app.handlers
    hooks: list[tuple[Any, Any]] = [(bpy.types.TOPBAR_MT_file_import, _import_menu)]
    hooks += [(bpy.types.TOPBAR_MT_file_export, _export_menu)]
    hooks += [(handlers.depsgraph_update_post, cache.on_update)]
    hooks += [(events, cache.on_reload) for events in (handlers.load_post, handlers.undo_post, handlers.redo_post)]
    for owner, function in hooks:
        owner.append(function)
        undo.append(partial(owner.remove, function))
    for space, draw, stage in (
        (bpy.types.SpaceView3D, viewport.draw, "POST_VIEW"),
        (bpy.types.SpaceDopeSheetEditor, timeline.draw, "POST_PIXEL"),
        (bpy.types.SpaceGraphEditor, timeline.draw, "POST_PIXEL"),
    ):
        undo.append(partial(space.draw_handler_remove, space.draw_handler_add(draw, (), "WINDOW", stage), "WINDOW"))
    return undo


def _import_menu(menu: Any, context: Any) -> None:
    menu.layout.operator("bonesetter.import_take", text="Motion Capture, with Bonesetter (.bvh, SMPL)")


def _export_menu(menu: Any, context: Any) -> None:
    menu.layout.operator("bonesetter.export_bvh", text=_IN_MENUS)
