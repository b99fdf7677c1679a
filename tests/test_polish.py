from dataclasses import replace

import bpy
import make_take
import numpy as np
import pytest
from rigs import build, keys, shown
from takes import ARM, FLAT, LEG, PHASE, ROLLING, cut, damage, error, foot, slide, walk

from bonesetter import BonesetterError, scene
from bonesetter.analysis.contacts import find_contacts
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm
from bonesetter.polish.planting import plant_feet
from bonesetter.polish.reach import reach
from bonesetter.polish.smoothing import filtered, smooth

ops = bpy.ops.bonesetter


def sliding(stretch=1.15):
    take = walk()
    take.local.positions[:, 0, ::2] *= stretch
    return take


def climbing(rise=0.12):
    """The walk up a staircase: the hips rise steadily, and each foot lands two steps higher."""
    take, strides = walk(), np.arange(300) / 30 / make_take.STRIDE_TIME
    feet = take.world()
    take.local.positions[:, 0, 1] += 2 * rise * (strides - 0.3) - 0.06
    for side, delay in (("L", 0), ("R", 0.5)):
        *leg, end = take.skeleton.indices(f"{name}.{side}" for name in ("Thigh", "Shin", "Foot"))
        whole, share = np.divmod(strides - delay, 1)
        goal = feet.at(slice(None), end).copy()
        goal.positions[:, 1] += 2 * rise * (whole + delay + make_take.ease((share - 0.6) / 0.4))
        take = take.patched(
            [
                reach(
                    TakeAnalysis(take), [end], leg, slice(0, 300), goal.at(slice(None), None), match_rotation=True
                ).patch
            ]
        )
    return take


def planted(take):
    analysis = TakeAnalysis(take)
    return take.patched(plant_feet(analysis, find_contacts(analysis)))


def noisy(take, size=0.017):
    noise = quat.exp(np.random.default_rng(1).normal(0, size, take.local.positions.shape))
    return replace(take, local=take.local._replace(rotations=quat.multiply(take.local.rotations, noise)))


@pytest.mark.parametrize("scenery", ["level", "stairs", "on its side"])
def test_contacts_are_found_without_names_or_an_up_axis(scenery):
    take = climbing() if scenery == "stairs" else walk()
    take = take.transformed(quat.exp(np.array([0, 0, np.pi / 2])), 100) if scenery == "on its side" else take
    contacts, down = find_contacts(TakeAnalysis(take)), np.zeros(300, bool)
    assert {contact.bone for contact in contacts} == {"Foot.L", "Foot.R"}
    for contact in contacts:
        down[take.rows(contact.first, contact.last)] |= contact.bone == "Foot.L"
    assert down[FLAT | ROLLING].mean() > 0.97
    assert not down[(PHASE > 0.72) & (PHASE < 0.9)].any()


def test_planting_stops_the_slide_and_keeps_the_roll():
    take = sliding()
    result = planted(take)
    (ankle, toe), (old_ankle, old_toe) = foot(result), foot(take)
    assert slide(ankle, FLAT) < 0.05 * slide(old_ankle, FLAT)
    assert slide(toe, FLAT | ROLLING) < 0.05 * slide(old_toe, FLAT | ROLLING)
    assert slide(ankle, ROLLING) == pytest.approx(slide(foot(walk())[0], ROLLING), rel=0.25)
    assert toe[:, 1].min() > -0.01
    jolts = [norm(np.diff(one.world().positions, 2, axis=0)).max() for one in (take, result)]
    assert jolts[1] < 1.3 * jolts[0]


def test_planting_leaves_each_foot_on_its_own_step():
    take = climbing()
    assert np.abs(foot(planted(take))[1] - foot(take)[1]).max() < 0.02


def test_the_hips_come_down_where_the_legs_cannot_reach():
    take = sliding(1.3)
    result = planted(take)
    assert slide(foot(result)[0], FLAT) < 0.05 * slide(foot(take)[0], FLAT)
    assert 0.003 < (take.local.positions - result.local.positions)[:, 0, 1].max() < 0.1


def test_a_sunken_step_is_lifted_to_the_floor():
    take = walk()
    take.local.positions[:, 0, 1] -= 0.06 * np.exp(-(((np.arange(300) - 140) / 25) ** 2))
    assert foot(take)[1][:, 1].min() < -0.05
    assert foot(planted(take))[1][:, 1].min() > -0.025


def test_smoothing_nears_the_truth_and_keeps_feet_down():
    truth = walk(rate=120)
    take = noisy(truth)
    assert error(take.patched(smooth(TakeAnalysis(take))), truth) < 0.35 * error(take, truth)
    result = walk().patched(smooth(TakeAnalysis(walk()), cutoff=2.0))
    assert slide(foot(result)[0], FLAT) < slide(foot(walk())[0], FLAT) + 0.02


def test_the_filter_has_no_lag_and_keeps_impacts():
    time = np.arange(600)
    bounce = np.abs(np.sin(np.pi * time / 100))[:, None]
    result = filtered(bounce + np.random.default_rng(0).normal(0, 0.003, bounce.shape), 0.05)
    assert result[100:600:100].max() < 0.02
    assert np.abs(result - bounce)[130:170].max() < 0.005


def test_gaps_are_refused():
    with pytest.raises(BonesetterError, match="Frame 11 has missing values"):
        smooth(TakeAnalysis(damage(walk(), "dropout", slice(10, 14))[0]))


def test_edited_contacts_are_what_gets_planted(blender):
    armature = build(sliding())
    before = keys(armature, (20, 70))
    ops.find_contacts()
    for index, row in reversed(list(enumerate(armature.bonesetter.contacts))):
        if not (row.bone == "Foot.L" and row.first < 40 < row.last):
            armature.bonesetter.active_contact = index
            ops.remove_contact()
    ops.plant_feet()
    assert np.ptp(shown(armature, range(36, 46), LEG[2:])[..., 3], axis=0).max() < 2e-3
    assert keys(armature, (20, 70)) == before


def test_smooth_can_be_limited_to_bones_and_a_range(blender):
    armature = build(noisy(cut(walk(), slice(90))))
    before, outside = keys(armature), keys(armature, (20, 50))
    scene.smooth(armature, ARM[:1], 20, 50)
    assert {path for (path, index), now in keys(armature).items() if now != before[path, index]} == {
        'pose.bones["UpperArm.R"].rotation_quaternion'
    }
    assert keys(armature, (20, 50)) == outside
    assert ops.smooth() == {"FINISHED"}


def test_learned_limits_hold_the_good_frames_and_stop_the_bad(blender):
    armature = build(damage(walk(), "reversed", slice(100, 120))[0])
    before = keys(armature, (101, 120))
    ops.learn_limits()
    ops.enforce_limits()
    assert keys(armature, (101, 120)) == before
    assert not [fault for fault in scene.find_faults(armature) if fault.kind == "reversed"]


def test_on_the_command_line(run, tmp_path):
    from_take(noisy(sliding(), 0.005)).write(tmp_path / "a.bvh")
    assert run("repair", tmp_path / "a.bvh", "-o", tmp_path / "b.bvh", "--smooth", "--plant-feet")[0] == 0
    assert slide(foot(Bvh.read(tmp_path / "b.bvh").take())[0], FLAT) < 0.2 * slide(foot(sliding())[0], FLAT)
