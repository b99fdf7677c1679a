"""Wrong points are found and repaired, right ones stay, and a fit says what it rests on."""

import json
from dataclasses import replace
from pathlib import Path

import bpy
import make_take
import numpy as np
import pytest
from takes import walk

from bonesetter import BonesetterError, scene
from bonesetter.formats.points import read_points, write_points
from bonesetter.keypoints import BUILT_IN, Recording, find_point_faults, fit, mend_points
from bonesetter.motion import Pose
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import cross, norm, unit

HUMAN, TAKE = BUILT_IN["human"](), walk(4.0)
NAMES = make_take.tracked(TAKE).names
AT = {name: column for column, name in enumerate(NAMES)}


def joints():
    points = make_take.tracked(TAKE).points
    points[:, AT["LKnee"]] = TAKE.world().positions[:, TAKE.skeleton.names.index("Shin.L")]
    return points


def noisy(points, noise=0.001):
    return points + np.random.default_rng(0).normal(0, noise, points.shape)


def recorded(points, names=NAMES):
    return Recording.of(names, points, rate=30, unit="m")


def found(points):
    return [(f.kind, f.bones, f.first, f.last) for f in find_point_faults(recorded(points))]


def hold(points, rows, columns):
    points[rows, columns] = points[rows.start - 1, columns]


def put(value):
    return lambda points, rows, columns: points.__setitem__((rows, columns), value)


def shift(points, rows, columns):
    points[rows, columns] += (0.1, 0.25, -0.2)


def drift(points, rows, columns):
    points[rows, columns] += np.sin(np.linspace(0, np.pi, rows.stop - rows.start))[:, None, None] ** 2 * [0.2, 0, -0.2]


def swap(points, rows, columns):
    points[rows, columns] = points[rows, columns[::-1]]


@pytest.mark.parametrize(
    ("damage", "rows", "names", "kind", "within"),
    [
        (hold, slice(30, 48), ["RWrist"], "freeze", 0.06),
        (put(-9999), slice(30, 35), ["RWrist"], "lost", 0.02),
        (put(0.88), slice(0, 12), ["RElbow"], "lost", 0.05),
        (put((3, 1, 2)), slice(30, 40), ["LKnee"], "lost", 0.03),
        (shift, slice(50, 56), ["LAnkle"], "jump", 0.03),
        (shift, slice(40, 85), ["RWrist"], "jump", 0.03),
        (shift, slice(40, 52), ["RElbow", "RWrist"], "jump", 0.03),
        (swap, slice(20, 60), ["LWrist", "RWrist"], "swap", 0),
        (swap, slice(90, 120), ["LKnee", "RKnee"], "swap", 0),
    ],
)
def test_a_fault_is_found_to_the_frame_and_repaired(damage, rows, names, kind, within):
    truth = noisy(joints())
    damage(points := truth.copy(), rows, [AT[name] for name in names])
    assert found(points) == [(kind, tuple(names), rows.start + 1, rows.stop)]
    mended = mend_points(recorded(points))
    assert norm(mended.recording.points - truth).max() <= within
    assert np.array_equal(mended.recording.points[points == truth], truth[points == truth])


def test_whole_legs_are_swapped_back():
    truth = noisy(joints())
    legs = [AT[side + name] for side, way in (("L", 1), ("R", -1)) for name in ("Knee", "Ankle", "BigToe")[::way]]
    swap(points := truth.copy(), slice(40, 70), legs)
    assert np.array_equal(mend_points(recorded(points)).recording.points, truth)


def test_frequent_spikes_and_bad_edges_of_a_gap():
    truth = noisy(joints())
    points = truth.copy()
    points[5::10, AT["LWrist"], 0] += 0.5
    points[57:60, AT["RKnee"], 2] += 0.15
    points[60:68, AT["RKnee"]] = np.nan
    points[68:70, AT["RKnee"], 2] -= 0.15
    assert norm(mend_points(recorded(points)).recording.points - truth).max() < 0.04


def test_a_point_that_veers_off_before_a_gap():
    points = noisy(joints(), 2e-4)
    points[56:60, AT["Head"], 2] += [0.05, 0.1, 0.15, 0.2]
    points[60:66, AT["Head"]] = np.nan
    assert found(points) == [("jump", ("Head",), 57, 60), ("lost", ("Head",), 61, 66)]


def test_an_impossible_length_with_no_jump():
    truth = noisy(joints())
    drift(points := truth.copy(), slice(40, 64), [AT["RWrist"]])
    assert [fault[:2] for fault in found(points)] == [("stray", ("RWrist",))]
    assert norm(mend_points(recorded(points)).recording.points - truth).max() < 0.08


@pytest.mark.parametrize("noise", [0, 0.001, 0.02])
def test_good_points_stay(noise):
    """With no noise, the planted feet repeat their values exactly. The last point is a ball that is thrown."""
    points = joints()
    ball = points[:, AT["RWrist"]] + 0.05 + np.maximum(np.arange(len(points)) - 95, 0)[:, None] * [0.1, 0, 0.05]
    recording = recorded(noisy(np.concatenate([points, ball[:, None]], 1), noise), [*NAMES, "Ball"])
    assert find_point_faults(recording) == []


@pytest.mark.parametrize("seen", [3, 15, 40])
def test_legs_that_were_only_glimpsed_are_not_invented(seen):
    points, legs = np.repeat(joints()[:1], 150, 0), [AT[s + n] for s in "LR" for n in ("Knee", "Ankle", "BigToe")]
    hips, bow = points[0, AT["LHip"]].copy(), quat.exp(np.outer(np.clip(np.arange(150) - 60, 0, 40), [0.02, 0, 0]))
    still, points = points[0, legs], noisy(hips + quat.rotate(bow[:, None], points - hips))
    points[:10, legs] = points[10 + seen :, legs] = np.nan
    mended = mend_points(recorded(points))
    assert np.nanmax(norm(mended.recording.points[:, legs] - still)) < 0.03
    assert (mended.repairs[-1].method, bool(mended.repairs[-1].review)) == ("not repaired", True)


def test_a_long_gap_is_filled_from_a_rigid_cluster_within_its_estimate():
    world = TAKE.world().at(slice(None), [TAKE.skeleton.names.index("Forearm.L")])
    truth = noisy(world.carry(Pose(quat.IDENTITY, np.random.default_rng(1).normal(0, 0.06, (5, 3)))).positions, 2e-4)
    points = truth.copy()
    points[40:100, 0] = np.nan
    mended = mend_points(recorded(points, "abcde"))
    assert norm(mended.recording.points - truth).max() <= mended.repairs[0].estimate < 0.005


def knee(recording, **options):
    result = fit(recording, HUMAN, method="sequential", **options)
    return np.degrees(result.angles["RKnee_flexion"]), " ".join(result.notes)


def marked(medial):
    """The walk's lower body and shoulders under Plug-in Gait's markers, or with `medial` under OpenCap's."""
    at = dict(zip(NAMES, joints().swapaxes(0, 1)))
    left = unit(at["LHip"] - at["RHip"])
    ahead, width = unit(cross(left, at["Head"] - at["LHip"])), norm(at["LHip"] - at["RHip"]).mean() / 0.72
    front = (at["LHip"] + at["RHip"]) / 2 + width * (0.19 * ahead + 0.3 * cross(ahead, left))
    markers = {}
    for side, out in (("L", left), ("R", -left)):
        own = {"ASI": front + width / 2 * out, "PSI": front - 0.17 * ahead + 0.04 * out, "SHO": at[side + "Shoulder"]}
        own |= {"KNE": at[side + "Knee"] + 0.05 * out, "ANK": at[side + "Ankle"] + 0.04 * out}
        if medial:
            own = {".ASIS": own["ASI"], ".PSIS": own["PSI"], "_shoulder": own["SHO"], "HJC": at[side + "Hip"]}
            for name in ("knee", "ankle"):
                own |= {f"_{name}": at[side + name.title()] + 0.05 * out + 0.03 * ahead}
                own |= {f"_m{name}": at[side + name.title()] - 0.05 * out - 0.03 * ahead}
        markers |= {side + name + "_study" * medial: track for name, track in own.items()}
    return recorded(np.stack(list(markers.values()), 1), list(markers))


@pytest.mark.parametrize("medial", [False, True])
def test_marker_sets_give_the_joints_angles(medial):
    angles, notes = knee(marked(medial))
    assert np.abs(angles - knee(recorded(joints()))[0]).max() < (1 if medial else 3)
    assert ("LShoulder" in notes, "LHip" in notes, "LKnee" in notes) == (True, not medial, not medial)


def test_missing_hips_are_named():
    points = joints()
    points[:, AT["RHip"]] = np.nan
    names = [name.replace("LHip", "L_HJC") for name in NAMES]
    assert "No keypoints for" not in knee(recorded(joints(), names))[1]
    points = np.concatenate([points, joints()[:, [AT["LHip"], AT["RHip"]]].mean(1, keepdims=True)], 1)
    assert "No keypoints for RHip" in knee(recorded(points, [*NAMES, "MidHip"]))[1]


def pair():
    points = np.concatenate([joints()[:40], joints()[7:47] + 1], 1)
    return recorded(points, [f"{who}:{name}" for who in ("Ann", "Bob") for name in NAMES])


def test_a_subject_is_chosen_by_name():
    with pytest.raises(BonesetterError, match="Ann, Bob"):
        knee(pair())
    assert np.allclose(knee(pair(), subject="bob")[0], knee(recorded(joints()[7:47]))[0], atol=0.1)


def test_stabilizing_steadies_a_tracker_and_believes_its_scores():
    truth = joints()[:60]
    points, scores = noisy(truth, 0.02), np.ones(truth.shape[:2])
    points[20:24, AT["RWrist"]] += 0.08
    columns = [HUMAN.names.index(name) for name in NAMES]

    def miss(stabilize):
        result = fit(Recording.of(NAMES, points, scores, 30), HUMAN, stabilize=stabilize)
        return result.root.at(slice(None), None).carry(Pose(quat.IDENTITY, result.fitted[:, columns])).positions - truth

    plain, steady = miss(False), miss(True)
    assert norm(steady).mean() < 0.8 * norm(plain).mean()
    assert norm(np.diff(steady, axis=0)).mean() < 0.5 * norm(np.diff(plain, axis=0)).mean()
    scores[20:24, AT["RWrist"]] = 0.31
    assert norm(miss(True)[20:24, AT["RWrist"]]).mean() < 0.8 * norm(steady[20:24, AT["RWrist"]]).mean()


def test_a_folder_is_searched_and_repaired_like_takes(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shift(points := noisy(joints()), slice(50, 56), [AT["LAnkle"]])
    write_points(Path("in/a.trc"), replace(recorded(points), first_frame=241))
    write_points(Path("in/b.csv"), Recording.of(NAMES, joints()))
    Path("in/notes.csv").write_text("trial,weight\na,70\n")
    status, table, _ = run("find", "in", "-o", "faults.json")
    assert (status, "291 to 296" in table, "LAnkle" in table) == (1, True, True)
    assert run("repair", "in", "-o", "out", "--faults", "faults.json", "--report", "report.json")[0] == 0
    first, second = json.loads(Path("report.json").read_text())["takes"]
    assert (first["status"], 0 < first["faults"][0]["estimate"] < 0.1, second["status"]) == ("repaired", True, "clean")
    assert Path("out/b.csv").read_bytes() == Path("in/b.csv").read_bytes()
    assert run("find", "out", "--report", "report.html")[0] == 0
    assert run("repair", "in/a.trc", "-o", "a.c3d", "--report", "report.html")[0] == 0
    assert "LAnkle: distance moved" in Path("report.html").read_text()
    assert "--unit" in run("repair", "in/b.csv", "-o", "b.trc", "--rate", 30)[2]
    assert "warning" not in run("repair", "in/b.csv", "-o", "b.trc", "--rate", 30, "--unit", "cm")[2]
    assert read_points("b.trc").unit == "cm"


def test_a_fit_on_the_command_line_keeps_the_clock_of_its_subject(run, tmp_path):
    write_points(tmp_path / "a.trc", replace(pair(), first_frame=241))
    command = "fit", tmp_path / "a.trc", "--model", "human", "-o", tmp_path / "a.csv"
    assert run(*command)[0] == 2
    assert run(*command, "--subject", "Bob", "--stabilize")[0] == 0
    angles = np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True)
    assert (angles["frame"][0], angles["time"][0]) == (241, 8)
    assert np.abs(np.degrees(angles["Angle_RKnee_flexion"]) - knee(pair(), subject="Bob")[0]).mean() < 2


def imported(path, recording):
    write_points(path, recording)
    bpy.ops.bonesetter.import_keypoints(filepath=str(path))
    return [bpy.data.objects[name] for name in recording.names]


def keyed(empties):
    return scene.keypoints.read_markers(empties)[0].points


def test_an_import_keeps_the_clock_and_stands_up(blender, tmp_path):
    lying = joints()[:20, :, [0, 2, 1]] * [1000, 1000, -1000]
    empties = imported(tmp_path / "a.c3d", replace(recorded(lying), unit="mm", up="+Y", first_frame=241))
    assert (bpy.context.scene.frame_start, np.allclose(keyed(empties), joints()[:20], atol=1e-5)) == (241, True)
    write_points(tmp_path / "a.csv", Recording.of(NAMES, lying))
    scene.keypoints.import_points(tmp_path / "a.csv", warn=(warnings := []).append)
    assert ("no unit" in warnings[0], "no frame rate" in warnings[1]) == (True, True)


def test_each_subject_gets_an_armature(blender, tmp_path):
    imported(tmp_path / "a.npz", pair())
    bpy.ops.bonesetter.fit_keypoints()
    assert sorted(obj.name for obj in bpy.data.objects if obj.type == "ARMATURE") == ["Ann", "Bob"]


def test_marker_empties_are_searched_repaired_and_reverted(blender, tmp_path):
    truth = noisy(joints())
    points = truth.copy()
    shift(points, slice(50, 56), [AT["LAnkle"]])
    shift(points, slice(70, 76), [AT["Head"]])
    swap(points, slice(20, 40), [AT["LWrist"], AT["RWrist"]])
    points[90:96, AT["RKnee"]] = points[30:, AT["RBigToe"]] = np.nan
    empties = imported(tmp_path / "a.npz", recorded(points))
    record, before = bpy.context.scene.bonesetter_markers, keyed(empties)
    bpy.ops.bonesetter.find_marker_faults()
    assert [row.kind for row in record.faults] == ["swap", "lost", "jump", "jump", "lost"]
    record.active = 3
    bpy.ops.bonesetter.ignore_marker_fault()
    bpy.ops.bonesetter.repair_marker_faults()
    assert [row.status for row in record.faults] == ["IGNORED", "REPAIRED", "REVIEW", "REPAIRED", "REPAIRED"]
    after, wrong = keyed(empties), np.flatnonzero((norm(keyed(empties) - truth) > 0.03).any(0))
    assert (wrong.tolist(), np.isnan(after).sum()) == ([AT["Head"]], 3 * 90)
    assert np.array_equal(after[:20], before[:20])
    for record.active in range(1, 5):
        bpy.ops.bonesetter.revert_marker_fault()
    assert np.array_equal(keyed(empties), before, equal_nan=True)
    record.active = 0
    bpy.ops.bonesetter.repair_marker_fault()
    assert norm(keyed(empties) - truth)[:, AT["Head"]].max() < 0.03


def test_a_repair_of_empties_is_whole_or_not_at_all_and_allows_for_a_parent(blender, tmp_path):
    shift(points := noisy(joints()), slice(50, 56), [AT["LAnkle"], AT["RWrist"]])
    empties = imported(tmp_path / "a.npz", recorded(points))
    bpy.context.scene.collection.objects.link(parent := bpy.data.objects.new("Lab", None))
    parent.rotation_euler, parent.scale = (1, 0, 2), (2, 2, 2)
    for empty in empties:
        empty.parent = parent
    before, curve = keyed(empties), scene.fcurves.animation.Animation(empties[AT["RWrist"]]).curves["location", 2]
    curve.lock = True
    with pytest.raises(BonesetterError, match="locked"):
        scene.keypoints.repair_marker_faults(empties)
    assert np.array_equal(keyed(empties), before)
    curve.lock = False
    scene.keypoints.repair_marker_faults(empties)
    truth = noisy(joints()) @ np.array(parent.matrix_world)[:3, :3].T
    assert norm(keyed(empties) - truth).max() < 0.06
