"""A report as one HTML page, with no script and nothing fetched. All text from files is escaped."""

from __future__ import annotations

from collections import Counter
from html import escape
from typing import Any

from ...finding.fault import Fault
from ...wording import percent, rough

_STYLE = """
:root { color-scheme: light dark; --bad: #d9482b; --good: #1f8a5b; --doubt: #c98a00; --line: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.2rem; overflow-wrap: anywhere; } small, .note { opacity: .7; font-weight: normal; }
table { border-collapse: collapse; width: 100%; } a { color: inherit; }
th, td { text-align: left; vertical-align: top; padding: .4rem .6rem; border-bottom: 1px solid var(--line); }
td { overflow-wrap: break-word; } td.short { white-space: nowrap; }
svg text { fill: currentColor; font-size: 11px; } .timeline { width: 100%; } .plot { width: 280px; }
.failed, .faulty { color: var(--bad); } .repaired, .clean, .fitted { color: var(--good); }
.review { color: var(--doubt); }
rect { fill: currentColor; } .shade { opacity: .09; } path { fill: none; stroke: currentColor; stroke-width: 1.5; }
"""
_WORDS = {"review": "needs review", "faulty": "has faults"}
Entry = dict[str, Any]


def render(takes: list[Entry]) -> str:
    counts = Counter(take["status"] for take in takes)
    tally = ", ".join(f"{count} {_WORDS.get(status, status)}" for status, count in counts.items())
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>Bonesetter report</title><style>{_STYLE}</style><h1>Bonesetter report</h1>"
        f"<p>{len(takes)} {'take' if len(takes) == 1 else 'takes'}: {tally}.</p>"
        f"{_needs_a_person(takes)}{''.join(_take(number, take) for number, take in enumerate(takes))}</html>\n"
    )


def _needs_a_person(takes: list[Entry]) -> str:
    items = [f'<li class="failed">{escape(take["message"])}' for take in takes if take["status"] == "failed"]
    for number, take in enumerate(takes):
        if take["status"] == "review" and not take["faults"]:
            items.append(f"<li>{escape(take['file'])}: {escape(' '.join(take['warnings']))}")
        for index, row in enumerate(take["faults"]):
            if row.get("review"):
                where = f"{take['file']}, frames {Fault.from_row(row).frames()}, {Fault.from_row(row).subject()}"
                items.append(f'<li><a href="#f{number}-{index}">{escape(where)}</a>: {escape(row["review"])}.')
    if not items and any(take["status"] == "faulty" for take in takes):
        return ""
    return f"<h2>Needs a person</h2>{'<ul>' + ''.join(items) + '</ul>' if items else '<p>Nothing.</p>'}"


def _take(number: int, take: Entry) -> str:
    status = take["status"]
    head = f'<h2>{escape(take["file"])} <small class="{status}">{_WORDS.get(status, status)}</small></h2>'
    notes = "".join(f'<p class="note">{escape(text)}</p>' for text in (take["message"], *take["warnings"]) if text)
    notes += "".join(
        f'<p class="note">Suggested, and left alone: {escape(Fault.from_row(row).subject_in_file())} on frames {Fault.from_row(row).frames()}, '
        f"{percent(row['confidence'])} sure. {escape(row['reason'])}</p>"
        for row in take.get("suggestions", [])
    )
    if not take["faults"]:
        return head + notes
    rows = "".join(_row(f"f{number}-{index}", row) for index, row in enumerate(take["faults"]))
    legend = (
        '<span class="faulty">Before</span> and <span class="repaired">after</span>' if status != "faulty" else "Motion"
    )
    titles = "".join(f"<th>{title}" for title in ("Frames", "Bones", "Fault", "Repair", "Likely within", legend))
    return f"{head}{notes}{_timeline(number, take)}<table><tr>{titles}{rows}</table>"


def _state(row: Entry) -> str:
    return "review" if row.get("review") else "repaired" if "method" in row else "faulty"


def _row(anchor: str, row: Entry) -> str:
    fault, doubt = (
        Fault.from_row(row),
        f"<br><b class=review>Review: {escape(row['review'])}.</b>" if row.get("review") else "",
    )
    estimate = f"{rough(row['estimate'])}" if "estimate" in row else ""
    return (
        f'<tr id="{anchor}"><td class="short">{fault.frames()}<td>{escape(Fault.from_row(row).subject_in_file())}'
        f"<td><b>{escape(fault.kind)}</b> <small>severity {row['severity']:.2f}, {percent(fault.confidence)} sure</small><br>{escape(row['reason'])}"
        f'<td>{escape(row.get("method", ""))}{doubt}<td class="short">{estimate}<td>{_plot(row)}'
    )


def _timeline(number: int, take: Entry) -> str:
    lanes: dict[str, int] = {}
    scale, bars = 840 / max(take["last"] - take["first"] + 1, 1), []
    for index, row in enumerate(take["faults"]):
        left, width = 150 + (row["first"] - take["first"]) * scale, max((row["last"] - row["first"] + 1) * scale, 2)
        for bone in ["whole body"] if row["kind"] == "dropout" or len(row["bones"]) > 12 else row["bones"]:
            top = 16 * lanes.setdefault(bone, len(lanes))
            bars.append(
                f'<a href="#f{number}-{index}">'
                f'<rect class="{_state(row)}" x="{left:.1f}" y="{top}" width="{width:.1f}" '
                f'height="13"><title>{escape(row["kind"])}</title></rect></a>'
            )
    names = "".join(
        f'<text x="144" y="{16 * lane + 11}" text-anchor="end">{escape(bone[-24:])}</text>'
        f'<rect class="shade" x="150" y="{16 * lane}" width="840" height="13"/>'
        for bone, lane in lanes.items()
    )
    bottom = 16 * len(lanes) + 12
    ticks = "".join(
        f'<text x="{150 + 840 * share}" y="{bottom}" text-anchor="{anchor}">'
        f"{take['first'] + share * (take['last'] - take['first']):.0f}</text>"
        for share, anchor in ((0, "start"), (0.25, "middle"), (0.5, "middle"), (0.75, "middle"), (1, "end"))
    )
    return f'<svg class="timeline" viewBox="0 0 1000 {bottom + 6}" role="img">{names}{"".join(bars)}{ticks}</svg>'


def _plot(row: Entry) -> str:
    plot = row["plot"]
    frames, curves = plot["frames"], {"faulty": plot["before"], "repaired": plot.get("after", [])}
    top = max((value for curve in curves.values() for value in curve if value is not None), default=0) or 1

    def x(frame: float) -> float:
        return 280 * (frame - frames[0]) / max(frames[-1] - frames[0], 1e-9)

    paths = ""
    for state, curve in curves.items():
        pens = ["M", *("M" if value is None else "L" for value in curve)]
        points = zip(pens, frames, curve)
        moves = "".join(
            f"{pen}{x(at):.1f} {76 - 58 * value / top:.1f}" for pen, at, value in points if value is not None
        )
        paths += f'<path class="{state}" d="{moves}"/>'
    left, width = x(row["first"]), max(x(row["last"]) - x(row["first"]), 2)
    shade = f'<rect class="shade" x="{left:.1f}" y="15" width="{width:.1f}" height="65"/>'
    title = f'<text y="10">{escape(plot["title"])}, up to {top:.3g}</text>'
    return f'<svg class="plot" viewBox="0 0 280 80" role="img">{shade}{paths}{title}</svg>'
