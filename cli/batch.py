"""Work through many files, so that one bad file, or one that crashes Blender, does not stop the rest."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from ..common.wording import count
from ..formats.files import identity, remove_drafts
from ..formats.reports.report import Entry, RunningReport, take_entry
from . import interrupts
from .documents import needs_blender
from .failures import sentence
from .paths import outputs_of
from .workers import Lost, spread

Process = Callable[[Path, "Path | None", Namespace], Entry]
Files = dict[Path, "Path | None"]


def run_batch(files: Files, process: Process, options: Namespace) -> list[Entry]:
    """One entry per file, in the order given. Progress and errors go to standard error as they happen."""
    options.only_input = len(files) == 1
    report = RunningReport(options.report, list(files))
    if getattr(options, "skip_existing", False):
        report.resume([file for file, target in files.items() if target and identity(target)])
        if report.entries and not options.quiet:
            print(f"Skipping {len(report.entries)} of {len(files)}: their output exists.", file=sys.stderr)
    waiting = {file: target for file, target in files.items() if file not in report.entries}

    def record(file: Path, entry: Entry) -> None:
        report.add(file, entry)
        _tell(entry, f"[{len(report.entries)}/{len(files)}] " if len(files) > 1 else "", options.quiet)

    try:
        if len(waiting) > 1 and (options.jobs > 1 or any(needs_blender(*pair) for pair in waiting.items())):
            _in_processes(waiting, process, options, record)
        else:
            for file, target in waiting.items():
                record(file, _attempt(process, file, target, options))
                interrupts.release()
        interrupts.hold()
    except KeyboardInterrupt:
        done = f" after {len(report.entries)} of {count(len(files), 'file')}"
        resumable = hasattr(options, "skip_existing") and report.entries
        raise KeyboardInterrupt(done + "; --skip-existing resumes" * bool(resumable)) from None
    finally:
        report.write()
    interrupts.release()
    return [report.entries[file] for file in files]


def _attempt(process: Process, file: Path, target: Path | None, options: Namespace) -> Entry:
    try:
        return process(file, target, options)
    except Exception as error:  # noqa: BLE001, as the other files have to go on
        interrupts.release()
        return _failed(file, sentence(error))


def _failed(file: Path, cause: str) -> Entry:
    return take_entry(file, "failed", cause if cause.startswith(f"{file}:") else f"{file}: {cause}")


def _in_processes(files: Files, process: Process, options: Namespace, record: Callable[[Path, Entry], None]) -> None:
    """The largest file goes first."""
    queue = sorted(files, key=lambda file: file.stat().st_size if identity(file) else 0, reverse=True)
    alone = Namespace(**vars(options) | {"jobs": 1, "inputs": []})

    def finished(index: int, result: Entry | Lost) -> bool:
        file = queue[index]
        if isinstance(result, Lost):
            for output in outputs_of(files[file], options):
                remove_drafts(output)
            if not result.interrupted:
                record(file, _failed(file, result.cause))
            return False
        record(file, result)
        # Only a process that has had no trouble, and no Blender file open, goes on to another.
        return result["status"] != "failed" and not needs_blender(file, files[file])

    spread(_attempt, [(process, file, files[file], alone) for file in queue], options.jobs, finished)


def _tell(entry: Entry, place: str, quiet: bool) -> None:
    lines = [f"bonesetter: warning: {entry['file']}: {warning}" for warning in entry["warnings"]]
    if entry["status"] == "failed":
        lines.append(f"{place}bonesetter: {entry['message']}")
    elif not quiet:
        faults, doubtful = len(entry["faults"]), sum(bool(row.get("review")) for row in entry["faults"])
        summary = count(faults, "fault")
        if entry["status"] in ("repaired", "review"):
            summary += f", {faults - doubtful} repaired" + (f", {doubtful} in need of review" if doubtful else "")
        if len(searched := entry.get("searched", [])) > 1:
            summary += f" in {count(len(searched), 'take')}"
        if entry["suggestions"]:
            summary += f"; {count(len(entry['suggestions']), 'suggestion')} left alone"
        lines.append(
            f"{place}{entry['file']}: {'; '.join(filter(None, [summary * ('rate' in entry), entry['message']]))}"
        )
        lines += [f"  {note['text']} Try --{note['tool'].replace('_', '-')}." for note in entry.get("notes", [])]
    print(*lines, sep="\n", end="\n" if lines else "", file=sys.stderr, flush=True)
