"""Any of the containers that these tools write, as one flat dictionary of arrays.

The container is told by its first bytes, since the tools put PyTorch's and joblib's files under each other's endings.
"""

from __future__ import annotations

import bz2
import io
import lzma
import math
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...motion.arrays import Array
from ..text import well_formed
from .budget import Budget
from .pickled_types import STORAGE_TYPES, array_from
from .unpickling import Unpickler

Arrays = dict[str, Array]  # by their keys on the way down, joined with slashes: "0/pose"
ZIP_MAGIC, NPY_MAGIC = b"PK\x03\x04", b"\x93NUMPY"
_OLD_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_LZ4_MAGIC = b"\x04\x22\x4d\x18"
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x78": zlib.decompressobj,
    b"\x1f\x8b": partial(zlib.decompressobj, 31),
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ": partial(lzma.LZMADecompressor, memlimit=2**28),
    b"\x5d\x00": partial(lzma.LZMADecompressor, memlimit=2**28),
}
_MAX_DEPTH = 12  # of containers in containers
_BAD_ARCHIVE = (zipfile.BadZipFile, lzma.LZMAError, EOFError, OSError, RuntimeError)
_BAD_NPY_HEADER = (SyntaxError, tokenize.TokenError, MemoryError)  # from Python's parser of literals


def read_arrays(data: bytes) -> Arrays:
    """Return all the numbers and text in a pickle, a joblib or PyTorch file, an .npy or an .npz.

    An array that is all of its file is called "joints".
    """
    budget = Budget(len(data))
    with readable():
        if data.startswith(ZIP_MAGIC):
            tree = _zip(zipfile.ZipFile(io.BytesIO(data)), budget)
        else:
            tree = _npy(data, budget) if data.startswith(NPY_MAGIC) else _pickle(budget, _unpacked(data, budget))
        return {key or "joints": array for key, array in flattened(tree, budget)}


@contextmanager
def readable() -> Iterator[None]:
    """Turn whatever a damaged container raises into a `BonesetterError`."""
    with well_formed("array or pickle data"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about old escapes and old headers, which are read all the same
        try:
            yield
        except (*_BAD_ARCHIVE, *_BAD_NPY_HEADER) as error:
            raise ValueError(error) from error


def flattened(tree: Any, budget: Budget, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Array]]:
    """Yield each array under nested dictionaries and lists, with its key. A list of like items is one array."""
    budget.step()
    if len(path) > _MAX_DEPTH:
        raise BonesetterError(f"Its containers are nested over {_MAX_DEPTH} deep, which is the limit.")
    if (array := _as_array(tree, budget)) is not None:
        budget.allocate(sum(map(len, path)) + 200)
        yield "/".join(path), array
    elif isinstance(tree, dict | list):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from flattened(value, budget, (*path, str(key)))


def npy_header(stream: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Return an .npy's shape, whether it is in Fortran's order, and its type."""
    major, _ = np.lib.format.read_magic(stream)
    return (np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0)(stream)


def _as_array(value: Any, budget: Budget, depth: int = 0) -> Array | None:
    """Return a number, text, an array or an evenly nested list of these as an array, or else None."""
    if isinstance(value, str | bytes | int | float):
        budget.allocate(4 * len(value) if isinstance(value, str | bytes) else 8)
        array = np.array(value)
        return None if array.dtype.hasobject else array
    if isinstance(value, np.ndarray):
        budget.allocate(max(value.nbytes, math.prod(max(size, 1) for size in value.shape)))
        return value
    if not isinstance(value, list) or depth > 4:
        return None
    budget.step(len(value))
    if all(isinstance(item, float) for item in value):
        return np.array(value)
    items: list[Array] = []
    for item in value:
        row = _as_array(item, budget, depth + 1)
        if row is None or (items and _form(row) != _form(items[0])):
            return None
        items.append(row)
    budget.allocate(len(items) * max(item.nbytes for item in items))
    return np.stack(items)


def _form(array: Array) -> tuple[tuple[int, ...], str]:
    return array.shape, array.dtype.kind if array.dtype.kind in "SU" else "number"


def _unpacked(data: bytes, budget: Budget) -> bytes:
    """Return the pickle inside a file that joblib may have compressed."""
    if data.startswith(_LZ4_MAGIC):
        raise BonesetterError("It is compressed with LZ4: save it with joblib's default compression, or with none.")
    for magic, decompressor in _DECOMPRESSORS.items():
        if data.startswith(magic):
            data = decompressor().decompress(data, budget.bytes_left + 1)
            budget.allocate(len(data))
            break
    return data


def _unpickler(stream: io.BytesIO, budget: Budget, persistent: Any = None, depth: int = 0) -> Unpickler:
    return Unpickler(stream, budget, partial(_pickle, budget), persistent, depth)


def _pickle(budget: Budget, data: bytes, depth: int = 0) -> Any:
    """Return what a plain pickle holds, or a PyTorch file from before 1.6, which is several and then raw storages."""
    stream = io.BytesIO(data)
    first = _unpickler(stream, budget, depth=depth).load()
    if not isinstance(first, int) or first != _OLD_TORCH_MAGIC:
        return first
    storages = _Storages(budget)
    _, _, tree, keys = (_unpickler(stream, budget, storages.named, depth).load() for _ in range(4))
    for key in keys:
        stream.read(8)  # its length, which is known
        storages.fill(key, stream)
    if set(keys) != set(storages.arrays):
        raise ValueError("a tensor has no data")
    return tree


def _npy(data: bytes, budget: Budget) -> Any:
    stream = io.BytesIO(data)
    shape, fortran, dtype = npy_header(stream)
    if dtype.kind == "O":
        return _unpickler(stream, budget).load()
    if dtype.kind not in "biufSU" or not dtype.itemsize:
        return None
    return array_from(stream.read(math.prod(shape) * dtype.itemsize), dtype, list(shape), fortran, budget)


def _zip(archive: zipfile.ZipFile, budget: Budget) -> Any:
    """Return what an .npz or a PyTorch file holds."""

    def member(name: str) -> bytes:
        entry = archive.getinfo(name)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is compressed in a way that numpy and PyTorch never use")
        budget.allocate(entry.file_size)
        with archive.open(entry) as stream:
            return stream.read(entry.file_size)

    names = archive.namelist()
    main = next((name for name in names if name.partition("/")[2] == "data.pkl"), None)
    if main is None:
        return {name.removesuffix(".npy"): _npy(member(name), budget) for name in names if name.endswith(".npy")}
    storages = _Storages(budget)
    tree = _unpickler(io.BytesIO(member(main)), budget, storages.named).load()
    for key in storages.arrays:
        storages.fill(key, io.BytesIO(member(f"{main.partition('/')[0]}/data/{key}")))
    return tree


class _Storages:
    """The flat arrays that a PyTorch file's tensors are views of. Their numbers are read after the pickle."""

    def __init__(self, budget: Budget) -> None:
        self.arrays: Arrays = {}
        self._budget = budget
        self._types: dict[str, str] = {}

    def named(self, identity: list[Any]) -> Array:
        _, kind, key, _, count = identity[:5]
        if not isinstance(key, str) or not isinstance(count, int):
            raise ValueError("a storage has no name or size")
        if key not in self.arrays:
            dtype = np.dtype(np.float32) if kind.name == "BFloat16Storage" else STORAGE_TYPES[kind.name]
            self._budget.allocate(count * dtype.itemsize)
            self.arrays[key], self._types[key] = np.zeros(count, dtype), kind.name
        return self.arrays[key]

    def fill(self, key: str, stream: io.BytesIO) -> None:
        array, dtype = self.arrays[key], STORAGE_TYPES[self._types[key]]
        stored = np.frombuffer(stream.read(array.size * dtype.itemsize), dtype, array.size)
        # A bfloat16 is the upper half of a float32.
        array[:] = stored if dtype == array.dtype else (stored.astype(np.uint32) << 16).view(np.float32)
