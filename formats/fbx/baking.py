"""A copy of an FBX that plays the same in a simple importer, such as Blender's.

Such an importer joins keys with straight lines, and knows nothing of extrapolation, layers, or nodes that do not
inherit their parent's scale. So the copy has one layer, a linear key on every frame, and plain inheritance.
"""

from __future__ import annotations

import numpy as np

from ...motion import quaternions as quat
from ...motion.arrays import Array, norm, transform
from ..nodes.clock import Clock
from ..nodes.curve import LINEAR, side_by_side
from ..nodes.player import Player, clock_of, rotations_of
from ..nodes.tree import ROTATION, SCALE, TRANSLATION, WHOLE_SCALE, Channel, Clip, parents_first
from .file import Fbx
from .objects import set_property
from .takes import PATH_OF_PROPERTY

_ONE_ROW = Clock(np.zeros(1), np.zeros(1), 1.0, 0.0)
_RATE_30 = 6  # a TimeMode


def baked(source: Fbx) -> Fbx:
    """Return the copy, of the file with all its changes."""
    file = source.reread()
    rest = _plain_inheritance(Player(file.nodes, Clip("", {}), _ONE_ROW))
    for clip in file.clips:
        if any(len(curve.times) for channel in clip.curves for curve in clip.all_curves(channel)):
            nodes = sorted({node for node, _ in clip.curves})
            _bake_clip(file, Player(file.nodes, clip, clock_of(file, clip, nodes)), rest)
    for channel, values in rest.items():
        file.set_values(channel, values[0])
    for model, node in zip(file.models, file.nodes):
        if node.inherits != WHOLE_SCALE:
            set_property(file.objects[model], "InheritType", "enum", "", np.int32(1))
    settings = file.form.root.find("GlobalSettings")
    if file.timebase.rate == 30:  # Blender's older importer takes the default mode for 25
        set_property(settings, "TimeMode", "enum", "", np.int32(_RATE_30))
    file.changed = True
    return file.reread()


def _bake_clip(file: Fbx, player: Player, rest: dict[Channel, Array]) -> None:
    """`rest` holds the channels whose unkeyed values are about to change."""
    clip, times = player.clip, player.clock.times
    layers = file.objects.inside(file.sources[clip].stack, "AnimationLayer")
    new = {channel: player.values(*channel) for channel in (*clip.curves, *rest)}
    changed = _plain_inheritance(player)
    _bake_other_properties(file, player, layers)
    layer = file.flatten(clip)
    for channel, values in (new | changed).items():
        if len(layers) > 1 or channel in changed or channel in rest or not _is_dense(player, channel):
            file.set_curves(layer, channel, times, np.broadcast_to(values, (len(times), 3)))


def _is_dense(player: Player, channel: Channel) -> bool:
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


def _plain_inheritance(player: Player) -> dict[Channel, Array]:
    """Return the scales and translations (rows, 3) that must change for all nodes to inherit their parent's scale.

    Every node's origin stays where it was. So do its axes, but for any shear that the new parents give them.
    """
    nodes, changes = player.nodes, {}
    # For each node, the linear map from its true space to the one that it will have. None stands for the identity.
    corrections: dict[int, Array | None] = {-1: None}
    for number in parents_first(nodes):
        node, placed = nodes[number], player.placed(number)
        above, correction = player.placed(node.parent), corrections[node.parent]
        corrections[number] = None
        if correction is None and (node.inherits == WHOLE_SCALE or _inherits_all(above.scale, placed.inherited)):
            continue
        values = np.nan_to_num(player.values(number, ROTATION))
        turn = quat.to_matrix(rotations_of(node, values, node.before, node.after))
        rigid = quat.to_matrix(rotations_of(node, values, placed.before, placed.after))
        correction = np.eye(3)[None] if correction is None else correction
        own_scale = np.nan_to_num(player.values(number, SCALE), nan=1.0)
        origin = player.values(number, TRANSLATION) + node.shift
        origin = origin + transform(turn, node.pivot_offset - own_scale * node.scale_pivot)

        wanted = turn.swapaxes(1, 2) @ correction @ np.linalg.inv(above.stretch) @ rigid @ placed.stretch
        scale = norm(wanted.swapaxes(1, 2)) * np.where(np.diagonal(wanted, 0, 1, 2) < 0, -1, 1)
        offset = transform(turn, node.pivot_offset - scale * node.scale_pivot)
        changes[number, SCALE] = scale
        changes[number, TRANSLATION] = transform(correction, origin) - node.shift - offset
        left_over = wanted / scale[..., None]
        corrections[number] = None if np.allclose(left_over, np.eye(3), atol=1e-6) else left_over
    return changes


def _inherits_all(parent_scale: Array, inherited: Array) -> bool:
    """Return whether a node inherits an even scale that is all of its parent's, as a plain node would."""
    return np.allclose(parent_scale, parent_scale[:, :1]) and np.allclose(inherited, parent_scale)
