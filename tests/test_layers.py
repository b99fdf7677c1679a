"""Layers, Before / After, Revert All, and going through a long list."""

import bpy
import make_take
import numpy as np
import pytest
from rigs import build, keys, select, shown
from takes import cut, damage, walk

from bonesetter import BonesetterError, scene
from bonesetter.motion import quaternions as quat
from bonesetter.scene import layers, review
from bonesetter.scene.faults import ghost
from bonesetter.scene.fcurves import versions
from bonesetter.scene.fcurves.animation import Animation
from bonesetter.scene.fcurves.keys import read_keys
from bonesetter.ui.fault_details import likely_within
from bonesetter.ui.fault_list import short

ops = bpy.ops.bonesetter
FRAMES = range(1, 101, 3)
TAKE = damage(cut(walk(), slice(100)), "pop", slice(40, 54))[0]


def work(armature):
    """A repair, a tool, and one that keys a channel which the take does not animate."""
    ops.find_faults()
    ops.repair_faults()
    ops.smooth(cutoff=3.0)
    select(armature, ["Hand.L"])
    bpy.context.scene.cursor.location = (2, 0, 3)
    ops.aim(frame_start=1, frame_end=20)


def without_a_hand():
    armature = build(TAKE)
    animation = Animation(armature)
    for curve in [curve for (path, _), curve in animation.curves.items() if "Hand.L" in path]:
        animation.collection().remove(curve)
    armature.pose.bones["Hand.L"].rotation_quaternion = quat.exp(np.array([0.3, 0, 0]))
    return armature


def raw(action):
    return {(curve.data_path, curve.array_index): read_keys(curve).tobytes() for curve in versions.all_curves(action)}


def test_a_layer_shows_the_direct_result_and_muted_the_capture_and_merges(blender):
    work(armature := without_a_hand())
    direct, direct_keys = shown(armature, FRAMES), keys(armature)
    bpy.ops.wm.read_homefile(use_empty=True)
    armature = without_a_hand()
    capture, action, before = shown(armature, FRAMES), armature.animation_data.action, keys(armature)
    armature.bonesetter.on_layer = True
    work(armature)
    assert raw(action) == before
    assert np.allclose(shown(armature, FRAMES), direct, atol=1e-5)
    ops.before_after()
    assert np.allclose(shown(armature, FRAMES), capture, atol=1e-6)
    ops.before_after()
    ops.merge_layer()
    assert np.allclose(shown(armature, FRAMES), direct, atol=1e-5)
    assert (keys(armature).keys(), armature.animation_data.action, len(bpy.data.actions)) == (
        direct_keys.keys(),
        action,
        1,
    )
    assert not armature.animation_data.nla_tracks
    ops.revert_all()
    assert keys(armature) == before


def test_a_faded_layer_merges_as_it_shows(blender):
    armature = build(TAKE)
    capture, strip = shown(armature, FRAMES), layers.add(armature)
    strip.influence = 0.5
    scene.repair_faults(armature)
    faded = shown(armature, FRAMES)
    for frame, value in ((40, 0.0), (54, 1.0)):
        strip.influence = value
        strip.keyframe_insert("influence", frame=frame)
    keyed = shown(armature, FRAMES)
    layers.merge(armature)
    assert np.abs(faded - capture).max() > 0.1 < np.abs(keyed - faded).max()
    assert np.allclose(shown(armature, FRAMES), keyed, atol=1e-4)


@pytest.mark.parametrize("on_layer", [False, True])
def test_before_after_the_ghost_and_revert_all_cover_every_tool(blender, tmp_path, on_layer):
    armature = without_a_hand()
    capture, before = shown(armature, FRAMES), keys(armature)
    armature.bonesetter.on_layer = on_layer
    work(armature)
    after = shown(armature, FRAMES)
    hands = ghost.ghost_of_take(armature, 0).bones[1:101:3, :, 0]
    assert np.allclose(np.sort(hands[..., 2], 1), np.sort(capture[:, 1:, 2, 3], 1), atol=1e-4)
    ops.before_after()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    armature = bpy.data.objects["Rig"]
    assert np.allclose(shown(armature, FRAMES), capture, atol=1e-6)
    assert len(review.rows(armature)) == 1
    ops.before_after()
    assert np.allclose(shown(armature, FRAMES), after, atol=1e-6)
    ops.revert_all()
    assert (keys(armature), len(bpy.data.actions)) == (before, 1)
    assert np.allclose(shown(armature, FRAMES), capture, atol=1e-6)
    assert [row.status for row in armature.bonesetter.faults] == ["OPEN"]


def test_a_failure_leaves_no_layer(blender):
    armature = build(TAKE)
    armature.bonesetter.on_layer, action = True, armature.animation_data.action
    Animation(armature).curves['pose.bones["Head"].rotation_quaternion', 0].lock = True
    with pytest.raises(BonesetterError, match="locked"):
        scene.smooth(armature, cutoff=1.0)
    assert (armature.animation_data.action, len(bpy.data.actions)) == (action, 1)


@pytest.mark.parametrize("on_layer", [False, True])
def test_tools_work_under_the_users_own_layer(blender, on_layer):
    def layered(take):
        armature = build(take)
        data = armature.animation_data
        data.nla_tracks.new().strips.new("Capture", 1, data.action)
        data.action, data.action_blend_type = None, "COMBINE"
        armature.pose.bones["UpperArm.R"].rotation_quaternion = quat.exp(np.array([0.5, 0.2, 0]))
        data.action_blend_type = "REPLACE"
        armature.pose.bones["UpperArm.R"].keyframe_insert("rotation_quaternion", frame=1)
        data.action_blend_type = "COMBINE"
        return armature

    truth, armature = shown(layered(cut(walk(), slice(100))), FRAMES), layered(TAKE)
    armature.bonesetter.on_layer, own = on_layer, raw(armature.animation_data.action)
    assert len(scene.repair_faults(armature)) == 1
    assert np.abs(shown(armature, FRAMES) - truth).max() < 0.05
    scene.pin(armature, "Hand.R", 10, 14)
    assert np.ptp(shown(armature, range(10, 15), ["Hand.R"]), axis=0).max() < 2e-3
    assert raw(armature.animation_data.action) == own


def test_stepping_playing_approving_and_acting_on_the_shown_rows(blender):
    armature, context = build(make_take.damaged(walk())), bpy.context
    ops.find_faults()
    record, settings = armature.bonesetter, context.scene.bonesetter
    for step, index in ((ops.next_fault, 0), (ops.next_fault, 1), (ops.previous_fault, 0), (ops.previous_fault, 4)):
        step()
        assert (record.active, context.scene.frame_current) == (index, record.faults[index].first)
    ops.play_fault()
    ops.next_fault()
    assert (
        context.scene.frame_preview_start
        < record.faults[0].first
        < context.scene.frame_preview_end
        < record.faults[2].first
    )
    ops.play_fault()
    assert not context.scene.use_preview_range
    settings.filter_text = "thigh"
    shows = [any("Thigh" in name for name in row.bones.keys()) for row in record.faults]  # noqa: SIM118
    for verb, status in (("REPAIR", "REPAIRED"), ("REVERT", "OPEN"), ("IGNORE", "IGNORED")):
        ops.shown_faults(verb=verb)
        assert [row.status for row in record.faults] == [status if own else "OPEN" for own in shows]
    review.repair(armature, [0])
    record.faults[0].status = "REVIEW"
    ops.approve_fault(index=0)
    assert (record.faults[0].status, any(shows), all(shows)) == ("REPAIRED", True, False)


@pytest.mark.parametrize(("scale", "ending"), [(1.0, "cm"), (100.0, "% of the body's size")])
def test_rows_read_well_in_any_unit_and_under_any_prefix(blender, scale, ending):
    armature = build(TAKE.transformed(quat.IDENTITY, scale))
    for bone in armature.data.bones:
        bone.name = f"mixamorig:{bone.name}"
    review.search(armature)
    review.repair(armature)
    assert likely_within(bpy.context, armature, 0.03 * scale).endswith(ending)
    assert short(armature, "mixamorig:Forearm.R") == "Forearm.R"
