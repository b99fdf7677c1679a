"""Putting an armature's faults and their repairs on its list."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...finding.fault import Fault
from ...repair import Repair
from ..armature.reading import Rig
from ..stored.bookkeeping import keeping_fingerprints, note_repairs, uid_for
from ..stored.records import add_row, listed_rows, record_of
from ..stored.rows import MENDED, WAITING, edited, names_of, remember_as_found, set_extent, stamp, to_fault
from .repairing import key_repairs


def list_faults(rig: Rig, found: list[Fault], keep_edited: bool = False) -> list[Fault]:
    """List a search's faults in place of the last search's, and return those that no row had already.

    With `keep_edited`, an open row stays if the user has resized it or its keys have changed.
    """
    armature, record = rig.armature, record_of(rig.armature)
    opened = {index: row for index, row in listed_rows(armature).items() if keep_edited and row.status == "OPEN"}
    kept = {*edited(opened, lambda _: rig.animation), *(index for index, row in opened.items() if row.resized)}
    for index, row in reversed(listed_rows(armature).items()):
        if row.status in WAITING and row.kind != "manual" and index not in kept:
            record.faults.remove(index)
    listed = listed_rows(armature)
    settled = [to_fault(row) for row in listed.values() if row.status in ("IGNORED", "OPEN")]
    touched = set(edited(listed, lambda _: rig.animation))
    tried = [
        row for index, row in listed.items() if row.status in MENDED and index not in touched and row.kind != "manual"
    ]
    # What a repair could not mend is on its row already. Repairing that again would never end.
    failed = [to_fault(row) for row in tried if row.status == "REVIEW" or row.approved]
    repaired = [to_fault(row) for row in tried]

    def is_new(fault: Fault) -> bool:
        if any(_overlaps(fault, other, 0.5) for other in settled):
            return False
        return not any(_overlaps(fault, other, 0) for other in (repaired if fault.suggested else failed))

    new = [fault for fault in found if is_new(fault)]
    for fault in new:
        add_row(rig.animation, fault)
    record.active = -1
    return new


def key_rows(
    rig: Rig,
    rows: list[Any],
    found: list[Fault],
    repairs: list[tuple[int, Repair]],
    guess: int = 0,
    *,
    forced: bool = True,
) -> list[Repair]:
    """Key the rows' repairs, and note each on its row with the bones and frames that it really changed.

    `found` has each row's fault as it was found. `repairs` are in the order of keying, each with its place among the
    rows. One that is only suggested is not keyed. Returns them as they turned out, in the rows' order.
    See `key_repairs` for `forced`.
    """
    results = dict(repairs)
    places = [place for place, repair in repairs if not repair.fault.suggested]
    uids = {place: uid_for(rows[place]) for place in places}
    with keeping_fingerprints(
        rig.armature, [(results[place].fault.first, results[place].fault.last) for place in places]
    ):
        results |= zip(places, key_repairs(rig, [results[place] for place in places], uids.values(), forced=forced))
    places = [place for place in places if not results[place].fault.suggested]
    was_open = {place for place in places if rows[place].status not in MENDED}
    note_repairs(rig.armature, [(rows[place], uids[place], results[place]) for place in places])
    for place in places:
        row, repair = rows[place], results[place]
        if place in was_open:
            row.first_order, row.on_layer = row.order, rig.animation.stack.layer is not None
        row.guess = guess if repair.unsettled else -1
        remember_as_found(row, found[place])
        set_extent(row, replace(repair.fault, bones=tuple(dict.fromkeys([*repair.fault.bones, *names_of(row)]))))
        if repair.estimate:
            rig.armature.bonesetter.size = repair.size
    stamp([rows[place] for place in places], lambda _: rig.animation)
    for place in results.keys() - set(places):
        rows[place].status, rows[place].review = "SUGGESTED", results[place].review
    return [results[place] for place in sorted(results)]


def spared_faults(listed: dict[int, Any], chosen: Any) -> list[Fault]:
    """Return the faults that stay unrepaired while the rows with the chosen indices are repaired."""
    return [to_fault(row) for index, row in listed.items() if index not in chosen and row.status not in MENDED]


def _overlaps(a: Fault, b: Fault, share: float) -> bool:
    """Return whether `b` covers more than this share of the frames of `a`, and at least this share of its bones."""
    frames = min(a.last, b.last) - max(a.first, b.first) + 1
    bones = len(set(a.bones) & set(b.bones))
    return frames > share * (a.last - a.first + 1) and bones >= max(share * len(a.bones), 1)
