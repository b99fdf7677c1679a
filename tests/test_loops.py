import bpy
import numpy as np
import pytest
from rigs import build, keys, shown
from takes import ARM, LEG, copy, cut, cycle, damage, error, patched, walk

from bonesetter import BonesetterError, scene
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm
from bonesetter.posing.loops import Loop, close_seam
from bonesetter.repair import Fault, repair_faults


def seam(points):
    """From points (frames, joints, 3) of a take that goes straight: the gap at its seam, and the jolt there."""
    travel = (points[-1, 0] - points[0, 0]) * [1, 1, 1]
    unrolled = np.concatenate([points[-2:-1], points[:2] + travel])
    return norm(points[-1] - travel - points[0]).max(), norm(np.diff(unrolled, 2, axis=0)).max()


def heads(armature, count):
    return shown(armature, range(1, count + 1))[..., :3, 3]


def edit_with_ik(armature):
    scene.ik_edit.begin(armature, "Hand.R", 1, 12).location.z += 0.12
    scene.ik_edit.apply(armature)


TOOLS = {
    "smooth, then plant": lambda armature: (scene.smooth(armature, cutoff=3.0), scene.plant_feet(armature)),
    "plant a range": lambda armature: scene.plant_feet(armature, 1, 20),
    "pin": lambda armature: scene.pin(armature, "Hand.R", 58, 67),
    "aim": lambda armature: scene.aim(armature, "Chest", (0.3, -0.3, 5), 1, 10),
    "edit with IK": edit_with_ik,
    "repair": lambda armature: scene.repair_range(armature, LEG, 1, 9),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_loop_stays_closed(blender, tool):
    take = cycle(stretch=1.15)
    armature = build(take)
    before = heads(armature, len(take))
    TOOLS[tool](armature)
    after = heads(armature, len(take))
    assert norm(after - before).max() > 2e-3
    assert seam(after)[0] < 2e-4
    assert seam(after)[1] < 1.2 * norm(np.diff(after, 2, axis=0)).max()


def test_a_take_that_does_not_loop_is_not_changed_at_its_other_end(blender):
    armature = build(cut(walk(), slice(67)))
    before = keys(armature, (1, 16))
    scene.pin(armature, "Hand.R", 1, 10)
    assert keys(armature, (1, 16)) == before


def test_loops_are_told_with_and_without_a_repeated_frame():
    take = cycle()
    assert [Loop.of(TakeAnalysis(one)).period for one in (take, cut(take, slice(-1)))] == [66, 66]
    assert Loop.of(TakeAnalysis(cut(take, slice(-4)))) is None


def test_a_gap_at_one_end_is_filled_from_the_other():
    truth = cycle()
    take, bones = damage(truth, "freeze", slice(58, 67))
    assert error(patched(take, repair_faults(take, [Fault(tuple(bones), 59, 67)])), truth, [-1]) < 1e-6


def nearly():
    take, share = copy(cycle()), np.linspace(0, 1, 67)[:, None]
    upper = take.skeleton.indices(ARM[:1])[0]
    take.local.rotations[:, upper] = quat.multiply(take.local.rotations[:, upper], quat.exp(share * [0.3, 0, 0.1]))
    take.local.positions[:, 0, 1:2] += 0.02 * share
    return take


def test_close_loop_closes_the_seam_and_keeps_the_travel_and_the_middle(run, tmp_path):
    from_take(nearly()).write(tmp_path / "a.bvh")
    assert run("repair", tmp_path / "a.bvh", "-o", tmp_path / "b.bvh", "--loop")[0] == 0
    before, after = (Bvh.read(tmp_path / name).take().world().positions for name in ("a.bvh", "b.bvh"))
    assert seam(after)[0] < 1e-4 < 0.05 < seam(before)[0]
    assert seam(after)[1] < norm(np.diff(before, 2, axis=0)).max()
    assert after[-1, 0] - after[0, 0] == pytest.approx((before[-1, 0] - before[0, 0]) * [1, 0, 1], abs=1e-4)
    assert np.array_equal(after[15:-15], before[15:-15])


def test_close_loop_says_when_there_is_nothing_to_do_or_too_much(blender):
    armature = build(nearly())
    assert bpy.ops.bonesetter.close_loop() == {"FINISHED"}
    assert scene.close_loop(armature) == 0
    waving = cut(walk(), slice(116, 215))
    waving.local.rotations[-1, waving.skeleton.indices(ARM[0])] = quat.exp(np.array([-2.0, 0, 0]))
    with pytest.raises(BonesetterError, match="ends too far from how it starts"):
        close_seam(TakeAnalysis(waving))
