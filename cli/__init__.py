"""The command line, the same inside and outside Blender."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import NoReturn

from ..errors import BonesetterError
from .arguments import parser
from .workers import SERVE, serve

BAD_INPUT, INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        if list(sys.argv[1:] if argv is None else argv) == [SERVE]:
            return serve(main, BAD_INPUT)
        options = parser().parse_args(argv)
        from . import commands  # after parsing, so that --help need not wait for numpy

        return int(getattr(commands, options.command)(options))
    except SystemExit as stop:  # argparse's way out would close Blender's interpreter under it
        return int(stop.code or 0)
    except (BonesetterError, OSError) as error:
        print(f"bonesetter: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def script() -> NoReturn:
    """The whole program, outside a Blender executable."""
    status = main()
    if "bpy" in sys.modules:
        from ..scene.versions import leave

        leave(status)
    sys.exit(status)
