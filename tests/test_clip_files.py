"""Whole takes and reduced keys in FBX and glTF, as readers that share no code with ours play them."""

import json

import bpy
import numpy as np
import pytest
from clip_takes import elsewhere, joints, rigid_miss, skin, stroll
from node_files import ascii_fbx, fbx_poses, glb, gltf_poses
from rigs import build, curves, shown
from takes import cut, walk, wandering

from bonesetter.clips.heading import gapless_analysis
from bonesetter.formats.fbx.file import Fbx
from bonesetter.formats.gltf.file import Gltf
from bonesetter.formats.nodes.performance import performances
from bonesetter.formats.nodes.reducing import key_count
from bonesetter.formats.nodes.tree import ROTATION
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm

NAMES = list(walk().skeleton.names)
FORMATS = pytest.mark.parametrize("ending", [".fbx", ".glb"])


def write(path, takes):
    content = ascii_fbx(takes, np.random.default_rng(1)) if path.suffix == ".fbx" else glb(takes, start=0)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path):
    return (Fbx if path.suffix == ".fbx" else Gltf).read(path)


def played(path, frames, names=NAMES, take=0, rate=30):
    return (fbx_poses if path.suffix == ".fbx" else gltf_poses)(path, names, np.asarray(frames) / rate, take)[..., 3]


@FORMATS
def test_one_take_is_trimmed_and_given_a_root_and_the_other_plays_as_before(run, tmp_path, ending):
    source = write(tmp_path / f"a{ending}", {"One": stroll(50), "Two": elsewhere(stroll(20))})
    out = tmp_path / f"b{ending}"
    assert run("repair", source, "-o", out, "--action", "One", "--trim", 11, 40, "--root-motion")[0] == 0
    first = 10 if ending == ".fbx" else 11  # an FBX counts its frames from 1
    before, after = played(source, range(first, first + 30)), played(out, range(30), ["Root", *NAMES])
    size = np.ptp(before[0], axis=0).max()
    assert np.abs(after[:, 1:] - before).max() < 1e-4 * size
    assert np.ptp(after[:, 0, 1]) < 1e-4 * size < 0.3 * size < np.ptp(after[:, 0], axis=0).max()
    assert np.abs(played(out, range(20), take=1) - played(source, range(20), take=1)).max() < 1e-6 * size
    assert [len(each.clock.times) for each in performances(read(out))] == [30, 20]


@FORMATS
def test_reduce_keeps_the_tolerance_as_the_formats_reader_plays_it(run, tmp_path, ending):
    source, out = write(tmp_path / f"a{ending}", {"One": stroll(90)}), tmp_path / f"b{ending}"
    said = run("repair", source, "-o", out, "--reduce", 0.01)[2]
    assert f"kept {key_count(read(out)):,} of {key_count(read(source)):,} keys" in said
    before, after = played(source, range(90)), played(out, range(90))
    assert 0.002 < norm(after - before).max() / gapless_analysis(performances(read(source))[0].read()).size <= 0.01
    assert key_count(read(out)) < 0.5 * key_count(read(source))
    assert out.stat().st_size < source.stat().st_size * (2 if ending == ".fbx" else 1)


@pytest.mark.parametrize("turn", [[0, 1, 0, 0], [0.5, 0.5, 0.5, 0.5]])
def test_reduce_keeps_the_tolerance_under_a_turned_node(run, tmp_path, turn):
    def hang(document):
        document["scenes"][0]["nodes"] = [len(document["nodes"])]
        document["nodes"].append({"name": "Turned", "rotation": turn, "children": [0]})

    source, out = tmp_path / "a.glb", tmp_path / "b.glb"
    take = cut(wandering(), slice(90))
    source.write_bytes(glb({"One": take.transformed(quat.inverse(np.roll(turn, 1) * 1.0), 1.0)}, start=0, edit=hang))
    assert run("repair", source, "-o", out, "--reduce", 0.01)[0] == 0
    size = gapless_analysis(take).size
    assert norm(played(out, range(90)) - played(source, range(90))).max() <= 0.01 * size


@FORMATS
def test_join_and_resample_in_the_first_files_format(run, tmp_path, ending):
    a = write(tmp_path / f"a{ending}", {"One": stroll(40)})
    b = write(tmp_path / f"b{ending}", {"Two": elsewhere(cut(walk(), slice(46, 86)))})
    out, slow = tmp_path / f"out{ending}", tmp_path / f"slow{ending}"
    assert run("join", a, b, "-o", out, "--gap", 0.2)[0] == 0
    joined = played(out, range(86))
    size = np.ptp(joined[0], axis=0).max()
    assert np.abs(joined[:40] - played(a, range(40))).max() < 1e-4 * size
    assert rigid_miss(joined[46:], played(b, range(40))) < 1e-4 * size
    assert run("repair", a, "-o", slow, "--resample", 20)[0] == 0
    assert performances(read(slow))[0].clock.rate == 20
    assert np.abs(played(slow, range(0, 27, 2), rate=20) - joined[:40:3]).max() < 0.01 * size


@FORMATS
def test_shape_keys_are_trimmed_with_the_bones(run, tmp_path, ending):
    mesh = skin(build(stroll(40)))
    mesh.shape_key_add()
    smile = mesh.shape_key_add(name="Smile")
    smile.data[0].co.z += 0.1
    for frame in range(1, 41):
        smile.value = frame / 40
        smile.keyframe_insert("value", frame=frame)
    source, out = tmp_path / f"a{ending}", tmp_path / f"b{ending}"
    (bpy.ops.bonesetter.export_fbx if ending == ".fbx" else bpy.ops.bonesetter.export_gltf)(filepath=str(source))
    start = 20 if ending == ".fbx" else 19
    assert run("repair", source, "-o", out, "--trim", start, start + 10)[0] == 0
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = 30
    if ending == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(out), anim_offset=0)
    else:
        bpy.ops.import_scene.gltf(filepath=str(out))
    bpy.context.scene.frame_set(5)
    assert bpy.data.shape_keys[0].key_blocks["Smile"].value == pytest.approx(25 / 40, abs=1e-3)


def test_a_blend_file_takes_the_flags(run, tmp_path):
    build(stroll(60))
    bpy.ops.wm.save_as_mainfile(filepath=str(source := tmp_path / "a.blend"))
    flags = ["--trim", 11, 50, "--root-motion", "--reduce", 0.005]
    assert run("repair", source, "-o", tmp_path / "b.blend", *flags)[0] == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "b.blend"))
    armature = bpy.data.objects["Rig"]
    heads = shown(armature, range(11, 51), NAMES)[..., :3, 3]
    assert armature.data.bones["Hips"].parent.name == "Root" and not len(armature.bonesetter.history)
    assert rigid_miss(heads, joints(stroll(60))[10:50]) < 0.006
    assert max(len(curve.keyframe_points) for curve in curves(armature).values()) < 40


def thinned(path):
    """The takes in which the left shin's keys are unevenly spaced."""
    if path.suffix == ".blend":
        bpy.ops.wm.open_mainfile(filepath=str(path))
        times = {action.name: [key.co.x for key in shin_curve(action).keyframe_points] for action in bpy.data.actions}
    else:
        file = read(path)
        shin = [node.name for node in file.nodes].index("Shin.L"), ROTATION
        times = {clip.name: next(iter(clip.all_curves(shin))).times for clip in file.clips}
    return [name for name, each in times.items() if np.diff(each).max() > 1.5 * np.diff(each).min()]


def shin_curve(action):
    bags = [bag for layer in getattr(action, "layers", []) for strip in layer.strips for bag in strip.channelbags]
    return next(curve for bag in bags or [action] for curve in bag.fcurves if 'Shin.L"].rot' in curve.data_path)


@pytest.mark.parametrize("endings", ["glb glb", "glb fbx", "fbx blend", "blend blend", "blend glb", "blend fbx"])
def test_only_the_takes_that_are_written_are_reduced(run, tmp_path, endings):
    source, out = (tmp_path / f"{name}.{ending}" for name, ending in zip("ab", endings.split()))
    armature, other = build(stroll(30)), build(stroll(30), "Other")
    for name, action in zip(("One", "Two"), (armature.animation_data.action, other.animation_data.action)):
        action.name, action.use_fake_user = name, True
    bpy.data.objects.remove(other)
    skin(armature)
    bpy.ops.wm.save_as_mainfile(filepath=str(blend := tmp_path / "a.blend"))
    if source != blend:
        assert run("repair", blend, "-o", source, "--skip", "repair-faults")[0] == 0
    new = write(tmp_path / "new.glb", {"One": stroll(30)})
    for command, wanted in (
        (("retarget", new, "--action", "One", "--onto", source), "new"),
        (("join", source, new, "--gap", 0.1), "One"),
    ):
        status, _, errors = run(*command, "-o", out, "--reduce", 0.02)
        assert (status, " keys" in errors) == (0, True), errors
        assert [wanted in name for name in thinned(out)] == [True]


def test_a_take_that_lost_keys_is_polished(run, tmp_path):
    source, report = write(tmp_path / "a.glb", {"One": walk(2.0)}), tmp_path / "report.json"
    assert run("repair", source, "-o", tmp_path / "b.glb", "--reduce", 0.005, "--report", report)[0] == 0
    (entry,) = json.loads(report.read_text())["takes"]
    kept = f"kept {key_count(read(tmp_path / 'b.glb')):,} of {key_count(read(source)):,} keys"
    assert (entry["status"], entry["message"]) == ("polished", kept)


def test_join_speaks_of_no_repair(run, tmp_path):
    source = write(tmp_path / "a.glb", {"One": stroll(40), "Two": stroll(40)})
    errors = run("join", source, source, "-o", tmp_path / "b.bvh")[2]
    assert ("Only One was used" in errors, "repaired" in errors) == (True, False)
