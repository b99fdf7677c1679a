"""From one format to another, with a warning for what does not arrive."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..formats.bvh import Bvh
from ..formats.fbx.file import Fbx
from ..formats.gltf.container import Spared
from ..formats.gltf.file import Gltf
from ..formats.nodes.performance import Performance, performances
from ..formats.nodes.tree import Clip, NodeFile
from . import interrupts
from .blender import silenced

_LATEST_START = 100_000  # frames; Blender's stop at about a million, and lose their fractions well before


def load_bvh(file: Bvh, name: str) -> None:
    with _scratch() as folder:
        from ..scene.files import loading as files

        file.write(copy := folder / name)
        files.open_file(copy)


def load_nodes(file: NodeFile, cast: list[Performance]) -> list[str]:
    """Import a file as it now stands, and return any warnings. It is not fit for use afterwards."""
    warnings = []
    starts: dict[Clip, tuple[float, float]] = {}
    for each in cast:
        start = each.clock.frames[0], each.clock.times[0] / file.timebase.ticks
        starts[each.clip] = min(start, starts.get(each.clip, start))
    for clip, (frame, seconds) in starts.items():
        if frame > _LATEST_START:
            file.shift(clip, -seconds)
            clock = f"{seconds // 3600:.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:06.3f}"
            warnings.append(f"{clip.name} started at {clock}, which is too late for Blender, and now starts at 0.")
    with _scratch() as folder:
        from ..scene.files import loading as files

        files.open_file(file.write_copy(folder), max(each.clock.rate for each in cast))
    return warnings


def save_loaded(target: Path, had: Counter[str], frames: int, spared: Spared, takes: Collection[str] = ()) -> list[str]:
    """Write what Blender has loaded, as .blend, FBX or glTF, and return any warnings.

    The input `had` these contents, these `takes` if it was an FBX, and this many `frames` in its longest.
    """
    with _scratch() as folder:
        from ..scene.files import exporting
        from ..scene.files import loading as files

        if target.suffix.lower() == ".blend":
            interrupts.hold()
            files.save_blend(target)
            return dropped(target, had, exporting.contents() + Counter(take=had["take"]))
        file: Fbx | Gltf
        if target.suffix.lower() == ".fbx":
            file, warnings = exporting.to_fbx(folder)
        else:
            file, warnings = exporting.to_gltf(folder, list(takes)), []
    write(file, target, spared)
    if (kept := max((len(each.clock.times) for each in performances(file)), default=0)) < frames:
        warnings.append(f"The longest take has {frames} frames, of which Blender's exporter wrote {kept}.")
    return warnings + dropped(target, had, file.contents())


def write(file: Fbx | Gltf, target: Path, spared: Spared) -> None:
    interrupts.hold()
    if isinstance(file, Gltf):
        file.write(target, spared)
    else:
        file.write(target)


def dropped(target: Path, had: Counter[str], has: Counter[str]) -> list[str]:
    lost = [
        thing if thing.startswith("the ") else f"{number} {thing}" + _plural(thing) * (number > 1)
        for thing, number in (had - has).items()
    ]
    return [f"The conversion to {target.suffix.lower()} drops {', '.join(lost)}."] if lost else []


def _plural(noun: str) -> str:
    return "es" if noun.endswith("sh") else "s"


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="bonesetter-", ignore_cleanup_errors=True) as folder, silenced():
        yield Path(folder)
