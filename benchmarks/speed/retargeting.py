"""Retarget beside Copy Rotation constraints and Blender's bake, onto a character of other proportions."""

from dataclasses import replace
from typing import Any

import bpy
import numpy as np
import takes
from table import race, timed

import bonesetter
from bonesetter.motion import Pose, Take
from bonesetter.motion.take import Y_UP_TO_Z_UP
from bonesetter.retarget.shape import at_rest
from bonesetter.scene.armature.building import build_armature
from bonesetter.scene.fcurves.versions import set_selected


def long_armed(take: Take) -> Take:
    """Return the take's skeleton at rest, with longer arms and shorter legs. Its rest pose suits the constraints."""
    skeleton = take.skeleton
    scales = np.ones((len(skeleton), 1))
    for limb, scale in zip(takes.limbs(take), (1.25, 1.25, 0.8, 0.8)):
        scales[skeleton.indices(limb[1:])] = scale
    return at_rest(replace(skeleton, rest=Pose(skeleton.rest.rotations, skeleton.rest.positions * scales)))


def start_over(take: Take) -> tuple[Any, Any]:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = takes.RATE
    source, target = (
        build_armature(each.transformed(Y_UP_TO_Z_UP, 1.0), "Rig")[0] for each in (take, long_armed(take))
    )
    target.animation_data_clear()
    for obj in (source, target):
        obj.select_set(obj == target)
    bpy.context.view_layer.objects.active = target
    bpy.ops.object.mode_set(mode="POSE")
    return source, target


def constrain_and_bake(source: Any, target: Any) -> None:
    for bone in target.pose.bones:
        for kind in ("COPY_ROTATION",) if bone.parent else ("COPY_ROTATION", "COPY_LOCATION"):
            constraint = bone.constraints.new(kind)
            constraint.target, constraint.subtarget = source, bone.name
        set_selected(bone, True)
    options = {"visual_keying": True, "clear_constraints": True, "channel_types": {"LOCATION", "ROTATION"}}
    bpy.ops.nla.bake(frame_start=1, frame_end=takes.FRAMES, bake_types={"POSE"}, **options)


def main() -> None:
    take, pair = takes.clean(), []

    def prepare() -> None:
        pair[:] = start_over(take)

    ours = timed(lambda: bonesetter.scene.retargeting.retarget(*pair), prepare, 3)
    race(
        "Retarget", ours, "Copy Rotation constraints and bake", timed(lambda: constrain_and_bake(*pair), prepare, 3), 5
    )


if __name__ == "__main__":
    bonesetter.register()
    main()
