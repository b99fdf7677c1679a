"""Reading within a size limit, and writing files whole or not at all."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import BonesetterError

MEGABYTE = 2**20
_WINDOWS_LOOP = 1921


def check_suffix(path: Path, suffixes: tuple[str, ...]) -> None:
    if path.suffix.lower() not in suffixes:
        choices = " or ".join(filter(None, [", ".join(suffixes[:-1]), suffixes[-1]]))
        raise BonesetterError(f"{path}: the name must end in {choices}.")


def check_links(path: Path) -> None:
    try:
        path.stat()
    except OSError as error:
        if error.errno == errno.ELOOP or getattr(error, "winerror", 0) == _WINDOWS_LOOP:
            raise BonesetterError(f"{path}: its symbolic links go round in a loop.") from error


def identity(path: Path) -> object:
    """The same for every name of one file, whatever the links or the letter case. None if there is no such file."""
    try:
        facts = path.stat()
    except (OSError, ValueError):
        return None
    return (facts.st_dev, facts.st_ino) if facts.st_ino else os.path.normcase(os.path.realpath(path))


def check_readable(path: Path, limit: int) -> None:
    check_links(path)
    if not path.is_file():
        raise BonesetterError(f"{path}: {'this is not a file' if path.exists() else 'there is no such file'}.")
    if path.stat().st_size > limit:
        raise BonesetterError(f"{path}: the file is larger than the limit of {limit // MEGABYTE:,} MB.")


def read_bytes(path: Path, limit: int) -> bytes:
    check_readable(path, limit)
    return path.read_bytes()


def read_lines(path: Path, limit: int) -> list[str]:
    """With their endings. Bytes that are not UTF-8 survive a round trip through `write_lines`."""
    check_readable(path, limit)
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        return file.readlines()


def read_text(path: Path, limit: int) -> str:
    return "".join(read_lines(path, limit))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        file.writelines(lines)


def write_text(path: Path, text: str) -> None:
    write_lines(path, [text])


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only if the block ends well, as do files beside it."""
    check_links(path)
    real = Path(os.path.realpath(path))
    # Not `mkdtemp`: on Windows, what is made in its folder stays private to its owner after it is moved out.
    folder = real.with_name(_draft_prefix(real) + secrets.token_hex(4))
    try:
        folder.mkdir(parents=True)
        yield (draft := folder / real.name)
        written = sorted((file for file in folder.rglob("*") if file.is_file()), key=lambda file: file == draft)
        for file in written:
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        if real.is_file():
            shutil.copymode(real, draft)
        for file in written:
            place = real.parent / file.relative_to(folder)
            place.parent.mkdir(parents=True, exist_ok=True)
            file.replace(place)
    except OSError as error:
        raise BonesetterError(f"{path}: cannot write it ({error.strerror}).") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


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
