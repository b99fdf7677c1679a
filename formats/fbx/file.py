"""An FBX file as nodes and clips."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import MAX_FILE_BYTES
from ..files import read_bytes, write_bytes
from ..nodes.curve_edits import Rewrite
from ..nodes.tree import Clip, Node, NodeChannel
from ..text import naming, unique_names, well_formed
from .ascii import AsciiFbx
from .binary import MAGIC, BinaryFbx
from .curves import FbxCurve
from .element import Element, OldFbxError
from .models import PROPERTIES, bound_rotations, read_node, read_timebase, read_upright
from .objects import Objects, set_property
from .takes import AXES, PATH_OF_PROPERTY, ClipIds, TakeReader, varies


class Fbx:
    """A `NodeFile`. Code that edits `objects` by itself must set `changed`."""

    def __init__(self, data: bytes, folder: Path = Path()) -> None:
        self._data, self.folder, self.changed = data, folder, False
        with well_formed("FBX"):
            self.form = BinaryFbx(data) if data.startswith(MAGIC) else AsciiFbx(data)
            if self.form.version < 7000:
                raise OldFbxError
            root = self.form.root
            self.timebase, self.upright = read_timebase(root, self.form.version), read_upright(root)
            self.objects = Objects(self.form, self.timebase.ticks)
            self.models = self.objects.all("Model")  # each node's id
            self.nodes = self._read_nodes()
            reader, stacks = TakeReader(self.objects, self.models, self.nodes), self.objects.all("AnimationStack")
            names = unique_names(list(map(self.objects.name, stacks)))
            self.sources: dict[Clip, ClipIds] = dict(map(reader.read, stacks, names))
            self.clips, self.warnings = list(self.sources), reader.warnings

    @classmethod
    def read(cls, path: Path) -> Fbx:
        with naming(path):
            return cls(read_bytes(path, MAX_FILE_BYTES), path.parent)

    def reread(self) -> Fbx:
        """Return a new object for the file as it now stands, whose nodes and clips show the changes made to it."""
        return Fbx(self._dump(), self.folder)

    def write(self, path: Path) -> None:
        write_bytes(path, self._dump())

    def write_copy(self, folder: Path) -> Path:
        for picture in (self.objects[each] for each in self.objects.all("Texture") + self.objects.all("Video")):
            relative = str(picture.find("RelativeFilename").value("")).replace("\\", "/")
            if relative and (self.folder / relative).is_file():
                for name in picture.all("FileName") + picture.all("Filename"):
                    name.set(str((self.folder / relative).absolute()))
                    self.changed = True
        self.write(path := folder / "take.fbx")
        return path

    def store(self, clip: Clip, channel: NodeChannel, rewrites: dict[int, Rewrite]) -> None:
        source = self.sources[clip]
        if channel not in source.curve_nodes:
            source.curve_nodes[channel] = self._new_curve_node(source.base, channel)
        for axis, rewrite in rewrites.items():
            self._keys(source.curve_nodes[channel], axis).write(rewrite)
        self.changed = True

    def flatten(self, clip: Clip) -> int:
        """Leave a take with only its first layer, and return that layer's id. The others' keys are dropped."""
        stack = self.sources[clip].stack
        first, *others = self.objects.inside(stack, "AnimationLayer")
        for layer in others:
            self.objects.disconnect(layer, stack)
        set_property(self.objects[first], "Mute", "bool", "", np.int32(0))
        self.changed = True
        return first

    def set_curves(self, layer: int, channel: NodeChannel, times: Array, values: Array) -> None:
        """Give a channel new linear curves in one layer, from `times` (keys,) in ticks and `values` (keys, 3)."""
        model, name = self.models[channel[0]], PROPERTIES[channel[1]]
        for curve_node, at in list(self.objects.inputs[model]):
            if at == name and (layer, "") in self.objects.outputs[curve_node]:
                self.objects.disconnect(curve_node, model, at)
        curve_node = self._new_curve_node(layer, channel)
        for axis in range(3):
            self._keys(curve_node, axis).set_linear(times, values[:, axis])
        self.changed = True

    def set_values(self, channel: NodeChannel, values: Array) -> None:
        """Set the values (3,) that a channel has where no curve drives it."""
        name = PROPERTIES[channel[1]]
        # The SDK plays a property's curves only if the model lists it as animated.
        set_property(self.objects[self.models[channel[0]]], name, name, "A+", *values.tolist())
        self.nodes[channel[0]].values[channel[1]] = values
        self.changed = True

    def curve_nodes(self, clip: Clip) -> list[int]:
        """Return the ids of the curve nodes in all of a take's layers."""
        layers = self.objects.inside(self.sources[clip].stack, "AnimationLayer")
        return [each for layer in layers for each in self.objects.inside(layer, "AnimationCurveNode")]

    def shift(self, clip: Clip, seconds: float) -> None:
        for curve in {curve for each in self.curve_nodes(clip) for curve in self.objects.curves_of(each).values()}:
            if (times := self.objects[curve].find("KeyTime")).values:
                times.set(times.value().astype(np.int64) + round(seconds * self.timebase.ticks))
        self.changed = True

    def rest_as(self, other: Fbx) -> None:
        """Give each joint, where no curve sets it, the pose that its namesake has in another file."""
        poses = {node.name: node.values for node in other.nodes if node.is_joint}
        for number, node in enumerate(self.nodes):
            if node.is_joint and node.name in poses:
                for path, values in poses[node.name].items():
                    self.set_values((number, path), values)

    def contents(self) -> Counter[str]:
        with well_formed("FBX"):
            objects = self.objects
            kinds = Counter(objects[model].values[2] for model in self.models)
            found = Counter({kind.lower(): kinds[kind] for kind in ("Mesh", "Camera", "Light")})
            found.update({"take": len(self.clips), "constraint": len(objects.all("Constraint"))})
            for clip in self.clips:
                drivers = (each for each in self.curve_nodes(clip) if varies(objects, each))
                links = [link for each in drivers for link in objects.outputs[each]]
                # A geometry's property repeats its shape key, and a layer's is its weight.
                moving = [at for to, at in links if at and objects[to].name not in ("Geometry", "AnimationLayer")]
                found["shape-key animation"] += "DeformPercent" in moving
                found["animated custom value"] += sum(at not in (*PATH_OF_PROPERTY, "DeformPercent") for at in moving)
            return found

    def _dump(self) -> bytes:
        return self.form.dump() if self.changed else self._data

    def _read_nodes(self) -> list[Node]:
        objects, numbers = self.objects, {model: number for number, model in enumerate(self.models)}
        bound, nodes = bound_rotations(self.form.root.find("Objects")), []
        for model in self.models:
            node = read_node(objects.name(model), objects[model].values[2], objects.properties(model))
            node.parent = next((numbers[to] for to, at in objects.outputs[model] if not at and to in numbers), -1)
            node.bound = bound.get(model)
            nodes.append(node)
        return nodes

    def _keys(self, curve_node: int, axis: int) -> FbxCurve:
        """Return the keys of one axis of a curve node, which gets an empty curve there if it has none."""
        curve = self.objects.curves_of(curve_node).get(AXES[axis])
        if curve is None:
            curve = self.objects.add("AnimationCurve", self.form.label("", "AnimCurve"), FbxCurve.blank())
            self.objects.connect(curve, curve_node, AXES[axis])
        return self.objects.keys(curve)

    def _new_curve_node(self, layer: int, channel: NodeChannel) -> int:
        node, path = channel
        values = self.nodes[node].values[path]
        defaults = [Element("P", axis, "Number", "", "A", value) for axis, value in zip(AXES, values.tolist())]
        label = self.form.label(path[0].upper(), "AnimCurveNode")
        curve_node = self.objects.add("AnimationCurveNode", label, [Element("Properties70", children=defaults)])
        self.objects.connect(curve_node, layer)
        self.objects.connect(curve_node, self.models[node], PROPERTIES[path])
        self.set_values(channel, values)
        return curve_node
