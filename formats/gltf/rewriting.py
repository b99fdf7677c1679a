"""Edits of a glTF that go beyond new values for its keys: whole curves, new clips and a new joint."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...motion import quaternions as quat
from ...motion.arrays import Array
from ..nodes.curve import CUBIC, LINEAR, STEP, Curve
from ..nodes.tree import ROTATION, SCALE, TRANSLATION, Clip, NodeChannel
from .container import Json
from .file import Gltf

_MODES = {"STEP": STEP, "LINEAR": LINEAR, "CUBICSPLINE": CUBIC}
_FLOAT = 5126
_TYPES = {1: "SCALAR", 3: "VEC3", 2: "VEC2", 4: "VEC4", 16: "MAT4"}


class GltfEditor:
    """A `nodes.rewriting.Editor`. New arrays wait until `finish`, where they take the room of those they replace."""

    def __init__(self, file: Gltf) -> None:
        self.file, self.json = file, file.json
        self._animations = dict(zip((clip.name for clip in file.clips), self.json.get("animations", [])))
        self._old_accessors = self._own_accessors()

    def add_clip(self, name: str) -> None:
        self._animations[name] = {"name": name, "channels": [], "samplers": []}
        self.json.setdefault("animations", []).append(self._animations[name])

    def add_parent(self, node: int, name: str) -> None:
        nodes = self.json["nodes"]
        parent, new = self.file.nodes[node].parent, len(nodes)
        lists = (
            [nodes[parent]["children"]] if parent >= 0 else [s.get("nodes", []) for s in self.json.get("scenes", [])]
        )
        for siblings in lists:
            siblings[:] = [new if each == node else each for each in siblings]
        nodes.append({"name": name, "children": [node]})
        # Importers make a bone only of a node that is among a skin's joints.
        for skin in self.json.get("skins", []):
            if node not in skin["joints"]:
                continue
            if skin.get("skeleton") == node:
                skin["skeleton"] = new
            if "inverseBindMatrices" in skin:
                matrices = self.file.accessors.read(skin["inverseBindMatrices"])[: len(skin["joints"])]
                own = self._matrix(node) @ matrices[skin["joints"].index(node)].reshape(4, 4).T
                skin["inverseBindMatrices"] = np.vstack([matrices, own.T.ravel()])
            skin["joints"].append(new)

    def retime(self, clip: Clip, old: Array, new: Array) -> None:
        animation = self._animations[clip.name]
        paths = {channel["sampler"]: channel["target"]["path"] for channel in animation["channels"]}
        for index, path in paths.items():
            sampler = animation["samplers"][index]
            times, mode = self.file.accessors.read(sampler["input"])[:, 0], sampler.get("interpolation", "LINEAR")
            stored = self.file.accessors.read(sampler["output"])
            parts = stored.reshape(len(times), 3 if mode == "CUBICSPLINE" else 1, -1)
            # Only a rotation's four numbers are one value. A curve of four shape keys is not.
            groups = [parts] if path == ROTATION else np.split(parts, parts.shape[2], 2)
            values = np.hstack([_curve(times, group, _MODES[mode]).evaluate(old + 1e-6) for group in groups])
            rows = [0, -1] if (values == values[0]).all() else slice(None)
            sampler |= {"input": new[rows, None], "output": values[rows].reshape(-1, stored.shape[1])}
            sampler["interpolation"] = "STEP" if mode == "STEP" else "LINEAR"

    def set_keys(self, clip: Clip, channel: NodeChannel, times: Array, values: Array) -> None:
        animation, (node, path) = self._animations[clip.name], channel
        if self.json["nodes"][node].pop("matrix", None) is not None:  # an animated node may not have one
            own = self.file.nodes[node].values
            parts = own | {ROTATION: np.roll(own[ROTATION], -1)}
            self.json["nodes"][node] |= {name: part.tolist() for name, part in parts.items()}
        target = {"node": node, "path": path}
        entry = next((each for each in animation["channels"] if each["target"] | target == each["target"]), None)
        if entry is None:
            animation["channels"].append(entry := {"target": target})
        entry["sampler"] = len(animation["samplers"])
        output = np.roll(values / np.linalg.norm(values, axis=1)[:, None], -1, 1) if path == ROTATION else values
        animation["samplers"].append({"input": times[:, None], "interpolation": "LINEAR", "output": output})

    def set_span(self, clip: Clip, times: Array, rate: float) -> None:
        """Do nothing: a glTF states no rate, and its clips last as long as their keys."""

    def finish(self) -> Gltf:
        for animation in self._animations.values():
            used = sorted({channel["sampler"] for channel in animation["channels"]})
            animation["samplers"] = [animation["samplers"][index] for index in used]
            for channel in animation["channels"]:
                channel["sampler"] = used.index(channel["sampler"])
        free = sorted(self._old_accessors - self._own_accessors())
        views = self._release(free)
        stored: dict[tuple[bytes, int, bool], int] = {}
        for owner, role in self._references():
            if isinstance(values := owner[role], np.ndarray):
                key = values.astype("<f4").tobytes(), values.shape[1], role == "input"
                if key not in stored:
                    stored[key] = self._store(values.astype("<f4"), role == "input", free, views)
                owner[role] = stored[key]
        _drop_last(self.json.get("accessors", []), free)
        _drop_last(self.json.get("bufferViews", []), views)
        return self.file.reread()

    def _matrix(self, node: int) -> Array:
        values, matrix = self.file.nodes[node].values, np.eye(4)
        matrix[:3, :3] = quat.to_matrix(values[ROTATION]) * values[SCALE]
        matrix[:3, 3] = values[TRANSLATION]
        return matrix

    def _references(self) -> list[tuple[Json, str]]:
        """Return each sampler and skin, with the key under which it holds an accessor's index or a new array."""
        samplers = [sampler for animation in self._animations.values() for sampler in animation["samplers"]]
        skins = [(skin, "inverseBindMatrices") for skin in self.json.get("skins", []) if "inverseBindMatrices" in skin]
        return [(sampler, role) for sampler in samplers for role in ("input", "output")] + skins

    def _own_accessors(self) -> set[int]:
        return {owner[role] for owner, role in self._references() if isinstance(owner[role], int)}

    def _release(self, accessors: list[int]) -> list[int]:
        """Empty these accessors, cut the bytes that only they used out of the buffer, and return the freed views.

        No index changes, since an extension that we do not know may hold one.
        """
        table, views = self.json.get("accessors", []), self.json.get("bufferViews", [])
        freed = {table[index]["bufferView"] for index in accessors if "bufferView" in table[index]}
        for index in accessors:
            table[index] = {"componentType": _FLOAT, "count": 1, "type": "SCALAR"}
        freed -= {accessor.get("bufferView") for accessor in table}
        if not freed or any("extensions" in view for view in views) or len(self.json["buffers"]) > 1:
            return []
        buffer, kept = self.file.container.buffer(0), bytearray()
        for index, view in enumerate(views):
            if index in freed:
                views[index] = {"buffer": 0, "byteLength": 4}
                continue
            start = view.get("byteOffset", 0)
            kept += bytes((start - len(kept)) % 4)
            view["byteOffset"] = len(kept)
            kept += buffer[start : start + view["byteLength"]]
        buffer[:] = kept
        self.json["buffers"][0]["byteLength"] = len(kept)
        self.file.container.changed.add(0)
        return sorted(freed)

    def _store(self, values: Array, bounded: bool, free_accessors: list[int], free_views: list[int]) -> int:
        """Put an array (count, width) in the first buffer, and return its accessor. Free places are used up first."""
        container = self.file.container
        if not self.json.get("buffers"):
            self.json["buffers"] = [{"byteLength": 0, "uri": "data:application/octet-stream;base64,"}]
        self.json.setdefault("bufferViews", [])
        container.append(values.tobytes(), 0)
        view = _place(self.json["bufferViews"], self.json["bufferViews"].pop(), free_views)
        accessor = {"bufferView": view, "componentType": _FLOAT, "count": len(values), "type": _TYPES[values.shape[1]]}
        if bounded:
            accessor |= {"min": values.min(0).tolist(), "max": values.max(0).tolist()}
        return _place(self.json.setdefault("accessors", []), accessor, free_accessors)


def _curve(times: Array, parts: Array, mode: int) -> Curve:
    """Return the curve for a sampler's output (keys, 1 or 3, n). Three parts are a slope, the value and a slope."""
    if mode != CUBIC:
        return Curve.of(times, parts[:, 0], mode)
    return replace(Curve.of(times, parts[:, 1], mode), arriving=parts[:, 0], leaving=parts[:, 2])


def _place(table: list[Json], entry: Json, free: list[int]) -> int:
    """Put an entry in the first free place of a table, or else at its end, and return its index."""
    if not free:
        table.append(entry)
        return len(table) - 1
    table[free[0]] = entry
    return free.pop(0)


def _drop_last(table: list[Json], free: list[int]) -> None:
    while free and free[-1] == len(table) - 1:
        del table[-1], free[-1]
