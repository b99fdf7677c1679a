"""Where the tools meet the fault list, Before / After and each other."""

import bpy
import numpy as np
import pytest
from mathutils import Quaternion
from rigs import build, curves, keys
from takes import cut, damage, walk

from bonesetter import scene
from bonesetter.errors import BonesetterError
from bonesetter.scene import ik_edit, layers, review

ops = bpy.ops.bonesetter
ROWS = slice(40, 54)


def searched(kind="pop"):
    armature = build(damage(cut(walk(), slice(121)), kind, ROWS)[0])
    review.search(armature)
    return armature


def repaired(kind="pop"):
    review.repair(armature := searched(kind))
    return armature


def turn(armature, name, frame, angle=0.6):
    bpy.context.scene.frame_set(frame)
    armature.pose.bones[name].rotation_quaternion @= Quaternion((0, 0, 1), angle)


def changed_bones(armature, before):
    return {path.split('"')[1] for (path, index), now in keys(armature).items() if before.get((path, index)) != now}


def test_an_offset_is_only_what_is_posed_even_while_before_shows(blender):
    before = keys(armature := repaired())
    layers.show_before(armature)
    turn(armature, "Head", 48)
    scene.apply_offset(armature)
    assert changed_bones(armature, before) == {"Head"}


def test_a_repair_is_not_made_again_from_under_an_offset(blender):
    armature = repaired("stray")
    turn(armature, armature.bonesetter.faults[0].bones[0].name, 10)
    scene.apply_offset(armature)
    with pytest.raises(BonesetterError, match="would jump"):
        review.repair_again(armature, 0, guess=0)


def test_a_repair_is_not_reverted_from_under_a_modest_ground(blender):
    armature = repaired("teleport")
    armature.location.z += 0.115
    scene.ground(armature)
    with pytest.raises(BonesetterError, match="would jump"):
        review.revert(armature, 0)


def test_only_a_kept_pose_turns_a_yellow_row_green(blender):
    armature = repaired("freeze")
    row = armature.bonesetter.faults[0]
    row.status, row.review = "REVIEW", "it may be far off"
    review.repair_again(armature, 0, guess=1)
    assert (row.status, row.review) == ("REVIEW", "it may be far off")
    scene.keep_pose(armature, row.bones.keys(), 47)
    review.repair_again(armature, 0, guess=0)
    assert row.status == "REPAIRED"


def test_clean_up_leaves_a_row_that_the_user_has_keyed_and_says_so(blender):
    armature = searched()
    turn(armature, name := armature.bonesetter.faults[0].bones[0].name, 47)
    armature.pose.bones[name].keyframe_insert("rotation_quaternion")
    before = keys(armature)
    assert "have changed" in scene.clean_up(armature).failed["repair_faults"]
    assert keys(armature) == before


def test_clean_up_repairs_a_row_as_the_user_has_resized_it(blender):
    armature = searched()
    armature.bonesetter.faults[0].last = 70
    scene.clean_up(armature)
    review.revert(armature, 0)
    assert [row.last for row in armature.bonesetter.faults] == [70]


def test_clean_up_does_not_stabilize_what_is_ignored_as_shaky(blender):
    armature = build(cut(walk(), slice(90)))
    random = np.random.default_rng(0)
    for curve in (curve for (path, _), curve in curves(armature).items() if "rotation" in path):
        for key in curve.keyframe_points:
            key.co.y += random.normal(0, 0.012)
    index = review.add(armature, ["Hips"], 1, 90)
    armature.bonesetter.faults[index].kind = "shaky"
    review.ignore(armature, index)
    assert "stabilize" not in scene.clean_up(armature, skip=["repair_faults"]).done
    review.remove(armature, index)
    assert "stabilize" in scene.clean_up(armature, skip=["repair_faults"]).done


def test_a_locked_curve_stops_the_revert_of_clean_ups_repairs_before_any_step_goes(blender):
    armature = searched()
    armature.rotation_euler.x += np.pi / 2
    scene.clean_up(armature)
    for (path, _), curve in curves(armature).items():
        curve.lock = armature.bonesetter.faults[0].bones[0].name in path
    before = keys(armature)
    with pytest.raises(BonesetterError, match="locked"):
        scene.revert_clean_up_step(armature, "repair_faults")
    assert keys(armature) == before


def test_a_live_ik_edit_stops_before_and_the_other_side_with_nothing_changed(blender):
    armature = repaired()
    ik_edit.begin(armature, armature.bonesetter.faults[0].bones[-1].name, 20, 80)
    before = keys(armature)
    with pytest.raises(BonesetterError, match="Edit with IK"):
        layers.show_before(armature)
    with pytest.raises(BonesetterError):
        review.other_side(armature, 0)
    assert (keys(armature), armature.bonesetter.faults[0].status) == (before, "REPAIRED")
