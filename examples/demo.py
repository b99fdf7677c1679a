"""Find and repair the faults of the bundled take in Blender, and save it. Usage: demo.py OUT.blend"""

import sys
from pathlib import Path

import bpy

import bonesetter

output = Path(sys.argv[1]).absolute()
bpy.ops.wm.read_homefile(use_empty=True)
bonesetter.register()

armature, _ = bonesetter.scene.import_bvh(Path(__file__).with_name("walk.bvh"))
for fault in bonesetter.scene.review.search(armature):
    print(f"Found {fault.kind} on frames {fault.frames()}: {fault.reason}")
for repair in bonesetter.scene.review.repair(armature).repairs:
    print(repair.summary())

output.parent.mkdir(parents=True, exist_ok=True)
bpy.ops.wm.save_as_mainfile(filepath=str(output))
print(f"Saved {output}")
