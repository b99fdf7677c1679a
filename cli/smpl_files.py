"""Files of SMPL parameters or joint positions on the command line: which inputs they are, and how they are saved."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from ..analysis.units import METRES_PER_UNIT
from ..common.wording import listing
from ..errors import BonesetterError
from ..formats.bvh.export import from_take
from ..formats.files import check_suffix
from ..formats.smpl import PICKLES, NoMotionError
from ..formats.smpl.body_model import BodyModel
from ..formats.smpl.easymocap import is_frame
from ..formats.smpl.file import SmplFile, is_smpl_container
from ..formats.smpl.tracks import Overrides, Person
from ..formats.text import choose
from ..motion import Take
from ..motion.input_limits import LATEST_START
from ..motion.take import Patch
from ..repair import Fault
from ..repair.one_fault import Options
from . import choosing, conversions, interrupts
from .open_take import OpenTake
from .paths import TAKES
from .reducing import Reduction

_ARRAYS = (".npy", ".npz")


def reads_as_smpl(source: Path, target: Path | None) -> bool:
    """Return whether a file is read as people's takes. Plain arrays are points, unless the output is a skeleton."""
    suffix = source.suffix.lower()
    if suffix in _ARRAYS:
        return (target is not None and target.suffix.lower() in TAKES) or is_smpl_container(source)
    return suffix in PICKLES or is_frame(source)


def without_unrelated_pickles(files: dict[Path, Path | None], options: Namespace) -> dict[Path, Path | None]:
    """Return a batch without the pickles that folders hold for other ends, and with its outputs' endings settled.

    In an output folder, SMPL files become .npz, and with --format every take gets that ending.
    """
    ending = getattr(options, "format", None)
    settled, strays = {}, []
    for source, target in files.items():
        # Retargeting has no use for points, so there a plain array is a take or a stray.
        is_smpl = reads_as_smpl(source, options.onto.with_suffix(".bvh") if "onto" in options else None)
        if is_smpl and source not in options.inputs and not _may_hold_motion(source):
            strays.append(str(source))
        elif target is None or target == Path(options.output):
            settled[source] = target
        elif ending and (is_smpl or source.suffix.lower() in TAKES or _holds_joints(source)):
            settled[source] = target.with_suffix(f".{ending}")
        else:
            settled[source] = target.with_suffix(".npz") if is_smpl else target
    if not settled:  # each will say what it lacks
        return files
    if strays and not options.quiet:
        print(f"Leaving out {listing(strays, 4)}: no SMPL poses or joints that can be read.", file=sys.stderr)
    return settled


class SmplDocument:
    def __init__(self, source: Path, options: Namespace) -> None:
        given = vars(options)
        model = _body_model(given["body_model"]) if given.get("body_model") else None
        told = Overrides(options.rate, METRES_PER_UNIT.get(given.get("unit") or ""), given.get("input_up"), model)
        self.source, self.options, self.file = source, options, SmplFile.read(source, told)
        self.warnings = self.file.warnings
        self.reduction = Reduction(options, self.warnings)
        self._results: dict[Person, Take] = {}

    def takes(self, faults: list[Fault] | None, target: Path | None) -> Iterator[OpenTake]:
        """Yield every person's take, unless one is named or only one can be meant."""
        if target is not None:
            check_suffix(target, (".npz", *(suffix for suffix in TAKES if suffix != ".vrma")))
        tracks = self.file.tracks
        by_name = {track.name: track for track in tracks}
        chosen, named = tracks, self.options.armature
        if named is None and len(tracks) > 1:  # a person is both a character and a take
            named = self.options.action
        if named is not None or choosing.is_single(faults, None):
            chosen = [choose(by_name, named, "armature")]
        elif len(tracks) > 1 and choosing.is_single(None, target):
            chosen = [max(tracks, key=lambda track: len(track.take))]
            others = listing([name for name in by_name if name != chosen[0].name], 4)
            self.warnings.append(
                f"A BVH holds one take, so it has {chosen[0].name} and not {others}: --armature chooses."
            )
        self.warnings += choosing.unmatched(faults, [(name.__eq__, "".__eq__) for name in by_name])
        for track in chosen:
            own, name = (
                choosing.faults_for_take(faults, track.name.__eq__, "".__eq__),
                track.name if len(tracks) > 1 else "",
            )
            apply, store = partial(self._apply, track), partial(self._replace, track)
            yield OpenTake(track.take, Options(), apply, own, name, one_of_many=len(tracks) > 1, replace=store)

    def _replace(self, track: Person, take: Take) -> None:
        """Keep a new take, with whole frame numbers, since a resampled one's lie between the old ones."""
        self._results[track] = replace(take, frames=round(take.frames[0]) + np.arange(len(take), dtype=float))

    def _apply(self, track: Person, patches: Iterable[Patch]) -> None:
        self._results[track] = track.take.patched(patches)

    def save(self, target: Path) -> None:
        suffix = target.suffix.lower()
        if suffix == ".npz":
            interrupts.hold()
            up = getattr(self.options, "up", None)
            self.warnings += self.file.write(target, self._results, up and f"+{up.upper()}")
            return
        names = dict(zip(self.file.tracks, self.file.object_names(self.source)))
        takes = {names[track]: take for track, take in self._results.items()}
        start = min(take.frames[0] for take in takes.values())
        if start != 1 and (suffix == ".bvh" or not 0 <= start <= LATEST_START):
            self.warnings.append(f"The output's first frame is the input's frame {start:.0f}.")
            takes = {name: replace(take, frames=take.frames - start + 1) for name, take in takes.items()}
        if suffix == ".bvh":
            interrupts.hold()
            from_take(*takes.values()).write(target)
        else:
            conversions.load_takes(takes)
            longest = max(map(len, takes.values()))
            self.warnings += conversions.save_loaded(target, Counter(), longest, self.options, self.reduction)


@cache
def _body_model(path: Path) -> BodyModel:
    """Return the model, which is read once for a whole batch."""
    return BodyModel.read(path)


def _may_hold_motion(path: Path) -> bool:
    """Return False for a pickle of something else. A broken file may hold motion, so that it gets its error."""
    try:
        SmplFile.read(path)
    except (BonesetterError, OSError) as error:
        return not isinstance(error.__cause__ or error, NoMotionError)
    return True


def _holds_joints(path: Path) -> bool:
    try:
        return path.suffix.lower() in _ARRAYS and bool(SmplFile.read(path).tracks)
    except (BonesetterError, OSError):
        return False
