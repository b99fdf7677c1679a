"""A command for the judge that repairs each take as FBX or glTF: judge.py told --command "python converted.py fbx"

Blender's stock importers and exporters do the conversions, there and back.
"""

import os
import sys
from pathlib import Path

import bpy
import numpy as np
from shared import SHARED  # noqa: F401, for the path to the judge

from bonesetter.cli import main
from bonesetter.scene.files import disconnect_bones

import in_blender  # isort: skip
import motion  # isort: skip

form, verb, source, _, output, *rest = sys.argv[1:]
take, there, back = (
    motion.Take.read(Path(source)),
    Path(source).with_suffix(f".{form}"),
    Path(output).with_suffix(f".{form}"),
)
bpy.ops.wm.read_homefile(use_empty=True)
bpy.ops.import_anim.bvh(filepath=source, update_scene_fps=True, update_scene_duration=True)
scene, original = bpy.context.scene, bpy.context.object
rate, scene.render.fps_base = scene.render.fps, 1.0
for curve in original.animation_data.action.fcurves:  # neither format can hold NaN
    points = np.empty(2 * len(curve.keyframe_points), np.float32)
    curve.keyframe_points.foreach_get("co", points)
    curve.keyframe_points.foreach_set("co", np.nan_to_num(points))
# FBX stores a rest pose only for bones that skin a mesh.
bpy.ops.mesh.primitive_cube_add()
mesh = bpy.context.object
mesh.parent, mesh.modifiers.new("Skin", "ARMATURE").object = original, original
for bone in original.data.bones:
    mesh.vertex_groups.new(name=bone.name).add([0], 1, "REPLACE")
if form == "fbx":
    bpy.ops.export_scene.fbx(filepath=str(there), add_leaf_bones=False, bake_anim_simplify_factor=0)
else:
    bpy.ops.export_scene.gltf(filepath=str(there))

status = main([verb, str(there), "-o", str(back), *rest])

bpy.ops.wm.read_homefile(use_empty=True)
bpy.context.scene.render.fps = rate
(bpy.ops.import_scene.fbx if form == "fbx" else bpy.ops.import_scene.gltf)(filepath=str(back))
disconnect_bones()
in_blender.copy_pose(next(obj for obj in bpy.data.objects if obj.type == "ARMATURE"), take)
take.write(Path(output))
os._exit(status)
