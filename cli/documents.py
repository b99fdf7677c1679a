"""A file opened for repair: BVH to BVH directly, and everything else through Blender."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import BonesetterError
from ..formats.bvh import Bvh
from ..motion.take import Patch
from ..repair import Fault
from .paths import TAKES


def needs_blender(source: Path, target: Path | None) -> bool:
    return any(path.suffix.lower() in TAKES[1:] for path in (source, target or source))


class BvhDocument:
    def __init__(self, source: Path, options: Namespace, faults: list[Fault]) -> None:
        self.file = Bvh.read(source)
        self.warnings = self.file.motion.warnings
        self.take = self.file.take()
        self.take = replace(self.take, rate=options.rate or self.take.rate)

    def save(self, patches: list[Patch], target: Path) -> None:
        for patch in patches:
            self.file.apply(patch)
        self.file.write(target)


class BlenderDocument:
    def __init__(self, source: Path, options: Namespace, faults: list[Fault]) -> None:
        require_blender(source)
        with silenced():
            from ..scene import baking, files, repairing

            self.warnings = files.open_file(source)
            armature = files.choose_armature(options.armature)
            self.put_action_back = files.choose_action(armature, options.action)
            if getattr(options, "bake", False):
                baking.bake(armature)
            self.rig = repairing.rig_for(armature, faults, options.rate)
        self.take = self.rig.take

    def save(self, patches: list[Patch], target: Path) -> None:
        from ..scene import files, repairing, writing

        with silenced():
            writing.write_patches(self.rig, patches)
            self.warnings += repairing.cautions(self.rig.armature) if patches else []
            if target.suffix.lower() != ".bvh":
                self.put_action_back()
            files.save_file(target, self.rig.armature)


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
