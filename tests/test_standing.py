"""The way up, a moving camera, sensors that are turned, and the notes on them."""

from dataclasses import replace

import bpy
import make_take
import numpy as np
import pytest
from rigs import build, keys
from takes import copy, cut, error, walk

from bonesetter import scene
from bonesetter.analysis.floor import Floor
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.analysis.way_up import Y_UP
from bonesetter.errors import BonesetterError
from bonesetter.finding.floor_notes import least_level
from bonesetter.finding.notes import take_notes
from bonesetter.formats.bvh import Bvh
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm
from bonesetter.motion.series import runs
from bonesetter.polish.reach import reach
from bonesetter.polish.recipe import STEPS
from bonesetter.toolbox import TOOLS

TIME = np.arange(300) / 30


def after(name, take):
    return take.patched(TOOLS[name](take))


def noted(take):
    return [note.tool for note in take_notes(take)]


def carried(take, turn=(0, 0, 0), shift=0):
    """The body turned by rotation vectors about the middle of its path, and shifted."""
    take, turn = copy(take), quat.exp(np.asarray(turn, float))
    rotations, positions = take.local.at(slice(None), 0)
    middle = positions.mean(0)
    take.local.rotations[:, 0] = quat.multiply(turn, rotations)
    take.local.positions[:, 0] = quat.rotate(turn, positions - middle) + middle + shift
    return take


def misfit(take, truth):
    """The joints' mean distance, but for one shift."""
    distances = take.world().positions - truth.world().positions
    return norm(distances - distances.mean((0, 1))).mean()


def with_feet_at(take, feet):
    ends = take.skeleton.indices(["Foot.L", "Foot.R"])
    legs = take.skeleton.indices(f"{name}.{side}" for name in ("Thigh", "Shin") for side in "LR")
    analysis, goal = TakeAnalysis(take), feet.at(slice(None), ends)
    analysis.limbs = TakeAnalysis(walk()).limbs
    return take.patched([reach(analysis, ends, legs, slice(0, len(take)), goal, match_rotation=True).patch])


def steps_of(take):
    """Return a take's world poses, its feet, and when each swings (frames, 2)."""
    world, ends = take.world(), take.skeleton.indices(["Foot.L", "Foot.R"])
    return world, ends, norm(np.diff(world.positions[:, ends], axis=0, prepend=world.positions[:1, ends])) > 0.02


def swaying(path):
    """The figure stands with its feet planted, while its hips follow a path (frames, 3)."""
    take = walk()
    take.local.rotations[:] = take.skeleton.rest.rotations
    take.local.positions[:, 0] = take.skeleton.rest.positions[0]
    feet = take.world()
    for side in "LR":  # the knees need a start to bend the right way
        take.local.rotations[:, take.skeleton.indices(f"Thigh.{side}")] = quat.exp(np.array([-0.3, 0, 0]))
        take.local.rotations[:, take.skeleton.indices(f"Shin.{side}")] = quat.exp(np.array([0.6, 0, 0]))
    take.local.positions[:, 0] += path - [0, 0.05, 0]
    return with_feet_at(take, feet)


@pytest.mark.parametrize("turn", [(np.pi / 2, 0, 0), (-np.pi / 2, 0, 0), (np.pi, 0, 0), (0, 0, np.pi / 2)])
@pytest.mark.parametrize("tool", ["stand_upright", "ground", "restore_travel"])
def test_a_take_that_lies_or_hangs_is_stood_up(tool, turn):
    truth = cut(walk(), slice(120))
    take = carried(truth, turn)
    assert noted(take) == ["stand_upright"]
    heights = (after(tool, take).world().positions - truth.world().positions)[..., 1]
    assert np.abs(heights).max() < 0.03


def test_a_body_that_lies_on_the_floor_is_left_lying():
    take = swaying(np.outer(0.04 * np.sin(TIME * 2), [1, 0.5, 0])).transformed(quat.exp(np.array([-1.57, 0, 0])), 1)
    take = replace(carried(take, shift=[0, 0.1, 0.5]), skeleton=walk().skeleton)
    assert not STEPS["stand_upright"].reason(take)
    assert STEPS["stand_upright"].reason(carried(take, shift=[0, 1, 0]))


def test_a_body_that_crawls_above_zero_is_not_stood_up():
    take = carried(swaying(np.outer(0.04 * np.sin(TIME * 2), [1, 0.5, 0])), (1.57, 0, 0))
    pushes = make_take.ease(TIME[:, None] * 2 - [4, 8, 12, 16]).sum(1)
    assert STEPS["stand_upright"].reason(take)
    assert not STEPS["stand_upright"].reason(carried(take, shift=np.outer(pushes, [0, 0, 0.5])))


@pytest.mark.parametrize(
    "camera",
    [
        {"shift": np.outer(0.08 * np.sin(TIME * 3.5), Y_UP)},
        {"turn": np.outer(0.3 * np.sin(TIME * 0.7), [0.8, 0, 0.6])},
    ],
    ids=["bob", "swing"],
)
def test_ground_undoes_a_moving_camera(camera):
    truth = walk()
    take = carried(truth, **camera)
    assert [note.kind for note in take_notes(take)] == ["camera"]
    result = after("ground", take)
    assert misfit(result, truth) < 0.25 * misfit(take, truth)
    assert "ground" not in noted(result)


def test_a_camera_that_swings_about_a_standing_body_s_hips_is_no_lost_travel():
    truth = swaying(np.outer(np.sin(TIME * 1.5), [0.01, 0.04, 0]))
    take = carried(truth, np.outer(0.3 * np.sin(TIME * 0.7), [0.8, 0, 0.6]))
    assert "swings" in STEPS["ground"].reason(take)
    assert noted(take) == ["ground"]
    result = after("ground", take)
    assert misfit(result, truth) < 0.3 * misfit(take, truth)
    assert not STEPS["restore_travel"].reason(result)


def test_a_steep_tilt_is_cleaned_up_even_on_one_spot():
    truth = swaying(np.outer(0.05 * np.sin(TIME * 1.5), [1, 0, 0.4]))
    take = carried(truth, (0.3, 0, 0))
    assert "tilted" in STEPS["ground"].reason(take)
    assert misfit(after("ground", take), truth) < 0.3 * misfit(take, truth)


def test_the_notes_fit_no_floor_under_a_level_walk_but_do_under_a_small_swing():
    standing = swaying(np.outer(np.sin(TIME * 1.5), [0.03, 0.04, 0]))
    assert not any(least_level(TakeAnalysis(take))[1] for take in (walk(), carried(standing, (0.1, 0, 0))))
    assert least_level(TakeAnalysis(carried(standing, np.outer(0.2 * np.sin(TIME * 0.7), [0, 0, 1]))))[1]


def test_noise_does_not_make_a_walk_seem_a_faster_capture():
    take = walk(20.0)
    noise = np.random.default_rng(0).normal(0, np.radians(2), (len(take), len(take.skeleton), 3))
    take.local.rotations[:] = quat.multiply(take.local.rotations, quat.exp(noise))
    assert TakeAnalysis(take).rate == 30


def test_a_long_take_is_fitted_in_windows_that_join():
    truth = walk(30.0)
    take = carried(truth, shift=np.outer(0.08 * np.sin(np.arange(900) / 9), Y_UP))
    left = (after("ground", take).local.positions - truth.local.positions)[:, 0]
    assert np.ptp(left, axis=0).max() < 0.04
    assert norm(np.diff(left, axis=0)).max() < 0.004


def test_ground_invents_no_tilt_when_the_hips_sit_behind_the_feet():
    sitting = make_take.ease(np.abs(TIME - 5) - 2)
    take = swaying(np.outer(sitting, [0, -0.35, -0.4]))
    assert Floor.of(TakeAnalysis(take)).tilt == 0
    assert error(after("ground", walk()), walk()) < 0.01


def test_ground_invents_no_tilt_when_the_body_leans_onto_one_foot_and_lifts_the_other():
    take = swaying(np.outer(np.sin(TIME * 1.5), [0.01, 0.03, 0]) - [0, 0.05, 0])
    feet = take.world()
    feet.positions[..., 0] *= 2.2
    assert Floor.of(TakeAnalysis(carried(with_feet_at(take, feet), (0, 0, 0.2)))).tilt == 0


def test_feet_on_a_rocking_board_are_no_swinging_camera():
    take = swaying(np.outer(np.sin(TIME * 1.5), [0.01, 0.02, 0]) - [0, 0.06, 0])
    board = carried(take, np.outer(0.3 * np.sin(TIME * 0.7), [0, 0, 1])).world()
    feet, ends = take.world(), take.skeleton.indices(["Foot.L", "Foot.R"])
    feet.positions[:, ends] = board.positions[:, ends]
    assert not Floor.of(TakeAnalysis(with_feet_at(take, feet))).freedom.swing


def test_a_body_that_hops_with_stiff_legs_has_a_still_floor():
    phase = TIME % 1.2
    flight, landing = 4.9 * phase * (0.8 - phase), -0.25 * np.sin((phase - 0.8) / 0.4 * np.pi)
    take = carried(swaying(np.outer(np.where(phase < 0.8, 0, landing), Y_UP)), shift=np.outer(flight.clip(0), Y_UP))
    assert np.abs(Floor.of(TakeAnalysis(take)).levels).max() < 0.05


def test_joints_that_lie_above_the_floor_are_no_drift():
    down = make_take.ease((TIME - 3) / 1.5)
    take = carried(swaying(np.outer(np.sin(TIME * 1.5) - 1, [0.03, 0.08, 0])), np.outer(down, [-np.pi / 2, 0, 0]))
    take = carried(take, shift=np.outer(0.15 * down - take.world().positions[..., 1].min(1), Y_UP))
    assert Floor.of(TakeAnalysis(take)).drift < 0.05


def test_stairs_are_not_flattened():
    truth = walk()
    feet, ends, swinging = steps_of(truth)
    rises = np.cumsum(swinging, 0) / swinging.sum(0)
    feet.positions[:, ends, 1] += rises
    take = with_feet_at(carried(truth, shift=np.outer(TIME / 10 - 0.06, Y_UP)), feet)
    assert not STEPS["ground"].reason(take)
    with pytest.raises(BonesetterError, match="stairs"):
        after("ground", take)


@pytest.mark.parametrize("rise", [0.14, 0.2])
def test_one_low_step_is_not_cleaned_up(rise):
    truth = walk()
    feet, ends, swinging = steps_of(truth)
    for end, swings in zip(ends, swinging.T):
        start, stop = next(run for run in runs(swings) if run[0] > 140)
        feet.positions[:, end, 1] += rise * make_take.ease((np.arange(300) - start) / (stop - start))
    hips = np.outer(rise * make_take.ease(TIME - 5.4) - 0.04, Y_UP)
    assert not STEPS["ground"].reason(with_feet_at(carried(truth, shift=hips), feet))


def test_a_drift_is_no_step_though_the_contacts_are_a_little_uneven():
    feet, ends, swinging = steps_of(walk())
    feet.positions[:, ends[0], 1] += 0.04 * np.sin(np.cumsum(swinging[:, 0]) / swinging[:, 0].sum() * 14) ** 2
    truth = with_feet_at(carried(walk(), shift=[0, -0.04, 0]), feet)
    assert "drifts" in STEPS["ground"].reason(carried(truth, shift=np.outer(0.17 * np.sin(TIME * 0.3), Y_UP)))


def test_a_body_that_floats_is_noted_but_not_moved_unasked():
    take = carried(walk(), shift=[0, 0.4, 0])
    assert (noted(take), STEPS["ground"].reason(take)) == (["ground"], "")


def test_hips_under_the_floor_are_noted_and_lifted():
    take = carried(walk(), shift=[0, -1.7, 0])
    assert noted(take) == ["ground"]
    assert error(after("ground", take), walk()) < 0.03


def test_fixed_hips_get_their_sway_back():
    truth = swaying(np.outer(0.07 * np.sin(TIME * 1.5), [1, 0, 0.4]))
    take = carried(truth, shift=(truth.local.positions[0, 0] - truth.local.positions[:, 0]))
    assert noted(take) == ["restore_travel"]
    result = after("restore_travel", take)
    assert misfit(result, truth) < 0.15 * misfit(take, truth)
    assert noted(result) == []


@pytest.mark.parametrize(("bone", "turn"), [("Foot.R", (0, 2.1, 0)), ("Foot.L", (0, 0, 2.0)), ("Shin.L", (0, 0, 1.4))])
def test_a_turned_bone_is_blamed_and_turned_back(bone, turn):
    take, bones = walk(), walk().skeleton.indices(bone)
    take.local.rotations[:, bones] = quat.multiply(take.local.rotations[:, bones], quat.exp(np.array(turn)))
    (note,) = take_notes(take)
    assert (note.tool, note.text.split()[0]) == ("correct_offsets", bone)
    assert error(after(note.tool, take), walk()) < 0.15 * error(take, walk())


def test_a_pose_on_one_frame_becomes_an_offset_over_a_range(blender):
    armature = build(cut(walk(), slice(90)))
    with pytest.raises(BonesetterError, match="No bone is posed"):
        scene.apply_offset(armature)
    bone, before = armature.pose.bones["Foot.R"], keys(armature)

    def rotation(frame):
        bpy.context.scene.frame_set(frame)
        return bone.matrix_basis.to_quaternion()

    old = {frame: rotation(frame) for frame in (10, 55, 40)}
    bone.matrix_basis = bone.matrix_basis @ type(bone.matrix_basis).Rotation(0.7, 4, "Y")
    bpy.ops.bonesetter.apply_offset(frame_start=30, frame_end=70)
    turns = [old[frame].rotation_difference(rotation(frame)).to_exponential_map() for frame in (10, 40, 55)]
    assert np.allclose(turns, [[0, 0, 0], [0, 0.7, 0], [0, 0.7, 0]], atol=1e-3)
    assert all("Foot.R" in str(channel) for channel, own in keys(armature).items() if own != before[channel])


def test_drifting_hips_are_turned_back_under_the_legs_and_the_chest():
    truth, take = walk(), walk()
    world, children = truth.world().rotations, truth.skeleton.children[0]
    take.local.rotations[:, 0] = quat.multiply(quat.exp(np.outer(TIME * 0.08, Y_UP)), world[:, 0])
    take.local.rotations[:, children] = quat.relative(take.local.rotations[:, :1], world[:, children])
    assert "correct_heading" in noted(take)
    assert error(after("correct_heading", take), truth) < 0.15 * error(take, truth)
    assert not list(TOOLS["correct_heading"](truth))


def test_a_trunk_that_slowly_twists_on_its_legs_is_no_drift():
    take, legs = walk(), walk().skeleton.indices(["Thigh.L", "Thigh.R"])
    world = take.world().rotations
    take.local.rotations[:, 0] = quat.multiply(quat.exp(np.outer(TIME * 0.06, Y_UP)), world[:, 0])
    take.local.rotations[:, legs] = quat.relative(take.local.rotations[:, :1], world[:, legs])
    assert not STEPS["correct_heading"].reason(take)


@pytest.mark.parametrize(
    ("name", "tool"), [("foot-turned-throughout", "correct_offsets"), ("idle-with-fixed-hips", "restore_travel")]
)
def test_a_real_take_has_one_note_whose_tool_mends_it(shared, name, tool):
    take = Bvh.read(shared / "cases" / "second" / f"{name}.bvh").take()
    assert noted(take) == [tool]
    assert noted(after(tool, take)) == []


def test_an_offset_can_leave_the_bones_below_as_they_are_turned():
    take = cut(walk(), slice(20))
    forearm, hand = take.skeleton.indices(["Forearm.L", "Hand.L"])
    result = take.patched(TOOLS["apply_offset"](take, posed={forearm: quat.exp(0.6 * Y_UP)}, keep_children=True))
    turned = quat.angle(result.world().rotations, take.world().rotations)
    assert np.allclose(turned[:, [forearm, hand]], [0.6, 0], atol=1e-6)
