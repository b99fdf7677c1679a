"""The add-on in the window: its panels, its operators and the armature that they work on."""

import importlib
from typing import Any

import bpy
import numpy as np
from mathutils import Euler
from window import Steps, click, idle, view

EXTENSION = "bl_ext.user_default.bonesetter"
# Pixels from the sidebar's top: the first header, the step from one closed panel to the next, and Clean Up Take.
FIRST_HEADER, HEADER_STEP, CLEAN_UP_ROW = 14, 27, 52


def addon() -> Any:
    return importlib.import_module(EXTENSION)


def armature() -> Any:
    return bpy.context.view_layer.objects.active


def keys() -> bytes:
    curves = addon().scene.fcurves.animation.Animation(armature()).curves.values()
    return b"".join(addon().scene.fcurves.keys.read_keys(curve).tobytes() for curve in curves)


def look_at(frame: int) -> None:
    bpy.context.scene.frame_set(frame)
    heads, space = (
        np.array([bone.head for bone in armature().pose.bones if bone.bone.use_deform]),
        view()["area"].spaces.active,
    )
    space.region_3d.view_location, space.region_3d.view_distance = heads.mean(0), 2.6 * np.ptp(heads[:, 2])
    space.region_3d.view_rotation = Euler((1.4, 0, -0.5)).to_quaternion()


def call(name: str, how: str = "INVOKE_DEFAULT", **options: Any) -> Steps:
    """Run an operator as its button does, and wait for it."""
    with bpy.context.temp_override(**view()):
        assert getattr(bpy.ops.bonesetter, name)(how, True, **options) <= {"FINISHED", "RUNNING_MODAL"}, name
    yield from idle()


def header_row(label: str) -> int:
    """Return the row of a panel's header, while all the panels above it are closed."""
    panels = [each for each in addon().ui.CLASSES if issubclass(each, bpy.types.Panel)]
    labels = [each.bl_label for each in panels if not getattr(each, "bl_parent_id", "")]
    return FIRST_HEADER + HEADER_STEP * labels.index(label)


def toggle(*labels: str) -> Steps:
    """Open or close these panels, one after the other."""
    for label in labels:
        yield from click(0.3, header_row(label))
        yield 0.7


def empty_scene() -> None:
    with bpy.context.temp_override(**view()):
        if bpy.context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions])
