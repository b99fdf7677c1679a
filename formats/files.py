"""Reading within a size limit, and writing files whole or not at all."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from ..errors import BonesetterError
from .encoding import Encoding, decode, open_text

MEGABYTE = 2**20
_WINDOWS_LOOP = 1921


def check_suffix(path: Path, suffixes: tuple[str, ...]) -> None:
    if path.suffix.lower() not in suffixes:
        choices = " or ".join(filter(None, [", ".join(suffixes[:-1]), suffixes[-1]]))
        raise BonesetterError(f"{path}: the name must end in {choices}.")


def check_links(path: Path) -> None:
    """Raise an error if the path lies on a loop of symbolic links."""
    try:
        path.stat()
    except OSError as error:
        if error.errno == errno.ELOOP or getattr(error, "winerror", 0) == _WINDOWS_LOOP:
            raise BonesetterError(f"{path}: its symbolic links go round in a loop.") from error


def file_identity(path: Path) -> object:
    """Return a key that is equal for every name of one file (links, letter case), or None if there is no file."""
    try:
        facts = path.stat()
    except (OSError, ValueError):
        return None
    return (facts.st_dev, facts.st_ino) if facts.st_ino else os.path.normcase(os.path.realpath(path))


def check_readable(path: Path, limit: int) -> None:
    """Raise an error unless this is a file of at most `limit` bytes."""
    check_links(path)
    if not path.is_file():
        raise BonesetterError(f"{path}: {'this is not a file' if path.exists() else 'there is no such file'}.")
    if path.stat().st_size > limit:
        raise BonesetterError(f"{path}: the file is larger than the limit of {limit // MEGABYTE:,} MB.")


def read_bytes(path: Path, limit: int) -> bytes:
    check_readable(path, limit)
    return path.read_bytes()


def read_lines(path: Path, limit: int, store: Callable[[TextIO], Any] = list) -> tuple[Any, Encoding]:
    """Return the lines, with their endings, and the encoding that `write_lines` needs to write them as they came.

    `store` makes the list, or what stands in for one.
    """
    check_readable(path, limit)
    with path.open("rb") as file:
        stream, encoding = open_text(file)
        return store(stream), encoding


def read_text(path: Path, limit: int) -> str:
    return decode(read_bytes(path, limit))[0]


def write_lines(path: Path, lines: Iterable[str], encoding: Encoding) -> None:
    with (
        replacing(path) as draft,
        draft.open("w", encoding=encoding.codec, errors="surrogateescape", newline="") as file,
    ):
        file.write(encoding.mark)
        file.writelines(lines)


def write_text(path: Path, text: str) -> None:
    write_lines(path, [text], Encoding())


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path to write to, in a folder of its own.

    If the block ends well, the draft replaces `path`, and the files written beside the draft replace those beside
    `path`. Either all of them do, or none does.
    """
    check_links(path)
    real = Path(os.path.realpath(path))
    # Not `mkdtemp`: on Windows, what is made in its folder stays private to its owner after it is moved out.
    folder = real.with_name(_draft_prefix(real) + secrets.token_hex(4))
    draft = folder / "new" / real.name
    try:
        draft.parent.mkdir(parents=True)
        yield draft
        side_files = [file for file in draft.parent.rglob("*") if file.is_file() and file != draft]
        for file in (*side_files, draft):
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        if real.is_file():
            shutil.copymode(real, draft)
        with ExitStack() as undo:
            for number, file in enumerate(side_files):
                _move_in(file, real.parent / file.relative_to(draft.parent), folder / f"old-{number}", undo)
            draft.replace(real)
            undo.pop_all()
    except OSError as error:
        raise BonesetterError(f"{path}: cannot write it ({error.strerror}).") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _move_in(file: Path, place: Path, backup: Path, undo: ExitStack) -> None:
    """Move a file to its place, and add to `undo` the steps that put back what was there."""
    place.parent.mkdir(parents=True, exist_ok=True)
    if place.is_file():
        place.replace(backup)
        undo.callback(backup.replace, place)
    file.replace(place)
    undo.callback(place.unlink)


def remove_drafts(path: Path) -> None:
    """Clear up after a process that was killed while it wrote this file."""
    real = Path(os.path.realpath(path))
    with suppress(OSError):
        for folder in real.parent.glob(f"{_draft_prefix(real)}*"):
            shutil.rmtree(folder, ignore_errors=True)
        if real.suffix.lower() == ".blend":
            real.with_name(f"{real.name}@").unlink(missing_ok=True)  # Blender's own draft


def _draft_prefix(path: Path) -> str:
    return f".bonesetter-{zlib.crc32(os.fsencode(path.name)):08x}-"
