"""A file of SMPL parameters or joint positions: the people in it as takes, and the repaired file as an .npz."""

from __future__ import annotations

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...common.wording import listing
from ...errors import BonesetterError
from ...keypoints.fitting.as_take import axis_named
from ...motion import Take
from ...motion import quaternions as quat
from ...motion.input_limits import MAX_FILE_BYTES
from ..files import check_suffix, read_bytes, replacing
from ..text import naming
from . import SMPL_FILES, NoMotionError
from .containers import ZIP_MAGIC, Arrays, npy_header, read_arrays, readable
from .easymocap import read_frames, take_name
from .layouts import POSE_KEYS, SmplLayout, layout_of
from .parameters import ParameterTrack
from .people import People
from .per_frame import with_frames_stacked
from .positions import JOINT_KEYS, position_tracks
from .tracks import AXES, RATE_KEYS, Group, Overrides, Person, with_motion_turned

_UP_KEY = "up_axis"
_MAX_TRACKS = 1000
_MAX_MISSING = 200_000  # frames, over all of a file's tracks


class SmplFile:
    def __init__(self, arrays: Arrays, told: Overrides, npz: bytes = b"") -> None:
        """`npz` is the file itself, if it is one. What does not change in it is then copied byte for byte."""
        guesses = []
        if (stacked := with_frames_stacked(arrays, _with_parameters(_groups(arrays)))) is not None:
            arrays, npz = stacked, b""
            guesses.append("The file lists single poses. They are taken to be frames, with the people in one order.")
        self.arrays, self._npz = arrays, npz
        self._people = People(arrays)
        self.tracks = _tracks(self._people.arrays, replace(told, up=told.up or _stated_up(arrays)))
        self.warnings = guesses + list(dict.fromkeys(warning for track in self.tracks for warning in track.warnings))
        self._told = told

    @classmethod
    def read(cls, path: Path, told: Overrides | None = None) -> SmplFile:
        """For EasyMocap, `path` is any one frame's .json."""
        check_suffix(path, SMPL_FILES)
        with naming(path):
            data = read_bytes(path, MAX_FILE_BYTES)
            arrays = read_frames(path) if path.suffix.lower() == ".json" else read_arrays(data)
            is_npz = path.suffix.lower() == ".npz" and data.startswith(ZIP_MAGIC)
            return cls(arrays, told or Overrides(), data if is_npz else b"")

    def object_names(self, path: Path) -> list[str]:
        """Return a name for each track's armature, given the path that was read."""
        return [take_name(path)] if len(self.tracks) == 1 else [track.name for track in self.tracks]

    def write(self, path: Path, takes: Mapping[Person, Take], up: str | None = None) -> list[str]:
        """Write an .npz with new takes for some tracks and all else as it was, and return any warnings.

        `up` is the axis that the takes have been stood along. Without it, they are turned back to the file's own axes.
        """
        arrays, warnings = dict(self._people.arrays), []
        turns = up is not None and any(quat.rotate(track.upright, axis_named(up))[1] < 0.9 for track in self.tracks)
        retimes = any(take.rate != track.take.rate for track, take in takes.items())
        if (turns or retimes) and (others := [track.name for track in self.tracks if track not in takes]):
            raise BonesetterError(
                f"An .npz has one {'up axis' if turns else 'rate'} for all its people, and {listing(others, 4)} would"
                " keep the old one: write them all, or write a .bvh, .fbx or .glb."
            )
        if turns or (up and self._told.up):
            arrays[_UP_KEY] = np.array(up)
        for track, take in takes.items():
            warnings += track.write(take if up else with_motion_turned(take, quat.inverse(track.upright)), arrays)
            stated = [key for key in arrays if key.rpartition("/")[2] in RATE_KEYS]
            if take.rate != track.take.rate or (self._told.rate and not stated):
                arrays |= dict.fromkeys(stated or RATE_KEYS[:1], np.array(take.rate))
        arrays = self._people.joined(arrays)
        with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            copied = self._copy_unchanged(archive, arrays) if self._npz else set()
            for key in (key for key in arrays if key not in copied):
                with archive.open(f"{key}.npy", "w", force_zip64=True) as stream:
                    np.lib.format.write_array(stream, arrays[key], allow_pickle=False)
        return warnings

    def _copy_unchanged(self, archive: zipfile.ZipFile, arrays: Arrays) -> set[str]:
        """Copy each member of the input in which no array has changed, and return the keys of those arrays."""
        members = defaultdict(list)  # a pickled member holds many
        for key in self.arrays:
            members[key].append(key)
            if "/" in key:
                members[key.partition("/")[0]].append(key)
        copied = set()
        with readable(), zipfile.ZipFile(io.BytesIO(self._npz)) as source:
            for entry in source.infolist():
                keys = members[entry.filename.removesuffix(".npy")]
                archive.compression = entry.compress_type
                if all(arrays.get(key) is self.arrays[key] for key in keys):
                    archive.writestr(entry.filename, source.read(entry))
                    copied.update(keys)
        return copied


def is_smpl_container(path: Path) -> bool:
    """Return whether an .npy or an .npz holds a pickle or SMPL's keys, and not points, from its headers alone."""
    try:
        with path.open("rb") as stream, readable():
            if not zipfile.is_zipfile(stream) or path.suffix.lower() == ".npy":
                stream.seek(0)
                return npy_header(stream)[2].kind == "O"
            with zipfile.ZipFile(stream) as archive:
                shapes = {}
                for name in (name for name in archive.namelist() if name.endswith(".npy")):
                    with archive.open(name) as member:
                        shapes[name.removesuffix(".npy").rpartition("/")[2]] = npy_header(member)
    except (BonesetterError, OSError):
        return False
    dimensions = {key: len(header[0]) for key, header in shapes.items()}
    if any(dimensions.get(key) == 3 for key in ("points", "points3d", "joints")):
        return False
    # One array named `poses` with three dimensions may well be points.
    has_poses = any(dimensions[key] != 3 or len(shapes) > 1 for key in POSE_KEYS & shapes.keys())
    has_pickle = any(header[2].kind == "O" for header in shapes.values())
    return has_poses or has_pickle or any(dimensions.get(key) == 4 for key in JOINT_KEYS)


def _stated_up(arrays: Arrays) -> str | None:
    """Return the axis that the file records as up, if it does."""
    array = arrays.get(_UP_KEY)
    return str(array) if array is not None and array.ndim == 0 and str(array) in AXES else None


def _groups(arrays: Arrays) -> list[Group]:
    by_prefix: dict[str, Arrays] = defaultdict(dict)
    for key, array in arrays.items():
        own = key.rpartition("/")[2]
        by_prefix[key.removesuffix(own)][own] = array
    return [Group(prefix, own, arrays) for prefix, own in by_prefix.items()]


def _with_parameters(groups: list[Group]) -> dict[Group, SmplLayout]:
    """Return the groups that hold a person's SMPL parameters, each with its layout."""
    layouts = {group: layout for group in groups if (layout := layout_of(group))}
    return {group: layouts[group] for group in _in_the_world(_shallowest(list(layouts)))}


def _tracks(arrays: Arrays, told: Overrides) -> list[Person]:
    tracks: list[Person] = []
    missing = 0
    for track in _each_track(_groups(arrays), told):
        tracks.append(track)
        missing += int(np.isnan(track.take.local.positions[:, 0, 0]).sum())
        if len(tracks) > _MAX_TRACKS or missing > _MAX_MISSING:
            raise BonesetterError(
                f"It is over the limit of {_MAX_TRACKS:,} people, or of {_MAX_MISSING:,} missing frames."
            )
    if not tracks:
        found = listing([f"{key[:40]} {array.shape}".strip() for key, array in arrays.items()], 4) if arrays else ""
        raise NoMotionError(f"It has no SMPL poses, and no 17, 22 or 24 joints. It holds {found or 'no arrays'}.")
    return tracks


def _each_track(groups: list[Group], told: Overrides) -> Iterator[Person]:
    """Yield the people whose parameters lie nearest the top of the file, or else those whose joints do."""
    if layouts := _with_parameters(groups):
        for name, group in _named(list(layouts)):
            yield ParameterTrack(name, group, layouts[group], told)
    else:
        for name, group in _named(_shallowest([group for group in groups if group.first(*JOINT_KEYS)])):
            yield from position_tracks(name, group, told)


def _shallowest(groups: list[Group]) -> list[Group]:
    """Return the groups nearest the top. Deeper ones are a network's working values."""
    depth = min((group.prefix.count("/") for group in groups), default=0)
    return [group for group in groups if group.prefix.count("/") == depth]


def _in_the_world(groups: list[Group]) -> list[Group]:
    """Return the groups without GVHMR's second copy of a person, in the camera's axes."""
    copies = {group.prefix.replace("_global", "_incam") for group in groups if "_global" in group.prefix}
    return [group for group in groups if group.prefix not in copies]


def _named(groups: list[Group]) -> list[tuple[str, Group]]:
    """Return each group with a name for its person, such as Person_0 for a tracker's track 0."""
    names = [group.prefix.rstrip("/") for group in groups]
    if len({name.partition("/")[2] for name in names}) == 1:  # as in "0/smpl_params_global"
        names = [name.partition("/")[0] for name in names]
    if len(names) == 1 and not names[0].isdigit():
        names = ["Person"]
    return [(f"Person_{name}" if name.isdigit() else name, group) for name, group in zip(names, groups)]
