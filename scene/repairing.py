"""Finding and repairing faults on an armature: the plain functions behind the operators."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..errors import BonesetterError
from ..motion.take import check_range
from ..repair import Fault, Repair, finding
from ..repair.clean import clean
from .animation import Animation
from .rig import Rig
from .writing import write_patches


def repair_range(
    armature: Any,
    bones: Iterable[str],
    frame_start: float,
    frame_end: float,
    *,
    solver: str = "AUTO",
    child: str = "AUTO",
    rate: float | None = None,
) -> Repair:
    """Repair the named bones from one scene frame to another, both included."""
    names = (bones,) if isinstance(bones, str) else tuple(bones)
    if not names:
        raise BonesetterError("No bones are selected.")
    check_range(frame_start, frame_end)
    fault = Fault(names, frame_start, frame_end)
    return repair_faults(armature, [fault], solver=solver, child=child, rate=rate)[0]


def find_faults(armature: Any, *, sensitivity: float = 1.0, rate: float | None = None) -> list[Fault]:
    """Search the whole action. Nothing is changed."""
    return finding.find_faults(Rig(armature, rate=rate).take, sensitivity)


def repair_faults(
    armature: Any,
    faults: Sequence[Fault] | None = None,
    *,
    solver: str = "AUTO",
    child: str = "AUTO",
    sensitivity: float = 1.0,
    rate: float | None = None,
) -> list[Repair]:
    """Repair the given faults, or all that a search finds. If one cannot be repaired, none is."""
    rig = rig_for(armature, faults or [], rate)
    _, repairs = clean(rig.take, faults, solver, child, sensitivity)
    write_patches(rig, [repair.patch for _, repair in repairs])
    return [repair for _, repair in repairs]


def rig_for(armature: Any, faults: Sequence[Fault], rate: float | None) -> Rig:
    """A range that a person gives is keyed on every frame. A found one is keyed as densely as the capture is."""
    given = [fault for fault in faults if fault.kind == "manual"]
    span = (min(fault.first for fault in given), max(fault.last for fault in given)) if given else None
    return Rig(armature, rate=rate, span=span)


def cautions(armature: Any) -> list[str]:
    """What a person should know about where new keys on this armature do and do not show."""
    notes = []
    if others := Animation(armature).other_users():
        notes.append(f"The action also animates {', '.join(map(repr, others))}, which changed with it.")
    if armature.data.pose_position == "REST":
        notes.append("The armature is in Rest Position: switch it to Pose Position to see the new keys.")
    return notes
