"""Repair every BVH file in a folder and save each as a .blend, with the installed extension.

blender --background --python-exit-code 1 --python batch.py -- IN_FOLDER OUT_FOLDER
"""

import importlib
import sys
from pathlib import Path

import bpy

# An extension's module is named after the repository that it was installed to.
name = next((key for key in bpy.context.preferences.addons.keys() if key.endswith(".bonesetter")), "bonesetter")  # noqa: SIM118
bonesetter = importlib.import_module(name)

source, destination = map(Path, sys.argv[sys.argv.index("--") + 1 :])
destination.mkdir(parents=True, exist_ok=True)
failed = False
for path in sorted(source.glob("*.bvh")):
    bpy.ops.wm.read_homefile(use_empty=True)  # read_factory_settings would disable the extension
    try:
        armature, _ = bonesetter.scene.import_bvh(path)
        for repair in bonesetter.scene.repair_faults(armature):
            print(f"{path.name}: {repair.summary()}")
    except bonesetter.BonesetterError as error:
        print(error, file=sys.stderr)
        failed = True
    else:
        bpy.ops.wm.save_as_mainfile(filepath=str(destination.absolute() / f"{path.stem}.blend"))
if failed:
    sys.exit(2)
