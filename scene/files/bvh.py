"""BVH into Blender, with its rate, its length and its gaps, and out again."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import bpy

from ...common.wording import listing
from ...errors import BonesetterError
from ...finding.search import find_missing
from ...formats.bvh import Bvh
from ...formats.bvh.export import from_take
from ...formats.files import check_suffix
from ...motion import quaternions as quat
from ...motion.input_limits import HUGE
from ...motion.take import Y_UP_TO_Z_UP, Take
from ..armature.building import build_armature
from ..armature.reading import Rig
from ..fcurves.actions import animated_objects
from ..fcurves.animation import Animation, rate_of
from ..stored.records import add_row


def import_bvh(path: str | Path, *, scale: float = 1.0, y_up: bool = True) -> tuple[Any, list[str]]:
    """Return the new armature and any warnings. The scene takes on the file's rate and length.

    A value that is not a number is keyed as NaN, never as a pose, and is listed as a fault if the add-on is enabled.
    """
    file = Bvh.read(Path(path))
    take = file.take().transformed(Y_UP_TO_Z_UP if y_up else quat.IDENTITY, scale)
    warnings = file.motion.warnings + rate_warnings(take.rate)
    return add_take(take, Path(path).stem), warnings


def rate_warnings(rate: float) -> list[str]:
    """Return a warning if the scene has animation that will play at another speed once it takes this rate."""
    scene = bpy.context.scene
    if abs(rate / rate_of(scene) - 1) < 2e-3 or not (others := animated_objects(scene)):
        return []
    return [
        f"The scene goes from {rate_of(scene):.4g} to {rate:.4g} frames a second, which changes the speed of "
        f"{listing([obj.name for obj in others], 3)}. To join or export such a take, set its Capture Rate."
    ]


def add_take(take: Take, name: str) -> Any:
    """Return a new armature that plays a take, with its gaps listed as faults if the add-on is enabled."""
    armature, take = build_armature(take, name)
    if hasattr(armature, "bonesetter"):
        animation = Animation(armature)
        for fault in find_missing(take):
            add_row(animation, fault)
    return armature


def export_bvh(
    armature: Any,
    path: str | Path,
    *,
    scale: float = 1.0,
    y_up: bool = True,
    frame_start: float | None = None,
    frame_end: float | None = None,
) -> None:
    """Write the take, or some frames of it, as it shows in the world and at its own rate."""
    check_suffix(Path(path), (".bvh",))
    if not 0 < scale < HUGE:
        raise BonesetterError(f"The scale must be above 0, not {scale:g}.")
    turn = quat.inverse(Y_UP_TO_Z_UP) if y_up else quat.IDENTITY
    take = Rig(armature, shown=True).take
    rows = take.rows(-HUGE if frame_start is None else frame_start, HUGE if frame_end is None else frame_end)
    from_take(take.part(rows).transformed(turn, scale)).write(Path(path))
