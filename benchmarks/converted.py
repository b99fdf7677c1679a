"""A command for the judge that repairs each take as FBX or glTF: judge.py told --command "python converted.py fbx"

Blender's stock importers and exporters do the conversions, there and back. They turn NaN into zero, so the form `bvh`
does only that, for comparison. Converted inputs are kept under the temporary folder, since exporting is the slow part.
"""

import hashlib
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from shared import SHARED  # noqa: F401, for the path to the judge

from bonesetter.cli import main

import motion  # isort: skip

form, verb, source, _, output, *rest = sys.argv[1:]
take = motion.Take.read(Path(source))
take.values = np.nan_to_num(take.values)
take.write(Path(source))
if form == "bvh":
    sys.exit(main([verb, source, "-o", output, *rest]))

import bpy  # noqa: E402
import in_blender  # noqa: E402

from bonesetter.scene.files import clear, disconnect_bones  # noqa: E402

there = Path(tempfile.gettempdir(), "converted", f"{hashlib.sha1(Path(source).read_bytes()).hexdigest()}.{form}")
back, rate = Path(output).with_suffix(f".{form}"), round(1 / take.frame_time)
if not there.exists():
    there.parent.mkdir(exist_ok=True)
    clear()
    bpy.ops.import_anim.bvh(filepath=source, update_scene_duration=True)
    scene, original = bpy.context.scene, bpy.context.object
    scene.render.fps = rate
    # FBX stores a rest pose only for bones that skin a mesh.
    bpy.ops.mesh.primitive_cube_add()
    mesh = bpy.context.object
    mesh.parent, mesh.modifiers.new("Skin", "ARMATURE").object = original, original
    for bone in original.data.bones:
        mesh.vertex_groups.new(name=bone.name).add([0], 1, "REPLACE")
    if form == "fbx":
        bpy.ops.export_scene.fbx(filepath=str(back), add_leaf_bones=False, bake_anim_simplify_factor=0)
    else:
        bpy.ops.export_scene.gltf(filepath=str(back))
    back.replace(there)

status = main([verb, str(there), "-o", str(back), *rest])

clear()
bpy.context.scene.render.fps = rate
(bpy.ops.import_scene.fbx if form == "fbx" else bpy.ops.import_scene.gltf)(filepath=str(back))
disconnect_bones()
in_blender.copy_pose(next(obj for obj in bpy.data.objects if obj.type == "ARMATURE"), take)
take.write(Path(output))
os._exit(status)
