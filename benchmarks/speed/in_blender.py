"""Bonesetter's buttons beside what an animator does with Blender's own tools, on the same take."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import bpy
import takes
from table import duration, race, show, timed

import bonesetter
from bonesetter.analysis.take_analysis import forget_analysis
from bonesetter.cli.blender import silenced
from bonesetter.scene.fcurves.versions import set_selected

IMPORT = "Blender's BVH import"


def load(path: Path) -> Any:
    with silenced():
        bpy.ops.import_anim.bvh(filepath=str(path), update_scene_fps=True, update_scene_duration=True)
    return bpy.context.object


def start_over(path: Path | None = None, selected: tuple[str, ...] = ()) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    forget_analysis()
    if path is not None:
        armature = load(path)
        bpy.ops.object.mode_set(mode="POSE")
        for bone in armature.pose.bones:
            set_selected(bone, bone.name in selected)


def clean_up() -> None:
    bpy.ops.bonesetter.find_faults()
    bpy.ops.bonesetter.repair_faults()


def bake(kind: str, first: int, last: int) -> None:
    options = {"visual_keying": True, "clear_constraints": True, "use_current_action": True, "only_selected": True}
    channels = {"ROTATION"} if kind == "POSE" else {"LOCATION", "ROTATION"}
    bpy.ops.nla.bake(frame_start=first, frame_end=last, bake_types={kind}, channel_types=channels, **options)


def stock_ik(limbs: list[list[str]], first: int, last: int, follow: bool) -> None:
    """An empty on each hand or foot, baked to follow it or left still; then IK to the empty, baked to keys."""
    armature, empties = bpy.context.object, []
    bpy.context.scene.frame_set(first)
    for _, _, end in limbs:
        empties.append(empty := bpy.data.objects.new(end, None))
        bpy.context.collection.objects.link(empty)
        empty.matrix_world = armature.matrix_world @ armature.pose.bones[end].matrix
        if follow:
            constraint = empty.constraints.new("COPY_TRANSFORMS")
            constraint.target, constraint.subtarget = armature, end
            empty.select_set(True)
    if follow:
        armature.select_set(False)
        bake("OBJECT", first, last)
        armature.select_set(True)
    for (_, lower, end), empty in zip(limbs, empties):
        constraint = armature.pose.bones[lower].constraints.new("IK")
        constraint.target, constraint.chain_count = empty, 2
        armature.pose.bones[end].constraints.new("COPY_ROTATION").target = empty
    bake("POSE", first, last)


def pin_all(limbs: list[list[str]]) -> None:
    bonesetter.scene.pin(bpy.context.object, [end for _, _, end in limbs], 1, takes.FRAMES)


def click_times(path: Path, arm: list[str], runs: int = 3) -> dict[str, float]:
    """Return the seconds of a first click on a popped arm, and of two more tries at the arm that was lost."""
    ops = bpy.ops.bonesetter
    first = timed(lambda: ops.repair_range(frame_start=201, frame_end=260), lambda: start_over(path, tuple(arm)), runs)
    armature = bpy.context.object
    lost = next(fault for fault in bonesetter.scene.find_faults(armature) if fault.kind == "lost")
    armature.bonesetter.active = index = bonesetter.scene.review.add(armature, lost.bones, lost.first, lost.last)
    bonesetter.scene.review.repair(armature, [index])
    return {
        "Repair Range on an arm": first,
        "Another Guess": timed(ops.another_guess),
        "Repair Again": timed(ops.repair_again),
    }


def enabling(folder: Path) -> float:
    """Seconds, in a fresh Blender and with every import but numpy's, once the bytecode is cached."""
    code = "import bpy, numpy, timeit; print(timeit.timeit('import bonesetter; bonesetter.register()', number=1))"
    cached = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    return min(float(subprocess.check_output([sys.executable, "-c", code], env=cached).split()[0]) for _ in range(3))


def main(folder: Path) -> None:
    show("Enabling the add-on", duration(enabling(folder)))
    source = takes.clean()
    limbs = takes.limbs(source)
    show("The take", takes.CAPTURE.name if takes.CAPTURE.exists() else "the bundled walk")
    sound, short = takes.write(source, folder / "sound.bvh"), takes.write(takes.damaged(source), folder / "short.bvh")
    long = takes.write(takes.lengthened(source, 10), folder / "long.bvh")

    importing, ours = timed(lambda: load(short), start_over, 3), timed(clean_up, lambda: start_over(short), 3)
    race(f"Find and repair {len(bpy.context.object.bonesetter.faults)} faults", ours, IMPORT, importing, 2)
    clicks = click_times(short, limbs[0])
    for work, seconds in clicks.items():
        race(work, seconds, IMPORT, importing, 20)
    stock = timed(lambda: stock_ik(limbs[:1], 201, 260, True), lambda: start_over(short, tuple(limbs[0])), 3)
    race("Repair Range on an arm", clicks["Repair Range on an arm"], "empties, IK and bake", stock, 1)

    def all_limbs() -> None:
        start_over(sound, tuple(name for limb in limbs for name in limb))

    theirs = timed(lambda: stock_ik(limbs, 1, takes.FRAMES, False), all_limbs, 1)
    race("Pin four limbs", timed(lambda: pin_all(limbs), all_limbs, 3), "IK and bake", theirs, 10)

    longer = timed(clean_up, lambda: start_over(long), 2)
    work = f"Ten times the frames, with {len(bpy.context.object.bonesetter.faults)} faults"
    show(work, f"{duration(longer)}, {longer / ours:.1f} times as long", "at most 11", longer <= 11 * ours)
    for work, seconds in click_times(long, limbs[0], 1).items():
        ratio = seconds / clicks[work]
        show(
            f"{work}, in ten times the frames",
            f"{duration(seconds)}, {ratio:.1f} times as long",
            "no more",
            ratio < 1.2,
        )


if __name__ == "__main__":
    bonesetter.register()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
