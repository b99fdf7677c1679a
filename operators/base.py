"""What all operators share: reasons for being disabled, errors as sentences, and long work that Esc can cancel."""

import math
import time
from collections.abc import Generator
from typing import Any

import numpy as np

from ..common.progress import finish
from ..errors import BonesetterError
from ..scene.armature.selection import armature_of, selected_bones
from ..scene.faults.repairing import cautions
from ..scene.fcurves.animation import Animation, driven_bones
from .settings import frame_property, panel_range

FRESH = {"SKIP_SAVE"}  # a property that is not given comes from the panel, never from the last call
_SECONDS_BETWEEN_REDRAWS = 0.1
_VIEW_EVENTS = {"MIDDLEMOUSE", "WHEELUPMOUSE", "WHEELDOWNMOUSE", "TRACKPADPAN", "TRACKPADZOOM"}


def animated_armature(context: Any) -> Any:
    """Return the armature to work on, and refuse one that nothing animates."""
    armature = armature_of(context)
    animation = Animation(armature)
    if animation.action is None and not driven_bones(animation):
        raise BonesetterError(f"{armature.name!r} has no action.")
    return armature


class Verb:
    """Subclasses give `run`, which returns a sentence for the status bar, and may add to `require`."""

    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def require(cls, context: Any) -> None:
        """Raise the reason why the operator cannot run."""
        animated_armature(context)

    @classmethod
    def obstacle(cls, context: Any) -> str:
        """Return why the operator cannot run, or "" if it can."""
        try:
            cls.require(context)
        except BonesetterError as error:
            return str(error)
        return ""

    @classmethod
    def poll(cls, context: Any) -> bool:
        if reason := cls.obstacle(context):
            cls.poll_message_set(reason.rstrip("."))
        return not reason

    def execute(self, context: Any) -> set[Any]:
        try:
            self.fill_defaults(context)
            return self.succeed(context, self.run(context))
        except BonesetterError as error:
            return self.fail(error)

    def run(self, context: Any) -> str:
        raise NotImplementedError

    def fill_defaults(self, context: Any) -> None:
        """Set the properties that the caller left out from the panel's settings."""
        for name in ("solver", "child", "sensitivity", "cutoff", "only_selection", "hold", "use_library", "strength"):
            if hasattr(self.properties, name) and not self.properties.is_property_set(name):
                setattr(self, name, getattr(context.scene.bonesetter, name))

    def warn_about(self, armature: Any) -> None:
        for caution in cautions(armature):
            self.report({"WARNING"}, caution)

    def succeed(self, context: Any, message: str) -> set[Any]:
        if message:
            self.report({"WARNING" if "review" in message else "INFO"}, message)
        redraw(context)
        return {"FINISHED"}

    def fail(self, error: BonesetterError) -> set[Any]:
        self.report({"ERROR"}, str(error))
        return {"CANCELLED"}


class OverRange(Verb):
    """An operator on a range of frames, which comes from the panel unless it is given."""

    frame_start: frame_property(end=False, options=FRESH)
    frame_end: frame_property(end=True, options=FRESH)

    def default_range(self, context: Any) -> tuple[int, int]:
        return panel_range(context)

    def whole_take(self, context: Any) -> tuple[int, int]:
        animation, scene = Animation(armature_of(context)), context.scene
        ends = [end for curve in animation.bone_curves() for end in curve.range()]
        frames = animation.to_scene(np.array(ends)) if ends else np.array([scene.frame_start, scene.frame_end])
        frames = np.r_[frames, animation.strip_ends()]
        return math.floor(frames.min()), math.ceil(frames.max())

    def fill_defaults(self, context: Any) -> None:
        super().fill_defaults(context)
        for index, name in enumerate(("frame_start", "frame_end")):
            if not self.properties.is_property_set(name):
                setattr(self, name, self.default_range(context)[index])


class OnBones(OverRange):
    @classmethod
    def require(cls, context: Any) -> None:
        selected_bones(animated_armature(context))


class Stepwise(Verb):
    """Subclasses give `steps`, a generator that changes nothing before its last step."""

    progress: Any = None  # of whichever operator is running, for the panel

    def steps(self, context: Any) -> Generator[float, None, str]:
        raise NotImplementedError

    def run(self, context: Any) -> str:
        return finish(self.steps(context))

    def invoke(self, context: Any, event: Any) -> set[Any]:
        self.fill_defaults(context)
        self._work = self.steps(context)
        self._timer = context.window_manager.event_timer_add(0.01, window=context.window)
        context.window_manager.modal_handler_add(self)
        Stepwise.progress = 0.0
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[Any]:
        if event.type == "ESC":
            self.cancel(context)
            self.report({"INFO"}, "Cancelled; nothing was changed")
            return {"CANCELLED"}
        if event.type != "TIMER":  # an edit now would change the keys under the work
            return {"PASS_THROUGH" if event.type in _VIEW_EVENTS else "RUNNING_MODAL"}
        unfinished, deadline = False, time.monotonic() + _SECONDS_BETWEEN_REDRAWS
        try:
            while time.monotonic() < deadline:
                Stepwise.progress = next(self._work)
            unfinished = True
        except StopIteration as stop:
            return self.succeed(context, stop.value)
        except BonesetterError as error:
            return self.fail(error)
        finally:
            if not unfinished:
                self.cancel(context)
        context.workspace.status_text_set(f"{self.bl_label}: {Stepwise.progress:.0%} (Esc to cancel)")
        redraw(context)
        return {"RUNNING_MODAL"}

    def cancel(self, context: Any) -> None:
        self._work.close()
        Stepwise.progress = None
        context.window_manager.event_timer_remove(self._timer)
        context.workspace.status_text_set(None)
        redraw(context)


def redraw(context: Any) -> None:
    for window in context.window_manager.windows:
        for area in window.screen.areas:
            area.tag_redraw()
