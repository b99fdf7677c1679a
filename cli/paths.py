"""Which files a command reads, and where each one's result goes."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import BonesetterError

Suffixes = tuple[str, ...]
TAKES = (".bvh", ".blend", ".fbx", ".glb", ".gltf")


def gather(inputs: list[Path], suffixes: Suffixes, output: Path | None = None) -> dict[Path, Path]:
    """Each file, with its path below an output folder. Folders are searched through, except for hidden parts."""
    files: dict[Path, Path] = {}
    for given in inputs:
        if not given.is_dir():
            files[given] = Path(given.name)
            continue
        inner = output is not None and given.resolve() in output.resolve().parents
        found = {
            file: file.relative_to(given)
            for file in sorted(given.rglob("*"))
            if file.suffix.lower() in suffixes
            and file.is_file()
            and not any(part.startswith(".") for part in file.relative_to(given).parts)
            and not (inner and output is not None and output.resolve() in file.resolve().parents)
        }
        if not found:
            raise BonesetterError(f"{given}: the folder holds no {', '.join(suffixes)} files.")
        files |= found
    return files


def destinations(
    inputs: list[Path], output: str, formats: tuple[Suffixes, Suffixes], overwrite: bool, ending: str = ""
) -> dict[Path, Path]:
    """Each input file with its output file.

    `formats` holds the endings that are looked for in folders, and those that can be written. In an output folder,
    a file keeps its ending unless another is given.
    """
    folder, (sought, suffixes) = Path(output), formats
    files = gather(inputs, sought, folder)
    several = len(inputs) > 1 or inputs[0].is_dir()
    if (
        folder.is_dir()
        or output.endswith(("/", os.sep))
        or not folder.suffix
        or (several and folder.suffix.lower() not in suffixes)
    ):
        targets = {file: folder / below.with_suffix(ending or below.suffix) for file, below in files.items()}
    elif several:
        raise BonesetterError(f"{output}: several inputs need a folder for their output, not a file.")
    else:
        targets = {inputs[0]: folder}
    sources = {file.resolve() for file in files}
    taken: dict[Path, Path] = {}
    for file, target in targets.items():
        same = target.resolve() in sources or (target.exists() and file.exists() and target.samefile(file))
        if same and not overwrite:
            raise BonesetterError(f"{target}: this would overwrite an input; add --overwrite-input to allow that.")
        if taken.setdefault(target, file) != file:
            raise BonesetterError(f"{taken[target]} and {file} would both be written to {target}.")
    return targets
