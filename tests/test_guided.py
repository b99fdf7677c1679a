"""The animator guides a fill: kept poses, holds, stated contacts, limits and locks."""

import json
from dataclasses import replace

import bpy
import make_take
import numpy as np
import pytest
from rigs import build, keys, select, shown
from takes import ARM, FLAT, LEG, copy, cut, damage, error, foot, patched, slide, thrashing, walk, wandering

from bonesetter import BonesetterError, scene
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm
from bonesetter.motion.take import Limits
from bonesetter.repair import Fault, repair_faults
from bonesetter.scene import review
from bonesetter.scene.stored import kept_poses
from bonesetter.solvers.joints import to_angles

ops = bpy.ops.bonesetter
GAP, MIDDLE = slice(100, 145), 122


def with_true_pose(take, truth, row):
    take = copy(take)
    take.local.rotations[row], take.local.positions[row] = truth.local.at(row)
    return take


def jolts(take, rows):
    return norm(np.diff(take.world().positions[rows], 2, axis=0)).max(1)


@pytest.mark.parametrize("kind", ["dropout", "freeze", "teleport"])
def test_a_fill_passes_smoothly_through_a_kept_pose_and_learns_from_it(kind):
    truth = wandering()
    take, bones = damage(truth, kind, GAP)
    plain = patched(take, repair_faults(take, [Fault(tuple(bones), 101, 145)]))
    take = with_true_pose(take, truth, MIDDLE)
    (repair,) = repair_faults(take, [Fault(tuple(bones), 101, 145, keep=(MIDDLE + 1,))])
    result = patched(take, [repair])
    assert error(result, truth, [MIDDLE]) < 1e-9
    assert error(result, truth, GAP) < (1.0 if kind == "teleport" else 0.7) * error(plain, truth, GAP)
    assert jolts(result, slice(MIDDLE - 2, MIDDLE + 3)).max() < jolts(truth, GAP).max()
    assert "through 1 kept pose" in repair.method


def test_a_child_that_was_not_marked_still_keeps_its_orientation():
    truth, rows = walk(), slice(100, 118)
    take, bones = damage(truth, "stray", rows)
    upper, lower, _ = take.skeleton.indices(ARM)
    take.local.rotations[108, upper] = posed = quat.multiply(
        truth.local.rotations[108, upper], quat.exp(np.array([0.2, 0, 0]))
    )
    result = patched(take, repair_faults(take, [Fault(tuple(bones), 101, 118, keep=(109,))]))
    assert quat.angle(result.local.rotations[108, upper], posed) < 1e-9
    assert quat.angle(result.world().rotations[rows, lower], truth.world().rotations[rows, lower]).max() < 0.02
    assert jolts(result, slice(98, 120)).max() < 1.5 * jolts(truth, slice(98, 120)).max()


@pytest.mark.parametrize(("keep", "message"), [(50, "lies outside frames 101 to 145"), (120, "has no values there")])
def test_a_frame_that_cannot_be_kept_is_named(keep, message):
    take, bones = damage(walk(), "dropout", GAP)
    with pytest.raises(BonesetterError, match=message):
        repair_faults(take, [Fault(tuple(bones), 101, 145, keep=(keep,))])


def test_a_fault_list_keeps_frames(run, tmp_path):
    truth = wandering()
    take, bones = damage(truth, "freeze", GAP)
    from_take(with_true_pose(take, truth, MIDDLE)).write(tmp_path / "a.bvh")
    (tmp_path / "f.json").write_text(json.dumps([{"bones": bones, "first": 101, "last": 145, "keep": [MIDDLE + 1]}]))
    assert run("repair", tmp_path / "a.bvh", "-o", tmp_path / "b.bvh", "--faults", tmp_path / "f.json")[0] == 0
    before, after = (Bvh.read(tmp_path / name).take() for name in ("a.bvh", "b.bvh"))
    assert error(after, before, [MIDDLE]) < 1e-6 < 0.01 < error(after, before, [MIDDLE + 1])


def pose_the_knee(armature, frame):
    bpy.context.scene.frame_set(frame)
    select(armature, LEG)
    armature.pose.bones["Shin.L"].rotation_quaternion = quat.exp(np.array([-1.4, 0, 0]))
    bpy.context.view_layer.update()
    return np.array(armature.pose.bones["Foot.L"].head)


def test_keep_pose_keys_the_pose_is_saved_and_guides_repair_all(blender, tmp_path):
    armature = build(damage(walk(), "freeze", slice(100, 118))[0])
    ops.find_faults()
    ankle = pose_the_knee(armature, 110)
    ops.keep_pose()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    armature = bpy.data.objects["Rig"]
    assert [(set(kept.bones), kept.frame) for kept in kept_poses.listed(armature)] == [(set(LEG), 110)]
    ops.repair_faults()
    path = shown(armature, [109, 110, 111], ["Foot.L"])[:, 0, :3, 3]
    assert np.allclose(path[1], ankle, atol=1e-4)
    assert norm(np.diff(path, 2, axis=0)) < 0.04
    bpy.context.scene.frame_set(110)
    ops.forget_pose()
    assert kept_poses.listed(armature) == []


def test_a_repaired_row_is_repaired_again_through_a_pose_and_still_reverts(blender):
    armature = build(damage(walk(), "freeze", slice(100, 118))[0])
    before = keys(armature)
    ops.find_faults()
    ops.repair_faults()
    ankle = pose_the_knee(armature, 110)
    ops.keep_pose()
    ops.repair_again(index=0)
    path = shown(armature, [109, 110, 111], ["Foot.L"])[:, 0, :3, 3]
    assert np.allclose(path[1], ankle, atol=1e-4)
    assert norm(np.diff(path, 2, axis=0)) < 0.06
    review.revert(armature, 0)
    assert (keys(armature), kept_poses.listed(armature)) == (before, [])


def test_a_hand_is_held_on_a_target(blender):
    armature, frames = build(walk()), range(100, 120)
    target = scene.add_target(armature, "Hand.R", 90, 130)
    for frame, lift in ((100, 0), (110, 0.15), (119, 0)):
        target.location.z = lift
        target.keyframe_insert("location", frame=frame)
    wanted = [bpy.context.scene.frame_set(frame) or target.matrix_world.translation.copy() for frame in frames]
    select(armature, ARM)
    armature.data.bones.active = armature.data.bones["Hand.R"]
    bpy.context.scene.bonesetter.target, bpy.context.scene.bonesetter.hold = target, True
    ops.repair_range(frame_start=101, frame_end=118)
    assert np.allclose(shown(armature, frames, ["Hand.R"])[:, 0, :3, 3], wanted, atol=1e-3)


def test_a_hold_that_the_repair_cannot_move_is_refused(blender):
    armature = build(walk())
    before = keys(armature)
    with pytest.raises(BonesetterError, match="cannot be held"):
        scene.repair_range(armature, ARM, 101, 118, hold={"Foot.L": None})
    assert keys(armature) == before


def test_a_joint_that_is_out_of_reach_needs_review():
    take = damage(walk(), "pop", slice(100, 118))[0]
    take = replace(take, skeleton=replace(take.skeleton, can_move=np.ones(len(take.skeleton), bool)))
    take.local.positions[100:118, take.skeleton.indices(ARM[2])] *= 3
    (stretched,) = repair_faults(take, [Fault(tuple(ARM[:2]), 101, 118)], child="KEEP")
    assert "out of reach" in stretched.review
    assert stretched.miss > 0.1


@pytest.mark.parametrize("edited", [False, True])
def test_a_contact_counts_in_a_repair_once_it_is_edited(blender, edited):
    """The foot really swings on these frames, so only the user's word can keep it down."""
    armature = build(damage(walk(), "freeze", slice(105, 126))[0])
    ops.find_contacts()
    row = next(row for row in armature.bonesetter.contacts if row.bone == "Foot.L" and row.first < 104 < row.last)
    row.last = 122
    row.edited = edited
    scene.repair_range(armature, LEG, 106, 126)
    bone = armature.data.bones["Foot.L"]
    toe = shown(armature, range(118, 123), ["Foot.L"])[:, 0] @ [0, bone.length, 0, 1]
    assert (np.ptp(toe, axis=0).max() < 0.02) == edited


def limited(take, name, twist=np.inf, locked=False):
    shape, (bone,) = (len(take.skeleton), 3), take.skeleton.indices(name)
    limits = Limits(np.full(shape, -np.inf), np.full(shape, np.inf), np.zeros(shape, bool), np.zeros(shape))
    limits.lower[bone, 1], limits.upper[bone, 1], limits.locked[bone, 1] = -twist, twist, locked
    return replace(take, skeleton=replace(take.skeleton, limits=limits)), bone


def faulty(method):
    """A take in which the left thigh's twist is wrong, the fault, and words from the method that mends it."""
    if method == "steadied":
        return thrashing(walk(), 1.3, 3), Fault(tuple(LEG[:2]), 101, 190)
    if method == "offset":
        take = walk()
        thigh = take.skeleton.indices(LEG[:1])
        take.local.rotations[100:190, thigh] = quat.multiply(
            take.local.rotations[100:190, thigh], quat.exp(np.array([0.5, 0.5, 0]))
        )
        return take, Fault(tuple(LEG[:1]), 101, 190)
    take, bones = damage(walk(), {"predicted": "freeze", "swapped": "swap", "IK": "flip"}[method], slice(100, 130))
    return take, Fault(tuple(bones), 101, 130)


@pytest.mark.parametrize("locked", [False, True])
@pytest.mark.parametrize("method", ["predicted", "swapped", "IK", "steadied", "offset"])
def test_every_method_obeys_limits_and_locks(method, locked):
    take, fault = faulty(method)
    take, thigh = limited(take, "Thigh.L", np.inf if locked else 0.02, locked)
    (repair,) = repair_faults(take, [fault])
    twist, rows = to_angles(patched(take, [repair]).local.rotations[:, thigh])[:, 1], repair.patch.rows
    assert method in repair.method
    if locked:
        assert np.abs(np.diff(twist[rows.start - 1 : rows.stop + 1], 2)).max() < 1e-6
    else:
        assert np.abs(twist[rows]).max() < 0.02 + 1e-6


def test_a_lost_path_is_found_again_from_the_standing_feet():
    """The hips lurch in the gap, which nothing outside it foretells."""
    truth, rows = wandering(lurch=slice(100, 140)), slice(100, 140)
    take, bones = damage(truth, "teleport", rows, eased=True)
    result = patched(take, repair_faults(take, [Fault(tuple(bones), 101, 140)]))
    assert norm(result.local.positions[rows, 0] - truth.local.positions[rows, 0]).mean() < 0.012


def test_a_filled_step_stands_and_stays_above_the_floor():
    truth, rows = cut(walk(), slice(135)), slice(58, 90)
    take, bones = damage(truth, "dropout", rows)
    result = patched(take, repair_faults(take, [Fault(tuple(bones), 59, 90)]))
    during = FLAT[:135] & (np.arange(135) >= rows.start) & (np.arange(135) < rows.stop)
    assert slide(foot(result)[1], during) < 0.025
    assert foot(result)[1][:, 1].min() > -0.01
    assert np.ptp(foot(result)[0][rows, 1]) > 0.5 * np.ptp(foot(truth)[0][rows, 1])


@pytest.mark.parametrize("frames", [[20], [19, 20, 21]])
def test_a_head_that_only_its_own_keys_displace_goes_back_to_the_joint(blender, tmp_path, frames):
    from_take(make_take.walk(2.0)).write(tmp_path / "a.bvh")
    armature, _ = scene.import_bvh(tmp_path / "a.bvh")
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in armature.data.edit_bones:
        bone.use_connect = False
    bpy.ops.object.mode_set(mode="POSE")
    forearm, hand = (armature.pose.bones[name] for name in ARM[1:])
    truth = shown(armature, frames, ARM[1:])
    for frame, (_, held) in zip(frames, truth):
        bpy.context.scene.frame_set(frame)
        forearm.location = (0.2, 0.1, -0.1)
        bpy.context.view_layer.update()
        hand.matrix = type(hand.matrix)(held.tolist())
        for bone in (forearm, hand):
            bone.keyframe_insert("location", frame=frame)
    solved = scene.solve_bone(armature, "Forearm.R", 20)
    assert np.allclose(solved.head, truth[frames.index(20), 0, :3, 3], atol=1e-3)
    assert solved.reached
