"""The tools that `repair` can run on a take after its faults: their flags, and their order."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from ..analysis.contacts import find_contacts
from ..analysis.take_analysis import TakeAnalysis
from ..motion import Take
from ..motion.take import Patch
from ..polish.planting import plant_feet
from ..polish.smoothing import smooth
from ..posing.loops import close_loop, still_looping
from .numbers import within

_SWITCHES = {
    "--loop": "then close the seam of a take that nearly loops",
    "--smooth": "then remove jitter",
    "--plant-feet": "then stop the feet from sliding",
}


def add_tool_flags(command: ArgumentParser) -> None:
    for flag, summary in _SWITCHES.items():
        command.add_argument(flag, action="store_true", help=summary)
    command.add_argument(
        "--cutoff", type=within(0.01, 1e5), metavar="HZ", help="smooth at this cutoff, not the take's own"
    )


def tools_asked(options: Namespace) -> list[str]:
    """The flags of this module that were given."""
    return [flag for flag in (*_SWITCHES, "--cutoff") if getattr(options, flag[2:].replace("-", "_"))]


def polish(take: Take, repairs: list[Patch], options: Namespace) -> list[Patch]:
    """Planting comes last, since the other tools would loosen planted feet a little."""
    tools: list[tuple[bool, Callable[[TakeAnalysis], list[Patch]]]] = [
        (options.loop, close_loop),
        (options.smooth or options.cutoff, lambda analysis: smooth(analysis, cutoff=options.cutoff)),
        (options.plant_feet, lambda analysis: plant_feet(analysis, find_contacts(analysis))),
    ]
    patches: list[Patch] = []
    for wanted, tool in tools:
        if wanted:
            current = take.patched(repairs + patches)
            new = tool(TakeAnalysis(current))
            patches += new if tool is close_loop else still_looping(current, new)
    return patches
