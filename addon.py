"""Enabling and disabling the add-on."""

from __future__ import annotations

import atexit
from collections.abc import Callable
from functools import partial

import bpy

from . import cli, operators, ui
from .analysis.take_analysis import forget_analysis
from .scene.stored import marker_rows, records, retarget_map

_undo: list[Callable[[], object]] = []


def register() -> None:
    if _undo:
        return
    if not bpy.app.binary_path:  # the bpy module crashes or hangs at exit while a class is registered
        atexit.register(unregister)
        _undo.append(partial(atexit.unregister, unregister))
    for cls in (*records.CLASSES, *marker_rows.CLASSES, *retarget_map.CLASSES, *operators.CLASSES, *ui.CLASSES):
        bpy.utils.register_class(cls)
        _undo.append(partial(bpy.utils.unregister_class, cls))
    # The groups have no methods: bpy 4.2 never lets go of one, and would crash at exit if it led back to `bpy`.
    for owner, name, group in (
        (bpy.types.Object, "bonesetter", records.BonesetterRecord),
        (bpy.types.Scene, "bonesetter", operators.BonesetterSettings),
        (bpy.types.Scene, "bonesetter_markers", marker_rows.BonesetterMarkers),
        (bpy.types.Scene, "bonesetter_retarget", retarget_map.BonesetterRetarget),
    ):
        setattr(owner, name, bpy.props.PointerProperty(type=group))
        _undo.append(partial(delattr, owner, name))
    _undo.append(partial(bpy.utils.unregister_cli_command, bpy.utils.register_cli_command("bonesetter", cli.main)))
    _undo.append(forget_analysis)
    _undo.extend(ui.attach())


def unregister() -> None:
    while _undo:
        _undo.pop()()
