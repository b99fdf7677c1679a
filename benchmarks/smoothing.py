"""Add 1° of noise to every rotation channel, and compare Smooth with Blender's curve filters at their defaults.

The filters need a Graph Editor, so this runs in a window: blender --python benchmarks/smoothing.py -- ZIP FOLDER
"""

import importlib
import os
import sys
from pathlib import Path

import bpy
import numpy as np

ARCHIVE, FOLDER = (Path(word).absolute() for word in sys.argv[sys.argv.index("--") + 1 :])


def main() -> None:
    window = bpy.context.window_manager.windows[0]
    area = next(area for area in window.screen.areas if area.type == "VIEW_3D")
    area.type = "GRAPH_EDITOR"
    area.spaces.active.dopesheet.show_only_selected = False
    with bpy.context.temp_override(window=window, area=area, region=area.regions[-1]):
        bpy.ops.extensions.package_install_files(filepath=str(ARCHIVE), repo="user_default", enable_on_install=True)
        rows = [compare(path) for path in sorted(FOLDER.glob("*.bvh"))]
    print("mean".ljust(22), *(f"{value:.2f}" for value in np.mean(rows, 0)), flush=True)
    os._exit(0)


def compare(path: Path) -> list[float]:
    """The mean angle from the clean take, in degrees: noisy, Butterworth, Gaussian, Bonesetter."""
    package = importlib.import_module("bl_ext.user_default.bonesetter")
    scene, quat = package.scene, package.motion.quaternions
    for blocks in (bpy.data.objects, bpy.data.actions):
        bpy.data.batch_remove(list(blocks))
    bpy.ops.import_anim.bvh(filepath=str(path), update_scene_fps=True)
    armature, random, errors = bpy.context.object, np.random.default_rng(0), []
    clean = scene.armature.reading.Rig(armature).take.local.rotations
    noisy = {}
    for (data_path, _), curve in scene.animation.Animation(armature).curves.items():
        points, turning = scene.keys.read_field(curve, "co"), "rotation" in data_path
        points[:, 1] += turning * random.normal(0, np.radians(1), len(points))
        curve.lock, noisy[curve] = not turning, points
    for method in (
        lambda: None,
        bpy.ops.graph.butterworth_smooth,
        bpy.ops.graph.gaussian_smooth,
        lambda: scene.smooth(armature),
    ):
        for curve, points in noisy.items():
            curve.keyframe_points.foreach_set("co", points.ravel())
            curve.update()
        method()
        # The first frames are left out, since many takes open with a jump from the rest pose.
        errors.append(
            np.degrees(quat.angle(scene.armature.reading.Rig(armature).take.local.rotations, clean)[30:].mean())
        )
    print(path.stem.ljust(22), *(f"{value:.2f}" for value in errors), flush=True)
    return errors


bpy.app.timers.register(main, first_interval=1.0)
