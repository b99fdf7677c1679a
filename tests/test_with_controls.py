"""Rigs with controls: the body is read as Blender evaluates it, and only the animator's controls are keyed."""

import bpy
import numpy as np
import pytest
from control_rigs import BODY, apart, key, perform, rigify, trot, with_ik_legs
from rigs import build, curves, keys, select, shown
from takes import FLAT, cut, damage, slide, walk

from bonesetter import scene
from bonesetter.analysis.discontinuities import freezes
from bonesetter.motion.arrays import norm
from bonesetter.scene import review
from bonesetter.scene.armature.selection import selected_bones
from bonesetter.scene.fcurves.animation import Animation

ops = bpy.ops.bonesetter
ROWS, FRAMES = slice(40, 54), range(39, 57)
TRUTH = cut(walk(), slice(100))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    bpy.ops.wm.read_homefile(use_empty=True)
    rigify()
    bpy.ops.wm.save_as_mainfile(filepath=(path := str(tmp_path_factory.mktemp("rig") / "human.blend")))
    return path


@pytest.fixture
def human(saved):
    bpy.ops.wm.open_mainfile(filepath=saved)
    return bpy.data.objects["rig"]


def changed_bones(rig, before):
    return {path.split('"')[1] for (path, index), now in keys(rig).items() if before.get((path, index)) != now}


@pytest.mark.parametrize(
    ("kind", "first", "allowed"),
    [
        ("pop", "upper_arm_fk.R", {"upper_arm_fk.R", "forearm_fk.R", "hand_fk.R"}),
        ("freeze", "foot_ik.L", {"foot_ik.L", "thigh_ik_target.L"}),
        ("teleport", "torso", {"torso", "foot_ik.L", "foot_ik.R", "thigh_ik_target.L", "thigh_ik_target.R"}),
    ],
)
def test_a_fault_is_one_row_and_is_mended_on_the_controls(human, kind, first, allowed):
    perform(human, TRUTH)
    truth = shown(human, FRAMES, BODY)
    perform(human, damage(TRUTH, kind, ROWS)[0], TRUTH)
    bad, before = shown(human, FRAMES, BODY), keys(human)
    ops.find_faults()
    assert [row.bones[0].name for row in human.bonesetter.faults] == [first]
    ops.repair_faults()
    (row,) = human.bonesetter.faults
    assert apart(shown(human, FRAMES, BODY), truth) < 0.25 * apart(bad, truth)
    assert changed_bones(human, before) <= allowed & {*row.bones.keys()}
    assert not any(constraint.mute for constraint in human.pose.bones["ORG-forearm.R"].constraints)
    review.revert(human, 0)
    assert keys(human) == before


@pytest.mark.parametrize("poles", [True, False])
def test_pin_holds_an_ik_foot_by_its_own_control(human, poles):
    perform(human, cut(TRUTH, slice(45)), poles=poles)
    before = keys(human)
    assert scene.pin(human, "foot_ik.L", 10, 17).reached
    assert np.ptp(shown(human, range(10, 18), ["ORG-foot.L"])[:, 0], axis=0).max() < 3e-3
    assert "foot_ik.L" in changed_bones(human, before) <= {"foot_ik.L", "thigh_ik_target.L", "thigh_ik.L"}


def test_reach_keys_the_right_controls_on_each_side_of_a_switch(human):
    perform(human, cut(TRUTH, slice(45)))
    switch = human.pose.bones["upper_arm_parent.L"]
    wrists = shown(human, range(1, 46), ["ORG-hand.L"])[:, 0, :3, 3]
    key(human, "hand_ik.L", places=wrists - human.data.bones["hand_ik.L"].head_local)
    for frame, value in ((20, 1.0), (24, 0.0)):
        switch["IK_FK"] = value
        switch.keyframe_insert('["IK_FK"]', frame=frame)
    target, before = scene.add_target(human, "hand_fk.L", 1, 45), keys(human)
    target.location.z += 0.12
    assert scene.reach(human, "hand_fk.L", target, 12, 32).reached
    moved = shown(human, range(12, 33), ["ORG-hand.L"])[:, 0, :3, 3]
    wanted = [bpy.context.scene.frame_set(frame) or target.matrix_world.translation.copy() for frame in range(12, 33)]
    assert norm(moved - wanted).max() < 0.01
    assert {"upper_arm_fk.L", "forearm_fk.L", "hand_ik.L"} <= changed_bones(human, before)
    assert not any(name[:4] in ("MCH-", "ORG-", "DEF-") for name in changed_bones(human, before))


def test_the_whole_take_tools_work_through_the_controls(human):
    take = cut(TRUTH, slice(50))
    take.local.positions[:, 0, ::2] *= 1.15
    take.local.positions[:, 0] += np.random.default_rng(0).normal(0, 0.006, (50, 3)) + np.array([0, 0.3, 0])
    perform(human, take, cut(TRUTH, slice(50)))

    def path(name):
        return shown(human, range(1, 51), [name])[:, 0, :3, 3]

    shaky, sliding = norm(np.diff(path("DEF-spine"), 2, axis=0)).mean(), slide(path("ORG-foot.L"), FLAT[:50])
    assert all(tool(human) for tool in (scene.stabilize, scene.ground, scene.smooth, scene.plant_feet))
    assert norm(np.diff(path("DEF-spine"), 2, axis=0)).mean() < 0.3 * shaky
    assert slide(foot := path("ORG-foot.L"), FLAT[:50]) < 0.15 * sliding
    assert foot[:, 2].min() < 0.2
    assert not any(name[:4] in ("MCH-", "ORG-", "DEF-") for name in changed_bones(human, {}))


def with_a_pop_and_a_locked_frozen_foot(rig):
    perform(rig, damage(damage(TRUTH, "pop", ROWS)[0], "freeze", slice(70, 82))[0], TRUTH)
    for bone in rig.pose.bones:
        if bone.name == "foot_ik.L" or "tweak" in bone.name or bone.name.startswith("foot_spin"):
            bone.lock_location = bone.lock_rotation = [True] * 3


def test_the_command_line_leaves_what_the_rig_cannot_reach(run, human, tmp_path):
    with_a_pop_and_a_locked_frozen_foot(human)
    before = keys(human)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "in.blend"))
    assert "1 repaired; 1 suggestion" in run("repair", tmp_path / "in.blend", "-o", tmp_path / "out.blend")[2]
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    assert changed_bones(bpy.data.objects["rig"], before) <= {"upper_arm_fk.R", "forearm_fk.R", "hand_fk.R"}


def test_what_the_rig_cannot_reach_is_said_and_the_other_rows_are_repaired(human):
    with_a_pop_and_a_locked_frozen_foot(human)
    legs, human.bonesetter.on_layer = shown(human, range(68, 85), BODY), True
    review.search(human)
    pop, freeze = review.repair(human).repairs
    assert (pop.review, freeze.review) == ("", "the rig cannot reach the pose without a jolt")
    assert [row.status for row in human.bonesetter.faults] == ["REPAIRED", "SUGGESTED"]
    assert np.array_equal(shown(human, range(68, 85), BODY), legs)
    assert not any("thigh" in path for path, _ in Animation(human).on_layer)
    assert "the rig cannot reach the pose by" in review.repair(human, [1]).repairs[0].review


@pytest.mark.parametrize(
    ("control", "rows", "held"),
    [
        ("foot_ik.L", slice(52, 64), "last"),
        ("foot_ik.L", slice(40, 62), "last"),
        ("foot_ik.L", slice(52, 64), "zero"),
        ("torso", slice(52, 56), "last"),
    ],
)
def test_a_frozen_control_is_listed_by_its_name_and_leaves_no_pop(human, control, rows, held):
    def longest_step():
        frames = range(rows.start - 3, rows.stop + 6)
        return norm(np.diff(shown(human, frames, [control])[:, 0, :3, 3], axis=0)).max()

    perform(human, TRUTH)
    truth = longest_step()
    for (path, _), curve in curves(human).items():
        if f'"{control}"' in path and (held == "last" or path.endswith("location")):
            for point in curve.keyframe_points[rows]:
                point.co.y = curve.keyframe_points[rows.start - 1].co.y if held == "last" else 0
    ops.find_faults()
    (row,) = human.bonesetter.faults
    assert (row.kind, row.bones[0].name, row.last) == ("freeze", control, rows.stop)
    ops.repair_faults()
    assert longest_step() < 1.5 * truth


def test_a_path_that_sticks_for_a_whole_turn_is_frozen_and_one_that_rests_is_not():
    def circling(angles):
        return 0.2 * np.c_[np.cos(angles), np.sin(angles), 0 * angles]

    frames = np.arange(80)
    stuck = circling(frames * 2 * np.pi / 25)
    stuck[30:53] = stuck[29]
    assert freezes(stuck)[30:53].all()
    assert not freezes(circling((frames - np.clip(frames - 29, 0, 23)) * 2 * np.pi / 25)).any()


def test_hidden_bones_are_not_selected(human):
    select(human, ["upper_arm_fk.L", "ORG-upper_arm.L"])
    assert selected_bones(human) == ["upper_arm_fk.L"]


def test_a_quadruped(blender):
    rig = rigify("basic_quadruped")
    foot = trot(rig)[0]
    joints = [bone.name for bone in rig.pose.bones if bone.bone.use_deform]
    truth = shown(rig, FRAMES, joints)
    for point in curves(rig)[f'pose.bones["{foot}"].location', 2].keyframe_points[44:50]:
        point.co.y += 0.2
    bad, before = shown(rig, FRAMES, joints), keys(rig)
    (repair,) = scene.repair_faults(rig)
    assert foot in repair.fault.bones
    assert apart(shown(rig, FRAMES, joints), truth) < 0.2 * apart(bad, truth)
    assert all(rig.pose.bones[name].custom_shape for name in changed_bones(rig, before))
    assert scene.pin(rig, foot, 20, 26).reached


def test_a_hand_made_rig(blender):
    rig, legs = build(TRUTH), ["Shin.L", "Foot.L", "Shin.R", "Foot.R"]
    with_ik_legs(rig, TRUTH)
    truth = shown(rig, FRAMES, legs)
    for point in curves(rig)['pose.bones["Pole.L"].location', 0].keyframe_points[ROWS]:
        point.co.y += 1.5
    bad, before = shown(rig, FRAMES, legs), keys(rig)
    (repair,) = scene.repair_faults(rig)
    assert apart(shown(rig, FRAMES, legs), truth) < 0.2 * apart(bad, truth)
    assert changed_bones(rig, before) == {"Pole.L"} <= set(repair.fault.bones)


def test_a_repair_on_controls_is_made_again_reverted_in_part_and_then_exactly(human):
    perform(human, damage(TRUTH, "freeze", ROWS)[0], TRUTH)
    before, middle = keys(human), (ROWS.start + ROWS.stop) // 2
    review.repair(human, [index := review.add(human, "foot_ik.L", ROWS.start + 1, ROWS.stop)])
    review.repair_again(human, index, guess=1)
    repaired = keys(human)
    review.revert_part(human, index, ["foot_ik.L"], middle, ROWS.stop)
    assert before != keys(human) != repaired
    review.revert(human, index)
    assert keys(human) == before
