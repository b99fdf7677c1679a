"""What video and text-to-motion tools write becomes upright takes, and repaired parameters are written back."""

import json
import pickle
import shutil
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import bpy
import numpy as np
import pytest
from node_files import gltf_poses
from smpl.make_fixtures import numbers
from takes import matrices, walk, world

from bonesetter import BonesetterError, scene
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.formats.smpl.body_model import BodyModel
from bonesetter.formats.smpl.file import SmplFile
from bonesetter.formats.smpl.skeletons import BODY, HUMAN_36M, SMPL, SMPL_X, adult
from bonesetter.formats.smpl.tracks import Overrides
from bonesetter.motion import Pose
from bonesetter.motion import quaternions as quat

FIXTURES = Path(__file__).with_name("smpl")
TO_Z_UP, TO_CAMERA = quat.exp(np.array([np.pi / 2, 0, 0])), quat.exp(np.array([np.pi, 0, 0]))
PELVIS, X_PELVIS = np.array([0, -0.23, 0]), np.array([0, -0.35, 0])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("none.json").write_text("[]")


@cache
def walking(names=SMPL):
    """The bundled walk on a T-pose: local rotations (60, joints, 4), and the pelvis's positions."""
    take, rotations = walk().part(slice(60)), quat.identity(60, len(names))
    source = dict(zip(take.skeleton.names, take.local.rotations.swapaxes(0, 1)))
    rotations[:, 0], rotations[:, 3 if "spine1" in names else 7] = source["Hips"], source["Spine"]
    for side, letter, sign in (("left", "L", -1), ("right", "R", 1)):
        lowered = quat.exp(np.array([0, 0, sign * np.pi / 2]))
        own = {"hip": source[f"Thigh.{letter}"], "knee": source[f"Shin.{letter}"], "ankle": source[f"Foot.{letter}"]}
        own["shoulder"] = quat.multiply(source[f"UpperArm.{letter}"], lowered)
        own["elbow"] = quat.multiply(quat.relative(lowered, source[f"Forearm.{letter}"]), lowered)
        for joint, turns in own.items():
            rotations[:, names.index(f"{side}_{joint}")] = turns
    return rotations, take.local.positions[:, 0]


def truth(names=SMPL):
    """World rotation matrices and positions."""
    (rotations, root), (parents, offsets) = walking(names), adult(names)
    positions = np.tile(offsets, (60, 1, 1))
    positions[:, 0] = root
    return world(parents, Pose(rotations, positions))


def parameters(turn=quat.IDENTITY, pelvis=PELVIS):
    rotations, root = walking()
    rotations = np.concatenate([quat.multiply(turn, rotations[:, :1]), rotations[:, 1:]], 1)
    return quat.log(rotations).reshape(60, 72), quat.rotate(turn, root) - pelvis


def dump(name, tree):
    Path(name).write_bytes(pickle.dumps(tree))
    return name


def amass():
    poses, trans = parameters(TO_Z_UP)
    poses = np.c_[poses[:, :66], np.full((60, 90), 0.1)]
    extras = {"marker_data": np.ones((60, 5, 3)), "labels": np.array([{"a": 1}]), "gender": b"male"}
    np.savez("a.npz", poses=poses, trans=trans, betas=np.zeros(16), mocap_framerate=30.0, **extras)
    return "a.npz"


def wham(rows=slice(None)):
    (poses, trans), (seen, near) = parameters(), parameters(TO_CAMERA)
    track = {"pose": seen, "trans": near, "pose_world": poses, "trans_world": trans, "frame_ids": np.arange(60)}
    return dump("a.pkl", {0: {key: values[rows] for key, values in track.items()}, 4: track})


def wham_api():
    poses, trans = parameters()
    turns = matrices(quat.exp(poses.reshape(60, 24, 3)))
    return dump("a.pkl", {0: {"poses_body": turns[:, 1:], "poses_root_world": turns[:, :1], "trans_world": trans}})


def edge():
    poses, trans = parameters(TO_Z_UP)
    return dump("a.pkl", {"smpl_poses": poses, "smpl_trans": trans, "full_pose": np.ones((60, 24, 3))})


def smpl_x():
    poses, trans = parameters(pelvis=X_PELVIS)
    hands = dict.fromkeys(("left_hand_pose", "right_hand_pose"), np.full((60, 45), 0.1))
    return dump(
        "a.pkl", {"global_orient": poses[:, :3], "body_pose": poses[:, 3:66], "transl": trans, "betas": []} | hands
    )


def gvhmr_in_camera():
    poses, trans = parameters(TO_CAMERA, X_PELVIS)
    return dump(
        "a.pt", {"smpl_params_incam": {"global_orient": poses[:, :3], "body_pose": poses[:, 3:66], "transl": trans}}
    )


def aist():
    poses, trans = parameters()
    return dump("a.pkl", {"smpl_poses": poses, "smpl_trans": 93 * trans, "smpl_scaling": np.array([93.0])})


def tram():
    poses, trans = parameters(TO_CAMERA)
    turns = matrices(quat.exp(poses.reshape(60, 24, 3)))
    np.save("a.npy", {"pred_rotmat": turns, "pred_trans": trans[:, None], "frame": np.arange(60)})
    return "a.npy"


def easymocap():
    poses, places = parameters(TO_Z_UP, 0)
    Path("smpl").mkdir()
    for frame, (pose, place) in enumerate(zip(poses, places)):
        moved = place - quat.rotate(quat.exp(pose[:3]), PELVIS)
        person = {"id": 0, "Rh": [list(pose[:3])], "Th": [list(moved)], "poses": [[0, 0, 0, *pose[3:]]]}
        Path(f"smpl/{frame:06}.json").write_text(json.dumps([person]))
    return "smpl/000007.json"


def mdm():
    motion = np.repeat(truth()[1][None, :, :22].transpose(0, 2, 3, 1), 2, 0)
    np.save("a.npy", {"motion": motion, "lengths": np.array([60, 41]), "text": ["walks", "stops"]})
    return "a.npy"


LAYOUTS = [amass, wham, wham_api, edge, smpl_x, gvhmr_in_camera, aist, tram, easymocap]


def heads(take, names=BODY):
    return take.world().positions[:, [take.skeleton.names.index(name) for name in names]]


@pytest.mark.parametrize("make", LAYOUTS)
def test_each_layout_is_the_same_upright_walk_and_takes_a_change(make):
    file = SmplFile.read(Path(make()))
    track = file.tracks[0]
    assert np.allclose(heads(track.take), truth()[1][:, :22], atol=1e-6)
    assert track.take.rate == (60 if make is aist else 30)
    assert any("no frame rate" in warning for warning in file.warnings) == (make is not amass)
    assert ("left_thumb3" in track.take.skeleton.names) == (make in (amass, smpl_x))

    changed = track.take.patched([])
    changed.local.rotations[10:20, [0, 4]] = quat.exp(np.array([0.3, 0.2, 0.1]))
    changed.local.positions[15:25, 0] += 0.1
    file.write(Path("b.npz"), {track: changed})
    again = SmplFile.read(Path("b.npz"))
    assert np.allclose(heads(again.tracks[0].take), heads(changed), atol=1e-6)
    assert again.arrays.keys() == file.arrays.keys()
    for key, old in file.arrays.items():
        assert (again.arrays[key].shape, again.arrays[key].dtype) == (old.shape, old.dtype)
        rows = np.r_[:10, 25:60] if old.shape[:1] == (60,) else ...
        assert np.array_equal(again.arrays[key][rows], old[rows])


def test_people_along_the_first_axis_are_takes_and_are_written_back_so():
    poses, trans = parameters(pelvis=X_PELVIS)
    crowd = {"global_orient": [poses[:, :3]] * 2, "body_pose": [poses[:, 3:66]] * 2, "transl": [trans, trans + 1]}
    file = SmplFile.read(Path(dump("a.pt", {"smpl_params_global": crowd, "K_fullimg": np.ones((60, 3, 3))})))
    assert [track.name for track in file.tracks] == ["Person_0", "Person_1"]
    second = file.tracks[1]
    assert np.allclose(heads(second.take), truth()[1][:, :22] + 1, atol=1e-6)

    changed = second.take.patched([])
    changed.local.positions[:, 0] += 1
    file.write(Path("b.npz"), {second: changed})
    written = np.load("b.npz")
    assert {key: written[key].shape for key in written} == {key: array.shape for key, array in file.arrays.items()}
    assert np.allclose(written["smpl_params_global/transl"], [trans, trans + 2])
    file.write(Path("c.npz"), {second: changed.part(slice(40))})
    assert [len(track.take) for track in SmplFile.read(Path("c.npz")).tracks] == [60, 40]


@pytest.mark.parametrize("batch", [(), (1,)])
def test_a_dictionary_for_each_frame_is_one_take_for_each_person(batch):
    poses, trans = parameters(pelvis=X_PELVIS)

    def frame(row, shift=0):
        parts = {"global_orient": poses[row, :3], "body_pose": poses[row, 3:66], "transl": trans[row] + shift}
        return {key: values.reshape(*batch, -1) for key, values in parts.items()}

    file = SmplFile.read(Path(dump("a.pkl", [frame(row) for row in range(60)])))
    [person] = file.tracks
    assert np.allclose(heads(person.take), truth()[1][:, :22], atol=1e-6)
    assert "taken to be frames" in file.warnings[0]

    crowd = {row: [frame(row), frame(row, 1)] for row in range(60) if row != 30}
    file = SmplFile.read(Path(dump("b.pkl", {"results": crowd, "fps": 25})))
    file.write(Path("b.npz"), {})
    for _, second in (file.tracks, SmplFile.read(Path("b.npz")).tracks):
        assert (second.take.rate, np.isnan(second.take.local.positions[30, 0, 0])) == (25, True)
        assert np.allclose(heads(second.take)[31:], truth()[1][31:, :22] + 1, atol=1e-6)


def test_files_from_pytorch_and_joblib_are_takes():
    poses, trans = numbers()
    [player] = SmplFile.read(FIXTURES / "gvhmr.pt").tracks
    assert np.allclose(player.take.local.positions[:, 0], trans + X_PELVIS)
    [seen] = SmplFile.read(FIXTURES / "tram.npy", Overrides(up="+Y")).tracks
    assert seen.take.frames.tolist() == [4, 5, 6, 7, 8, 9]
    assert np.allclose(quat.log(seen.take.local.rotations[[0, 1, 2, 5]]).reshape(4, 72), poses, atol=1e-5)
    assert np.isnan(seen.take.local.rotations[3:5]).all()


def test_a_borrowed_layout_is_stood_up_and_one_who_lies_down_is_not():
    poses, trans = parameters()
    np.savez("a.npz", poses=poses, trans=trans)
    file = SmplFile.read(Path("a.npz"))
    assert "stands along +Y" in file.warnings[-1]
    assert np.allclose(heads(file.tracks[0].take), truth()[1][:, :22])
    lying = SmplFile.read(Path(dump("a.pkl", {"pose_world": parameters(TO_Z_UP)[0], "trans_world": trans})))
    assert np.ptp(heads(lying.tracks[0].take)[0, :, 1]) < 0.9


@pytest.mark.parametrize("names", [BODY, HUMAN_36M])
def test_joint_positions_get_the_twists_that_made_them(names):
    turns, points = truth(names)
    np.save("a.npy", 1000 * quat.rotate(TO_Z_UP, points))
    file = SmplFile.read(Path("a.npy"))
    take = file.tracks[0].take
    assert "millimetres" in file.warnings[-1]
    assert np.allclose(heads(take, names), points, atol=1e-6)
    assert np.allclose(take.skeleton.rest.positions[1:], adult(names)[1][1:], atol=1e-6)
    limbs = [joint for joint, name in enumerate(names) if name.endswith(("hip", "knee", "shoulder", "elbow"))]
    assert np.degrees(quat.angle(take.world().rotations, quat.from_matrix(turns))[:, limbs]).max() < 12


def test_a_foot_with_no_toe_point_lies_flat_under_a_steep_shin():
    np.save("a.npy", truth(HUMAN_36M)[1])
    take = SmplFile.read(Path("a.npy")).tracks[0].take
    shin, foot = matrices(take.world().rotations[:, [5, 6]])[..., 1, 1].T
    assert shin[shin > 0.85].min() < 0.95
    assert np.allclose(foot[shin > 0.85], 1)


def test_other_points_are_no_skeleton():
    np.save("a.npy", truth(HUMAN_36M)[1][:, ::-1])
    with pytest.raises(BonesetterError, match="are not Human3"):
        SmplFile.read(Path("a.npy"))


def test_the_users_model_gives_exact_joints():
    random = np.random.default_rng(0)
    vertices, shapes, regressor = random.normal(size=(70, 3)), random.normal(size=(70, 3, 20)), random.random((55, 70))
    np.savez("model.npz", v_template=vertices, shapedirs=shapes, J_regressor=regressor)
    betas = random.normal(size=10)
    np.savez("a.npz", poses=np.zeros((2, 165)), trans=np.ones((2, 3)), betas=betas)
    [track] = SmplFile.read(Path("a.npz"), Overrides(up="+Y", model=BodyModel.read(Path("model.npz")))).tracks
    assert np.allclose(heads(track.take, SMPL_X), regressor @ (vertices + shapes[..., :10] @ betas) + 1)
    with pytest.raises(BonesetterError, match="not an SMPL body model"):
        BodyModel.read(Path("a.npz"))


def test_a_data_set_is_cleaned_with_all_else_kept(run):
    arrays = dict(np.load(amass(), allow_pickle=True))
    good = arrays["poses"].copy()
    arrays["poses"][30, 12:15] += 1.2
    Path("in").mkdir()
    np.savez_compressed("in/a.npz", **arrays)
    dump("in/settings.pkl", {"size": 3})
    Path("in/report.json").write_text("{}")
    status, table, errors = run("find", "in")
    assert (status, "left_knee" in table, "Leaving out in/settings.pkl" in errors) == (1, True, True)
    assert run("repair", "in", "-o", "out")[0] == 0
    before, after = zipfile.ZipFile("in/a.npz"), zipfile.ZipFile("out/a.npz")
    assert [name for name in before.namelist() if before.read(name) != after.read(name)] == ["poses.npy"]
    poses = np.load("out/a.npz")["poses"]
    assert np.abs(poses - good).max() < 0.1
    assert np.array_equal(poses[np.r_[:25, 36:60]], good[np.r_[:25, 36:60]])


def test_skipped_frames_are_filled_and_each_person_arrives(run):
    source = wham(np.r_[:30, 34:60])
    status, _, errors = run("repair", source, "-o", "out", "--rate", 30)
    assert (status, "4 frames that the tracker skipped" in errors, "no frame rate" in errors) == (0, True, False)
    arrays = np.load("out/a.npz")
    assert arrays["0/frame_ids"].tolist() == list(range(60))
    assert np.allclose(arrays["0/trans_world"], arrays["4/trans_world"], atol=0.02)
    assert "and not Person_4: --armature" in run("repair", source, "-o", "a.bvh")[2]
    assert run("repair", source, "-o", "a.glb", "--armature", "Person_4")[0] == 0
    assert np.allclose(gltf_poses("a.glb", BODY, np.arange(60) / 30)[..., 3], truth()[1][:, :22], atol=1e-3)


def test_a_folder_is_converted_and_points_stay_points(run):
    Path("in").mkdir()
    easymocap()
    shutil.move("smpl", "in")
    shutil.move(mdm(), "in/text.npy")
    np.save("in/joints.npy", truth(HUMAN_36M)[1])
    assert run("repair", "in", "-o", "out", "--format", "bvh")[0] == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["joints.bvh", "smpl.bvh", "text.bvh"]
    assert run("repair", "in/smpl", "-o", "a.bvh", "--faults", "none.json")[0] == 0
    assert np.allclose(heads(Bvh.read(Path("a.bvh")).take()), truth()[1][:, :22], atol=1e-4)
    assert run("repair", "in", "-o", "same")[0] == 0
    assert sorted(path.name for path in Path("same").iterdir()) == ["joints.npy", "smpl.npz", "text.npz"]


def test_repaired_joints_are_written_back():
    file = SmplFile.read(Path(mdm()))
    assert [(track.name, len(track.take), track.take.rate) for track in file.tracks] == [
        ("Sample_0", 60, 20),
        ("Sample_1", 41, 20),
    ]
    changed = file.tracks[1].take.patched([])
    changed.local.rotations[5:9, 4] = quat.exp(np.array([1.0, 0, 0]))
    file.write(Path("b.npz"), {file.tracks[1]: changed})
    motion = np.load("b.npz")["motion"]
    assert np.allclose(motion[1, ..., :41].transpose(2, 0, 1), heads(changed), atol=1e-6)
    assert np.array_equal(motion[0], file.arrays["motion"][0])


def test_the_import_adds_each_person_upright_with_gaps_listed(blender):
    assert bpy.ops.bonesetter.import_take(filepath=str(Path(wham(np.r_[:30, 34:60])).absolute()), rate=25) == {
        "FINISHED"
    }
    first, second = bpy.data.objects["Person_0"], bpy.data.objects["Person_4"]
    assert [len(each.bonesetter.faults) for each in (first, second)] == [1, 0]
    assert (bpy.context.scene.render.fps, bpy.context.scene.frame_end) == (25, 60)
    shown = np.array([second.pose.bones[name].head for name in BODY])
    assert np.allclose(shown, quat.rotate(TO_Z_UP, truth()[1][0, :22]), atol=1e-4)


def test_the_shared_files(run, shared):
    cases = {"second/gvhmr-tennis.pt": (312, 22), "second/mdm-results.npy": (196, 22)}
    cases |= {"second/human36m-17-joints.npy": (900, 17), "points/smpl-parameters.npz": (30, 24)}
    for name, size in cases.items():
        assert run("repair", shared / "cases" / name, "-o", "a.bvh", "--faults", "none.json")[0] == 0
        take = Bvh.read(Path("a.bvh")).take()
        assert (len(take), len(take.skeleton)) == size
        assert np.median(np.diff(heads(take, ["left_ankle", "head"])[..., 1])) > 1.1


def test_a_take_of_another_length_and_rate_drops_what_no_longer_matches():
    file = SmplFile.read(Path(amass()))
    shorter = replace(file.tracks[0].take.part(slice(10, 50, 2)), rate=15)
    assert "marker_data" in file.write(Path("b.npz"), {file.tracks[0]: shorter})[0]
    again = SmplFile.read(Path("b.npz"))
    assert (again.tracks[0].take.rate, file.arrays.keys() - again.arrays.keys()) == (15, {"marker_data"})
    assert np.allclose(heads(again.tracks[0].take), heads(shorter))


def test_the_import_scales_a_bvh_to_metres(blender):
    from_take(walk().part(slice(5)).transformed(quat.IDENTITY, 100)).write(Path("a.bvh"))
    [armature], [warning] = scene.import_take("a.bvh")
    assert "centimetres" in warning
    assert armature.pose.bones["Hips"].head.z == pytest.approx(walk().local.positions[0, 0, 1], abs=1e-4)


def test_up_sets_the_axis_of_the_parameters(run):
    status, _, errors = run("repair", aist(), "-o", "b.npz", "--up", "z", "--faults", "none.json", "--rate", 30)
    assert (status, "warning" in errors) == (0, False), errors
    [track] = SmplFile.read(Path("b.npz"), Overrides(up="+Z")).tracks
    assert np.allclose(heads(track.take), truth()[1][:, :22], atol=1e-6)


def test_a_file_that_is_left_out_is_not_overwritten(run):
    wham()
    np.savez("a.npz", calibration=np.eye(4))
    status, _, errors = run("repair", ".", "-o", ".")
    assert (status, "--overwrite-input" in errors) == (2, True)
    assert list(np.load("a.npz")) == ["calibration"]


def test_no_frame_of_easymocap_is_overwritten(run):
    easymocap()
    before = Path("smpl/000005.json").read_bytes()
    assert run("find", "smpl", "--report", "smpl/000005.json")[0] == 2
    assert Path("smpl/000005.json").read_bytes() == before


@pytest.mark.parametrize("flags", [("--resample", 60), ("--up", "z")])
def test_one_person_cannot_change_the_rate_or_the_axis_of_all(run, flags):
    command = "repair", wham(), "-o", "b.npz", "--faults", "none.json"
    status, _, errors = run(*command, "--armature", "Person_0", *flags)
    assert (status, "Person_4 would keep the old one" in errors, Path("b.npz").exists()) == (2, True, False)
    assert run(*command, *flags)[0] == 0
    assert run(*command, "--armature", "Person_0", "--up", "y")[0] == 0


@pytest.mark.parametrize("make", [wham, tram, mdm])
def test_a_new_up_axis_is_recorded_and_obeyed(run, make):
    source = make()
    for axis in "zy":
        assert run("repair", source, "-o", f"{axis}.npz", "--up", axis, "--faults", "none.json")[0] == 0
        source = f"{axis}.npz"
        assert np.allclose(heads(SmplFile.read(Path(source)).tracks[0].take), truth()[1][:, :22], atol=1e-3)


def test_action_chooses_a_person(run):
    from_take(walk(1.0)).write(Path("body.bvh"))
    assert "--armature chooses" in run("retarget", wham(slice(40)), "--onto", "body.bvh", "-o", "a.bvh")[2]
    assert "put 60 frames" in run("retarget", "a.pkl", "--onto", "body.bvh", "-o", "a.bvh", "--action", "Person_4")[2]
    assert "of which Person_0 is joined" in run("join", "a.pkl", "a.pkl", "-o", "a.bvh")[2]
    assert run("join", "a.pkl", "a.pkl", "-o", "a.bvh", "--action", "Person_0", "Person_4", "--gap", 0.2)[0] == 0
    assert len(Bvh.read(Path("a.bvh")).take()) == 40 + 6 + 60


def test_a_folder_is_retargeted_with_its_arrays_and_frames(run):
    from_take(walk(1.0)).write(Path("body.bvh"))
    mdm(), easymocap()
    np.save("lens.npy", np.eye(4))
    status, _, errors = run("retarget", ".", "--onto", "body.bvh", "-o", "out")
    assert (status, "Leaving out lens.npy" in errors) == (0, True), errors
    assert sorted(file.name for file in Path("out").glob("*.bvh")) == ["a.bvh", "smpl.bvh"]
    assert run("retarget", "smpl", "--onto", "body.bvh", "-o", "one.bvh")[0] == 0
