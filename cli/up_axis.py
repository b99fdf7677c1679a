"""Which way is up in a file's takes, and what `--up` means for its output."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

from ..analysis.way_up import Y_UP, Z_UP
from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.take import Y_UP_TO_Z_UP
from .documents import BlenderDocument, NodeDocument
from .smpl_files import SmplDocument
from .tools import UP_AXES


class UpAxes(NamedTuple):
    """Both are in the take's own axes."""

    stated: Array | None  # None for a BVH, which states none
    wanted: Array | None  # what `--up` asks for, where the output's format leaves the choice


def up_axes(document: Any, target: Path | None, options: Namespace) -> tuple[UpAxes, list[str]]:
    """Return a document's up axes, with a warning if `--up` names another than the output's format has."""
    into_take = None  # from the axes that a BVH would be written in
    if isinstance(document, BlenderDocument):
        into_take = Y_UP_TO_Z_UP
    elif isinstance(document, NodeDocument):
        into_take = quat.inverse(document.file.upright[0])
    elif isinstance(document, SmplDocument):
        into_take = quat.IDENTITY
    stated = None if into_take is None else quat.rotate(into_take, Y_UP).round(9)
    if target is None:
        return UpAxes(stated, None), []
    suffix = target.suffix.lower()
    if options.up is None:  # a BVH is converted to the other formats as Y up
        return UpAxes(Y_UP if stated is None and suffix != ".bvh" else stated, None), []
    asked = UP_AXES[options.up]
    if suffix in (".bvh", ".npz"):
        return UpAxes(stated, asked if into_take is None else quat.rotate(into_take, asked).round(9)), []
    own = Z_UP if suffix == ".blend" else Y_UP
    if suffix == ".fbx" and getattr(document, "format", "") == ".fbx":
        own = stated
    warnings = [] if asked @ own > 0.9 else [f"The {suffix} output states another up axis, and stands along that."]
    return UpAxes(stated, Y_UP if stated is None else None), warnings
