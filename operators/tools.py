"""An operator for each row of the table of tools."""

from typing import Any

import bpy
from bpy.props import BoolProperty

from ..common.wording import count
from ..polish.tool import Tool
from ..scene.armature.selection import armature_of, selected_bones
from ..scene.stored import contact_list
from ..scene.tools.running import run_tool
from ..toolbox import TOOLS
from .base import FRESH, OverRange, Verb
from .clip_settings import clip_range
from .settings import option_property, panel_range


class OnSomeBones:
    only_selection: BoolProperty(name="Only Selected Bones", description="Leave the other bones alone", options=FRESH)

    def bones(self, context: Any) -> list[str] | None:
        return selected_bones(armature_of(context)) if self.only_selection else None


class OverTakeOrRange(OverRange):
    """Works on the whole take, unless the panel limits it to the selection."""

    def default_range(self, context: Any) -> tuple[int, int]:
        return panel_range(context) if context.scene.bonesetter.only_selection else self.whole_take(context)


class OverClipRange(OverRange):
    """Works on the preview range or the scene's range, as the Clip panel shows them."""

    def default_range(self, context: Any) -> tuple[int, int]:
        # Whoever presses Trim means the range that the panel shows, even if that is still Blender's own.
        return clip_range(context.scene, self.whole_take(context), getattr(self, "tool_name", "") == "trim")


class RunsTool(Verb):
    """Runs the tool that has the operator's name, with the operator's properties as its options."""

    def run(self, context: Any) -> str:
        armature = armature_of(context)
        tool = TOOLS[self.tool_name]
        frames = run_tool(tool, armature, **self.keywords(context, tool))
        self.warn_about(armature)
        if tool.unchanged and not frames:
            return tool.unchanged
        return f"{tool.done}: {count(frames, 'frame')} changed"

    def keywords(self, context: Any, tool: Tool) -> dict[str, Any]:
        keywords = {}
        for option in tool.options:
            value = getattr(self, option.name)
            keywords[option.name] = (value or None) if option.default is None else value
        if "rows" in tool.needs:
            keywords |= {"frame_start": self.frame_start, "frame_end": self.frame_end}
        if "bones" in tool.needs:
            keywords["bones"] = self.bones(context)
        if "contacts" in tool.needs:
            keywords["contacts"] = contact_list.listed(armature_of(context)) or None
        return keywords


def _operator(tool: Tool) -> type:
    over_range = OverClipRange if tool.reads == "clip" else OverTakeOrRange
    mixins = [mixin for need, mixin in (("bones", OnSomeBones), ("rows", over_range)) if need in tool.needs]
    members = {
        "__doc__": tool.description,
        "__module__": __name__,
        "__annotations__": {option.name: option_property(option, options=FRESH) for option in tool.options},
        "bl_idname": f"bonesetter.{tool.name}",
        "bl_label": tool.label,
        "tool_name": tool.name,
    }
    return type(f"BONESETTER_OT_{tool.name}", (RunsTool, *mixins, bpy.types.Operator), members)


OPERATORS = tuple(_operator(tool) for tool in TOOLS.values())
