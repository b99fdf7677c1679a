"""A copy of an FBX that plays the same in a simple importer, such as Blender's.

Such an importer joins keys with straight lines, and knows nothing of extrapolation, layers, scaled bind poses, or
nodes that do not inherit their parent's scale. So the copy has none of these, and a linear key on every frame.
"""

from __future__ import annotations

import numpy as np

from ...motion.arrays import Array
from ..nodes.clock import SampleTimes
from ..nodes.curve import LINEAR, side_by_side
from ..nodes.player import Player, clock_of
from ..nodes.tree import WHOLE_SCALE, Clip, NodeChannel
from ..text import well_formed
from .file import Fbx
from .objects import set_property
from .takes import PATH_OF_PROPERTY
from .unscaling import plain_channels, unscale_bind_pose

_ONE_ROW = SampleTimes(np.zeros(1), np.zeros(1), 1.0, 0.0)
_PIVOTS = ("RotationOffset", "RotationPivot", "ScalingOffset", "ScalingPivot")
_RATE_30 = 6  # a TimeMode


def baked(source: Fbx) -> Fbx:
    """Return the copy, of the file with all its changes."""
    file = source.reread()
    with well_formed("FBX"):
        _bake(file)
    return file.reread()


def _bake(file: Fbx) -> None:
    """Replace pivots, inherit modes and curved keys with plain keys on every frame, which any importer plays."""
    at_rest = Player(file.nodes, Clip("", {}), _ONE_ROW)
    removed = unscale_bind_pose(file, at_rest)
    rest = plain_channels(at_rest, removed)
    for clip in file.clips:
        if any(len(curve.times) for channel in clip.curves for curve in clip.all_curves(channel)):
            nodes = sorted({node for node, _ in clip.curves})
            _bake_clip(file, Player(file.nodes, clip, clock_of(file, clip, nodes)), rest, removed)
    for channel, values in rest.items():
        file.set_values(channel, values[0])
    for model, node in zip(file.models, file.nodes):
        if node.inherits != WHOLE_SCALE:
            set_property(file.objects[model], "InheritType", "enum", "", np.int32(1))
        for name in _PIVOTS if node.has_pivots else ():
            set_property(file.objects[model], name, "Vector3D", "", 0.0, 0.0, 0.0)
    settings = file.form.root.find("GlobalSettings")
    if file.timebase.rate == 30:  # Blender's older importer takes the default mode for 25
        set_property(settings, "TimeMode", "enum", "", np.int32(_RATE_30))
    file.changed = True


def _bake_clip(file: Fbx, player: Player, rest: dict[NodeChannel, Array], removed: dict[int, Array]) -> None:
    """Bake one take. `rest` holds the channels whose unkeyed values are about to change."""
    clip, times = player.clip, player.clock.times
    layers = file.objects.inside(file.sources[clip].stack, "AnimationLayer")
    new = {channel: player.values(*channel) for channel in (*clip.curves, *rest)}
    changed = plain_channels(player, removed)
    _bake_other_properties(file, player, layers)
    layer = file.flatten(clip)
    for channel, values in (new | changed).items():
        if len(layers) > 1 or channel in changed or channel in rest or not _is_dense(player, channel):
            file.set_curves(layer, channel, times, np.broadcast_to(values, (len(times), 3)))


def _is_dense(player: Player, channel: NodeChannel) -> bool:
    """Return whether each of a channel's curves is still, or has a key on every row."""
    moving = [curve for curve in player.clip.curves[channel] if curve.varies]
    return all(player.clock.keys_on_rows(curve.times)[0].all() for curve in moving)


def _bake_other_properties(file: Fbx, player: Player, layers: list[int]) -> None:
    """Bring shape keys and the like into the first layer, unless it has them, and key their curves on every row."""
    objects, clock = file.objects, player.clock
    seen: set[tuple[int, str]] = set()
    for layer in layers:
        for curve_node in objects.inside(layer, "AnimationCurveNode"):
            targets = {(to, at) for to, at in objects.outputs[curve_node] if at and to not in layers}
            if not targets - seen or any(at in PATH_OF_PROPERTY for _, at in targets):
                continue
            seen |= targets
            if layer != layers[0]:
                objects.disconnect(curve_node, layer)
                objects.connect(curve_node, layers[0])
            for keys in map(objects.keys, objects.curves_of(curve_node).values()):
                curve = keys.read()
                if curve and curve.varies and ((curve.modes != LINEAR).any() or curve.extrapolates):
                    outside = (curve.times < clock.times[0]) | (curve.times > clock.times[-1])
                    times = np.r_[clock.times, curve.times[outside]]
                    values = np.r_[side_by_side([curve], clock), curve.values[outside]][:, 0]
                    keys.set_linear(np.sort(times), values[np.argsort(times)])
