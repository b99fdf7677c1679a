"""The flags of the table of tools, and running the tools that they ask for."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from ..motion import Take
from ..motion.take import Patch
from ..polish.tool import NothingToWorkOn, Option, Tool
from ..toolbox import TOOLS
from .numbers import number_between


def add_tool_flags(command: ArgumentParser) -> None:
    for tool in TOOLS.values():
        if tool.switch:
            command.add_argument(tool.switch, action="store_true", help=tool.help)
    flagged = {option.flag: option for tool in TOOLS.values() for option in tool.options if option.flag}
    for flag, option in flagged.items():
        command.add_argument(flag, help=option.help, **_parsing(option))


def tools_asked(options: Namespace) -> list[str]:
    """Return the tools' flags that were given."""
    return [flag for tool in TOOLS.values() for flag in _flags_given(tool, options)]


class ToolRun:
    """The tools that the flags ask for, run on one take in the order of their stages."""

    def __init__(self, take: Take, options: Namespace) -> None:
        self.take = take  # as the tools have left it so far. It is changed in place
        self.is_new = False  # whether a tool has replaced the take with a whole new one
        self.warnings: list[str] = []
        self._options = options

    def patches(self) -> Iterator[Patch]:
        """Run the tools, and yield their patches one at a time, so that an hour's are never held at once.

        Once a tool has returned a new take, later patches are applied to that take and not yielded.
        """
        for tool in TOOLS.values():
            if not _flags_given(tool, self._options):
                continue
            try:
                yield from self._run(tool)
            except NothingToWorkOn as error:
                self.warnings.append(str(error))

    def _run(self, tool: Tool) -> Iterator[Patch]:
        result = tool(self.take, **_settings(tool, self._options))
        if isinstance(result, Take):
            self.take = result
            self.is_new = True
            return
        for patch in result:
            patch.apply_to(self.take.local)
            if not self.is_new:
                yield patch


def _parsing(option: Option) -> dict[str, Any]:
    """Return the keywords with which argparse reads an option's flag."""
    if option.kind is bool:
        return {"action": "store_true"}
    if option.choices:
        return {"choices": [choice.lower() for choice, _ in option.choices]}
    if option.kind is str:
        return {"metavar": option.metavar}
    return {"type": number_between(*option.limits, option.kind), "metavar": option.metavar}


def _value(flag: str, options: Namespace) -> Any:
    """Return what was given for a flag, or None."""
    value = getattr(options, flag[2:].replace("-", "_"), None)
    return None if value is False else value


def _flags_given(tool: Tool, options: Namespace) -> list[str]:
    flags = [tool.switch, *(option.flag for option in tool.options)]
    return [flag for flag in flags if _value(flag, options) is not None]


def _settings(tool: Tool, options: Namespace) -> dict[str, Any]:
    """Return the values of the tool's options that flags have set."""
    settings = {}
    for option in tool.options:
        if (value := _value(option.flag, options)) is not None:
            settings[option.name] = value.upper() if option.choices else value
    return settings
