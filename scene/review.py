"""The fault list that is saved with the .blend file. An index is a row's place in `armature.bonesetter.faults`."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ..errors import BonesetterError
from ..repair import Fault, Repair
from ..repair.clean import clean_steps
from ..repair.finding import search_steps
from ..repair.mend import overall
from ..steps import finish
from .animation import Animation, check_armature, check_local
from .edits import Edit
from .records import MENDED, add_row, fingerprint, of_action, pack, record_of, to_fault, unpack
from .repairing import rig_for
from .rig import Rig
from .writing import write_patches

__all__ = ["Outcome", "add", "changed", "ignore", "remove", "repair", "revert", "rows", "search"]


@dataclass(frozen=True)
class Outcome:
    repairs: list[Repair]  # one for each row that was repaired
    skipped: list[int]  # rows left alone because their keys were edited after the search


def rows(armature: Any) -> dict[int, Any]:
    """The rows that belong to the armature's present action, by index."""
    check_armature(armature)
    return of_action(armature, record_of(armature).faults)


def search(armature: Any, *, sensitivity: float = 1.0) -> list[Fault]:
    """Search the whole action and list what is found. Rows that were repaired, ignored or added by hand stay."""
    return finish(searching(armature, sensitivity))


def searching(armature: Any, sensitivity: float) -> Generator[float, None, list[Fault]]:
    record = _editable(armature)
    rig = Rig(armature)
    found = yield from search_steps(rig.take, sensitivity)
    for index, row in reversed(rows(armature).items()):
        if row.status == "OPEN" and row.kind != "manual":
            record.faults.remove(index)
    settled = [to_fault(row) for row in rows(armature).values() if row.status in ("IGNORED", "OPEN")]
    found = [fault for fault in found if not any(_overlap(fault, other) for other in settled)]
    for fault in found:
        add_row(rig.animation, fault)
    record.active = -1
    return found


def repair(
    armature: Any,
    indices: Iterable[int] | None = None,
    *,
    solver: str = "AUTO",
    child: str = "AUTO",
    sensitivity: float = 1.0,
) -> Outcome:
    """Repair the given rows, or every open row whose keys are as the search saw them."""
    return finish(repairing(armature, indices, solver, child, sensitivity))


def repairing(
    armature: Any, indices: Iterable[int] | None, solver: str, child: str, sensitivity: float
) -> Generator[float, None, Outcome]:
    """Nothing changes until the last step."""
    _editable(armature)
    listed = rows(armature)
    skipped = []
    if indices is None:
        edited = changed(armature)
        skipped = [index for index in edited if listed[index].status == "OPEN"]
        indices = [index for index, row in listed.items() if row.status == "OPEN" and index not in edited]
    chosen = {index: listed.get(index) or _row(armature, index) for index in indices}
    if any(row.status in MENDED for row in chosen.values()):
        raise BonesetterError("This fault is already repaired: revert it first.")
    faults = [to_fault(row) for row in chosen.values()]
    spared = [to_fault(row) for index, row in listed.items() if index not in chosen and row.status not in MENDED]
    rig = rig_for(armature, faults, None)
    done = yield from clean_steps(rig.take, faults, solver, child, sensitivity, spared)

    with _keeping_fingerprints(rig.animation, faults):
        originals = write_patches(rig, [repair.patch for _, repair in done])
    results, latest = [], max((row.order for row in listed.values()), default=0)
    served: list[list[int]] = [[] for _ in chosen]
    for step, (owner, _) in enumerate(done):
        served[owner].append(step)
    for row, own in zip(chosen.values(), served):
        results.append(result := overall([done[step][1] for step in own]))
        row.status = "REVIEW" if result.review else "REPAIRED"
        row.method, row.estimate, row.review = result.method, result.estimate, result.review
        row.originals = pack([replace(o, order=latest + 1 + step) for step in own for o in originals[step]])
        row.order, row.fingerprint = latest + 1 + own[-1], fingerprint(rig.animation, row)
    return Outcome(results, skipped)


def revert(armature: Any, index: int) -> list[int]:
    """Put a row's exact original keys back. Later repairs of the same keys built on it, so they are reverted too.

    Returns the rows that were reverted.
    """
    _editable(armature)
    if _row(armature, index).status not in MENDED:
        raise BonesetterError("This fault has not been repaired.")
    listed = rows(armature)
    stored = {number: unpack(row.originals) for number, row in listed.items() if row.status in MENDED}
    undone = [index]
    for number in undone:
        undone += [
            other
            for other, later in stored.items()
            if other not in undone and any(b.builds_on(a) for a in stored[number] for b in later)
        ]
    animation = Animation(armature)
    with _keeping_fingerprints(animation, [to_fault(listed[number]) for number in undone]), Edit(animation) as edit:
        for original in sorted((o for number in undone for o in stored[number]), key=lambda o: o.order)[::-1]:
            edit.restore(original)
    for row in (listed[number] for number in undone):
        row.status, row.originals, row.method, row.review, row.estimate = "OPEN", "", "", "", 0.0
        row.fingerprint = fingerprint(edit.animation, row)
    return undone


def ignore(armature: Any, index: int, ignored: bool = True) -> None:
    _editable(armature)
    if (row := _row(armature, index)).status in MENDED:
        raise BonesetterError("This fault is already repaired: revert it first.")
    row.status = "IGNORED" if ignored else "OPEN"


def add(armature: Any, bones: Iterable[str], frame_start: float, frame_end: float) -> int:
    """List a fault by hand, and return its index."""
    record, names = _editable(armature), (bones,) if isinstance(bones, str) else tuple(bones)
    if not names:
        raise BonesetterError("No bones are selected.")
    fault = Fault(names, frame_start, frame_end, reason="Marked by hand.")
    rig = rig_for(armature, [fault], None)
    rig.take.skeleton.indices(names)
    rig.take.rows(frame_start, frame_end)
    add_row(rig.animation, fault)
    return len(record.faults) - 1


def remove(armature: Any, index: int) -> None:
    """Drop a row. Its keys stay as they are, and a repair of it can no longer be reverted."""
    _row(armature, index)
    _editable(armature).faults.remove(index)
    armature.bonesetter.active = -1


def changed(armature: Any) -> list[int]:
    """The rows whose keys have been edited since they were found or repaired."""
    animation = Animation(armature)
    return [index for index, row in rows(armature).items() if row.fingerprint != fingerprint(animation, row)]


def _editable(armature: Any) -> Any:
    check_armature(armature)
    check_local(armature)
    return record_of(armature)


def _row(armature: Any, index: int) -> Any:
    if (row := rows(armature).get(index)) is None:
        raise BonesetterError(f"The fault list has no row {index} for this action.")
    return row


def _overlap(a: Fault, b: Fault) -> bool:
    shared = min(a.last, b.last) - max(a.first, b.first) + 1
    return shared > 0.5 * (a.last - a.first + 1) and len(set(a.bones) & set(b.bones)) >= 0.5 * len(a.bones)


@contextmanager
def _keeping_fingerprints(animation: Animation, faults: list[Fault]) -> Iterator[None]:
    """Our own changes to keys that other rows cover are not edits to warn about."""
    first, last = min((f.first for f in faults), default=0), max((f.last for f in faults), default=0)
    near = [row for row in rows(animation.owner).values() if row.first <= last + 64 and row.last >= first - 64]
    unedited = [row for row in near if row.fingerprint == fingerprint(animation, row)]
    yield
    for row in unedited:
        row.fingerprint = fingerprint(animation, row)
