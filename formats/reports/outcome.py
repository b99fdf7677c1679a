"""What a report's entry amounts to: its status, its tally, and the figures that rank it in a batch."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...common.wording import count
from ...repair.one_fault import NOT_REPAIRED

Entry = dict[str, Any]
# Each status, worst first, with the words that a page shows for it.
STATUSES = {
    "failed": "failed",
    "review": "needs review",
    "faulty": "has faults",
    "noted": "with notes",
    "repaired": "repaired",
    "polished": "polished",
    "fitted": "fitted",
    "retargeted": "retargeted",
    "unsearched": "not searched",
    "clean": "clean",
    "skipped": "skipped",
}
UNSEARCHED: Entry = {"unsearched": True, "searched": []}  # in the entry of a file whose repair was left out


def status_of_rows(rows: list[Entry], repairing: bool) -> str:
    """Return the status that a take's faults give it."""
    if not rows:
        return "clean"
    if any(row.get("review") for row in rows):
        return "review"
    return "repaired" if repairing else "faulty"


def worst_status(statuses: Iterable[str]) -> str:
    return min(statuses, key=list(STATUSES).index)


def with_ranking(entry: Entry) -> Entry:
    """Return a finished entry with its ranking figures. It stays "clean" only if nothing was changed or remarked on."""
    if "rate" not in entry:  # nothing was searched
        return entry
    status = entry["status"]
    if status == "clean" and (entry.get("notes") or entry["suggestions"]):
        status = "noted"
    elif status == "clean" and entry.get("polished"):
        status = "polished"
    elif status == "clean" and entry.get("unsearched"):
        status = "unsearched"
    return entry | {"status": status, "severity": mean_severity(entry), "review_share": review_share(entry)}


def mean_severity(entry: Entry) -> float:
    """Return the mean, over all frames, of the severity of the worst fault on each."""
    return _mean_over_frames(entry, [(row["severity"], row) for row in entry["faults"]])


def review_share(entry: Entry) -> float:
    """Return the share of the frames that lie in a row which needs review."""
    return min(_mean_over_frames(entry, [(1.0, row) for row in entry["faults"] if row.get("review")]), 1.0)


def tally(entry: Entry) -> str:
    """Return a phrase such as "3 faults, 3 repaired, 1 in need of review"."""
    if entry.get("unsearched"):
        return "not searched for faults"
    rows = entry["faults"]
    parts = [count(len(rows), "fault")]
    if any("method" in row for row in rows):
        parts.append(f"{sum(row.get('method', NOT_REPAIRED) != NOT_REPAIRED for row in rows)} repaired")
    if doubtful := sum(bool(row.get("review")) for row in rows):
        parts.append(f"{doubtful} in need of review")
    phrase = ", ".join(parts)
    if len(searched := entry.get("searched", [])) > 1:
        phrase += f" in {count(len(searched), 'take')}"
    if entry["suggestions"]:
        phrase += f"; {count(len(entry['suggestions']), 'suggestion')} left alone"
    return phrase


def advice(note: Entry) -> str:
    """Return a note's text, with the flag of the tool that mends it."""
    return f"{note['text']} Try --{note['tool'].replace('_', '-')}." if note["tool"] else str(note["text"])


def _mean_over_frames(entry: Entry, valued_rows: list[tuple[float, Entry]]) -> float:
    """Return the mean over the take's frames of the greatest value among the rows that cover each."""
    if not valued_rows:
        return 0.0
    edges = np.unique([edge for _, row in valued_rows for edge in (row["first"], row["last"] + 1)])
    greatest = np.zeros(len(edges) - 1)  # between each two edges
    for value, row in sorted(valued_rows, key=lambda pair: pair[0]):
        greatest[np.searchsorted(edges, row["first"]) : np.searchsorted(edges, row["last"] + 1)] = value
    return round(float(greatest @ np.diff(edges)) / (entry["last"] - entry["first"] + 1), 5)
