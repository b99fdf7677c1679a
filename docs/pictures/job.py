"""The job that the guide opens with: a rough take becomes a game clip on a skinned character."""

import importlib
from typing import Any

import bpy
import numpy as np
from character import FRAMES, at_rest, helper
from mathutils import Euler
from panel import CLEAN_UP_ROW, EXTENSION, addon, armature, call, keys, toggle
from window import FOLDER, Steps, choose_file, click, idle, shoot, view, window


def game_clip() -> Steps:
    with bpy.context.temp_override(**view()):
        hero = at_rest(addon())
    show(hero, False)
    yield from _clean_up()
    yield from _retarget(armature(), hero)
    yield from _make_clip(hero)
    yield from _export()


def show(rig: Any, shown: bool) -> None:
    for each in (rig, *rig.children):
        each.hide_set(not shown)


def _look(frame: int, hips: str, distance: float = 4.6, turn: float = -1.1) -> None:
    """Go to a frame, and look at the body from its side, in the part of the view that the sidebar leaves free."""
    bpy.context.scene.frame_set(frame)
    region = view()["area"].spaces.active.region_3d
    region.view_rotation = Euler((1.35, 0, turn)).to_quaternion()
    region.view_location, region.view_distance = armature().pose.bones[hips].head, distance


def _paths(names: tuple[str, ...]) -> None:
    """Draw the paths of these bones over the scene's range."""
    rig = armature()
    with bpy.context.temp_override(**view()):
        bpy.ops.object.mode_set(mode="POSE")
        if any(bone.motion_path for bone in rig.pose.bones):
            bpy.ops.pose.paths_clear()
        for bone in rig.pose.bones:
            addon().scene.fcurves.versions.set_selected(bone, bone.name in names)
        bpy.ops.pose.paths_calculate(display_type="RANGE", range="SCENE")
    paths = rig.pose.animation_visualization.motion_path
    paths.show_keyframe_numbers = paths.show_keyframe_highlight = False


def _clean_up() -> Steps:
    takes, quat = helper(addon(), "make_take"), addon().motion.quaternions
    take = takes.damaged(takes.walk()).part(slice(FRAMES + 30))
    tilt = addon().motion.Pose(quat.exp(np.array([-0.09, 0, 0.05])), np.zeros(3))
    take.local.rotations[:, 0], take.local.positions[:, 0] = tilt.carry(take.local.at(slice(None), 0))
    importlib.import_module(f"{EXTENSION}.formats.bvh.export").from_take(take).write(FOLDER / "walk.bvh")
    yield from call("import_take", "EXEC_DEFAULT", filepath=str(FOLDER / "walk.bvh"))
    original = keys()
    yield from call("find_faults")
    for name in ("job_rough", "job_clean"):
        _paths(("Hips", "Foot.R", "Shin.L"))
        _look(102, "Hips")
        yield from shoot(name, 2.0)
        if name == "job_rough":
            yield from click(0.5, CLEAN_UP_ROW)
            yield from idle()
    assert keys() != original, "Clean Up Take"


def _retarget(source: Any, hero: Any) -> Steps:
    with bpy.context.temp_override(**view()):
        bpy.ops.object.mode_set(mode="OBJECT")
    show(hero, True)
    settings = bpy.context.scene.bonesetter_retarget
    settings.source, settings.target = source, hero
    yield from toggle("Clean Up", "Retarget")
    yield from call("retarget")
    show(source, False)
    bpy.context.view_layer.objects.active = hero
    _look(102, "torso")
    yield from shoot("job_retargeted", 2.0)
    yield from toggle("Retarget", "Clip")


def _make_clip(hero: Any) -> Steps:
    yield from call("find_loops")
    loop = hero.bonesetter.clip.loops[0]
    middle = round((loop.first + loop.last) / 2)
    _look(middle, "torso")
    yield from shoot("job_loops", 2.0)
    yield from call("use_loop", straight=True)
    yield from call("root_motion")
    _paths(("root", "torso", "foot_ik.L"))
    _look(middle, "torso", 4.0, -2.0)
    yield from shoot("job_root", 2.0)
    before = len(keys())
    yield from call("reduce_keys")
    assert len(keys()) < before / 2, "Reduce Keys"
    yield from toggle("Clip", "Clean Up")
    yield from _shoot_curves("job_reduced", "foot_ik.L")


def _shoot_curves(name: str, bone: str) -> Steps:
    """Take a picture of one bone's curves, with the Graph Editor in place of the 3D View."""
    for each in armature().pose.bones:
        addon().scene.fcurves.versions.set_selected(each, each.name == bone)
    area = view()["area"]
    area.type = "GRAPH_EDITOR"
    area.spaces.active.use_normalization, area.spaces.active.show_region_ui = True, False
    yield 1.5
    with bpy.context.temp_override(
        window=window(), area=area, region=next(r for r in area.regions if r.type == "WINDOW")
    ):
        bpy.ops.graph.view_all()
    yield from shoot(name, 3.0)
    area.type = "VIEW_3D"
    yield 1.0


def _export() -> Steps:
    with bpy.context.temp_override(**view()):
        bpy.ops.bonesetter.export_fbx("INVOKE_DEFAULT", deform_only=True)
    yield 3.0
    yield from choose_file(FOLDER / "walk.fbx")
    yield from call("export_gltf", "EXEC_DEFAULT", filepath=str(FOLDER / "walk.glb"), deform_only=True)
    assert (FOLDER / "walk.fbx").exists() and (FOLDER / "walk.glb").exists(), "the exports"
