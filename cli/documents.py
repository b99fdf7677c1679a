"""A file opened for repair: BVH to BVH directly, and everything else through Blender."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import BonesetterError
from ..formats.bvh import Bvh
from ..motion import Take
from ..motion.take import Patch
from ..repair import Fault
from ..repair.one_fault import Options
from ..wording import count
from .paths import TAKES


def needs_blender(source: Path, target: Path | None) -> bool:
    return any(path.suffix.lower() in TAKES[1:] for path in (source, target or source))


@dataclass(frozen=True, eq=False)
class OpenTake:
    """One of a file's takes. It can be patched only until the next is asked for."""

    take: Take
    options: Options  # with what the file itself says about repairs
    apply: Callable[[list[Patch]], object]
    armature: str = ""  # both are empty where the file has one take
    action: str = ""


class BvhDocument:
    def __init__(self, source: Path, options: Namespace) -> None:
        self.file, self.rate = Bvh.read(source), options.rate
        self.warnings = self.file.motion.warnings

    def takes(self, faults: list[Fault] | None, target: Path | None) -> Iterator[OpenTake]:
        take = self.file.take()
        yield OpenTake(
            replace(take, rate=self.rate or take.rate), Options(), lambda patches: list(map(self.file.apply, patches))
        )

    def save(self, target: Path) -> None:
        self.file.write(target)


class BlenderDocument:
    def __init__(self, source: Path, options: Namespace) -> None:
        require_blender(source)
        self.options = options
        with silenced():
            from ..scene import files

            self.warnings = files.open_file(source)

    def takes(self, faults: list[Fault] | None, target: Path | None) -> Iterator[OpenTake]:
        """Every action of every armature, unless some are named or only one can be meant."""
        from ..scene import actions, files, repairing
        from ..scene.armature import baking

        options, single = self.options, target is not None and target.suffix.lower() == ".bvh"
        unnamed = faults is not None and not any(fault.armature for fault in faults)
        chosen = files.choose_takes(options.armature, options.action, single or (unnamed and bool(faults)))
        if single and not options.action and (others := len(actions.actions_of(chosen[0][0])) - 1) > 0:
            self.warnings.append(
                f"A BVH holds one take, so {count(others, 'other action')} of the armature went unsearched."
            )
        for self.armature, action in chosen:
            names = (self.armature.name, action.name if action else "") if len(chosen) > 1 else ("", "")
            own = [f for f in faults or [] if len(chosen) == 1 or (f.armature, f.action) == names]
            with silenced():
                put_back = files.choose_action(self.armature, action)
                if getattr(options, "bake", False):
                    baking.bake(self.armature)
                rig = repairing.rig_for(self.armature, own, options.rate)
            self.warnings += [f"{names[1]}: " * bool(names[1]) + warning for warning in actions.unplayed(self.armature)]
            yield OpenTake(rig.take, repairing.options_for(rig, "AUTO", "AUTO"), partial(self._write, rig), *names)
            if not single:
                put_back()

    def _write(self, rig: Any, patches: list[Patch]) -> None:
        from ..scene import repairing
        from ..scene.armature import writing

        with silenced():
            writing.write_patches(rig, patches)
        self.warnings += repairing.cautions(rig.armature) if patches else []

    def save(self, target: Path) -> None:
        from ..scene import files

        with silenced():
            files.save_file(target, self.armature)


def require_blender(path: Path) -> None:
    if "bpy" not in sys.modules and importlib.util.find_spec("bpy") is None:
        raise BonesetterError(f"{path}: this needs Blender; run 'blender --command bonesetter', or 'pip install bpy'.")


@contextmanager
def silenced() -> Iterator[None]:
    """Blender's importers chatter on both streams, from C and from Python. Their errors still come as exceptions."""

    def flush() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        (ctypes.CDLL("ucrtbase") if os.name == "nt" else ctypes.CDLL(None)).fflush(None)

    flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    with Path(os.devnull).open("wb") as nowhere:
        for stream in saved:
            os.dup2(nowhere.fileno(), stream)
    try:
        yield
    finally:
        flush()
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)
