"""The table of tools, gathered from the layers that have rows for it. See `polish.tool.Tool` for a row."""

from .clips import table as clips
from .polish import table as polish

TOOLS = {tool.name: tool for tool in sorted((*polish.TOOLS, *clips.TOOLS), key=lambda tool: tool.stage)}
