"""Clean Up Take and `repair --auto`."""

import json

import bpy
import numpy as np
import pytest
from rigs import build, keys
from takes import copy, cut, cycle, damage, walk

from bonesetter import scene
from bonesetter.errors import BonesetterError
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion import quaternions as quat
from bonesetter.motion.take import Y_UP_TO_Z_UP


def good():
    return Bvh(from_take(cut(walk(), slice(150))).text()).take()


def from_video(take):
    """The take upside down, as a camera has it, and bobbing."""
    take = copy(take)
    take.local.positions[:, 0, 1] += 0.08 * np.sin(np.arange(len(take)) / 9) - 1.5
    flipped = take.transformed(quat.exp(np.array([np.pi, 0, 0])), 1.0)
    take.local.rotations[:], take.local.positions[:] = flipped.local
    return take


@pytest.fixture
def repaired(run, tmp_path):
    def repair(take, *flags):
        from_take(take).write(tmp_path / "a.bvh")
        status, _, said = run(
            "repair", tmp_path / "a.bvh", "-o", tmp_path / "b.bvh", "--report", tmp_path / "r.json", *flags
        )
        assert status == 0, said
        return Bvh.read(tmp_path / "b.bvh").take(), json.loads((tmp_path / "r.json").read_text())["takes"][0]

    return repair


def heights(take, axis=1):
    return take.world().positions[..., axis]


def test_auto_does_what_the_take_needs_and_lists_it(repaired):
    result, entry = repaired(from_video(good()), "--auto")
    assert [step["tool"] for step in entry["steps"]] == ["stand_upright", "ground"]
    assert entry["notes"] == []
    assert np.abs(heights(result) - heights(good())).mean() < 0.02


def test_a_step_that_is_skipped_stays_a_note(repaired):
    _, entry = repaired(from_video(good()), "--auto", "--skip", "ground")
    assert [step["tool"] for step in entry["steps"]] == ["stand_upright"]
    assert [note["tool"] for note in entry["notes"]] == ["ground"]
    assert entry["status"] != "clean"


@pytest.mark.parametrize("take", [good, lambda: cycle(stretch=0)], ids=["capture", "cycle in place"])
def test_auto_leaves_a_good_take_as_it_is(repaired, tmp_path, take):
    assert repaired(take(), "--auto", "--up", "y")[1]["steps"] == []
    assert (tmp_path / "a.bvh").read_bytes() == (tmp_path / "b.bvh").read_bytes()


def test_up_turns_a_take_and_its_rest_pose_from_one_axis_to_the_other(repaired):
    z_up, _ = repaired(good(), "--up", "z")
    assert np.allclose(heights(z_up, 2), heights(good()), atol=1e-4)
    assert np.allclose(
        z_up.skeleton.rest.positions[1:], quat.rotate(Y_UP_TO_Z_UP, good().skeleton.rest.positions[1:]), atol=1e-5
    )
    assert np.allclose(heights(repaired(z_up, "--auto")[0], 2), heights(good()), atol=1e-4)
    assert np.allclose(heights(repaired(z_up, "--up", "y")[0]), heights(good()), atol=1e-4)


def notes(armature):
    return [note.tool for note in armature.bonesetter.notes]


def test_each_step_can_be_reverted_and_the_notes_follow(blender):
    armature = build(from_video(damage(good(), "spike", slice(70, 71))[0]))
    before = keys(armature)
    bpy.ops.bonesetter.clean_up()
    assert scene.clean_up_steps(armature) == ["stand_upright", "ground"]
    assert [row.status for row in armature.bonesetter.faults] == ["REPAIRED"]
    assert notes(armature) == scene.review.changed(armature) == []
    bpy.ops.bonesetter.revert_step(step="repair_faults")
    assert [row.status for row in armature.bonesetter.faults] == ["OPEN"]
    assert scene.clean_up_steps(armature) == ["stand_upright", "ground"]
    bpy.ops.bonesetter.revert_step(step="ground")
    assert (scene.clean_up_steps(armature), notes(armature)) == (["stand_upright"], ["ground"])
    bpy.ops.bonesetter.revert_step(step="stand_upright")
    assert (keys(armature), notes(armature)) == (before, ["stand_upright"])


def test_the_faults_are_repaired_with_the_panel_s_options(blender):
    def repaired_keys(child, *buttons):
        armature = build(damage(good(), "pop", slice(60, 75))[0])
        bpy.context.scene.bonesetter.child = child
        for button in buttons:
            button()
        return keys(armature)

    ops = bpy.ops.bonesetter
    following = repaired_keys("FOLLOW", ops.clean_up)
    assert repaired_keys("FOLLOW", ops.find_faults, ops.repair_faults) == following
    assert repaired_keys("AUTO", ops.clean_up) != following


def test_a_step_can_be_turned_off_and_is_not_reverted_from_under_a_later_tool(blender):
    armature = build(from_video(good()))
    before = keys(armature)
    bpy.context.scene.bonesetter.steps.ground = False
    bpy.ops.bonesetter.clean_up()
    assert (scene.clean_up_steps(armature), notes(armature)) == (["stand_upright"], ["ground"])
    scene.ground(armature)
    assert notes(armature) == []
    with pytest.raises(BonesetterError, match="later change"):
        scene.revert_clean_up_step(armature, "stand_upright")
    scene.review.revert_all(armature)
    assert (keys(armature), notes(armature)) == (before, ["stand_upright"])


def test_clean_up_changes_no_key_of_a_good_take(blender):
    armature = build(good())
    before = keys(armature)
    assert scene.clean_up(armature) == scene.CleanedUp()
    assert keys(armature) == before


def test_a_z_up_bvh_is_imported_upright_or_else_noted(blender, tmp_path):
    from_take(good().transformed(Y_UP_TO_Z_UP, 1.0)).write(tmp_path / "z.bvh")
    (armature,), warnings = scene.import_take(tmp_path / "z.bvh")
    assert "along Z" in warnings[0]
    assert scene.clean_up(armature).done == {}
    (armature,), _ = scene.import_take(tmp_path / "z.bvh", up="+Y")
    scene.review.search(armature)
    assert notes(armature) == ["stand_upright"]


def test_auto_calms_one_trembling_bone_and_no_other(repaired):
    take = good()
    (hand,) = take.skeleton.indices("Hand.L")
    noise = quat.exp(np.random.default_rng(0).normal(0, 0.06, (len(take), 3)))
    take.local.rotations[:, hand] = quat.multiply(take.local.rotations[:, hand], noise)
    result, entry = repaired(take, "--auto", "--skip", "repair-faults")
    assert [step["reason"].split()[:2] for step in entry["steps"]] == [["Hand.L", "trembles"]]
    assert entry["notes"] == []
    assert np.flatnonzero(quat.angle(result.local.rotations, take.local.rotations).max(0) > 1e-5).tolist() == [hand]


def test_a_bob_is_removed_before_stabilizing_can_plant_it_into_the_legs(repaired):
    take, random = from_video(good()), np.random.default_rng(0)
    take.local.rotations[:] = quat.multiply(take.local.rotations, quat.exp(random.normal(0, 0.035, (150, 16, 3))))
    take.local.positions[:, 0] += random.normal(0, 0.008, (150, 3))
    result, entry = repaired(take, "--auto", "--skip", "repair-faults")
    assert [step["tool"] for step in entry["steps"]] == ["stand_upright", "ground", "stabilize"]
    assert (heights(result) - heights(good()))[:, 0].std() < 0.02
