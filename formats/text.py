"""Parsing and error messages that the formats share."""

from __future__ import annotations

import json
import math
import re
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import BonesetterError

# How C libraries print NaN and infinity: nan, -nan(ind), 1.#QNAN0, -1.#IND00, 1.#INF.
_NOT_A_NUMBER = re.compile(r"[-+]?([qs]?nan[qs]?(\(\w*\))?|1\.#\w+)", re.IGNORECASE)


class LineError(BonesetterError):
    """An error on one line of a file. Lines count from 1."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}.")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of errors in the block, unless they already start with it."""
    try:
        yield
    except BonesetterError as error:
        if str(error).startswith(f"{path}:"):
            raise
        raise BonesetterError(f"{path}: {error}") from error


@contextmanager
def well_formed(form: str) -> Iterator[None]:
    """Turn the errors of reading a broken structure, such as an absent key, into one that names the format."""
    try:
        yield
    except BonesetterError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, struct.error, zlib.error) as error:
        raise BonesetterError(f"cannot read it (it is not well-formed {form}: {error!s:.80}).") from error


def to_number(word: str, line: int) -> float:
    """Return a word's value. It may have a decimal point or comma, or be any C library's spelling of NaN."""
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
    """Return the names with a number after each repeated one, as Blender would give it."""
    taken, seen, result, counts = set(names), set(), [], Counter[str]()
    for name in names:
        unique = name
        while unique in seen or (unique != name and unique in taken):
            counts[name] += 1
            unique = f"{name}.{counts[name]:03}"
        seen.add(unique)
        result.append(unique)
    return tuple(result)


def choose(options: dict[str, Any], name: str | None, what: str) -> Any:
    """Return the option of this name, or the only one. Errors point to the flag `--WHAT`."""
    listing = ", ".join(map(repr, options))
    if not options:
        raise BonesetterError(f"The file has no {what}.")
    if name is None and len(options) > 1:
        raise BonesetterError(f"The file has several {what}s ({listing}): choose one with --{what}.")
    if name is not None and name not in options:
        raise BonesetterError(f"The file has no {what} named {name!r}, only {listing}.")
    return next(iter(options.values())) if name is None else options[name]
