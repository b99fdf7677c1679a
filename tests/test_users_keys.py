"""What becomes of the user's keys and of our changes, case by case. `test_between_steps` mixes them at random."""

from pathlib import Path

import bpy
import numpy as np
import pytest
from rigs import build, curves, keys, retime, select, shown
from takes import ARM, cut, damage, walk

from bonesetter import BonesetterError, scene
from bonesetter.formats.fbx.file import Fbx
from bonesetter.formats.gltf.file import Gltf
from bonesetter.formats.nodes.performance import performances
from bonesetter.motion import quaternions as quat
from bonesetter.scene import layers, review
from bonesetter.scene.armature.reading import Rig
from bonesetter.scene.armature.writing import editing
from bonesetter.scene.fcurves import versions
from bonesetter.scene.fcurves.animation import Animation
from bonesetter.scene.fcurves.keys import read_keys
from bonesetter.scene.stored import journal

ops = bpy.ops.bonesetter
TAKE = damage(cut(walk(), slice(60)), "pop", slice(20, 30))[0]
UPPER = 'pose.bones["UpperArm.R"].rotation_quaternion'
VERSION_2 = Path(__file__).parent / "stored" / "version-2.blend"


@pytest.fixture
def armature(blender):
    return build(TAKE)


def repair(armature):
    review.repair(armature, [index := review.add(armature, ARM[:2], 21, 30)])
    return index


def points(armature):
    return {channel: read_keys(curve)["co"].tolist() for channel, curve in curves(armature).items()}


def key_a_pose(armature, frame):
    """Turn the upper arm about one axis, and key it as the user does. Returns its pose."""
    bpy.context.scene.frame_set(frame)
    bone = armature.pose.bones["UpperArm.R"]
    bone.rotation_quaternion.x += 0.3
    bone.keyframe_insert("rotation_quaternion")
    return pose_on(armature, frame)


def pose_on(armature, frame):
    bpy.context.scene.frame_set(frame)
    return pytest.approx(armature.pose.bones["UpperArm.R"].rotation_quaternion[:], abs=1e-6)


def test_revert_all_refuses_moved_keys_until_they_are_moved_back(armature):
    raw = points(armature)
    repair(armature)
    ops.plant_feet()
    retime(armature, 1, 100)
    moved = keys(armature)
    with pytest.raises(RuntimeError, match="moved or scaled in time"):
        ops.revert_all()
    assert keys(armature) == moved
    retime(armature, 1, -100)
    assert review.revert_all(armature)
    assert points(armature) == raw


def test_accept_all_keeps_the_keys_and_starts_afresh(armature):
    repair(armature)
    retime(armature, 1, 100)
    moved = keys(armature)
    ops.accept_all()
    scene.smooth(armature, ARM, cutoff=3.0)
    assert review.revert_all(armature)
    assert (keys(armature), review.rows(armature)) == (moved, {})


@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize("in_before", [False, True])
def test_a_key_inside_a_repair_stays_whole(armature, everything, in_before):
    raw, index = keys(armature, (24, 24)), repair(armature)
    layers.show_before(armature, in_before)
    pose = key_a_pose(armature, 24)
    layers.show_before(armature, False)
    assert (pose_on(armature, 24).expected, len(bpy.data.actions)) == (pose, 1)
    assert review.revert_with_report(armature, None if everything else [index]).kept == 1
    assert pose_on(armature, 24).expected == pose
    values = [
        np.frombuffer(each[UPPER, 1], read_keys(curves(armature)[UPPER, 1]).dtype)["co"]
        for each in (raw, keys(armature, (24, 24)))
    ]
    assert np.array_equal(*values)


def test_keys_that_were_moved_in_before_stay_in_an_action_of_their_own(armature):
    repair(armature)
    repaired = keys(armature)
    layers.show_before(armature)
    for curve in versions.all_curves(armature.animation_data.action):
        curve.keyframe_points.foreach_set("co", (read_keys(curve)["co"] + np.float32([7, 0])).ravel())
    layers.show_before(armature, False)
    assert keys(armature) == repaired
    assert bpy.data.actions["Rig Before, edited"].frame_range[0] == 8


def test_a_script_and_a_removed_row_are_reverted_too(armature):
    raw = keys(armature)
    layers.add(armature)
    review.remove(armature, repair(armature))
    scene.smooth(armature, cutoff=3.0)
    layers.merge(armature)
    assert keys(armature) != raw
    assert review.revert_all(armature)
    assert keys(armature) == raw


def test_a_deleted_layer_reopens_its_rows(armature):
    layers.add(armature)
    index, tracks = repair(armature), armature.animation_data.nla_tracks
    tracks.remove(tracks["Bonesetter"])
    bpy.context.view_layer.update()
    assert armature.bonesetter.faults[index].status == "OPEN"
    with pytest.raises(BonesetterError, match="layer that held its repair was deleted"):
        review.revert(armature, index)
    layers.add(armature)
    assert len(tracks) == 3
    review.revert_all(armature)
    assert (len(tracks), armature.animation_data.action.name) == (0, "Rig")


def test_revert_all_says_when_changes_from_before_its_record_stay(armature):
    repair(armature)
    assert not review.revert_with_report(armature, None).has_older
    scene.smooth(armature, cutoff=3.0)
    journal.clear(Animation(armature))
    repair(armature)
    assert review.revert_with_report(armature, None).has_older


def test_a_key_on_the_layer_outlives_revert_all(armature):
    strip = layers.add(armature)
    repair(armature)
    curve = versions.curves_of(strip.action, versions.slot_of(strip)).find(UPPER, index=1)
    curve.keyframe_points[44].co.y = 0.5
    review.revert_all(armature)
    assert curves(armature)[UPPER, 1].evaluate(45) == 0.5


def test_a_key_beneath_the_layer_outlives_merge_and_revert_all(armature):
    hidden = curves(armature)[UPPER, 1]
    layers.add(armature)
    repair(armature)
    hidden.keyframe_points[24].co.y = 0.5
    for then in (layers.merge, review.revert_all):
        then(armature)
        assert curves(armature)[UPPER, 1].evaluate(25) == 0.5


def test_whole_curves_are_replaced_made_removed_and_reverted(armature):
    raw, index = keys(armature), repair(armature)
    with editing(Rig(armature)) as edit:
        for channel, curve in list(edit.animation.curves.items()):
            trimmed = read_keys(curve)[10:50]
            trimmed["co"][:, 0] -= 10
            edit.replace_curve(*channel, "", trimmed)
        edit.replace_curve('pose.bones["Hips"].location', 0, "", trimmed[:0])
        edit.write_all("location", "Object Transforms", np.array([1.0, 40.0]), np.ones((2, 3)))
    with pytest.raises(BonesetterError, match="only Revert All"):
        review.revert(armature, index)
    assert review.revert_all(armature)
    assert (keys(armature), armature.location[:]) == (raw, (0, 0, 0))


def test_trying_again_takes_no_more_room_and_too_much_is_said(armature, monkeypatch):
    raw = keys(armature)
    for cutoff in (5.0, 4.0, 3.0):
        scene.smooth(armature, ARM, cutoff=cutoff)
    assert len(armature.bonesetter.history) == 1
    assert review.revert_all(armature)
    assert keys(armature) == raw
    monkeypatch.setattr(journal, "MOST_KEYS", 10)
    scene.smooth(armature, ARM, cutoff=3.0)
    assert not review.revert_all(armature)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("on_layer", [False, True])
def test_a_row_is_reverted_in_part_with_no_jolt_and_then_exactly(blender, keep, on_layer):
    armature = build(damage(walk(), "pop", slice(60, 120))[0])
    armature.bonesetter.on_layer = on_layer
    raw_keys, raw = keys(armature), Rig(armature).take
    review.repair(armature, [index := review.add(armature, ARM[:2], 61, 120)])
    repaired, (upper,), (hand,) = Rig(armature).take, raw.skeleton.indices(ARM[0]), raw.skeleton.indices(ARM[2])
    select(armature, ARM[:1])
    ops.revert_part(index=index, frame_start=75, frame_end=108, part="OTHERS" if keep else "SELECTED")
    now = Rig(armature).take.local.rotations
    inside, outside = (repaired, raw) if keep else (raw, repaired)
    assert np.array_equal(now[91, upper], inside.local.rotations[91, upper])
    assert np.array_equal(now[[60, 119], upper], outside.local.rotations[[60, 119], upper])
    assert np.array_equal(now[:, hand], outside.local.rotations[:, hand])
    apart = quat.angle(raw.local.rotations[74, upper], repaired.local.rotations[74, upper])
    assert quat.angle(now[61:120, upper], now[60:119, upper]).max() < 0.3 * apart
    assert review.changed(armature) == []
    review.revert(armature, index)
    assert keys(armature) == raw_keys


def test_a_preview_is_the_repair_and_changes_nothing(armature):
    index = review.add(armature, ARM[:2], 21, 30)
    raw, ghost = (
        keys(armature),
        scene.faults.ghost.ghost_of_repair(*review.preview_with_take(armature, index, 1, "AUTO", "AUTO", ())),
    )
    previewed = review.preview(armature, index)
    assert (keys(armature), len(armature.bonesetter.history), review.rows(armature)[index].status) == (raw, 0, "OPEN")
    assert review.repair(armature, [index]).repairs[0].summary() == previewed.summary()
    elbow = shown(armature, [25], ["Forearm.R"])[0, 0, :3, 3]
    assert np.allclose(ghost.bones[ghost.frames == 25][0, 0, 1], elbow, atol=1e-4)


def turns_of_clips(path):
    """Each clip's name, with how far the upper arm turns from frame 20 to frame 21, where the fault begins."""
    turns = {}
    for performance in performances((Gltf if path.suffix == ".glb" else Fbx).read(path)):
        take = performance.read()
        rotations = take.local.rotations[19:21, take.skeleton.names.index("UpperArm.R")]
        turns[performance.clip.name] = quat.angle(rotations[:1], rotations[1:]).sum()
    return turns


def test_exports_of_an_unmerged_layer_are_as_the_manual_says(run, tmp_path):
    layers.add(armature := build(TAKE))
    repair(armature)
    wanted = pytest.approx(quat.angle(*(np.array(pose_on(armature, frame).expected) for frame in (20, 21))), abs=1e-3)
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "a.glb"))
    assert turns_of_clips(tmp_path / "a.glb") == {"Rig": wanted}
    data = armature.animation_data
    assert (data.action, data.action_influence, data.use_nla) == (None, 1, True)
    assert not any(track.mute for track in data.nla_tracks)
    bpy.ops.export_scene.fbx(filepath=str(tmp_path / "a.fbx"))
    clips = turns_of_clips(tmp_path / "a.fbx")
    assert clips["Rig|Rig Bonesetter"] == wanted != clips["Rig"]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    (none := tmp_path / "none.json").write_text("[]")
    assert run("repair", tmp_path / "a.blend", "-o", tmp_path / "b.fbx", "--faults", none)[0] == 0
    assert turns_of_clips(tmp_path / "b.fbx") == {"Rig": wanted}


@pytest.fixture
def version_2(blender):
    """`make_version_2.py` wrote the file. Returns the keys that its armatures had before any change."""
    if bpy.app.version < (4, 5):
        pytest.skip("the file is Blender 4.5's")
    bpy.ops.wm.open_mainfile(filepath=str(VERSION_2))
    assert (bpy.data.objects["Plain"].bonesetter.version, bpy.context.scene.bonesetter_markers.version) == (2, 1)
    return {
        (c.data_path, c.array_index): read_keys(c)["co"].tolist() for c in versions.all_curves(bpy.data.actions["Raw"])
    }


@pytest.mark.parametrize("name", ["Plain", "Layered", "Before"])
@pytest.mark.parametrize("first", ["nothing", "revert", "tool"])
def test_version_2_reverts(version_2, name, first):
    armature = bpy.data.objects[name]
    assert [row.status for row in review.rows(armature).values()] == ["REPAIRED"]
    if first == "revert":
        review.revert(armature, 0)
        assert points(armature)[UPPER, 1][10:18] == version_2[UPPER, 1][10:18]
    if first == "tool":
        scene.smooth(armature, ARM, cutoff=2.0)
        if name == "Layered":
            layers.merge(armature)
    assert points(armature) != version_2 or (name, first) == ("Before", "revert")
    assert review.revert_all(armature)
    assert points(armature) == version_2


def test_version_2_refuses_moved_keys_until_they_are_moved_back(version_2):
    retime(armature := bpy.data.objects["Plain"], 1, 3)
    with pytest.raises(BonesetterError, match="moved or scaled in time"):
        review.revert_all(armature)
    retime(armature, 1, -3)
    assert review.revert_all(armature)
    assert points(armature) == version_2


def test_marker_rows_of_version_1_are_approved_and_reverted(version_2):
    rows, empties = review.rows(bpy.context.scene), [obj for obj in bpy.data.objects if obj.type == "EMPTY"]
    assert [(row.kind, row.first, row.last) for row in rows.values()] == [("lost", 21, 26), ("jump", 41, 44)]
    assert review.changed(bpy.context.scene) == []
    rows[0].status = "REVIEW"
    ops.approve_marker_fault(index=0)
    assert rows[0].status == "REPAIRED"
    ops.shown_marker_faults(verb="REVERT")
    assert all(points(empty)["location", 0] == [list(key) for key in empty["raw"]] for empty in empties)
    assert [row.status for row in rows.values()] == ["OPEN", "OPEN"]


def test_a_row_whose_every_part_is_reverted_is_open_again(armature):
    raw, index = keys(armature), repair(armature)
    review.revert_part(armature, index, ARM[:1], 1, 60)
    assert review.rows(armature)[index].method.endswith("in part")
    review.revert_part(armature, index, ARM[1:], 1, 60)
    assert (review.rows(armature)[index].status, keys(armature), len(armature.bonesetter.history)) == ("OPEN", raw, 0)
