"""Rigify's rigs and a hand-made one, with a take on their controls. Only this file knows Rigify's names."""

import addon_utils
import bpy
import numpy as np

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.motion import quaternions as quat
from bonesetter.motion import roles
from bonesetter.motion.arrays import norm, unit
from bonesetter.motion.take import Y_UP_TO_Z_UP
from bonesetter.scene.fcurves import channels, versions
from bonesetter.scene.fcurves.animation import Animation, bone_path
from bonesetter.scene.fcurves.edits import Edit

SIDES = ("L", "R")
BODY = ["DEF-spine", "DEF-spine.003", "DEF-spine.006"] + [
    f"ORG-{name}.{side}" for side in SIDES for name in ("upper_arm", "forearm", "hand", "thigh", "shin", "foot")
]


def rigify(metarig="basic_human"):
    addon_utils.enable("rigify", default_set=True)
    try:
        getattr(bpy.ops.object, f"armature_{metarig}_metarig_add")()
        plan = bpy.context.object
        bpy.ops.pose.rigify_generate()
    finally:
        addon_utils.disable("rigify", default_set=True)
    bpy.data.objects.remove(plan)
    bpy.context.scene.render.fps = 30
    return bpy.context.object


def key(rig, name, rotations=None, places=None):
    """From frame 1. Both are in the armature's space at rest, as changes from the rest pose."""
    bone = rig.pose.bones[name]
    rest = quat.from_matrix(np.array(bone.bone.matrix_local)[:3, :3])
    tracks = {}
    if rotations is not None:
        own = quat.relative(rest, quat.multiply(rotations, rest))
        values = channels.from_quaternions(bone.rotation_mode, np.nan_to_num(own, nan=0.5), None, None)
        tracks[channels.rotation_property(bone)] = np.where(np.isfinite(own[:, :1]), values, np.nan)
    if places is not None:
        tracks["location"] = quat.unrotate(rest, places) if bone.bone.use_local_location else places
    if Animation(rig).action is None:
        versions.assign_action(rig, bpy.data.actions.new("Take"))
    with Edit(Animation(rig)) as edit:
        for channel, values in tracks.items():
            edit.write_all(f"{bone_path(name)}.{channel}", name, np.arange(len(values)) + 1.0, values)


def perform(rig, take, truth=None, poles=True):
    """Put a Y-up biped's take on a Rigify human, with FK arms and IK legs. Returns each source bone's controls."""
    analysis = TakeAnalysis((truth or take).transformed(Y_UP_TO_Z_UP, 1.0))
    world, bones, names = take.transformed(Y_UP_TO_Z_UP, 1.0).world(), analysis.biped.bones, take.skeleton.names
    versions.assign_action(rig, bpy.data.actions.new("Take"))
    turns, hub, rest = quat.multiply(world.rotations, quat.inverse(Y_UP_TO_Z_UP)), analysis.body.hub, rig.data.bones

    def head(name):
        return np.array(rest[name].head_local)

    scale = 0.98 * (rest["ORG-thigh.L"].length + rest["ORG-shin.L"].length) / analysis.biped.leg
    floor = np.percentile(analysis.world.positions[:, bones[roles.ANKLES], 2], 5) - head("ORG-foot.L")[2] / scale
    places, arm = (
        (world.positions - [0, 0, floor]) * scale,
        next(m for m in analysis.limbs if m.upper == bones[roles.SHOULDERS][0]),
    )
    chest, middle = take.skeleton.parents[arm.path[0]], (head("ORG-thigh.L") + head("ORG-thigh.R")) / 2
    pivot = places[:, bones[roles.HIPS]].mean(1) + quat.rotate(turns[:, hub], head("torso") - middle)
    key(rig, "torso", turns[:, hub], pivot - head("torso"))
    key(rig, "chest", quat.relative(turns[:, hub], turns[:, chest]))
    key(rig, "head", quat.relative(turns[:, hub], turns[:, bones[roles.HEAD]]))
    controls = {names[hub]: ["torso"], names[chest]: ["chest"], names[bones[roles.HEAD]]: ["head"]}
    for index, side in enumerate(SIDES):
        above = turns[:, chest]
        rig.pose.bones[f"upper_arm_parent.{side}"]["IK_FK"] = 1.0
        for name, role in (("upper_arm", roles.SHOULDERS), ("forearm", roles.ELBOWS), ("hand", roles.WRISTS)):
            bone, own = bones[role][index], rest[f"{name}_fk.{side}"]
            aligned = quat.between(
                np.array(own.tail_local - own.head_local), quat.rotate(Y_UP_TO_Z_UP, take.skeleton.tips[bone])
            )
            key(rig, own.name, quat.relative(above, above := quat.multiply(turns[:, bone], aligned)))
            controls[names[bone]] = [own.name]
        hip, knee, ankle = (bones[role][index] for role in (roles.HIPS, roles.KNEES, roles.ANKLES))
        key(rig, f"foot_ik.{side}", turns[:, ankle], places[:, ankle] - head(f"foot_ik.{side}"))
        swivel = f"thigh_ik_target.{side}" if poles else f"thigh_ik.{side}"
        if poles:
            ahead = unit(
                quat.rotate(turns[:, hip], np.array([0, -1.0, 0])) + quat.rotate(turns[:, knee], np.array([0, -1.0, 0]))
            )
            rig.pose.bones[f"thigh_parent.{side}"]["pole_vector"] = True
            rig.pose.bones[f"thigh_parent.{side}"]["pole_parent"] = 0
            key(rig, swivel, places=places[:, knee] + 0.5 * ahead - head(swivel))
        controls |= {names[hip]: [swivel], names[knee]: [swivel], names[ankle]: [f"foot_ik.{side}"]}
    rig.update_tag()
    return controls


def trot(rig, count=120):
    """A Rigify quadruped that walks on its four IK feet."""
    time = np.arange(count) / 30
    feet = [bone.name for bone in rig.pose.bones if "foot_ik." in bone.name and bone.custom_shape]
    for index, name in enumerate(feet):
        cycles = time * 1.3 + 0.25 * index
        swing = np.clip((cycles % 1 - 0.6) / 0.4, 0, 1)
        along = (np.floor(cycles) + swing * swing * (3 - 2 * swing) - 0.25 * index - 0.3) * 0.25
        key(rig, name, places=np.column_stack([0 * time, -along, 0.05 * np.sin(np.pi * swing) ** 2]))
    sway = quat.exp(np.outer(np.sin(time * 8.2), [0.02, 0.03, 0.03]))
    key(rig, "torso", sway, np.column_stack([0 * time, -0.325 * time, 0.01 * np.sin(time * 16) - 0.06]))
    key(rig, "head", quat.exp(np.outer(np.sin(time * 2), [0.1, 0, 0.3])))
    return feet


def with_ik_legs(rig, take):
    """Give the bundled figure's armature a target and a pole for each leg, as people do by hand, keyed to its take."""
    world = take.transformed(Y_UP_TO_Z_UP, 1.0).world()
    bpy.ops.object.mode_set(mode="EDIT")
    bones = rig.data.edit_bones
    for side in SIDES:
        foot, target, pole = bones[f"Foot.{side}"], bones.new(f"Target.{side}"), bones.new(f"Pole.{side}")
        target.head, target.tail, target.roll = foot.head, foot.tail, foot.roll
        pole.head, pole.tail = (0, -1, 0), (0, -1, 0.1)
    bpy.ops.object.mode_set(mode="POSE")
    animation = Animation(rig)
    for side in SIDES:
        hip, knee, ankle = take.skeleton.indices(f"{name}.{side}" for name in ("Thigh", "Shin", "Foot"))
        for curve in [
            c
            for (path, _), c in animation.curves.items()
            if any(take.skeleton.names[b] in path for b in (hip, knee, ankle))
        ]:
            animation.collection().remove(curve)
        animation = Animation(rig)
        ik, facing = (
            rig.pose.bones[f"Shin.{side}"].constraints.new("IK"),
            rig.pose.bones[f"Foot.{side}"].constraints.new("COPY_ROTATION"),
        )
        ik.target = ik.pole_target = facing.target = rig
        ik.subtarget = facing.subtarget = f"Target.{side}"
        ik.pole_subtarget, ik.chain_count, ik.pole_angle = f"Pole.{side}", 2, -np.pi / 2
        rig.pose.bones[f"Shin.{side}"].rotation_quaternion = quat.exp(np.array([-0.5, 0, 0]))
        turns = quat.multiply(world.rotations, quat.inverse(Y_UP_TO_Z_UP))
        key(
            rig,
            f"Target.{side}",
            turns[:, ankle],
            world.positions[:, ankle] - rig.data.bones[f"Target.{side}"].head_local,
        )
        key(
            rig,
            f"Pole.{side}",
            places=world.positions[:, knee] + quat.rotate(turns[:, hip], np.array([0, -0.5, 0])) - [0, -1, 0],
        )


def apart(a, b):
    """The mean over frames of the worst distance between two sets of matrices (frames, bones, 4, 4)."""
    return norm(a[..., :3, 3] - b[..., :3, 3]).max(1).mean()
