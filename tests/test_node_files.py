"""FBX and glTF in their own format: what is read is what other readers see, and only repaired curves change."""

import json
import lzma
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import bpy
import node_files as made
import numpy as np
import pytest
from node_files import ascii_fbx, changed_curves, fbx_poses, glb, gltf_poses
from rigs import build
from takes import copy, cut, damage, walk, world

from bonesetter import BonesetterError
from bonesetter.cli.arguments import parser
from bonesetter.cli.tools import ToolRun
from bonesetter.formats.fbx.file import Fbx
from bonesetter.formats.gltf.file import Gltf
from bonesetter.formats.nodes.performance import performances
from bonesetter.motion import quaternions as quat
from bonesetter.motion.take import Patch

TRUTH = cut(walk(), slice(60))
BAD = damage(TRUTH, "pop", slice(30, 42))[0]
NAMES, ARM = list(TRUTH.skeleton.names), ["UpperArm.R", "Forearm.R"]
FAULT = {"bones": ARM, "first": 31, "last": 42}
HEADS = world(TRUTH.skeleton.parents, TRUTH.local)[1]
SECONDS = np.arange(60) / 30
VERSION_6 = """; FBX 6.1.0 project file
FBXHeaderExtension: {\nFBXHeaderVersion: 1003\nFBXVersion: 6100\n}
Objects: {
Model: "Model::Upper", "Limb" {\nTypeFlags: "Skeleton"\n}
Model: "Model::Lower", "Limb" {\nTypeFlags: "Skeleton"
Properties60: {\nProperty: "Lcl Translation", "Lcl Translation", "A+",0,9,0\n}\n}\n}
Connections: {\nConnect: "OO", "Model::Upper", "Model::Scene"\nConnect: "OO", "Model::Lower", "Model::Upper"\n}
Takes: {\nTake: "Wave" {\nModel: "Model::Lower" {\nChannel: "Transform" {\nChannel: "R" {\nChannel: "X" {
KeyVer: 4005\nKeyCount: 30\nKey: KEYS\n}\n}\n}\n}\n}\n}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("faults.json").write_text(json.dumps([FAULT]))


def sparse(name, count):
    return np.arange(count) if name == "Hips" else np.r_[0:count:7, count - 1]


def written(name, takes, **options):
    """A file whose first frame is at time 0."""
    fbx = name.endswith("fbx")
    Path(name).write_bytes(ascii_fbx(takes, **options).encode() if fbx else glb(takes, start=0, **options))
    return (Fbx if fbx else Gltf).read(Path(name))


def poses(name, seconds, names=NAMES, take=0):
    """In metres."""
    if str(name).endswith("fbx"):
        return fbx_poses(name, names, seconds, take) * [1, 1, 1, 0.01]
    return gltf_poses(name, names, seconds, take)


def as_matrices(take, unit):
    turns, heads = world(take.skeleton.parents, take.local)
    order = [take.skeleton.names.index(name) for name in NAMES]
    return np.concatenate([turns, unit * heads[..., None]], -1)[:, order]


KEYINGS = [
    *(("a.fbx", {"flags": flags}) for flags in (made.LINEAR, made.USER, made.AUTO, made.CLAMPED, made.WEIGHTED)),
    ("a.fbx", {"flags": made.CONSTANT}),
    *(("a.glb", {"mode": mode}) for mode in ("LINEAR", "STEP", "CUBICSPLINE")),
    ("a.glb", {"shorts": True}),
]


@pytest.mark.parametrize(
    ("name", "options", "keys"),
    [(*keying, keys) for keying in KEYINGS for keys in ("dense", "sparse")]
    + [("a.fbx", {}, "none"), ("a.glb", {}, "none")],
    ids=str,
)
def test_a_patch_plays_as_given_and_the_rest_as_before(name, options, keys):
    random = np.random.default_rng(0)
    options = options | ({"random": random} if name == "a.fbx" else {})
    options |= {"dense": {}, "sparse": {"kept": sparse}, "none": {"kept": lambda n, c: np.arange(c * (n not in ARM))}}[
        keys
    ]
    file = written(name, {"Take": TRUTH}, **options)
    [performance] = performances(file)
    take, unit = performance.read(), file.upright[1]
    times = np.r_[SECONDS + 1e-7, np.r_[0.5:15, 25.5:59] / 30]  # the frames, then between those outside the patch
    assert np.allclose(as_matrices(take, unit), (before := poses(name, times))[:60], atol=2e-4)

    local, bones = take.local.at(slice(17, 24)).copy(), take.skeleton.indices([*ARM, "Hips"])
    local.rotations[:] = quat.multiply(local.rotations, quat.exp(random.normal(0, 0.3, (len(NAMES), 3))))
    local.positions[:] += 0.1 / unit
    expected = performance.apply([Patch(slice(17, 24), local, bones, bones[:2])])
    file.write(Path(output := "b" + name[1:]))
    assert np.allclose((after := poses(output, times))[:60], as_matrices(expected, unit), atol=3e-4)
    traced = options.get("flags") == made.WEIGHTED and keys == "sparse"  # it meets its former self only on frames
    assert np.allclose(after[60:], before[60:], atol=0.02 if traced else 3e-4)
    if name == "a.glb":
        assert {bone for _, bone, _ in changed_curves(name, output)} == {*ARM, "Hips"}


def test_scales_mirrors_and_moving_carriers_are_read_and_written():
    def carried(document):
        matrix = np.diag([-0.5, 0.5, 0.5, 1])[[1, 2, 0, 3]].ravel().tolist()
        count = len(document["nodes"])
        document["nodes"] += [{"children": [0], "scale": [3, 3, 3]}, {"children": [count], "matrix": matrix}]
        document["nodes"][NAMES.index("Chest")]["scale"] = [1, 1.3, -0.8]
        document["skins"] = [{"joints": list(range(count))}]
        document["animations"][0]["channels"].append({"sampler": 0, "target": {"node": count, "path": "rotation"}})

    [performance] = performances(file := written("a.glb", {"Take": TRUTH}, edit=carried))
    take = performance.read()
    assert np.allclose(as_matrices(take, 1)[..., 3], poses("a.glb", SECONDS)[..., 3], atol=1e-5)
    local, bones = take.local.at(slice(9)).copy(), take.skeleton.indices(["Hips", "Hand.R"])
    local.positions[:] += 0.2
    expected = performance.apply([Patch(slice(0, 9), local, [], bones)])
    file.write(Path("b.glb"))
    assert np.allclose(as_matrices(expected, 1)[..., 3], poses("b.glb", SECONDS)[..., 3], atol=1e-5)


@pytest.mark.parametrize(
    ("rate", "start", "jitter", "step"),
    [(30, 1, 0, 1), (30 / 1.001, 1, 0, 1), (120, 0, 0, 1), (30, 1_512_000, 0, 1), (30, 1, 0.12, 1), (24, 0, 0, 12)],
)
def test_a_gltf_is_read_at_its_own_rate(rate, start, jitter, step):
    take = replace(walk(), rate=rate)
    late = start + np.random.default_rng(0).uniform(-jitter, jitter, 300)[::step]
    [performance] = performances(Gltf(glb({"Take": take}, start=late, kept=lambda _, count: np.arange(0, count, step))))
    read = performance.read()
    assert read.rate == pytest.approx(rate, 1e-3 if jitter else 1e-9)
    assert np.allclose(read.frames, start + np.arange(301 - step), rtol=0, atol=3 * jitter)
    assert np.allclose(as_matrices(read, 1)[::step], as_matrices(take, 1)[::step], atol=1e-5)


@pytest.mark.parametrize("name", ["a.fbx", "a.glb"])
def test_lost_keys_and_values_are_faults_and_thinned_keys_are_not(run, name):
    holed, knee = copy(TRUTH), NAMES.index("Shin.L")
    holed.local.rotations[10:14, knee] = np.nan
    written(
        name, {"Take": holed}, kept=lambda bone, count: np.r_[0:35, 45:count] if bone == ARM[0] else np.arange(count)
    )
    assert run("repair", name, "-o", "out", "--report", "report.json")[0] == 0
    rows = json.loads(Path("report.json").read_text())["takes"][0]["faults"]
    assert {"Shin.L", ARM[0]} <= {bone for row in rows for bone in row["bones"]}
    assert np.allclose(poses(f"out/{name}", SECONDS)[..., 3], HEADS, atol=0.08)
    random = np.random.default_rng(0)
    thinned = written(
        name, {"Take": TRUTH}, kept=lambda _, count: np.delete(np.arange(count), random.integers(2, 58, 2))
    )
    assert not performances(thinned)[0].read().unkeyed.any()


def test_an_ascii_fbx_at_fourteen_hours_changes_only_in_its_values(run):
    start = 14 * 3600 * 30
    text = ascii_fbx({"Run": BAD, "Walk": BAD}, np.random.default_rng(1), start).replace("\n", "\r\n")
    Path("a.fbx").write_bytes(text.encode())
    Path("faults.json").write_text(json.dumps([FAULT | {"first": start + 31, "last": start + 42, "action": "Walk"}]))
    assert run("repair", "a.fbx", "-o", "b.fbx", "--faults", "faults.json")[0] == 0
    before, after = (
        re.sub(rb"(KeyValueFloat: \*60) {[^}]*}", rb"\1", Path(n).read_bytes()) for n in ("a.fbx", "b.fbx")
    )
    assert before == after
    assert np.allclose(poses("b.fbx", SECONDS + 14 * 3600, take=1)[..., 3], HEADS, atol=3e-3)
    assert np.array_equal(poses("b.fbx", SECONDS + 14 * 3600), poses("a.fbx", SECONDS + 14 * 3600))


def two_characters_with_faces():
    for name, take in (("Anna", BAD), ("Ben", BAD)):
        armature = build(take, name)
        for bone in armature.data.bones:
            bone.name = f"{name}:{bone.name}"
        bpy.ops.mesh.primitive_cube_add()
        mesh = bpy.context.object
        mesh.parent, mesh.modifiers.new("Skin", "ARMATURE").object = armature, armature
        mesh.vertex_groups.new(name=f"{name}:Hips").add(range(8), 1, "REPLACE")
        _, smile = mesh.shape_key_add(), mesh.shape_key_add(name="Smile")
        smile.data[0].co.x += 1
        for frame in (1, 60):
            smile.value = frame / 60
            smile.keyframe_insert("value", frame=frame)


@pytest.mark.parametrize("form", ["fbx", "gltf"])
def test_every_character_is_repaired_and_the_whole_tree_stays(run, form):
    two_characters_with_faces()
    source = Path(f"a.{form}").absolute()
    if form == "fbx":
        options = {
            "bake_anim_use_all_actions": False,
            "bake_anim_use_nla_strips": False,
            "bake_anim_simplify_factor": 0,
        }
        bpy.ops.export_scene.fbx(filepath=str(source), axis_up="Z", axis_forward="Y", **options)
    else:
        bpy.ops.export_scene.gltf(filepath=str(source), export_format="GLTF_SEPARATE")
    Path("none.json").write_text("[]")
    assert run("repair", source, "-o", "same", "--faults", "none.json")[0] == 0
    assert all(path.read_bytes() == Path(path.name).read_bytes() for path in Path("same").iterdir())
    assert "choose one with --armature" in run("repair", source, "-o", "out", "--faults", "faults.json")[2]

    late = form == "fbx"  # Blender's frame 1 is at a thirtieth of a second, which is an FBX's frame 2
    faults = [
        {"bones": [f"{name}:{bone}" for bone in ARM], "first": 31 + late, "last": 42 + late, "armature": name}
        for name in ("Anna", "Ben", "Cleo")
    ]
    Path("faults.json").write_text(json.dumps(faults))
    status, _, errors = run("repair", source, "-o", "out", "--faults", "faults.json", "--report", "report.json")
    assert (status, "not in the file: Cleo" in errors) == (0, True)
    [entry] = json.loads(Path("report.json").read_text())["takes"]
    assert (
        [take["armature"] for take in entry["searched"]]
        == [row["armature"] for row in entry["faults"]]
        == ["Anna", "Ben"]
    )
    changed = changed_curves(source, output := Path("out", source.name))
    assert {bone for _, bone, _ in changed} <= {bone for row in entry["faults"] for bone in row["bones"]}
    for name in ("Anna", "Ben"):
        take = 0 if late else [clip["name"] for clip in made.gltf_tree(output)[0]["animations"]].index(name)
        heads = poses(output, SECONDS + 1 / 30, [f"{name}:{bone}" for bone in NAMES], take)[..., 3]
        assert np.allclose(heads[..., [0, 2, 1]] * [1, 1, -1] if late else heads, HEADS, atol=3e-3)


def test_a_binary_fbx_gains_the_curves_that_a_repair_needs(blender):
    build(TRUTH)
    options = {"bake_anim_use_all_bones": False, "bake_anim_force_startend_keying": False, "add_leaf_bones": False}
    options |= {"bake_anim_use_all_actions": False, "bake_anim_use_nla_strips": False}
    bpy.ops.export_scene.fbx(filepath=str(Path("a.fbx").absolute()), **options)
    [performance] = performances(file := Fbx.read(Path("a.fbx")))
    take = performance.read()
    local, bones = take.local.at(slice(5, 9)).copy(), list(range(len(NAMES)))
    local.rotations[:], local.positions[:] = (
        quat.multiply(local.rotations, quat.exp(np.full(3, 0.2))),
        local.positions + 5,
    )
    expected = performance.apply([Patch(slice(5, 9), local, bones, bones)])
    file.write(Path("b.fbx"))
    assert made.fbx_scene("b.fbx")["curves"] > made.fbx_scene("a.fbx")["curves"]
    assert np.allclose(poses("b.fbx", (take.frames - 1) / 30)[..., 3], as_matrices(expected, 0.01)[..., 3], atol=1e-4)
    assert Path("b.fbx").stat().st_size % 16 == Path("a.fbx").stat().st_size % 16
    assert bpy.ops.import_scene.fbx(filepath=str(Path("b.fbx").absolute())) == {"FINISHED"}


def test_these_formats_need_no_blender_and_takes_that_share_data_part():
    def humanoid(document):
        document["extensions"]["VRMC_vrm_animation"] = {"humanoid": {"humanBones": {"hips": {"node": 0}}}}
        document["extensionsUsed"].append("VRMC_vrm_animation")

    Path("in").mkdir()
    Path("in/a.vrma").write_bytes(glb({"One": BAD, "Two": BAD}, edit=humanoid))
    Path("in/b.fbx").write_text(ascii_fbx({"One": BAD, "Two": BAD}))
    code = "import sys; sys.modules['bpy'] = None; from bonesetter.cli import main; sys.exit(main())"
    words = ["repair", "in", "-o", "out", "--faults", "faults.json", "--action", "Two"]
    subprocess.run([sys.executable, "-c", code, *words], check=True)
    assert {take for take, _, _ in changed_curves("in/a.vrma", "out/a.vrma")} == {"Two"}
    assert np.allclose(poses("out/a.vrma", SECONDS + 1 / 30, take=1)[..., 3], HEADS, atol=3e-3)
    assert np.allclose(poses("out/b.fbx", SECONDS, take=1)[..., 3], HEADS, atol=3e-3)


def test_the_names_that_blender_gave_still_choose_a_take(run):
    Path("a.fbx").write_text(ascii_fbx({"Run": TRUTH, "Walk": BAD}))
    chosen = ["--armature", "Armature", "--action", "Armature|Walk|Base", "--report", "report.json"]
    assert run("find", "a.fbx", *chosen)[0] == 1
    assert json.loads(Path("report.json").read_text())["takes"][0]["searched"] == [
        {"armature": "Hips", "action": "Walk"}
    ]
    assert run("find", "a.fbx", "--report", "page.html")[0] == 1
    assert "Hips, Run; Hips, Walk" in Path("page.html").read_text()
    assert "only 'Run', 'Walk'" in run("find", "a.fbx", "--action", "Skip")[2]


def test_what_a_tool_does_arrives_in_the_file(run):
    take, words = (
        performances(written("a.fbx", {"Take": TRUTH}))[0].read(),
        ["repair", "a.fbx", "-o", "b.fbx", "--cutoff", "2"],
    )
    assert list(ToolRun(take, parser().parse_args(words)).patches())
    Path("none.json").write_text("[]")
    assert "polishing changed" in run(*words, "--faults", "none.json")[2]
    assert np.allclose(poses("b.fbx", SECONDS), as_matrices(take, 0.01), atol=1e-4)


def test_a_prop_or_a_camera_is_no_character():
    def props(document):
        count = len(document["nodes"])
        document["nodes"] += [{"name": "Door"}, {"name": "Sword", "mesh": 0}]
        document["nodes"][NAMES.index("Hand.R")]["children"] = [count + 1]
        document["skins"] = [{"joints": list(range(count))}]
        for node in (count, count + 1):
            document["animations"][0]["channels"].append({"sampler": 0, "target": {"node": node, "path": "rotation"}})

    [performance] = performances(Gltf(glb({"Take": TRUTH}, edit=props)))
    assert sorted(performance.read().skeleton.names) == sorted(NAMES)


def test_side_files_come_along_and_never_replace_an_inputs(run):
    def textured(document):
        document["images"] = [{"uri": "maps/a%20b.png"}, {"uri": "../far.png"}]

    Path("in/maps").mkdir(parents=True)
    Path("in/maps/a b.png").write_text("near")
    Path("far.png").write_text("far")
    Gltf(glb({"Take": BAD}, edit=textured), Path("in/a.glb")).write(Path("in/take.gltf"))
    Path("in/take.gltf").rename("in/raw.gltf")
    before = Path("in/take.bin").read_bytes()
    for output in ("in/take.gltf", "in/take.gltf", "out/deep/raw.gltf", "packed.glb"):
        assert run("repair", "in/raw.gltf", "-o", output, "--faults", "faults.json")[0] == 0
        assert np.allclose(poses(output, SECONDS + 1 / 30)[..., 3], HEADS, atol=3e-3)
    assert Path("in/take.bin").read_bytes() == before
    assert sorted(path.name for path in Path("in").glob("*.bin")) == ["take-2.bin", "take.bin"]
    images = [
        Path("out/deep", each["uri"].replace("%20", " ")) for each in made.gltf_tree("out/deep/raw.gltf")[0]["images"]
    ]
    assert [image.read_text() for image in images] == ["near", "far"]
    assert b"near" in Path("packed.glb").read_bytes()
    assert run("repair", "in/raw.gltf", "-o", "in/raw.gltf", "--faults", "faults.json", "--overwrite-input")[0] == 0
    assert Path("in/take.bin").read_bytes() == Path("in/take-2.bin").read_bytes()


@pytest.mark.parametrize("form", ["ascii", "binary", "glb"])
def test_damaged_files_are_refused_or_read(blender, form):
    short = cut(TRUTH, slice(4))
    if form == "binary":
        build(short)
        bpy.ops.export_scene.fbx(
            filepath=str(Path("a.fbx").absolute()), bake_anim_use_all_actions=False, bake_anim_use_nla_strips=False
        )
    data = {"ascii": ascii_fbx({"A": short}).encode(), "glb": glb({"A": short})}.get(form) or Path("a.fbx").read_bytes()
    random, refused = np.random.default_rng(0), 0
    for _ in range(12):
        broken = bytearray(data[: random.integers(len(data))] if random.random() < 0.2 else data)
        for at in random.integers(30, len(broken), 3):
            broken[at] = random.choice(list(b'0179-",{}\xff'))
        try:
            [each.read() for each in performances((Gltf if form == "glb" else Fbx)(bytes(broken)))]
        except BonesetterError:
            refused += 1
    assert refused


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="this Blender cannot import an FBX of version 6")
def test_an_fbx_of_version_6_goes_through_blender(run):
    keys = ",".join(f"{frame * made.TICKS // 30},{frame},L" for frame in range(30))
    Path("a.fbx").write_text(VERSION_6.replace("KEYS", keys))
    status, _, errors = run("repair", "a.fbx", "-o", "b.fbx")
    assert (status, "older than FBX 7" in errors) == (0, True), errors
    assert made.fbx_scene("b.fbx")["nodes"]["Lower"]["parent"] == "Upper"


@pytest.mark.parametrize("name", ["a.fbx", "a.glb"])
def test_a_pose_of_one_key_comes_back_as_it_was(run, name):
    written(name, {"Pose": TRUTH}, kept=lambda *_: np.arange(1))
    if name == "a.fbx":  # with a picture as the SDK embeds it, over several lines
        video = 'Objects:  {\n\tVideo: 999, "Video::a;{", "Clip" {\nContent: ,\n "AAAA",\n "BB=="\nShading: T\n}\n'
        Path(name).write_text(Path(name).read_text().replace("Objects:  {\n", video))
    status, _, errors = run("repair", name, "-o", "out")
    assert (status, "too short" in errors) == (0, True), errors
    assert Path("out", name).read_bytes() == Path(name).read_bytes()


def test_the_shared_scenes(run, shared):
    scenes = shared / "cases" / "scenes"
    sources = [path for top in (scenes, shared / "takes" / "forms") for path in sorted(top.rglob("*"))]
    entries = {}
    for source in (path for path in sources if path.suffix in (".fbx", ".glb", ".gltf")):
        assert run("repair", source, "-o", "out", "--report", "report.json")[0] == 0
        [entry] = entries[source.name] = json.loads(Path("report.json").read_text())["takes"]
        changed, output = changed_curves(source, Path("out", source.name)), Path("out", source.name)
        assert {bone for _, bone, _ in changed} <= {bone for row in entry["faults"] for bone in row["bones"]}
        assert entry["faults"] or output.read_bytes() == source.read_bytes()
        if scenes in source.parents:
            takes = {take["action"] for take in entry["searched"]} - {"A_clean"}
            assert {take for take, _, _ in changed} == takes, source.name
    for name in ("two-actions.glb", "nodes-no-skin.glb"):
        assert [(row["bones"], row["first"], row["last"]) for row in entries[name][0]["faults"]] == [
            (["LElbow"], 16, 19)
        ]
    Path("a.blend").write_bytes(lzma.decompress((scenes / "keys-in-other-mode.blend.xz").read_bytes()))
    assert "do not play" in run("find", "a.blend")[2]


@pytest.mark.parametrize("given", [None, (121, 165), (130, 132)])
def test_linear_keys_on_fours_move_only_the_frames_that_are_reported(run, given):
    written("a.fbx", {"Take": BAD}, mode=1)  # 30 keys a second, in a file of 120 frames a second
    if given:
        Path("faults.json").write_text(json.dumps([FAULT | {"first": given[0], "last": given[1]}]))
    assert (
        run("repair", "a.fbx", "-o", "b.fbx", "--report", "r.json", *["--faults", "faults.json"] * bool(given))[0] == 0
    )
    [row] = json.loads(Path("r.json").read_text())["takes"][0]["faults"]
    before, after = (poses(name, np.arange(237) / 120) for name in ("a.fbx", "b.fbx"))
    moved = 1 + np.flatnonzero(np.abs(after - before).max((1, 2, 3)) > 1e-5)
    assert (moved[0], moved[-1]) == (row["first"], row["last"]) == (given or (118, 168))
