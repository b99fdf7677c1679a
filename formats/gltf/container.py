"""A glTF's JSON and buffers, and the files that lie beside it."""

from __future__ import annotations

import base64
import json
import mimetypes
import os
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from itertools import count
from pathlib import Path
from typing import Any

from ...errors import BonesetterError
from ...motion.input_limits import MAX_FILE_BYTES
from ..files import check_readable, file_identity, read_bytes, replacing
from ..text import parse_json, well_formed

_MAGIC, _JSON, _BIN = b"glTF", b"JSON", b"BIN\0"
_SCHEME = re.compile(r"[a-zA-Z][\w+.-]+:")  # of two letters or more, unlike a drive
Json = dict[str, Any]
Spared = Mapping[object, bool]  # side files that must stay, by identity, and whether several inputs use each


def item(document: Json, table: str, index: int) -> Any:
    """Return an entry of one of a glTF's lists. Unlike Python, this refuses a negative index."""
    if index < 0:
        raise IndexError(index)
    return document[table][index]


def sidecars(path: Path) -> list[Path]:
    """Return the files that a glTF refers to, or none if it is unreadable. Opening it reports that."""
    with suppress(BonesetterError, OSError), well_formed("glTF"):
        check_readable(path, MAX_FILE_BYTES)
        with path.open("rb") as stream:
            head = stream.read(20)
            text = stream.read(struct.unpack_from("<I", head, 12)[0]) if head[:4] == _MAGIC else head + stream.read()
        container = Container(text, path)
        return [file for entry in container.linked() if (file := container.file_of(entry))]
    return []


class Container:
    def __init__(self, data: bytes, path: Path) -> None:
        self._data, self.path, self.is_binary = data, path, data.startswith(_MAGIC)
        self._chunks = list(_chunks(data)) if self.is_binary else [(_JSON, memoryview(data))]
        self._text = bytes(self._chunks[0][1])
        if self._chunks[0][0] != _JSON or not self._text.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
            raise BonesetterError("cannot read it (this is not a glTF file).")
        self.json: Json = self._parsed()
        if not str(self.json["asset"]["version"]).startswith("2"):
            raise BonesetterError("cannot read it (only version 2 of glTF is read).")
        self._buffers: dict[int, bytearray] = {}
        self.changed: set[int] = set()  # buffers

    def linked(self) -> list[Json]:
        """Return the buffers and images that have a URI."""
        return [entry for table in ("buffers", "images") for entry in self.json.get(table, []) if "uri" in entry]

    def file_of(self, entry: Json) -> Path | None:
        """Return the file that a buffer or an image is in, or None if it is embedded or on the web."""
        uri = entry.get("uri")
        return None if uri is None or _SCHEME.match(uri) else self.path.parent / _unescaped(uri)

    def buffer(self, index: int) -> bytearray:
        if index not in self._buffers:
            entry = item(self.json, "buffers", index)
            if file := self.file_of(entry):
                data: Any = read_bytes(file, MAX_FILE_BYTES)
            elif entry.get("uri", "").startswith("data:"):
                data = base64.b64decode(entry["uri"].partition(",")[2])
            elif "uri" not in entry and index == 0 and self._chunks[1:] and self._chunks[1][0] == _BIN:
                data = self._chunks[1][1][: entry["byteLength"]]
            else:
                raise BonesetterError("cannot read it (a buffer is neither in the file nor beside it).")
            self._buffers[index] = bytearray(data)
        return self._buffers[index]

    def append(self, data: bytes, index: int) -> int:
        """Add a buffer view, and return its index."""
        buffer = self.buffer(index)
        buffer += bytes(-len(buffer) % 4)
        self.json["bufferViews"].append({"buffer": index, "byteOffset": len(buffer), "byteLength": len(data)})
        buffer += data
        self.json["buffers"][index]["byteLength"] = len(buffer)
        self.changed.add(index)
        return len(self.json["bufferViews"]) - 1

    def write(self, path: Path, spared: Spared, pack: bool = False) -> None:
        """Write the file and its side files, which replace only those of an earlier output at this path.

        With `pack`, a GLB has its images inside it.
        """
        binary = path.suffix.lower() != ".gltf"
        if binary and (pack or not self.is_binary):
            self._pack_images()
        document, beside, inner = deepcopy(self.json), _SideFiles(path, spared), None
        for index, entry in enumerate(document.get("buffers", [])):
            held = "uri" not in entry and index == 0 and self.is_binary
            if index == 0 and binary and (held or not self.is_binary):
                inner = self.buffer(0)
                entry.pop("uri", None)
            elif entry.get("uri", "").startswith("data:"):
                if index in self.changed:
                    entry["uri"] = f"{entry['uri'].partition(',')[0]},{base64.b64encode(self.buffer(index)).decode()}"
            elif held or index in self.changed:
                file, name = self.file_of(entry), _unescaped(entry.get("uri", ""))
                mirrored = (
                    file and path.name == self.path.name and _is_inside(name) and not spared.get(file_identity(file))
                )
                beside.add(entry, self.buffer(index), name if mirrored else f"{path.stem}.bin")
            elif file := self.file_of(entry):
                beside.copy(entry, file)
        for entry in document.get("images", []):
            if (file := self.file_of(entry)) and file.is_file():
                beside.copy(entry, file)

        text = self._text
        if document != self._parsed():
            indent = None if binary else re.match(rb"[^\n]*\n([ \t]+)", text)
            text = json.dumps(document, indent=indent and indent[1].decode(), separators=(",", ":")).encode()
        if binary == self.is_binary and text is self._text and not self.changed:
            data = self._data
        else:
            data = self._glb(text, inner) if binary else text
        with replacing(path) as draft:
            for name, content in (beside.files | {path.name: data}).items():
                file = draft if name == path.name else draft.parent / name
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)

    def _parsed(self) -> Any:
        return parse_json(self._text.rstrip(b"\0").decode("utf-8-sig", "surrogateescape"))

    def _pack_images(self) -> None:
        for entry in self.json.get("images", []):
            if (file := self.file_of(entry)) and file.is_file() and (kind := mimetypes.guess_type(file.name)[0]):
                entry |= {"bufferView": self.append(read_bytes(file, MAX_FILE_BYTES), 0), "mimeType": kind}
                del entry["uri"]

    def _glb(self, text: bytes, inner: bytearray | None) -> bytes:
        chunks: list[tuple[bytes, Any]] = [(_JSON, text.removeprefix(b"\xef\xbb\xbf"))]
        if inner is not None:
            chunks.append((_BIN, inner))
        chunks += [chunk for chunk in self._chunks[1:] if chunk[0] != _BIN]
        parts = []
        for kind, body in chunks:
            padding = (b" " if kind == _JSON else b"\0") * (-len(body) % 4)
            parts += [struct.pack("<I4s", len(body) + len(padding), kind), body, padding]
        return b"".join([struct.pack("<4sII", _MAGIC, 2, 12 + sum(map(len, parts))), *parts])


class _SideFiles:
    """The files to write beside an output, by their names from its folder."""

    def __init__(self, output: Path, spared: Spared) -> None:
        self.folder, self.files = Path(os.path.realpath(output)).parent, dict[str, Any]()
        self.replaceable = {key for key in map(file_identity, sidecars(output)) if key not in spared}

    def add(self, entry: Json, content: Any, name: str) -> None:
        """Add a side file and point the entry at it. It gets this name if that is free, or else a number too."""
        for number in count(1):
            chosen = name if number == 1 else Path(name).with_stem(f"{Path(name).stem}-{number}").as_posix()
            file = self.folder / chosen
            if self.files.get(chosen, content) != content:
                continue
            if file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content:
                self.replaceable.discard(file_identity(file))
                break
            if not os.path.lexists(file) or file_identity(file) in self.replaceable:
                self.files[chosen] = content
                break
        if _unescaped(entry.get("uri", "")) != chosen:
            entry["uri"] = _escaped(chosen)

    def copy(self, entry: Json, file: Path) -> None:
        """Copy a file along. One that lies outside the input's folder is pointed at where it is."""
        name = _unescaped(entry["uri"])
        if file_identity(file) and file_identity(self.folder / name) == file_identity(file):
            self.replaceable.discard(file_identity(file))
        elif _is_inside(name):
            self.add(entry, read_bytes(file, MAX_FILE_BYTES), name)
        else:
            try:
                entry["uri"] = _escaped(Path(os.path.relpath(os.path.realpath(file), self.folder)).as_posix())
            except ValueError:  # it is on another drive
                self.add(entry, read_bytes(file, MAX_FILE_BYTES), file.name)


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    at, (total,) = 12, struct.unpack_from("<I", data, 8)
    if total > len(data):
        raise BonesetterError("cannot read it (the file is cut short).")
    while at < total:
        size, kind = struct.unpack_from("<I4s", data, at)
        yield kind, memoryview(data)[at + 8 : (at := at + 8 + size)]


def _is_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def _escaped(name: str) -> str:
    return re.sub(rb"[^\w./~-]", lambda byte: b"%%%02X" % byte[0][0], os.fsencode(name)).decode()


def _unescaped(uri: str) -> str:
    return os.fsdecode(re.sub(rb"%([0-9a-fA-F]{2})", lambda code: bytes.fromhex(code[1].decode()), os.fsencode(uri)))
