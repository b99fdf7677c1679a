from dataclasses import replace

import numpy as np
import pytest
from takes import ARM, LEG, cut, damage, error, interpolated, patched, walk

from bonesetter import BonesetterError
from bonesetter.common.progress import finish
from bonesetter.finding.fault import KINDS
from bonesetter.motion import Pose
from bonesetter.motion import quaternions as quat
from bonesetter.repair import Fault, repair_faults
from bonesetter.repair.one_fault import Options
from bonesetter.repair.pipeline import clean_steps

ROWS = slice(100, 118)


def mend(take, bones, rows=ROWS, **options):
    repairs = repair_faults(take, [Fault(tuple(bones), take.frames[rows.start], take.frames[rows.stop - 1])], **options)
    return patched(take, repairs), repairs[0]


@pytest.mark.parametrize(
    ("kind", "share"),
    {
        "pop": 0.1,
        "flip": 0.05,
        "jump": 0.05,
        "stray": 0.2,
        "teleport": 0.4,
        "freeze": 0.4,
        "lost": 0.4,
        "dropout": 0.5,
        "swap": 1e-6,
    }.items(),
)
def test_repair_beats_interpolation_and_stays_in_its_range(kind, share):
    truth = walk()
    take, bones = damage(truth, kind, ROWS)
    result, repair = mend(take, bones)
    assert error(result, truth, ROWS) < share * error(interpolated(truth, ROWS, bones), truth, ROWS)
    assert repair.patch.rows == ROWS
    assert not repair.review


@pytest.mark.parametrize("solver", ["AUTO", "TWO_BONE", "ITERATIVE"])
def test_every_solver_keeps_the_child_in_place(solver):
    truth = walk()
    result, repair = mend(truth, ARM[:2], solver=solver, child="KEEP")
    (hand,) = truth.skeleton.indices(ARM[2:])
    assert np.allclose(result.world().positions[:, hand], truth.world().positions[:, hand], atol=1e-5)
    assert ("iterative" in repair.method) == (solver == "ITERATIVE")


def test_follow_leaves_the_child_alone():
    take, bones = damage(walk(), "pop", ROWS)
    assert mend(take, bones, child="FOLLOW")[1].patch.turned == take.skeleton.indices(bones)


def test_a_generous_selection_spares_what_is_right():
    truth = walk()
    result, _ = mend(damage(truth, "pop", ROWS)[0], ARM + LEG, slice(92, 125))
    assert error(result, truth, slice(92, 125)) < 0.005


@pytest.mark.parametrize("rows", [slice(0, 6), slice(294, 300), slice(0, 1), slice(150, 151)])
def test_ranges_at_the_ends_and_single_frames(rows):
    truth, take = walk(), walk()
    take.local.rotations[rows, take.skeleton.indices(LEG)] = np.nan
    assert error(mend(take, LEG, rows)[0], truth, rows) < 0.05


def test_a_range_inside_a_wider_hole():
    truth = walk()
    take, bones = damage(truth, "dropout", ROWS)
    result, _ = mend(take, bones, slice(104, 110))
    assert error(result, truth, slice(104, 110)) < 0.1
    assert np.isnan(result.local.rotations[103]).all()


@pytest.mark.parametrize("length", [3, 8, 20])
def test_a_short_take_gets_a_good_interpolation(length):
    truth, rows = cut(walk(), slice(40, 40 + length)), slice(length // 3, length // 3 + max(length // 4, 1))
    result, _ = mend(damage(truth, "lost", rows)[0], LEG, rows)
    assert error(result, truth, rows) < 1.05 * error(interpolated(truth, rows, LEG), truth, rows)


@pytest.mark.parametrize("listed", [False, True])
def test_other_faults_do_not_poison_the_prediction(listed):
    """The leg has the same fault in most other strides, at the very moment that the gap needs."""
    truth = walk(20.0)
    take = once = damage(truth, "freeze", ROWS)[0]
    others = [slice(start + 4, start + 14) for start in range(1, 580, 33) if start not in (100, 199, 364, 496)]
    for rows in others:
        take = damage(take, "reversed" if listed else "flip", rows)[0]
    spared = [Fault(tuple(LEG), rows.start + 1, rows.stop) for rows in others] * listed
    ((_, repair),) = finish(clean_steps(take, [Fault(tuple(LEG), 101, 118)], Options(), None, spared))
    assert error(patched(take, [repair]), truth, ROWS) < error(mend(once, LEG)[0], truth, ROWS) + 0.012


def test_a_fill_does_not_bend_a_knee_backwards():
    """The knee straightens fast at both edges, and a curve through them overshoots."""
    take, rows = cut(walk(), slice(60)), slice(22, 38)
    (shin,), time = take.skeleton.indices(LEG[1]), np.arange(60)
    take.local.rotations[:, shin] = quat.exp(np.outer(np.clip((np.abs(time - 29.5) - 8) * 0.22, 0.02, 1.5), [1, 0, 0]))
    take.local.rotations[rows, shin] = np.nan
    assert quat.log(mend(take, LEG[1:2], rows)[0].local.rotations[rows, shin])[:, 0].min() > -0.1


def test_the_label_of_a_fault_does_not_choose_its_method():
    take, bones = damage(walk(), "freeze", ROWS)
    results = [repair_faults(take, [Fault(tuple(bones), 101, 118, kind)])[0] for kind in list(KINDS)[::4]]
    assert all(np.allclose(each.patch.local.rotations, results[0].patch.local.rotations, 0, 1e-9) for each in results)


def test_units_and_up_axis_do_not_matter():
    take, bones = damage(walk(), "freeze", ROWS)
    turn = quat.exp(np.array([0.4, 1.0, -2.0]))
    (plain, first), (odd, second) = mend(take, bones), mend(take.transformed(turn, 100.0), bones)
    assert error(odd.transformed(quat.inverse(turn), 0.01), plain, ROWS) < 6e-3
    assert second.estimate == pytest.approx(100 * first.estimate, rel=0.2)


def test_a_spin_is_carried_the_long_way_round():
    truth = walk()
    spin = quat.exp(np.outer(np.arange(len(truth)) * 0.25, [0, 1, 0]))
    truth.local.rotations[:, 0] = quat.multiply(spin, truth.local.rotations[:, 0])
    result, _ = mend(*damage(truth, "dropout", ROWS))
    assert quat.angle(result.local.rotations[ROWS, 0], truth.local.rotations[ROWS, 0]).max() < 0.2


def test_estimates_cover_the_true_error():
    truth, covered = walk(), []
    for start in range(30, 260, 23):
        rows = slice(start, start + 12)
        result, repair = mend(*damage(truth, "freeze", rows), rows)
        covered.append(error(result, truth, rows) < repair.estimate < 0.2)
    assert np.mean(covered) >= 0.7


def test_a_long_gap_is_marked_for_review():
    rows = slice(60, 200)
    result, repair = mend(*damage(walk(), "dropout", rows), rows)
    assert "needs review" in repair.summary()
    assert np.isfinite(result.local.rotations).all()


def test_a_take_that_never_moves_stays_still():
    take = walk()
    take = replace(take, local=Pose(*(part[:1].repeat(len(take), 0) for part in take.local)))
    assert error(mend(take, ARM)[0], take) < 1e-9


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault(("Forearm",), 5, 9), "no bone named 'Forearm' .did you mean"),
        (Fault(("Hips",), 9, 5), "reversed"),
        (Fault(("Hips",), 400, 500), "outside the take"),
        (Fault(("Hand.R",), 1, 300), "whole take"),
        (Fault((), 1, 3), "No bones"),
    ],
)
def test_bad_faults_are_named(fault, message):
    with pytest.raises(BonesetterError, match=message):
        repair_faults(walk(), [fault])
