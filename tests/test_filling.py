"""What a fill learns from: the prior, the user's library, the fault's own values; and other guesses."""

from dataclasses import replace

import bpy
import make_take
import numpy as np
import pytest
from rigs import build, keys, shown
from takes import ARM, LEG, copy, cut, damage, error, patched, walk, wandering

from bonesetter import BonesetterError, scene
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion import Pose
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm, unit
from bonesetter.motion.mirror import mirrored, twin_bones
from bonesetter.motion.weights import packed, unpacked
from bonesetter.prediction import prior
from bonesetter.repair import Fault, repair_faults
from bonesetter.repair.methods import refill
from bonesetter.scene import review

SHORT, GAP = slice(20, 80), slice(16, 44)


def mend(take, bones, rows, **options):
    (repair,) = repair_faults(
        take, [Fault(tuple(bones), take.frames[rows.start], take.frames[rows.stop - 1])], **options
    )
    return patched(take, [repair]), repair


def with_other_axes(take, seed):
    """The same motion on a rig whose bones each have axes of their own, and no names."""
    skeleton, axes = take.skeleton, unit(np.random.default_rng(seed).normal(size=(len(take.skeleton), 4)))
    above = np.vstack([axes, quat.IDENTITY])[skeleton.parents]

    def turned(pose):
        return Pose(quat.relative(above, quat.multiply(pose.rotations, axes)), quat.unrotate(above, pose.positions))

    names = tuple(f"b{index}" for index in range(len(skeleton)))
    skeleton = replace(skeleton, names=names, rest=turned(skeleton.rest), tips=quat.unrotate(axes, skeleton.tips))
    return replace(take, skeleton=skeleton, local=turned(take.local))


def test_roles_come_from_shape_and_motion():
    take = walk()
    biped = TakeAnalysis(with_other_axes(take, 0).transformed(quat.exp(np.array([0, 0, np.pi / 2])), 100)).biped
    parts = ("Thigh", "Shin", "Foot", "Foot", "UpperArm", "Forearm", "Hand")
    assert [take.skeleton.names[bone] for bone in biped.bones] == [f"{p}.{side}" for p in parts for side in "LR"] + [
        "Head"
    ]


def test_a_body_on_all_fours_goes_without_the_prior():
    take = walk()
    take.local.rotations[:, 1] = quat.multiply(quat.exp(np.array([1.6, 0, 0])), take.local.rotations[:, 1])
    assert TakeAnalysis(take).biped is None
    assert "prior" not in mend(*damage(take, "dropout", slice(100, 118)), slice(100, 118))[1].method


def test_the_prior_knows_a_step_that_a_short_take_does_not(monkeypatch):
    truth, gap = cut(walk(), slice(10, 55)), slice(14, 32)
    take, bones = damage(truth, "freeze", gap)
    helped, repair = mend(take, bones, gap)
    monkeypatch.setattr(refill, "prior_applies", lambda _: False)
    assert "prior" in repair.method
    assert error(helped, truth, gap) < 0.7 * error(mend(take, bones, gap)[0], truth, gap)


def test_a_prior_that_the_trials_show_to_be_wrong_is_not_followed(monkeypatch):
    truth, rows = walk(20.0), slice(100, 118)
    take, bones = damage(truth, "freeze", rows)
    monkeypatch.setattr(prior, "predict_points", lambda question: question.cubic + 0.3)
    assert error(mend(take, bones, rows)[0], truth, rows) < 0.04


def test_weights_survive_their_packing():
    weights = {
        "a.weight": np.random.default_rng(0).normal(size=(30, 8)) * np.geomspace(1e-3, 10, 8),
        "a.bias": np.arange(8.0),
    }
    restored = unpacked(packed(weights))
    assert np.array_equal(restored["a.bias"], weights["a.bias"])
    assert (np.abs(restored["a.weight"] - weights["a.weight"]) < 0.005 * np.abs(weights["a.weight"]).max(0)).all()


@pytest.mark.parametrize("other_axes", [False, True])
def test_a_mirror_image_changes_the_sides_over(other_axes):
    take = walk()
    analysis = TakeAnalysis(with_other_axes(take, 1) if other_axes else take)
    twins = twin_bones(analysis.skeleton, analysis.anatomy, analysis.limbs)
    image = mirrored(analysis.skeleton, analysis.anatomy, twins, analysis.local, analysis.stance.up)
    own, other = take.world().positions, replace(analysis.take, local=image).world().positions[:, twins]
    assert take.skeleton.names[twins[take.skeleton.names.index("Hand.L")]] == "Hand.R"
    assert any(np.allclose(own * flip, other, atol=1e-6) for flip in ([-1, 1, 1], [1, 1, -1]))


def test_a_lopsided_body_is_not_mirrored():
    take = walk()
    take.local.positions[:, take.skeleton.indices("UpperArm.L")] += [0, -0.15, 0.1]
    analysis = TakeAnalysis(take)
    twins = twin_bones(analysis.skeleton, analysis.anatomy, analysis.limbs)
    assert mirrored(analysis.skeleton, analysis.anatomy, twins, analysis.local, analysis.stance.up) is None


def test_other_takes_are_learned_from_at_any_rate_and_their_faults_are_not():
    truth = cut(walk(), SHORT)
    take, bones = damage(truth, "dropout", GAP)
    other = spoiled = walk(20.0, 60, 2)
    for start in range(40, 1100, 198):  # at the very moment of the stride that the gap needs
        spoiled = damage(spoiled, "flip", slice(start + 40, start + 60))[0]
    alone, helped, despite = (
        error(mend(take, bones, GAP, examples=e)[0], truth, GAP) for e in ([], [other], [spoiled])
    )
    assert helped < 0.6 * alone
    assert despite < 1.3 * helped


def test_a_wave_of_one_arm_teaches_the_other():
    truth, rows = cut(walk(), slice(195, 250)), slice(15, 40)
    take = copy(truth)
    take.local.rotations[rows, take.skeleton.indices(ARM)] = np.nan
    analysis = TakeAnalysis(walk(40.0, seed=3))
    twins = twin_bones(analysis.skeleton, analysis.anatomy, analysis.limbs)
    left_handed = replace(
        analysis.take, local=mirrored(analysis.skeleton, analysis.anatomy, twins, analysis.local, analysis.stance.up)
    )
    alone, helped = (error(mend(take, ARM, rows, examples=e)[0], truth, rows) for e in ([], [left_handed]))
    assert helped < 0.6 * alone


def test_the_checkbox_learns_from_other_actions_and_changes_none(blender):
    truth, frames = cut(walk(), SHORT), range(17, 45)
    wanted = shown(build(replace(truth, frames=np.arange(1.0, 61)), "Truth"), frames)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.data.objects.remove(build(walk(20.0, seed=2), "Other"))
    armature = build(replace(damage(truth, "dropout", GAP)[0], frames=np.arange(1.0, 61)))
    active, errors = armature.animation_data.action, []
    bpy.ops.bonesetter.find_faults()
    for bpy.context.scene.bonesetter.use_library in (False, True):
        bpy.ops.bonesetter.repair_faults()
        errors.append(norm((shown(armature, frames) - wanted)[..., :3, 3]).mean())
        review.revert(armature, 0)
    assert errors[1] < 0.7 * errors[0]
    assert armature.animation_data.action == active
    with pytest.raises(BonesetterError, match="An example is an action"):
        scene.repair_range(armature, LEG, 17, 44, examples=["Other"])


@pytest.mark.parametrize("jobs", [1, 2])
def test_learn_from_on_the_command_line(run, tmp_path, monkeypatch, jobs):
    monkeypatch.chdir(tmp_path)
    truth = cut(walk(), SHORT)
    for name in ("in/a.bvh", "in/b.bvh"):
        from_take(damage(truth, "dropout", GAP)[0]).write(tmp_path / name)
    from_take(walk(20.0, seed=2)).write(tmp_path / "library" / "walk.bvh")
    from_take(with_other_axes(walk(), 0)).write(tmp_path / "stranger.bvh")
    run("repair", "in", "-o", "alone")
    status, _, said = run("repair", "in", "-o", "helped", "--jobs", jobs, "--learn-from", "library", "stranger.bvh")
    assert (status, "stranger.bvh is of another rig" in said) == (0, True)
    from_take(truth).write(tmp_path / "truth.bvh")
    alone, helped, truth = (Bvh.read(tmp_path / name).take() for name in ("alone/a.bvh", "helped/a.bvh", "truth.bvh"))
    assert error(helped, truth, GAP) < 0.6 * error(alone, truth, GAP)


def offset(take, kind, rows):
    take, count = copy(take), rows.stop - rows.start
    drift = (1 + 0.03 * np.sin(np.arange(count) / 20))[:, None]
    rotations, positions = take.local
    if kind == "teleport":
        positions[rows, 0] += drift * [0.4, 0.2, 0]
    elif kind == "turn":
        rotations[rows, 0] = quat.multiply(quat.exp(drift * [0, 3.1, 0]), rotations[rows, 0])
    else:
        (bone,), turn = take.skeleton.indices(ARM[0]), quat.exp(drift * [0.3, 0.2, -0.9])
        above = take.world().rotations[rows, take.skeleton.parents[bone]]
        rotations[rows, bone] = {
            "on the bone": quat.multiply(rotations[rows, bone], turn),
            "on the parent": quat.multiply(turn, rotations[rows, bone]),
            "in the world": quat.relative(above, quat.multiply(turn, quat.multiply(above, rotations[rows, bone]))),
        }[kind]
    return take, ["Hips"] if kind in ("teleport", "turn") else ARM[:1]


@pytest.mark.parametrize("kind", ["teleport", "turn", "on the bone", "on the parent", "in the world"])
def test_a_long_offset_is_taken_out_and_the_performance_kept(kind):
    truth, rows = wandering(lurch=slice(170, 230)), slice(150, 280)
    result, repair = mend(*offset(truth, kind, rows), rows)
    assert (repair.method, repair.review) == ("offset taken out", "")
    assert error(result, truth, rows) < min(repair.estimate, 0.04)


def test_the_good_frames_of_a_flickering_fault_stay():
    truth, rows = wandering(), slice(100, 150)
    take, bones = offset(truth, "on the parent", rows)
    good_frames_in_flicker = np.r_[110:113, 130:132]
    take.local.rotations[good_frames_in_flicker] = truth.local.rotations[good_frames_in_flicker]
    result, _ = mend(take, bones, rows)
    assert error(result, truth, good_frames_in_flicker) < 1e-9
    assert error(result, truth, rows) < 0.02


@pytest.mark.parametrize("seconds", [10.0, 2.5])
def test_another_guess_goes_round_distinct_fills_and_reverts(blender, seconds):
    armature = build(damage(cut(wandering(), slice(round(30 * seconds))), "dropout", slice(20, 55))[0])
    before = keys(armature)
    bpy.ops.bonesetter.find_faults()
    bpy.ops.bonesetter.repair_faults()
    outside, fills = keys(armature, (21, 55)), []
    for _ in range(review.GUESSES + 1):
        fills.append(shown(armature, range(19, 58))[..., :3, 3])
        bpy.ops.bonesetter.another_guess(index=0)
    assert np.allclose(fills[0], fills[-1], atol=1e-3)
    assert all(norm(a - b).max() > 0.01 for index, a in enumerate(fills[:-1]) for b in fills[:index])
    assert all(norm(np.diff(fill, 2, axis=0)).max() < 0.12 for fill in fills)
    assert keys(armature, (21, 55)) == outside
    review.revert(armature, 0)
    assert keys(armature) == before


def test_a_settled_repair_offers_no_other_guess(blender):
    armature = build(make_take.damaged(walk()))
    review.search(armature)
    review.repair(armature)
    with pytest.raises(BonesetterError, match="no other guess"):
        review.repair_again(armature, 0)
