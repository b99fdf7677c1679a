"""An FBX take (an AnimationStack) as a `Clip`, with its layers mixed as ufbx mixes them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ...errors import BonesetterError
from ...motion.input_limits import MAX_POSES
from ..nodes.curve import Curve
from ..nodes.layers import ADD, AS_FACTORS, AS_NUMBERS, AS_ROTATIONS, CROSSFADE, OVERRIDE, Layer, LayerStack
from ..nodes.tree import ROTATION, SCALE, Clip, Node, NodeChannel
from .models import PROPERTIES
from .objects import Objects

AXES = ("d|X", "d|Y", "d|Z")
PATH_OF_PROPERTY = {name: path for path, name in PROPERTIES.items()}
_MODES = {0: ADD, 1: OVERRIDE, 2: CROSSFADE}
_FULL = Curve.holding(np.array([100.0]))
_UNPLAYED_PROPERTIES = ("PreRotation", "PostRotation", "RotationPivot", "RotationOffset", "ScalingPivot")


@dataclass(frozen=True)
class ClipIds:
    """Where a clip is in the file, as object ids."""

    stack: int
    curve_nodes: dict[NodeChannel, int]  # those that hold `Clip.curves`
    base: int  # the layer that gets a channel with no curves yet


class TakeReader:
    def __init__(self, objects: Objects, models: list[int], nodes: list[Node]) -> None:
        self.objects, self.nodes = objects, nodes
        self.warnings: list[str] = []
        self._numbers = {model: number for number, model in enumerate(models)}
        self._keys_read = 0

    def read(self, stack: int, name: str) -> tuple[Clip, ClipIds]:
        layers = self._playing_layers(stack, name)
        heard: dict[NodeChannel, list[Layer]] = defaultdict(list)
        for layer in layers:
            for channel, keyed in self._channels(layer, name).items():
                under = [] if keyed.mode == OVERRIDE else heard[channel] or [self._unkeyed(channel)]
                heard[channel] = [*under, keyed]
        base = next((layer.source for layer in layers if layer.mode == OVERRIDE), 0)
        clip, source = Clip(name, {}, span=self._span(stack)), ClipIds(stack, {}, base)
        for channel, mixed in heard.items():
            layer_stack = LayerStack(mixed, self.nodes[channel[0]].axes)
            edited = layer_stack.editable()
            if len(mixed) > 1:
                clip.stacks[channel] = layer_stack
            if edited is None:
                clip.locked[channel] = "is mixed from layers of which none has enough weight throughout"
            elif self._is_shared(edited.source):
                clip.locked[channel] = "shares its curves with another bone or take"
            clip.curves[channel] = (edited or mixed[-1]).curves
            source.curve_nodes[channel] = (edited or mixed[-1]).source
        for channel in () if base else ((node, path) for node in range(len(self.nodes)) for path in PROPERTIES):
            if channel not in heard:
                clip.locked[channel] = "has no curves, and the take's base layer is muted"
        return clip, source

    def _playing_layers(self, stack: int, take: str) -> list[Layer]:
        """Return the layers that are not muted or silent, lowest first. They have no curves yet."""
        numbers = self.objects.inside(stack, "AnimationLayer")
        settings = [self.objects.properties(number) for number in numbers]
        any_solo = any(each.get("Solo", [0])[0] for each in settings)
        playing = []
        for index, (number, own) in enumerate(zip(numbers, settings)):
            label = f"{take}'s layer {self.objects.name(number)!r}"
            mode = _MODES.get(own.get("BlendMode", [0])[0], OVERRIDE) if index else OVERRIDE
            percent = self._weight(number, float(own.get("Weight", [100])[0]))
            silent = mode != OVERRIDE and not percent.values.max() > 0
            if own.get("Mute", [0])[0] or silent or (index and any_solo and not own.get("Solo", [0])[0]):
                self.warnings.append(f"{label} does not play, so it was neither searched nor changed.")
                continue
            if index and mode == OVERRIDE and percent.values.min() < 100:
                self.warnings.append(f"{label} overrides the others, so it is read at full weight.")
            if mode == CROSSFADE and percent.values.min() >= 100:
                mode = OVERRIDE
            playing.append(Layer([], mode, _FULL if mode == OVERRIDE else percent, AS_NUMBERS, number))
        return playing

    def _weight(self, layer: int, stated: float) -> Curve:
        drivers = [source for source, at in self.objects.inputs[layer] if at == "Weight"]
        curves = (self._curve(curve) for driver in drivers for curve in self.objects.curves_of(driver).values())
        return next(filter(None, curves), Curve.holding(np.array([stated])))

    def _channels(self, layer: Layer, take: str) -> dict[NodeChannel, Layer]:
        """Return the layer's part in each channel that it keys. Each has its curve node as its source."""
        settings = self.objects.properties(layer.source)
        combines = {
            ROTATION: AS_NUMBERS if settings.get("RotationAccumulationMode", [0])[0] else AS_ROTATIONS,
            SCALE: AS_NUMBERS if settings.get("ScaleAccumulationMode", [0])[0] else AS_FACTORS,
        }
        found: dict[NodeChannel, Layer] = {}
        for curve_node in self.objects.inside(layer.source, "AnimationCurveNode"):
            for model, at in self.objects.outputs[curve_node]:
                if model in self._numbers and at in PATH_OF_PROPERTY:
                    channel = self._numbers[model], PATH_OF_PROPERTY[at]
                    how = AS_NUMBERS if layer.mode == OVERRIDE else combines.get(channel[1], AS_NUMBERS)
                    found[channel] = replace(
                        layer, curves=self._curves(curve_node, channel), combines=how, source=curve_node
                    )
                elif model in self._numbers and at in _UNPLAYED_PROPERTIES and varies(self.objects, curve_node):
                    self.warnings.append(f"{take} animates {self.objects.name(model)}'s {at}, which is read as still.")
        return found

    def _curves(self, curve_node: int, channel: NodeChannel) -> list[Curve]:
        """Return a curve for each axis. An axis with no keys holds the curve node's value, or else the model's."""
        numbers, defaults = self.objects.curves_of(curve_node), self.objects[curve_node].properties()
        return [
            (self._curve(numbers[axis]) if axis in numbers else None)
            or Curve.holding(np.array(defaults.get(axis, [value]), float).reshape(1))
            for axis, value in zip(AXES, self.nodes[channel[0]].values[channel[1]])
        ]

    def _curve(self, number: int) -> Curve | None:
        curve = self.objects.keys(number).read()
        self._keys_read += len(curve.times) if curve else 0
        if self._keys_read > 9 * MAX_POSES:
            raise BonesetterError(f"The file has over {9 * MAX_POSES:,} keys, which is the limit.")
        return curve

    def _unkeyed(self, channel: NodeChannel) -> Layer:
        """Return the model's own values as a layer, for others to build on."""
        values = self.nodes[channel[0]].values[channel[1]]
        return Layer([Curve.holding(value) for value in values[:, None]], OVERRIDE, _FULL, AS_NUMBERS)

    def _is_shared(self, curve_node: int) -> bool:
        outputs = self.objects.outputs
        curves = self.objects.curves_of(curve_node).values()
        return len(outputs[curve_node]) > 2 or any(len(outputs[curve]) > 1 for curve in curves)

    def _span(self, stack: int) -> tuple[float, float] | None:
        settings = self.objects.properties(stack)
        start, stop = (float(settings.get(name, [0])[0]) for name in ("LocalStart", "LocalStop"))
        return (start, stop) if -np.inf < start < stop < np.inf else None


def varies(objects: Objects, curve_node: int) -> bool:
    """Return whether any of a curve node's curves changes over time."""
    curves = (objects.keys(number).read() for number in objects.curves_of(curve_node).values())
    return any(curve and curve.varies for curve in curves)
