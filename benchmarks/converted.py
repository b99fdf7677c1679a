"""The judge's `told` run on the same takes as BVH, FBX and glTF. Usage: converted.py ROUNDS [FORM ...]

The tests' own writers make the files, with each bone's Y axis along it and no end sites, as rigs often come. ufbx and
pygltflib read the results.
"""

import json
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from shared import SHARED, ours

from bonesetter.cli import main
from bonesetter.motion import Pose, Take
from bonesetter.motion import quaternions as quat

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("tests", "examples")]
import judge
import node_files

import motion


def along_y(take: Take) -> tuple[Take, np.ndarray]:
    """Also each bone's turn."""
    skeleton = take.skeleton
    turns = quat.between(np.array([0.0, 1, 0]), skeleton.tips)
    above = np.where((skeleton.parents >= 0)[:, None], turns[skeleton.parents], quat.IDENTITY)

    def turned(pose: Pose) -> Pose:
        return Pose(quat.multiply(quat.relative(above, pose.rotations), turns), quat.unrotate(above, pose.positions))

    return replace(take, skeleton=replace(skeleton, rest=turned(skeleton.rest)), local=turned(take.local)), turns


def repair(form: str, folder: Path, given: Any, faults: list[Any]) -> Any:
    source, output, listed = (folder / name for name in (f"in.{form}", f"out.{form}", "faults.json"))
    take, turns = along_y(ours(given))
    take = replace(take, rate=round(take.rate))
    if form == "bvh":
        given.write(source)
    elif form == "fbx":
        source.write_text(node_files.ascii_fbx({"Take": take}, mode={30: 6, 60: 3, 120: 1}[take.rate]))
    else:
        source.write_bytes(node_files.glb({"Take": take}))
    rows = [
        {"bones": [given.names[node] for node in f.looks_wrong], "first": f.frames.start + 1, "last": f.frames.stop}
        for f in faults
    ]
    listed.write_text(json.dumps(rows))
    assert main(["repair", str(source), "-o", str(output), "--faults", str(listed), "--quiet"]) == 0
    if form == "bvh":
        return motion.Take.read(output)

    read = node_files.fbx_poses if form == "fbx" else node_files.gltf_poses
    poses = read(output, take.skeleton.names, (np.arange(len(take)) + (form == "glb")) / take.rate)
    axes, heads = poses[..., :3] @ quat.to_matrix(quat.inverse(turns)), poses[..., 3] / (100 if form == "fbx" else 1)
    result = replace(given, values=np.nan_to_num(given.values))
    for bone, (name, parent) in enumerate(zip(take.skeleton.names, take.skeleton.parents)):
        back, origin = (motion.inv(axes[:, parent]), heads[:, parent]) if parent >= 0 else (np.eye(3), 0)
        node = given.names.index(name)
        result.set_rotation(node, slice(None), back @ axes[:, bone])
        result.set_translation(node, slice(None), (back @ (heads[:, bone] - origin)[..., None])[..., 0])
    return result


if __name__ == "__main__":
    for form in sys.argv[2:] or ("bvh", "fbx", "glb"):
        with tempfile.TemporaryDirectory() as scratch:
            cases = judge.cases(SHARED / "takes" / "clean", 7, int(sys.argv[1]))
            figures = judge.measure(partial(repair, form, Path(scratch)), "told", cases)
        print(form, json.dumps({name: round(value, 3) for name, value in figures.items()}), flush=True)
