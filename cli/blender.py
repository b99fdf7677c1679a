"""Checking that Blender is there, and keeping it quiet while a command uses it."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from ..errors import BonesetterError


def require_blender(path: Path) -> None:
    if not sys.modules.get("bpy") and importlib.util.find_spec("bpy") is None:
        raise BonesetterError(f"{path}: this needs Blender; run 'blender --command bonesetter', or 'pip install bpy'.")


@contextmanager
def silenced() -> Iterator[None]:
    """Discard all that is printed in the block, from C or from Python. Blender's errors still come as exceptions."""

    def flush() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        (ctypes.CDLL("ucrtbase") if os.name == "nt" else ctypes.CDLL(None)).fflush(None)

    flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    # Python's own streams are replaced too: on a Windows console they fail once their descriptor is no console.
    with Path(os.devnull).open("w", errors="replace") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        try:
            for stream in saved:
                os.dup2(nowhere.fileno(), stream)
            yield
        finally:
            flush()
            for stream, copy in saved.items():
                os.dup2(copy, stream)
                os.close(copy)
