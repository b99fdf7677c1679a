"""The retarget command, on each kind of character file."""

import json

import bpy
import numpy as np
import pytest
from characters import heads, person
from node_files import ascii_fbx, fbx_poses, glb, gltf_poses
from rigs import build, shown
from takes import damage, walk

from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.formats.fbx.file import Fbx
from bonesetter.formats.gltf.file import Gltf
from bonesetter.formats.nodes.character import RestingCharacter
from bonesetter.formats.nodes.tree import characters
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm
from bonesetter.retarget import retarget
from bonesetter.retarget.shape import at_rest

NAMES = ["Hips", "Hand.L", "Foot.R"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    from_take(walk(1.0)).write(tmp_path / "walk.bvh")
    from_take(at_rest(person(extras=["root", "toes"]))).write(tmp_path / "ape.bvh")
    return tmp_path


def expected(skeleton):
    return np.stack(heads(retarget(walk(1.0), skeleton).take, *NAMES), 1)


def test_a_bvh_character_keeps_its_header_and_the_report_has_the_map(run, folder):
    assert run("retarget", "walk.bvh", "--onto", "ape.bvh", "-o", "out.bvh", "--report", "report.json")[0] == 0
    assert len({(folder / name).read_text().partition("MOTION")[0] for name in ("ape.bvh", "out.bvh")}) == 1
    result = Bvh.read(folder / "out.bvh").take()
    assert np.allclose(np.stack(heads(result, *NAMES), 1), expected(result.skeleton), atol=1e-3)
    (entry,) = json.loads((folder / "report.json").read_text())["takes"]
    assert entry["status"] == "retargeted"
    assert {"part": "chest", "source": "Chest", "target": "Spine2"} in entry["map"]
    run("retarget", "walk.bvh", "--onto", "ape.bvh", "-o", "out.bvh", "--report", "report.json", "--skip-existing")
    assert json.loads((folder / "report.json").read_text())["takes"] == [entry]


def test_a_folder_goes_on_past_a_take_that_does_not_fit(run, folder):
    (folder / "prop.bvh").write_text(
        "HIERARCHY\nROOT a\n{\nOFFSET 0 0 0\nCHANNELS 1 Xrotation\n}\nMOTION\nFrames: 1\nFrame Time: 0.1\n0\n"
    )
    status, _, errors = run("retarget", ".", "--onto", "ape.bvh", "-o", "out")
    assert status == 2
    assert "prop.bvh: The take has no legs and no arms" in errors
    assert [file.name for file in (folder / "out").glob("*.bvh")] == ["walk.bvh"]


def test_the_character_is_not_overwritten(run, folder):
    status, _, errors = run("retarget", "walk.bvh", "--onto", "ape.bvh", "-o", "ape.bvh")
    assert status == 2
    assert "--overwrite-input" in errors


def test_an_edited_map_is_used(run, folder):
    run("retarget", "walk.bvh", "--onto", "ape.bvh", "-o", "a.bvh", "--save-map", "map.json")
    data = json.loads((folder / "map.json").read_text())
    data["bones"] = [row for row in data["bones"] if row["part"] != "head"]
    (folder / "map.json").write_text(json.dumps(data))
    assert run("retarget", "walk.bvh", "--onto", "ape.bvh", "-o", "b.bvh", "--map", "map.json")[0] == 0
    takes = [Bvh.read(folder / name).take() for name in ("a.bvh", "b.bvh")]
    moved, still = (np.ptp(take.local.rotations[:, take.skeleton.names.index("Head")], axis=0).max() for take in takes)
    assert moved > 1e-3 > still


def test_the_take_is_repaired_first_if_asked(run, folder):
    from_take(damage(walk(4.0), "pop", slice(50, 62))[0]).write(folder / "popped.bvh")
    truth = retarget(walk(4.0), Bvh.read(folder / "ape.bvh").take()).take.world().positions
    errors = []
    for flags in ([], ["--repair"]):
        assert run("retarget", "popped.bvh", "--onto", "ape.bvh", "-o", "out.bvh", *flags)[0] == 0
        errors.append(norm(Bvh.read(folder / "out.bvh").take().world().positions - truth).max())
    assert errors[1] < errors[0] / 3


@pytest.mark.parametrize(
    ("name", "make", "read", "play"), [("a.fbx", ascii_fbx, Fbx, fbx_poses), ("a.glb", glb, Gltf, gltf_poses)]
)
def test_fbx_and_gltf_gain_one_take(run, folder, name, make, read, play):
    data = make({"Old": walk(0.5, seed=2)})
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    assert run("retarget", "walk.bvh", "--onto", name, "-o", "out")[0] == 0
    output = (folder / "out" / name).with_stem("walk")
    assert [clip.name for clip in read.read(output).clips] == ["Old", "walk"]
    times = np.arange(30) / 30
    assert np.array_equal(play(output, NAMES, times, 0), play(folder / name, NAMES, times, 0))
    file = read.read(folder / name)
    skeleton = RestingCharacter(file, characters(file.nodes, file.clips)[0]).skeleton
    assert np.allclose(play(output, NAMES, times, 1)[..., 3], expected(skeleton), atol=1e-3 / file.upright[1])


@pytest.mark.parametrize("version", [0, 1])
def test_a_vrm_is_matched_as_its_humanoid_says(run, folder, version):
    parts = {
        "UpperLeg": "Thigh",
        "LowerLeg": "Shin",
        "Foot": "Foot",
        "UpperArm": "UpperArm",
        "LowerArm": "Forearm",
        "Hand": "Hand",
    }

    def edit(document):
        nodes = {node.get("name"): index for index, node in enumerate(document["nodes"])}
        # The sides are declared the wrong way round, which no look at the shape would find.
        bones = {
            side + part: {"node": nodes[f"{name}.{letter}"]}
            for side, letter in (("left", "R"), ("right", "L"))
            for part, name in parts.items()
        }
        listed = bones if version else [{"bone": bone} | entry for bone, entry in bones.items()]
        document["extensions"] = {"VRMC_vrm" if version else "VRM": {"humanoid": {"humanBones": listed}}}

    (folder / "a.vrm").write_bytes(glb({"Old": walk(0.5)}, edit=edit))
    assert run("retarget", "walk.bvh", "--onto", "a.vrm", "-o", "b.vrm", "--save-map", "map.json")[0] == 0
    rows = json.loads((folder / "map.json").read_text())["bones"]
    assert {"part": "left hand", "source": "Hand.L", "target": "Hand.R"} in rows
    before, after = (Gltf.read(folder / name).json for name in ("a.vrm", "b.vrm"))
    assert after["extensions"] == before["extensions"]
    assert len(after["animations"]) == 2


def skinned(skeleton=None):
    """A character with a ring of vertices around its spine."""
    armature = build(at_rest(skeleton or person()), "Ape")
    armature.animation_data_clear()
    armature.scale = (2, 2, 2)
    bpy.ops.mesh.primitive_cylinder_add(radius=0.3, depth=0.1, location=(0, 0, 1.0))
    bpy.ops.object.transform_apply()
    mesh = bpy.context.object
    mesh.parent, mesh.modifiers.new("Skin", "ARMATURE").object = armature, armature
    mesh.vertex_groups.new(name="Spine0").add(range(len(mesh.data.vertices)), 1, "REPLACE")
    return armature


@pytest.mark.parametrize("name", ["a.fbx", "a.glb"])
def test_a_skinned_character_with_no_take_comes_back_with_its_mesh(run, folder, name):
    skinned()
    read = Fbx.read if name == "a.fbx" else Gltf.read
    (bpy.ops.export_scene.fbx if name == "a.fbx" else bpy.ops.export_scene.gltf)(filepath=str(folder / name))
    assert run("retarget", "walk.bvh", "--onto", name, "-o", "out" + name)[0] == 0
    file = read(folder / ("out" + name))
    assert (file.contents()["mesh"], file.contents()["take"]) == (1, 1)
    resting = RestingCharacter(file, characters(file.nodes, file.clips)[0])
    (points,) = resting.skin().values()
    assert np.allclose(norm(points - points.mean(0)) * file.upright[1], 2 * np.hypot(0.3, 0.05), atol=0.01)


def test_a_gltf_whose_limbs_have_no_parents_is_one_character(run, folder):
    armature = skinned(person(extras=["collars", "fingers"]))
    bpy.context.view_layer.objects.active = armature
    mesh = bpy.data.objects["Cylinder"]
    bones = armature.data.bones
    mesh.data = bpy.data.meshes.new("Points")
    points = [bone.head_local.lerp(bone.tail_local, share) for bone in bones for share in (0.3, 0.5, 0.7)]
    mesh.data.from_pydata(points, [], np.arange(len(points)).reshape(-1, 3).tolist())
    for index, bone in enumerate(bones):
        mesh.vertex_groups.new(name=bone.name).add(range(3 * index, 3 * index + 3), 1, "REPLACE")
    bpy.ops.object.mode_set(mode="EDIT")
    for name in ("Thigh.L", "Thigh.R", "UpperArm.L", "UpperArm.R"):
        armature.data.edit_bones[name].parent = None
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.export_scene.gltf(filepath=str(folder / "pieces.glb"))
    assert run("retarget", "walk.bvh", "--onto", "pieces.glb", "-o", "out.glb", "--save-map", "map.json")[0] == 0
    rows = json.loads((folder / "map.json").read_text())["bones"]
    assert {"part": "left hand", "source": "Hand.L", "target": "Hand.L"} in rows


def test_a_blend_file_gains_an_action(run, folder):
    skinned()
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "a.blend"))
    assert run("retarget", "walk.bvh", "--onto", "a.blend", "-o", "b.blend")[0] == 0
    bpy.ops.wm.open_mainfile(filepath=str(folder / "b.blend"))
    armature = bpy.data.objects["Ape"]
    assert armature.animation_data.action.name == "walk"
    assert np.allclose(shown(armature, [1], NAMES)[0, :, 2, 3], 2 * expected(person())[0, :, 1], atol=0.1)


def test_the_sources_unit_is_not_the_characters(run, folder):
    from_take(walk(1.0).transformed(quat.IDENTITY, 100)).write(folder / "cm.bvh")
    assert run("retarget", "cm.bvh", "--unit", "cm", "--onto", "walk.bvh", "-o", "a.glb")[0] == 0
    errors = run("retarget", "walk.bvh", "--unit", "m", "--onto", "cm.bvh", "-o", "b.glb")[2]
    assert ("cm.bvh: " in errors, "centimetres" in errors, "--unit" in errors) == (True, True, False)
    for name in ("a.glb", "b.glb"):
        assert 0.7 < gltf_poses(folder / name, ["Hips"], np.zeros(1))[0, 0, 1, 3] < 1.2


@pytest.mark.parametrize("character", ["ape.bvh", "a.glb", "a.blend"])
def test_up_is_the_axis_of_a_bvh_output(run, folder, character):
    (folder / "a.glb").write_bytes(glb({"Old": walk(0.5)}))
    skinned()
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "a.blend"))
    for axis in "yz":
        assert run("retarget", "walk.bvh", "--onto", character, "-o", "out.bvh", "--up", axis)[0] == 0
        hips, foot = heads(Bvh.read(folder / "out.bvh").take(), "Hips", "Foot.R")
        assert "xyz"[(hips - foot).mean(0).argmax()] == axis
    assert "another up axis" in run("retarget", "walk.bvh", "--onto", "a.glb", "-o", "out.glb", "--up", "z")[2]


def test_the_steps_of_auto_are_said(run, folder):
    from_take(walk(3.0).transformed(quat.exp(np.array([0.2, 0, 0])), 1)).write(folder / "tilted.bvh")
    errors = run("retarget", "tilted.bvh", "--onto", "ape.bvh", "-o", "out.bvh", "--auto", "--report", "r.json")[2]
    (entry,) = json.loads((folder / "r.json").read_text())["takes"]
    assert entry["steps"][0]["reason"].rstrip(".") in errors


@pytest.mark.parametrize("place", ["walk.bvh/map.json", "maps"])
def test_a_map_that_cannot_be_written_leaves_no_output(run, folder, place):
    (folder / "maps").mkdir()
    status, _, errors = run("retarget", "walk.bvh", "--onto", "ape.bvh", "-o", "out.bvh", "--save-map", place)
    assert (status, "cannot write it" in errors, (folder / "out.bvh").exists()) == (2, True, False)
