import csv
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import bpy
import make_take
import numpy as np
import pytest
from mathutils import Matrix
from rigs import build, shown
from takes import matrices, walk

from bonesetter import BonesetterError, scene
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.models import parse_model, read_model
from bonesetter.formats.points import read_points, write_points
from bonesetter.formats.points.new_tables import dump_csv
from bonesetter.formats.points.tables import parse_csv
from bonesetter.formats.sdf import parse_sdf
from bonesetter.keypoints import BUILT_IN, Recording, fit, mend_points
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm
from bonesetter.solvers.hinges.paths import cheapest_path
from bonesetter.solvers.hinges.point_fit import PointFit

ARM = Path(__file__).parents[1] / "examples" / "arm.json"
TABLE = "a_x,a_y,a_z,a_score,b_x,b_y,b_z\n1.5,2,3,0.9,0,0,0\n1.5,2,4,0.1,4,5,6\n,nan,,1,4,5,7.25\n"


def acted(model, frames=120):
    """Smooth angles about the seeds, and the points that they give, by kinematics of this file's own."""
    random, tree = np.random.default_rng(0), model.tree
    waves = np.sin(
        np.outer(np.arange(frames), random.uniform(0.03, 0.1, len(model.dofs))) + random.uniform(0, 7, len(model.dofs))
    )
    angles = np.clip(model.seeds + 0.3 * waves, tree.lower, tree.upper)
    turns, points = np.tile(np.eye(3), (frames, len(model.names), 1, 1)), np.tile(tree.rest, (frames, 1, 1))
    for node, parent in list(enumerate(tree.parents))[1:]:
        turns[:, node] = turns[:, parent]
        points[:, node] = points[:, parent] + turns[:, parent] @ (tree.rest[node] - tree.rest[parent])
        for hinge in np.flatnonzero(tree.owners == node):
            turns[:, node] = turns[:, node] @ [
                Matrix.Rotation(angle, 3, tree.axes[hinge]) for angle in angles[:, hinge]
            ]
    return angles, Recording.of(model.names[1:], points[:, 1:] + 1e-9, rate=100)


@pytest.mark.parametrize(("method", "body"), list(product(["whole", "sequential"], ["fly", "mouse"])))
def test_known_angles_come_back(method, body):
    model = BUILT_IN[body]()
    angles, recording = acted(model)
    result = fit(recording, model, method=method, align_first=False)
    assert np.abs(result.dof_angles() - angles).mean() < 0.01
    assert np.nanmax(result.residuals) < 0.01


@pytest.mark.parametrize("travelling", [False, True])
def test_orientation_size_and_travel_are_found_from_the_data(travelling):
    model = BUILT_IN["fly"]()
    angles, recording = acted(model)
    path = np.outer(np.arange(120) * travelling, [0, 0, 0.02])
    turns = matrices(quat.multiply(quat.exp(path), quat.exp(np.array([0.9, -0.4, 2.0]))))
    result = fit(
        replace(recording, points=37 * (recording.points @ np.swapaxes(turns, 1, 2) + 5 * path[:, None, ::-1] + 3)),
        model,
    )
    assert np.abs(result.dof_angles() - angles).mean() < 0.02
    assert (result.root is not None) == travelling


def test_gaps_are_bridged_and_what_is_never_seen_is_reported():
    model = BUILT_IN["fly"]()
    angles, recording = acted(model)
    points = recording.points.copy()
    points[40:55, recording.names.index("LF_Tibia")] = points[:, recording.names.index("RH_Claw")] = np.nan
    result = fit(Recording.of(recording.names, points, rate=100), model)
    assert np.isnan(result.angles["RH_TiTa_pitch"]).all()
    assert "Never seen: RH_Claw." in result.notes
    knee = [dof.name for dof in model.dofs].index("LF_FTi_pitch")
    assert np.abs(result.angles["LF_FTi_pitch"] - angles[:, knee]).max() < 0.05


def test_mending_removes_spikes_and_leaves_measured_points_exact():
    truth = make_take.tracked(walk())
    points = truth.points.copy()
    points[100, 3] += 0.8
    points[150:165, 5] = np.nan
    mended = mend_points(Recording.of(truth.names, points, rate=30))
    assert np.argwhere(mended.spikes).tolist() == [[100, 3]]
    assert np.nanmax(norm(mended.recording.points - truth.points)) < 0.03
    assert np.array_equal(mended.recording.points[~mended.filled], points[~mended.filled])


def test_hinge_jacobian_matches_finite_differences():
    model = BUILT_IN["human"]()
    angles, _ = acted(model, 2)
    count, rows = len(model.names), np.arange(2)
    problem = PointFit(model.tree, np.ones((2, count, 3)), np.full((2, count), 0.7), np.ones(len(model.dofs)))
    residual, jacobian = problem.linearise(angles.T, rows)
    for hinge, step in enumerate(1e-7 * np.eye(len(model.dofs))):
        moved, _ = problem.linearise((angles + step).T, rows)
        assert np.allclose((moved - residual) / 1e-7, jacobian[hinge], atol=1e-5)


@pytest.mark.parametrize("frames", [1, 2, 3, 6, 7])
def test_cheapest_path_is_the_cheapest(frames):
    random = np.random.default_rng(frames)
    costs, changes = random.random((frames, 3)), random.random((frames - 1, 3, 3))

    def total(path):
        return costs[range(frames), path].sum() + changes[range(frames - 1), path[:-1], path[1:]].sum()

    assert tuple(cheapest_path(costs.T, changes.transpose(1, 2, 0))) == min(product(range(3), repeat=frames), key=total)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "My fly, day 3\n\n" + text.replace("\n", "\r\n") + ",,,\n",
        lambda text: text.upper().replace(",", "\t"),
        lambda text: text.replace(",", ", "),
    ],
)
def test_tables_as_spreadsheets_save_them(change):
    gap = [np.nan] * 3
    expected = [[[1.5, 2, 3], gap], [gap, [4, 5, 6]], [gap, [4, 5, 7.25]]]
    assert np.array_equal(parse_csv(change(TABLE)).points, expected, equal_nan=True)


def test_decimal_commas_between_commas_are_refused_and_names_stay_text():
    with pytest.raises(BonesetterError, match=r"line 2: .*semicolons"):
        parse_csv(TABLE.replace(".", ","))
    text = dump_csv(Recording.of(["=cmd"], np.ones((1, 1, 3))))
    assert (text[:2], parse_csv(text).names) == ("'=", ("=cmd",))


@pytest.mark.parametrize("form", ["csv", "trc", "npz", "npy", "c3d"])
def test_files_round_trip(form, tmp_path):
    recording = make_take.tracked(walk(2.0))
    write_points(tmp_path / f"a.{form}", recording)
    back = read_points(tmp_path / f"a.{form}")
    assert np.allclose(back.points, recording.points, equal_nan=True)
    assert form == "npy" or back.names == recording.names


def test_pickles_are_never_read(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"a": 1}]))
    with pytest.raises(BonesetterError, match="pickled"):
        read_points(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "data",
    [
        {"RF_leg": np.ones((4, 5, 3)), "Neck": np.ones((1, 1, 3))},
        {"RF_leg": {"Tibia": {"raw_pos_aligned": np.ones((4, 3))}}},
        {"points3d": np.ones((4, 38, 3))},
        {f"RF_Tibia_{axis}": np.ones(4) for axis in "xyz"},
    ],
)
def test_dictionaries_that_other_tools_hold(data):
    recording = Recording.from_arrays(data)
    assert recording.points[:, recording.names.index("RF_Tibia")].shape == (4, 3)


def test_sdf_axes_follow_their_links():
    model = parse_sdf(
        """<sdf><model><link name="base"/><link name="arm"><pose>1 0 0 0 0 1.5707963</pose></link>
        <link name="arm_tip"><pose>1 0 -1 0 0 0</pose></link><joint name="j" type="revolute"><parent>base</parent>
        <child>arm</child><axis><xyz>1 0 0</xyz>
        <limit><lower>-1</lower><upper>2</upper></limit></axis></joint></model></sdf>"""
    )
    assert np.allclose(model.tree.pose(np.array([[np.pi / 2]]))[0][0, model.names.index("arm_tip")], 0, atol=1e-6)
    assert list(model.dofs[0].bounds) == [-1, 2]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"at": "Elbow"', '"at": "Knee"'),
        ("[-3, 3]", "[3, -3]"),
        ("[0, 0, 1]", '"up"'),
        ('"stage": 1', '"stage": 9'),
        ('"Wrist"]', '"Shoulder"]'),
        ("1,", "2,"),
    ],
)
def test_broken_models_are_refused(old, new):
    with pytest.raises(BonesetterError):
        parse_model(ARM.read_text().replace(old, new))


def test_fit_on_the_command_line(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_points(Path("in/a.trc"), recording := make_take.tracked(walk(2.0)))
    write_points(Path("in/b.csv"), recording)
    assert run("fit", "in", "--model", "human", "-o", "out", "--jobs", 2, "--fps", 60, "--plot", "svg")[0] == 0
    with Path("out/a.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[0]["Angle_LWrist_flexion"], Path("out/b.svg").exists()) == (119, "", True)
    assert 0 < float(rows[0]["Angle_LKnee_flexion"]) < 1.5
    for name in ("a.bvh", "a.npz", "a.blend"):
        assert run("fit", "in/a.trc", "--model", "human", "-o", name)[0] == 0
    take = Bvh.read(Path("a.bvh")).take()
    elbow = take.world().positions[:, take.skeleton.names.index("LElbow")]
    assert norm(elbow - recording.points[:, recording.names.index("LElbow")]).max() < 0.02
    assert np.nanmean(np.load("a.npz")["residuals"]) < 0.01
    assert run("repair", "in/a.trc", "-o", "whole.trc")[0] == 0
    assert np.isfinite(read_points("whole.trc").points).all()
    assert run("fit", "in/a.trc", "--model", "fly", "-o", "no.csv")[0] == 2


def test_in_blender_onto_a_new_and_an_existing_armature(blender, tmp_path):
    truth, settings = walk(2.0), bpy.context.scene.bonesetter
    write_points(tmp_path / "a.trc", make_take.tracked(truth))
    expected = shown(rig := build(truth), [1, 45, 60], ["Shin.L", "Hand.R"])[..., :3, 3]
    bpy.ops.bonesetter.import_keypoints(filepath=str(tmp_path / "a.trc"))
    empties = list(bpy.context.selected_objects)
    recording, first = scene.keypoints.read_markers(empties)
    assert (first, np.isnan(recording.points[..., 0]).sum()) == (1, 10)

    settings.body, settings.armature = "ARMATURE", rig
    bpy.ops.bonesetter.map_keypoints()
    bones = {
        "Hip": "Thigh",
        "Knee": "Shin",
        "Ankle": "Foot",
        "Shoulder": "UpperArm",
        "Elbow": "Forearm",
        "Wrist": "Hand",
    }
    for row in rig.bonesetter.pairings:
        row.bone = f"{bones[row.keypoint[1:]]}.{row.keypoint[0]}" if row.keypoint[1:] in bones else ""
    rig.bonesetter.on_layer = True
    bpy.ops.bonesetter.fit_keypoints()
    assert "Fitted" in rig.animation_data.action.name
    assert np.allclose(shown(rig, [1, 45, 60], ["Shin.L", "Hand.R"])[..., :3, 3], expected, atol=0.03)
    settings.body = "human"
    bpy.ops.bonesetter.fit_keypoints()
    assert np.allclose(shown(bpy.context.object, [1, 45, 60], ["LKnee", "RWrist"])[..., :3, 3], expected, atol=0.03)


def test_marker_bones_are_keypoints(blender):
    armature = build(walk(1.0))
    recording, _ = scene.keypoints.read_markers([armature])
    assert np.allclose(recording.points, shown(armature, range(1, 31))[..., :3, 3], atol=1e-6)


def test_the_shared_fly_matches_its_reference(shared):
    model = read_model(shared / "fly/grooming_model.json")
    result, aligned = (
        fit(read_points(shared / "fly/grooming_raw.csv"), model),
        read_points(shared / "fly/grooming_aligned.csv"),
    )
    assert np.allclose(
        result.points[:, [model.names.index(name) for name in aligned.names[:-1]]], aligned.points[:, :-1], atol=1e-6
    )
    theirs = np.genfromtxt(shared / "fly/grooming_seqikpy_angles.csv", delimiter=",", names=True)
    assert all(
        np.allclose(theirs[f"Angle_{name}"], result.angles[name], atol=1e-5) for name in list(result.angles)[14:]
    )
    assert len(result.angles) == 21
    assert [len(read_model(path).dofs) for path in sorted((shared / "fly").glob("*.sdf"))] == [18, 42]


def test_a_long_recording_is_the_same_over_several_processes(run, tmp_path):
    write_points(tmp_path / "long.npz", acted(BUILT_IN["mouse"](), 4200)[1])
    command = [sys.executable, "-m", "bonesetter", "fit", tmp_path / "long.npz", "--model", "mouse", "-o"]
    subprocess.run([*command, tmp_path / "two.csv", "--jobs", "2"], check=True, timeout=120)
    assert run(*command[3:], tmp_path / "one.csv")[0] == 0
    one, two = (np.loadtxt(tmp_path / name, delimiter=",", skiprows=1) for name in ("one.csv", "two.csv"))
    assert np.allclose(one, two)
    assert np.abs(np.diff(one[:, :-1], axis=0)).max() < 0.05
