import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import bpy
import make_take
import numpy as np
import pytest
from rigs import build, keys, shown
from takes import cut, damage, walk

from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.scene.files import loading as files
from bonesetter.scene.files.choosing import choose_armature

FAULT = [{"bones": ["UpperArm.R", "Forearm.R"], "first": 41, "last": 52}]
TRUTH = cut(walk(), slice(100))
BAD = damage(TRUTH, "pop", slice(40, 52))[0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    from_take(BAD).write(Path("in/bad.bvh"))
    from_take(TRUTH).write(Path("in/deep/good.bvh"))
    Path("faults.json").write_text(json.dumps(FAULT))


def heads(path):
    return Bvh.read(Path(path)).take().world().positions


def test_bvh_needs_no_blender_and_keeps_every_other_value():
    code = "import sys; sys.modules['bpy'] = None; from bonesetter.cli import main; sys.exit(main())"
    subprocess.run(
        [sys.executable, "-c", code, "repair", "in/bad.bvh", "-o", "out.bvh", "--faults", "faults.json"], check=True
    )
    assert np.allclose(heads("out.bvh"), heads("in/deep/good.bvh"), atol=2e-3)
    before, after = (Path(name).read_text().splitlines() for name in ("in/bad.bvh", "out.bvh"))
    changed = [index - len(before) + 101 for index, (a, b) in enumerate(zip(before, after, strict=True)) if a != b]
    assert changed == list(range(41, 53))


def test_find_guards_a_pipeline_and_feeds_repair(run):
    assert run("find", "in/deep/good.bvh")[:2] == (0, "")
    status, table, _ = run("find", "in")
    assert status == 1
    assert "41 to 52  pop" in table
    Path("found.json").write_text(run("find", "in", "--json")[1])
    assert run("repair", "in", "-o", "out", "--faults", "found.json")[0] == 0
    assert run("find", "out")[0] == 0
    assert Path("out/deep/good.bvh").read_bytes() == Path("in/deep/good.bvh").read_bytes()


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_batch_goes_on_past_a_bad_file_and_resumes(run, jobs):
    Path("in/a broken.bvh").write_text("HIERARCHY")
    status, _, progress = run("repair", "in", "-o", "in/out", "--jobs", jobs, "--report", "report.json")
    assert (status, "[3/3]" in progress) == (2, True)
    report = json.loads(Path("report.json").read_text())
    assert (report["version"], [take["status"] for take in report["takes"]]) == (1, ["failed", "repaired", "clean"])
    assert report["takes"][1]["faults"][0]["estimate"] > 0
    Path("in/a broken.bvh").unlink()
    Path("in/out/bad.bvh").write_text("kept")
    assert run("repair", "in", "-o", "in/out", "--skip-existing")[0] == 0
    assert Path("in/out/bad.bvh").read_text() == "kept"


def test_the_page_is_self_contained_and_keeps_names_as_text(run):
    Path("<i>.bvh").write_text(Path("in/bad.bvh").read_text().replace("UpperArm.R", "<script>x</script>"))
    assert run("repair", "<i>.bvh", "-o", "out.bvh", "--report", "page.html")[0] == 0
    page = Path("page.html").read_text()
    assert "&lt;script&gt;" in page
    assert not any(text in page for text in ("<script>x", "<i>", "http", "src="))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("repair none.bvh -o out.bvh", "no such file"),
        ("repair faults.json -o out.bvh", "must end in"),
        ("repair in/bad.bvh -o in/bad.bvh", "--overwrite-input"),
        ("repair in -o out.bvh", "need a folder"),
        ("repair in/bad.bvh", "required: -o"),
        ("repair in/bad.bvh -o out.bvh --faults in/bad.bvh", "not valid JSON"),
        ("repair in/bad.bvh -o out.bvh --faults unknown.json", "no bone named 'Tail'"),
        ("repair in/bad.bvh -o out.bvh --sensitivity nan", "from 0.25 to 4"),
        ("repair in/bad.bvh -o faults.json/out.bvh", "cannot write"),
        ("repair empty.blend -o out.bvh", "no armature"),
        *((f"repair broken.{form} -o out.bvh", "cannot read") for form in ("blend", "fbx", "glb")),
    ],
)
def test_bad_input_gets_one_sentence(run, words, message):
    Path("unknown.json").write_text('[{"bones": ["Tail"], "first": 1, "last": 2}]')
    for form in ("blend", "fbx", "glb"):
        Path(f"broken.{form}").write_bytes(b"\x01nonsense" * 9)
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("empty.blend").absolute()), copy=True)
    status, _, errors = run(*words.split())
    assert (status, errors.count("\n"), message in errors) == (2, 1, True), errors
    assert not Path("out.bvh").exists()


def test_a_full_disk_leaves_the_earlier_output(run, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("out.bvh").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    assert run("repair", "in/bad.bvh", "-o", "out.bvh")[0] == 2
    assert Path("out.bvh").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["faults.json", "in", "out.bvh"]


def skin(armature):
    bpy.ops.mesh.primitive_cube_add()
    mesh = bpy.context.object
    mesh.parent, mesh.modifiers.new("Skin", "ARMATURE").object = armature, armature
    for bone in armature.data.bones:
        mesh.vertex_groups.new(name=bone.name).add(range(8), 1, "REPLACE")
    return armature


@pytest.mark.parametrize("other_action", [False, True])
def test_a_blend_keeps_the_rest(run, other_action):
    names, frames = list(TRUTH.skeleton.names), [1, 30, 45, 100]
    expected = shown(build(TRUTH), frames, names)[..., 3]
    bpy.ops.wm.read_homefile(use_empty=True)
    armature = skin(build(BAD))
    if other_action:
        other = armature.animation_data.action.copy()
        other.name, other.use_fake_user = "Second", True
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("a.blend").absolute()))

    assert run("repair", "a.blend", "-o", "out/b.blend", "--faults", "faults.json")[0] == 0
    files.open_file(Path("out/b.blend"))
    armature = choose_armature(None)
    assert (bpy.context.scene.render.fps, len(bpy.data.actions)) == (30, 1 + other_action)
    assert any("Hand.R" in obj.vertex_groups and obj.find_armature() for obj in bpy.data.objects if obj.type == "MESH")
    assert np.allclose(shown(armature, frames, names)[..., 3], expected, atol=3e-3)


def test_fbx_keeps_the_travel_of_a_bone_that_sits_on_its_parents_tail(run):
    text = (
        Path("in/deep/good.bvh").read_text().replace("ROOT Hips", "ROOT Base\n{\nOFFSET 0 0 0\nCHANNELS 0\nJOINT Hips")
    )
    Path("a.bvh").write_text(text.replace("MOTION", "}\nMOTION"))
    files.open_file(Path("a.bvh"))
    expected = shown(bpy.context.object, [1, 90], ["Hips"])[..., 3]
    skin(bpy.context.object)
    bpy.ops.export_scene.fbx(filepath=str(Path("a.fbx").absolute()), add_leaf_bones=False, bake_anim_simplify_factor=0)
    assert run("repair", "a.fbx", "-o", "b.blend")[0] == 0
    files.open_file(Path("b.blend"))
    assert np.allclose(shown(choose_armature(None), [1, 90], ["Hips"])[..., 3], expected, atol=1e-3)


def test_the_program_exits_cleanly_after_writing_gltf():
    subprocess.run([sys.executable, "-m", "bonesetter", "repair", "in/bad.bvh", "-o", "a.glb"], check=True, timeout=60)
    assert Path("a.glb").read_bytes()[:4] == b"glTF"


def test_between_formats(run):
    assert run("repair", "in/bad.bvh", "-o", "a.blend")[0] == 0
    assert run("repair", "a.blend", "-o", "b.bvh")[0] == 0
    assert np.allclose(heads("b.bvh"), heads("in/deep/good.bvh"), atol=2e-3)


def test_choosing_the_armature_and_action(run):
    build(TRUTH, "One")
    second = build(BAD, "Two")
    spare = second.animation_data.action.copy()
    spare.name, spare.use_fake_user = "Spare", True
    before = keys(second)
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("two.blend").absolute()))
    assert "choose one with --armature" in run("repair", "two.blend", "-o", "out.bvh")[2]
    assert run("repair", "two.blend", "-o", "out.blend", "--armature", "Two", "--action", "Spare")[0] == 0
    assert run("find", "out.blend", "--armature", "Two", "--action", "Spare")[0] == 0
    assert run("find", "out.blend", "--armature", "Two")[0] == 1
    assert keys(bpy.data.objects["Two"]) == before


def test_every_shared_form_is_repaired_or_refused(run, shared):
    refused = [
        path.name
        for path in sorted((shared / "takes" / "forms").iterdir())
        if run("repair", path, "-o", "out")[0] or not Path("out", path.name).exists()
    ]
    assert refused == ["frames-count-no-rows.bvh", "kinect-too-few-columns.bvh"]


def test_the_page_opens_with_the_worst_take_and_shows_poses(run, tmp_path):
    from_take(walk()).write(tmp_path / "a.bvh")
    from_take(damage(walk(), "pop", slice(100, 118))[0]).write(tmp_path / "b.bvh")
    run("repair", tmp_path / "a.bvh", tmp_path / "b.bvh", "-o", tmp_path / "out", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert re.findall(r'href="#t(\d)"', page) == ["1", "0"]
    ((before, after),) = re.findall(
        r'class="pose"[^>]*><path class="faulty" d="(.*?)"/><path class="repaired" d="(.*?)"', page
    )
    assert 0 < sum(a != b for a, b in zip(before.split("M"), after.split("M"))) < 4


def test_a_fault_list_from_one_action_of_a_blend_names_it(run, tmp_path):
    build(walk(4.0))
    other = build(damage(walk(4.0), "pop", slice(50, 62))[0], "Other")
    other.animation_data.action.name, other.animation_data.action.use_fake_user = "Bad", True
    bpy.data.objects.remove(other)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    (take,) = json.loads(run("find", tmp_path / "a.blend", "--action", "Bad", "--json")[1])["takes"]
    assert {fault["action"] for fault in take["faults"]} == {"Bad"}


def test_a_skipped_repair_searches_and_changes_nothing(run, tmp_path):
    from_take(walk(2.0)).write(tmp_path / "a.bvh")
    points = make_take.tracked(walk(2.0)).points.copy()
    points[20:24, 3] = np.nan
    np.save(tmp_path / "a.npy", points)
    errors = run("repair", "a.bvh", "a.npy", "-o", "out", "--skip", "repair-faults", "--report", "r.json")[2]
    assert errors.count("not searched for faults") == 2
    statuses = [take["status"] for take in json.loads((tmp_path / "r.json").read_text())["takes"]]
    assert statuses == ["unsearched", "review"]  # the points are still missing
    assert np.array_equal(np.load(tmp_path / "out/a.npy"), points, equal_nan=True)
