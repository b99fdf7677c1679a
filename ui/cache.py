"""Values that are too slow to work out on every redraw. They are dropped when keys or objects change."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import bpy

from ..errors import BonesetterError
from ..operators.base import redraw
from ..scene.stored.bookkeeping import notice_deleted_layer
from ..scene.stored.renames import follow_renames

_values: dict[Hashable, Any] = {}
_wanted: dict[Hashable, Callable[[], Any]] = {}


def get(key: Hashable, compute: Callable[[], Any]) -> Any:
    """Return the value, or None until a timer has computed it. Drawing code may not update the scene."""
    if key not in _values:
        _wanted[key] = compute
        if not bpy.app.timers.is_registered(_work):
            bpy.app.timers.register(_work, first_interval=0.05)
    return _values.get(key)


def clear() -> None:
    _values.clear()
    _wanted.clear()
    if bpy.app.timers.is_registered(_work):
        bpy.app.timers.unregister(_work)


@bpy.app.handlers.persistent
def on_reload(*_: Any) -> None:
    clear()


@bpy.app.handlers.persistent
def on_update(scene: Any, depsgraph: Any) -> None:
    for update in depsgraph.updates:
        if isinstance(update.id, bpy.types.Object) and update.id.type == "ARMATURE":
            with suppress(BonesetterError):  # a list from a newer release is left alone
                follow_renames(update.id.original)
                notice_deleted_layer(update.id.original)
    if _values and any(isinstance(u.id, bpy.types.Action) or u.is_updated_transform for u in depsgraph.updates):
        _values.clear()


def _work() -> None:
    while _wanted:
        key, compute = _wanted.popitem()
        try:
            _values[key] = compute()
        except (BonesetterError, LookupError):  # what was to be drawn has gone
            _values[key] = None
    redraw(bpy.context)
