"""glTF to glTF, beside another checkout. Usage: gltf.py FOLDER, where FOLDER/bonesetter is the other one.

Times are CPU seconds of the whole command and its workers, with bytecode cached as it is in an installed package.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import bpy
import takes

from bonesetter.motion import Take
from bonesetter.motion.take import Y_UP_TO_Z_UP
from bonesetter.scene.armature.building import build_armature
from bonesetter.scene.fcurves import versions
from bonesetter.scene.files import loading as files


def exported(take: Take, path: Path) -> Path:
    files.clear()
    build_armature(take.transformed(Y_UP_TO_Z_UP, 1.0), "Take")
    bpy.ops.export_scene.gltf(filepath=str(path))
    return path


def seconds(source: Path, folder: Path, **environment: str) -> float:
    variables = os.environ | environment | {"PYTHONPYCACHEPREFIX": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": ""}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    words = [sys.executable, "-m", "bonesetter", "repair", source, "-o", folder / "out", "--quiet"]
    subprocess.run(words, env=variables, cwd=folder, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(folder: Path, other: str) -> None:
    clean = takes.clean()
    clip = exported(clean.part(slice(240)), folder / "clip.glb")
    (folder / "clips").mkdir()
    for number in range(8):
        shutil.copy(clip, folder / "clips" / f"{number}.glb")
    sources = {
        "One clip of 240 frames": clip,
        "A folder of 8 such clips": folder / "clips",
        "A clean take": exported(clean, folder / "clean.glb"),
        "That take with faults": exported(takes.damaged(clean, 0), folder / "damaged.glb"),
    }
    seconds(clip, folder), seconds(clip, folder, PYTHONPATH=other)  # fills the caches
    for title, source in sources.items():
        ours, theirs = seconds(source, folder), seconds(source, folder, PYTHONPATH=other)
        print(f"{title}: {ours:.2f} s beside {theirs:.2f} s, {theirs / ours:.1f} times as fast", file=sys.stderr)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), str(Path(sys.argv[1]).resolve()))
    versions.exit_before_crash(0)
