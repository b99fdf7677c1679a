"""`--reduce`, which works on the keys of the output, whatever the input was."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from pathlib import Path

from ..clips.reduction.reducer import TOLERANCES
from ..common.progress import finish
from ..errors import BonesetterError
from ..formats.nodes.performance import performances
from ..formats.nodes.reducing import key_count, reduced
from ..formats.nodes.rewriting import File
from .blender import silenced
from .numbers import number_between

Names = tuple[str, str]  # of an armature and an action
_KEYED_ON_EVERY_FRAME = (".bvh", ".npz")


def add_reduce_flag(command: ArgumentParser) -> None:
    summary = "last, keep the fewest keys that hold every joint within this share of the body's size, such as 0.005"
    command.add_argument("--reduce", type=number_between(*TOLERANCES), metavar="SHARE", help=summary)


def check_reducible(target: Path | None, options: Namespace) -> None:
    if getattr(options, "reduce", None) and target is not None and target.suffix.lower() in _KEYED_ON_EVERY_FRAME:
        raise BonesetterError(f"A {target.suffix} holds every frame, so --reduce needs an .fbx, glTF or .blend output.")


class Reduction:
    """The reduction of one output's keys, which does nothing unless the options ask for it."""

    def __init__(self, options: Namespace, warnings: list[str]) -> None:
        self.only: list[Names] | None = None  # the takes that were written, where the file has others
        self.before = self.after = 0  # keys
        self._tolerance, self._warnings = getattr(options, "reduce", None), warnings

    def add(self, take: Names, total: int) -> None:
        """Count one more of a file's `total` takes as written."""
        written = [*(self.only or []), take]
        self.only = written if len(written) < total else None

    def of_file(self, file: File) -> File:
        """Return an FBX or glTF with fewer keys."""
        if not self._tolerance:
            return file
        file = file.reread()
        self.before = key_count(file)
        names = [(each.character.name, each.clip.name) for each in performances(file)]
        file = reduced(file, self._tolerance, self._written(names))
        self.after = key_count(file)
        return file

    def of_loaded(self) -> None:
        """Reduce the keys that Blender has loaded."""
        if not self._tolerance:
            return
        from ..scene.clips.reducing import reducing_steps
        from ..scene.files.choosing import choose_action, choose_takes

        takes = {(take[0].name, take[1].name if take[1] else ""): take for take in choose_takes(None, None, False)}
        written = self._written(takes)
        for owner, action in (take for names, take in takes.items() if names in written):
            with silenced():
                put_back = choose_action(owner, action)
                keys = finish(reducing_steps(owner, self._tolerance, revertible=False))
                put_back()
            self.before, self.after = self.before + keys.before, self.after + keys.after

    def summary(self) -> str:
        """Return a phrase with the counts of keys, or empty text if there was no reduction."""
        return f"kept {self.after:,} of {self.before:,} keys" if self.before else ""

    def _written(self, present: Collection[Names]) -> set[Names]:
        """Return those of the output's takes that were written, whatever a conversion has made of their names."""
        if self.only is None or len(present) == 1:
            return set(present)
        written = set()
        for armature, action in self.only:
            alike = [names for names in present if names[1] == action] or [
                names for names in present if _bare(names[1]) in (_bare(action), f"{_bare(action)}_{names[0]}")
            ]
            written.update([names for names in alike if names[0] == armature] or alike)
            if not alike:
                self._warnings.append(f"{action or armature} has another name in the output, so it is not reduced.")
        return written


def _bare(action: str) -> str:
    """Return a take's name without the object and the layer that FBX's importer and exporter put around it."""
    return re.sub(r"\|Base ?Layer$", "", action).rpartition("|")[2]
