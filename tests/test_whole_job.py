"""From a rough take to a game clip on a skinned character: through the panel's operators, and in one command line."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import bpy
import make_take
import numpy as np
import pytest
from clip_takes import cloud_miss, imported, seam, skin, skin_points
from rigs import build, shown
from takes import cut, damage, walk

from bonesetter.formats.bvh.export import from_take
from bonesetter.formats.fbx.file import Fbx
from bonesetter.formats.gltf.file import Gltf
from bonesetter.formats.nodes.performance import performances
from bonesetter.formats.nodes.reducing import key_count
from bonesetter.motion import Pose
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm

ops = bpy.ops.bonesetter
MODULES = [Path(__file__).parents[1] / ".venv" / "node" / "node_modules", *os.environ.get("NODE_PATH", "").split(":")]
VALIDATE = """
const bytes = new Uint8Array(require("fs").readFileSync(process.argv[2]));
require(process.argv[1]).validateBytes(bytes).then(report => {
    console.log(JSON.stringify(report.issues.messages.filter(message => message.severity == 0)));
});
"""


def rough_take(path):
    """Write a walk in centimetres on a tilted floor, with an elbow that pops and a thigh that flips."""
    take = cut(walk(), slice(100))
    for kind, start in (("pop", 20), ("flip", 45), ("pop", 70)):
        take = damage(take, kind, slice(start, start + 6))[0]
    tilt = Pose(quat.exp(np.array([0.08, 0, 0.05])), np.zeros(3))
    take.local.rotations[:, 0], take.local.positions[:, 0] = tilt.carry(take.local.at(slice(None), 0))
    from_take(take.transformed(quat.IDENTITY, 100)).write(path)
    return path


def character():
    """Return a skinned armature with no action, short legs, and bone names that say nothing."""
    take = cut(make_take.walk(1), slice(2))
    rest = take.skeleton.rest.copy()
    rest.positions[take.skeleton.indices(["Hips", "Shin.L", "Foot.L", "Shin.R", "Foot.R"])] *= 0.8
    names = tuple(f"b{number}" for number in range(len(take.skeleton)))
    armature = build(replace(take, skeleton=replace(take.skeleton, names=names, rest=rest)), "Hero")
    bpy.data.actions.remove(armature.animation_data.action)
    for bone in armature.pose.bones:
        bone.matrix_basis.identity()
    skin(armature)
    return armature


def check_files(fbx, glb):
    """Check that both files hold one small, clean loop with root motion. Return the glTF's skin, frame by frame."""
    results = []
    for path, file in ((fbx, Fbx.read(fbx)), (glb, Gltf.read(glb))):
        (clip,) = performances(file)
        frames = len(clip.clock.times)
        assert clip.clock.times[0] == 0 and 30 < frames < 70
        assert key_count(file) < 0.5 * frames * 3 * len(clip.clip.curves)
        armature, points = imported(path, frames)
        poses = shown(armature, range(frames))
        heads, root = poses[..., :3, 3], poses[:, armature.pose.bones.find("Root"), :3, 3]
        assert seam(heads)[0] < 1e-3
        assert np.abs(root[:, 2]).max() < 1e-3 and np.ptp(root[:, 0]) < 1e-3 < 0.5 < np.ptp(root[:, 1])
        assert 1 < np.ptp(points[0, :, 2]) < 2 and np.ptp(points[..., 2].min(1)) < 0.06
        assert norm(np.diff(points, 2, axis=0)).max() < 0.08  # the faults are gone
        results.append(points)
    assert cloud_miss(*results) < 0.012
    return results[1]


def check_with_khronos(path):
    package = next((each for folder in MODULES if (each := Path(folder, "gltf-validator")).is_dir()), None)
    if package is None or shutil.which("node") is None:
        pytest.skip("all else passed, but Khronos's validator needs: npm install --prefix .venv/node gltf-validator")
    words = ["node", "-e", VALIDATE, package.absolute(), path]
    assert subprocess.run(words, capture_output=True, text=True, check=True).stdout.strip() == "[]"


def test_from_the_panel(blender, tmp_path):
    hero = character()
    ops.import_bvh(filepath=str(rough_take(tmp_path / "rough.bvh")), scale=0.01)
    ops.clean_up()
    settings = bpy.context.scene.bonesetter_retarget
    settings.source, settings.target = bpy.context.object, hero
    ops.retarget()
    bpy.context.view_layer.objects.active = hero
    ops.find_loops()
    ops.use_loop(straight=True)
    ops.root_motion()
    ops.reduce_keys()
    viewport = skin_points(range(bpy.context.scene.frame_start, bpy.context.scene.frame_end + 1))
    ops.export_fbx(filepath=str(fbx := tmp_path / "walk.fbx"))
    ops.export_gltf(filepath=str(glb := tmp_path / "walk.glb"))
    assert cloud_miss(viewport, check_files(fbx, glb)) < 0.008  # the skin lies beyond the joints
    check_with_khronos(glb)


def test_a_character_in_a_blend_file_gets_its_root(run, tmp_path):
    character()
    bpy.ops.wm.save_as_mainfile(filepath=str(hero := tmp_path / "hero.blend"))
    from_take(cut(walk(), slice(40))).write(take := tmp_path / "walk.bvh")
    assert run("retarget", take, "--onto", hero, "-o", tmp_path / "out.blend", "--root-motion")[0] == 0
    assert np.ptp(shown(bpy.data.objects["Hero"], [1, 40], ["Root"])[..., :3, 3], axis=0).max() > 0.5


def test_in_one_command_line(run, tmp_path):
    character()
    bpy.ops.export_scene.gltf(filepath=str(hero := tmp_path / "hero.glb"))
    take, fbx, glb = rough_take(tmp_path / "rough.bvh"), tmp_path / "walk.fbx", tmp_path / "walk.glb"
    flags = ["--repair", "--auto", "--best-loop", "--straight", "--root-motion", "--reduce", 0.005]
    for output in (fbx, glb):
        status, _, said = run("retarget", take, "--onto", hero, "-o", output, *flags)
        assert status == 0, said
    check_files(fbx, glb)
    check_with_khronos(glb)
