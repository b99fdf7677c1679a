"""What a row of the table of tools holds. The flag, the scripting call and the operator are all made from the row."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..errors import BonesetterError, check_choice
from ..motion import Take
from ..motion.take import Patch

ToolResult = Iterable[Patch] | Take  # changes to the take, or a whole new take


class NothingToWorkOn(BonesetterError):
    """The take lacks what a tool works on. That is an error in Blender, and only a warning in a batch."""


@dataclass(frozen=True)
class Option:
    """One setting of a tool: a keyword of its function and scripting call, an operator property, and maybe a flag."""

    name: str
    kind: type  # float, int, bool or str
    default: Any  # None lets the tool choose, which an operator shows as 0 or as empty text
    description: str  # the tooltip
    limits: tuple[float, float] = (-1e6, 1e6)
    choices: tuple[tuple[str, str], ...] = ()  # of a str: (VALUE, tooltip). The flag takes them in lower case
    flag: str = ""  # such as "--cutoff". Giving it runs the tool
    help: str = ""  # of the flag
    metavar: str = "N"

    def check(self, value: Any) -> None:
        """Raise an error if the option cannot take this value."""
        if value is None and self.default is None:
            return
        low, high = self.limits
        if self.choices:
            check_choice(self.name, value, [choice for choice, _ in self.choices])
        elif self.kind in (int, float) and not low <= value <= high:
            raise BonesetterError(f"The {self.name} must be from {low:g} to {high:g}, not {value:g}.")


@dataclass(frozen=True)
class Tool:
    """A function of a take, with what is needed to offer it to users.

    `run(take, **keywords)` does not change the take. Its keywords are the options, and those that `needs` names:

    - `rows`: the slice of the take to change. The call and the operator gain `frame_start` and `frame_end`.
    - `bones`: the indices of the bones to change. The call gains `bones`, and the operator `only_selection`.
    - `contacts`: the contacts that the user has listed, or None. The call gains `contacts`.
    - `skin`: for each bone, the points (points, 3) of a skinned mesh in the bone's space, or None.
    - `posed`: for each bone that is posed but not keyed on the current frame, the turn (4,) from its keys to that pose.
    """

    name: str  # of `scene.NAME` and `bpy.ops.bonesetter.NAME`
    label: str  # on the button
    description: str  # the tooltip and the call's docstring, with no full stop at the end
    run: Callable[..., ToolResult]
    done: str  # for the status bar, such as "Smoothed"
    stage: int  # the command line runs the tools that it is given from the lowest stage up
    help: str = ""  # of the tool's flag. A tool without it has only the flags of its options
    flag: str = ""  # if that is not `--NAME`
    unchanged: str = ""  # for the status bar, when nothing had to change
    options: tuple[Option, ...] = ()
    needs: tuple[Literal["rows", "bones", "contacts", "skin", "posed"], ...] = ()
    # What is read of an armature: the body as it shows, with the user's layers; the body as the take alone poses it;
    # or the keyed bones themselves, which on a control rig are the controls.
    # A clip is the body as it shows, with a control rig's root. Only a tool that reads that may return a new take.
    reads: Literal["shown", "take", "bones", "clip"] = "take"
    swaps_sides: bool = False  # whether each bone afterwards plays its twin's part
    flag_takes_range: bool = False  # whether the flag is followed by the first and the last frame of `rows`

    @property
    def switch(self) -> str:
        """The flag that runs the tool, or empty text if it has none."""
        return (self.flag or "--" + self.name.replace("_", "-")) if self.help else ""

    def __call__(self, take: Take, **given: Any) -> ToolResult:
        """Run the tool. What is not given has its default: all rows, all bones, and each option's own."""
        inputs = {"rows": slice(0, len(take)), "bones": list(range(len(take.skeleton)))}
        keywords: dict[str, Any] = {name: inputs.get(name) for name in self.needs}
        keywords |= {option.name: option.default for option in self.options}
        keywords |= given
        for option in self.options:
            option.check(keywords[option.name])
        result = self.run(take, **keywords)
        return result if isinstance(result, Take) else (_without_unseen(patch, take) for patch in result)


def _without_unseen(patch: Patch, take: Take) -> Patch:
    """Return the patch without the bones that have no values on its rows, so that no guess passes for capture."""
    turned, moved = (np.isfinite(part[patch.rows]).all(2).any(0) for part in take.local)
    return replace(
        patch,
        turned=[bone for bone in patch.turned if turned[bone]],
        moved=[bone for bone in patch.moved if moved[bone]],
    )
