"""A control rig's deform bones as one tree under its root, as a game engine needs them.

A rig such as Rigify's hangs its limbs from helper bones, some of which are not even below the root.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ..fcurves.animation import scene_of
from ..rigs.reading import ControlRig
from .root_bone import edit_bones, root_control


@contextmanager
def game_skeleton(armature: Any, also: set[str]) -> Iterator[Any]:
    """Yield a temporary armature that follows a control rig, with its root, its deform bones and those named `also`."""
    scene = scene_of(armature)
    parents = _parents(ControlRig(armature, None, as_it_is=True, frames=np.array([float(scene.frame_current)])), also)
    copy: Any = bpy.data.objects.new(armature.name, data := bpy.data.armatures.new(armature.data.name))
    try:
        scene.collection.objects.link(copy)
        bpy.context.view_layer.update()
        with edit_bones(copy) as bones:
            for name in parents:
                bone = bones.new(name)
                bone.tail = 0, armature.data.bones[name].length, 0
                bone.matrix = armature.data.bones[name].matrix_local
            for name, parent in parents.items():
                bones[name].parent = bones.get(parent)
        copy.constraints.new("COPY_TRANSFORMS").target = armature
        for bone in copy.pose.bones:
            for kind in ("COPY_LOCATION", "COPY_ROTATION", "COPY_SCALE"):
                constraint = bone.constraints.new(kind)
                constraint.target, constraint.subtarget = armature, bone.name
                constraint.owner_space = constraint.target_space = "POSE"
            # A stretched bone would shear its children, which neither format can hold. So it grows evenly, by as much
            # as its length does: the cube of that is the change of volume that Blender spreads over the three axes.
            constraint.use_x = constraint.use_z = False
            constraint.use_make_uniform, constraint.power = True, 3
        yield copy
    finally:
        bpy.data.batch_remove([copy, data])


def _parents(rig: ControlRig, also: set[str]) -> dict[str, str]:
    """Return the name of each kept bone's parent, or empty text: a kept ancestor, or else the body part above it."""
    names, body, root = rig.rest.names, rig.body, root_control(rig)
    kept = [index for index, bone in enumerate(rig.bones) if bone.bone.use_deform or bone.name in also]
    kept = [bone for bone in kept if bone != root]
    # Parents come first, so of the bones along one body part, this has the last.
    ends = {int(body.shown_by[bone]): names[bone] for bone in kept if body.shown_by[bone] >= 0}
    parents = {} if root is None else {names[root]: ""}
    for bone in kept:
        above, part = int(rig.rest.parents[bone]), int(body.shown_by[bone])
        while above >= 0 and above not in kept:
            above = int(rig.rest.parents[above])
        part_above = ends.get(int(body.parents[part]), "") if part >= 0 else ""
        parents[names[bone]] = names[above] if above >= 0 else part_above or ("" if root is None else names[root])
    return parents
