"""Repairs written into Blender, judged by the pose that Blender evaluates."""

import bpy
import numpy as np
import pytest
from rigs import MODES, build, curves, keys, random_rig, retime, select, set_mode, shown
from takes import ARM, LEG, cut, damage, walk

from bonesetter import BonesetterError, scene
from bonesetter.motion import quaternions as quat
from bonesetter.motion.take import Patch, forward
from bonesetter.repair import Fault
from bonesetter.scene.armature.reading import Rig
from bonesetter.scene.armature.rest import decompose
from bonesetter.scene.armature.writing import write_patches
from bonesetter.scene.fcurves import keys as key_arrays
from bonesetter.scene.fcurves import versions
from bonesetter.scene.fcurves.animation import Animation
from bonesetter.scene.fcurves.edits import Edit
from bonesetter.scene.fcurves.keys import GENERATED, read_keys

pytestmark = pytest.mark.usefixtures("blender")
FRAMES = np.arange(41, 53)
UPPER = 'pose.bones["UpperArm.R"].rotation_quaternion'


def pair(kind="pop"):
    """A damaged armature with the fault on frames 41 to 52, the true poses there, and the bones to select."""
    truth = cut(walk(), slice(120))
    take, bones = damage(truth, kind, slice(40, 52))
    expected = shown(build(truth, "Truth"), FRAMES)
    return build(take), expected, bones


@pytest.mark.parametrize("mode", MODES)
def test_every_rotation_mode(mode):
    armature, expected, bones = pair("flip")
    set_mode(armature, mode)
    before, outside = keys(armature, (41, 52)), np.r_[36:40:0.25, 53:57:0.25]
    motion = shown(armature, outside)
    scene.repair_range(armature, bones, 41, 52)
    assert np.abs(shown(armature, FRAMES) - expected).max() < 0.01
    assert keys(armature, (41, 52)) == before
    assert np.array_equal(shown(armature, outside), motion)
    between = decompose(shown(armature, np.arange(40.5, 53, 0.25), LEG))[0].rotations
    assert quat.angle(between[1:], between[:-1]).max() < 0.3
    own = [read_keys(curve) for (path, _), curve in curves(armature).items() if bones[0] in path]
    assert all((k["type"][40:52] == GENERATED).all() and (k["type"] == GENERATED).sum() == 12 for k in own)


@pytest.mark.parametrize("uneven", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_random_rigs_read_and_write_as_blender_evaluates(seed, uneven):
    random = np.random.default_rng(seed)
    armature = random_rig(random, uneven)
    rig = Rig(armature)
    names, parents, world = rig.rest.names, rig.rest.parents, rig.take.world()
    pose, _ = decompose(shown(armature, rig.frames, names))
    assert np.allclose(world.positions, pose.positions, atol=2e-4)
    assert uneven or quat.angle(world.rotations, pose.rotations).max() < 1e-3

    rows, outside = slice(11, 15), np.r_[-8:4:0.5, 9:27:0.5]
    before, local = shown(armature, outside), rig.take.local.at(rows).copy()
    moved = np.flatnonzero(rig.take.skeleton.can_move).tolist()
    local.rotations[:] = quat.multiply(local.rotations, quat.exp(random.normal(0, 0.2, (9, 3))))
    local.positions[:, moved] += random.normal(0, 0.2, (len(moved), 3))
    patch = Patch(rows, local, [] if uneven else list(range(9)), moved)
    if uneven:
        local.rotations[:] = rig.take.local.rotations[rows]
    write_patches(rig, [patch])
    wanted, (pose, _) = forward(parents, local), decompose(shown(armature, rig.frames[rows], names))
    assert np.allclose(wanted.positions, pose.positions, atol=5e-4)
    assert uneven or quat.angle(wanted.rotations, pose.rotations).max() < 1e-3
    assert np.allclose(shown(armature, outside), before, atol=5e-4)


@pytest.mark.parametrize("bone", ["Chest", "UpperArm.R"])
def test_the_child_stays_in_place_under_uneven_scale(bone):
    armature, _, bones = pair()
    armature.pose.bones[bone].scale = (1.3, 0.9, 1.1)
    hand = shown(armature, FRAMES, ARM[2:])[..., 3]
    scene.repair_range(armature, bones, 41, 52, child="KEEP")
    assert np.allclose(shown(armature, FRAMES, ARM[2:])[..., 3], hand, atol=5e-4)


@pytest.mark.parametrize(("scale", "shift"), [(0.2, 0.8), (0.8, 0.2), (1, -100), (2, 0)])
def test_keys_on_sub_frames_negative_frames_and_twos(scale, shift):
    armature, expected, _ = pair()
    retime(armature, scale, shift)
    before = keys(armature, (41 * scale + shift, 52 * scale + shift))
    scene.repair_faults(armature, rate=30)
    assert np.abs(shown(armature, FRAMES * scale + shift) - expected).max() < 0.01
    assert keys(armature, (41 * scale + shift, 52 * scale + shift)) == before


@pytest.mark.parametrize("style", ["LINEAR", "BEZIER", "CONSTANT", "SINE"])
def test_sparse_keys_keep_their_motion_outside(style):
    armature, _, bones = pair()
    for curve in curves(armature).values():
        for index in reversed(range(len(curve.keyframe_points))):
            curve.keyframe_points[index].interpolation = style
            if index % 9:
                curve.keyframe_points.remove(curve.keyframe_points[index], fast=True)
        curve.update()
    outside = np.r_[25:40.1:0.25, 53:70:0.25]
    before = shown(armature, outside)
    scene.repair_range(armature, bones, 41, 52)
    assert np.allclose(shown(armature, outside), before, atol=2e-3 if style == "SINE" else 1e-5)


@pytest.mark.parametrize("value", [None, np.nan, np.inf, 3.4e38])
def test_missing_and_nonsense_keys_are_found_and_filled(value):
    truth = cut(walk(), slice(120))
    armature = build(truth)
    expected = shown(armature, FRAMES)
    for curve in (curve for (path, _), curve in curves(armature).items() if any(name in path for name in LEG)):
        for index in reversed(range(40, 52)):
            if value is None:
                curve.keyframe_points.remove(curve.keyframe_points[index], fast=True)
            else:
                curve.keyframe_points[index].co.y = value
    (repair,) = scene.repair_faults(armature)
    assert (repair.fault.bones, repair.fault.first, repair.fault.last) == (tuple(LEG), 41, 52)
    assert np.abs(shown(armature, FRAMES) - expected)[..., 3].max() < 0.06


def test_sampled_curves_and_additive_modifiers():
    armature, _, bones = pair()
    curves(armature)[UPPER, 0].convert_to_samples(1, 121)
    generator = curves(armature)[UPPER, 1].modifiers.new("GENERATOR")
    generator.use_additive, generator.coefficients = True, (0.01, 0)
    hand, outside = shown(armature, FRAMES, ARM[2:]), shown(armature, [1, 30, 39.5, 60, 120])
    scene.repair_range(armature, bones, 41, 52, child="KEEP")
    assert np.allclose(shown(armature, FRAMES, ARM[2:]), hand, atol=1e-4)
    assert np.allclose(shown(armature, [1, 30, 39.5, 60, 120]), outside, atol=1e-6)


@pytest.mark.parametrize("obstacle", ["locked", "muted", "modifier", "constraint", "driver"])
def test_a_repair_that_cannot_show_changes_nothing(obstacle):
    armature, _, bones = pair()
    curve = curves(armature)['pose.bones["Hand.R"].rotation_quaternion', 3]
    curve.lock, curve.mute = obstacle == "locked", obstacle == "muted"
    if obstacle == "modifier":
        curve.modifiers.new("GENERATOR").coefficients = (0.01, 0)
    if obstacle == "constraint":
        armature.pose.bones["UpperArm.R"].constraints.new("COPY_ROTATION").target = bpy.data.objects["Truth"]
    if obstacle == "driver":
        armature.pose.bones["Hand.R"].driver_add("rotation_quaternion", 1).driver.expression = "0.5"
    before = keys(armature)
    with pytest.raises(BonesetterError, match=obstacle):
        scene.repair_range(armature, bones, 41, 52, child="KEEP")
    assert keys(armature) == before


def test_a_retargeted_rig_is_read_as_shown_and_repaired_after_baking():
    source, expected, _ = pair()
    follower = build(cut(walk(), slice(120)), "Follower")
    follower.animation_data_clear()
    for bone in follower.pose.bones:
        constraint = bone.constraints.new("COPY_TRANSFORMS")
        constraint.target, constraint.subtarget = source, bone.name
    assert [(f.kind, f.first, f.last) for f in scene.find_faults(follower)] == [("pop", 41, 52)]
    with pytest.raises(scene.NeedsBaking):
        scene.repair_faults(follower)
    select(follower, [])
    bpy.ops.bonesetter.bake()
    scene.repair_faults(follower)
    assert np.abs(shown(follower, FRAMES) - expected).max() < 0.01


@pytest.mark.parametrize("tweak", [False, True])
def test_nla_strips_work_in_scene_time(tweak):
    armature, expected, bones = pair()
    data = armature.animation_data
    track = data.nla_tracks.new()
    strip = track.strips.new("Take", 101, data.action)
    data.action = None
    if tweak:
        data.nla_tracks.active, strip.select = track, True
        data.use_tweak_mode = True
    scene.repair_range(armature, bones, 141, 152)
    assert np.abs(shown(armature, FRAMES + 100) - expected).max() < 0.01


def test_a_shared_action_is_mentioned_and_other_slots_are_left_alone():
    armature, expected, bones = pair()
    twin = armature.copy()
    bpy.context.collection.objects.link(twin)
    assert twin.name in scene.faults.repairing.cautions(armature)[0]
    if versions.SLOTS:
        armature.animation_data.action_slot = armature.animation_data.action_slot.duplicate()
        before = keys(twin)
        scene.repair_range(armature, bones, 41, 52)
        assert keys(twin) == before
        assert np.abs(shown(armature, FRAMES) - expected).max() < 0.01


def test_a_linked_action_is_refused(tmp_path):
    armature, _, bones = pair()
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {armature.animation_data.action})
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (there, here):
        here.actions = there.actions
    versions.assign_action(armature, here.actions[0])
    with pytest.raises(BonesetterError, match="linked"):
        scene.repair_range(armature, bones, 41, 52)


@pytest.mark.parametrize("kind", ["jump", "flip"])
def test_solve_bone_answers_and_changes_nothing(kind):
    armature, expected, (name,) = pair(kind)
    bpy.context.scene.frame_set(3)
    before, truth = keys(armature), expected[5, armature.pose.bones.find(name)]
    solved = scene.solve_bone(armature, name, 46)
    assert solved.reached
    assert np.allclose(solved.matrix, truth, atol=0.01)
    assert np.allclose(solved.tail, (truth @ [0, armature.data.bones[name].length, 0, 1])[:3], atol=1e-4)
    assert (keys(armature), bpy.context.scene.frame_current) == (before, 3)


@pytest.mark.parametrize("animated", [False, True])
def test_solve_bone_on_a_pose_that_is_not_keyed(animated):
    armature = build(cut(walk(), slice(60)))
    armature.location, armature.scale = (1, 2, 3), (2, 2, 2)
    bpy.context.scene.frame_set(20)
    if not animated:
        armature.animation_data_clear()
    bone, child = armature.pose.bones["Forearm.R"], armature.pose.bones["Hand.R"]
    head, tail, held = armature.matrix_world @ bone.head, armature.matrix_world @ bone.tail, child.matrix.copy()
    bone.location, bone.rotation_quaternion = (0.2, 0.1, 0), (0.7, 0, 0.1, 0.7)
    bpy.context.view_layer.update()
    child.matrix = held
    solved = scene.solve_bone(armature, "Forearm.R", 20)
    assert (solved.head - head).length + (solved.tail - tail).length < 1e-4
    assert bone.location.x == pytest.approx(0.2)


def test_solve_chain():
    armature, expected, bones = pair()
    solved = scene.solve_chain(armature, bones, 46)
    assert np.allclose(
        [bone.matrix for bone in solved], expected[5, [armature.pose.bones.find(n) for n in bones]], atol=0.02
    )


@pytest.mark.parametrize("in_place", [False, True])
def test_both_ways_of_writing_agree_and_can_be_taken_back(monkeypatch, in_place):
    def repaired(armature):
        scene.repair_faults(armature, [Fault(tuple(ARM), 41, 52), Fault(tuple(ARM), 50, 58)])
        return keys(armature)

    expected, armature = repaired(pair()[0]), pair()[0]
    if not in_place:
        monkeypatch.setattr(key_arrays, "view_of", lambda *_, **__: None)
    before = keys(armature)
    with pytest.raises(KeyError), Edit(Animation(armature)) as edit:
        for path, first in ((UPPER, 30), (UPPER, 33), (UPPER, 36.5), ('pose.bones["Head"].scale', 30)):
            edit.write(path, 0, "Any", first + np.arange(5.0), np.zeros(5), (1, 1), False)
            edit.refresh()
        raise KeyError
    assert keys(armature) == before
    assert repaired(armature) == expected


def test_a_bake_that_fails_changes_nothing(monkeypatch):
    armature = pair()[0]
    before = keys(armature), set(bpy.data.actions), armature.animation_data.action.use_fake_user
    monkeypatch.setattr(Edit, "write_all", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        scene.bake(armature)
    assert (keys(armature), set(bpy.data.actions), armature.animation_data.action.use_fake_user) == before


def test_infinite_keys_in_a_long_curve_are_reverted_exactly():
    armature = build(walk(20.0))
    points = read_keys(curves(armature)[UPPER, 1])["co"]
    points[100:104, 1] = np.inf
    curves(armature)[UPPER, 1].keyframe_points.foreach_set("co", points.ravel())
    before = keys(armature)
    scene.review.repair(armature, [index := scene.review.add(armature, "UpperArm.R", 101, 104)])
    assert keys(armature) != before
    scene.review.revert(armature, index)
    assert keys(armature) == before


def test_a_failed_edit_gives_a_sampled_curve_all_its_samples_back():
    armature = pair()[0]
    (curve := curves(armature)[UPPER, 0]).convert_to_samples(1, 120)
    before = [tuple(point.co) for point in curve.sampled_points]
    with pytest.raises(KeyError), Edit(Animation(armature)) as edit:
        edit.write(UPPER, 0, "Any", 30 + np.arange(5.0), np.zeros(5), (1, 1), False)
        raise KeyError
    assert np.allclose([tuple(point.co) for point in curve.sampled_points], before)


def test_keys_in_place_are_the_keys_that_blender_shows():
    random, curve = np.random.default_rng(0), curves(build(cut(walk(), slice(60))))[UPPER, 0]
    keys = read_keys(curve)
    for name in key_arrays.FIELDS[1:]:
        is_number = keys[name].dtype.kind == "f"
        keys[name] = random.normal(size=keys[name].shape) if is_number else random.integers(0, 3, len(keys))
    assert key_arrays.write_stretch(curve, 0, keys)
    assert all(np.array_equal(key_arrays.read_field(curve, name), keys[name]) for name in key_arrays.FIELDS)
    assert key_arrays.read_stretch(curve, 5, 50).tobytes() == keys[5:50].tobytes()
    assert np.array_equal(key_arrays.read_times_and_values(curve, 6, 50), keys["co"][5:50])


def test_a_long_take_is_read_near_the_range_as_it_is_read_whole(monkeypatch):
    monkeypatch.setattr("bonesetter.scene.armature.reading.MARGIN", 20)
    armature = pair()[0]
    curves(armature)[UPPER, 1].keyframe_points[60].co.y += 0.1
    whole, near = Rig(armature).take, Rig(armature, near=(41, 52)).take
    assert (near.frames[0], near.frames[-1]) == (20, 73)
    assert np.array_equal(near.local.rotations, whole.local.rotations[19:73])
