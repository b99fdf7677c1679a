"""The flags of the table of tools, and running the tools that they ask for."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..analysis.take_analysis import TakeAnalysis
from ..analysis.way_up import Y_UP, Z_UP
from ..errors import BonesetterError
from ..motion import Take
from ..motion.arrays import Array
from ..motion.input_limits import HUGE
from ..motion.take import Patch
from ..polish import recipe
from ..polish.ground import change_up_axis
from ..polish.tool import NothingToWorkOn, Option, Tool, ToolResult
from ..toolbox import TOOLS
from .numbers import number_between

UP_AXES = {"y": Y_UP, "z": Z_UP}


def add_tool_flags(command: ArgumentParser) -> None:
    for tool in TOOLS.values():
        if tool.flag_takes_range:
            frame = number_between(-HUGE, HUGE)
            command.add_argument(tool.switch, nargs=2, type=frame, metavar=("FIRST", "LAST"), help=tool.help)
        elif tool.switch:
            command.add_argument(tool.switch, action="store_true", help=tool.help)
    flagged = {option.flag: option for tool in TOOLS.values() for option in tool.options if option.flag}
    for flag, option in flagged.items():
        command.add_argument(flag, help=option.help, **_parsing(option))
    command.add_argument("--auto", action="store_true", help="then run each of these tools that the take plainly needs")
    command.add_argument(
        "--skip",
        choices=[name.replace("_", "-") for name in recipe.NAMES],
        action="append",
        metavar="STEP",
        help="leave this step out of --auto: %(choices)s",
    )
    command.add_argument("--up", choices=list(UP_AXES), help="stand the take upright along this axis of the output")


def tools_asked(options: Namespace) -> list[str]:
    """Return the tools' flags that were given."""
    own = [flag for flag in ("--auto", "--up") if _value(flag, options)]
    return [flag for tool in TOOLS.values() for flag in _flags_given(tool, options)] + own


def is_skipped(step: str, options: Namespace) -> bool:
    return step.replace("_", "-") in (_value("--skip", options) or ())


def step_phrases(steps: list[dict[str, str]]) -> list[str]:
    """Return a phrase for each step that a take needed, with its reason."""
    return [f"{TOOLS[step['tool']].done.lower()} ({step['reason'].rstrip('.')})" for step in steps]


class ToolRun:
    """The tools that the flags ask for, run on one take in the order of their stages."""

    def __init__(self, take: Take, options: Namespace, up: Array | None = None) -> None:
        """`up` is the axis that the take is to end up standing along, if that may be another than its own."""
        self.take = take  # as the tools have left it so far. It is changed in place
        self.is_new = False  # whether a tool has replaced the take with a whole new one
        self.steps: list[dict[str, str]] = []  # the `tool` and the `reason` of each step that the take needed
        self.clip_tools: list[Tool] = []  # those that have run
        self.warnings: list[str] = []
        self._options = options
        self._up = up

    def patches(self) -> Iterator[Patch]:
        """Run the tools, and yield their patches one at a time, so that an hour's are never held at once.

        Once a tool has returned a new take, later patches are applied to that take and not yielded.
        """
        for tool in TOOLS.values():
            if _flags_given(tool, self._options):
                yield from self._run(tool, NothingToWorkOn)
            elif reason := self._reason_for(tool):
                yield from self._run(tool, BonesetterError, reason)
        if self._up is not None:
            yield from self._applied(change_up_axis(TakeAnalysis(self.take), self._up, with_rest=self.take.up is None))
            self.take = replace(self.take, up=self._up)

    def _reason_for(self, tool: Tool) -> str:
        """Return why a tool that was not asked for by name is to run, or empty text."""
        allowed = _value("--auto", self._options) or (tool.name == "stand_upright" and _value("--up", self._options))
        if not allowed or tool.name not in recipe.STEPS or is_skipped(tool.name, self._options):
            return ""
        return recipe.STEPS[tool.name].reason(self.take)

    def _run(self, tool: Tool, forgiven: type[BonesetterError], reason: str = "") -> Iterator[Patch]:
        """Run one tool. An error of the `forgiven` kind is only a warning."""
        settings = _settings(tool, self._options)
        if tool.flag_takes_range:
            settings["rows"] = self.take.rows(*_value(tool.switch, self._options))
        try:
            yield from self._applied(tool(self.take, **settings))
        except forgiven as error:
            self.warnings.append(f"{tool.label} was left out: {error}")
        else:
            self.steps += [{"tool": tool.name, "reason": reason}] if reason else []
            self.clip_tools += [tool] if tool.reads == "clip" else []

    def _applied(self, result: ToolResult) -> Iterator[Patch]:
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
