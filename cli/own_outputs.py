"""Tell earlier outputs from raw takes, where the output folder lies inside an input folder.

Such a folder is not searched for inputs, so that a command can be run again. But it may hold raw takes too, as in
`repair shoot -o shoot/day2`. A hidden list in it therefore names what was written there, and only that is replaced.
"""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import BonesetterError
from ..formats.files import MEGABYTE, read_text, write_text
from ..formats.text import parse_json, well_formed
from .paths import is_inside

LIST_NAME = ".bonesetter-outputs.json"
FORMAT, VERSION = "bonesetter-outputs", 1
Stamp = list[int]  # a file's size, and when it was last changed in nanoseconds


@contextmanager
def sparing_raw_takes(targets: list[Path], options: Namespace) -> Iterator[None]:
    """Refuse to replace a file in an input folder that no earlier run wrote, and list those that the block writes."""
    folder = Path(options.output or "")
    holder = next((given for given in options.inputs if is_inside(folder, given)), None)
    if holder is None or not targets:
        yield
        return
    written = _read_list(folder)
    before = {target.relative_to(folder).as_posix(): _stamp(target) for target in targets}
    for name, stamp in before.items():
        if stamp not in (None, written.get(name)) and not (options.overwrite_input or options.skip_existing):
            raise BonesetterError(
                f"{folder / name}: this would overwrite a file in the input folder {holder} that is no earlier output; "
                "choose another output folder, or add --overwrite-input to allow that."
            )
    try:
        yield
    finally:
        if new := {name: now for name, stamp in before.items() if (now := _stamp(folder / name)) not in (None, stamp)}:
            with suppress(BonesetterError):  # without the list, the next run only has to be told to overwrite
                data = {"format": FORMAT, "version": VERSION, "files": written | new}
                write_text(folder / LIST_NAME, json.dumps(data, indent=1))


def _stamp(path: Path) -> Stamp | None:
    try:
        facts = path.stat()
    except (OSError, ValueError):
        return None
    return [facts.st_size, facts.st_mtime_ns]


def _read_list(folder: Path) -> dict[str, Stamp | None]:
    """Return each listed file's stamp, by its path below the folder. An absent or broken list names none."""
    with suppress(BonesetterError, OSError), well_formed("list of outputs"):
        return dict(parse_json(read_text(folder / LIST_NAME, 64 * MEGABYTE))["files"])
    return {}
