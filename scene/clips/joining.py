"""Join another take onto the end of an armature's."""

from __future__ import annotations

from typing import Any

import bpy

from ...clips import joining
from ...clips.conforming import conformed
from ...errors import BonesetterError
from ...motion import Take
from ..fcurves.actions import playing_alone, slot_for
from ..fcurves.animation import check_armature
from .storing import open_clip, store_clip


def join(armature: Any, following: Any, gap: float | None = None) -> list[str]:
    """Play another take after this one, with `gap` new seconds between them. Return what there is to say of it.

    `following` is an action of this armature, or another armature, and is not changed. With no gap given, a little
    may be cut from both takes so that they meet best.
    """
    rig, take = open_clip(armature)
    second, warnings = conformed(_take_of(armature, following), take)
    joined = joining.join(take, second, gap)
    store_clip(rig, take, joined.take)
    return [joined.summary(), *warnings]


def _take_of(armature: Any, source: Any) -> Take:
    if not isinstance(source, bpy.types.Action):
        check_armature(source)
        return open_clip(source)[1]
    fit, slot = slot_for(armature, source)
    if fit < 0.5:
        raise BonesetterError(f"The action {source.name!r} is for other bones: choose its armature instead.")
    if armature.animation_data.use_tweak_mode:
        raise BonesetterError("Leave NLA tweak mode before joining an action.")
    with playing_alone(armature, source, slot):
        return open_clip(armature)[1]
