"""Where the clip tools meet the lists, Revert, the scene, and an armature's other takes."""

import bpy
import numpy as np
import pytest
from clip_takes import stroll
from rigs import build, keys, shown
from takes import cut, damage, walk

from bonesetter import scene
from bonesetter.errors import BonesetterError
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion import quaternions as quat
from bonesetter.scene import review
from bonesetter.scene.clips.undo import remembered
from bonesetter.scene.fcurves.versions import all_curves, assign_action
from bonesetter.scene.stored.retarget_map import has_map

ops = bpy.ops.bonesetter


def faulty(kind="pop"):
    return build(damage(cut(walk(), slice(121)), kind, slice(40, 54))[0])


def timing():
    return bpy.context.scene.render.fps, bpy.context.scene.frame_end


def lists(armature):
    record = armature.bonesetter
    return (
        [(row.bones.keys(), row.first, row.last, row.status) for row in record.faults],
        [(row.bone, row.first, row.last, row.edited) for row in record.contacts],
        [(mark.bones.keys(), mark.frame) for mark in record.kept],
    )


def with_full_lists():
    armature = faulty()
    ops.find_faults()
    review.ignore(armature, 0)
    ops.find_contacts()
    armature.bonesetter.contacts[0].last -= 1
    scene.keep_pose(armature, ["Hand.R"], 45)
    return armature


def test_another_action_stays_in_its_place_when_a_root_bone_is_added(blender):
    armature = build(stroll(40))
    own, other = armature.animation_data.action, armature.animation_data.action.copy()
    before, curves = shown(armature, [5], ["Hips"]), len(all_curves(other))
    ops.root_motion()
    bpy.context.scene.frame_set(40)
    assign_action(armature, other)
    assert np.allclose(shown(armature, [5], ["Hips"]), before, atol=1e-5)
    assign_action(armature, own)
    review.revert_all(armature)
    assert ("Root" in armature.data.bones, len(all_curves(other))) == (False, curves)


@pytest.mark.parametrize("tool", ["root_motion", "mirror", "in_place", "stand_upright"])
def test_a_repair_is_not_reverted_from_under_a_tool_that_moved_its_bones_far(blender, tool):
    take = damage(cut(walk(), slice(121)), "teleport", slice(40, 54))[0]
    if tool == "stand_upright":
        take.local.rotations[:], take.local.positions[:] = take.transformed(quat.exp(np.array([np.pi, 0, 0])), 1).local
    armature = build(take)
    raw = keys(armature)
    review.search(armature)
    review.repair(armature)
    getattr(scene, tool)(armature)
    after = keys(armature)
    for revert in (lambda: review.revert(armature, 0), lambda: review.revert_part(armature, 0, ["Hips"], 41, 48)):
        with pytest.raises(BonesetterError, match="Revert All"):
            revert()
    assert keys(armature) == after
    review.revert_all(armature)
    assert keys(armature) == raw


def test_a_refused_revert_of_clean_ups_repairs_leaves_its_other_steps(blender):
    armature = faulty()
    armature.rotation_euler.x += np.pi / 2
    review.search(armature)
    review.repair(armature)
    scene.trim(armature, 3, 110)
    scene.clean_up(armature)
    before = keys(armature)
    with pytest.raises(BonesetterError, match="Revert All"):
        scene.revert_clean_up_step(armature, "repair_faults")
    assert "stand_upright" in scene.clean_up_steps(armature)
    assert keys(armature) == before


def test_the_lists_change_sides_with_a_mirror_and_come_back(blender):
    armature = with_full_lists()
    before = lists(armature)
    ops.mirror()
    other_side = {ord("L"): "R", ord("R"): "L"}
    assert repr(lists(armature)).replace("IGNORED", "") == repr(before).replace("IGNORED", "").translate(other_side)
    assert not scene.clean_up(armature).done
    review.revert_all(armature)
    assert lists(armature) == before


def test_the_lists_follow_a_resample_and_a_trim_and_come_back_under_new_names(blender):
    armature = with_full_lists()
    before = lists(armature)
    ops.resample(fps=60)
    faults, contacts, kept = lists(armature)
    assert (faults[0][1:], kept[0][1]) == ((81, 107, "IGNORED"), 89)
    assert contacts[0][2:] == (2 * before[1][0][2] - 1, True)
    scene.trim(armature, 150, 200)
    assert (lists(armature)[0], lists(armature)[2]) == ([], [])
    armature.data.bones["Hand.R"].name = "Paw"
    review.revert_all(armature)
    assert repr(lists(armature)) == repr(before).replace("Hand.R", "Paw")


@pytest.mark.parametrize("other", ["action", "armature"])
def test_resample_leaves_other_takes_their_speed(blender, other):
    armature = build(stroll(61))
    _ = armature.animation_data.action.copy() if other == "action" else build(stroll(61), "Other")
    scene.resample(armature, fps=15)
    assert (timing(), len(scene.armature.reading.Rig(armature).take)) == ((30, 61), 31)


def test_revert_all_leaves_the_timing_that_its_tools_did_not_set(blender):
    armature = build(stroll(61))
    scene.trim(armature, 1, 40)
    bpy.context.scene.render.fps = 60
    review.revert_all(armature)
    assert timing() == (60, 61)
    scene.trim(armature, 1, 40)
    bpy.context.scene.frame_end = 999
    review.revert_all(armature)
    assert timing() == (60, 999)


def test_a_capture_rate_follows_a_resample_on_a_layer(blender, tmp_path):
    armature = build(stroll(61))
    armature.bonesetter.rate, armature.bonesetter.on_layer = 60, True
    scene.resample(armature, fps=30)
    scene.export_bvh(armature, tmp_path / "a.bvh")
    take = Bvh.read(tmp_path / "a.bvh").take()
    assert (len(take), round(take.rate)) == (31, 30)
    review.revert_all(armature)
    assert armature.bonesetter.rate == 60


def test_an_import_says_when_it_changes_the_speed_of_other_takes(blender, tmp_path):
    from_take(walk(1.0, 120)).write(tmp_path / "fast.bvh")
    build(stroll(40))
    assert "from 30 to 120" in scene.import_take(tmp_path / "fast.bvh")[1][-1]
    assert not scene.import_bvh(tmp_path / "fast.bvh")[1]


def test_a_join_leaves_no_pose_of_the_other_action_behind(blender):
    armature = build(stroll(60))
    own, other, head = (
        armature.animation_data.action,
        armature.animation_data.action.copy(),
        armature.pose.bones["Head"],
    )
    assign_action(armature, other)
    head.scale = 2, 2, 2
    head.keyframe_insert("scale", frame=1)
    assign_action(armature, own)
    head.scale = 1, 1, 1
    scene.join(armature, other, 0.3)
    assert head.scale[:] == (1, 1, 1)


def test_accept_all_keeps_the_tolerance_for_the_export(blender):
    scene.reduce_keys(armature := build(stroll(30)), 0.01)
    review.accept_all(armature)
    assert remembered(armature, "tolerance") == pytest.approx(0.01)


def test_a_map_outlives_a_new_root_bone(blender):
    settings = bpy.context.scene.bonesetter_retarget
    settings.source, settings.target = build(stroll(40)), build(stroll(40), "Target")
    ops.find_map()
    scene.root_motion(settings.target)
    assert has_map(settings)
