from dataclasses import replace

import make_take
import numpy as np
import pytest
from takes import ARM, LEG, copy, cut, damage, error, patched, thrashing, walk

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.finding.windups import windups
from bonesetter.formats.bvh import Bvh
from bonesetter.motion import quaternions as quat
from bonesetter.repair import find_faults, repair_faults

KINDS = ["pop", "jump", "flip", "stray", "spike", "teleport", "freeze", "lost", "dropout", "swap", "line"]


@pytest.mark.parametrize("rate", [30, 120])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_found_and_named(kind, rate):
    start = round(3.4 * rate)
    rows = slice(start, start + round((0.05 if kind == "spike" else 0.5) * rate))
    take, bones = damage(walk(rate=rate), kind, rows)
    (fault,) = find_faults(take)
    assert (fault.kind, fault.first, fault.last) == (kind, rows.start + 1, rows.stop)
    assert bones[0] in fault.bones
    assert fault.severity > 0
    assert fault.reason.endswith(".")


@pytest.mark.parametrize("kind", ["pop", "jump", "flip", "stray", "teleport", "reversed"])
def test_faults_that_ease_in_are_repaired(kind):
    truth, rows = walk(rate=60), slice(200, 240)
    take, _ = damage(truth, kind, rows, eased=True)
    assert error(patched(take, repair_faults(take)), truth, rows) < 0.15 * error(take, truth, rows)


def test_a_wrong_rate_does_not_hide_a_fault():
    """At 24 frames a second, this fault would take a second to ease in."""
    truth, rows = walk(rate=240), slice(800, 960)
    take = replace(damage(truth, "pop", rows, eased=True)[0], rate=24)
    assert TakeAnalysis(take).rate > 120
    (repair,) = repair_faults(take)
    assert not repair.review
    assert error(patched(take, [repair]), truth, rows) < 0.15 * error(take, truth, rows)


@pytest.mark.parametrize("seconds", [3, 6, 12])
@pytest.mark.parametrize("kind", ["flip", "teleport"])
def test_a_long_fault_is_found_whole_and_mended(kind, seconds):
    truth, rows = walk(30.0), slice(200, 200 + 30 * seconds)
    take, _ = damage(truth, kind, rows)
    (repair,) = repair_faults(take)
    assert (repair.fault.kind, repair.patch.rows) == (kind, rows)
    assert error(patched(take, [repair]), truth, rows) < 0.1 * error(take, truth, rows)


def test_every_spike_is_removed_however_many_there_are():
    take = truth = walk()
    for start in range(5, 295, 10):
        take = damage(take, "spike", slice(start, start + 1))[0]
    assert quat.angle(patched(take, repair_faults(take)).local.rotations, truth.local.rotations).max() < 0.05


def test_a_freeze_of_the_whole_body_is_found_in_a_shaky_take():
    take, random = walk(), np.random.default_rng(0)
    take.local.rotations[:] = quat.multiply(take.local.rotations, quat.exp(random.normal(0, 0.06, (300, 16, 3))))
    holds = [(40, 46), (90, 112), (150, 185), (230, 240)]
    for start, stop in holds:
        take.local.rotations[start:stop], take.local.positions[start:stop] = take.local.at(start - 1)
    assert [(f.first - 1, f.last) for f in find_faults(take) if f.kind == "dropout"] == holds


def test_overlapping_faults():
    truth = walk()
    take = damage(
        damage(damage(truth, "pop", slice(100, 120))[0], "freeze", slice(110, 126))[0], "teleport", slice(105, 114)
    )[0]
    assert {fault.kind for fault in find_faults(take)} == {"pop", "freeze", "teleport"}
    assert error(patched(take, repair_faults(take)), truth, slice(100, 126)) < 0.06


@pytest.mark.parametrize("count", [1, 5])
def test_an_opening_rest_pose(count):
    take = cut(walk(), slice(8, None))
    take.local.rotations[:count], take.local.positions[:count] = take.skeleton.rest
    assert [(f.kind, f.first, f.last) for f in find_faults(take)] == [("rest", 9, 8 + count)]


def test_thrashing_is_calmed_and_marked_not_replaced():
    take = thrashing(walk(), 2.5, 5)
    repairs = repair_faults(take)
    result = patched(take, repairs)
    assert (repairs[0].fault.kind, bool(repairs[0].review)) == ("shaky", True)
    assert quat.angle(result.local.rotations[1:], result.local.rotations[:-1]).max() < 0.9
    assert np.abs(result.world().positions - take.world().positions).mean() < 0.005


def test_a_lone_step_is_bridged():
    take = walk()
    make_take.swivel(take, slice(150, None), LEG[:1], LEG[1], 2.5)
    rotations = patched(take, repair_faults(take)).local.rotations
    assert quat.angle(rotations[1:], rotations[:-1]).max() < 0.8


def real_motion(name):
    take, time = walk(rate=60), np.arange(600) / 60
    rotations, (thigh, shin, _) = take.local.rotations, take.skeleton.indices(LEG)
    if name == "kick":
        for bone, peak, angle in ((thigh, 4.0, -1.5), (shin, 3.85, 1.2)):
            rotations[:, bone] = quat.multiply(
                rotations[:, bone], make_take.turn(make_take.X, angle * np.exp(-(((time - peak) / 0.13) ** 2)))
            )
    elif name == "spin":
        rotations[:, 0] = quat.multiply(
            make_take.turn(make_take.Y, 4 * np.pi * make_take.ease((time - 4) / 1.2)), rotations[:, 0]
        )
    elif name == "held pose":
        take = replace(take, local=take.local.at(np.r_[0:200, [200] * 60, 200:540]))
    elif name == "still bone":
        rotations[:, take.skeleton.indices(ARM[2:])] = quat.IDENTITY
    elif name == "noise":
        rotations[:] = quat.multiply(
            rotations, quat.exp(np.random.default_rng(0).normal(0, 0.015, (*rotations.shape[:2], 3)))
        )
    elif name == "repeated frames":
        take = replace(take, local=take.local.at(np.arange(600) // 2 * 2))
    elif name == "stepped on fours":
        take = replace(cut(walk(), slice(120)), local=walk().local.at(np.arange(120) // 4 * 4))
    elif name == "snappy keys":
        poses, share = walk().local.at(np.arange(8) * 37), make_take.ease(np.arange(98) % 14 / 3)[:, None]
        first, second = (poses.rotations[np.arange(98) // 14 + shift] for shift in (0, 1))
        take = cut(walk(), slice(98))
        take.local.rotations[:, 1:], take.local.positions[:] = (
            quat.slerp(first, second, share)[:, 1:],
            poses.positions[0],
        )
    elif name == "bounces":
        take.local.positions[:, 0, 1] += 0.4 * np.abs(np.sin(time * 7))
    elif name == "held hand":
        hand = take.skeleton.indices(ARM[2:])
        rotations[:, hand] = rotations[
            np.interp(np.arange(600), [0, 150, 300, 420, 480, 600], [0, 150, 150, 270, 270, 390]).astype(int)
        ][:, hand]
    return take


GOOD = [
    "walk",
    "kick",
    "spin",
    "held pose",
    "still bone",
    "noise",
    "repeated frames",
    "stepped on fours",
    "snappy keys",
]


@pytest.mark.parametrize("name", [*GOOD, "bounces", "held hand"])
def test_real_motion_is_no_fault(name):
    assert find_faults(real_motion(name)) == []


@pytest.mark.parametrize("length", [1, 2, 3, 4, 5, 9, 17])
def test_tiny_takes_have_no_faults(length):
    assert find_faults(cut(walk(), slice(length))) == []


def test_sensitivity_moves_the_threshold():
    take = walk()
    for start, angle in zip(range(20, 280, 30), np.geomspace(0.03, 0.3, 9)):
        make_take.swivel(take, slice(start, start + 8), ARM[:2], ARM[2], angle)
    few, many = (find_faults(take, level) for level in (0.25, 4))
    assert len(few) < len(many)
    assert min(fault.confidence for fault in many) < min(fault.confidence for fault in few)


def test_a_second_run_finds_nothing():
    take = make_take.damaged(walk())
    assert len(find_faults(take)) == 5
    assert find_faults(patched(take, repair_faults(take))) == []


def test_wild_turns_in_a_real_take_are_mended(shared):
    take = Bvh.read(shared / "takes/rough/cmu-94_01.bvh").take()

    def wild(one):
        return np.sum(quat.angle(one.local.rotations[1:], one.local.rotations[:-1]) > np.radians(60))

    assert wild(patched(take, repair_faults(take))) < 0.1 * wild(take)


def test_a_body_that_shakes_while_it_is_away_is_one_fault():
    take = copy(walk())
    take.local.positions[100:126, 0] += [0.5, 0.3, 0]
    take.local.positions[111:113, 0] -= [0.45, 0.3, 0.1]
    assert [(fault.kind, fault.first, fault.last) for fault in find_faults(take)] == [("teleport", 101, 126)]


@pytest.mark.parametrize("name", ["keyed-hop-chop", "stepped-on-fours", "bouncing-ball", "euler-pole"])
def test_good_animation_in_the_shared_cases_is_left_alone(shared, name):
    assert find_faults(Bvh.read(shared / "cases" / "takes" / f"{name}.bvh").take()) == []


def test_bones_that_wind_up_as_the_body_turns_are_seen():
    take, turn = walk(), np.outer(np.pi * make_take.ease((np.arange(300) - 100) / 45), [0, 1, 0])
    for name, sign in (("Hips", 1), ("Spine", -1), ("Chest", 1), ("Head", -1), ("Thigh.L", -1), ("Thigh.R", -1)):
        bone = take.skeleton.joint(name)
        take.local.rotations[:, bone] = quat.multiply(take.local.rotations[:, bone], quat.exp(sign * turn))
    ((start, stop, bones),) = windups(TakeAnalysis(take))
    assert (100 < start < 130, stop, take.skeleton.joint("Spine") in bones) == (True, 300, True)
    assert windups(TakeAnalysis(walk())) == []


def test_a_wind_up_that_the_classifier_misses_is_suggested(shared):
    faults = find_faults(Bvh.read(shared / "cases/takes/twist-when-facing-back.bvh").take(), suggestions=True)
    assert any(fault.suggested and "wind up" in fault.reason for fault in faults)


def test_a_half_turn_inside_a_flip_is_turned_back(shared):
    (repair,) = repair_faults(Bvh.read(shared / "cases/takes/root-half-turn-in-flip.bvh").take())
    assert (repair.fault.first, repair.fault.last, repair.method) == (56, 63, "offset taken out")


@pytest.mark.parametrize(("rows", "review"), [(slice(100, 108), False), (slice(200, 300), True)])
def test_a_half_turn_of_the_hips_is_turned_back(rows, review):
    take = walk()
    take.local.rotations[rows, 0] = quat.multiply(quat.exp(np.array([0, 3.12, 0])), take.local.rotations[rows, 0])
    (repair,) = repair_faults(take)
    assert (repair.patch.rows, bool(repair.review)) == (rows, review)
    assert error(patched(take, [repair]), walk(), rows) < 0.05
