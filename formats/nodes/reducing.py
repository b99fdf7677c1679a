"""Reduce the keys of an FBX or a glTF.

The new keys are linear. Both formats can hold tangents, but Blender's importers ignore them.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from ...clips.heading import gapless_analysis
from ...clips.reduction.reducer import Reducer
from ...clips.reduction.tracks import LINEAR, NLERP, SLERP, StoredChannel
from ...common.progress import finish
from ...motion import quaternions as quat
from ...motion.arrays import Array, transform
from ..fbx.file import Fbx
from ..gltf.file import Gltf
from .layers import with_rotations
from .performance import Performance, performances
from .player import Player, rotations_of
from .rewriting import Editor, File, editor_of
from .tree import ROTATION, SCALE, TRANSLATION


def key_count(file: Fbx | Gltf) -> int:
    """Return the number of keys that move nodes, counting each component of a channel."""
    curves = (curve for clip in file.clips for channel in clip.curves for curve in clip.all_curves(channel))
    return sum(len(curve.times) * curve.values.shape[1] for curve in curves)


def reduced(file: File, tolerance: float, only: set[tuple[str, str]] | None = None) -> File:
    """Return the file with the fewest keys that keep each joint within `tolerance` body sizes of its place.

    `only` has the names of the characters and clips to reduce, in pairs. The given file is not fit for use afterwards.
    """
    editor = editor_of(file)
    for performance in performances(file):
        if (only is None or (performance.character.name, performance.clip.name) in only) and len(
            performance.clock.times
        ) > 2:
            _reduce(editor, performance, tolerance)
    return editor.finish()  # type: ignore[return-value]


def _reduce(editor: Editor, performance: Performance, tolerance: float) -> None:
    """Replace one clip's keys with the fewest that stay within `tolerance` body sizes."""
    take, player, clip = performance.read(), performance.player, performance.clip
    times = player.clock.times
    channels, places = [], []
    carrier = quat.identity(len(times))
    for node in performance.character.above:
        carrier = quat.multiply(carrier, player.local(node).rotations)
    for bone, node in enumerate(performance.character.bones):
        for path in (path for path in (TRANSLATION, ROTATION, SCALE) if (node, path) in clip.curves):
            values = player.values(node, path, len(times))
            present = float(np.mean([len(curve.times) for curve in clip.all_curves((node, path))]))
            if path != SCALE:
                axes = carrier if take.skeleton.parents[bone] < 0 else quat.identity(1)  # a root's pose is in the world
                channels.append(_channel(player, bone, node, path, values, present, axes))
                places.append((node, path))
            elif present > 2 and np.ptp(values, axis=0).max() < 1e-5 * np.abs(values).max():
                editor.set_keys(clip, (node, path), times[[0, -1]], values[[0, 0]])
    # A glTF's rotations are to be played by slerp, and Blender plays the rotations of both formats by nlerp.
    readers = (LINEAR, NLERP) if isinstance(performance.file, Fbx) else (LINEAR, SLERP)
    reducer = Reducer(gapless_analysis(take), channels, tolerance, readers)
    finish(reducer.steps())
    for place, track in zip(places, reducer.tracks):
        if track.keys is not None:
            editor.set_keys(clip, place, times[track.keys.rows], track.keys.values)


def _channel(player: Player, bone: int, node: int, path: str, values: Array, keys: float, axes: Array) -> StoredChannel:
    """Return a node's channel. `axes` (frames or 1, 4) turn its parent's rigid frame into that of the take's poses."""
    own, placed, present = player.nodes[node], player.placed(node), np.full(values.shape[1], keys)
    if path == TRANSLATION:
        into_take = quat.to_matrix(axes) @ player.placed(own.parent).stretch
        return StoredChannel(bone, False, values, partial(transform, into_take), present)
    turns = rotations_of(own, values, quat.IDENTITY, quat.IDENTITY)
    smooth = with_rotations(values, turns, np.ones(len(values), bool), own.axes)
    return StoredChannel(
        bone, True, smooth, partial(rotations_of, own, before=placed.before, after=placed.after), present
    )
