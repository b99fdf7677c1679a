"""An animation's arrays, in and out of the buffers."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ...errors import BonesetterError
from ...motion.arrays import Array
from ...motion.input_limits import MAX_FRAMES
from .container import Container, Json, item

_FLOAT = 5126
_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", _FLOAT: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class Accessors:
    def __init__(self, container: Container) -> None:
        self.container, self.json = container, container.json
        samplers = [sampler for animation in self.json.get("animations", []) for sampler in animation["samplers"]]
        self.users = Counter(sampler[role] for sampler in samplers for role in ("input", "output"))
        self._aliased = _overlapping(self.json)

    def read(self, index: int) -> Array:
        """Return an accessor's values (count, width), in double precision."""
        accessor = item(self.json, "accessors", index)
        dtype, shape = np.dtype(_TYPES[accessor["componentType"]]), (accessor["count"], _WIDTHS[accessor["type"]])
        if shape[0] > 3 * MAX_FRAMES:
            raise BonesetterError(f"A curve has over {MAX_FRAMES:,} keys, which is the limit.")
        stored = self._view(accessor, dtype, shape).copy() if "bufferView" in accessor else np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            rows = self._view(
                sparse["indices"], np.dtype(_TYPES[sparse["indices"]["componentType"]]), (sparse["count"], 1)
            )
            stored[rows[:, 0]] = self._view(sparse["values"], dtype, (sparse["count"], shape[1]))
        if dtype.kind == "f":
            return np.where(np.isnan(stored), np.float32("nan"), stored).astype(float)
        return np.maximum(stored / np.iinfo(dtype).max, -1) if accessor.get("normalized") else stored.astype(float)

    def write(self, index: int | None, values: Array, buffer: int) -> int:
        """Give one user of an accessor other values, in place if they fit and nothing else reads them.

        Return the accessor that now holds them. What does not fit goes at the end of the `buffer`.
        """
        old = {} if index is None else self.json["accessors"][index]
        dtype = np.dtype(_TYPES[old["componentType"]] if old.get("normalized") else "<f4")
        stored = (values if dtype.kind == "f" else np.round(values.clip(-1, 1) * np.iinfo(dtype).max)).astype(dtype)
        if dtype.kind == "u" and values.min() < 0:
            stored = values.astype("<f4")
        form = {
            "componentType": next(key for key, name in _TYPES.items() if stored.dtype == name),
            "count": len(values),
        }
        bounded, own = "min" in old or values.shape[1] == 1, index is not None and self.users[index] == 1
        if own and index not in self._aliased and "bufferView" in old and "sparse" not in old and old == old | form:
            place = self._view(old, dtype, values.shape)
            rows = (self.read(index) != values).any(1)  # type: ignore[arg-type]
            place[rows & ~np.isnan(values).any(1)] = stored[rows & ~np.isnan(values).any(1)]
            self.container.changed.add(self.json["bufferViews"][old["bufferView"]]["buffer"])
            new = old
        else:
            new = {key: value for key, value in old.items() if key not in ("sparse", "byteOffset", "normalized")} | form
            new["type"] = next(name for name, width in _WIDTHS.items() if width == values.shape[1])
            new["bufferView"] = self.container.append(stored.tobytes(), buffer)
            new |= {} if stored.dtype.kind == "f" else {"normalized": True}
        if bounded:
            known = np.nan_to_num(stored)
            new |= {"min": known.min(0).tolist(), "max": known.max(0).tolist()}
        if index is not None and own:
            self.json["accessors"][index] = new
            return index
        self.json["accessors"].append(new)
        self.users.subtract([index])
        self.users[len(self.json["accessors"]) - 1] = 1
        return len(self.json["accessors"]) - 1

    def buffer_of(self, index: int) -> int:
        view = self.json["accessors"][index].get("bufferView")
        return 0 if view is None else int(self.json["bufferViews"][view]["buffer"])

    def _view(self, entry: Json, dtype: np.dtype, shape: tuple[int, ...]) -> Array:
        view = item(self.json, "bufferViews", entry["bufferView"])
        if packing := next((name for name in view.get("extensions", {}) if "compression" in name), None):
            raise BonesetterError(f"Its animation is compressed with {packing}: unpack it first, as gltfpack can.")
        start = view.get("byteOffset", 0)
        data = memoryview(self.container.buffer(view["buffer"]))[start : start + view["byteLength"]]
        strides = view.get("byteStride", shape[1] * dtype.itemsize), dtype.itemsize
        return np.ndarray(shape, dtype, data, entry.get("byteOffset", 0), strides)


def _overlapping(document: Json) -> set[int]:
    """Return the accessors whose bytes another may read too, as after an optimiser has merged equal data."""
    spans = []
    for index, accessor in enumerate(document.get("accessors", [])):
        if "bufferView" in accessor:
            view = item(document, "bufferViews", accessor["bufferView"])
            size = np.dtype(_TYPES[accessor["componentType"]]).itemsize * _WIDTHS.get(accessor["type"], 1)
            start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
            spans.append((view["buffer"], start, start + view.get("byteStride", size) * accessor["count"], index))
    found: set[int] = set()
    furthest = (-1, 0, 0)
    for buffer, start, end, index in sorted(spans):
        if (buffer, start) < furthest[:2]:
            found |= {index, furthest[2]}
        furthest = max(furthest, (buffer, end, index))
    return found
