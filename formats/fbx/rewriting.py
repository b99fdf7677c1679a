"""Edits of an FBX that go beyond new values for its keys: whole curves, new takes and a new joint."""

from __future__ import annotations

import numpy as np

from ...motion.arrays import Array
from ..nodes.tree import Clip, NodeChannel
from .element import Element
from .file import Fbx
from .models import PROPERTIES
from .objects import set_property

_TIME_MODES = {120: 1, 100: 2, 60: 3, 50: 4, 48: 5, 30: 6, 25: 10, 24: 11, 96: 15, 72: 16}
_CUSTOM_MODE = 14


class FbxEditor:
    """A `nodes.rewriting.Editor`."""

    def __init__(self, file: Fbx) -> None:
        self.file, self.objects = file, file.objects
        self._stacks = {clip.name: source.stack for clip, source in file.sources.items()}

    def add_clip(self, name: str) -> None:
        form = self.file.form
        self._stacks[name] = self.objects.add("AnimationStack", form.label(name, "AnimStack"), [])
        self._add_layer(self._stacks[name])
        takes = form.root.find("Takes")
        takes.add(Element("Take", name, children=[Element("FileName", f"{name}.tak")]))
        takes.find("Current").set(name)

    def add_parent(self, node: int, name: str) -> None:
        objects, label, child = self.objects, self.file.form.label, self.file.models[node]
        joint = objects.add("Model", label(name, "Model"), [Element("Version", np.int32(232))], "LimbNode")
        set_property(objects[joint], "InheritType", "enum", "", np.int32(1))
        set_property(objects[joint], "DefaultAttributeIndex", "int", "", np.int32(0))
        flags = [Element("TypeFlags", "Skeleton")]
        objects.connect(objects.add("NodeAttribute", label(name, "NodeAttribute"), flags, "LimbNode"), joint)
        parent = self.file.nodes[node].parent
        above = self.file.models[parent] if parent >= 0 else 0
        for connection in self.file.form.root.find("Connections").all("C"):
            if connection.values[:3] == ["OO", child, above]:
                connection.removed = True
        objects.connect(joint, above)
        objects.connect(child, joint)

    def retime(self, clip: Clip, old: Array, new: Array) -> None:
        for curve_node in self.file.curve_nodes(clip):
            for keys in map(self.objects.keys, self.objects.curves_of(curve_node).values()):
                if (curve := keys.read()) is not None:
                    values = curve.evaluate(old + 1)[:, 0]
                    rows = [0, -1] if (values == values[0]).all() else slice(None)
                    keys.set_linear(new[rows], values[rows])

    def set_keys(self, clip: Clip, channel: NodeChannel, times: Array, values: Array) -> None:
        """Key a channel in the base layer, and take it out of the other layers."""
        objects, stack = self.objects, self._stacks[clip.name]
        layers, model = objects.inside(stack, "AnimationLayer"), self.file.models[channel[0]]
        for curve_node, at in list(objects.inputs[model]):
            if at == PROPERTIES[channel[1]] and any((layer, "") in objects.outputs[curve_node] for layer in layers):
                objects.disconnect(curve_node, model, at)
                if not any(at for _, at in objects.outputs[curve_node]):
                    self._remove(curve_node)
        base = self.file.sources[clip].base or (layers[0] if layers else self._add_layer(stack))
        self.file.set_curves(base, channel, times, values)

    def set_span(self, clip: Clip, times: Array, rate: float) -> None:
        root, stack = self.file.form.root, self._stacks[clip.name]
        start, stop = round(times[0]), round(times[-1])
        settings = root.find("GlobalSettings")
        for element, prefix in (
            (self.objects[stack], "Local"),
            (self.objects[stack], "Reference"),
            (settings, "TimeSpan"),
        ):
            set_property(element, f"{prefix}Start", "KTime", "", start)
            set_property(element, f"{prefix}Stop", "KTime", "", stop)
        for take in root.find("Takes").all("Take"):
            for name in ("LocalTime", "ReferenceTime") if take.value() == self.objects.name(stack) else ():
                if not take.all(name):
                    take.add(Element(name))
                take.find(name).set(start, stop)
        whole = round(rate) if abs(rate / round(rate) - 1) < 1e-4 else rate
        set_property(settings, "TimeMode", "enum", "", np.int32(_TIME_MODES.get(whole, _CUSTOM_MODE)))  # type: ignore[arg-type]
        set_property(settings, "CustomFrameRate", "double", "", float(whole))

    def finish(self) -> Fbx:
        self.file.changed = True
        return self.file.reread()

    def _add_layer(self, stack: int) -> int:
        layer = self.objects.add("AnimationLayer", self.file.form.label("BaseLayer", "AnimLayer"), [])
        self.objects.connect(layer, stack)
        return layer

    def _remove(self, number: int) -> None:
        """Take an object out of the file, with what only it uses."""
        objects = self.objects
        for target, at in list(objects.outputs[number]):
            objects.disconnect(number, target, at)
        for source, at in list(objects.inputs[number]):
            objects.disconnect(source, number, at)
            if not objects.outputs[source]:
                self._remove(source)
        objects.remove(number)
