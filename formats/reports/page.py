"""A report as one HTML page, with nothing fetched. Its one script sorts a table. All text from files is escaped."""

from __future__ import annotations

from collections import Counter
from html import escape

from ...common.wording import count, percent, rough, share_of_body
from ...finding.fault import Fault
from .outcome import STATUSES, Entry, advice, mean_severity, review_share

_STYLE = """
:root { color-scheme: light dark; --bad: #d9482b; --good: #1f8a5b; --doubt: #c98a00; --line: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.2rem; overflow-wrap: anywhere; } small, .note { opacity: .7; font-weight: normal; }
table { border-collapse: collapse; width: 100%; } a { color: inherit; }
th, td { text-align: left; vertical-align: top; padding: .4rem .6rem; border-bottom: 1px solid var(--line); }
td { overflow-wrap: break-word; } td.short { white-space: nowrap; }
svg text { fill: currentColor; font-size: 11px; } .timeline { width: 100%; } .plot { width: 220px; }
.failed, .faulty { color: var(--bad); } .repaired, .polished, .clean, .fitted { color: var(--good); }
.review, .noted { color: var(--doubt); } .pose { width: 84px; } .pose path { stroke-linecap: round; }
th button { all: unset; cursor: pointer; } th button:focus-visible { outline: 1px solid; }
th[aria-sort=ascending]::after { content: " ▲"; } th[aria-sort=descending]::after { content: " ▼"; }
rect { fill: currentColor; } .shade { opacity: .09; } path { fill: none; stroke: currentColor; stroke-width: 1.5; }
"""
_SORTING = """
for (const head of document.querySelectorAll("#takes th")) head.onclick = () => {
  const body = head.closest("table").tBodies[0], sign = head.ariaSort == "descending" ? 1 : -1;
  const key = row => row.cells[head.cellIndex].dataset.key ?? row.cells[head.cellIndex].textContent;
  const order = (a, b) => sign * (key(a) - key(b) || key(a).localeCompare(key(b), undefined, {numeric: true}));
  for (const other of head.parentNode.cells) other.ariaSort = null;
  head.ariaSort = sign > 0 ? "ascending" : "descending";
  body.append(...[...body.rows].sort(order));
};
"""
_COLUMNS = (
    ("Take", "The input file"),
    ("Status", "The worst among the file's takes"),
    ("Faults", "The number of faults"),
    ("To review", "The rows that need review, and their share of the frames"),
    ("Severity", "The worst fault's severity on each frame, averaged over the take"),
    ("Notes", "What is wrong with the take as a whole"),
)


def render(takes: list[Entry], unfinished: int = 0) -> str:
    """Return the page, with the worst take first. `unfinished` is how many files the batch has not reached."""
    ranked = sorted(enumerate(takes), key=lambda pair: _badness(pair[1]), reverse=True)
    counts = Counter(take["status"] for _, take in ranked)
    statuses = ", ".join(f"{number} {STATUSES.get(status, status)}" for status, number in counts.items())
    rest = f'<p class="review">The batch has not reached {count(unfinished, "file")}.</p>' if unfinished else ""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>Bonesetter report</title><style>{_STYLE}</style><h1>Bonesetter report</h1>{rest}"
        f"<p>{count(len(takes), 'take')}: {statuses}.</p>"
        f"{_overview(ranked)}{''.join(_take(*pair) for pair in ranked)}<script>{_SORTING}</script></html>\n"
    )


def _badness(take: Entry) -> tuple[int, float, float, int]:
    """Return the key that ranks a take: its status, share to review, mean severity and number of faults."""
    rank = -list(STATUSES).index(take["status"]) if take["status"] in STATUSES else 0
    return rank, review_share(take), mean_severity(take), len(take["faults"])


def _overview(takes: list[tuple[int, Entry]]) -> str:
    rows = ""
    for number, take in takes:
        rank, share, severity, faults = _badness(take)
        status, doubtful = take["status"], sum(bool(row.get("review")) for row in take["faults"])
        to_review = f"{doubtful} <small>({rough(100 * share)}% of the frames)</small>" if doubtful else "0"
        remarks = [take["message"]] if status == "failed" else [note["text"] for note in take.get("notes", [])]
        rows += (
            f'<tr><td><a href="#t{number}">{escape(take["file"])}</a>'
            f'<td class="short {status}" data-key="{rank}">{STATUSES.get(status, status)}<td>{faults}'
            f'<td class="short" data-key="{share}">{to_review}<td data-key="{severity}">{rough(severity)}'
            f"<td>{escape(' '.join(remarks))}"
        )
    head = "".join(f'<th title="{escape(meaning)}"><button>{title}</button>' for title, meaning in _COLUMNS)
    return f'<table id="takes"><thead><tr>{head}<tbody>{rows}</table>'


def _suggestion(row: Entry) -> str:
    fault = Fault.from_row(row)
    rejected = f" Not repaired: {row['rejected']}." if row.get("rejected") else ""
    return (
        f"Suggested, and left alone: {fault.subject_in_file()} on frames {fault.frames()}, "
        f"{percent(fault.confidence)} sure. {fault.reason}{rejected}"
    )


def _take(number: int, take: Entry) -> str:
    status = take["status"]
    label = f'<small class="{status}">{STATUSES.get(status, status)}</small>'
    head = f'<h2 id="t{number}">{escape(take["file"])} {label}</h2>'
    texts = [take["message"]]
    if len(searched := take.get("searched", [])) > 1:  # a take with no faults has no row to name it
        texts.append("Searched: " + "; ".join(f"{each['armature']}, {each['action']}" for each in searched) + ".")
    texts += [*take["warnings"], *map(advice, take.get("notes", [])), *map(_suggestion, take.get("suggestions", []))]
    notes = "".join(f'<p class="note">{escape(text)}</p>' for text in texts if text)
    if not take["faults"]:
        return head + notes
    rows = "".join(_row(f"f{number}-{index}", row) for index, row in enumerate(take["faults"]))
    legend = (
        '<span class="faulty">Before</span> and <span class="repaired">after</span>' if status != "faulty" else "Motion"
    )
    titles = "".join(f"<th>{title}" for title in ("Frames", "Where", "Fault", "Repair", "Likely within", legend))
    return f"{head}{notes}{_timeline(number, take)}<table><tr>{titles}{rows}</table>"


def _state(row: Entry) -> str:
    return "review" if row.get("review") else "repaired" if "method" in row else "faulty"


def _row(anchor: str, row: Entry) -> str:
    fault, estimate = Fault.from_row(row), ""
    doubt = f"<br><b class=review>Review: {escape(row['review'])}.</b>" if row.get("review") else ""
    if row.get("estimate"):
        estimate = share_of_body(row["estimate"] / row["size"]) if row.get("size") else rough(row["estimate"])
    return (
        f'<tr id="{anchor}"><td class="short">{fault.frames()}<td>{escape(fault.subject_in_file())}'
        f"<td><b>{escape(fault.kind)}</b> <small>severity {fault.severity:.2f}, {percent(fault.confidence)} sure"
        f"</small><br>{escape(fault.reason)}<td>{escape(row.get('method', ''))}{doubt}<td>{estimate}"
        f'<td class="short">{_pose(row.get("pose", {}))}{_plot(row) if "plot" in row else ""}'
    )


def _pose(pose: Entry) -> str:
    states = {"before": "faulty", "after": "repaired"}
    paths = "".join(
        f'<path class="{states[when]}" d="{"".join("M{:d} {:d}L{:d} {:d}".format(*line) for line in lines)}"/>'
        for when, lines in pose.items()
    )
    return f'<svg class="pose" viewBox="0 0 100 100" role="img">{paths}</svg>' if paths else ""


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
