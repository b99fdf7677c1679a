"""Write a .blend as version 2 had it, with marker rows of version 1. Run it in a checkout of e9bfb47. Usage: FOLDER"""

import sys
import tempfile
from pathlib import Path

import bpy
import numpy as np
from rigs import build
from takes import cut, damage, walk

import bonesetter
from bonesetter.scene import keypoints, review

bonesetter.register()
bpy.ops.wm.read_homefile(use_empty=True)
take = damage(cut(walk(), slice(40)), "pop", slice(10, 18))[0]
for name in ("Plain", "Layered", "Before"):
    bpy.context.view_layer.objects.active = armature = build(take, name)
    if name == "Plain":
        raw = armature.animation_data.action.copy()
        raw.name, raw.use_fake_user = "Raw", True
    armature.bonesetter.on_layer = name == "Layered"
    review.search(armature)
    review.repair(armature)
    if name != "Before":
        bpy.ops.bonesetter.smooth(cutoff=3.0, frame_start=5, frame_end=25)
bpy.ops.bonesetter.before_after()

points = walk().world().positions[:60].copy()
points[20:26, 5] = np.nan
points[40:44, 9] += 0.4
with tempfile.TemporaryDirectory() as folder:
    np.savez(path := Path(folder, "points.npz"), points=points, names=walk().skeleton.names, rate=30.0)
    empties = keypoints.import_points(path)
for empty in empties:
    empty["raw"] = [list(key.co) for key in empty.animation_data.action.fcurves[0].keyframe_points]
keypoints.repair_marker_faults(empties)
bpy.context.preferences.filepaths.save_version = 0
bpy.ops.wm.save_as_mainfile(filepath=str(Path(sys.argv[1], "version-2.blend").absolute()), compress=True)
