"""A `Patch` as plain keyframes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ...analysis.trust import Plan
from ...motion import Pose, Take
from ...motion import quaternions as quat
from ...motion.arrays import norm
from ...motion.take import Patch, forward
from ...posing.problem import PoseProblem
from ..faults.reverting import prepare
from ..fcurves import channels, layering
from ..fcurves.animation import Animation, NeedsBaking, bone_path
from ..fcurves.changes import Change
from ..fcurves.edits import Edit, check_editable, refusal
from ..rigs.driving import drive, jolt_left_by
from ..rigs.reading import ControlRig
from ..stored import journal
from .evaluation import evaluate
from .keying import key_channels
from .reading import Rig
from .rest import decompose

_CHECKED_FRAMES = 12  # of a patch, on which a constrained bone must show its new keys
_CORRECTION_ROUNDS = 6

_FAR_TURN, _FAR_MOVE = 0.1, 0.03  # radians and body sizes: a jump of this much shows


@dataclass(frozen=True, eq=False)
class Written:
    """What keying one patch came to."""

    changes: list[Change]
    miss: float = 0.0  # the furthest that a rig leaves a joint from its place, in the take's units
    anchor_miss: float = 0.0  # likewise, of the patch's anchors alone
    jolt: str = ""  # how a control rig jolts with it, if it does


def write_patches(
    rig: Rig, patches: Iterable[Patch], keep: bool = True, revertible: bool = True, rows: Iterable[str] = ()
) -> list[Written]:
    """Key all of the patches or none. A tool does not `keep` their changes, which are then not returned.

    `rows` has the `uid` of the listed fault that each patch repairs, if they do. See `editing` for `revertible`.
    """
    patches, uids, results = iter(patches), iter(rows), []
    if (first := next(patches, None)) is None:
        return []
    with editing(rig, revertible=revertible) as edit:
        for patch in chain([first], patches):
            edit.row = next(uids, "")
            edit.displaces |= not keep and revertible and _displaces(rig.take, patch)
            written = write_patch(rig, edit, patch)
            results.append(written if keep else replace(written, changes=[]))
    return results


def _displaces(take: Take, patch: Patch) -> bool:
    """Return whether a patch turns or moves some bone a long way on most of its frames."""
    some = slice(None, None, len(patch.local.rotations) // 64 + 1)
    old, new = take.local.at(patch.rows).at(some), patch.local.at(some)
    turns = quat.angle(old.rotations[:, patch.turned], new.rotations[:, patch.turned])
    moves = norm(old.positions[:, patch.moved] - new.positions[:, patch.moved]) / take.skeleton.rough_size
    return bool((np.median(np.nan_to_num(np.hstack([turns / _FAR_TURN, moves / _FAR_MOVE])), 0) > 1).any())


class _Jolting(Exception):
    """Rolls an edit back."""


def write_unless_jolting(
    rig: Rig, patches: list[Patch], optional: list[bool], rows: list[str], revertible: bool = True
) -> list[Written]:
    """Do what `write_patches` does, but leave out each optional patch that a control rig shows with a jolt.

    That is known only once it is keyed, so the others are then keyed afresh without it.
    """
    if not isinstance(rig, ControlRig):
        return write_patches(rig, patches, revertible=revertible, rows=rows)
    places, intended, results = list(range(len(patches))), rig.intended.copy(), [Written([])] * len(patches)
    while keyed := places:
        with suppress(_Jolting), editing(rig, revertible=revertible) as edit:
            for place in keyed:
                edit.row = rows[place]
                results[place] = write_patch(rig, edit, patches[place])
            for place in (place for place in keyed if patches[place].turned or patches[place].moved):
                results[place] = replace(results[place], jolt=jolt_left_by(rig, patches[place]))
            places = [place for place in keyed if not (optional[place] and results[place].jolt)]
            if places != keyed:
                raise _Jolting
            break
        rig.intended = intended.copy()
        rig.look(np.unique(np.r_[tuple(patches[place].rows for place in keyed)]))
    return results


@contextmanager
def editing(rig: Rig, *, revertible: bool = True) -> Iterator[Edit]:
    """Yield the edit through which every tool changes a take, and add it to the journal when it has succeeded.

    It writes to the layer if there is one, and makes one if On a Layer is ticked. If not `revertible`, the new keys
    count as the user's own.
    """
    armature = rig.armature
    check_editable(rig.animation)
    wants_layer = journal.is_kept(armature) and armature.bonesetter.on_layer
    if journal.is_kept(armature):
        prepare(armature)
    if adding := wants_layer and rig.animation.stack.layer is None:
        layering.add_layer(armature)
        rig.animation = Animation(armature)
    try:
        with Edit(rig.animation) as edit:
            yield edit
    except BaseException:
        if adding:
            layering.remove_layer(armature)
            rig.animation = Animation(armature)
        raise
    journal.record_layer_baseline(edit)
    if revertible:
        journal.record(edit)


def patch_refusal(rig: Rig, patch: Patch) -> str:
    """Return why a patch's curves may not be keyed, or "" if they may."""
    skeleton, frame = rig.take.skeleton, float(rig.frames[patch.rows.start])
    turned, moved = (skeleton.display_names(bones, frame) for bones in (patch.turned, patch.moved))
    keyed = [(name, channels.rotation_property(rig.armature.pose.bones[name])) for name in turned]
    # An IK control turns its limb by moving.
    keyed += [(name, "location") for name in (turned + moved if skeleton.controls else moved)]
    for name, channel in keyed:
        for index in range(4):
            curve = rig.animation.curves.get((f"{bone_path(name)}.{channel}", index))
            if curve is not None and (cause := refusal(curve, name)):
                return cause
    return ""


def write_patch(rig: Rig, edit: Edit, patch: Patch) -> Written:
    """Key one patch as a part of an edit."""
    if not patch.turned and not patch.moved:
        return Written([])
    if isinstance(rig, ControlRig):
        changes, misses = drive(rig, edit, patch)
        return Written(changes, float(misses.max()), float(misses[list(patch.anchors) or patch.turned].max(initial=0)))
    changes = _key(rig, edit, patch)
    if rig.stretch.ndim == 4 and patch.anchors:
        # Under an uneven scale a bone's length depends on where it points, so the anchors are reached by degrees.
        skeleton, anchors = rig.take.skeleton, list(patch.anchors)
        goal = forward(skeleton.parents, patch.local)
        facing = [bone for bone in anchors if bone in patch.turned]
        plan = Plan(
            unknown_rotation=[bone for bone in patch.turned if bone not in anchors],
            fixed_orientation=facing,
            fixed_position=anchors,
        )
        for _ in range(_CORRECTION_ROUNDS):
            edit.refresh()
            local = Rig(rig.armature, frames=rig.frames[patch.rows], shown=rig.shown).take.local
            PoseProblem(skeleton, plan, local, goal, 1.0).solve()
            changes += _key(rig, edit, Patch(patch.rows, local, patch.turned, []))
    return Written(changes)


def _key(rig: Rig, edit: Edit, patch: Patch) -> list[Change]:
    """Key a patch on a plain rig, and refuse if a constraint or a driver keeps the new keys from showing."""
    wanted = {bone: rig.to_channels(patch.local, patch.rows, bone) for bone in sorted({*patch.turned, *patch.moved})}
    driven = [bone for bone in wanted if rig.rest.names[bone] in rig.driven]
    # The user's layers add to the keys, so under them the keys are what is wanted less what they add.
    through, keys, changes = rig.shown and bool(rig.animation.stack.above), dict(wanted), []
    count = patch.rows.stop - patch.rows.start
    rows = np.arange(count) if through else np.unique(np.linspace(0, count - 1, _CHECKED_FRAMES).astype(int))
    for _ in range(_CORRECTION_ROUNDS if through else 1):
        for part, bones in enumerate((patch.turned, patch.moved)):
            changes += [o for bone in bones for o in key_channels(rig, edit, bone, patch.rows, keys[bone][part])]
        if not driven:
            return changes
        edit.refresh()
        names = [rig.rest.names[bone] for bone in driven]
        errors = []  # for each of them, where 1 is the most that counts as showing
        seen = evaluate(rig.armature, rig.frames[patch.rows][rows], names, None if rig.shown else rig.animation)
        for column, bone in enumerate(driven):
            shown, own = decompose(seen.bases[:, column])[0], wanted[bone].at(rows)
            turn, move = quat.multiply(own.rotations, quat.inverse(shown.rotations)), own.positions - shown.positions
            turned, moved = norm(quat.log(turn)).max() / 5e-3, norm(move).max() / (2e-3 * rig.rest.lengths.max())
            errors.append(max(turned if bone in patch.turned else 0, moved if bone in patch.moved else 0))
            if through:
                keys[bone] = Pose(quat.multiply(turn, keys[bone].rotations), keys[bone].positions + move)
        if not max(errors) > (0.05 if through else 1):
            break
    if max(errors) > 1:
        raise NeedsBaking(f"{(name := names[int(np.argmax(errors))])!r} is posed by {rig.driven[name]}")
    return changes
