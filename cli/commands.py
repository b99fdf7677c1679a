"""One function per command. Each returns the exit status."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

from ..common.wording import percent
from ..errors import BonesetterError
from ..formats.bone_map import read_map
from ..formats.fault_list import dump_faults, read_faults
from ..formats.files import check_readable, check_suffix, file_identity, write_text
from ..formats.models import read_model
from ..formats.points.file import POINTS
from ..formats.reports import report
from ..formats.reports.plots import PLOTS
from ..formats.smpl import PICKLES, SMPL_FILES
from ..formats.smpl.easymocap import frames_beside, is_frame
from ..motion.input_limits import MAX_FILE_BYTES
from ..repair import Fault
from .batch import Files, Process, run_batch
from .characters import CHARACTERS
from .joining import join as join
from .own_outputs import sparing_raw_takes
from .paths import TAKES, check_writable, destinations, guard, input_files, outputs_of
from .points import FIT_OUTPUTS, fit_file, without_unrelated_tables
from .retargeting import retarget_file
from .smpl_files import without_unrelated_pickles
from .takes import process_take

FAULTS_FOUND, FAILED = 1, 2
_INPUTS = (*TAKES, *POINTS, *PICKLES, ".json")


def find(options: Namespace) -> int:
    if options.output is not None and options.output.suffix.lower() in TAKES + POINTS:
        raise BonesetterError(f"{options.output}: find writes a fault list, so name a .json file, or use repair.")
    found: Files = dict.fromkeys(input_files(options.inputs, _INPUTS))
    entries = _run(found, _without_strays(found, options), process_take, options, options.output)
    takes = {
        entry["file"]: [Fault.from_row(row) for row in entry["faults"] if not row["suggested"]]
        for entry in entries
        if entry["status"] != "failed"
    }
    if options.output is not None:
        write_text(options.output, dump_faults(takes) + "\n")
    if options.json:
        print(dump_faults(takes), flush=True)
    elif any(entry["faults"] or entry["suggestions"] for entry in entries):
        print(
            _table(
                {entry["file"]: list(map(Fault.from_row, entry["faults"] + entry["suggestions"])) for entry in entries}
            ),
            flush=True,
        )
    return _status(entries) or (FAULTS_FOUND if any(takes.values()) else 0)


def repair(options: Namespace) -> int:
    if options.faults is not None:
        read_faults(options.faults)  # a broken list is one error, not one for every file
    found: Files = dict(destinations(options.inputs, options.output, (_INPUTS, TAKES + POINTS)))
    return _status(_run(found, _without_strays(found, options), process_take, options))


def retarget(options: Namespace) -> int:
    check_suffix(options.onto, CHARACTERS)
    check_readable(options.onto, MAX_FILE_BYTES)
    if options.map is not None:
        read_map(options.map)  # a broken map is one error, not one for every file
    ending = f".{options.format}" if options.format else options.onto.suffix
    files = destinations(options.inputs, options.output, (TAKES + SMPL_FILES, CHARACTERS), ending)
    # A character that lies in the folder of takes is not one of them.
    takes = [file for file in files if file in options.inputs or file_identity(file) != file_identity(options.onto)]
    usable = without_unrelated_pickles(dict.fromkeys(takes), options)
    if len(usable) > 1 and options.save_map is not None:
        raise BonesetterError("--save-map writes one take's map, so give one input.")
    return _status(_run(files, {file: files[file] for file in usable}, retarget_file, options))


def fit(options: Namespace) -> int:
    read_model(options.model)
    files = destinations(options.inputs, options.output, (POINTS, FIT_OUTPUTS), f".{options.format}")
    if len(files) > 1 and options.plot is not None and f".{options.plot}" not in PLOTS:
        raise BonesetterError("With several inputs, give --plot only an ending, such as png.")
    return _status(_run(files, dict(files), fit_file, options))


def _without_strays(files: Files, options: Namespace) -> Files:
    return without_unrelated_tables(without_unrelated_pickles(files, options), options)


def _run(
    found: Collection[Path], files: Files, process: Process, options: Namespace, fault_list: Path | None = None
) -> list[report.Entry]:
    """Return the entries of the `files`, which are those of the `found` inputs that are worked on."""
    if options.report is not None:
        check_suffix(options.report, report.SUFFIXES)
    outputs = [(str(file), output) for file, target in files.items() for output in outputs_of(target, options)]
    for what, path in (
        ("the report", options.report),
        ("the fault list", fault_list),
        ("the map", vars(options).get("save_map")),
    ):
        if path is not None:
            check_writable(path)
            outputs.append((what, path))
    given = vars(options)
    inputs = [*found, *input_files(given.get("learn_from") or [], TAKES)]
    inputs += [frame for file in found if is_frame(file) and file_identity(file) for frame in frames_beside(file)]
    inputs += [Path(given[name]) for name in ("faults", "model", "body_model", "onto", "map") if given.get(name)]
    options.spared = guard(outputs, inputs, options.overwrite_input)
    with sparing_raw_takes([target for target in files.values() if target], options):
        return run_batch(files, process, options)


def _status(entries: list[report.Entry]) -> int:
    return FAILED if any(entry["status"] == "failed" for entry in entries) else 0


def _table(takes: dict[str, list[Fault]]) -> str:
    rows = [("File", "Frames", "Kind", "Severity", "Sure", "Bones", "Reason")]
    rows += [
        (
            file,
            fault.frames(),
            fault.kind + "?" * fault.suggested,
            f"{fault.severity:.2f}",
            percent(fault.confidence),
            fault.subject_in_file(),
            fault.reason,
        )
        for file, faults in takes.items()
        for fault in faults
    ]
    # A name from a file may hold control characters, which a terminal would act on.
    cells = [["".join(c if c.isprintable() else "?" for c in cell) for cell in row[len(takes) == 1 :]] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
