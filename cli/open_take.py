"""What every kind of document hands to the repair."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ..errors import BonesetterError
from ..motion import Take
from ..motion.take import FRAME_TOLERANCE, Patch
from ..repair import Fault
from ..repair.one_fault import Options, Repair


def _refuse_new_take(take: Take) -> None:
    raise BonesetterError("A take in this format cannot be given another length, rate or skeleton.")


@dataclass(frozen=True, eq=False)
class OpenTake:
    """One of a file's takes. It can be patched once, and only until the next is asked for."""

    take: Take
    options: Options  # with what the file itself says about repairs
    apply: Callable[[Iterable[Patch]], None]
    faults: list[Fault] | None  # those of a fault list that are meant for it
    armature: str = ""  # both are empty in a format that has no names for them
    action: str = ""
    one_of_many: bool = False  # whether its faults have to say whose they are
    is_spare: bool = False  # whether the take may be changed in place, as `apply` does not read it
    replace: Callable[[Take], None] = _refuse_new_take  # stores a take of another length, rate or skeleton instead
    # Where storing can change a repair, as on a control rig, this stores the repairs and returns them as they turned
    # out. It is told whether they were asked for, and `apply` then gets only the tools' patches.
    key_repairs: Callable[[list[Repair], bool], list[Repair]] | None = None


def as_played(take: Take, fault: Fault) -> Fault:
    """Return a fault with the frames that play between its samples and the next, where those are frames apart."""
    rows, first, last = take.rows(fault.first, fault.last), fault.first, fault.last
    if rows.start > 0:
        first = min(first, math.floor(take.frames[rows.start - 1] + FRAME_TOLERANCE) + 1)
    if rows.stop < len(take):
        last = max(last, math.ceil(take.frames[rows.stop] - FRAME_TOLERANCE) - 1)
    return replace(fault, first=first, last=last)
