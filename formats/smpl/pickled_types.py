"""The few names that a pickle may use, and the arrays and containers that are built in their place."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...motion.arrays import Array
from . import NoMotionError
from .budget import Budget

STORAGE_TYPES = {
    f"{name}Storage": np.dtype(code)
    for name, code in (
        *(("Double", "<f8"), ("Float", "<f4"), ("Half", "<f2"), ("BFloat16", "<u2"), ("Bool", "?")),
        *(("Long", "<i8"), ("Int", "<i4"), ("Short", "<i2"), ("Char", "i1"), ("Byte", "u1")),
    )
}
_BUILTINS = ("dict", "list", "tuple", "set", "frozenset", "bytes", "bytearray", "object", "int", "float")
# By package, since libraries move these between their modules. The last two are for the user's SMPL model.
_ALLOWED = {
    "builtins": _BUILTINS,
    "__builtin__": _BUILTINS,
    "collections": ("OrderedDict", "defaultdict"),
    "_codecs": ("encode",),
    "copyreg": ("_reconstructor",),
    "copy_reg": ("_reconstructor",),
    "numpy": ("ndarray", "dtype", "scalar", "_reconstruct", "_frombuffer"),
    "joblib": ("NumpyArrayWrapper",),
    "torch": (*STORAGE_TYPES, "_rebuild_tensor_v2", "_rebuild_parameter", "_load_from_bytes", "Size", "device"),
    "scipy": ("csc_matrix",),
    "chumpy": ("Ch",),
}
_PLAIN_DTYPE = re.compile(r"[biufSUO]\d{1,6}")
_LONGEST_KEY = 250
_LAST_CHARACTER = 0x10FFFF


@dataclass(frozen=True)
class Name:
    """Stands for a class or a function that a pickle names. It cannot be called."""

    name: str

    @classmethod
    def allowed(cls, module: str, name: str) -> Name:
        if not (isinstance(module, str) and isinstance(name, str)):
            raise ValueError("a name is not text")
        if name not in _ALLOWED.get(module[:20].partition(".")[0], ()):
            whole = f"{module[:60]}.{name[:60]}"
            raise NoMotionError(f"Its pickle uses {whole!r}, which is no array or plain container. Nothing was run.")
        return cls(name)


@dataclass(eq=False)
class Unfinished:
    """An object whose state comes later in the pickle."""

    kind: str
    code: str = ""  # of a dtype
    memo_keys: list[str] = field(default_factory=list)


def construct(function: Name, arguments: list[Any], budget: Budget) -> Any:
    """Return what stands for the result of a call."""
    match function.name, *arguments[:8]:
        case ("dict" | "OrderedDict",) | ("defaultdict", *_):
            return {}
        case "dict" | "OrderedDict", list(pairs):
            budget.step(len(pairs))
            return {key_of(key): value for key, value in pairs}
        case ("list" | "tuple" | "set" | "frozenset",):
            return []
        case "list" | "tuple" | "set" | "frozenset" | "Size", list(items):
            return items
        case ("bytes" | "bytearray",):
            return b""
        case "bytes" | "bytearray" | "encode", str() | bytes() as data, *_:
            return _as_bytes(data, budget)
        case "_reconstructor", Name("Ch" | "csc_matrix" as kind), *_:
            return Unfinished(kind)
        case "_reconstruct" | "NumpyArrayWrapper" | "Ch" | "csc_matrix" as kind, *_:
            return Unfinished(kind)
        case "dtype", str(code), *_:
            if not _PLAIN_DTYPE.fullmatch(code):
                raise BonesetterError(f"It holds an array of type {code[:20]!r}, which is neither numbers nor text.")
            return Unfinished("dtype", code)
        case "scalar", np.dtype() as dtype, data:
            return data if dtype.hasobject or not dtype.itemsize else array_from(data, dtype, [], False, budget)
        case "_frombuffer", data, np.dtype() as dtype, list(shape), "K", list(axes):
            return array_from(data, dtype, shape, False, budget).transpose(_whole_numbers(axes))
        case "_frombuffer", data, np.dtype() as dtype, list(shape), "C" | "F" as order, *_:
            return array_from(data, dtype, shape, order == "F", budget)
        case "_rebuild_tensor_v2", np.ndarray() as storage, int(offset), list(shape), list(strides), *_:
            return _tensor(storage, offset, shape, strides, budget)
        case "_rebuild_parameter" | "device", value, *_:
            return value
    raise ValueError(f"{function.name} is misused")


def apply_state(pending: Unfinished, state: Any, budget: Budget) -> Any:
    """Return the object that an unfinished one becomes with this state."""
    match pending.kind, state:
        case "dtype", [_, "<" | ">" | "|" | "=" as byte_order, *_]:
            return np.dtype("O" if pending.code[0] == "O" else byte_order + pending.code)
        case "_reconstruct", [_, list(shape), np.dtype() as dtype, _, list(items)] if dtype.hasobject:
            return items if shape else items[0]
        case "_reconstruct", [_, list(shape), np.dtype() as dtype, bool() | int() as fortran, data]:
            return array_from(data, dtype, shape, bool(fortran), budget)
        case "Ch", {"x": np.ndarray() as values}:
            return values
        case "csc_matrix", {"_shape": [int(rows), int(columns)], "indptr": np.ndarray() as starts}:
            values, row_of = (np.ravel(_array(state[key])) for key in ("data", "indices"))
            budget.allocate(8 * (abs(rows) + 1) * (abs(columns) + 1) + 16 * (values.size + row_of.size + starts.size))
            dense = np.zeros((rows, columns))
            dense[row_of, np.searchsorted(starts[: columns + 1], np.arange(len(values)), "right") - 1] = values
            return dense
    raise ValueError(f"{pending.kind} has the wrong state")


def array_from(data: Any, dtype: np.dtype, shape: list[int], fortran: bool, budget: Budget) -> Array:
    """Return a view of bytes as an array of numbers or text. numpy refuses to make one of objects in this way."""
    flat = np.frombuffer(_as_bytes(data, budget), dtype)
    if dtype.kind == "U":
        budget.allocate(flat.nbytes)
        if flat.view(f"{dtype.byteorder}u4").max(initial=0) > _LAST_CHARACTER:
            raise ValueError("its text is not Unicode")
    return flat.reshape(_whole_numbers(shape), order="F" if fortran else "C")


def key_of(key: Any) -> str:
    """Return a dictionary's key as text. Hashing a nested one could take any time, or overflow the stack."""
    if isinstance(key, np.ndarray) and not key.ndim:
        key = key.item()
    if isinstance(key, bytes):
        key = key[:_LONGEST_KEY].decode("latin-1")
    if isinstance(key, list) and len(key) < 8 and all(isinstance(part, str | int) for part in key):
        return ",".join(map(key_of, key))[:_LONGEST_KEY]
    is_number = isinstance(key, float) or (isinstance(key, int) and key.bit_length() <= 64)
    if not (key is None or is_number or isinstance(key, str)):
        raise ValueError("a key is neither text nor a number")
    return str(key)[:_LONGEST_KEY]


def _as_bytes(data: Any, budget: Budget) -> bytes | bytearray:
    """Return raw data, which older pickles hold as text with a letter for each byte."""
    if isinstance(data, bytes | bytearray):
        return data
    budget.allocate(len(data))
    return str.encode(data, "latin-1")


def _array(value: Any) -> Array:
    if not isinstance(value, np.ndarray):
        raise ValueError("an array is missing")
    return value


def _whole_numbers(values: list[Any]) -> list[int]:
    if len(values) > 16 or not all(isinstance(value, int) and 0 <= value < 2**40 for value in values):
        raise ValueError("an array has no valid shape")
    return values


def _tensor(storage: Array, offset: int, shape: list[int], strides: list[int], budget: Budget) -> Array:
    """Return a view of a PyTorch storage. `offset` and `strides` count items."""
    _whole_numbers([offset, *shape, *strides])
    budget.allocate(math.prod(shape))  # with a stride of 0, it may be far larger than its storage
    if 0 in shape:
        return np.empty(shape, storage.dtype)
    if offset + sum((size - 1) * stride for size, stride in zip(shape, strides)) >= storage.size:
        raise ValueError("a tensor reaches outside its storage")
    item = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage.data, offset * item, [stride * item for stride in strides])
