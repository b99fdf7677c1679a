"""An FBX file's objects and their connections, as nodes and clips."""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import count
from pathlib import Path

import numpy as np

from ...errors import BonesetterError
from ...motion.input_limits import MAX_FILE_BYTES, MAX_POSES
from ..files import read_bytes, write_bytes
from ..nodes.curve import Curve, Rewrite
from ..nodes.tree import Channel, Clip, Node
from ..text import naming, unique_names, well_formed
from .ascii import AsciiFbx
from .binary import MAGIC, BinaryFbx
from .curves import Keys
from .element import Element, OldFbxError
from .models import PROPERTIES, bound_rotations, read_node, read_timebase, read_upright

_AXES = ("d|X", "d|Y", "d|Z")
_PATHS = {name: path for path, name in PROPERTIES.items()}
Links = dict[int, list[tuple[int, str]]]  # the other object, and the property that they meet at


class Fbx:
    def __init__(self, data: bytes, folder: Path = Path()) -> None:
        self._data, self._folder, self._changed = data, folder, False
        self.warnings: list[str] = []
        with well_formed("FBX"):
            self.form = BinaryFbx(data) if data.startswith(MAGIC) else AsciiFbx(data)
            if self.form.version < 7000:
                raise OldFbxError
            root = self.form.root
            self.timebase, self.upright = read_timebase(root, self.form.version), read_upright(root)
            self._objects = {each.values[0]: each for each in root.find("Objects").children or () if each.values}
            self._free_ids = (number for number in count(1_000_000) if number not in self._objects)
            self._inputs: Links = defaultdict(list)
            self._outputs: Links = defaultdict(list)
            for connection in root.find("Connections").all("C"):
                self._link(*connection.values[1:4])
            self._models = self._all("Model")
            self._numbers = {model: number for number, model in enumerate(self._models)}
            self.nodes = self._read_nodes()
            self._layers: dict[Clip, tuple[int, int]] = {}  # the stack, and the layer that holds the capture
            self._keys_read = 0
            stacks = self._all("AnimationStack")
            self.clips = list(map(self._read_clip, stacks, unique_names(list(map(self._name, stacks)))))

    @classmethod
    def read(cls, path: Path) -> Fbx:
        with naming(path):
            return cls(read_bytes(path, MAX_FILE_BYTES), path.parent)

    def write(self, path: Path) -> None:
        write_bytes(path, self.form.dump() if self._changed else self._data)

    def write_copy(self, folder: Path) -> Path:
        for picture in (self._objects[each] for each in self._all("Texture") + self._all("Video")):
            relative = str(picture.find("RelativeFilename").value("")).replace("\\", "/")
            if relative and (self._folder / relative).is_file():
                for name in picture.all("FileName") + picture.all("Filename"):
                    name.set(str((self._folder / relative).absolute()))
                    self._changed = True
        self.write(path := folder / "take.fbx")
        return path

    def store(self, clip: Clip, channel: Channel, rewrites: dict[int, Rewrite]) -> None:
        layer, model, name = self._layers[clip][1], self._models[channel[0]], PROPERTIES[channel[1]]
        self._changed = True
        owners = [source for source, at in self._inputs[model] if at == name and (layer, "") in self._outputs[source]]
        owner = owners[0] if owners else self._new_curve_node(layer, channel)
        curves = self._curves_of(owner)
        for axis, rewrite in rewrites.items():
            if (curve := curves.get(_AXES[axis])) is None:
                curve = self._add(Keys.blank(next(self._free_ids), self.form.label("", "AnimCurve"), ""))
                self._connect(curve, owner, _AXES[axis])
            self._keys(curve).write(rewrite)

    def shift(self, clip: Clip, seconds: float) -> None:
        layers = self._into(self._layers[clip][0], "AnimationLayer")
        owners = [owner for layer in layers for owner in self._into(layer, "AnimationCurveNode")]
        for curve in {curve for owner in owners for curve in self._into(owner, "AnimationCurve")}:
            if (times := self._objects[curve].find("KeyTime")).values:
                times.set(times.value().astype(np.int64) + round(seconds * self.timebase.ticks))
        self._changed = True

    def rest_as(self, other: Fbx) -> None:
        """Give each joint, where no curve sets it, the pose that its namesake has in another file."""
        poses = {node.name: node.values for node in other.nodes if node.is_joint}
        for model, node in zip(self._models, self.nodes):
            for path, name in PROPERTIES.items() if node.is_joint and node.name in poses else ():
                self._set_property(model, name, "A+", poses[node.name][path].tolist())
        self._changed = True

    def contents(self) -> Counter[str]:
        with well_formed("FBX"):
            kinds = Counter(self._objects[model].values[2] for model in self._models)
            found = Counter({kind.lower(): kinds[kind] for kind in ("Mesh", "Camera", "Light")})
            found.update({"take": len(self.clips), "constraint": len(self._all("Constraint"))})
            for stack, _ in self._layers.values():
                layers = self._into(stack, "AnimationLayer")
                owners = [owner for layer in layers for owner in self._into(layer, "AnimationCurveNode")]
                links = [link for owner in owners if self._varies(owner) for link in self._outputs[owner]]
                moving = [at for to, at in links if at and self._objects[to].name != "Geometry"]  # a shape's twin
                found["shape-key animation"] += "DeformPercent" in moving
                found["animated custom value"] += sum(at not in _PATHS and at != "DeformPercent" for at in moving)
            return found

    def _all(self, kind: str) -> list[int]:
        return [number for number, element in self._objects.items() if element.name == kind]

    def _into(self, target: int, kind: str) -> list[int]:
        return [source for source, _ in self._inputs[target] if self._objects[source].name == kind]

    def _name(self, number: int) -> str:
        return self.form.name(self._objects[number].values[1])

    def _link(self, source: int, target: int, at: str = "") -> None:
        if source in self._objects and target in self._objects:
            self._inputs[target].append((source, at))
            self._outputs[source].append((target, at))

    def _definition(self, kind: str) -> Element | None:
        return next(
            (each for each in self.form.root.find("Definitions").all("ObjectType") if each.value() == kind), None
        )

    def _read_nodes(self) -> list[Node]:
        template = (self._definition("Model") or Element("")).find("PropertyTemplate").properties()
        bound, nodes, origins = bound_rotations(self.form.root.find("Objects")), [], []
        for model in self._models:
            element = self._objects[model]
            node, origin = read_node(self._name(model), element.values[2], template | element.properties())
            node.parent = next(
                (self._numbers[to] for to, at in self._outputs[model] if not at and to in self._numbers), -1
            )
            node.bound = bound.get(model)
            nodes.append(node)
            origins.append(origin)
        for node in nodes:
            node.shift += origins[node.parent] if node.parent >= 0 else 0
        return nodes

    def _keys(self, curve: int) -> Keys:
        return Keys(self._objects[curve], self.timebase.ticks, isinstance(self.form, AsciiFbx), self.form.version)

    def _curves_of(self, owner: int) -> dict[str, int]:
        return {at: curve for curve, at in self._inputs[owner] if self._objects[curve].name == "AnimationCurve"}

    def _varies(self, owner: int) -> bool:
        return any((curve := self._keys(each).read()) and curve.varies for each in self._curves_of(owner).values())

    def _read_clip(self, stack: int, name: str) -> Clip:
        """Of several layers, the one with the most keys is the capture. The others adjust it, and are left."""
        layers = {layer: self._read_layer(layer, name) for layer in self._into(stack, "AnimationLayer")}
        sizes = {
            layer: sum(len(curve.times) for curves in clip.curves.values() for curve in curves)
            for layer, clip in layers.items()
        }
        main = max(sizes, key=lambda layer: sizes[layer], default=0)
        clip = layers.get(main) or Clip(name, {})
        self._layers[clip] = stack, main
        if sum(map(bool, sizes.values())) > 1:
            self.warnings.append(f"{name} has several layers, of which only {self._name(main)!r} was searched.")
        return clip

    def _read_layer(self, layer: int, name: str) -> Clip:
        clip = Clip(name, {})
        for owner in self._into(layer, "AnimationCurveNode"):
            for model, at in self._outputs[owner]:
                if model not in self._numbers or at not in _PATHS:
                    continue
                channel, ids = (self._numbers[model], _PATHS[at]), self._curves_of(owner)
                defaults, own = self._objects[owner].properties(), self.nodes[channel[0]].values[channel[1]]
                clip.curves[channel] = [
                    (self._keys(ids[axis]).read() if axis in ids else None)
                    or Curve.holding(np.array(defaults.get(axis, [value]), float).reshape(1))
                    for axis, value in zip(_AXES, own)
                ]
                if len(self._outputs[owner]) > 2 or any(len(self._outputs[curve]) > 1 for curve in ids.values()):
                    clip.locked[channel] = "shares its curves with another bone or take"
                self._keys_read += sum(len(curve.times) for curve in clip.curves[channel])
                if self._keys_read > 9 * MAX_POSES:
                    raise BonesetterError(f"The file has over {9 * MAX_POSES:,} keys, which is the limit.")
        return clip

    def _add(self, element: Element) -> int:
        self.form.root.find("Objects").add(element)
        self._objects[element.values[0]] = element
        definitions = self.form.root.find("Definitions")
        if (own := self._definition(element.name)) is None:
            definitions.add(own := Element("ObjectType", element.name, children=[Element("Count", np.int32(0))]))
        for total in (definitions.find("Count"), own.find("Count")):
            total.set(np.int32(total.value(0) + 1))
        return int(element.values[0])

    def _connect(self, source: int, target: int, at: str = "") -> None:
        values = ("OP", source, target, at) if at else ("OO", source, target)
        self.form.root.find("Connections").add(Element("C", *values))
        self._link(source, target, at)

    def _new_curve_node(self, layer: int, channel: Channel) -> int:
        node, path = channel
        values = self.nodes[node].values[path].tolist()
        defaults = [Element("P", axis, "Number", "", "A", value) for axis, value in zip(_AXES, values)]
        label = self.form.label(path[0].upper(), "AnimCurveNode")
        children = [Element("Properties70", children=defaults)]
        owner = self._add(Element("AnimationCurveNode", next(self._free_ids), label, "", children=children))
        self._connect(owner, layer)
        self._connect(owner, self._models[node], PROPERTIES[path])
        # The SDK plays a property's curves only if the model lists it as animated.
        self._set_property(self._models[node], PROPERTIES[path], "A+", values)
        return owner

    def _set_property(self, model: int, name: str, flags: str, values: list[float]) -> None:
        """The flags are added to any that it has."""
        element = self._objects[model]
        if not element.all("Properties70"):
            element.add(Element("Properties70", children=[]))
        listed = next((each for each in element.find("Properties70").all("P") if each.value() == name), None)
        if listed is None:
            element.find("Properties70").add(Element("P", name, name, "", flags, *values))
        else:
            listed.set(*listed.values[:3], flags + listed.values[3].lstrip(flags), *values)
