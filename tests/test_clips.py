"""The clip tools on takes, with no Blender."""

from dataclasses import replace
from itertools import pairwise

import make_take
import numpy as np
import pytest
from clip_takes import UP, elsewhere, joints, reaching, rigid_miss, seam, stroll
from takes import FLAT, copy, cut, cycle, foot, matrices, slide, walk, wandering

from bonesetter.analysis.way_up import way_up
from bonesetter.clips.conforming import conformed
from bonesetter.clips.heading import gapless_analysis
from bonesetter.clips.joining import join
from bonesetter.clips.looping import as_loop, best_loop, find_loops, straighten
from bonesetter.clips.mirroring import mirror
from bonesetter.clips.reduction.reducer import Reducer
from bonesetter.clips.reduction.tracks import CUBIC, LINEAR, StoredChannel
from bonesetter.clips.root_motion import in_place, root_motion
from bonesetter.clips.timing import resample
from bonesetter.common.progress import finish
from bonesetter.errors import BonesetterError
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion import Pose, Skeleton, Take
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm, unit
from bonesetter.motion.take import Y_UP_TO_Z_UP


def jolt(points):
    return norm(np.diff(points, 2, axis=0)).max()


def test_loops_are_whole_strides_and_not_a_pause():
    take = cut(walk(), np.r_[np.zeros(60, int), np.arange(120)])
    cycles = find_loops(replace(take, frames=np.arange(1.0, 181)))
    strides = (cycles[0].last - cycles[0].first) / 30 / make_take.STRIDE_TIME
    assert cycles[0].first > 60 and abs(strides - round(strides)) < 0.04
    assert len(cycles) > 2


def test_the_best_loop_closes_in_pose_and_speed_and_can_go_straight():
    take = cut(wandering(), slice(150))
    loop = best_loop(take)
    assert seam(joints(loop))[0] < 1e-6 and seam(joints(loop))[1] < jolt(joints(take))
    straight = joints(straighten(loop))
    travel = straight[-1] - straight[0]
    assert np.abs(travel[:, :2]).max() < 1e-3 < 0.5 < travel[:, 2].min()
    assert np.ptp(joints(loop)[-1] - joints(loop)[0], axis=0).max() > 0.01  # it did turn


def test_a_chosen_loop_ends_on_its_first_frame_even_if_it_led_into_it():
    assert seam(joints(as_loop(cycle(), slice(0, len(cycle()) - 1))))[0] < 1e-6


def test_the_root_of_a_loop_loops_despite_a_slight_turn_and_an_inexact_knee():
    take = cut(cycle(), slice(None))
    turns = Pose(quat.exp(np.outer(np.linspace(0, 0.004, len(take)), UP)), np.zeros((len(take), 3)))
    take.local.rotations[:, 0], take.local.positions[:, 0] = turns.carry(take.local.at(slice(None), 0))
    knee = take.local.rotations[-1, take.skeleton.names.index("Shin.L")]
    knee[:] = quat.multiply(knee, quat.exp(np.array([0.02, 0, 0])))
    hips = root_motion(take).local.positions[:, 1]
    assert norm(hips[-1] - hips[0]) < 1e-3


def test_a_take_with_no_cycle_says_so():
    with pytest.raises(BonesetterError, match="no loop"):
        best_loop(stroll(10))


def test_root_motion_moves_no_joint_and_gives_a_level_smooth_root():
    take = elsewhere(stroll())
    rooted = root_motion(take)
    points = joints(rooted)
    root, hips = points[:, 0], points[:, 1]
    assert np.abs(points[:, 1:] - joints(take)).max() < 1e-9
    assert np.abs(root[:, 1]).max() < 1e-9 and norm((hips - root) * [1, 0, 1]).max() < 0.08
    assert jolt(np.diff(root, axis=0)) < 0.2 * jolt(np.diff(hips * [1, 0, 1], axis=0))
    axes = matrices(rooted.local.rotations[:, 0])
    assert np.abs(axes[:, :, 1] - UP).max() < 1e-9
    assert (unit(np.gradient(root, axis=0)) * axes[:, :, 2]).sum(1).mean() > 0.99
    again = root_motion(rooted)
    assert again.skeleton.names == rooted.skeleton.names and np.abs(joints(again) - points).max() < 1e-6


def test_the_root_of_a_loop_loops_and_that_of_a_climb_climbs():
    steps = np.diff(joints(root_motion(cycle()))[:, 0], axis=0)
    assert np.abs(steps[0] - steps[-1]).max() < 1e-4 and np.abs(steps[:, :2]).max() < 1e-6
    climb = stroll()
    climb.local.positions[:, 0, 1] += np.linspace(0, 1, 120)
    assert np.ptp(joints(root_motion(climb))[:, 0, 1]) > 0.8


def test_the_root_of_a_loop_that_starts_in_the_air_stays_on_the_floor():
    take = cut(cycle(), slice(None))
    take.local.positions[:, 0, 1] += 0.6 * np.maximum(np.cos(np.linspace(0, 2 * np.pi, len(take))), 0)
    assert np.ptp(joints(root_motion(take))[:, 0, 1]) < 1e-9


def test_in_place_keeps_the_sway_and_the_pose():
    before, after = joints(cycle()), joints(in_place(cycle()))
    assert np.ptp(after[:, 0, 2]) < 0.05
    assert np.ptp(after[:, 0, :2], axis=0) == pytest.approx(np.ptp(before[:, 0, :2], axis=0), rel=0.01)
    assert max(map(rigid_miss, before, after)) < 1e-9


def test_mirror_needs_no_names_and_no_matching_bone_axes():
    take, random = cut(wandering(), slice(40)), np.random.default_rng(0)
    old, axes = take.skeleton, unit(random.normal(size=(len(take.skeleton), 4)))
    above = np.where((old.parents >= 0)[:, None], axes[old.parents], quat.IDENTITY)

    def in_new_axes(pose):
        return Pose(quat.multiply(quat.relative(above, pose.rotations), axes), quat.unrotate(above, pose.positions))

    names = tuple(map(str, range(len(old))))
    skeleton = replace(old, names=names, rest=in_new_axes(old.rest), tips=quat.unrotate(axes, old.tips))
    take = replace(take, skeleton=skeleton, local=in_new_axes(take.local))
    twins = [old.names.index(name.translate(str.maketrans("LR", "RL")) if "." in name else name) for name in old.names]
    assert np.abs(joints(mirror(take))[:, twins] * [-1, 1, 1] - joints(take)).max() < 1e-6
    assert quat.angle(mirror(mirror(take)).local.rotations, take.local.rotations).max() < 1e-6


def test_a_lopsided_skeleton_is_not_mirrored():
    take = stroll(40)
    arm = take.skeleton.indices(["Forearm.R", "Hand.R", "Shin.R", "Foot.R"])
    rest = take.skeleton.rest.copy()
    rest.positions[arm] *= 0.3
    take.local.positions[:, arm] *= 0.3
    with pytest.raises(BonesetterError, match="no left and right that match"):
        mirror(replace(take, skeleton=replace(take.skeleton, rest=rest)))


def test_resampling_keeps_the_motion_and_does_not_alias():
    fast, slow = walk(2, 120), walk(2, 30)
    assert norm(joints(resample(slow, 120)) - joints(fast)[:237]).max() < 0.01
    buzz = quat.exp(np.outer(0.2 * np.sin(2 * np.pi * 29 * np.arange(len(fast)) / 120), [1, 0, 0]))
    fast.local.rotations[:, 1] = quat.multiply(fast.local.rotations[:, 1], buzz)
    fast.local.rotations[::3] *= -1
    assert quat.angle(resample(fast, 30).local.rotations[5:55, 1], slow.local.rotations[5:55, 1]).max() < 0.005


def test_a_resampled_loop_still_loops():
    assert seam(joints(resample(cycle(), 24)))[0] < 1e-6


@pytest.mark.parametrize("gap", [0.4, None])
def test_join_finds_where_the_second_take_belongs(gap):
    truth, second = walk(), elsewhere(cut(walk(), slice(102, 190)))
    joined = join(stroll(90), second, gap)
    points, start = joints(joined.take), joined.kept + joined.gap
    assert np.array_equal(points[: joined.kept], joints(truth)[: joined.kept])
    assert rigid_miss(points[start:], joints(second)[joined.skipped :]) < 1e-9
    assert jolt(points) < 1.1 * jolt(joints(truth))
    if gap:
        assert joined.gap == 12 and norm(points[102] - joints(truth)[102]).max() < 0.03
        assert slide(foot(joined.take)[0][85:108], FLAT[85:108]) < 0.01


def test_a_take_of_another_rate_and_size_is_made_to_fit():
    other, said = conformed(walk(2, 60).transformed(quat.IDENTITY, 100), stroll())
    assert (other.rate, len(other), len(said)) == (30, 60, 2)
    assert rigid_miss(joints(other)[:60], joints(stroll(60))) < 0.1


def test_join_keeps_the_first_files_rows_and_refuses_to_overwrite_it(run, tmp_path):
    a, b, out = (tmp_path / name for name in ("a.bvh", "b.bvh", "out.bvh"))
    from_take(stroll(50)).write(a)
    from_take(elsewhere(cut(walk(), slice(56, 100)))).write(b)
    assert run("join", a, b, b, "-o", out, "--gap", 0.2)[0] == 0
    assert len(Bvh.read(out).take()) == 50 + 2 * (6 + 44)
    assert out.read_text().partition("Frame Time")[2].startswith(a.read_text().partition("Frame Time")[2])
    assert "overwrite" in run("join", a, b, "-o", b)[2]


def test_flags_keep_a_bvh_header_and_the_rows_that_stay(run, tmp_path):
    from_take(stroll(50)).write(source := tmp_path / "a.bvh")
    out, lines = tmp_path / "b.bvh", source.read_text().splitlines()
    assert run("repair", source, "-o", out, "--trim", 11, 30)[0] == 0
    assert out.read_text().splitlines() == [*lines[:-52], "Frames: 20", lines[-51], *lines[-40:-20]]
    assert run("repair", source, "-o", out, "--root-motion", "--resample", 60)[0] == 0
    result = Bvh.read(out).take()
    assert (result.skeleton.names[0], round(result.rate)) == ("Root", 60)
    assert np.abs(joints(result)[::2, 1:] - joints(Bvh.read(source).take())).max() < 1e-4
    assert run("repair", source, "-o", out, "--root-motion", "--up", "z")[0] == 0
    assert np.abs(Bvh.read(out).take().local.rotations[:, 0, 1:3]).max() < 1e-6  # the root only turns about Z
    assert "every frame" in run("repair", source, "-o", out, "--reduce", 0.01)[2]


def test_the_command_names_its_tools_and_does_not_advise_undoing_in_place(run, tmp_path):
    from_take(stroll(90)).write(source := tmp_path / "a.bvh")
    said = run("repair", source, "-o", tmp_path / "b.bvh", "--trim", 1, 80, "--in-place")[2]
    assert "trimmed, removed the travel (80 frames)" in said and "Try" not in said


def reduced_tracks(take, tolerance, reader, compensate=True):
    rotations, count = quat.continuous(take.local.rotations), len(take)
    channels = [
        StoredChannel(bone, True, rotations[:, bone], unit, np.full(4, count)) for bone in range(len(take.skeleton))
    ]
    channels.append(StoredChannel(0, False, take.local.positions[:, 0], lambda values: values, np.full(3, count)))
    reducer = Reducer(gapless_analysis(take), channels, tolerance, [reader])
    finish(reducer.steps(compensate))
    return reducer.tracks


def test_bones_that_make_up_for_each_other_need_fewer_keys():
    take = cut(wandering(), slice(60))
    counts = [
        sum(len(track.keys.rows) if track.keys else 60 for track in reduced_tracks(take, 0.01, LINEAR, compensate))
        for compensate in (True, False)
    ]
    assert counts[0] < 0.97 * counts[1]


@pytest.mark.parametrize("reader", [LINEAR, CUBIC])
@pytest.mark.parametrize("tolerance", [0.002, 0.03])
def test_reduction_holds_the_tolerance_in_the_world_and_planted_feet_closer(reader, tolerance):
    take = cut(wandering(), slice(120))
    analysis, tracks, played = gapless_analysis(take), reduced_tracks(take, tolerance, reader), copy(take)
    for track in (track for track in tracks if track.keys is not None):
        played.local[not track.channel.is_rotation][:, track.channel.bone, track.columns] = track.keys.played
    played.local.rotations[:] = unit(played.local.rotations)
    misses = norm(joints(played) - joints(take)) / analysis.size
    assert 0.3 * tolerance < misses.max() <= tolerance
    assert misses[FLAT[:120], take.skeleton.names.index("Foot.L")].max() <= min(0.3 * tolerance, 0.002)
    assert np.mean([120 if track.keys is None else len(track.keys.rows) for track in tracks]) < (
        40 if reader == CUBIC else 70
    )


@pytest.mark.parametrize("stated", [None, UP])
def test_arms_that_are_held_out_do_not_show_the_way_up(stated):
    take = replace(reaching(), up=stated)
    assert gapless_analysis(take).stance.up @ UP < 0.5
    assert np.abs(joints(root_motion(take))[:, 0, 1]).max() < 1e-9
    other, said = conformed(take, stroll())
    assert not said
    assert np.abs(joints(join(stroll(), other, 0.3).take)[-60:, :, 1] - joints(take)[..., 1]).max() < 1e-6


def test_legs_that_keep_still_go_with_the_body():
    take = elsewhere(reaching())
    take = replace(take, skeleton=replace(take.skeleton, can_move=np.ones(len(take.skeleton), bool)))
    assert root_motion(take).skeleton.names[1:] == take.skeleton.names
    assert rigid_miss(joints(straighten(take)), joints(take)) < 1e-9


@pytest.mark.parametrize("frames", [1, 30])
@pytest.mark.parametrize("turn", [quat.IDENTITY, Y_UP_TO_Z_UP])
def test_a_still_body_keeps_its_height(frames, turn):
    take = replace(elsewhere(cut(walk(), np.zeros(frames, int))), frames=np.arange(1.0, frames + 1))
    take, up = take.transformed(turn, 1.0), quat.rotate(turn, UP)
    assert np.abs((joints(straighten(take)) - joints(take)) @ up).max() < 1e-9
    assert np.abs(joints(root_motion(take))[:, 0] @ up).max() < 1e-9


@pytest.mark.parametrize("stated", [None, np.eye(3)[2]])
def test_a_ball_bounces_in_place(stated):
    up, times, free = UP if stated is None else stated, np.arange(90) / 30, np.ones(1, bool)
    skeleton = Skeleton(("Ball",), np.array([-1]), Pose(quat.identity(1), np.zeros((1, 3))), UP[None], free, free)
    path = np.outer(times, [2, 0, 0]) + np.outer(2 * np.abs(np.sin(2 * times)), up)
    take = Take(skeleton, Pose(quat.identity(90)[:, None], path[:, None]), times * 30 + 1, 30, up=stated)
    after = joints(in_place(take))[:, 0]
    assert np.ptp(after[:, 0]) < 0.1 and np.abs((after - path) @ up).max() < 1e-9


def test_a_take_that_stands_along_another_axis_than_is_stated_keeps_its_own_floor():
    take = replace(stroll().transformed(Y_UP_TO_Z_UP, 1.0), up=UP)
    assert np.abs(joints(root_motion(take))[:, 0, 2]).max() < 1e-9
    assert "another way up" in conformed(take, stroll())[1][0]


def test_in_place_keeps_a_bounce_that_the_root_carries_and_stills_a_root_that_climbs():
    take = root_motion(cycle())
    take.local.positions[:, 0, 1] += 0.1 * np.cos(np.linspace(0, 2 * np.pi, len(take))) ** 2
    after = joints(in_place(take))
    assert np.abs(after - joints(take))[..., 1].max() < 1e-9 and np.ptp(after[:, 0, ::2], axis=0).max() < 1e-9
    climb = stroll()
    climb.local.positions[:, 0, 1] += np.linspace(0, 1, 120)
    assert np.ptp(joints(in_place(root_motion(climb)))[:, 0], axis=0).max() < 1e-9


def test_mirror_gives_a_slide_to_a_twin_that_had_none(run, tmp_path):
    take, paths = stroll(40), [tmp_path / f"{name}.bvh" for name in "abc"]
    take.local.positions[:, take.skeleton.names.index("UpperArm.L"), 1] += np.linspace(0, 0.06, 40)
    from_take(take).write(paths[0])
    for source, out in pairwise(paths):
        assert run("repair", source, "-o", out, "--mirror")[0] == 0
    first, image, again = (joints(Bvh.read(path).take()) for path in paths)
    assert np.abs(np.sort(image[..., 1]) - np.sort(first[..., 1])).max() < 1e-4
    assert np.abs(again - first).max() < 1e-4


def test_a_rest_pose_in_mid_stride_is_named_as_why_there_is_no_mirror_image():
    take = stroll(60)
    rest = take.skeleton.rest.copy()
    for side, angle in (("L", 1.0), ("R", -0.2)):
        bones = take.skeleton.indices([f"{name}.{side}" for name in ("Shin", "Foot", "Forearm", "Hand")])
        rest.positions[bones] = quat.rotate(quat.exp(np.array([angle, 0, angle])), rest.positions[bones])
        take.local.positions[:, bones] = rest.positions[bones]
    with pytest.raises(BonesetterError, match="rest pose is not symmetric"):
        mirror(replace(take, skeleton=replace(take.skeleton, rest=rest)))


@pytest.mark.parametrize("angle", [0.0, 2.0])
def test_two_bodies_loop_whether_or_not_they_go_the_same_way(angle):
    one = cut(wandering(), slice(150))
    other, old, count = elsewhere(one, angle), one.skeleton, len(one.skeleton)
    skeleton = Skeleton(
        (*old.names, *(f"{name}2" for name in old.names)),
        np.r_[old.parents, np.where(old.parents < 0, -1, old.parents + count)],
        Pose(*(np.concatenate([part, part]) for part in old.rest)),
        *(np.concatenate([part, part]) for part in (old.tips, old.can_turn, old.can_move)),
    )
    both = replace(one, skeleton=skeleton, local=Pose(*map(np.hstack, zip(one.local, other.local))))
    assert way_up(gapless_analysis(both)) @ UP == 1
    points = joints(best_loop(both))
    for body in (points[:, :count], points[:, count:]):
        assert seam(body)[0] < 1e-6 and seam(body)[1] < jolt(joints(one))
        assert norm(body[-1, 0] - body[0, 0]) > 0.5


def test_join_names_the_take_that_is_too_short(run, tmp_path):
    from_take(stroll(1)).write(short := tmp_path / "short.bvh")
    from_take(stroll(30)).write(long := tmp_path / "long.bvh")
    for inputs in ((short, long), (long, short)):
        assert "short.bvh: Each take" in run("join", *inputs, "-o", tmp_path / "out.bvh")[2]
