"""The fault list that is saved with the .blend file. An index is a row's place in `armature.bonesetter.faults`."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from typing import Any

from ..common.progress import finish
from ..errors import BonesetterError
from ..finding.notes import take_notes
from ..finding.search import search_steps
from ..repair import Fault, Repair
from ..repair.pipeline import clean_steps
from .armature.reading import Rig
from .faults.as_before import as_before
from .faults.repairing import key_repairs, options_for, rig_for
from .fcurves import layering
from .fcurves.animation import Animation, check_armature, check_local
from .fcurves.edits import Edit
from .rigs.reading import open_rig
from .stored import history, originals
from .stored.bookkeeping import as_found, keeping_fingerprints, reopen
from .stored.records import MENDED, VERSION, add_row, fingerprint, of_action, record_of, set_extent, to_fault

__all__ = [
    "Outcome",
    "add",
    "approve",
    "changed",
    "ignore",
    "remove",
    "repair",
    "repair_again",
    "revert",
    "revert_all",
    "rows",
    "search",
]

GUESSES = 4  # that Another Guess goes round
WAITING = ("OPEN", "SUGGESTED")


@dataclass(frozen=True)
class Outcome:
    repairs: list[Repair]  # one for each row that was repaired
    skipped: list[int]  # rows left alone because their keys were edited after the search


def rows(armature: Any) -> dict[int, Any]:
    """The rows that belong to the armature's present action, by index."""
    check_armature(armature)
    return of_action(armature, record_of(armature).faults)


def search(armature: Any, *, sensitivity: float = 1.0) -> list[Fault]:
    """Search the whole action and list its faults and suggestions. Repaired, ignored and added rows stay.

    Returns the new faults.
    """
    return finish(searching(armature, sensitivity))


def searching(armature: Any, sensitivity: float) -> Generator[float, None, list[Fault]]:
    record = _editable(armature)
    rig = open_rig(armature)
    found = yield from search_steps(rig.take, sensitivity)
    for index, row in reversed(rows(armature).items()):
        if row.status in WAITING and row.kind != "manual":
            record.faults.remove(index)
    edited, listed = changed(armature), rows(armature)
    settled = [to_fault(row) for row in listed.values() if row.status in ("IGNORED", "OPEN")]
    # What a repair could not mend is on its row already. Repairing that again would never end.
    tried = [
        (to_fault(row), "REVIEW" if row.approved else row.status)
        for index, row in listed.items()
        if row.status in MENDED and index not in edited and row.kind != "manual"
    ]
    found = [fault for fault in found if not any(_overlap(fault, other) for other in settled)]
    found = [
        fault
        for fault in found
        if not any(_overlap(fault, other, 0) for other, status in tried if status == "REVIEW" or fault.suggested)
    ]
    for fault in found:
        add_row(rig.animation, fault)
    for index in reversed(of_action(armature, record.notes)):
        record.notes.remove(index)
    for note in take_notes(rig.take):
        record.version, own = VERSION, record.notes.add()
        own.action, own.text, own.tool = rig.animation.action, note.text, note.tool
    record.active = -1
    return [fault for fault in found if not fault.suggested]


def repair(
    armature: Any,
    indices: Iterable[int] | None = None,
    *,
    solver: str = "AUTO",
    child: str = "AUTO",
    sensitivity: float = 1.0,
    examples: Iterable[Any] | bool = (),
) -> Outcome:
    """Repair the given rows, or every open row whose keys are as the search saw them."""
    return finish(repairing(armature, indices, solver, child, sensitivity, examples))


def repairing(
    armature: Any,
    indices: Iterable[int] | None,
    solver: str,
    child: str,
    sensitivity: float,
    examples: Iterable[Any] | bool = (),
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
    faults = [replace(to_fault(row), suggested=False) for row in chosen.values()]
    rig = rig_for(armature, faults, None)
    options = options_for(rig, solver, child, examples)
    done = yield from clean_steps(rig.take, faults, options, sensitivity, _spared(listed, chosen))
    done = _store(rig, list(chosen.values()), faults, done, 0)
    return Outcome([repair for _, repair in sorted(done, key=lambda pair: pair[0])], skipped)


def repair_again(
    armature: Any,
    index: int,
    *,
    guess: int | None = None,
    solver: str = "AUTO",
    child: str = "AUTO",
    examples: Iterable[Any] | bool = (),
) -> Repair:
    """Repair a repaired row afresh from its original keys, through any poses kept since.

    `guess` is 0 for the likeliest fill, 1 for the next and so on; by default, the one after the row's present one.
    """
    _editable(armature)
    if (row := _row(armature, index)).status not in MENDED:
        raise BonesetterError("This fault has not been repaired.")
    if guess is None and row.guess < 0:
        raise BonesetterError("The frames around this fault settle it, so there is no other guess.")
    if (guess := (row.guess + 1) % GUESSES if guess is None else guess) < 0:
        raise BonesetterError("Guesses count from 0.")
    found = as_found(row)
    present = rig_for(armature, [found], None)
    originals.check_unmoved(present.animation, row.originals)
    fault, options = replace(found, first=row.first, last=row.last), options_for(present, solver, child, examples)
    take, options = as_before(present, row, fault, options.guides), replace(options, guess=guess)
    work = clean_steps(take, [fault], options, None, _spared(rows(armature), {index: row}))
    return _store(present, [row], [found], finish(work), guess)[0][1]


def revert(armature: Any, index: int | Iterable[int]) -> list[int]:
    """Put the exact original keys of a row, or of several, back. Later repairs of the same keys go with them.

    Returns the rows that were reverted.
    """
    _editable(armature)
    listed, undone = rows(armature), list(index) if isinstance(index, Iterable) else [index]
    if any((listed.get(number) or _row(armature, number)).status not in MENDED for number in undone):
        raise BonesetterError("This fault has not been repaired.")
    stored = {number: originals.unpack(row.originals) for number, row in listed.items() if row.status in MENDED}
    for number in undone:
        undone += [
            other
            for other, later in stored.items()
            if other not in undone and any(b.builds_on(a) for a in stored[number] for b in later)
        ]
    animation = Animation(armature)
    for number in undone:
        originals.check_unmoved(animation, listed[number].originals)
    with keeping_fingerprints(armature, [to_fault(listed[number]) for number in undone]), Edit(animation) as edit:
        for original in sorted((o for number in undone for o in stored[number]), key=lambda o: o.order)[::-1]:
            edit.restore(original)
    reopen(animation, [listed[number] for number in undone])
    return undone


def revert_all(armature: Any) -> bool:
    """Take back every listed repair and all that the panel's tools changed, and remove the layer.

    Returns whether all could be: the curves of a very long take are not kept.
    """
    record, complete = _editable(armature), history.is_complete(armature)
    layering.leave_before(armature)
    mended, animation = [row for row in rows(armature).values() if row.status in MENDED], Animation(armature)
    for row in mended if animation.stack.layer is None and not history.entries(armature) else ():
        originals.check_unmoved(animation, row.originals)
    with Edit(Animation(armature, (animation.action, animation.slot))) as edit:
        edit.restore_all(history.every_original(armature))
    if animation.stack.layer is not None:
        layering.remove_layer(armature)
    for index in reversed(history.entries(armature)):
        record.history.remove(index)
    reopen(animation := Animation(armature), mended)
    for row in rows(armature).values():
        row.fingerprint = fingerprint(animation, row)
    return complete


def approve(armature: Any, index: int) -> None:
    """A row that needs review has had it."""
    _editable(armature)
    if (row := _row(armature, index)).status != "REVIEW":
        raise BonesetterError("This row does not need review.")
    row.status, row.approved = "REPAIRED", True


def _store(
    rig: Rig, listed: list[Any], found: list[Fault], done: list[tuple[int, Repair]], guess: int
) -> list[tuple[int, Repair]]:
    """Key the repairs, and note each on its row, with the bones and frames that it really changed."""
    with keeping_fingerprints(rig.armature, [repair.fault for _, repair in done]):
        keyed = key_repairs(rig, [repair for _, repair in done])
    done, replaced = [(index, repair) for (index, _), (repair, _) in zip(done, keyed)], [keys for _, keys in keyed]
    latest = max((row.order for row in rows(rig.armature).values()), default=0)
    for order, ((index, repair), keys) in enumerate(zip(done, replaced), latest + 1):
        row = listed[index]
        fresh = row.status not in MENDED
        bones = tuple(dict.fromkeys([*repair.fault.bones, *row.bones.keys()]))
        keys = originals.unpack(row.originals) + [replace(original, order=order) for original in keys]
        row.status, row.guess = "REVIEW" if repair.review else "REPAIRED", guess if repair.unsettled else -1
        row.method, row.estimate, row.review = repair.method, repair.estimate, repair.review
        row.originals, row.order = originals.pack(rig.animation, keys, found[index]), order
        row.on_layer, row.approved = rig.animation.stack.layer is not None and (row.on_layer or fresh), False
        set_extent(rig.animation, row, replace(repair.fault, bones=bones))
        rig.armature.bonesetter.size = repair.size if repair.estimate else rig.armature.bonesetter.size
    record_of(rig.armature).version = VERSION
    return done


def _spared(listed: dict[int, Any], chosen: dict[int, Any]) -> list[Fault]:
    return [to_fault(row) for index, row in listed.items() if index not in chosen and row.status not in MENDED]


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


def _overlap(a: Fault, b: Fault, share: float = 0.5) -> bool:
    shared = min(a.last, b.last) - max(a.first, b.first) + 1
    return shared > share * (a.last - a.first + 1) and len(set(a.bones) & set(b.bones)) >= max(share * len(a.bones), 1)
