"""Finding and repairing faults on an armature: the plain functions behind the operators."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import bpy
import numpy as np

from ...common.wording import share_of_body
from ...errors import BonesetterError
from ...finding import search
from ...motion.take import check_range
from ...prediction.library import Example
from ...repair import Fault, Repair
from ...repair.guides import Guides, Hold
from ...repair.one_fault import NOT_REPAIRED, REACHED, Options
from ...repair.pipeline import as_example, clean
from .. import layers
from ..armature.reading import Rig
from ..armature.writing import patch_refusal, write_unless_jolting
from ..fcurves.actions import actions_of, playing_alone, slot_for
from ..fcurves.animation import Animation, bone_path
from ..rigs.reading import open_rig
from ..stored import contact_list, kept_poses
from ..tools.targets import follow


def repair_range(
    armature: Any,
    bones: Iterable[str],
    frame_start: float,
    frame_end: float,
    *,
    solver: str = "AUTO",
    child: str = "AUTO",
    rate: float | None = None,
    keep: Iterable[float] = (),
    hold: Mapping[str, Any] | None = None,
    examples: Iterable[Any] | bool = (),
) -> Repair:
    """Repair the named bones from one scene frame to another, both included.

    On the frames in `keep` they are right. `hold` maps a hand or foot to what it stays on, or to None for the world.
    `examples` are actions to learn from, or True for all others that fit the armature.
    """
    names = (bones,) if isinstance(bones, str) else tuple(bones)
    if not names:
        raise BonesetterError("No bones are selected.")
    check_range(frame_start, frame_end)
    faults = [Fault(names, frame_start, frame_end, keep=tuple(keep))]
    rig = rig_for(armature, faults, rate)
    rows = rig.take.rows(frame_start - 1.5 * rig.step, frame_end + 1.5 * rig.step)
    holds = [
        Hold(bone, rig.frames[rows], follow(rig, (0, 0, 0) if to is None else to, rows))
        for bone, to in (hold or {}).items()
    ]
    return _repair(rig, faults, options_for(rig, solver, child, examples, holds), 1.0)[0]


def find_faults(
    armature: Any, *, sensitivity: float = 1.0, rate: float | None = None, suggestions: bool = False
) -> list[Fault]:
    """Search the whole action. With `suggestions`, doubtful finds are listed too. Nothing is changed."""
    return search.find_faults(open_rig(armature, rate=rate).take, sensitivity, suggestions=suggestions)


def repair_faults(
    armature: Any,
    faults: Sequence[Fault] | None = None,
    *,
    solver: str = "AUTO",
    child: str = "AUTO",
    sensitivity: float = 1.0,
    rate: float | None = None,
    examples: Iterable[Any] | bool = (),
) -> list[Repair]:
    """Repair the given faults, or all that a search finds. One that is left as it is says why in its `review`."""
    rig = rig_for(armature, faults or [], rate)
    return _repair(rig, faults, options_for(rig, solver, child, examples), sensitivity)


def _repair(rig: Rig, faults: Sequence[Fault] | None, options: Options, sensitivity: float) -> list[Repair]:
    _, repairs = clean(rig.take, faults, options, sensitivity)
    return key_repairs(rig, [repair for _, repair in repairs], forced=faults is not None)


def key_repairs(
    rig: Rig, repairs: list[Repair], rows: Iterable[str] = (), *, forced: bool, revertible: bool = True
) -> list[Repair]:
    """Key repairs, for the rows with these `uid`s if they are listed, and return them as they turned out.

    On a control rig each gains the controls that it keyed, and how far they fell short. One that leaves a jolt there
    comes back as a suggestion or, if it is `forced`, was asked for by hand or fills missing values, for review.
    """
    done, owners = [], {bone_path(name): name for name in rig.rest.names}
    patches, uids = [repair.patch for repair in repairs], list(rows) or [""] * len(repairs)
    optional = [not forced and _may_be_left(rig, repair) for repair in repairs]
    results = write_unless_jolting(rig, patches, optional, uids, revertible)
    for repair, written, may_be_left in zip(repairs, results, optional):
        if written.jolt and may_be_left:
            fault, patch = replace(repair.fault, suggested=True), replace(repair.patch, turned=[], moved=[])
            done.append(Repair(fault, patch, NOT_REPAIRED, 0.0, 0.0, written.jolt))
            continue
        keyed = [owners[change.path.rpartition(".")[0]] for change in written.changes]
        fault = replace(repair.fault, bones=tuple(dict.fromkeys([*repair.fault.bones, *keyed])))
        doubts = [repair.review] if repair.review else []
        if written.miss > max(2 * REACHED * repair.size, min(repair.estimate, 5 * REACHED * repair.size)):
            doubts.insert(0, f"the rig cannot reach the pose by {share_of_body(written.miss / repair.size)}")
        review = ", and ".join(doubts) or written.jolt
        done.append(replace(repair, fault=fault, miss=max(repair.miss, written.miss), review=review))
    return done


def _may_be_left(rig: Rig, repair: Repair) -> bool:
    """Return whether a repair was found by a search, and replaces values that are all there."""
    has_values = all(np.isfinite(part).all() for part in rig.take.local.at(repair.patch.rows))
    return has_values and repair.fault.kind != "manual"


def options_for(
    rig: Rig, solver: str, child: str, examples: Iterable[Any] | bool = (), holds: Sequence[Hold] = ()
) -> Options:
    """Return the options for a repair, with the kept poses and edited contacts that are saved on the armature."""
    armature, guides = rig.armature, Guides(holds=holds)
    if hasattr(armature, "bonesetter"):
        guides = Guides(kept_poses.listed(armature), holds, contact_list.listed(armature, only_edited=True))
    if isinstance(examples, bool):
        examples = actions_of(armature) if examples else []
    others = [_example(rig, action) for action in examples if action != rig.animation.action]
    return Options(solver, child, guides, others, refusal=partial(patch_refusal, rig))


def _example(rig: Rig, action: Any) -> Example:
    if not isinstance(action, bpy.types.Action):
        raise BonesetterError(f"An example is an action, not {action!r}.")
    fit, slot = slot_for(rig.armature, action)
    if not fit:
        raise BonesetterError(f"The action {action.name!r} animates no bone of {rig.armature.name!r}.")
    if rig.take.skeleton.controls is None:
        other = Rig(rig.armature, action=(action, slot))
    else:  # it shows the body only by being played through the rig
        with playing_alone(rig.armature, action, slot):
            other = open_rig(rig.armature)
    return as_example(replace(other.take, rate=rig.rate * rig.step / other.step))


def rig_for(armature: Any, faults: Sequence[Fault], rate: float | None) -> Rig:
    """Return the rig, read around these faults. A manual range is sampled on every frame, and others as captured."""
    given = [fault for fault in faults if fault.kind == "manual"]
    span = (min(fault.first for fault in given), max(fault.last for fault in given)) if given else None
    near = (min(fault.first for fault in faults), max(fault.last for fault in faults)) if faults else None
    return open_rig(armature, rate=rate, span=span, near=near)


def cautions(armature: Any) -> list[str]:
    """Return warnings about where new keys on this armature do and do not show."""
    notes = []
    if others := Animation(armature).other_users():
        notes.append(f"The action also animates {', '.join(map(repr, others))}, which changed with it.")
    if (layer := Animation(armature).stack.layer) is not None and (
        layers.shows_before(armature) or layer.influence < 1
    ):
        notes.append("The layer is muted or faded, so the new keys do not show in full.")
    if armature.data.pose_position == "REST":
        notes.append("The armature is in Rest Position: switch it to Pose Position to see the new keys.")
    return notes
