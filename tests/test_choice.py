"""A repair has to earn its place."""

import json
from dataclasses import replace

import make_take
import numpy as np
import pytest
from takes import ARM, LEG, copy, cut, damage, error, patched, walk, wandering

from bonesetter.analysis.pose_prior import pose_surprise
from bonesetter.analysis.take_analysis import TakeAnalysis, remembered_analysis
from bonesetter.common.progress import finish
from bonesetter.finding.decoder import decode_spans, viterbi
from bonesetter.finding.spans import Scores
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion import Pose, Skeleton
from bonesetter.motion import quaternions as quat
from bonesetter.repair import Fault, find_faults, repair_faults
from bonesetter.repair.one_fault import NOT_REPAIRED, Options
from bonesetter.repair.other_side import other_sides
from bonesetter.repair.pipeline import clean_steps


def as_found(take, fault, confidence=0.97):
    """The repair of a fault that a search is fairly sure of."""
    ((_, repair),) = finish(clean_steps(take, [replace(fault, confidence=confidence)], Options(), 1.0))
    return repair


def turned(take, name, share, turn):
    """The take with a bone turned by `share` (frames,) of a rotation vector."""
    take, bone = copy(take), take.skeleton.joint(name)
    take.local.rotations[:, bone] = quat.multiply(take.local.rotations[:, bone], quat.exp(np.outer(share, turn)))
    return take


def during(*ranges):
    return np.any([(np.arange(300) >= start) & (np.arange(300) < stop) for start, stop in ranges], 0) * 1.0


@pytest.mark.parametrize("seed", range(20))
def test_viterbi_finds_the_best_of_all_paths(seed):
    random = np.random.default_rng(seed)
    evidence, costs = random.normal(0, 2, (8, 1)), random.uniform(0, 3, (8, 1))
    paths = (np.arange(256)[:, None] >> np.arange(8)) & 1
    scores = paths @ evidence[:, 0] - np.abs(np.diff(paths)) @ costs[1:, 0]
    assert viterbi(evidence, costs)[:, 0].tolist() == paths[scores.argmax()].astype(bool).tolist()


def test_a_find_in_good_motion_is_only_suggested_unless_it_is_asked_for():
    take, fault = wandering(), Fault((ARM[0],), 101, 190, "stray")
    repair = as_found(take, fault)
    assert (repair.method, repair.fault.suggested, repair.patch.turned) == (NOT_REPAIRED, True, [])
    assert repair_faults(take, [fault])[0].patch.turned


def test_held_values_are_filled_however_long_the_gap():
    take, bones = damage(wandering(), "freeze", slice(100, 200))
    repair = as_found(take, Fault(tuple(bones), 101, 200, "freeze"))
    assert (repair.patch.rows, repair.fault.suggested, bool(repair.review)) == (slice(100, 200), False, True)


@pytest.mark.parametrize(("first", "last"), [(101, 200), (40, 125)])
def test_a_range_that_runs_on_is_cut_back_to_the_fault(first, last):
    take = turned(wandering(), ARM[0], during((100, 125)), [0.3, 0.9, 0.4])
    repair = as_found(take, Fault((ARM[0],), first, last, "stray"))
    assert (repair.patch.rows, repair.fault.first, repair.fault.last) == (slice(100, 125), 101, 125)


@pytest.mark.parametrize(("first", "last"), [(105, 125), (101, 120)])
def test_a_range_that_falls_short_is_widened_to_the_fault(first, last):
    take = turned(wandering(), ARM[0], during((100, 125)), [0.3, 0.9, 0.4])
    assert as_found(take, Fault((ARM[0],), first, last, "stray")).patch.rows == slice(100, 125)


def test_a_neighbour_that_jumps_with_the_found_bone_is_repaired_too():
    take = turned(wandering(), ARM[0], during((100, 125)), [0.3, 0.9, 0.4])
    take = turned(take, ARM[1], during((100, 125)), [0.8, 0.2, 0.5])
    assert as_found(take, Fault((ARM[1],), 101, 125, "stray")).fault.bones == tuple(ARM[:2])


def test_a_repair_of_part_of_a_fault_says_that_it_goes_on():
    take = turned(wandering(), ARM[0], during((100, 170)), [0.3, 0.9, 0.4])
    assert "go on beyond" in repair_faults(take, [Fault((ARM[0],), 101, 130)])[0].review


def test_the_search_blames_the_side_that_a_body_cannot_do():
    take = turned(walk(), LEG[1], during((0, 200)), [-1.5, 0, 0])
    assert [(fault.first, fault.last) for fault in find_faults(take)] == [(1, 200)]


def test_a_good_stretch_is_not_bent_backwards_to_match_the_rest():
    take = turned(walk(), LEG[1], 1 - during((100, 130)), [-1.5, 0, 0])
    repair = as_found(take, Fault((LEG[1],), 101, 130, "stray"), confidence=0.9999)
    assert (repair.fault.suggested, repair.patch.turned) == (True, [])
    assert "the other side" in repair.review


def test_the_good_frames_between_two_snaps_are_not_blamed():
    truth, share = wandering(), np.zeros(300)
    share[40:100], share[200:260] = np.linspace(0, 1, 60), -np.linspace(1, 0, 60)
    take = turned(truth, ARM[0], share, [0.5, 0.5, 0.5])
    assert error(patched(take, repair_faults(take)), truth, slice(110, 190)) == 0


def test_a_thigh_that_is_twisted_for_most_of_the_take_does_not_twist_the_rest():
    truth, good = walk(), [(60, 75), (140, 160), (230, 250)]
    take = turned(truth, LEG[0], 1 - during(*good), [0, 2.6, 0])
    result = patched(take, repair_faults(take))
    assert all(error(result, truth, slice(start + 6, stop - 6)) < 0.01 for start, stop in good)


def test_the_other_side_of_an_offset_is_turned_instead():
    truth = walk()
    take = turned(truth, ARM[1], 1 - during((120, 150)), [0, 0.6, 0.5])
    sides = other_sides(take, Fault((ARM[1],), 121, 150, "stray"))
    assert [(side.first, side.last) for side in sides] == [(1, 120), (151, 300)]
    repairs = [repair for _, repair in finish(clean_steps(take, sides, Options(method="OFFSET"), None))]
    assert error(patched(take, repairs), truth) < 0.3 * error(take, truth)


def test_a_cut_between_two_takes_is_a_suggestion(run, tmp_path):
    take = replace(walk(), local=walk().local.at(np.r_[0:140, 222:300, 0:82]))
    faults = find_faults(take, suggestions=True)
    assert [(f.kind, f.suggested) for f in faults if f.first <= 140 < f.last] == [("cut", True)]
    from_take(take).write(tmp_path / "a.bvh")
    run("repair", tmp_path / "a.bvh", "-o", tmp_path / "b.bvh", "--report", tmp_path / "r.json")
    assert (tmp_path / "b.bvh").read_bytes() == (tmp_path / "a.bvh").read_bytes()
    assert {row["kind"] for row in json.loads((tmp_path / "r.json").read_text())["takes"][0]["faults"]} == {"cut"}
    assert run("find", tmp_path / "a.bvh", "-o", tmp_path / "list.json")[0] == 0
    run("repair", tmp_path / "a.bvh", "-o", tmp_path / "c.bvh", "--faults", tmp_path / "list.json")
    assert (tmp_path / "c.bvh").read_bytes() == (tmp_path / "a.bvh").read_bytes()


def with_fingers(take):
    """Five fingers of three joints on the right hand, which open and close."""
    skeleton, hand, joints = take.skeleton, take.skeleton.joint(ARM[2]), np.arange(15)
    parents = np.where(joints % 3, len(skeleton) + joints - 1, hand)
    offsets = np.tile(skeleton.tips[hand] / 3, (15, 1))
    curl = 0.6 + 0.3 * np.sin(np.arange(len(take))[:, None] / 9 + joints // 3 * 0.3)
    rest = Pose(np.r_[skeleton.rest.rotations, quat.identity(15)], np.r_[skeleton.rest.positions, offsets])
    names = (*skeleton.names, *(f"Finger{joint}" for joint in joints))
    body = Skeleton(
        names, np.r_[skeleton.parents, parents], rest, np.r_[skeleton.tips, offsets], *np.ones((2, 31), bool)
    )
    added = quat.exp(curl[..., None] * [0, 0, 1.0]), np.tile(offsets, (len(take), 1, 1))
    return replace(take, skeleton=body, local=Pose(*map(np.hstack, zip(take.local, added))))


def test_a_glove_that_drops_out_is_one_row():
    take = copy(truth := with_fingers(walk()))
    take.local.rotations[100:120, 16:] = quat.IDENTITY
    (repair,) = repair_faults(take)
    assert (repair.fault.kind, repair.patch.rows, len(repair.fault.bones)) == ("lost", slice(100, 120), 15)
    assert quat.angle(patched(take, [repair]).local.rotations, truth.local.rotations).max() < 0.1


def test_a_flipped_thumb_is_turned_back():
    take = turned(truth := with_fingers(walk()), "Finger0", during((100, 125)), [2.8, 0, 0])
    assert quat.angle(patched(take, repair_faults(take)).local.rotations, truth.local.rotations).max() < 0.1


def test_after_an_opening_rest_pose_the_first_frame_is_next_to_the_second():
    """The one bone that is right hardly moves, so it looks as if the take loops."""
    take = copy(cut(wandering(), slice(20, None)))
    take.local.rotations[0] = take.skeleton.rest.rotations
    sway = 0.01 * np.sin(np.linspace(0, 2 * np.pi, len(take)))
    take.local.rotations[:, take.skeleton.joint("Head")] = make_take.turn(make_take.X, sway)
    rotations = patched(take, repair_faults(take)).local.rotations
    assert quat.angle(rotations[0], rotations[1]).max() < 1.5 * quat.angle(rotations[1], rotations[2]).max()


def test_a_few_frames_are_not_taken_for_the_only_good_ones():
    take = turned(walk(), LEG[1], 1 - during((100, 104)), [-1.5, 0, 0])
    assert not as_found(take, Fault((LEG[1],), 101, 104, "stray"), confidence=0.9999).fault.suggested


def decoded(take, stride, bone, wrong=-9, false_step=-9):
    """The spans that the decoder makes of scores that speak only of one bone's sample 50, and its two steps."""
    scores = np.full((len(take) // stride + 1, len(take.skeleton), 3), -9.0)
    scores[50, bone, 0], scores[50:52, bone, 2] = wrong, false_step
    absent = np.zeros((len(take), len(take.skeleton)), bool)
    return decode_spans(TakeAnalysis(take), Scores(scores[..., :2], scores[..., 2], stride), absent, 2.5)


def test_one_doubtful_sample_between_two_false_steps_is_a_fault():
    (bone,) = walk().skeleton.indices(LEG[2])
    assert [(span.start, span.stop) for span in decoded(walk(), 1, bone, 2, 2)] == [(50, 51)]


def test_a_flick_that_the_samples_hide_is_found_from_the_frames():
    take = walk(3.0, 120)
    (bone,) = take.skeleton.indices(LEG[2])
    assert not decoded(take, 4, bone)
    take.local.rotations[199:203, bone] = quat.multiply(take.local.rotations[199:203, bone], quat.exp(np.full(3, 0.3)))
    assert [(span.start, span.stop) for span in decoded(take, 4, bone)] == [(50, 51)]


def test_a_repair_that_leaves_a_jolt_at_its_seam_is_not_written():
    take = turned(wandering(), ARM[0], during((100, 130)), [0.3, 0.9, 0.4])
    take = turned(take, ARM[1], during((100, 300)), [0.9, 0.1, 0.4])
    repair = as_found(take, Fault((ARM[0],), 101, 130, "stray"), confidence=0.9999)
    assert (repair.review, repair.patch.turned) == ("every repair leaves a jolt", [])


def test_a_repair_with_a_jolt_left_inside_it_is_not_green():
    take = turned(wandering(), ARM[0], during((100, 130)), [0.3, 0.9, 0.4])
    take = turned(take, ARM[2], during((115, 116)), [1.5, 0.1, 0.4])
    (repair,) = repair_faults(take, [Fault((ARM[0],), 101, 130)], child="FOLLOW")
    assert repair.review == "the motion still jolts within these frames"


def test_a_doubtful_find_of_part_of_a_fault_is_only_suggested():
    take, bones = damage(walk(), "pop", slice(100, 190))
    repair = as_found(take, Fault(tuple(bones), 101, 130, "pop"))
    assert (repair.fault.suggested, repair.patch.turned) == (True, [])


def test_the_pose_prior_knows_that_a_knee_bends_backwards_only():
    good, take = TakeAnalysis(walk()), walk()
    take.local.rotations[:, take.skeleton.joint(LEG[1])] = make_take.turn(make_take.X, np.full(300, -1.2))
    usual, reversed_knee = (pose_surprise(good.biped, each.world(), good.stance.up) for each in (walk(), take))
    assert np.median(reversed_knee[:, 0]) > usual[:, 0].max() + 10
    assert reversed_knee[:, 1:] == pytest.approx(usual[:, 1:])


def test_an_analysis_is_kept_only_while_the_take_is_the_same():
    take = walk()
    first = remembered_analysis(take)
    assert remembered_analysis(copy(take)) is first
    take.local.positions[7, 0, 0] += 1e-6
    assert remembered_analysis(take) is not first
    assert first.local.positions[7, 0, 0] != take.local.positions[7, 0, 0]


def test_the_stretches_that_look_right_in_a_real_twisted_take_stay(shared):
    take = Bvh.read(shared / "takes/rough/cmu-indian-07.bvh").take()
    result, knee = patched(take, repair_faults(take)).world(), take.skeleton.joint("rFoot")
    rows = np.r_[342:349, 716:723, 832:839, 1645:1740]
    moved = np.linalg.norm(result.positions[rows, knee] - take.world().positions[rows, knee], axis=1)
    assert moved.max() < 0.05 * TakeAnalysis(take).size


def test_a_dropout_that_an_importer_shows_at_rest_with_no_position_is_one_fault():
    take = damage(walk(), "dropout", slice(100, 120))[0]
    take.local.rotations[100:120] = take.skeleton.rest.rotations
    take.local.rotations[100:120, 0] = np.nan
    assert [(fault.kind, fault.first, fault.last) for fault in find_faults(take)] == [("dropout", 101, 120)]
