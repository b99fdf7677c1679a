"""What every kind of document hands to the repair."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..errors import BonesetterError
from ..motion import Take
from ..motion.take import Patch
from ..repair import Fault
from ..repair.one_fault import Options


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
