"""Armatures for tests, and their poses as Blender itself evaluates them."""

import bpy
import numpy as np

from bonesetter.motion.take import Y_UP_TO_Z_UP
from bonesetter.scene.armature.building import build_armature
from bonesetter.scene.fcurves import versions
from bonesetter.scene.fcurves.animation import Animation
from bonesetter.scene.fcurves.keys import read_keys

MODES = ["QUATERNION", "AXIS_ANGLE", "XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"]


def build(take, name="Rig"):
    return build_armature(take.transformed(Y_UP_TO_Z_UP, 1.0), name)[0]


def select(armature, names):
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="POSE")
    for bone in armature.pose.bones:
        versions.set_selected(bone, bone.name in names)


def shown(armature, frames, names=None):
    """World matrices (frames, bones, 4, 4)."""
    poses = []
    for frame in frames:
        bpy.context.scene.frame_set(int(np.floor(frame)), subframe=float(frame % 1))
        bones = armature.pose.bones
        poses.append([armature.matrix_world @ bones[name].matrix for name in names or bones.keys()])
    return np.array(poses)


def curves(armature):
    return Animation(armature).curves


def keys(armature, outside=None):
    """Every curve's keys as bytes; with `outside`, only those before and after that range."""
    found = {key: read_keys(curve) for key, curve in curves(armature).items()}
    if outside:
        found = {
            key: k[(k["co"][:, 0] < outside[0] - 0.01) | (k["co"][:, 0] > outside[1] + 0.01)]
            for key, k in found.items()
        }
    return {key: k.tobytes() for key, k in found.items()}


def set_mode(armature, mode):
    """Re-key every rotation in another mode, with Blender's own conversions."""
    from mathutils import Euler, Quaternion

    if mode == "QUATERNION":
        return
    animation = Animation(armature)
    for bone in armature.pose.bones:
        old = [animation.curves[bone.path_from_id("rotation_quaternion"), index] for index in range(4)]
        points = [read_keys(curve)["co"] for curve in old]
        rows, euler = [], Euler((0, 0, 0), mode if len(mode) == 3 else "XYZ")
        for values in zip(*(part[:, 1] for part in points)):
            turn = Quaternion(values)
            euler = turn.to_euler(euler.order, euler)
            rows.append(tuple(euler) if len(mode) == 3 else (turn.angle, *turn.axis))
        for curve in old:
            animation.collection().remove(curve)
        bone.rotation_mode = mode
        path = bone.path_from_id("rotation_euler" if len(mode) == 3 else "rotation_axis_angle")
        for index, column in enumerate(np.array(rows).T):
            curve = versions.new_curve(animation.action, animation.slot, path, index, bone.name)
            curve.keyframe_points.add(len(column))
            curve.keyframe_points.foreach_set("co", np.column_stack([points[0][:, 0], column]).astype("f4").ravel())
            curve.update()


def retime(armature, scale, shift):
    for curve in curves(armature).values():
        points = read_keys(curve)["co"] * [scale, 1] + [shift, 0]
        curve.keyframe_points.foreach_set("co", points.astype("f4").ravel())
        curve.update()


def random_rig(random, uneven):
    """Nine bones with random shapes, modes, inheritance and names, keyed sparsely on a moving, parented object."""
    parent = bpy.data.objects.new("Parent", None)
    armature = bpy.data.objects.new("Rig", bpy.data.armatures.new("Rig"))
    for obj in (parent, armature):
        bpy.context.collection.objects.link(obj)
        obj.location, obj.rotation_euler, obj.scale = (
            random.normal(size=3),
            random.normal(size=3),
            [random.uniform(0.3, 2)] * 3,
        )
    armature.parent, bpy.context.view_layer.objects.active = parent, armature
    bpy.ops.object.mode_set(mode="EDIT")
    bones = []
    for index in range(9):
        bone = armature.data.edit_bones.new(['a "b" c', "x.001", "骨", "back\\slash", "]["][index % 5] + str(index))
        bone.parent = bones[random.integers(max(index - 2, 0), index)] if index not in (0, 6) else None
        bone.head = random.normal(size=3)
        bone.use_connect = bool(bone.parent and random.random() < 0.4)
        bone.tail, bone.roll = np.array(bone.head) + random.normal(size=3), random.normal()
        bone.use_inherit_rotation, bone.use_local_location = (bool(flag) for flag in random.random(2) < 0.75)
        bone.inherit_scale = str(random.choice(["FULL", "FIX_SHEAR", "ALIGNED", "AVERAGE", "NONE", "NONE_LEGACY"]))
        bones.append(bone)
    bpy.ops.object.mode_set(mode="POSE")
    for bone in armature.pose.bones:
        bone.rotation_mode = str(random.choice(MODES))
        name = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}.get(
            bone.rotation_mode, "rotation_euler"
        )
        bone.scale = random.uniform(0.7, 1.4, 3 if uneven else 1) * np.ones(3)
        for frame in (-6, 3, 12, 24) if random.random() < 0.85 or bone.parent is None else ():
            bone.location = random.normal(0, 0.2, 3)
            setattr(bone, name, random.normal(0.6, 0.4, len(getattr(bone, name))))
            for channel in (name, "location"):
                bone.keyframe_insert(channel, frame=frame)
    for frame in (-6, 24) if random.random() < 0.5 else ():
        armature.location, armature.rotation_euler = random.normal(size=(2, 3))
        for channel in ("location", "rotation_euler"):
            armature.keyframe_insert(channel, frame=frame)
    return armature
