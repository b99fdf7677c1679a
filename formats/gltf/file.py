"""A glTF file as nodes and clips."""

from __future__ import annotations

from collections import Counter
from copy import copy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from ...errors import BonesetterError
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.input_limits import MAX_FILE_BYTES, MAX_POSES, without_nonsense
from ..files import read_bytes
from ..nodes.clock import Timebase
from ..nodes.curve import CUBIC, LINEAR, STEP, Curve
from ..nodes.curve_edits import Rewrite
from ..nodes.tree import PATHS, ROTATION, SCALE, TRANSLATION, Clip, Node, NodeChannel, rotation_of
from ..text import naming, unique_names, well_formed
from .accessors import Accessors
from .container import Container, Json, Spared, item

_MODES = {"STEP": STEP, "LINEAR": LINEAR, "CUBICSPLINE": CUBIC}
_DEFAULTS = {TRANSLATION: [0, 0, 0], ROTATION: [0, 0, 0, 1], SCALE: [1, 1, 1]}
_VRMA, _LIGHTS = "VRMC_vrm_animation", "KHR_lights_punctual"


class Gltf:
    timebase = Timebase(1.0, None, 0.0, float(np.finfo(np.float32).eps))
    upright = (quat.IDENTITY, 1.0)

    def __init__(self, data: bytes, path: Path = Path()) -> None:
        self.warnings: list[str] = []
        with well_formed("glTF"):
            self.container = Container(data, path)
            self._index()

    def _index(self) -> None:
        self.json, self.accessors = self.container.json, Accessors(self.container)
        self.nodes = _read_nodes(self.json)
        self._array, self._keys_read = cache(self.accessors.read), 0
        self._times = cache(lambda index: self._array(index).reshape(-1))
        animations = self.json.get("animations", [])
        names = unique_names([str(each.get("name") or f"Anim_{index}") for index, each in enumerate(animations)])
        self._animations = {self._read_clip(name, animation): animation for name, animation in zip(names, animations)}
        self.clips = list(self._animations)

    def reread(self) -> Gltf:
        """Return a new object for the file as it now stands, whose nodes and clips show the changes made to it."""
        file = copy(self)
        with well_formed("glTF"):
            file._index()
        return file

    @classmethod
    def read(cls, path: Path) -> Gltf:
        data = read_bytes(path, MAX_FILE_BYTES)
        with naming(path):
            return cls(data, path)

    def write(self, path: Path, spared: Spared | None = None) -> None:
        with well_formed("glTF"):
            self.container.write(path, spared or {})

    def write_copy(self, folder: Path) -> Path:
        with well_formed("glTF"):
            self.container.write(path := folder / "take.glb", {}, pack=True)
        return path

    def store(self, clip: Clip, channel: NodeChannel, rewrites: dict[int, Rewrite]) -> None:
        with well_formed("glTF"):
            self._store(clip, channel, rewrites[0].curve)

    def _store(self, clip: Clip, channel: NodeChannel, curve: Curve) -> None:
        """Write a curve into its channel's sampler, which is first added, or copied if it is shared."""
        animation = self._animations[clip]
        samplers, target = animation["samplers"], {"node": channel[0], "path": channel[1]}
        buffer = self.accessors.buffer_of(samplers[0]["output"])
        entry = next((each for each in animation["channels"] if each["target"] | target == each["target"]), None)
        if entry is None:
            animation["channels"].append(entry := {"sampler": len(samplers), "target": target})
            samplers.append({})
        elif sum(each["sampler"] == entry["sampler"] for each in animation["channels"]) > 1:
            samplers.append(dict(samplers[entry["sampler"]]))
            self.accessors.users.update([samplers[-1]["input"], samplers[-1]["output"]])
            entry["sampler"] = len(samplers) - 1
        sampler, values = samplers[entry["sampler"]], curve.values
        if curve.modes[0] != _MODES[sampler.get("interpolation", "LINEAR")]:
            sampler["interpolation"] = "LINEAR"
        if curve.modes[0] == CUBIC:
            values = np.stack([curve.arriving, values, curve.leaving], 1).reshape(-1, values.shape[1])
        if channel not in clip.curves or len(curve.times) != len(clip.curves[channel][0].times):
            sampler["input"] = self.accessors.write(sampler.get("input"), curve.times[:, None], buffer)
        values = np.roll(values, -1, 1) if channel[1] == ROTATION else values
        sampler["output"] = self.accessors.write(sampler.get("output"), values, buffer)

    def shift(self, clip: Clip, seconds: float, stretch: float = 1.0) -> None:
        """Multiply a clip's times by `stretch`, and then add `seconds`."""
        moved: dict[int, int] = {}
        with well_formed("glTF"):
            for sampler in self._animations[clip]["samplers"]:
                old = sampler["input"]
                if old in moved:  # samplers that shared their times still do
                    self.accessors.users.update({old: -1, moved[old]: 1})
                else:
                    times = self.accessors.read(old) * stretch + seconds
                    times[times < 1e-6] = 0
                    moved[old] = self.accessors.write(old, times, self.accessors.buffer_of(old))
                sampler["input"] = moved[old]

    def contents(self) -> Counter[str]:
        with well_formed("glTF"):
            nodes = self.json.get("nodes", [])
            found = Counter({kind: sum(kind in node for node in nodes) for kind in ("mesh", "camera")})
            found.update(
                {"light": sum(_LIGHTS in node.get("extensions", {}) for node in nodes), "take": len(self.clips)}
            )
            found.update(f"the {name} extension" for name in self.json.get("extensionsUsed", []) if name != _LIGHTS)
            for animation in self._animations.values():
                paths = [channel["target"]["path"] for channel in animation["channels"]]
                found.update(
                    {"shape-key animation": "weights" in paths, "animated custom value": paths.count("pointer")}
                )
            return found

    @property
    def is_vrma(self) -> bool:
        return _VRMA in self.json.get("extensions", {})

    def _read_clip(self, name: str, animation: Json) -> Clip:
        clip = Clip(name, {})
        for channel in animation["channels"]:
            node, path = channel["target"].get("node"), channel["target"]["path"]
            if node is None or path not in PATHS:
                continue
            item(self.json, "nodes", node)
            sampler = item(animation, "samplers", channel["sampler"])
            mode, values = _MODES[sampler.get("interpolation", "LINEAR")], self._array(sampler["output"])
            if values.shape[1] != len(_DEFAULTS[path]):
                raise ValueError(path)
            self._keys_read += len(values)
            if self._keys_read > 3 * MAX_POSES:
                raise BonesetterError(f"The file has over {3 * MAX_POSES:,} keys, which is the limit.")
            values = np.roll(values, 1, 1) if path == ROTATION else values
            curve = Curve.of(self._times(sampler["input"]), values[1::3] if mode == CUBIC else values, mode)
            if mode == CUBIC:
                arriving, _, leaving = values.reshape(len(curve.times), 3, -1).swapaxes(0, 1)
                curve = replace(curve, arriving=arriving, leaving=leaving)
            clip.curves[node, path] = [curve]
        return clip


def _read_nodes(document: Json) -> list[Node]:
    entries = document.get("nodes", [])
    nodes = [
        Node(
            str(entry.get("name") or f"Node_{index}"),
            _transform(entry),
            is_object="mesh" in entry or "camera" in entry or _LIGHTS in entry.get("extensions", {}),
            can_be_keyed="matrix" not in entry,
        )
        for index, entry in enumerate(entries)
    ]
    table = {"nodes": nodes}
    for index, entry in enumerate(entries):
        for child in entry.get("children", []):
            item(table, "nodes", child).parent = index
    humanoid = document.get("extensions", {}).get(_VRMA, {}).get("humanoid", {}).get("humanBones", {})
    joints = [joint for skin in document.get("skins", []) for joint in skin["joints"]]
    for joint in joints + [bone["node"] for bone in humanoid.values()]:
        item(table, "nodes", joint).is_joint = True
    return nodes


def _transform(entry: Json) -> dict[str, Array]:
    """Return a node's translation, rotation (w first) and scale, whether it states these or a matrix."""

    def numbers(values: list[float], size: int) -> Array:
        return np.nan_to_num(without_nonsense(np.array(values, float).reshape(size)))

    values = {path: numbers(entry.get(path, default), len(default)) for path, default in _DEFAULTS.items()}
    if "matrix" not in entry or (matrix := numbers(entry["matrix"], 16).reshape(4, 4).T).tolist() == np.eye(4).tolist():
        return values | {ROTATION: np.roll(values[ROTATION], 1)}
    axes = matrix[:3, :3]
    sign = -1 if np.linalg.det(axes) < 0 else 1
    return {TRANSLATION: matrix[:3, 3], ROTATION: rotation_of(sign * axes), SCALE: sign * np.linalg.norm(axes, axis=0)}
