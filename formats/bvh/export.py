"""A `Take` from anywhere as a new BVH file."""

from __future__ import annotations

import io

import numpy as np

from ...motion import Take, eulers
from ...motion import quaternions as quat
from . import Bvh

_AXES = (2, 0, 1)


def from_take(take: Take) -> Bvh:
    """Return the take as a BVH, in which only the bones that move have position channels.

    BVH joints rest unturned, so each bone's axes become the world's.
    """
    skeleton = take.skeleton
    rest = skeleton.rest_in_world().rotations
    above = np.where((skeleton.parents >= 0)[:, None], rest[skeleton.parents], quat.IDENTITY)
    rotations = quat.multiply(quat.multiply(above, take.local.rotations), quat.inverse(rest))
    positions, offsets = quat.rotate(above, take.local.positions), quat.rotate(above, skeleton.rest.positions)
    moves = ~(np.abs(positions - offsets).max((0, 2)) <= 1e-6 * np.abs(offsets).max()) | (skeleton.parents < 0)
    offsets[skeleton.parents < 0] = 0  # some readers add a root's offset to its position, and others do not
    lines = ["HIERARCHY"]
    columns: list[np.ndarray] = []

    def add(bone: int, indent: str) -> None:
        channels = f"{'6 Xposition Yposition Zposition' if moves[bone] else '3'} Zrotation Xrotation Yrotation"
        name = "_".join(skeleton.names[bone].replace("{", "(").replace("}", ")").split())
        lines.extend([f"{indent}{'JOINT' if indent else 'ROOT'} {name}", indent + "{"])
        lines.extend([f"{indent}\tOFFSET {_numbers(offsets[bone])}", f"{indent}\tCHANNELS {channels}"])
        known, angles = np.isfinite(rotations[:, bone]).all(1), np.full((len(take), 3), np.nan)
        angles[known] = np.degrees(eulers.to_curves(rotations[known, bone], _AXES))
        columns.extend([positions[:, bone], angles] if moves[bone] else [angles])
        for child in skeleton.children[bone]:
            add(child, indent + "\t")
        if not skeleton.children[bone]:
            tip = _numbers(quat.rotate(rest[bone], skeleton.tips[bone]))
            lines.extend(f"{indent}\t{line}" for line in ("End Site", "{", f"\tOFFSET {tip}", "}"))
        lines.append(indent + "}")

    for root in np.flatnonzero(skeleton.parents < 0):
        add(int(root), "")
    lines += ["MOTION", f"Frames: {len(take)}", f"Frame Time: {1 / take.rate:.8g}"]
    text = io.StringIO()
    np.savetxt(text, np.hstack(columns), "%.6f", header="\n".join(lines), comments="")
    return Bvh(text.getvalue())


def _numbers(values: np.ndarray) -> str:
    return " ".join(f"{value:.6f}" for value in values)
