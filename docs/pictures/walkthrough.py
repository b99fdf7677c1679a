"""A whole job in a real Blender window, with real clicks. It checks each step and takes the manual's pictures.

make.sh starts it.
"""

import importlib
import os
import shutil
import sys
import traceback
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Euler

ARCHIVE, TAKE, FOLDER = (Path(word).absolute() for word in sys.argv[sys.argv.index("--") + 1 :])
HEADER_ROW, FIND_ROW, FIRST_FAULT_ROW, REPAIR_RANGE_ROW = 14, 46, 82, 130  # pixels from the sidebar's top
TOOL_HEADERS = (162, 191, 218, 245)
POINTS = Path(os.environ.get("POINTS", "examples/walk.csv")).absolute()
Steps = Iterator[float]  # each value is a pause in seconds


def window() -> Any:
    return bpy.context.window_manager.windows[0]


def view(kind: str = "WINDOW") -> dict[str, Any]:
    area = next(area for area in window().screen.areas if area.type == "VIEW_3D")
    return {"window": window(), "area": area, "region": next(r for r in area.regions if r.type == kind)}


def press(key: str, x: int, y: int, **modifiers: bool) -> Steps:
    for value in ("PRESS", "RELEASE"):
        window().event_simulate(key, value, x=x, y=y, **modifiers)
        yield 0.1


def click(across: float, down: int) -> Steps:
    """A share of the sidebar's width, and pixels from its top."""
    region = view("UI")["region"]
    x, y = region.x + int(region.width * across), region.y + region.height - down
    for nudge in (2, 0):
        window().event_simulate("MOUSEMOVE", "NOTHING", x=x + nudge, y=y)
        yield 0.3
    yield from press("LEFTMOUSE", x, y)


def idle() -> Steps:
    yield 0.3
    while window().modal_operators:
        yield 0.3
    yield 0.7


def shoot(name: str, pause: float = 1.0) -> Steps:
    """Blender's own screenshots come out black with software rendering, so Xvfb's frame buffer is copied."""
    yield pause
    shutil.copy(FOLDER / "Xvfb_screen0", FOLDER / f"{name}.xwd")


def keys() -> bytes:
    scene = importlib.import_module("bl_ext.user_default.bonesetter.scene")
    curves = scene.animation.Animation(bpy.context.view_layer.objects.active).curves.values()
    return b"".join(scene.keys.read_keys(curve).tobytes() for curve in curves)


def look_at(bone: str, frame: int) -> None:
    armature, space = bpy.context.view_layer.objects.active, view()["area"].spaces.active
    bpy.context.scene.frame_set(frame)
    heads = np.array([each.head for each in armature.pose.bones])
    space.region_3d.view_location = armature.pose.bones[bone].head if bone else heads.mean(0)
    space.region_3d.view_distance, space.clip_end = 2.6 * np.ptp(heads[:, 2]), 1e4
    space.region_3d.view_rotation = Euler((1.4, 0, -0.5)).to_quaternion()


def open_sidebar() -> Steps:
    view()["area"].spaces.active.show_region_ui = True
    yield 1.0
    region = view("UI")["region"]
    region.active_panel_category = "Bonesetter"
    y = region.y + region.height - 60
    for kind, value, x in (
        ("MOUSEMOVE", "NOTHING", region.x + 2),
        ("MOUSEMOVE", "NOTHING", region.x),
        ("LEFTMOUSE", "PRESS", region.x),
        ("MOUSEMOVE", "NOTHING", region.x - 110),
        ("LEFTMOUSE", "RELEASE", region.x - 110),
    ):
        window().event_simulate(kind, value, x=x, y=y)
        yield 0.3


def clean_up() -> Steps:
    yield from press("ESC", 300, 500)  # the splash screen
    with bpy.context.temp_override(**view()):
        bpy.ops.extensions.package_install_files(filepath=str(ARCHIVE), repo="user_default", enable_on_install=True)
    for obj in list(bpy.data.objects):
        bpy.data.objects.remove(obj)
    yield from open_sidebar()
    yield from shoot("empty")
    with bpy.context.temp_override(**view()):
        bpy.ops.bonesetter.import_bvh("EXEC_DEFAULT", True, filepath=str(TAKE))
        bpy.ops.object.mode_set("EXEC_DEFAULT", True, mode="POSE")
    timeline = next(area for area in window().screen.areas if area.type == "DOPESHEET_EDITOR")
    with bpy.context.temp_override(window=window(), area=timeline, region=timeline.regions[-1]):
        bpy.ops.action.view_all()
    original = keys()

    def faults() -> Any:
        return bpy.context.view_layer.objects.active.bonesetter.faults

    yield from click(0.25, FIND_ROW)
    yield from idle()
    assert len(faults()), "Find Faults lists faults"
    yield from click(0.5, FIRST_FAULT_ROW + 20)
    yield 0.5
    fault = faults()[1]
    assert bpy.context.scene.frame_current == fault.first, "a click on a row goes to the fault"
    first, last = int(fault.first), int(fault.last)
    look_at("", last - 2)
    yield from shoot("before")

    yield from click(0.7, FIND_ROW)
    yield from shoot("progress", 0.0)
    yield from press("ESC", 500, 500)
    yield from idle()
    assert keys() == original, "Esc changes nothing"
    yield from click(0.7, FIND_ROW)
    yield from idle()
    assert keys() != original and all(row.status != "OPEN" for row in faults()), "Repair All repairs"
    yield from shoot("after")
    yield from press("Z", 500, 500, ctrl=True)
    yield 1.0
    assert keys() == original, "undo restores the take"

    settings = bpy.context.scene.bonesetter
    settings.frame_start, settings.frame_end = first, last
    yield from click(0.25, HEADER_ROW)  # fold the first panel away
    yield 0.5
    yield from click(0.5, REPAIR_RANGE_ROW)
    yield from idle()
    yield from shoot("range")
    assert keys() != original, "Repair Range repairs"
    yield from press("Z", 500, 500, ctrl=True)
    yield 1.0
    assert keys() == original, "undo restores the range"


def call(name: str, **options: Any) -> Steps:
    with bpy.context.temp_override(**view()):
        assert getattr(bpy.ops.bonesetter, name)("INVOKE_DEFAULT", True, **options) == {"FINISHED"}, name
    yield 0.4


def tools() -> Steps:
    """Each tool's operator, with its panel open."""
    package, settings = importlib.import_module("bl_ext.user_default.bonesetter"), bpy.context.scene.bonesetter
    yield from call_and_wait("repair_faults")
    armature = bpy.context.view_layer.objects.active
    study = package.repair.study.Study(package.scene.rig.Rig(armature).take)
    hand = next(limb.end for limb in study.limbs if limb not in study.ground.legs)
    settings.frame_start, settings.frame_end = 60, 80
    package.scene.showing.show(armature, package.repair.Fault((study.skeleton.names[hand],), 70, 70))
    look_at("", 70)
    for row in reversed(TOOL_HEADERS):
        yield from click(0.3, row)
    yield from call("add_target")
    settings.target.location.z += 0.15 * study.size
    for name in ("reach", "aim", "pin", "find_contacts", "smooth", "plant_feet"):
        before = keys()
        yield from call(name)
        assert (keys() != before) == (name != "find_contacts"), name
        if name in ("reach", "plant_feet"):
            yield from shoot(name)
    for ending in ("cancel_ik", "apply_ik"):
        yield from call("edit_ik")
        armature.bonesetter.ik.target.location.z += 0.1 * study.size
        yield from shoot("edit_ik")
        yield from call(ending)
    yield from call("learn_limits")
    yield from call("enforce_limits")

    with bpy.context.temp_override(**view()):
        bpy.ops.object.mode_set(mode="OBJECT")
        bpy.data.batch_remove(list(bpy.data.objects))
        bpy.ops.bonesetter.import_keypoints(filepath=str(POINTS))
    yield from call("fit_keypoints")
    settings.body, settings.armature = "ARMATURE", bpy.context.view_layer.objects.active
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj.type == "EMPTY")
    yield from call("map_keypoints")
    look_at("", 50)
    yield from click(0.3, 40)  # fold Selected Bones away
    yield from shoot("keypoints")


def call_and_wait(name: str) -> Steps:
    with bpy.context.temp_override(**view()):
        getattr(bpy.ops.bonesetter, name)("INVOKE_DEFAULT", True)
    yield from idle()


def advance(steps: Steps = chain(clean_up(), tools())) -> float | None:  # noqa: B008, as the timer resumes this one generator
    try:
        return next(steps)
    except StopIteration:
        print("The walkthrough passed.", flush=True)
        os._exit(0)
    except Exception:  # noqa: BLE001, since a timer's error would leave the window open for ever
        traceback.print_exc()
        next(failure := shoot("failure")), next(failure, None)
        os._exit(1)


FOLDER.mkdir(parents=True, exist_ok=True)
bpy.app.timers.register(advance, first_interval=2.0)
