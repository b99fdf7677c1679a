"""Reduce an armature's keys to a few Bezier keys with aligned handles."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...analysis.take_analysis import TakeAnalysis
from ...clips.heading import gapless_analysis
from ...clips.reduction.curves import ReducedKeys
from ...clips.reduction.reducer import Reducer, check_tolerance
from ...clips.reduction.tracks import CUBIC, KeyGroup, StoredChannel, error_limits
from ...common.progress import finish
from ...errors import BonesetterError
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm, transform
from ...motion.series import widen
from ..armature.evaluation import evaluate
from ..armature.reading import Rig
from ..armature.writing import editing
from ..fcurves import channels, sampling
from ..fcurves.animation import Animation
from ..fcurves.edits import Edit, refusal
from ..fcurves.keys import BEZIER, KEYFRAME, make_keys, read_field, read_keys
from ..rigs.reading import ControlRig, open_rig
from ..tools.notes import take_in_scene
from . import undo

_ALIGNED = 3  # Blender's number for that type of handle
_CHECKS = 12  # each halves the limits where a rig still strays


@dataclass(frozen=True)
class Reduced:
    """The number of keys in the take, over all of its curves."""

    before: int
    after: int


def reduce_keys(armature: Any, tolerance: float = 0.005) -> Reduced:
    """Keep the fewest keys that hold every joint and tip within `tolerance` body sizes of its place in the world.

    Planted feet are held closer than that. A curve that has few keys already stays as it is.
    """
    return finish(reducing_steps(armature, tolerance))


def reducing_steps(armature: Any, tolerance: float, revertible: bool = True) -> Generator[float, None, Reduced]:
    """Do what `reduce_keys` does, and yield the progress. If not `revertible`, the new keys count as the user's own."""
    check_tolerance(tolerance)
    body = open_rig(armature, span=(-np.inf, np.inf), shown=True, drivable=False)
    rig = Rig(armature, frames=body.frames, shown=True) if isinstance(body, ControlRig) else body
    before = _key_count(rig.animation)
    if len(rig.frames) < 3:
        return Reduced(before, before)
    analysis = gapless_analysis(take_in_scene(body))
    keyed = analysis if rig is body else gapless_analysis(rig.take)
    found = _channels(rig)
    # The reducer knows only plain parenting. Whatever else poses the bones, Blender has to show.
    is_plain = not rig.driven and rig.stretch.ndim == 2 and rig.rest.inherits_rotation[rig.rest.parents >= 0].all()
    reducer = Reducer(keyed, list(found.values()), tolerance * analysis.size / keyed.size, [CUBIC])
    yield from reducer.steps(compensate=is_plain)
    wanted = None if is_plain else _shown_points(body)
    originals = {key: read_keys(curve) for key, curve in rig.animation.curves.items() if key[0] in found}
    with editing(rig, revertible=revertible) as edit:
        _flatten_still_curves(edit, set(found))
        paths = {channel: path for path, channel in found.items()}
        written: dict[KeyGroup, ReducedKeys | None] = dict.fromkeys(reducer.tracks)
        for _ in range(_CHECKS):
            for track in (track for track in reducer.tracks if track.keys is not written[track]):
                curve = paths[track.channel], track.columns.start
                keys = originals[curve] if track.keys is None else _bezier_keys(track.keys, rig.times)
                edit.replace_curve(*curve, rig.rest.names[track.channel.bone], keys)
                written[track] = track.keys
            edit.refresh()
            if wanted is None or not (astray := _astray(body, analysis, wanted, tolerance)).any():
                break
            reducer.tighten(np.flatnonzero(widen(astray, 1)), 0.5)
        else:
            raise BonesetterError("The rig is too sensitive to its controls for this tolerance: give a larger one.")
    if revertible:
        undo.remember(armature, tolerance=tolerance)
    return Reduced(before, _key_count(Animation(armature)))


def _key_count(animation: Animation) -> int:
    return sum(len(curve.keyframe_points) for curve in animation.curves.values())


def _can_replace(curve: Any) -> bool:
    return not refusal(curve, "") and not len(curve.modifiers) and not len(curve.sampled_points)


def _channels(rig: Rig) -> dict[str, StoredChannel]:
    """Return each keyed location and rotation whose curves may be replaced, by its data path."""
    found = {}
    for bone, owner in enumerate(rig.bones):
        for name in ("location", channels.rotation_property(owner)):
            path, values = rig.path(bone, name), np.tile(getattr(owner, name), (len(rig.times), 1))
            curves = {index: curve for index in range(values.shape[1]) if (curve := rig.animation.playing(path, index))}
            if not curves or not all(map(_can_replace, curves.values())):
                continue
            for index, curve in curves.items():
                values[:, index] = sampling.sample(curve, rig.animation.points_of(path, index), rig.times)[0]
            present = np.zeros(values.shape[1])
            present[list(curves)] = [len(curve.keyframe_points) for curve in curves.values()]
            if name == "location":
                found[path] = StoredChannel(bone, False, values, partial(transform, _location_axes(rig, bone)), present)
                continue
            to_local = partial(channels.to_quaternions, owner.rotation_mode)
            if len(curves) == values.shape[1] and _is_respelled(values):
                values = channels.from_quaternions(owner.rotation_mode, to_local(values), values[0], None)
                present[:] = np.inf  # no curve may keep keys that spell the rotation the old way
            found[path] = StoredChannel(bone, True, values, to_local, present)
    return found


def _is_respelled(values: Array) -> bool:
    """Return whether rotation curves (frames, n) jump to another spelling, as a quaternion does to its negative."""
    return bool(np.linalg.norm(np.diff(values, axis=0), axis=1).max() > 1.5)


def _location_axes(rig: Rig, bone: int) -> Array:
    """Return the matrices (frames, 3, 3) from a bone's location channels to the take's local positions."""
    parent = rig.rest.parents[bone]
    axes = rig.rest.location_axes[bone] * rig.scale[:, None, None] * (not rig.rest.connected[bone])
    if parent < 0:
        return quat.to_matrix(rig.placement.rotations) @ axes
    return rig.stretch[:, parent] @ axes if rig.stretch.ndim == 4 else rig.stretch[:, parent, None, None] * axes


def _flatten_still_curves(edit: Edit, others: set[str]) -> None:
    """Leave only the two end keys of scales and other curves that never change."""
    for (path, index), curve in list(edit.animation.curves.items()):
        if path in others or len(curve.keyframe_points) < 3 or not _can_replace(curve):
            continue
        values = read_field(curve, "co")[:, 1]
        if np.ptp(values) <= 1e-5 * np.abs(values).max():
            edit.replace_curve(path, index, curve.group.name if curve.group else "", read_keys(curve)[[0, -1]])


def _bezier_keys(cubic: ReducedKeys, frames: Array) -> Array:
    """Return keys whose handles reach a third of the way to their neighbours. `frames` has each row's time."""
    assert cubic.slopes is not None
    times, values = frames[cubic.rows], cubic.values[:, 0]
    slopes = cubic.slopes[:, 0] * (len(frames) - 1) / (frames[-1] - frames[0])
    keys, thirds = make_keys(times, values, BEZIER), np.diff(times) / 3
    keys["type"], keys["handle_left_type"], keys["handle_right_type"] = KEYFRAME, _ALIGNED, _ALIGNED
    for name, reach in (("handle_left", -np.r_[thirds[0], thirds]), ("handle_right", np.r_[thirds, thirds[-1]])):
        keys[name] = np.column_stack([times + reach, values + slopes * reach])
    return keys[:1] if not np.ptp(values) and not slopes.any() else keys


def _shown_points(rig: Rig) -> Array:
    """Return the heads and tails (frames, bones, 2, 3) of the take's bones in the world, as Blender evaluates them."""
    bones = [rig.rest.names.index(name) for name in rig.take.skeleton.names]
    seen = evaluate(rig.armature, rig.frames, [])
    matrices = seen.placement[:, None] @ seen.poses[:, np.array(rig.rest.pose_order)[bones]]
    heads = matrices[..., :3, 3]
    return np.stack([heads, heads + matrices[..., :3, 1] * rig.rest.lengths[bones, None]], 2)


def _astray(rig: Rig, analysis: TakeAnalysis, wanted: Array, tolerance: float) -> Array:
    """Return (frames,): whether Blender shows some joint or tip further from its place than it may be."""
    return (norm(_shown_points(rig) - wanted).max(2) > error_limits(analysis, tolerance)).any(1)
