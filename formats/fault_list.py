"""Lists of faults as JSON.

Version 1 is `{"format": "bonesetter-faults", "version": 1, "takes": [{"file": ..., "faults": [...]}]}`. A bare list of
faults is read too, as one take's.
"""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import BonesetterError
from ..finding.fault import KINDS, Fault
from ..motion.input_limits import HUGE
from ..motion.take import check_range
from .files import MEGABYTE, read_text
from .text import naming, parse_json

FORMAT, VERSION = "bonesetter-faults", 1
_MAX_BYTES = 64 * MEGABYTE
ANY_FILE = ""


def dump_faults(takes: dict[str, list[Fault]]) -> str:
    entries = [{"file": file, "faults": [asdict(fault) for fault in faults]} for file, faults in takes.items()]
    return json.dumps({"format": FORMAT, "version": VERSION, "takes": entries}, indent=1)


def read_faults(path: Path) -> dict[str, list[Fault]]:
    """Return the faults by file name. A bare list comes under `ANY_FILE`."""
    with naming(path):
        return parse_faults(read_text(path, _MAX_BYTES))


def parse_faults(text: str) -> dict[str, list[Fault]]:
    data = parse_json(text)
    if isinstance(data, list):
        return {ANY_FILE: _faults(data)}
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise BonesetterError('Expected a list such as [{"bones": ["LeftArm"], "first": 120, "last": 150}].')
    if data.get("version") != VERSION:
        raise BonesetterError(f"This release reads version {VERSION} of the fault list, and this is another.")
    match takes := data.get("takes"):
        case list() if all(isinstance(take, dict) and isinstance(take.get("file"), str) for take in takes):
            return {take["file"]: _faults(take.get("faults")) for take in takes}
    raise BonesetterError('"takes" must be a list of entries, each with a "file" and its "faults".')


def faults_for(takes: dict[str, list[Fault]], file: Path, only_input: bool) -> list[Fault]:
    """Return a file's faults. It is matched by its path, or else by its name, so that its folder can be moved."""
    if ANY_FILE in takes or (only_input and len(takes) == 1):
        return next(iter(takes.values()))
    for same in (lambda listed: listed.absolute() == file.absolute(), lambda listed: listed.name == file.name):
        if len(matches := [faults for name, faults in takes.items() if same(Path(name))]) == 1:
            return matches[0]
    raise BonesetterError(f"{file}: the fault list has no single entry for this file.")


def _faults(entries: Any) -> list[Fault]:
    if not isinstance(entries, list):
        raise BonesetterError('"faults" must be a list.')
    return [_fault(entry, number) for number, entry in enumerate(entries, 1)]


def _fault(entry: Any, number: int) -> Fault:
    """Return the fault that an entry describes. An optional value of the wrong type gives way to its default."""
    match entry:
        case {"bones": [*bones], "first": first, "last": last} if (
            bones and all(isinstance(bone, str) for bone in bones) and _is_number(first) and _is_number(last)
        ):
            check_range(first, last)
        case _:
            raise BonesetterError(
                f'Fault {number} needs "bones" (a list of names), and "first" and "last" (frame numbers).'
            )
    if not isinstance(keep := entry.get("keep", []), list) or not all(map(_is_number, keep)):
        raise BonesetterError(f'In fault {number}, "keep" must be a list of frame numbers.')
    optional: dict[str, Any] = {key: entry[key] for key in ("severity", "confidence") if _is_number(entry.get(key))}
    optional |= {key: entry[key] for key in ("reason", "armature", "action") if isinstance(entry.get(key), str)}
    kind = str(entry.get("kind")).strip().lower()
    return Fault(tuple(bones), first, last, kind if kind in KINDS else "manual", keep=tuple(keep), **optional)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < HUGE
