"""The one place where a file's bytes become text, and where text becomes such bytes again."""

from __future__ import annotations

import io
import math
import re
from dataclasses import dataclass
from typing import BinaryIO, TextIO

import charset_normalizer

_UNICODE = ["utf_8", "utf_16", "utf_32"]
# Windows' Western, Japanese, Cyrillic, Chinese and Korean code pages. A take has only a few letters to judge by, so
# among all code pages a rare one would often win.
_CODE_PAGES = ["cp1252", "cp932", "cp1251", "gb18030", "cp949"]
_FOREIGN_LETTERS = re.compile(rb"[\x80-\xff][\x40-\x7e\x80-\xff]*")  # a letter's second byte may be ASCII
_MORE_THAN_ACCENTS = re.compile(rb"[\x80-\x9f]|[\xa0-\xff]{3}")
_HEAD_BYTES = 1 << 20
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class Encoding:
    """How a file stored its text. The default is for new files."""

    codec: str = "utf_8"
    mark: str = ""  # the byte order mark, if the file began with one

    def encode(self, text: str) -> bytes:
        """Return the bytes of a whole file that holds this text."""
        return (self.mark + text).encode(self.codec, "surrogateescape")


def decode(data: bytes) -> tuple[str, Encoding]:
    """Return a file's text, without a byte order mark, and the encoding that writes it back as it came."""
    encoding = _encoding_of(data)
    return data.decode(encoding.codec).removeprefix(encoding.mark), encoding


def open_text(file: BinaryIO) -> tuple[TextIO, Encoding]:
    """Return what `decode` does, but as a stream whose lines keep their endings. The file is never held whole."""
    encoding = _encoding_of(file.read(_HEAD_BYTES))
    file.seek(0)
    stream = io.TextIOWrapper(file, encoding.codec, "surrogateescape", newline="")
    stream.read(len(encoding.mark))
    return stream, encoding


def _encoding_of(data: bytes) -> Encoding:
    if (match := _best_match(data, _UNICODE)) is None:
        # The library judges prose, so it is shown the letters alone. It would take a lone accent for an ideograph.
        letters = b" ".join(dict.fromkeys(_FOREIGN_LETTERS.findall(data)))
        match = _best_match(letters, _CODE_PAGES if _MORE_THAN_ACCENTS.search(letters) else _CODE_PAGES[:1])
    if match is None:
        return Encoding("latin_1")  # it gives every byte a letter, so the parser can say what is wrong
    codec = match.encoding
    if codec in ("utf_16", "utf_32"):  # Python would write these in the machine's byte order
        codec += "_le" if data.startswith(b"\xff") else "_be"
    return Encoding(codec, _BYTE_ORDER_MARK if match.bom else "")


def _best_match(data: bytes, codecs: list[str]) -> charset_normalizer.CharsetMatch | None:
    # Rows of numbers look like noise to the library, so nothing is too noisy.
    return charset_normalizer.from_bytes(
        data, steps=1, chunk_size=4096, threshold=math.inf, cp_isolation=codecs, preemptive_behaviour=False
    ).best()
