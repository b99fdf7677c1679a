"""Work through many files, so that one bad file, or one that crashes Blender, does not stop the rest."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from ..common.wording import count
from ..formats.files import file_identity, remove_drafts
from ..formats.reports.outcome import Entry, advice, tally, with_ranking
from ..formats.reports.report import RunningReport, take_entry
from . import interrupts
from .documents import needs_blender
from .failures import sentence
from .paths import outputs_of
from .workers import Lost, spread

Process = Callable[[Path, "Path | None", Namespace], Entry]
Files = dict[Path, "Path | None"]


def run_batch(files: Files, process: Process, options: Namespace) -> list[Entry]:
    """Return one entry for each file, in the order given. Progress and errors go to standard error as they happen."""
    options.only_input = len(files) == 1
    report = RunningReport(options.report, list(files))
    if getattr(options, "skip_existing", False):
        report.resume([file for file, target in files.items() if target and file_identity(target)])
        if report.entries and not options.quiet:
            print(f"Skipping {len(report.entries)} of {len(files)}: their output exists.", file=sys.stderr)
    waiting = {file: target for file, target in files.items() if file not in report.entries}

    def record(file: Path, entry: Entry) -> None:
        report.add(file, entry)
        _print_progress(entry, f"[{len(report.entries)}/{len(files)}] " if len(files) > 1 else "", options.quiet)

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
        if hasattr(options, "skip_existing") and report.entries:
            done += "; --skip-existing resumes"
        raise KeyboardInterrupt(done) from None
    finally:
        report.write()
    interrupts.release()
    return [report.entries[file] for file in files]


def _attempt(process: Process, file: Path, target: Path | None, options: Namespace) -> Entry:
    try:
        return with_ranking(process(file, target, options))
    except Exception as error:  # noqa: BLE001, as the other files have to go on
        interrupts.release()
        return _failed(file, sentence(error))


def _failed(file: Path, cause: str) -> Entry:
    return take_entry(file, "failed", cause if cause.startswith(f"{file}:") else f"{file}: {cause}")


def _in_processes(files: Files, process: Process, options: Namespace, record: Callable[[Path, Entry], None]) -> None:
    """Work on the files in worker processes, the largest first, and record each entry as it comes."""
    queue = sorted(files, key=lambda file: file.stat().st_size if file_identity(file) else 0, reverse=True)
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


def _print_progress(entry: Entry, counter: str, quiet: bool) -> None:
    """Print a finished file's warnings and its error or, unless `quiet`, its outcome."""
    lines = [f"bonesetter: warning: {entry['file']}: {warning}" for warning in entry["warnings"]]
    if entry["status"] == "failed":
        lines.append(f"{counter}bonesetter: {entry['message']}")
    elif not quiet:
        phrases = [tally(entry) if "rate" in entry else "", entry["message"]]
        lines.append(f"{counter}{entry['file']}: {'; '.join(filter(None, phrases))}")
        lines += [f"  {advice(note)}" for note in entry.get("notes", [])]
    if lines:
        print(*lines, sep="\n", file=sys.stderr, flush=True)
