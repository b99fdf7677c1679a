"""A retargeting map as JSON.

Version 1 is `{"format": "bonesetter-map", "version": 1, "bones": [{"part": ..., "source": ..., "target": ...}]}`. It
may also list `"doubts"`, which are for the reader alone: a map that is loaded counts as checked.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..errors import BonesetterError
from ..retarget import BoneMap
from .files import MEGABYTE, read_text, write_text
from .text import naming, parse_json

FORMAT, VERSION = "bonesetter-map", 1


def write_map(path: Path, bone_map: BoneMap) -> None:
    bones = [match._asdict() for match in bone_map.matches]
    data = {"format": FORMAT, "version": VERSION, "doubts": bone_map.doubts, "bones": bones}
    write_text(path, json.dumps(data, indent=1, ensure_ascii=False) + "\n")


def read_map(path: Path) -> BoneMap:
    with naming(path):
        data = parse_json(read_text(path, MEGABYTE))
        if not isinstance(data, dict) or data.get("format") != FORMAT or not isinstance(data.get("bones"), list):
            raise BonesetterError("This is not a map that Bonesetter saved.")
        if data.get("version") != VERSION:
            raise BonesetterError(f"This release reads version {VERSION} of the map, and this is another.")
        return BoneMap.from_rows(_row(entry, number) for number, entry in enumerate(data["bones"], 1))


def _row(entry: Any, number: int) -> tuple[str, str, str]:
    match entry:
        case {"part": str(part), "source": str() | None as source, "target": str() | None as target}:
            return part, source or "", target or ""
    raise BonesetterError(f'Row {number} needs a "part", and the names of its "source" and "target" bones.')
