"""What the text formats share."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import BonesetterError

# How C libraries print NaN and infinity: nan, -nan(ind), 1.#QNAN0, -1.#IND00, 1.#INF.
_NOT_A_NUMBER = re.compile(r"[-+]?([qs]?nan[qs]?(\(\w*\))?|1\.#\w+)", re.IGNORECASE)


class LineError(BonesetterError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}.")


@contextmanager
def naming(path: Path, other: Path | None = None) -> Iterator[None]:
    """Errors in the block start with the file's name, unless they already name it or the other file."""
    try:
        yield
    except BonesetterError as error:
        if str(error).startswith((f"{path}:", f"{other}:")):
            raise
        raise BonesetterError(f"{path}: {error}") from error


def to_number(word: str, line: int) -> float:
    """With a decimal point or comma."""
    plain = word.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        return float(plain)
    except ValueError:
        if _NOT_A_NUMBER.fullmatch(plain):
            return math.nan
        raise LineError(line, f"{word[:40]!r} is not a number") from None


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise LineError(error.lineno, f"this is not valid JSON ({error.msg})") from error
    except (RecursionError, ValueError) as error:
        raise BonesetterError("The JSON is nested too deeply, or holds a number that is too long.") from error


def unique_names(names: list[str]) -> tuple[str, ...]:
    """A repeated name gets a number, as it would in Blender."""
    taken, seen, result = set(names), set(), []
    for name in names:
        unique, count = name, 0
        while unique in seen or (count and unique in taken):
            count += 1
            unique = f"{name}.{count:03}"
        seen.add(unique)
        result.append(unique)
    return tuple(result)
