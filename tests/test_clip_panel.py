"""The clip tools on armatures: plain, layered and control rigs."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from clip_takes import cloud_miss, elsewhere, imported, reaching, rigid_miss, seam, skin, skin_points, stroll
from control_rigs import key, perform, rigify, with_ik_legs
from rigs import build, curves, keys, set_mode, shown
from takes import cut, walk

from bonesetter import scene
from bonesetter.errors import BonesetterError
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.fbx.file import Fbx
from bonesetter.formats.gltf.file import Gltf
from bonesetter.formats.nodes.performance import performances
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm

ops = bpy.ops.bonesetter
BODY = ["Hips", "Head", "Hand.L", "Hand.R", "Shin.L", "Foot.L", "Shin.R", "Foot.R"]
RIGIFY = [
    "DEF-spine",
    "DEF-spine.006",
    "DEF-hand.L",
    "DEF-hand.R",
    "DEF-shin.L",
    "DEF-foot.L",
    "DEF-shin.R",
    "DEF-foot.R",
]


def heads(armature, first, last, names=BODY):
    return shown(armature, range(first, last + 1), names)[..., :3, 3]


def scene_range():
    return bpy.context.scene.frame_start, bpy.context.scene.frame_end


def all_keys(armature):
    return {(c.data_path, c.array_index): [tuple(k.co) for k in c.keyframe_points] for c in curves(armature).values()}


def every_tool_then_revert(armature, names, root_name, close):
    start, bones, before = heads(armature, 1, 45, names), len(armature.data.bones), all_keys(armature)

    assert ops.find_loops() == {"FINISHED"}
    loop = armature.bonesetter.clip.loops[0]
    first, last = int(loop.first), int(loop.last)
    ops.use_loop(straight=True)
    assert scene_range() == (first, last)
    looped = heads(armature, first, last, names)
    assert seam(looped)[0] < close
    assert abs(looped[-1, 0, 0] - looped[0, 0, 0]) < close < 0.5 < abs(looped[-1, 0, 1] - looped[0, 0, 1])

    ops.root_motion()
    assert norm(heads(armature, first, last, names) - looped).max() < close
    root = shown(armature, range(first, last + 1), [root_name])[:, 0]
    assert np.abs(root[:, 2, 2:] - [1, 0]).max() < 1e-4
    assert norm((root[:, :3, 3] - looped[:, 0]) * [1, 1, 0]).max() < 0.1

    ops.mirror()
    image = heads(armature, first, last, names)[:, [0, 1, 3, 2, 6, 7, 4, 5]] * [-1, 1, 1]
    assert norm(image - looped).max() < 5 * close

    ops.in_place()
    still = heads(armature, first, last, names)
    assert 0.01 < np.ptp(still[:, 0], axis=0).max() < 0.15
    assert np.ptp(shown(armature, [first, last], [root_name]), axis=0).max() < 1e-3

    counts = scene.reduce_keys(armature, 0.005)
    assert counts.after < 0.6 * counts.before
    assert 1e-4 < norm(heads(armature, first, last, names) - still).max() < 0.0055

    scene.review.revert_all(armature)
    assert (scene_range(), len(armature.data.bones)) == ((1, 45), bones)
    assert all_keys(armature) == before
    assert norm(heads(armature, 1, 45, names) - start).max() < 1e-4


@pytest.mark.parametrize("kind", ["plain", "layer", "ik"])
def test_every_tool_works_and_is_reverted(blender, kind):
    armature = build(stroll(45))
    if kind == "ik":
        with_ik_legs(armature, stroll(45))
    armature.bonesetter.on_layer = kind == "layer"
    every_tool_then_revert(armature, BODY, "Root", 2e-3 if kind == "ik" else 3e-4)


def test_every_tool_works_on_rigify(blender):
    perform(armature := rigify(), stroll(45))
    bpy.context.scene.frame_end = 45
    every_tool_then_revert(armature, RIGIFY, "root", 3e-3)


def test_a_rigify_spine_in_fk_is_mirrored_and_exported_as_one_tree(blender, tmp_path):
    perform(armature := rigify(), stroll(12))
    for name in ("spine_fk.002", "spine_fk.003"):
        key(armature, name, quat.exp(np.outer(np.linspace(1, 2, 12), [0.1, 0.15, 0.1])))
    before, mesh = heads(armature, 1, 12, RIGIFY), skin(armature)
    scene.mirror(armature)
    after = heads(armature, 1, 12, RIGIFY)
    assert norm(after[:, [0, 1, 3, 2, 6, 7, 4, 5]] * [-1, 1, 1] - before).max() < 0.005

    names = set(bpy.data.objects.keys())
    scene.export_clip(armature, path := tmp_path / "clip.fbx", deform_only=True)
    assert set(bpy.data.objects.keys()) == names and mesh.parent == mesh.find_armature() == armature
    fresh = imported(path, 1)[0]
    assert [bone.name for bone in fresh.data.bones if not bone.name.startswith("DEF-")] == ["root"]
    assert {"root", "DEF-spine", "DEF-shoulder.L"} < {b.name for b in fresh.data.bones["DEF-hand.L"].parent_recursive}
    assert norm(heads(fresh, 0, 11, RIGIFY) - after).max() < 1e-3


def test_close_loop_leaves_the_middle_of_a_control_rigs_keys(blender):
    with_ik_legs(armature := build(stroll(67)), stroll(67))
    before = all_keys(armature)
    assert 0 < scene.close_loop(armature) < 30
    assert seam(heads(armature, 1, 67))[0] < 3e-3
    after = all_keys(armature)
    assert all(own[20:45] == after[key][20:45] for key, own in before.items() if len(own) == 67)


def test_a_loop_closes_under_the_users_own_layer(blender):
    armature = build(stroll(50))
    data, spine = armature.animation_data, armature.pose.bones["Spine"]
    data.nla_tracks.new().strips.new("Take", 1, data.action)
    data.action, data.action_blend_type = None, "COMBINE"
    for frame, lean in ((1, 0.0), (50, 0.1)):
        spine.rotation_quaternion = (1, lean, 0, 0)
        spine.keyframe_insert("rotation_quaternion", frame=frame)
    scene.use_loop(armature, 10, 43)
    pose, speed = seam(heads(armature, 10, 43))
    assert pose < 1e-3 and speed < 0.04


def test_trim_close_loop_and_bvh_honour_the_range(blender, tmp_path):
    armature = build(stroll())
    before, current = all_keys(armature), bpy.context.scene
    current.use_preview_range, current.frame_preview_start, current.frame_preview_end = True, 20, 53
    ops.export_bvh(filepath=str(tmp_path / "a.bvh"))
    assert len(Bvh.read(tmp_path / "a.bvh").take()) == 34
    ops.close_loop()
    assert seam(heads(armature, 20, 53))[0] < 1e-4
    assert all(own[53:] == before[key][53:] and own[:19] == before[key][:19] for key, own in all_keys(armature).items())
    closed = all_keys(armature)
    ops.trim()
    assert all_keys(armature) == {key: own[19:53] for key, own in closed.items()}
    assert scene_range() == (20, 53) and not current.use_preview_range


def test_trim_takes_blenders_own_range_at_its_word(blender):
    armature = build(replace(stroll(30), frames=np.arange(231.0, 261)))
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 1, 250
    ops.trim()
    assert max(curve.range()[1] for curve in curves(armature).values()) == 250


def test_up_is_the_scenes_whichever_way_the_limbs_push(blender):
    armature = build(reaching())
    scene.root_motion(armature)
    assert np.abs(heads(armature, 1, 60, ["Root"])[..., 2]).max() < 1e-5


def test_reduce_keeps_the_tolerance_on_a_turned_object(blender):
    armature = build(stroll(90))
    armature.rotation_euler = 0, 0, 3
    before = heads(armature, 1, 90)
    scene.reduce_keys(armature, 0.01)
    assert norm(heads(armature, 1, 90) - before).max() <= 0.011


def test_trim_keeps_the_motion_between_sparse_keys(blender):
    armature = build(stroll())
    scene.reduce_keys(armature, 0.02)
    before = heads(armature, 31, 77)
    scene.trim(armature, 31, 77)
    assert norm(heads(armature, 31, 77) - before).max() < 1e-5
    assert {tuple(curve.range()) for curve in curves(armature).values()} == {(31, 77)}


@pytest.mark.parametrize("on_layer", [False, True])
def test_resample_keeps_the_timing(blender, tmp_path, on_layer):
    armature = build(stroll(61))
    set_mode(armature, "ZXY")
    armature.bonesetter.on_layer = on_layer
    before, render = heads(armature, 1, 61), bpy.context.scene.render
    ops.resample(fps=15)
    assert (render.fps, scene_range()) == ((30, (1, 61)) if on_layer else (15, (1, 31)))
    after = heads(armature, *scene_range())[:: 1 + on_layer]
    assert norm(after - before[::2]).max() < 0.02
    assert max(len(curve.keyframe_points) for curve in curves(armature).values()) == 31
    scene.export_clip(armature, tmp_path / "clip.fbx")
    (clip,) = performances(Fbx.read(tmp_path / "clip.fbx"))
    assert (clip.clock.rate, len(clip.clock.times)) == (15, 31)
    scene.review.revert_all(armature)
    assert (render.fps, scene_range()) == (30, (1, 61))
    assert norm(heads(armature, 1, 61) - before).max() < 1e-5


@pytest.mark.parametrize("on_layer", [False, True])
def test_join_adds_another_action(blender, on_layer):
    other = build(elsewhere(cut(walk(), slice(70, 130))), "Next")
    theirs, action = heads(other, 71, 130), other.animation_data.action
    armature = build(stroll(60))
    armature.bonesetter.on_layer = on_layer
    own = heads(armature, 1, 60)
    bpy.context.scene.bonesetter.clip.next_action = action
    ops.join(gap=1 / 3)
    assert scene_range() == (1, 130)
    joined = heads(armature, 1, 130)
    assert norm(joined[:60] - own).max() < 1e-6 and rigid_miss(joined[70:], theirs) < 1e-4
    assert norm(np.diff(joined, axis=0)).max() < 1.2 * norm(np.diff(own, axis=0)).max()


def test_a_refused_tool_leaves_no_root_bone(blender):
    armature = build(stroll(40))
    next(iter(curves(armature).values())).lock = True
    with pytest.raises(BonesetterError, match="locked"):
        scene.root_motion(armature)
    assert "Root" not in armature.data.bones and armature.data.bones["Hips"].parent is None


@pytest.mark.parametrize("ending", [".fbx", ".glb"])
def test_export_is_one_clip_of_what_shows_in_metres(blender, tmp_path, ending):
    build(stroll(20), "Bystander")
    armature = build(stroll(60))
    skin(armature)
    armature.bonesetter.on_layer = True
    scene.mirror(armature)
    armature.data.bones["Head"].use_deform = False
    bpy.data.objects["Body"].vertex_groups["Head"].name = "Spine "
    armature.scale, bpy.context.scene.frame_start, bpy.context.scene.frame_end = (100, 100, 100), 11, 40
    wanted, before = skin_points(range(11, 41)) / 100, keys(armature)
    path = tmp_path / f"clip{ending}"
    (ops.export_fbx if ending == ".fbx" else ops.export_gltf)(filepath=str(path), deform_only=True)
    assert scene_range() == (11, 40) and bpy.context.scene.name == "Scene" and keys(armature) == before

    (only,) = performances((Fbx if ending == ".fbx" else Gltf).read(path))
    assert (only.clip.name, len(only.clock.times), only.clock.times[0]) == ("Rig", 30, 0)
    fresh, points = imported(path, 30)
    assert "Head" not in fresh.data.bones
    assert cloud_miss(wanted[:, wanted.std(0).max(1) > 1e-3], points) < 1e-3


@pytest.mark.parametrize("ending", [".fbx", ".glb"])
def test_export_takes_a_character_that_is_unselectable_at_rest_and_has_a_modifier(blender, tmp_path, ending):
    armature = build(stroll(10))
    mesh, face = skin(armature), skin(armature)
    mesh.modifiers.new("Mirror", "MIRROR")
    face.shape_key_add(name="Basis")
    face.shape_key_add(name="Smile").data[0].co.z += 0.1
    faces = 3 * len(mesh.data.polygons)
    mesh.hide_select = armature.hide_select = True
    armature.data.pose_position = "REST"
    path = tmp_path / f"clip{ending}"
    assert scene.export_clip(armature, path) == []
    assert (mesh.hide_select, armature.data.pose_position) == (True, "REST")
    face.modifiers.new("Mirror", "MIRROR")
    assert "shape keys" in scene.export_clip(armature, tmp_path / f"other{ending}")[0]

    imported(path, 1)
    meshes = [each.data for each in bpy.context.scene.objects if each.type == "MESH"]
    assert sum(len(each.polygons) for each in meshes) == faces
    assert any(each.shape_keys for each in meshes)


def test_export_refuses_a_gap(blender, tmp_path):
    armature = build(stroll(10))
    next(iter(curves(armature).values())).keyframe_points.foreach_set(
        "co", np.c_[1:11, [0, 0, np.nan, *[0] * 7]].ravel()
    )
    with pytest.raises(BonesetterError, match="Frame 3 has missing"):
        scene.export_clip(armature, tmp_path / "clip.glb")
