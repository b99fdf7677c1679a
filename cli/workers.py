"""Copies of this program that take commands on standard input, so that a crash costs one file and no more."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

SERVE = "--serve"  # not for users
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")


def blender_program() -> str:
    """The Blender executable that this runs in; empty under plain Python, even with the bpy module."""
    return str(getattr(getattr(sys.modules.get("bpy"), "app", None), "binary_path", ""))


def serve(run: Callable[[Sequence[str]], int], failed: int) -> int:
    """Run commands until there are no more, or one fails."""
    return next((status for line in sys.stdin if (status := run(json.loads(line))) >= failed), 0)


class Worker:
    def __init__(self) -> None:
        blender, quiet = blender_program(), subprocess.DEVNULL
        program = [blender, "--command", "bonesetter"] if blender else [sys.executable, "-m", "bonesetter"]
        self.process = subprocess.Popen(
            [*program, SERVE], 0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=os.environ | _ONE_THREAD
        )

    def send(self, words: list[str]) -> None:
        assert self.process.stdin is not None
        with suppress(OSError):  # it has died, which the caller sees from its status
            self.process.stdin.write(json.dumps(words).encode() + b"\n")

    def stop(self, at_once: bool = False) -> None:
        if at_once:
            self.process.terminate()
        self.process.communicate()
