"""The stabilizer: its estimate of noise, its filter, and what it does to outliers, fingers and steady takes."""

from dataclasses import replace

import numpy as np
import pytest
from takes import ARM, LEG, copy, error, walk

from bonesetter.analysis.jitter import body_trembles, trembling_bones
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.analysis.trust import Plan
from bonesetter.keypoints.fitting.stabilizing import stabilized
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import cross, norm, unit
from bonesetter.motion.denoising import denoise_body
from bonesetter.motion.noise import noise_axes, noise_level, whiteness
from bonesetter.motion.sampling import to_frames, to_samples
from bonesetter.motion.series import moving_mean
from bonesetter.motion.smoother import smoothest
from bonesetter.polish.stabilizing import stabilize
from bonesetter.posing import steadying


def steadied(take, **options):
    return take.patched(stabilize(TakeAnalysis(take), **options))


def turned(take, rows, bones, vectors):
    take = copy(take)
    take.local.rotations[rows, bones] = quat.multiply(take.local.rotations[rows, bones], quat.exp(np.asarray(vectors)))
    return take


def shaken(take, bones=range(16), size=0.03):
    noise = np.random.default_rng(0).normal(0, size, (len(take), len(bones), 3))
    return turned(take, slice(None), list(bones), noise)


def worst_jolt(take):
    return norm(np.diff(take.world().positions, 2, axis=0)).max()


@pytest.mark.parametrize("count", [3, 4, 7, 16, 37])
def test_the_smoother_is_exact_with_drag_and_a_trust_for_each_axis(count):
    random = np.random.default_rng(count)
    values, trust = random.normal(size=(count, 2, 3)), random.uniform(0.1, 9, (count, 2, 3))
    stiffness, drag = random.uniform(0, 9, (2, count, 2))
    speeds, bends = (np.diff(np.eye(count), order, axis=0) for order in (1, 2))
    system = np.diag(trust[:, 1, 2]) + bends.T @ (bends * stiffness[1:-1, 1:]) + speeds.T @ (speeds * drag[1:, 1:])
    exact = np.linalg.solve(system, trust[:, 1, 2] * values[:, 1, 2])
    assert np.allclose(smoothest(values, trust, stiffness, drag)[:, 1, 2], exact)


@pytest.mark.parametrize(("stride", "count"), [(2, 41), (3, 47), (4, 40), (8, 87)])
def test_sampling_keeps_a_steady_motion_in_time(stride, count):
    line = np.arange(count, dtype=float)[:, None, None]
    assert np.allclose(to_frames(to_samples(line, stride), stride, count), line)


def test_noise_is_told_from_motion_and_has_a_direction():
    motion = np.sin(np.arange(2000) / 3)[:, None, None] * np.ones((4, 3))
    noise = np.random.default_rng(0).normal(size=motion.shape) * [0.05, 0.2, 0.05]
    assert noise_level((motion + noise)[..., :1]) == pytest.approx([0.6745 * 0.05] * 4, rel=0.15)
    assert whiteness(motion, pooled=True) < 0.05 < 0.85 < whiteness(motion + noise, pooled=True)
    axes, excess = noise_axes(motion + noise)
    assert abs(axes[1, 2]) > 0.99
    assert excess[2] > 2


def test_a_slow_error_that_no_pose_of_the_take_explains_is_reduced():
    random = np.random.default_rng(0)
    truth = 0.2 * np.sin(np.arange(600) / 40)[:, None, None] * random.normal(size=(12, 3))
    slow = moving_mean(moving_mean(random.normal(0, 0.08, truth.shape), 15), 15)
    result, _ = denoise_body(truth + slow + random.normal(0, 0.003, truth.shape))
    assert norm(result - truth).mean() < 0.85 * norm(slow).mean()


@pytest.mark.parametrize("rate", [30, 120])
def test_a_body_that_is_head_down_for_half_a_second_is_bridged(rate):
    truth, rows = walk(5.0, rate), slice(2 * rate, round(2.5 * rate))
    result = steadied(turned(shaken(truth), rows, 0, [3.0, 0, 0]))
    assert quat.angle(result.local.rotations[:, 0], truth.local.rotations[:, 0]).max() < 0.3


def test_a_tracker_s_points_that_are_head_down_are_bridged():
    truth = walk(5.0)
    points = turned(shaken(truth), slice(60, 75), 0, [3.0, 0, 0]).world().positions
    result, _ = stabilized(points, np.ones(points.shape[:2]), 30)
    assert norm(result - truth.world().positions)[60:75, :4].max() < 0.3


def test_a_real_somersault_is_kept():
    angles = 2 * np.pi * np.clip((np.arange(150) - 60) / 20, 0, 1)
    truth = turned(walk(5.0), slice(None), 0, np.outer(angles - np.sin(angles), [1, 0, 0]))
    result = steadied(shaken(truth))
    assert quat.angle(result.local.rotations[:, 0], truth.local.rotations[:, 0]).max() < 0.3


def test_a_second_pass_changes_next_to_nothing():
    once = steadied(shaken(walk(5.0)))
    twice = steadied(once)
    assert not trembling_bones(TakeAnalysis(once))
    assert error(twice, once) < 0.005
    assert worst_jolt(twice) < 1.05 * worst_jolt(once)


def test_a_bone_that_trembles_alone_is_found_and_calmed_alone():
    truth = walk(5.0)
    bones = truth.skeleton.indices(ARM[2])
    take = shaken(truth, bones, 0.07)
    assert not trembling_bones(TakeAnalysis(truth))
    assert not body_trembles(TakeAnalysis(take))
    assert trembling_bones(TakeAnalysis(take)) == bones
    result = steadied(take, bones=bones)
    assert error(result, truth) < 0.5 * error(take, truth)
    assert np.array_equal(*(np.delete(one.local.rotations, bones, 1) for one in (result, take)))
    assert np.array_equal(result.local.positions, take.local.positions)


def test_too_few_frames_are_left_as_they_are():
    analysis = TakeAnalysis(shaken(walk(5.0)).part(slice(4)))
    assert np.array_equal(steadying.steadied(analysis, Plan(list(range(16))), 1.0).rotations, analysis.local.rotations)


def test_faint_noise_that_the_hips_share_is_a_studio_s():
    take = shaken(walk(), size=0.0045)
    assert body_trembles(TakeAnalysis(take))
    take.local.positions[:, 0] += np.random.default_rng(1).normal(0, 0.003, (len(take), 3))
    assert not body_trembles(TakeAnalysis(take))


def test_spikes_are_no_jitter():
    take = turned(walk(5.0), slice(5, None, 10), 1, [0.8, 0, 0])
    assert not trembling_bones(TakeAnalysis(take))


def test_a_knee_stays_a_hinge_when_the_thigh_rolls_about():
    truth = walk(5.0)
    thigh, shin, foot = truth.skeleton.indices(LEG)
    rolls = np.random.default_rng(0).normal(0, 0.5, (150, 1)) * unit(truth.skeleton.tips[thigh])
    world = steadied(turned(shaken(truth, [0, 1, 2]), slice(None), thigh, rolls)).world()
    upper, lower = (unit(world.positions[:, b] - world.positions[:, a]) for a, b in ((thigh, shin), (shin, foot)))
    normals = quat.unrotate(world.rotations[:, thigh], cross(upper, lower))
    assert norm(normals[:, 1:]).max() < 0.15


def test_joints_that_slide_are_not_mistaken_for_turns():
    truth = walk(5.0)
    positions = truth.local.positions.copy()
    positions[:, truth.skeleton.indices(ARM[1]), 2] += 0.08 * np.sin(np.arange(150) / 9)[:, None]
    truth = replace(truth, local=truth.local._replace(positions=positions))
    assert error(steadied(truth), truth) < 0.005
