"""From one format to another: every frame arrives, whatever the user's Blender is set to, and losses are named."""

import json
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import pytest
from node_files import ascii_fbx, fbx_poses, fbx_scene, glb, gltf_poses, gltf_tree
from rigs import build
from takes import cut, walk

from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion.take import forward

TAKE = cut(walk(), slice(26))
NAMES, HEADS = list(TAKE.skeleton.names), TAKE.world().positions
reads_ascii = pytest.mark.skipif(bpy.app.version < (4, 5), reason="this Blender cannot import an ASCII FBX")


@pytest.fixture
def convert(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("none.json").write_text("[]")

    def call(source, target):
        status, _, errors = run("repair", source, "-o", target, "--faults", "none.json", "--quiet")
        assert status == 0, errors
        return errors

    return call


def times(path):
    return max((curve[0] for curve in gltf_tree(path)[1].values()), key=len)


def test_the_users_startup_file_and_add_ons_change_nothing(convert):
    import addon_utils

    from_take(TAKE).write(Path("a.bvh"))
    assert convert("a.bvh", "a.fbx") == ""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.unit_settings.scale_length, bpy.context.scene.render.fps_base = 0.01, 2
    bpy.ops.wm.save_homefile()
    addon_utils.disable("io_scene_fbx")
    try:
        assert convert("a.fbx", "a.glb") == ""
    finally:
        Path(bpy.utils.user_resource("CONFIG"), "startup.blend").unlink()
    assert np.allclose(gltf_poses("a.glb", NAMES, times("a.glb"))[..., 3], HEADS, atol=1e-3)
    rest = forward(TAKE.skeleton.parents, TAKE.skeleton.rest.at(None)).positions
    assert np.allclose(fbx_poses("a.fbx", NAMES, [])[..., 3] / 100, rest - rest[:, :1], atol=1e-4)


def test_every_frame_arrives_at_its_time(convert):
    rate = 30 / 1.001
    Path("a.glb").write_bytes(
        glb({"Walk": replace(TAKE, rate=rate)}, edit=lambda d: d.update(skins=[{"joints": list(range(16))}]))
    )
    assert (
        convert("a.glb", "a.fbx") == "bonesetter: warning: a.glb: The conversion to .fbx drops the EXT_own extension.\n"
    )
    assert np.allclose(fbx_poses("a.fbx", NAMES, np.arange(26) / rate)[..., 3] / 100, HEADS, atol=1e-3)
    assert convert("a.fbx", "b.gltf") == ""
    assert np.allclose(np.diff(times("b.gltf")), 1 / rate, rtol=1e-4)
    assert np.allclose(gltf_poses("b.gltf", NAMES, times("b.gltf"))[..., 3], HEADS, atol=1e-3)


@reads_ascii
def test_a_late_take_with_keys_between_its_frames_keeps_them_all(convert):
    Path("a.fbx").write_text(ascii_fbx({"Walk": replace(TAKE, rate=100)}, start=14 * 3600 * 100))
    assert "started at 14:00:00.000" in convert("a.fbx", "a.glb")
    assert np.allclose(np.diff(times("a.glb")), 1 / 100, rtol=1e-4)
    assert np.allclose(gltf_poses("a.glb", NAMES, times("a.glb"))[..., 3], HEADS, atol=1e-3)


def test_an_fbx_becomes_a_bvh_in_metres_with_y_up_and_no_root_offset(convert):
    build(TAKE)
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.export_scene.fbx(
        filepath=str(Path("a.fbx").absolute()), axis_up="Z", axis_forward="Y", bake_anim_simplify_factor=0
    )
    assert "drops 1 mesh." in convert("a.fbx", "a.bvh")
    take = Bvh.read(Path("a.bvh")).take()
    assert np.allclose(take.world().positions[:, [take.skeleton.names.index(name) for name in NAMES]], HEADS, atol=1e-4)
    assert not take.skeleton.rest.positions[0].any()


def test_takes_keep_their_names_and_a_lost_constraint_is_named(convert):
    armature = build(TAKE)
    armature.animation_data.action.name = "Walk"
    other = armature.animation_data.action.copy()
    other.name, other.use_fake_user = "Run", True
    armature.constraints.new("LIMIT_SCALE")
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("a.blend").absolute()))
    assert "drops 1 constraint" in convert("a.blend", "a.fbx")
    assert convert("a.fbx", "a.glb") == ""
    names = sorted(clip["name"] for clip in gltf_tree("a.glb")[0]["animations"])
    assert names == sorted(fbx_scene("a.fbx")["takes"]) == ["Rig|Run", "Rig|Walk"]


def test_only_a_vrm_humanoid_becomes_a_vrma(run, convert):
    Path("a.glb").write_bytes(glb({"Walk": TAKE}))
    assert "no VRM humanoid" in run("repair", "a.glb", "-o", "a.vrma")[2]
    assert convert("a.glb", "a.gltf") == ""
    assert json.loads(Path("a.gltf").read_text())["extensions"] == {"EXT_own": {"骨": 1}}


def test_a_bvh_in_centimetres_becomes_a_gltf_in_metres_that_starts_at_time_0(run, convert):
    from_take(TAKE.transformed(np.array([1.0, 0, 0, 0]), 100)).write(Path("a.bvh"))
    assert "taken to be in centimetres" in convert("a.bvh", "a.glb")
    assert np.allclose(times("a.glb"), np.arange(26) / 30)
    assert np.allclose(gltf_poses("a.glb", NAMES, times("a.glb"))[..., 3], HEADS, atol=1e-3)
    assert run("repair", "a.bvh", "-o", "b.glb", "--faults", "none.json", "--quiet", "--unit", "mm") == (0, "", "")
    assert np.allclose(gltf_poses("b.glb", NAMES, times("b.glb"))[..., 3], HEADS / 10, atol=1e-4)
