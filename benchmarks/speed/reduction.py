"""Reduce Keys beside Blender's Decimate: the keys that each needs for the same worst error in the world."""

import time
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
import takes
from table import duration, show

from bonesetter import scene
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.formats.bvh import Bvh
from bonesetter.motion import Take
from bonesetter.motion.take import Y_UP_TO_Z_UP
from bonesetter.scene.armature.building import build_armature
from bonesetter.scene.armature.evaluation import evaluate
from bonesetter.scene.fcurves.animation import Animation
from bonesetter.scene.files import loading

TOLERANCE = 0.005
DANCES = {"cmu-indian-06": 600, "bandai-dance": 300}  # frames: Decimate's time grows with their square


def built(take: Take) -> Any:
    loading.clear()
    return build_armature(take.transformed(Y_UP_TO_Z_UP, 1 / TakeAnalysis(take).size), "Take")[0]


def points(armature: Any) -> np.ndarray:
    """Return every head and tail (frames, bones, 2, 3) as Blender plays them, in body sizes."""
    poses = evaluate(armature, np.arange(1.0, bpy.context.scene.frame_end + 1), []).poses
    lengths = np.array([bone.bone.length for bone in armature.pose.bones])[:, None]
    return np.stack([poses[..., :3, 3], poses[..., :3, 3] + poses[..., :3, 1] * lengths], 2)


def key_count(armature: Any) -> int:
    return sum(len(curve.keyframe_points) for curve in Animation(armature).curves.values())


def decimate(armature: Any, error: float) -> None:
    """Run Decimate (Allowed Change) on all keys. It picks its keys by each curve's own error."""
    area = bpy.context.window_manager.windows[0].screen.areas[0]
    area.type = "GRAPH_EDITOR"
    area.spaces.active.dopesheet.show_only_selected = False
    region = next(region for region in area.regions if region.type == "WINDOW")
    with bpy.context.temp_override(window=bpy.context.window_manager.windows[0], area=area, region=region):
        bpy.ops.graph.select_all(action="SELECT")
        bpy.ops.graph.decimate(mode="ERROR", remove_error_margin=error)


def compare(name: str, take: Take) -> None:
    wanted, every = points(armature := built(take)), key_count(armature)
    moving = sum(len(c.keyframe_points) for c in Animation(armature).curves.values() if _varies(c))
    start = time.process_time()
    ours = scene.reduce_keys(armature, TOLERANCE).after
    seconds, worst = time.process_time() - start, np.linalg.norm(points(armature) - wanted, axis=-1).max()
    # Decimate bounds each curve's error, so the largest bound that is as good in the world has to be searched for.
    low, high, theirs = 1e-4, 4e-3, every
    for _ in range(6):
        error = (low * high) ** 0.5
        decimate(armature := built(take), error)
        if np.linalg.norm(points(armature) - wanted, axis=-1).max() <= worst:
            low, theirs = error, min(theirs, key_count(armature))
        else:
            high = error
    kept = f"{ours:,} of {every:,} keys ({ours / every:.2f}, or {ours / moving:.2f} of those on curves that move)"
    show(
        f"Reduce Keys, {name}",
        f"{kept} in {duration(seconds)}, worst error {worst:.4f}",
        "under 0.4",
        ours < 0.4 * every,
    )
    show("  beside Decimate", f"{ours / theirs:.2f} of its {theirs:,} keys", "under 0.5", ours < 0.5 * theirs)


def _varies(curve: Any) -> bool:
    return bool(np.ptp([key.co[1] for key in curve.keyframe_points]) > 1e-6)


def main() -> None:
    for name, frames in DANCES.items():
        path = takes.CAPTURE.with_stem(name)
        take = Bvh.read(path).take() if path.exists() else takes.clean()
        part = take.part(slice(len(take) // 2, len(take) // 2 + frames))
        label = f"{name if path.exists() else 'the walk'} at {take.rate:.0f} fps"
        compare(label, replace(part, frames=np.arange(1.0, frames + 1)))


if __name__ == "__main__":
    main()
