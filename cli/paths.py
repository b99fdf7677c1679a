"""Which files a command reads, and where each one's result goes."""

from __future__ import annotations

import os
import secrets
import stat
from argparse import Namespace
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ..errors import BonesetterError
from ..formats.files import check_links, file_identity
from ..formats.gltf import GLTF
from ..formats.gltf.container import Spared, sidecars
from ..formats.reports.plots import PLOTS
from ..formats.smpl.easymocap import is_frame

Suffixes = tuple[str, ...]
TAKES = (".bvh", ".blend", ".fbx", *GLTF)
FORMATS = ["bvh", "fbx", "glb", "gltf", "blend"]  # what any take can be converted to


def input_files(inputs: list[Path], suffixes: Suffixes, output: Path | None = None) -> dict[Path, Path]:
    """Return each input file, with the path that its result has below an output folder.

    Folders are searched through, except for hidden parts and for the `output` folder.
    """
    files: dict[Path, Path] = {}
    for given in inputs:
        if not os.path.isdir(given):  # noqa: PTH112, as Path raises for some names that a batch has to go on past
            files[given] = Path(given.name)
            continue
        outputs = output if output is not None and is_inside(output, given) else None
        found = {
            file: file.relative_to(given)
            for file in sorted(given.rglob("*"))
            if file.suffix.lower() in suffixes
            and (file.is_file() or not file_identity(file))  # a broken link is an error of its own
            and not any(part.startswith(".") for part in file.relative_to(given).parts)
            and (file.suffix.lower() != ".json" or is_frame(file))
            and not (outputs and is_inside(file, outputs))
        }
        if not found:
            raise BonesetterError(f"{given}: the folder holds no {', '.join(suffixes)} files.")
        files |= found
    return _one_for_each_take(files)


def _one_for_each_take(files: dict[Path, Path]) -> dict[Path, Path]:
    """Return the files with only one of each folder's EasyMocap frames. Its result is named after that folder."""
    kept, folders = {}, set()
    for file, below in files.items():
        if not is_frame(file):
            kept[file] = below
        elif file.parent not in folders:
            folders.add(file.parent)
            kept[file] = below.parent.parent / f"{_real(file).parent.name}.json"
    return kept


def destinations(
    inputs: list[Path], output: str, formats: tuple[Suffixes, Suffixes], ending: str = ""
) -> dict[Path, Path]:
    """Return each input file with its output file.

    `formats` holds the endings that are looked for in folders, and those that can be written. In an output folder,
    a file keeps its ending unless another is given.
    """
    folder, (sought, suffixes) = Path(output), formats
    check_links(folder)
    files = input_files(inputs, sought, folder)
    is_one_take = len(files) == 1 and is_frame(next(iter(files)))
    several = (len(inputs) > 1 or inputs[0].is_dir()) and not is_one_take
    if (
        folder.is_dir()
        or output.endswith(("/", os.sep))
        or not folder.suffix
        or (several and folder.suffix.lower() not in suffixes)
    ):
        return {file: folder / below.with_suffix(ending or below.suffix) for file, below in files.items()}
    if several:
        raise BonesetterError(f"{output}: several inputs need a folder for their output, not a file.")
    return dict.fromkeys(files, folder)


def plot_path(target: Path, options: Namespace) -> Path | None:
    """Return where --plot goes, if it is given. A bare ending, such as png, puts the picture beside the output."""
    if (plot := getattr(options, "plot", None)) is None:
        return None
    return target.with_suffix(f".{plot}") if f".{plot}" in PLOTS else Path(plot)


def outputs_of(target: Path | None, options: Namespace) -> list[Path]:
    """Return the files that are written for one input, apart from a glTF's side files, which take free names."""
    return [] if target is None else [target, *filter(None, [plot_path(target, options)])]


def guard(outputs: list[tuple[str, Path]], inputs: list[Path], overwrite: bool) -> Spared:
    """Refuse outputs, each given with what it is, that would replace each other or an input.

    Returns the side files of glTF inputs that no output's may replace.
    """
    own = {file_identity(file): file for file in inputs if file.suffix.lower() in GLTF}.values()
    beside = Counter(key for file in own for key in set(map(file_identity, sidecars(file))))
    sources = {*map(file_identity, inputs), *beside} - {None}
    taken: dict[object, str] = {}
    for what, output in outputs:
        if file_identity(output) in sources and not overwrite:
            raise BonesetterError(f"{output}: this would overwrite an input; add --overwrite-input to allow that.")
        if taken.setdefault(place := os.path.normcase(_real(output)), what) != what:
            raise BonesetterError(f"{taken[place]} and {what} would both be written to {output}.")
    return {key: users > 1 for key, users in beside.items() if users > 1 or not overwrite}


def check_writable(path: Path) -> None:
    """Raise an error if a file that is written after the outputs could not be, and leave nothing behind."""
    check_links(path)
    real = _real(path)
    try:
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(real.stat().st_mode):
                raise BonesetterError(f"{path}: cannot write it (it is a folder).")
        # Only a trial tells: permission bits know nothing of access lists or of a server's rules.
        trial = next(filter(file_identity, real.parents), real.parent) / f".bonesetter-{secrets.token_hex(4)}"
        trial.mkdir()
        trial.rmdir()
    except OSError as error:
        raise BonesetterError(f"{path}: cannot write it ({error.strerror}).") from error


def is_inside(path: Path, folder: Path) -> bool:
    """Return whether a path lies somewhere below a folder, whatever the links or the letter case."""
    return (key := file_identity(folder)) is not None and key in map(file_identity, _real(path).parents)


def _real(path: Path) -> Path:
    """Return the path with its links followed. Unlike `resolve`, this does not raise for a loop of links."""
    return Path(os.path.realpath(path))
