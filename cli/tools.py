"""The tools that `repair` can run on a take after its faults: their flags, and their order."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial

from ..analysis.contacts import find_contacts
from ..analysis.take_analysis import TakeAnalysis
from ..motion import Take
from ..motion.take import Patch
from ..polish.ground import ground, restore_travel
from ..polish.in_sections import in_sections
from ..polish.keeping_out import keep_out
from ..polish.planting import plant_feet
from ..polish.smoothing import smooth
from ..polish.stabilizing import STRENGTHS, stabilize
from ..posing.loops import close_loop, still_looping
from .numbers import number_between

_SWITCHES = {
    "--stabilize": "then re-solve the whole take, as capture from video or depth needs",
    "--ground": "then level the floor and remove its drift",
    "--restore-travel": "then give hips that are fixed in space their path back",
    "--loop": "then close the seam of a take that nearly loops",
    "--smooth": "then remove jitter",
    "--keep-out": "then move hands and limbs out of the body",
    "--plant-feet": "then stop the feet from sliding",
}


def add_tool_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    for flag, summary in _SWITCHES.items():
        add(flag, action="store_true", help=summary)
    add(
        "--strength",
        type=number_between(*STRENGTHS),
        metavar="N",
        help="stabilize this many times as firmly as the take asks",
    )
    add("--cutoff", type=number_between(0.01, 1e5), metavar="HZ", help="smooth at this cutoff, not the take's own")


def tools_asked(options: Namespace) -> list[str]:
    """The flags of this module that were given."""
    return [flag for flag in (*_SWITCHES, "--strength", "--cutoff") if getattr(options, flag[2:].replace("-", "_"))]


def polish(take: Take, options: Namespace) -> Iterator[Patch]:
    """Each patch is applied to the take itself as it comes, so that an hour's are never held at once.

    Planting comes last, since the other tools would loosen planted feet a little.
    """
    every = partial(in_sections, take, slice(0, len(take)))
    tools: list[tuple[object, Callable[[], Iterator[Patch] | list[Patch]]]] = [
        (options.stabilize or options.strength, lambda: every(partial(stabilize, strength=options.strength or 1.0))),
        (options.ground, lambda: still_looping(take, ground(TakeAnalysis(take)))),
        (options.restore_travel, lambda: still_looping(take, restore_travel(TakeAnalysis(take)))),
        (options.loop, lambda: close_loop(TakeAnalysis(take))),
        (options.smooth or options.cutoff, lambda: every(lambda part, rows: smooth(part, None, rows, options.cutoff))),
        (options.keep_out, lambda: every(keep_out)),
        (options.plant_feet, lambda: every(lambda part, rows: plant_feet(part, find_contacts(part), rows))),
    ]
    for wanted, tool in tools:
        for patch in tool() if wanted else ():
            patch.apply_to(take.local)
            yield patch
