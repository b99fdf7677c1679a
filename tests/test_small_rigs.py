"""Hand-keyed chains, where most channels never change and no limb or body is to be found."""

import bpy
import numpy as np
import pytest
from rigs import curves, keys, shown

from bonesetter import scene

FRAMES = np.arange(1, 61)


def chain(every=1, lean=0.0):
    armature = bpy.data.objects.new("Chain", bpy.data.armatures.new("Chain"))
    bpy.context.collection.objects.link(armature)
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    parent = None
    for index in range(4):
        bone = armature.data.edit_bones.new(f"b{index}")
        bone.head, bone.tail, bone.parent = (0, 0, index), (lean, 0, index + 1 - lean), parent
        parent = bone
    bpy.ops.object.mode_set(mode="POSE")
    for frame in FRAMES[::every].tolist():
        for index, bone in enumerate(armature.pose.bones):
            bone.rotation_mode, bone.rotation_euler = (
                "XYZ",
                (0.5 + 0.3 * np.sin(frame / 9 + index), 0.3, 0.2 * np.cos(frame / 13)),
            )
            bone.keyframe_insert("rotation_euler", frame=frame)
            bone.keyframe_insert("location", frame=frame)
    return armature


@pytest.mark.parametrize(("name", "span"), [("b1", (30, 30)), ("b1", (25, 34)), ("b0", (25, 34))])
def test_a_displaced_bone_is_the_fault_not_the_stillness_around_it(blender, name, span):
    armature = chain()
    truth, bone, child = shown(armature, FRAMES), armature.pose.bones[name], armature.pose.bones["b2"]
    for frame in range(span[0], span[1] + 1):
        bpy.context.scene.frame_set(frame)
        held, bone.location = child.matrix.copy(), (0.5, 0.3, 0.2)
        bone.keyframe_insert("location")
        bpy.context.view_layer.update()
        if name == "b1":
            child.matrix = held
            child.keyframe_insert("location")
    assert [(repair.fault.first, repair.fault.last) for repair in scene.repair_faults(armature)] == [span]
    assert np.abs(shown(armature, FRAMES) - truth).max() < 0.01


@pytest.mark.parametrize("every", [1, 2, 5])
def test_a_nan_key_among_bezier_keys(blender, every):
    armature = chain(every)
    truth, curve = shown(armature, FRAMES), curves(armature)['pose.bones["b1"].rotation_euler', 0]
    curve.keyframe_points[30 // every].co.y = np.nan
    curve.update()
    scene.repair_range(armature, "b1", 31, 31)
    assert np.abs(shown(armature, FRAMES) - truth).max() < 0.15


def test_one_odd_key_does_not_move_the_others_off_their_frames(blender):
    armature = chain()
    for curve in curves(armature).values():
        curve.keyframe_points.insert(60.16, 0.0)
    before = keys(armature, (20, 30))
    scene.repair_range(armature, "b1", 20, 30)
    assert keys(armature, (20, 30)) == before
    assert {len(curve.keyframe_points) for curve in curves(armature).values()} == {61}


def test_ik_editing_follows_its_target_when_bones_point_elsewhere(blender):
    armature = chain(lean=1.0)
    start = shown(armature, range(20, 31), ["b3"])[:, 0, :3, 3]
    scene.ik_edit.begin(armature, "b3", 20.0, 30.0).location.z -= 0.2
    armature.pose.bones["b3"].name = "renamed"
    scene.ik_edit.apply(armature)
    assert np.allclose(shown(armature, range(20, 31), ["renamed"])[:, 0, :3, 3], start - [0, 0, 0.2], atol=0.02)
