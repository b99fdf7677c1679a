"""FBX curves, layers and transforms play as ufbx plays them, before a repair, after it, and after a conversion."""

import json
from pathlib import Path

import numpy as np
import pytest
from keyed_fbx import FRAMES, NAMES, TANGENTS, Rig, world_matrices
from node_files import gltf_poses

from bonesetter.formats.fbx.baking import baked
from bonesetter.formats.fbx.file import Fbx
from bonesetter.formats.nodes.comparison import moved_joints
from bonesetter.formats.nodes.performance import performances
from bonesetter.motion import quaternions as quat
from bonesetter.motion.take import Patch

ADDED, OVERRIDING, CROSSFADED = ({"BlendMode": mode} for mode in range(3))
BY_CHANNEL = {"RotationAccumulationMode": 1, "ScaleAccumulationMode": 1}
RIGS = {
    **{name: {"tangents": name} for name in TANGENTS},
    **{f"{name} on ones": {"tangents": name, "step": 1} for name in ("tcb", "mixed")},
    **{f"{name} on twos": {"tangents": name, "step": 2} for name in ("tcb", "automatic")},
    "slopes outside": {"tangents": "user", "extrapolation": "K"},
    "cycles": {"tangents": "unstepped", "extrapolation": "RAMC"},
    "override": {"layers": [{}, OVERRIDING]},
    "added layer": {"layers": [{"step": 1}, ADDED | {"Weight": 60}]},
    "capture in an added layer": {"layers": [{}, ADDED | {"step": 1, "Weight": 80}, ADDED]},
    "crossfade": {"layers": [{"step": 1}, CROSSFADED | {"Weight": 50, "fades": True}]},
    "capture in a crossfade": {"layers": [{}, CROSSFADED | {"step": 1, "Weight": 70}]},
    "layers by channel": {"layers": [{}, ADDED | BY_CHANNEL | {"step": 1}, CROSSFADED | BY_CHANNEL | {"Weight": 30}]},
}
SCALED = [{"scaled": True}] * 4 + [
    {"scaled": True, "layers": [{}, ADDED | {"Weight": 50}, CROSSFADED | {"Weight": 40}]}
]


def played(performance, take):
    """World matrices (frames, names, 3, 4) from a take, with the scale and the pivots that it leaves out."""
    world, matrices = take.world(), {}
    for bone, node in enumerate(performance.character.bones):
        placed, turn = performance.player.placed(node), world.rotations[:, bone]
        origin = world.positions[:, bone] + quat.rotate(turn, placed.origin)
        matrices[take.skeleton.names[bone]] = np.dstack([quat.to_matrix(turn) @ placed.stretch, origin])
    return np.stack([matrices[name] for name in NAMES], 1)


def patch_of(take, rows, seed=0):
    local, random = take.local.at(rows).copy(), np.random.default_rng(seed)
    local.rotations[:] = quat.multiply(local.rotations, quat.exp(random.normal(0, 0.15, (len(NAMES), 3))))
    local.positions[:] += 5
    return Patch(rows, local, list(range(len(NAMES))), [0, 2])


@pytest.mark.parametrize("name", RIGS)
def test_a_repair_plays_as_given_and_moves_no_other_frame(tmp_path, name):
    source = Rig(len(name), **RIGS[name]).write(tmp_path / "a.fbx")
    [performance] = performances(file := Fbx.read(source))
    take = performance.read()
    assert np.allclose(played(performance, take), world_matrices(source), atol=2e-3)
    expected = performance.apply([patch_of(take, slice(21, 24)), patch_of(take, slice(40, 42))])
    file.write(tmp_path / "b.fbx")
    assert np.allclose(played(performance, expected), world_matrices(tmp_path / "b.fbx"), atol=2e-3)


@pytest.mark.parametrize("seed", range(len(SCALED)))
def test_pivots_and_mixed_inheritance_under_uneven_scale(tmp_path, seed):
    source = Rig(seed, **SCALED[seed]).write(tmp_path / "a.fbx")
    [performance] = performances(file := Fbx.read(source))
    truth = world_matrices(source)
    assert np.allclose(played(performance, performance.read()), truth, atol=2e-3)
    baked(file).write(tmp_path / "b.fbx")
    assert np.allclose(world_matrices(tmp_path / "b.fbx")[..., 3], truth[..., 3], atol=2e-3)


def test_dense_tcb_keys_stay_what_they_are(tmp_path):
    source = Rig(0, "tcb", step=1).write(tmp_path / "a.fbx")
    [performance] = performances(file := Fbx.read(source))
    take = performance.read()
    performance.apply([Patch(slice(21, 24), patch_of(take, slice(21, 24)).local, [1], [])])
    file.write(tmp_path / "b.fbx")
    before, after = (path.read_text().split("KeyAttrFlags")[1:] for path in (source, tmp_path / "b.fbx"))
    assert before != after
    assert [part.partition("KeyTime")[0] for part in before] == [part.partition("KeyTime")[0] for part in after]


@pytest.mark.parametrize("silent", [OVERRIDING | {"Mute": 1}, ADDED | {"Weight": 0}])
def test_a_layer_that_does_not_play_is_neither_read_nor_repaired(tmp_path, silent):
    alone = Rig(0).write(tmp_path / "alone.fbx")
    source = Rig(0, layers=[{}, silent | {"step": 1}]).write(tmp_path / "a.fbx")
    [performance] = performances(file := Fbx.read(source))
    take = performance.read()
    assert np.allclose(played(performance, take), world_matrices(alone), atol=2e-3)
    assert "'Layer1' does not play" in file.warnings[0]
    expected = performance.apply([patch_of(take, slice(21, 24))])
    baked(file).write(tmp_path / "b.fbx")
    assert np.allclose(played(performance, expected), world_matrices(tmp_path / "b.fbx"), atol=2e-3)


def test_the_default_time_mode_is_thirty_frames_a_second(tmp_path):
    take = performances(Fbx.read(Rig(0, time_mode=0).write(tmp_path / "a.fbx")))[0].read()
    assert (take.rate, take.frames.tolist()) == (30, list(range(1, FRAMES + 1)))


@pytest.mark.parametrize("options", [RIGS["cycles"] | RIGS["added layer"], {"tangents": "tcb", "scaled": True}])
def test_a_gltf_has_the_joints_where_ufbx_has_them(run, tmp_path, options):
    if pytest.importorskip("bpy").app.version < (4, 5):
        pytest.skip("this Blender cannot import an ASCII FBX")
    source, target, faults = Rig(1, **options).write(tmp_path / "a.fbx"), tmp_path / "a.glb", tmp_path / "none.json"
    faults.write_text(json.dumps([]))
    assert run("repair", source, "-o", target, "--faults", faults, "--quiet") == (0, "", "")
    joints = gltf_poses(target, NAMES, np.arange(FRAMES) / 30)[..., 3]
    assert np.allclose(joints, world_matrices(source)[..., 3] / 100, atol=1e-3)


def test_a_conversion_that_moves_joints_says_so(tmp_path):
    linear, curved = (Fbx.read(Rig(0, kind).write(Path(tmp_path, "a.fbx"))) for kind in ("linear", "user"))
    assert moved_joints(performances(curved), baked(curved)) == []
    assert "moves joints in Take" in moved_joints(performances(curved), linear)[0]


def test_a_skin_that_was_bound_to_scaled_joints_keeps_its_shape(tmp_path):
    rig, mesh = Rig(0), np.eye(4)
    rig.objects[1] = rig.objects[1].replace(
        "Properties70: {\n", 'Properties70: {\nP: "Lcl Scaling", "", "", "A",2,2,2\n'
    )
    bound = np.diag([2.0, 2, 2, 1]) + np.outer([3, 4, 5, 0], [0, 0, 0, 1])
    lines = [
        f"{name}: *16 {{\na: {rig.numbers(matrix.T)}\n}}"
        for name, matrix in (("TransformLink", bound), ("Transform", np.linalg.inv(bound) @ mesh))
    ]
    rig.link(2, rig.add("Deformer", "SubDeformer::", "Cluster", *lines))

    def skinning(path):
        objects = Fbx.read(path).objects
        cluster = objects[objects.all("Deformer")[0]]
        link, inner = (cluster.find(name).value().reshape(4, 4).T for name in ("TransformLink", "Transform"))
        assert np.allclose(link @ inner, mesh)
        return world_matrices(path)[:, 1] @ inner, np.linalg.det(link)

    baked(Fbx.read(rig.write(tmp_path / "a.fbx"))).write(tmp_path / "b.fbx")
    (before, _), (after, volume) = skinning(tmp_path / "a.fbx"), skinning(tmp_path / "b.fbx")
    assert np.allclose(before, after, atol=1e-3)
    assert volume == pytest.approx(1)
