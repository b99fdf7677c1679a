"""A `Patch` as plain keyframes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...analysis.trust import Plan
from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.take import Patch, forward
from ...posing.fit import Fit
from ..fcurves import channels
from ..fcurves.animation import NeedsBaking
from ..fcurves.edits import Edit, Original, refusal
from .evaluation import evaluate
from .reading import Rig
from .rest import decompose

_CHECKED_FRAMES = 12
_SETTLING = 6  # rounds


def write_patches(rig: Rig, patches: Sequence[Patch]) -> list[list[Original]]:
    """Key all of the patches or none, and return what each one replaced."""
    if not patches:
        return []
    with Edit(rig.animation) as edit:
        return [_write_patch(rig, edit, patch) for patch in patches]


def patch_refusal(rig: Rig, patch: Patch) -> str:
    """Why a patch's curves may not be keyed; empty if they may."""
    wanted = [(bone, channels.rotation_property(rig.bones[bone])) for bone in patch.turned]
    for bone, name in wanted + [(bone, "location") for bone in patch.moved]:
        for curve in filter(None, (rig.animation.curves.get((rig.path(bone, name), index)) for index in range(4))):
            if cause := refusal(curve, rig.rest.names[bone]):
                return cause
    return ""


def _write_patch(rig: Rig, edit: Edit, patch: Patch) -> list[Original]:
    """Key each bone in its own rotation mode, and return what the curves held before each change."""
    originals = _key(rig, edit, patch)
    if rig.stretch.ndim == 4 and patch.anchors:
        # Under an uneven scale a bone's length depends on where it points, so the anchors are reached by degrees.
        skeleton, anchors = rig.take.skeleton, list(patch.anchors)
        goal = forward(skeleton.parents, patch.local)
        facing = [bone for bone in anchors if bone in patch.turned]
        plan = Plan(turned=[bone for bone in patch.turned if bone not in anchors], facing=facing, placed=anchors)
        for _ in range(_SETTLING):
            edit.refresh()
            local = Rig(rig.armature, frames=rig.frames[patch.rows]).take.local
            Fit(skeleton, plan, local, goal, 1.0).solve()
            originals += _key(rig, edit, Patch(patch.rows, local, patch.turned, []))
    return originals


def _key(rig: Rig, edit: Edit, patch: Patch) -> list[Original]:
    times, step = rig.times[patch.rows], rig.step / rig.animation.scale
    wanted = {bone: rig.to_channels(patch.local, patch.rows, bone) for bone in sorted({*patch.turned, *patch.moved})}
    # At the ends of a take there is no motion outside to protect.
    steps = (step * (patch.rows.start > 0), step * (patch.rows.stop < len(rig.times)))
    originals = []

    def key(bone: int, name: str, values: Array, cut: bool) -> None:
        for index, column in enumerate(values.T):
            originals.append(edit.write(rig.path(bone, name), index, rig.rest.names[bone], times, column, steps, cut))

    for bone in patch.turned:
        mode, name = rig.bones[bone].rotation_mode, channels.rotation_property(rig.bones[bone])
        outside = (
            edit.read(rig.path(bone, name), rig.rest.names[bone], at) for at in (times[0] - step, times[-1] + step)
        )
        edges = [edge if used and np.isfinite(edge).all() else None for edge, used in zip(outside, steps)]
        values = channels.from_quaternions(mode, wanted[bone].rotations, *edges)
        key(bone, name, values, edges[1] is not None and channels.is_respelled(mode, values[-1], edges[1]))
    for bone in patch.moved:
        key(bone, "location", wanted[bone].positions, False)
    _check_it_shows(rig, edit, patch, wanted)
    return originals


def _check_it_shows(rig: Rig, edit: Edit, patch: Patch, wanted: dict[int, Pose]) -> None:
    bones = [bone for bone in wanted if rig.rest.names[bone] in rig.driven]
    if not bones:
        return
    edit.refresh()
    frames = rig.frames[patch.rows]
    rows = np.unique(np.linspace(0, len(frames) - 1, _CHECKED_FRAMES).astype(int))
    shown, _ = decompose(evaluate(rig.armature, frames[rows], [rig.rest.names[bone] for bone in bones]).bases)
    for column, bone in enumerate(bones):
        turned = quat.angle(shown.rotations[:, column], wanted[bone].rotations[rows]) > 5e-3
        moved = norm(shown.positions[:, column] - wanted[bone].positions[rows]) > 2e-3 * rig.rest.lengths.max()
        if (bone in patch.turned and turned.any()) or (bone in patch.moved and moved.any()):
            name = rig.rest.names[bone]
            raise NeedsBaking(f"{name!r} is posed by {rig.driven[name]}")
