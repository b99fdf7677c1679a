"""A curve's keys as a numpy view of Blender's own array of them.

Blender's API hands over every key of a curve or one key at a time, and a click on a long take can afford neither. The
array that `as_pointer` leads to holds `BezTriple`s, as .blend files do. Their layout is checked against the API,
and where it differs callers go through the API instead.
"""

from __future__ import annotations

import ctypes
from types import SimpleNamespace
from typing import Any

import bpy
import numpy as np

from ...motion.arrays import Array

_FIELDS = {  # each property of a key, with its type and its offset in bytes
    "handle_left": (("<f4", 2), 0),
    "co": (("<f4", 2), 12),
    "handle_right": (("<f4", 2), 24),
    "interpolation": ("u1", 48),
    "handle_left_type": ("u1", 49),
    "handle_right_type": ("u1", 50),
    "select_left_handle": ("u1", 51),
    "select_control_point": ("u1", 52),
    "select_right_handle": ("u1", 53),
    "type": ("u1", 54),
    "easing": ("u1", 55),
    "back": ("<f4", 56),
    "amplitude": ("<f4", 60),
    "period": ("<f4", 64),
}
_FORMATS, _OFFSETS = zip(*_FIELDS.values())
_BEZ_TRIPLE = np.dtype({"names": list(_FIELDS), "formats": _FORMATS, "offsets": _OFFSETS, "itemsize": 72})
_MEMORY: Any = ctypes.c_char * 2**40  # one type for any length, as ctypes never frees a type
SELECTED = 1  # the bit of a `select_` field that the property shows
_layout = SimpleNamespace(is_confirmed=False)


def view_of(curve: Any) -> Array | None:
    """Return the curve's keys in place, or None if that cannot be done.

    The view must be dropped before any key is added or removed.
    """
    keys = curve.keyframe_points
    if (count := len(keys)) < 2:
        return None
    first, last = keys[0], keys[count - 1]
    if last.as_pointer() - first.as_pointer() != _BEZ_TRIPLE.itemsize * (count - 1):
        return None
    view: Array = np.ndarray(count, _BEZ_TRIPLE, _MEMORY.from_address(first.as_pointer()))
    if view["co"][-1].tolist() != [*last.co]:
        return None
    if not _layout.is_confirmed:
        _layout.is_confirmed = all(_agrees(view[name][-1].tolist(), last, name) for name in _FIELDS)
    return view if _layout.is_confirmed else None


def _agrees(stored: Any, key: Any, name: str) -> bool:
    value = getattr(key, name)
    if isinstance(value, bool):
        return bool(stored & SELECTED) == value
    if isinstance(value, str):
        return bool(stored == _enum_numbers(name).get(value))
    return bool(stored == (value if isinstance(value, float) else [*value]))


def _enum_numbers(name: str) -> dict[str, int]:
    items: Any = bpy.types.Keyframe.bl_rna.properties[name].enum_items  # type: ignore[attr-defined]
    return {item.identifier: item.value for item in items}
