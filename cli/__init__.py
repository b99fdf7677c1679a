"""The command line, the same inside and outside Blender."""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from . import interrupts
from .failures import sentence

FAILED = 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a bone's name may lie outside the console's code page
            stream.reconfigure(errors="backslashreplace")
    with interrupts.handled():
        try:
            return _run(list(sys.argv[1:] if argv is None else argv))
        except SystemExit as stop:  # argparse's way out would close Blender's interpreter under it
            return int(stop.code or 0)
        except KeyboardInterrupt as stop:
            print(f"bonesetter: interrupted{stop}.", file=sys.stderr)
            return interrupts.status()
        except Exception as error:  # noqa: BLE001, as Python would exit with 1, which means that faults were found
            print(f"bonesetter: {sentence(error)}", file=sys.stderr)
            return FAILED


def _run(words: list[str]) -> int:
    """Run a command and return its exit status. It imports late, so that a signal during the imports is handled."""
    from .workers import SERVE, serve

    if words == [SERVE]:
        return serve()
    from .arguments import parser

    options = parser().parse_args(words)
    from . import commands

    return int(getattr(commands, options.command)(options))


def script() -> NoReturn:
    """Run the command line outside a Blender executable, and exit."""
    status = main()
    if sys.modules.get("bpy"):
        from ..scene.fcurves.versions import exit_before_crash

        exit_before_crash(status)
    sys.exit(status)
