"""The one place where a file's bytes become text, and where text becomes such bytes again."""

from __future__ import annotations

import io
import math
from dataclasses import dataclass
from typing import BinaryIO, TextIO

import charset_normalizer

# Unicode, and Windows' Western, Japanese, Cyrillic, Chinese and Korean code pages. A take has only a few letters to
# judge by, so among all code pages a rare one would often win.
_CODECS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp932", "cp1251", "gb18030", "cp949"]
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
    # Names stand at the top of a file. Rows of numbers look like noise to the library, so nothing is too noisy.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=4096, threshold=math.inf, cp_isolation=_CODECS, preemptive_behaviour=False
    ).best()
    if match is None:
        return Encoding("latin_1")  # it gives every byte a letter, so the parser can say what is wrong
    codec = match.encoding
    if codec in ("utf_16", "utf_32"):  # Python would write these in the machine's byte order
        codec += "_le" if data.startswith(b"\xff") else "_be"
    return Encoding(codec, _BYTE_ORDER_MARK if match.bom else "")
