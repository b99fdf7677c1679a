"""Run a tool of the table on an armature, and make each tool's scripting call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from inspect import Parameter, Signature
from itertools import repeat
from typing import Any

import numpy as np

from ...motion import Take
from ...motion.take import Patch
from ...polish.tool import Tool
from ...toolbox import TOOLS
from ..armature.reading import Rig
from ..armature.writing import write_patches
from ..clips.storing import run_clip_tool
from ..rigs.reading import open_rig
from .notes import take_in_scene, update_notes
from .surroundings import skin_of, unkeyed_turns


def run_tool(
    tool: Tool,
    armature: Any,
    bones: Iterable[str] | None = None,
    frame_start: float | None = None,
    frame_end: float | None = None,
    **keywords: Any,
) -> int:
    """Key what the tool makes of the armature's take, and return the number of frames that changed."""
    span = (-np.inf if frame_start is None else frame_start, np.inf if frame_end is None else frame_end)
    if tool.reads == "clip":
        changed = run_clip_tool(tool, armature, span, keywords)
        update_notes(armature)
        return changed
    whole = frame_start is None and frame_end is None
    posed = unkeyed_turns(armature) if "posed" in tool.needs else {}  # before reading the take moves the playhead
    reader = Rig if tool.reads == "bones" else open_rig
    rig = reader(armature, span=None if whole else span, shown=tool.reads == "shown")
    if "rows" in tool.needs:
        keywords["rows"] = rig.take.rows(*span)
    if bones is not None:
        keywords["bones"] = rig.take.skeleton.indices(bones)
    if "skin" in tool.needs:
        keywords["skin"] = skin_of(rig)
    if "posed" in tool.needs:
        keywords["posed"] = posed
    result = tool(take_in_scene(rig), **keywords)
    assert not isinstance(result, Take)
    changed = key_patches(rig, result)
    update_notes(armature)
    return changed


def key_patches(rig: Rig, patches: Iterable[Patch], mark: str = "") -> int:
    """Key all of the patches or none, and return how many frames they cover. `mark` names the journal's step."""
    changed = np.zeros(len(rig.take), bool)

    def counted() -> Iterator[Patch]:
        for patch in patches:
            changed[patch.rows] = True
            yield patch

    write_patches(rig, counted(), keep=False, rows=repeat(mark))
    return int(changed.sum())


def _scripting_call(tool: Tool) -> Callable[..., int]:
    """Return `scene.NAME` for a tool."""
    signature = _signature(tool)

    def call(*arguments: Any, **keywords: Any) -> int:
        return run_tool(tool, **signature.bind(*arguments, **keywords).arguments)

    call.__name__ = call.__qualname__ = tool.name
    call.__doc__ = f"{tool.description}. Returns the number of frames that changed."
    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def _signature(tool: Tool) -> Signature:
    positional = []
    if "bones" in tool.needs:
        positional += ["bones"]
    if "rows" in tool.needs:
        positional += ["frame_start", "frame_end"]
    keywords = {option.name: option.default for option in tool.options}
    if "contacts" in tool.needs:
        keywords["contacts"] = None
    return Signature(
        [
            Parameter("armature", Parameter.POSITIONAL_OR_KEYWORD),
            *(Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None) for name in positional),
            *(Parameter(name, Parameter.KEYWORD_ONLY, default=default) for name, default in keywords.items()),
        ]
    )


CALLS = {name: _scripting_call(tool) for name, tool in TOOLS.items()}
