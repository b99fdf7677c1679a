"""From one format to another, with a warning for what does not arrive."""

from __future__ import annotations

import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..common.wording import count
from ..formats.fbx.baking import baked
from ..formats.fbx.file import Fbx
from ..formats.gltf.file import Gltf
from ..formats.nodes.comparison import moved_joints
from ..formats.nodes.performance import Performance, performances
from ..formats.nodes.tree import Clip, NodeFile
from ..motion.input_limits import LATEST_START
from ..motion.take import Y_UP_TO_Z_UP, Take
from . import interrupts
from .blender import silenced
from .reducing import Reduction


def load_takes(takes: dict[str, Take]) -> None:
    """Make these takes, by name, all that Blender has loaded. They are in metres, with Y up."""
    with silenced():
        from ..scene.armature.building import build_armature, fit_scene
        from ..scene.files import loading

        loading.clear()
        for name, take in takes.items():
            build_armature(take.transformed(Y_UP_TO_Z_UP, 1.0), name)
        fit_scene(take.rate, np.sort(np.concatenate([take.frames for take in takes.values()])))


def load_nodes(file: NodeFile) -> list[str]:
    """Import an FBX or glTF as it now stands, and return any warnings. The file is not fit for use afterwards."""
    file = baked(file) if isinstance(file, Fbx) else file
    cast, warnings = performances(file), []
    starts: dict[Clip, tuple[float, float]] = {}
    for each in cast:
        start = each.clock.frames[0], each.clock.times[0] / file.timebase.ticks
        starts[each.clip] = min(start, starts.get(each.clip, start))
    for clip, (frame, seconds) in starts.items():
        if frame > LATEST_START:
            file.shift(clip, -seconds)
            clock = f"{seconds // 3600:.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:06.3f}"
            warnings.append(f"{clip.name} started at {clock}, which is too late for Blender, and now starts at 0.")
    with _scratch() as folder:
        from ..scene.files import loading

        loading.open_file(file.write_copy(folder), max(each.clock.rate for each in cast))
    return warnings


def save_loaded(
    target: Path,
    had: Counter[str],
    frames: int,
    options: Namespace,
    reduction: Reduction,
    cast: Sequence[Performance] = (),
) -> list[str]:
    """Write what Blender has loaded, as .blend, FBX or glTF, and return warnings for what did not arrive.

    The input `had` these contents, and this many `frames` in its longest take. `cast` is its takes, if it was an FBX.
    """
    if target.suffix.lower() == ".blend":
        reduction.of_loaded()
    with _scratch() as folder:
        from ..scene.files import exporting, loading

        if target.suffix.lower() == ".blend":
            interrupts.hold()
            loading.save_blend(target)
            return dropped(target, had, exporting.contents() + Counter(take=had["take"]))
        file: Fbx | Gltf
        if target.suffix.lower() == ".fbx":
            file, warnings = exporting.to_fbx(folder)
        else:
            takes = [clip.name for clip in cast[0].file.clips] if cast else []
            file, warnings = exporting.to_gltf(folder, takes), []
    if (kept := max((len(each.clock.times) for each in performances(file)), default=0)) < frames:
        warnings.append(f"The longest take has {frames} frames, of which Blender's exporter wrote {kept}.")
    warnings += moved_joints(list(cast), file) + dropped(target, had, file.contents())
    write(file, target, options, reduction)
    return warnings


def write(file: Fbx | Gltf, target: Path, options: Namespace, reduction: Reduction) -> None:
    """Write a file, with fewer keys if the options ask for that."""
    file = reduction.of_file(file)  # type: ignore[type-var]
    interrupts.hold()
    if isinstance(file, Gltf):
        file.write(target, options.spared)
    else:
        file.write(target)


def dropped(target: Path, had: Counter[str], has: Counter[str]) -> list[str]:
    """Return a warning that lists what the input had and the output has not, or none."""
    lost = [thing if thing.startswith("the ") else count(number, thing) for thing, number in (had - has).items()]
    return [f"The conversion to {target.suffix.lower()} drops {', '.join(lost)}."] if lost else []


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="bonesetter-", ignore_cleanup_errors=True) as folder, silenced():
        yield Path(folder)
