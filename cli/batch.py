"""Work through many files, so that one bad file, or one that crashes Blender, does not stop the rest."""

from __future__ import annotations

import json
import os
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import BonesetterError
from ..formats.fault_list import faults_for, read_faults
from ..formats.reports.report import Entry, take_entry
from ..wording import count
from .documents import needs_blender
from .workers import Worker

Process = Callable[[Path, "Path | None", Namespace], Entry]
_OWN_OPTIONS = {
    "command",
    "inputs",
    "output",
    "report",
    "jobs",
    "quiet",
    "json",
    "skip_existing",
    "only_input",
    "format",
}


def run_batch(files: dict[Path, Path | None], process: Process, options: Namespace) -> list[Entry]:
    """One entry per file, in the order given. Progress and errors go to standard error as they happen."""
    options.only_input = len(files) == 1
    resume = getattr(options, "skip_existing", False)
    entries = {
        file: take_entry(file, "skipped", "The output exists.")
        for file, to in files.items()
        if resume and to and to.exists()
    }
    waiting = {file: target for file, target in files.items() if file not in entries}
    apart = len(waiting) > 1 and (options.jobs > 1 or any(needs_blender(*pair) for pair in waiting.items()))
    if entries and not options.quiet:
        print(f"Skipping {len(entries)} of {len(files)}: their output exists.", file=sys.stderr)
    for file, entry in _in_processes(waiting, options) if apart else _in_turn(waiting, process, options):
        entries[file] = entry
        _tell(entry, f"[{len(entries)}/{len(files)}] " if len(files) > 1 else "", options.quiet)
    return [entries[file] for file in files]


def _tell(entry: Entry, place: str, quiet: bool) -> None:
    lines = [f"bonesetter: warning: {entry['file']}: {warning}" for warning in entry["warnings"]]
    if entry["status"] == "failed":
        lines.append(f"{place}bonesetter: {entry['message']}")
    elif not quiet:
        faults, doubtful = len(entry["faults"]), sum(bool(row.get("review")) for row in entry["faults"])
        summary = count(faults, "fault")
        if entry["status"] in ("repaired", "review"):
            summary += f", {faults - doubtful} repaired" + (f", {doubtful} in need of review" if doubtful else "")
        if searched := entry.get("searched"):
            summary += f" in {count(len(searched), 'take')}"
        if entry["suggestions"]:
            summary += f"; {count(len(entry['suggestions']), 'suggestion')} left alone"
        lines.append(
            f"{place}{entry['file']}: {'; '.join(filter(None, [summary * ('rate' in entry), entry['message']]))}"
        )
    print(*lines, sep="\n", end="\n" if lines else "", file=sys.stderr, flush=True)


def _in_turn(files: dict[Path, Path | None], process: Process, options: Namespace) -> Iterator[tuple[Path, Entry]]:
    for file, target in files.items():
        try:
            yield file, process(file, target, options)
        except (BonesetterError, OSError) as error:
            yield file, take_entry(file, "failed", str(error))
        except MemoryError:
            yield file, take_entry(file, "failed", f"{file}: there is not enough memory for this take.")


def _in_processes(files: dict[Path, Path | None], options: Namespace) -> Iterator[tuple[Path, Entry]]:
    """Each file goes to this same command in another process, the largest first."""
    queue = sorted(files, key=lambda file: file.stat().st_size if file.is_file() else 0)
    idle: list[Worker] = []
    busy: dict[Worker, tuple[Path, Path]] = {}
    with tempfile.TemporaryDirectory() as folder:
        try:
            while queue or busy:
                while queue and len(busy) < options.jobs:
                    file, report = queue.pop(), Path(folder, f"{len(queue)}.json")
                    try:
                        words = _command(file, files[file], report, options)
                    except BonesetterError as error:
                        yield file, take_entry(file, "failed", str(error))
                        continue
                    busy[worker := idle.pop() if idle else Worker()] = file, report
                    worker.send(words)
                time.sleep(0.005)
                for worker, (file, report) in list(busy.items()):
                    if (status := worker.process.poll()) is None and not report.exists():
                        continue
                    stopped = take_entry(file, "failed", f"{file}: its process stopped with status {status}.")
                    entry = json.loads(report.read_bytes())["takes"][0] if report.exists() else stopped
                    del busy[worker]
                    # Only a process that has had no trouble, and no Blender file open, goes on to another.
                    if entry["status"] == "failed" or needs_blender(file, files[file]):
                        worker.stop()
                    else:
                        idle.append(worker)
                    yield file, entry | {"file": str(file)}
        finally:
            for worker in (*busy, *idle):
                worker.stop(at_once=worker in busy)


def _command(file: Path, target: Path | None, report: Path, options: Namespace) -> list[str]:
    settings = {name: value for name, value in vars(options).items() if name not in _OWN_OPTIONS}
    if settings.get("faults") is not None:  # alone, the process would take a one-file list for its own
        faults_for(read_faults(settings["faults"]), file, False)
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, values in (settings | {"output": target, "report": report}).items()
        for value in (values if isinstance(values, list) else [values])
        if value is not None and value is not False
    ]
    return [options.command, *flags, os.path.join(os.curdir, file)]  # noqa: PTH118, as Path drops the dot
