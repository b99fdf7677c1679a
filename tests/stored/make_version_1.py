"""Write the stored formats as their version 1 had them. Run it on bpy 4.2, in a checkout of f6f2e0d. Usage: FOLDER"""

import sys
from pathlib import Path

import bpy
from rigs import build
from takes import ARM, cut, damage, walk

import bonesetter
from bonesetter.formats.fault_list import dump_faults
from bonesetter.scene import review

bonesetter.register()
bpy.ops.wm.read_homefile(use_empty=True)
armature = build(damage(cut(walk(), slice(40)), "pop", slice(10, 18))[0])
Path(sys.argv[1], "version-1.json").write_text(dump_faults({"a.bvh": review.search(armature)}) + "\n")
review.repair(armature)
review.ignore(armature, review.add(armature, ARM[2], 30, 32))
bpy.ops.bonesetter.find_contacts()
bpy.context.preferences.filepaths.save_version = 0
bpy.ops.wm.save_as_mainfile(filepath=str(Path(sys.argv[1], "version-1.blend").absolute()), compress=True)
