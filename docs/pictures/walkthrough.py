"""Use the add-on in a real Blender window, check each step, and take the manual's pictures.

make.sh starts it. PARTS in the environment may name some of: job, character, tools.
"""

import cProfile
import importlib
import os
import pstats
import sys
from itertools import chain
from pathlib import Path

import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).parent))

from character import rough_take, skinned
from job import game_clip
from panel import CLEAN_UP_ROW, EXTENSION, addon, armature, call, empty_scene, keys, look_at, toggle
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

POINTS = Path("examples/walk.csv").absolute()


def install() -> Steps:
    yield from press("ESC")  # the splash screen
    with bpy.context.temp_override(**view()):
        bpy.ops.extensions.package_install_files(filepath=str(ARCHIVE), repo="user_default", enable_on_install=True)
    bpy.data.batch_remove(list(bpy.data.objects))
    yield from open_sidebar("Bonesetter")
    yield from shoot("empty")


def plain_take() -> Steps:
    """Import the given take, find and repair its faults, undo and redo that, and export it."""
    empty_scene()
    yield from call("import_take", "EXEC_DEFAULT", filepath=str(TAKE))
    assert armature().select_get(), "the import is selected"
    with bpy.context.temp_override(**view()):
        bpy.ops.object.mode_set("EXEC_DEFAULT", True, mode="POSE")
    original = keys()
    yield from call("find_faults")
    yield from call("next_fault")
    yield from shoot("review")
    record = armature().bonesetter
    assert bpy.context.scene.frame_current == record.faults[record.active].first, "Next goes to the fault"

    yield from call("repair_faults")
    assert keys() != original and all(row.status != "OPEN" for row in armature().bonesetter.faults), "Repair All"
    repaired = keys()
    yield from press("Z", ctrl=True)
    yield 1.0
    assert keys() == original, "undo restores the take"
    yield from press("Z", ctrl=True, shift=True)
    yield 1.0
    assert keys() == repaired, "redo repairs it again"

    with bpy.context.temp_override(**view()):
        bpy.ops.bonesetter.export_bvh("INVOKE_DEFAULT")
    yield from choose_file(FOLDER / "clean.bvh")
    written = importlib.import_module(f"{EXTENSION}.formats.bvh").Bvh.read(FOLDER / "clean.bvh").take()
    assert len(written) == bpy.context.scene.frame_end, "the whole take is exported"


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


def tools() -> Steps:
    """Each tool's operator."""
    package, settings, rig = addon(), bpy.context.scene.bonesetter, armature()
    analysis = package.analysis.take_analysis.TakeAnalysis(package.scene.armature.reading.Rig(rig).take)
    arm = min(analysis.limbs, key=lambda limb: limb in analysis.stance.legs)
    settings.frame_start, settings.frame_end = 60, 80
    package.scene.faults.showing.show(rig, package.repair.Fault((analysis.skeleton.names[arm.end],), 70, 70))
    look_at(70)
    yield from toggle("Clean Up", "Selected Bones")
    before = keys()
    yield from call("repair_range")
    yield from shoot("range")
    assert keys() != before, "Repair Range changes keys"
    yield from toggle("Selected Bones", "Feet, Jitter and Limits")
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

    yield from toggle("Feet, Jitter and Limits")
    empty_scene()
    with bpy.context.temp_override(**view()):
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
        rig = skinned(addon(), rough_take(addon()))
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
            for tool in [note.tool for note in rig.bonesetter.notes]:
                yield from call(tool)
            assert not rig.bonesetter.notes, "Clean Up Take, and the buttons on its notes"


PARTS = {"job": [game_clip], "character": [on_a_character, rough], "tools": [plain_take, long_list, tools]}
chosen = os.environ.get("PARTS", " ".join(PARTS)).split()
play(chain(install(), *(step() for part in chosen for step in PARTS[part])))
