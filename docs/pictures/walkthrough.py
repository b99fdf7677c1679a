"""A whole job in a real Blender window, with real clicks. It checks each step and takes the manual's pictures.

make.sh starts it.
"""

import cProfile
import importlib
import pstats
import sys
from itertools import chain
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Euler

sys.path.insert(0, str(Path(__file__).parent))

from character import rough_take, skinned
from window import (
    ARCHIVE,
    FOLDER,
    TAKE,
    Steps,
    choose_file,
    click,
    idle,
    open_sidebar,
    play,
    press,
    shoot,
    view,
    window,
)

EXTENSION = "bl_ext.user_default.bonesetter"
POINTS = Path("examples/walk.csv").absolute()
# Pixels from the sidebar's top.
HEADER_ROW, CLEAN_UP_ROW, IMPORT_ROW, FIRST_FAULT_ROW = 14, 52, 105, 112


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


def install() -> Steps:
    yield from press("ESC")  # the splash screen
    with bpy.context.temp_override(**view()):
        bpy.ops.extensions.package_install_files(filepath=str(ARCHIVE), repo="user_default", enable_on_install=True)
    bpy.data.batch_remove(list(bpy.data.objects))
    yield from open_sidebar("Bonesetter")
    yield from shoot("empty")


def whole_job() -> Steps:
    """Import, find, review, repair, plant the feet and export."""
    yield from click(0.5, IMPORT_ROW)
    yield from choose_file(TAKE)
    yield from shoot("imported")
    assert armature().select_get(), "the import is selected"
    with bpy.context.temp_override(**view()):
        bpy.ops.object.mode_set("EXEC_DEFAULT", True, mode="POSE")
    original = keys()

    yield from call("find_faults")
    yield from click(0.5, FIRST_FAULT_ROW + 20)
    yield from shoot("review")
    fault = armature().bonesetter.faults[1]
    assert bpy.context.scene.frame_current == fault.first, "a click on a row goes to the fault"
    look_at(max(int(fault.first), int(fault.last) - 2))
    yield from shoot("plain_before")

    yield from call("repair_faults")
    assert keys() != original and all(row.status != "OPEN" for row in armature().bonesetter.faults), "Repair All"
    yield from shoot("plain_after")
    repaired = keys()
    yield from press("Z", ctrl=True)
    yield 1.0
    assert keys() == original, "undo restores the take"
    yield from press("Z", ctrl=True, shift=True)
    yield 1.0
    assert keys() == repaired, "redo repairs it again"

    yield from call("plant_feet")
    yield from shoot("planted")
    assert keys() != repaired, "Plant Feet changes keys"
    with bpy.context.temp_override(**view()):
        bpy.ops.bonesetter.export_bvh("INVOKE_DEFAULT")
    yield from shoot("export", 2.0)
    yield from choose_file(FOLDER / "clean.bvh")
    written = importlib.import_module(f"{EXTENSION}.formats.bvh").Bvh.read(FOLDER / "clean.bvh").take()
    assert len(written) == bpy.context.scene.frame_end, "the whole take is exported"
    print(
        f"{len(armature().bonesetter.faults)} faults found, {len(addon().repair.find_faults(written))} in the export."
    )


def long_list() -> Steps:
    """Time our part of a redraw of the whole window with a thousand faults listed, and cancel their repair."""
    record, scene = armature().bonesetter, addon().scene
    record.faults.clear()
    names, last = [bone.name for bone in armature().pose.bones], bpy.context.scene.frame_end
    animation = scene.fcurves.animation.Animation(armature())
    for index, first in enumerate(np.linspace(2, last - 3, 1000).round()):
        scene.stored.records.add_row(
            animation, addon().repair.Fault((names[index % len(names)],), first, first + 1, "spike")
        )
    record.active = 500
    yield from shoot("long_list")
    with cProfile.Profile() as profile:
        for _ in range(10):
            addon().operators.base.redraw(bpy.context)
            yield 0.5
    spent = pstats.Stats(profile).get_stats_profile().total_tt
    print(
        f"With 1,000 faults listed, Python takes {spent / 10 * 1e3:.0f} ms of a redraw, under a profiler.", flush=True
    )
    before = keys()
    with bpy.context.temp_override(**view()):
        bpy.ops.bonesetter.repair_faults("INVOKE_DEFAULT")
    yield from shoot("progress", 0.5)
    assert window().modal_operators, "Repair All is still at work"
    yield from press("ESC")
    yield from idle()
    assert keys() == before, "Esc changes nothing"
    record.faults.clear()


def call(name: str, **options: Any) -> Steps:
    with bpy.context.temp_override(**view()):
        assert getattr(bpy.ops.bonesetter, name)("INVOKE_DEFAULT", True, **options) != {"CANCELLED"}, name
    yield from idle()


def tools() -> Steps:
    """Each tool's operator."""
    package, settings, rig = addon(), bpy.context.scene.bonesetter, armature()
    analysis = package.analysis.take_analysis.TakeAnalysis(package.scene.armature.reading.Rig(rig).take)
    arm = min(analysis.limbs, key=lambda limb: limb in analysis.ground.legs)
    settings.frame_start, settings.frame_end = 60, 80
    package.scene.showing.show(rig, package.repair.Fault((analysis.skeleton.names[arm.end],), 70, 70))
    look_at(70)
    yield from click(0.25, HEADER_ROW)  # fold the first panel away
    yield 0.5
    before = keys()
    yield from call("repair_range")
    yield from shoot("range")
    assert keys() != before, "Repair Range changes keys"
    yield from call("add_target")
    settings.target.location.z += 0.15 * analysis.size
    for name in ("reach", "aim", "pin", "find_contacts", "smooth", "plant_feet"):
        before = keys()
        yield from call(name)
        assert (keys() != before) == (name != "find_contacts"), name
        if name in ("reach", "plant_feet"):
            yield from shoot(name)
    for ending in ("cancel_ik", "apply_ik"):
        yield from call("edit_ik")
        rig.bonesetter.ik.target.location.z += 0.1 * analysis.size
        yield from shoot("edit_ik")
        yield from call(ending)
    yield from call("learn_limits")
    yield from call("enforce_limits")

    with bpy.context.temp_override(**view()):
        bpy.ops.object.mode_set(mode="OBJECT")
        bpy.data.batch_remove(list(bpy.data.objects))
        bpy.ops.bonesetter.import_keypoints(filepath=str(POINTS))
    yield from call("fit_keypoints")
    settings.body, settings.armature = "ARMATURE", armature()
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj.type == "EMPTY")
    yield from call("map_keypoints")
    look_at(50)
    yield from shoot("keypoints")


def on_a_character() -> Steps:
    """The bundled faults on a skinned Rigify human: find, step, repair on a layer, compare, plant, merge."""
    with bpy.context.temp_override(**view()):
        rig = skinned(addon(), None)
    original, record = keys(), rig.bonesetter
    yield from call("find_faults")
    assert record.faults and all(rig.pose.bones[row.bones[0].name].custom_shape for row in record.faults), "controls"
    for _ in range(2):
        yield from call("next_fault")
    look_at(int(record.faults[record.active].last) - 2)
    yield from shoot("before", 6.0)
    record.on_layer = True
    yield from call("repair_faults")
    assert keys() != original and all(row.status != "OPEN" for row in record.faults), "Repair All"
    yield from shoot("after", 6.0)
    for name in ("play_fault", "before_after", "before_after", "play_fault", "plant_feet", "merge_layer", "revert_all"):
        yield from call(name)
    assert keys() == original, "Revert All"


def rough() -> Steps:
    """The bundled walk as a camera's tracker might give it, and then Clean Up Take."""
    with bpy.context.temp_override(**view()):
        rig = skinned(addon(), rough_take())
    yield from call("find_faults")
    assert {"stabilize", "ground"} <= {note.tool for note in rig.bonesetter.notes}, "notes"
    for name in ("rough", "steady"):
        with bpy.context.temp_override(**view()):
            rig.data.bones.active, options = rig.data.bones["hand_fk.R"], {"display_type": "RANGE", "range": "SCENE"}
            for bone in rig.data.bones:
                bone.select = bone.name in ("hand_fk.R", "head", "foot_ik.R")
            bpy.ops.pose.paths_calculate(**options)
        paths = rig.pose.animation_visualization.motion_path
        paths.show_keyframe_numbers = paths.show_keyframe_highlight = False
        look_at(50)
        yield from shoot(name, 2.0)
        if name == "rough":
            yield from click(0.5, CLEAN_UP_ROW)
            yield from idle()
            assert not rig.bonesetter.notes, "Clean Up Take"
    with bpy.context.temp_override(**view()):
        bpy.ops.object.mode_set(mode="OBJECT")
    bpy.data.batch_remove(list(bpy.data.objects))


play(chain(install(), on_a_character(), rough(), whole_job(), long_list(), tools()))
