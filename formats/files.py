"""Reading text within a size limit, and writing files whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import BonesetterError

MEGABYTE = 2**20


def check_suffix(path: Path, suffixes: tuple[str, ...]) -> None:
    if path.suffix.lower() not in suffixes:
        choices = " or ".join(filter(None, [", ".join(suffixes[:-1]), suffixes[-1]]))
        raise BonesetterError(f"{path}: the name must end in {choices}.")


def check_readable(path: Path, limit: int) -> None:
    if not path.is_file():
        raise BonesetterError(f"{path}: {'this is not a file' if path.exists() else 'there is no such file'}.")
    if path.stat().st_size > limit:
        raise BonesetterError(f"{path}: the file is larger than the limit of {limit // MEGABYTE:,} MB.")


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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only if the block ends well, as do files beside it."""
    try:
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".bonesetter-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            if path.is_file():
                shutil.copymode(path, draft)
            for written in sorted(Path(folder).iterdir(), key=lambda file: file == draft):
                with written.open("rb+") as file:
                    os.fsync(file.fileno())
                written.replace(path.with_name(written.name))
    except OSError as error:
        raise BonesetterError(f"{path}: cannot write it ({error.strerror}).") from error
