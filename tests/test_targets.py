import bpy
import numpy as np
import pytest
from mathutils import Vector
from rigs import build, keys, select, set_mode, shown
from takes import ARM, LEG, cut, walk

from bonesetter import scene
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm
from bonesetter.scene.armature.rest import decompose
from bonesetter.solvers.joints import to_angles

ops, SPAN, FRAMES = bpy.ops.bonesetter, {"frame_start": 30, "frame_end": 40}, np.arange(30, 41)


@pytest.fixture
def armature(blender):
    armature = build(cut(walk(), slice(70)))
    armature.location, armature.rotation_euler, armature.scale = (1, 2, 0), (0, 0, 1), (2, 2, 2)
    select(armature, ARM[2:])
    return armature


def places(armature, name, frames=FRAMES):
    return shown(armature, frames, [name])[:, 0, :3, 3]


def followed(empty):
    return np.array([bpy.context.scene.frame_set(int(frame)) or np.array(empty.matrix_world) for frame in FRAMES])


def raised_target():
    ops.add_target()
    empty = bpy.context.scene.bonesetter.target
    empty.location.z += 0.3
    return empty


def angles(armature, name):
    turns = [
        bpy.context.scene.frame_set(int(f)) or tuple(armature.pose.bones[name].matrix_basis.to_quaternion())
        for f in FRAMES
    ]
    return to_angles(np.array(turns))


@pytest.mark.parametrize("chain_length", [2, 3, 4])
def test_reach_meets_a_moving_target_and_fades_out(armature, chain_length):
    hand, before = places(armature, ARM[2]), keys(armature, (25, 45))
    empty = raised_target()
    assert np.allclose(followed(empty)[:, :3, 3], hand + np.array([0, 0, 0.3]), atol=1e-5)
    empty.rotation_quaternion = (0.98, 0.2, 0, 0)
    ops.reach(target=empty.name, chain_length=chain_length, match_rotation=True, **SPAN)
    pose, goal = decompose(shown(armature, FRAMES, ARM[2:])[:, 0])[0], decompose(followed(empty))[0]
    assert norm(pose.positions - goal.positions).max() < 1e-3 * 0.52
    assert quat.angle(pose.rotations, goal.rotations).max() < 1e-3
    assert keys(armature, (25, 45)) == before
    assert norm(np.diff(places(armature, ARM[2], np.arange(20, 50)), 2, axis=0)).max() < 0.08


def test_the_elbow_keeps_its_side_unless_told(armature):
    def side():
        shoulder, elbow, hand = (places(armature, name) for name in ARM)
        return elbow - (shoulder + hand) / 2

    empty, captured = raised_target(), side()
    ops.reach(target=empty.name, **SPAN)
    assert ((side() * captured).sum(1) > 0).all()
    ops.reach(target=empty.name, invert=True, **SPAN)
    assert ((side() * captured).sum(1) < 0).all()
    scene.reach(armature, ARM[2], empty, 30, 40, pole=(1000, 0, 0))
    assert (side()[:, 0] > 0.1).all()


def test_cursor_influence_bone_targets_and_misses(armature):
    start = places(armature, ARM[2], [35])[0]
    bpy.context.scene.cursor.location = start + np.array([0, 0, 0.4])
    ops.reach(frame_start=35, frame_end=35, influence=0.5)
    assert np.allclose(places(armature, ARM[2], [35]), start + np.array([0, 0, 0.2]), atol=1e-4)
    ops.reach(target=armature.name, subtarget="Spine", **SPAN)
    assert np.allclose(places(armature, ARM[2]), places(armature, "Spine"), atol=1e-4)
    assert not scene.reach(armature, ARM[2], (50, 0, 0), 30, 40).reached
    with pytest.raises(RuntimeError, match="no object named 'Nothing'"):
        ops.reach(target="Nothing", **SPAN)


def test_aim(armature):
    scene.aim(armature, "Head", (9, 9, 9), 30, 40)
    matrices = shown(armature, FRAMES, ["Head"])[:, 0, :3]
    assert all(Vector(m[:, 1]).angle(Vector(9 - m[:, 3])) < 1e-3 for m in matrices)


def test_pin_in_the_world_and_on_a_bone(armature):
    ops.pin(frame_start=30, frame_end=33)
    assert np.ptp(shown(armature, FRAMES[:4], ARM[2:]), axis=0).max() < 1e-4
    ops.pin(target=armature.name, subtarget="Chest", **SPAN)
    chest, hand = np.swapaxes(shown(armature, FRAMES, ["Chest", ARM[2]]), 0, 1)
    assert np.ptp(np.linalg.inv(chest) @ hand, axis=0).max() < 1e-4


def test_reach_obeys_locks_and_limits(armature):
    upper, lower = (armature.pose.bones[name] for name in ARM[:2])
    upper.lock_ik_y = lower.use_ik_limit_x = True
    lower.ik_min_x, lower.ik_max_x = -0.7, 0.7
    twist = angles(armature, ARM[0])[:, 1]
    scene.reach(armature, ARM[2], raised_target(), 30, 40)
    assert np.allclose(angles(armature, ARM[0])[:, 1], twist, atol=1e-4)
    assert np.abs(angles(armature, ARM[1])[:, 0]).max() == pytest.approx(0.7, abs=1e-4)


@pytest.mark.parametrize("point", [(9, 9, 2), (-9, 5, 0), (3, -9, 4)])
def test_limits_end_where_blenders_do(armature, point):
    bone = armature.pose.bones["Head"]
    bone.use_ik_limit_x = bone.use_ik_limit_z = bone.lock_ik_y = True
    bone.ik_min_x, bone.ik_max_x, bone.ik_min_z, bone.ik_max_z = -0.3, 0.7, -0.5, 0.2
    constraint = bone.constraints.new("IK")
    constraint.chain_count, constraint.target = 1, bpy.data.objects.new("Far", None)
    bpy.context.collection.objects.link(constraint.target)
    constraint.target.location = point
    scene.bake(armature, 28, 42)
    at_the_limit = angles(armature, "Head")
    scene.enforce_limits(armature, ["Head"])
    assert np.allclose(angles(armature, "Head"), at_the_limit, atol=2e-3)
    bone.ik_min_x, bone.ik_max_x, bone.ik_min_z, bone.ik_max_z = np.array([-0.3, 0.7, -0.5, 0.2]) * 0.95
    assert scene.enforce_limits(armature, ["Head"]) == 15


@pytest.mark.parametrize("limb", [ARM, LEG])
@pytest.mark.parametrize("askew", [False, True])
def test_edit_with_ik_matches_then_applies_without_a_trace(armature, limb, askew):
    set_mode(armature, "ZXY")
    if askew:
        bpy.ops.object.mode_set(mode="EDIT")
        armature.data.edit_bones[limb[1]].length *= 0.3
    select(armature, limb[2:])
    wide = np.arange(25, 46)
    captured, before, things = (
        shown(armature, wide, limb),
        keys(armature),
        (len(bpy.data.objects), len(bpy.data.actions)),
    )
    ops.edit_ik(**SPAN)
    assert np.abs(shown(armature, wide, limb) - captured).max() < 2 * np.radians(0.5)
    ops.cancel_ik()
    assert keys(armature) == before

    outside = keys(armature, (25, 45))
    ops.edit_ik(**SPAN)
    armature.bonesetter.ik.target.location.z += 0.1
    edited = shown(armature, wide, limb)
    assert np.allclose(edited[5:16, 2, 2, 3] - captured[5:16, 2, 2, 3], 0.1, atol=5e-3)
    ops.apply_ik()
    assert np.allclose(shown(armature, wide, limb), edited, atol=1e-3)
    assert keys(armature, (25, 45)) == outside
    assert (len(bpy.data.objects), len(bpy.data.actions)) == things
    assert not armature.animation_data.drivers
    assert not any(bone.constraints for bone in armature.pose.bones)
    assert not armature.bonesetter.ik.bone


def test_several_joints_are_pinned_as_each_would_be_alone(armature):
    ends, other = [ARM[2], LEG[2], "Hand.L"], build(cut(walk(), slice(70)), "Other")
    other.matrix_world = armature.matrix_world
    together = scene.pin(armature, ends, 30, 33)
    alone = [scene.pin(other, end, 30, 33) for end in ends]
    assert together.miss == pytest.approx(max(result.miss for result in alone), abs=1e-5)
    assert np.allclose(shown(armature, np.arange(24, 40)), shown(other, np.arange(24, 40)), atol=1e-4)


def test_an_export_is_what_an_import_reads(armature, tmp_path):
    expected = shown(armature, FRAMES, ARM + LEG)[..., :3, 3]
    assert ops.export_bvh(filepath=str(tmp_path / "take.bvh"), scale=100) == {"FINISHED"}
    again, warnings = scene.import_bvh(tmp_path / "take.bvh", scale=0.01)
    assert not warnings and again.select_get() and not armature.select_get()
    assert np.allclose(shown(again, FRAMES, ARM + LEG)[..., :3, 3], expected, atol=1e-4)


def test_an_ik_edit_blends_in_and_out(blender):
    armature = build(walk())
    before, outside = shown(armature, range(85, 136), ["Hand.R"])[:, 0, :3, 3], keys(armature, (95, 125))
    scene.ik_edit.begin(armature, "Hand.R", 100, 120).location.z += 0.12
    live = shown(armature, range(85, 136), ["Hand.R"])[:, 0, :3, 3]
    scene.ik_edit.apply(armature)
    moved = shown(armature, range(85, 136), ["Hand.R"])[:, 0, :3, 3] - before
    assert np.allclose(moved + before, live, atol=1e-3)
    assert np.allclose(moved[15:36], [0, 0, 0.12], atol=2e-3)
    assert np.linalg.norm(np.diff(moved, axis=0), axis=1).max() < 0.055
    assert keys(armature, (95, 125)) == outside
