"""Stabilize, the floor, travel and the body's volume."""

import json
from dataclasses import replace

import bpy
import make_take
import numpy as np
import pytest
from rigs import build, keys, shown
from takes import ARM, FLAT, copy, cut, cycle, damage, error, foot, patched, slide, walk

from bonesetter import scene
from bonesetter.analysis import sections
from bonesetter.analysis.contacts import find_contacts
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.finding.notes import take_notes
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion import Pose
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm
from bonesetter.motion.smoother import smoothest
from bonesetter.polish.ground import ground, restore_travel
from bonesetter.polish.in_sections import in_sections
from bonesetter.polish.keeping_out import keep_out
from bonesetter.polish.planting import plant_feet
from bonesetter.polish.reach import reach
from bonesetter.polish.smoothing import smooth
from bonesetter.polish.stabilizing import stabilize
from bonesetter.repair import Fault, find_faults, repair_faults

TIME = np.arange(300) / 30


def after(tool, take, *args):
    return take.patched(tool(TakeAnalysis(take), *args))


def planted(take):
    return after(plant_feet, take, find_contacts(TakeAnalysis(take)))


def lowest(take):
    return TakeAnalysis(take).body.points(take.world())[..., 1].min(1)


def shaken(take, wild=0.02):
    take, random = copy(take), np.random.default_rng(1)
    sizes = np.where(random.random((len(take), 16, 1)) < wild, 0.6, 0.035)
    take.local.rotations[:] = quat.multiply(
        take.local.rotations, quat.exp(random.normal(size=(len(take), 16, 3)) * sizes)
    )
    take.local.positions[:, 0] += random.normal(0, 0.01, (len(take), 3))
    return take


def moved(take, shift):
    take = copy(take)
    take.local.positions[:, 0] += shift
    return take


def fixed(take):
    return moved(take, take.local.positions[0, 0] - take.local.positions[:, 0])


def jumping():
    """The figure crouches, jumps for 0.5 s, lands and walks off."""
    take, time = cut(walk(), np.r_[np.zeros(90, int), :60]), np.arange(150) / 30 - 1.5
    take = replace(take, frames=np.arange(150) + 1.0)
    push = np.clip(np.abs(time) - 0.25, 0, 0.4) / 0.4
    height = np.maximum(4.9 * (0.25**2 - time**2), 0) - 0.98 * push * (1 - push) ** 3 * 1.6 - 0.02
    feet, ends = take.world(), take.skeleton.indices(["Foot.L", "Foot.R"])
    feet.positions[:, ends, 1] += np.maximum(height + 0.02, 0)[:, None]
    take = moved(take, np.outer(height, [0, 1, 0]))
    legs = take.skeleton.indices(f"{name}.{side}" for name in ("Thigh", "Shin") for side in "LR")
    return take.patched(
        [reach(TakeAnalysis(take), ends, legs, slice(0, 150), feet.at(slice(None), ends), match_rotation=True).patch]
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_smoother_solves_its_least_squares(seed):
    random = np.random.default_rng(seed)
    values, (trust, stiffness) = random.normal(size=(20, 1, 2)), random.uniform(0, 9, (2, 20, 1))
    bends = np.diff(np.eye(20), 2, axis=0)
    exact = np.linalg.solve(np.diag(trust[:, 0]) + bends.T @ (bends * stiffness[1:-1]), trust * values[:, 0])
    assert np.allclose(smoothest(values, trust, stiffness)[:, 0], exact)


def test_stabilize_removes_jitter_thrashing_and_a_swap_together():
    truth = walk()
    take = shaken(damage(truth, "swap", slice(108, 120))[0])
    result = after(stabilize, take)
    assert error(result, truth) < 0.6 * error(take, truth)
    assert error(result, truth, slice(108, 120)) < 0.3 * error(take, truth, slice(108, 120))
    assert slide(foot(result)[0], FLAT) < 0.06 * slide(foot(take)[0], FLAT)


def test_stabilize_leaves_good_motion_and_a_punch():
    truth = walk()
    (upper,) = truth.skeleton.indices(ARM[0])
    punch = np.exp(-(((np.arange(300) - 60) / 3.0) ** 2))
    truth.local.rotations[:, upper] = quat.multiply(
        truth.local.rotations[:, upper], quat.exp(np.outer(punch, [-1.3, 0, 0]))
    )
    assert error(after(stabilize, truth), truth) < 0.008
    hand = [take.world().positions[55:66, upper + 2] for take in (after(stabilize, shaken(truth, 0)), truth)]
    assert norm(hand[0] - hand[1]).max() < 0.2 < 0.5 < np.ptp(hand[1], axis=0).max()


def test_an_unsteady_take_is_one_row_and_a_note(run, tmp_path):
    take = shaken(walk(), 0.03)
    assert [note.tool for note in take_notes(take)][:1] == ["stabilize"]
    assert take_notes(walk()) == []
    from_take(take).write(tmp_path / "a.bvh")
    assert "Try --stabilize" in run("find", tmp_path / "a.bvh")[2]
    assert (
        run("repair", tmp_path / "a.bvh", "-o", tmp_path / "b.bvh", "--stabilize", "--report", tmp_path / "r.json")[0]
        == 0
    )
    assert error(Bvh.read(tmp_path / "b.bvh").take(), Bvh(from_take(walk()).text()).take()) < 0.6 * error(take, walk())
    assert "stabilize" not in str(json.loads((tmp_path / "r.json").read_text())["takes"][0]["notes"])


@pytest.mark.parametrize("name", ["kinect-jackson", "mediapipe-dance", "video2bvh-cxk"])
def test_a_tracked_take_is_stabilized_as_one(shared, name):
    take = Bvh.read(shared / "takes" / "rough" / f"{name}.bvh").take()
    faults = find_faults(take)
    assert [(fault.first, fault.last) for fault in faults if fault.kind == "shaky"][:1] == [(1, len(take))]
    assert len(faults) < 20


def test_smooth_takes_positions_too():
    take = moved(walk(), np.random.default_rng(0).normal(0, 0.01, (300, 3)))
    assert error(after(smooth, take), walk()) < 0.6 * error(take, walk())


def test_ground_levels_a_tilt_and_removes_drift():
    truth = walk()
    take = moved(truth, np.outer(0.05 * np.sin(TIME / 1.5), [0, 1, 0])).transformed(
        quat.exp(np.array([0.05, 0, 0.04])), 1.0
    )
    assert "ground" in [note.tool for note in take_notes(take)]
    heights = [(one.world().positions - truth.world().positions)[..., 1].std() for one in (after(ground, take), take)]
    assert heights[0] < 0.15 * heights[1]


def test_a_jump_stays_a_jump_and_comes_back_under_fixed_hips():
    truth = jumping()
    drifting = moved(truth, np.outer(np.linspace(0.2, 0.3, 150), [0, 1, 0]))
    assert lowest(after(ground, drifting))[45] - lowest(after(ground, drifting))[10] == pytest.approx(0.306, abs=0.04)
    restored = lowest(after(restore_travel, fixed(truth)))
    assert restored[45] - restored[10] > 0.15
    assert np.ptp(restored[:34]) < 0.03


def test_travel_comes_back_from_the_feet():
    truth = walk()
    assert [note.tool for note in take_notes(fixed(truth))] == ["restore_travel"]
    assert error(after(restore_travel, fixed(truth)), truth) < 0.08 * error(fixed(truth), truth)
    assert restore_travel(TakeAnalysis(truth)) == []


def test_a_walk_in_place_is_steadied_and_stays_in_place():
    take = cycle(stretch=0)
    thigh = take.skeleton.indices("Thigh.L")
    take.local.rotations[:, thigh] = quat.multiply(
        take.local.rotations[:, thigh], quat.exp(np.outer(0.012 * np.sin(np.arange(67) * 0.95), [1, 0, 1]))[:, None]
    )
    result = planted(take)
    uneven = [np.diff(foot(one)[0], axis=0)[(FLAT[:66] & FLAT[1:67])].std(0).sum() for one in (result, take)]
    assert uneven[0] < 0.3 * uneven[1]
    assert np.allclose(result.local.positions[:, 0, ::2], take.local.positions[:, 0, ::2])


def test_planting_does_not_sink_a_body_that_lies_down():
    take = walk()
    down = make_take.ease((TIME - 4) / 1.5)
    take.local.rotations[:, 0] = quat.multiply(take.local.rotations[:, 0], quat.exp(np.outer(down, [-1.5, 0, 0])))
    take.local.positions[:, 0, ::2] = take.local.positions[np.minimum(np.arange(300), 140), 0, ::2]
    take.local.rotations[160:, 1:] = take.local.rotations[160, 1:]
    take = moved(take, np.outer(-lowest(take), [0, 1, 0]))
    result = planted(take)
    assert np.array_equal(TakeAnalysis(take).stance.up, [0, 1, 0])
    assert (take.local.positions - result.local.positions)[170:, 0, 1].max() < 0.01
    assert lowest(result).min() > -0.03


def test_a_repair_keeps_a_hand_above_the_floor():
    take, rows = walk(), slice(100, 130)
    hand = take.world().positions[:, take.skeleton.indices(ARM[2])[0], 1]
    level = hand[rows].min() + 0.02

    def table(points, up, size):
        return np.where(points @ up > 0.6, level, -np.inf)

    take, bones = replace(take, floor=table), ARM[:2]
    take.local.rotations[rows, take.skeleton.indices(bones)] = np.nan
    result = patched(take, repair_faults(take, [Fault(tuple(bones), 101, 130)], child="FOLLOW"))
    assert (
        result.world().positions[105:125, take.skeleton.indices(ARM[2])[0], 1].min()
        > level - 0.002
        > hand[105:125].min()
    )


@pytest.mark.parametrize("tool", [scene.plant_feet, scene.stabilize])
def test_the_body_stays_above_a_floor_object(blender, tool):
    armature = build(cut(walk(), slice(90)))
    bpy.ops.mesh.primitive_plane_add(size=20, location=(0, 0, 0.03), rotation=(-0.02, 0, 0))
    armature.bonesetter.floor = plane = bpy.context.object
    bpy.context.view_layer.update()

    def depth():
        toes = shown(armature, range(1, 91), ["Foot.L", "Foot.R"]) @ [0, armature.data.bones["Foot.L"].length, 0, 1]
        return -(toes @ np.array(plane.matrix_world.inverted())[2]).min()

    assert depth() > 0.03
    tool(armature)
    assert depth() < 0.004


def with_hand_at(offset):
    take, rows = walk(), slice(40, 70)
    hand, chest = take.skeleton.indices(ARM[2]), take.world().at(rows, 1)
    target = Pose(
        take.world().rotations[rows, hand], (chest.positions + quat.rotate(chest.rotations, np.array(offset)))[:, None]
    )
    return take.patched([reach(TakeAnalysis(take), hand, take.skeleton.indices(ARM[:2]), rows, target, blend=10).patch])


def from_spine(take):
    world = take.world()
    return norm(
        quat.unrotate(
            world.rotations[:, 1], world.positions[:, take.skeleton.indices(ARM[2])[0]] - world.positions[:, 1]
        )[45:65, ::2]
    )


def test_a_hand_is_moved_out_of_the_trunk_and_one_that_rests_on_it_stays():
    inside, resting = with_hand_at([-0.03, 0.1, 0.04]), with_hand_at([-0.16, 0.05, 0.1])
    result = after(keep_out, inside)
    assert from_spine(result).min() > 0.1 > from_spine(inside).max()
    assert (
        norm(np.diff(result.world().positions, 2, axis=0)).max()
        < 1.5 * norm(np.diff(inside.world().positions, 2, axis=0)).max()
    )
    assert keep_out(TakeAnalysis(resting)) == []


def test_the_skin_sizes_the_body(blender):
    armature = build(with_hand_at([-0.16, 0.05, 0.1]))
    before = keys(armature)
    assert (scene.keep_out(armature), keys(armature)) == (0, before)
    bpy.ops.mesh.primitive_cylinder_add(radius=0.2, depth=0.2, location=(0, 0, 1.15))
    belly = bpy.context.object
    belly.vertex_groups.new(name="Spine").add(range(len(belly.data.vertices)), 1, "REPLACE")
    belly.modifiers.new("Skin", "ARMATURE").object = armature
    assert scene.keep_out(armature) > 25


def test_a_note_has_the_button_that_mends_it(blender):
    armature = build(fixed(cut(walk(), slice(120))))
    bpy.ops.bonesetter.find_faults()
    (note,) = armature.bonesetter.notes
    getattr(bpy.ops.bonesetter, note.tool)()
    assert not armature.bonesetter.notes
    bpy.ops.bonesetter.find_faults()
    assert not armature.bonesetter.notes


@pytest.mark.parametrize("tool", [stabilize, lambda part, rows: smooth(part, None, rows)])
def test_sections_join_without_a_seam(monkeypatch, tool):
    truth = walk(20.0)
    take, lengths = shaken(truth, 0), []
    whole = take.patched(in_sections(take, slice(0, 600), tool))
    monkeypatch.setattr(sections, "MARGIN", 160)
    monkeypatch.setattr(sections, "_POSES", 1)
    for patch in in_sections(take, slice(0, 600), lambda part, rows: lengths.append(len(part)) or tool(part, rows)):
        patch.apply_to(take.local)
    assert max(lengths) < 400
    assert error(take, truth) < 1.2 * error(whole, truth)
    assert error(take, whole, slice(290, 320)) < 0.03
    jolts = [norm(np.diff(one.world().positions[290:320], 2, axis=0)).max() for one in (take, whole)]
    assert jolts[0] < 1.3 * jolts[1]
