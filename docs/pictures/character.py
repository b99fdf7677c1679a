"""A skinned Rigify human that performs the bundled take."""

import importlib
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

ROOT = Path(__file__).parents[2]
FRAMES = 150
_THICKNESS = {"spine.006": 0.11, "spine.00": 0.06, "spine": 0.13, "thigh": 0.075, "shin": 0.055, "hand": 0.035}


def helper(addon: Any, name: str) -> Any:
    """Return a module of tests/ or examples/, which knows the installed extension as `bonesetter`."""
    sys.modules |= {
        own.replace(addon.__name__, "bonesetter"): module
        for own, module in list(sys.modules.items())
        if own.startswith(addon.__name__)
    }
    sys.path += [str(ROOT / "tests"), str(ROOT / "examples")]
    return importlib.import_module(name)


def at_rest(addon: Any) -> Any:
    """Return the character with no action, alone in the scene."""
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    bpy.data.batch_remove(list(bpy.data.objects))
    rig = helper(addon, "control_rigs").rigify()
    _skin(rig)
    for group in rig.data.collections_all:
        group.is_visible = group.name in ("Root", "Torso", "Arm.L (FK)", "Arm.R (FK)", "Leg.L (IK)", "Leg.R (IK)")
    return rig


def skinned(addon: Any, take: Any) -> Any:
    """Return the character performing a take or, for None, the bundled walk with its faults."""
    rig, takes, part = at_rest(addon), helper(addon, "make_take"), slice(FRAMES)
    performed = (take or takes.damaged(takes.walk())).part(part)
    helper(addon, "control_rigs").perform(rig, performed, takes.walk().part(part))
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 1, FRAMES
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="POSE")
    return rig


def rough_take(addon: Any) -> Any:
    """Return the bundled walk as a camera's tracker might give it: shaky, and on a tilted floor."""
    take, random = helper(addon, "make_take").walk(), np.random.default_rng(0)
    quat = importlib.import_module("bonesetter.motion.quaternions")
    take.local.rotations[:] = quat.multiply(take.local.rotations, quat.exp(random.normal(0, 0.04, (len(take), 16, 3))))
    take.local.positions[:, 0] += random.normal(0, 0.008, (len(take), 3))
    return take.transformed(quat.exp(np.array([-0.09, 0, 0.05])), 1.0)


def _skin(rig: Any) -> None:
    """Give the rig one mesh, with a rounded piece on each deform bone."""
    pieces = []
    for bone in (bone for bone in rig.data.bones if bone.use_deform and "breast" not in bone.name):
        name = bone.name.replace("spine.001", "spine").replace("spine.002", "spine").replace("spine.003", "spine")
        radius = next((size for part, size in _THICKNESS.items() if part in name), 0.045)
        bpy.ops.mesh.primitive_uv_sphere_add(segments=16, ring_count=10)
        pieces.append(piece := bpy.context.object)
        shape = Matrix.Translation((0, bone.length / 2, 0)) @ Matrix.Diagonal(
            (radius, bone.length / 2 + radius * 0.7, radius * 0.9, 1)
        )
        piece.data.transform(bone.matrix_local @ shape)
        piece.data.shade_smooth()
        piece.vertex_groups.new(name=bone.name).add(range(len(piece.data.vertices)), 1, "REPLACE")
    for piece in pieces:
        piece.select_set(True)
    bpy.ops.object.join()
    bpy.context.object.modifiers.new("Skin", "ARMATURE").object = rig
    bpy.context.object.parent = rig
    bpy.context.object.select_set(False)
    rig.select_set(True)
