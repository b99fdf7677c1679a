"""The binary form. Records hold absolute offsets, so all are written anew, around the bytes that they had."""

from __future__ import annotations

import struct
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...motion.input_limits import MAX_FRAMES
from .element import MAX_NESTING, Element

MAGIC = b"Kaydara FBX Binary"
_START = 27
_SCALARS = {"Y": "<h", "C": "<b", "B": "<b", "Z": "<b", "I": "<i", "F": "<f", "D": "<d", "L": "<q"}
_ARRAYS = {"f": "<f4", "d": "<f8", "l": "<i8", "i": "<i4", "b": "u1", "c": "u1"}
_FOOTER_END = 140  # bytes of the version, zeros and a mark, which start on a multiple of 16


@dataclass(slots=True)
class _Place:
    start: int  # of a record's values
    stop: int
    count: int
    closed: bool = False  # whether an empty record ends its children


class BinaryFbx:
    def __init__(self, data: bytes) -> None:
        self.data = memoryview(data)
        (self.version,) = struct.unpack_from("<I", data, _START - 4)
        self._head = struct.Struct("<QQQB" if self.version >= 7500 else "<IIIB")
        self.root = Element("")
        self.root.children, self._end, _ = self._records(_START, len(data), 0)

    @staticmethod
    def label(name: str, kind: str) -> str:
        return f"{name}\x00\x01{kind}"

    @staticmethod
    def name(label: str) -> str:
        return label.partition("\x00\x01")[0]

    def dump(self) -> bytes:
        out = bytearray(self.data[:_START])
        for child in self.root.children or ():
            self._write(child, out)
        out += bytes(self._head.size)
        footer = bytes(self.data[self._end :])
        padding = footer[16:-_FOOTER_END]
        if padding and not any(padding) and len(out) != self._end:  # it is 4 bytes, and then 1 to 16
            footer = footer[:16] + bytes(20 - (len(out) + 20) % 16) + footer[-_FOOTER_END:]
        return bytes(out + footer)

    def _records(self, at: int, stop: int, depth: int) -> tuple[list[Element], int, bool]:
        """Return the records from one offset to another, where they end, and whether an empty record closes them."""
        if depth > MAX_NESTING:
            raise BonesetterError("cannot read it (its records are nested too deeply).")
        records: list[Element] = []
        while at < stop:
            end, count, size, letters = self._head.unpack_from(self.data, at)
            at += self._head.size
            if not end:
                return records, at, True
            start, inner = at + letters, at + letters + size
            if not inner <= end <= stop:
                raise BonesetterError("cannot read it (the file is cut short or damaged).")
            record = Element.found(str(self.data[at:start], "latin-1"), _Place(start, inner, count), self._decode)
            if inner < end:
                record.children, _, record.source.closed = self._records(inner, end, depth + 1)
            records.append(record)
            at = end
        if not depth:
            raise BonesetterError("cannot read it (the file is cut short).")
        return records, at, False

    def _decode(self, element: Element) -> list[Any]:
        data, at = self.data[element.source.start : element.source.stop], 0
        values: list[Any] = []
        while at < len(data):
            kind, at = chr(data[at]), at + 1
            if kind in _SCALARS:
                values += struct.unpack_from(_SCALARS[kind], data, at)
                at += struct.calcsize(_SCALARS[kind])
            elif kind in "SR":
                body = data[at + 4 : (at := at + 4 + struct.unpack_from("<I", data, at)[0])]
                values.append(str(body, "utf-8", "surrogateescape") if kind == "S" else bytes(body))
            else:
                count, packed, size = struct.unpack_from("<III", data, at)
                if count > 4 * MAX_FRAMES:
                    raise BonesetterError(f"A curve has over {MAX_FRAMES:,} keys, which is the limit.")
                raw: Any = data[at + 12 : (at := at + 12 + size)]
                raw = zlib.decompressobj().decompress(raw, 8 * count + 1) if packed else raw
                values.append(np.frombuffer(raw, _ARRAYS[kind], count))
        return values

    def _write(self, element: Element, out: bytearray) -> None:
        if element.removed:
            return
        body: Any
        if element.source is None or element.changed:
            body, count = b"".join(map(_encoded, element.values)), len(element.values)
        else:
            body, count = self.data[element.source.start : element.source.stop], element.source.count
        start, name = len(out), element.name.encode("latin-1")
        out += bytes(self._head.size) + name
        out += body
        for child in element.children or ():
            self._write(child, out)
        if element.children is not None and (element.source is None or element.changed or element.source.closed):
            out += bytes(self._head.size)
        self._head.pack_into(out, start, len(out), count, len(body), len(name))


def _encoded(value: Any) -> bytes:
    """Return a value's bytes, after its type code. A plain int is 64 bits wide, as an object's id is."""
    if isinstance(value, np.ndarray):
        kind = next(kind for kind, dtype in _ARRAYS.items() if value.dtype == dtype)
        packed = value.nbytes > 128
        raw = zlib.compress(value.tobytes(), 1) if packed else value.tobytes()
        return kind.encode() + struct.pack("<III", len(value), packed, len(raw)) + raw
    if isinstance(value, str):
        raw = value.encode("utf-8", "surrogateescape")
        return b"S" + struct.pack("<I", len(raw)) + raw
    kind = "I" if isinstance(value, np.int32) else "L" if isinstance(value, int) else "D"
    return kind.encode() + struct.pack(_SCALARS[kind], value)
