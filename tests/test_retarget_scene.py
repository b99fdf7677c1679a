"""Retargeting in Blender: the call, the panel's operators, and control rigs."""

import bpy
import numpy as np
import pytest
from characters import heads, person, prowl
from control_rigs import rigify, with_ik_legs
from rigs import build, curves, keys, shown
from takes import cut, walk

from bonesetter import BonesetterError, retarget, scene
from bonesetter.formats.gltf.file import Gltf
from bonesetter.formats.nodes.performance import performances
from bonesetter.motion.arrays import norm
from bonesetter.motion.take import Y_UP_TO_Z_UP
from bonesetter.retarget.shape import at_rest
from bonesetter.scene.armature.character import TargetArmature

FRAMES = [1, 6, 12]


def pair():
    bpy.context.scene.render.fps = 30
    return build(walk(1.0), "Actor"), build(at_rest(person(extras=["root", "toes"])), "Ape")


def miss(source_take, target, names):
    """How far the target's bones show from where retargeting means them to be, at worst."""
    meant = retarget.retarget(source_take.transformed(Y_UP_TO_Z_UP, 1.0), TargetArmature(target).skeleton).take
    places = np.stack(heads(meant, *names), 1)[np.subtract(FRAMES, 1)]
    return norm(shown(target, FRAMES, names)[..., :3, 3] - places).max()


def test_the_result_is_a_new_action_and_all_else_stays(blender):
    source, target = pair()
    target.location, target.scale, target.rotation_euler = (3, 1, 0), (0.5, 0.5, 0.5), (0, 0, 1)
    target.pose.bones["Forearm.L"].rotation_mode = "ZXY"
    target.pose.bones["Spine0"].scale = (2, 2, 2)
    former, before = target.animation_data.action, keys(source)
    rest = [np.array(bone.matrix_local) for bone in target.data.bones]
    result = scene.retarget(source, target)
    assert target.animation_data.action == result.action != former
    assert former.use_fake_user
    assert keys(source) == before
    assert np.array_equal(rest, [np.array(bone.matrix_local) for bone in target.data.bones])
    assert miss(walk(1.0), target, ["Hips", "Hand.L", "Toe.R", "Head"]) < 1e-4
    assert norm(shown(target, [1], ["Hips"])[0, 0, :2, 3] - [3, 1]) < 0.1


def test_a_failure_changes_nothing(blender):
    source, target = pair()
    animal = build(prowl(), "Cat")
    actions, former = set(bpy.data.actions), target.animation_data.action
    with pytest.raises(BonesetterError, match="no front legs"):
        scene.retarget(animal, target)
    with pytest.raises(BonesetterError, match="same armature"):
        scene.retarget(source, source)
    assert (set(bpy.data.actions), target.animation_data.action) == (actions, former)


def test_the_panels_map_is_edited_saved_and_loaded(blender, tmp_path):
    settings, ops = bpy.context.scene.bonesetter_retarget, bpy.ops.bonesetter
    assert not ops.retarget.poll()
    settings.source, settings.target = pair()
    ops.find_map()
    (head,) = (row for row in settings.matches if row.part == "head")
    assert (head.source, head.target) == ("Head", "Head")
    head.target = ""
    ops.add_map_row()
    settings.matches[-1].source, settings.matches[-1].target = "Hand.R", "Neck"
    ops.save_map(filepath=str(tmp_path / "map.json"))
    ops.swap_map_sides()
    assert [row.target for row in settings.matches if row.part == "left hand"] == ["Hand.R"]
    ops.load_map(filepath=str(tmp_path / "map.json"))
    ops.retarget()
    moving = {
        path.split('"')[1] for (path, _), curve in curves(settings.target).items() if len(curve.keyframe_points) > 1
    }
    assert "Neck" in moving
    assert "Head" not in moving
    settings.target = build(at_rest(person(spines=2)), "Other")
    assert not ops.save_map.poll()  # the map was for another skeleton
    assert ops.retarget() == {"FINISHED"}


def test_a_hand_made_rig_is_keyed_on_its_targets_and_poles(blender):
    source, _ = pair()
    rig = build(walk(1.0, seed=2))
    with_ik_legs(rig, walk(1.0, seed=2))
    assert scene.retarget(source, rig).warnings == []
    assert miss(walk(1.0), rig, ["Foot.L", "Shin.R", "Hand.L"]) < 0.02


def test_a_control_rigs_mesh_is_not_bent_on_every_frame_and_stays_as_it_was(blender):
    source, rig = pair()[0], build(walk(1.0, seed=2))
    with_ik_legs(rig, walk(1.0, seed=2))
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.mesh.primitive_cube_add()
    mesh, bent = bpy.context.object, []
    mesh.modifiers.new("Skin", "ARMATURE").object = rig

    def note(_, graph):
        bent.append(any(obj.name == mesh.name for obj in graph.objects))

    bpy.app.handlers.frame_change_post.append(note)
    try:
        scene.retarget(source, rig)
    finally:
        bpy.app.handlers.frame_change_post.remove(note)
    assert sum(bent) < 10 < 30 < len(bent)
    assert mesh.select_get()
    assert mesh.visible_get()


def test_rigify_is_keyed_on_the_controls_that_its_switches_choose(blender):
    rig, take = rigify(), cut(walk(1.0), slice(12))
    for name in ("upper_arm_parent.L", "thigh_parent.R"):
        rig.pose.bones[name]["IK_FK"] = 1.0
    assert scene.retarget(build(take), rig).warnings == []
    keyed = {path.split('"')[1] for path, _ in curves(rig)}
    assert {"torso", "hand_fk.L", "hand_ik.R", "foot_ik.L", "shin_fk.R"} <= keyed
    assert not [name for name in keyed if "tweak" in name or name[:4] in ("DEF-", "ORG-", "MCH-", "root")]
    assert miss(take, rig, ["DEF-hand.L", "DEF-hand.R", "DEF-foot.L", "DEF-foot.R"]) < 0.003
    assert miss(take, rig, ["ORG-forearm.R", "ORG-shin.L"]) < 0.04


def test_rigifys_quadruped_takes_a_four_legged_take_with_its_tail(blender):
    rig, take = rigify("basic_quadruped"), cut(prowl(), slice(12))
    take.local.rotations[:, take.skeleton.names.index("Tail")] = [0.98, 0.2, 0, 0]
    built_in = rig.pose.bones["MCH-front_foot_parent.L"].matrix_basis.copy()
    result = scene.retarget(build(take), rig)
    assert result.warnings == []
    assert rig.pose.bones["MCH-front_foot_parent.L"].matrix_basis == built_in
    assert miss(take, rig, ["DEF-toe.L", "DEF-front_toe.R"]) < 0.003
    assert shown(rig, [1], ["DEF-spine"])[0, 0, 2, 3] > rig.data.bones["DEF-spine"].head_local.z + 0.15


def test_a_switch_that_another_action_keys_is_held(blender):
    source, target = pair()
    bone = target.pose.bones["Forearm.L"]
    bone["IK_FK"] = 1.0
    bone.keyframe_insert('["IK_FK"]', frame=1)
    scene.retarget(source, target)
    bone["IK_FK"] = 0.0
    bpy.context.scene.frame_set(3)
    assert bone["IK_FK"] == 1


def test_a_moving_source_in_a_disabled_collection_is_read_as_it_moves(blender):
    source, target = pair()
    for frame in (1, 30):
        source.location.x = frame / 10
        source.keyframe_insert("location", frame=frame)
    scene.retarget(source, target)
    wanted = shown(target, FRAMES, ["Hips"])
    bpy.context.scene.collection.children.link(hidden := bpy.data.collections.new("Sources"))
    source.users_collection[0].objects.unlink(source)
    hidden.objects.link(source)
    hidden.hide_viewport = True
    scene.retarget(source, target)
    assert np.allclose(shown(target, FRAMES, ["Hips"]), wanted, atol=1e-4)
    assert source.users_collection == (hidden,)


def test_all_that_a_repeated_strip_plays_is_retargeted_and_exported(blender, tmp_path):
    source, target = pair()
    data = source.animation_data
    data.nla_tracks.new().strips.new("Walk", 1, data.action).repeat = 3
    data.action = None
    assert scene.retarget(source, target).action.frame_range[:] == (1, 88)
    bpy.context.view_layer.objects.active, bpy.context.scene.frame_end = source, 80
    bpy.ops.bonesetter.export_gltf(filepath=str(tmp_path / "a.glb"))
    assert len(performances(Gltf.read(tmp_path / "a.glb"))[0].clock.times) == 80


def test_the_capture_rate_goes_along_unless_the_target_has_other_takes(blender):
    source, target = pair()
    source.bonesetter.rate = 60
    assert "Capture Rate" in scene.retarget(source, target).warnings[-1]
    bpy.data.batch_remove([action for action in bpy.data.actions if action != source.animation_data.action])
    scene.retarget(source, target)
    assert target.bonesetter.rate == 60


@pytest.mark.parametrize("said", ["unkeyed pose of Spine0", "as an object", "solo", "Replace"])
def test_what_the_new_action_clears_or_is_hidden_by_is_said(blender, said):
    source, target = pair()
    data = target.animation_data
    assert not any(said in warning for warning in scene.retarget(source, target).warnings)
    if "pose" in said:
        target.pose.bones["Spine0"].scale = (2, 2, 2)
    for frame in (1, 9) if "object" in said else ():
        target.location.x = frame
        target.keyframe_insert("location", frame=frame)
    data.nla_tracks.new().is_solo = said == "solo"
    data.action_blend_type = "COMBINE" if said == "Replace" else "REPLACE"
    assert any(said in warning for warning in scene.retarget(source, target).warnings)
