"""Tracked points over time."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import BonesetterError
from ..motion.arrays import Array, norm
from ..motion.input_limits import check_size, without_nonsense

LEAST_SCORE = 0.3
_SIDED = ("eye_inner", "eye", "eye_outer")
_PAIRED = ("shoulder", "elbow", "wrist", "pinky", "index", "thumb", "hip", "knee", "ankle", "heel", "foot_index")
MEDIAPIPE = (
    "nose",
    *(f"{side}_{part}" for side in ("left", "right") for part in _SIDED),
    *("left_ear", "right_ear", "mouth_left", "mouth_right"),
    *(f"{side}_{part}" for part in _PAIRED for side in ("left", "right")),
)
FLY_LEG = ("Coxa", "Femur", "Tibia", "Tarsus", "Claw")
_DEEPFLY3D = tuple(
    name
    for side in "RL"
    for name in (
        *(f"{side}{leg}_{part}" for leg in "FMH" for part in FLY_LEG),
        *(f"{side}_{p}" for p in ("Antenna", "Stripe1", "Stripe2", "Stripe3")),
    )
)
SMPL = (
    *("pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee", "spine2", "left_ankle", "right_ankle"),
    *("spine3", "left_foot", "right_foot", "neck", "left_collar", "right_collar", "head"),
    *(f"{side}_{part}" for part in ("shoulder", "elbow", "wrist", "hand") for side in ("left", "right")),
)
_SMPL_PARAMETERS = ("poses", "pose", "body_pose", "pose_body", "global_orient", "smpl_poses", "betas")
_LAYOUTS = {33: MEDIAPIPE, 543: MEDIAPIPE, 553: MEDIAPIPE, 38: _DEEPFLY3D}  # by the number of points


@lru_cache(4096)
def plain(name: str) -> str:
    """Return a name in lower case and without punctuation, so that its spellings compare equal."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True, eq=False)
class Recording:
    """Named points over time. Build one with `Recording.of` or `Recording.from_arrays`."""

    names: tuple[str, ...]
    points: Array  # (frames, points, 3), NaN in gaps
    confidence: Array  # (frames, points), from 0 (a gap) to 1
    rate: float | None = None  # frames a second, if known
    unit: str = ""  # of length, if known: one of `METRES_PER_UNIT`
    first_frame: int = 1  # the number that the file gives the first row
    start: float | None = None  # the first row's time in seconds, if the file tells it
    up: str = ""  # such as +Y, if the file tells it
    unsure: Array | None = None  # (frames, points, 4): x, y, z and score of the gaps that only scored low; else NaN

    @classmethod
    def of(
        cls, names: Sequence[str], points: Array, scores: Array | None = None, rate: float | None = None, unit: str = ""
    ) -> Recording:
        """Return a checked recording. NaN, a point at exactly zero, and a score under `LEAST_SCORE` become gaps."""
        if points.ndim != 3 or points.shape[1:] != (len(names), 3) or not points.size or points.dtype.kind not in "fiu":
            raise BonesetterError(f"Keypoints must be numbers shaped (frames, points, 3), not {points.shape}.")
        check_size(*points.shape[:2])
        if len(set(names)) < len(names):
            raise BonesetterError(f"Two keypoints are named {next(n for n in names if list(names).count(n) > 1)!r}.")
        points = without_nonsense(points.astype(float))
        confidence = np.ones(points.shape[:2]) if scores is None else np.clip(np.nan_to_num(scores, nan=1.0), 0, 1)
        given = np.isfinite(points).all(-1) & points.any(-1)
        seen = given & (confidence >= LEAST_SCORE)
        low = (given & ~seen)[..., None]
        unsure = np.where(low, np.dstack([points, confidence]), np.nan) if low.any() else None
        points = np.where(seen[..., None], points, np.nan)
        return cls(tuple(names), points, confidence * seen, rate, unit, unsure=unsure)

    @classmethod
    def from_arrays(cls, data: Any, rate: float | None = None) -> Recording:
        """Return the recording in an array (frames, points, 3), or in a dictionary of arrays.

        The dictionaries of SeqIKPy, Anipose, DeepFly3D and df3dPP are understood.
        """
        if isinstance(data, Mapping) and (key := stack_key(data)):
            recording = cls.from_arrays(np.asarray(data[key]), rate)
            names = [str(name) for name in np.ravel(data["names"])] if "names" in data else recording.names
            return cls.of(names, np.asarray(data[key]), rate=rate)
        if not isinstance(data, Mapping):
            count = np.shape(data)[1] if np.ndim(data) == 3 else 0
            check_size(1, count)
            known = SMPL[:count] if count in (22, 24) and _has_smpl_limbs(np.asarray(data)) else _LAYOUTS.get(count, ())
            return cls.of(
                [*known, *(f"point_{index}" for index in range(len(known), count))], np.asarray(data), rate=rate
            )
        if found := [key for key in _SMPL_PARAMETERS if key in data and np.ndim(data[key]) < 3]:
            raise BonesetterError(
                f"These are SMPL's parameters ({', '.join(found)}), not points: run SMPL, and save its joints."
            )
        tracks = named_tracks(data)
        frames = max((len(track) for track in tracks.values()), default=0)
        if not tracks or any(len(track) not in (1, frames) or track.shape[1:] != (3,) for track in tracks.values()):
            raise BonesetterError(
                "The dictionary must hold arrays of 3D points that all have the same number of frames."
            )
        points = np.stack([np.broadcast_to(track, (frames, 3)) for track in tracks.values()], 1)
        scores = np.column_stack([data.get(f"{name}_score", np.ones(frames)) for name in tracks])
        return cls.of(list(tracks), points, scores, rate)

    def __len__(self) -> int:
        return len(self.points)

    def only(self, columns: Sequence[int]) -> Recording:
        """Return the recording with only these points."""
        chosen = list(columns)
        return replace(
            self,
            names=tuple(self.names[column] for column in chosen),
            points=self.points[:, chosen],
            confidence=self.confidence[:, chosen],
            unsure=None if self.unsure is None else self.unsure[:, chosen],
        )


def stack_key(data: Mapping[Any, Any]) -> str:
    """Return the key of an array that holds all of the points, or empty text if there is none."""
    keys = [key for key in ("points3d", "points") if key in data]
    return next(iter(keys), "joints" if np.ndim(data.get("joints", ())) == 3 else "")


def named_tracks(data: Mapping[Any, Any]) -> dict[str, Array]:
    """Return each point of a dictionary as (frames, 3). It is a view, unless x, y and z are kept apart."""
    return {name: track for key, value in data.items() for name, track in _tracks(str(key), value, data).items()}


def _has_smpl_limbs(points: Array) -> bool:
    """Return whether the limbs keep their lengths in SMPL's joint order, as other arrays of that shape do not."""
    if points.shape[2] != 3 or points.dtype.kind not in "fiu":
        return False
    points = without_nonsense(points[:: len(points) // 200 + 1].astype(float))
    lower = np.array([[4, 7, 18, 20], [5, 8, 19, 21]])
    lengths = norm(points[:, lower] - points[:, lower - [3, 3, 2, 2]]).reshape(-1, 4)
    if not len(lengths := lengths[np.isfinite(lengths).all(1)]):
        return False
    low, high = np.quantile(lengths, [0.2, 0.8], 0)
    return bool((high < 1.25 * low).all() and high.max() < 3 * low.min())


def _tracks(key: str, value: Any, data: Mapping[Any, Any]) -> dict[str, Array]:
    """Return one entry of a dictionary as named tracks (frames, 3)."""
    prefix = key.partition("_")[0]
    if isinstance(value, Mapping):
        parts = {part: entry.get("raw_pos_aligned") for part, entry in value.items() if isinstance(entry, Mapping)}
        return {f"{prefix}_{part}": np.asarray(track) for part, track in parts.items() if track is not None}
    array = np.asarray(value)
    if (
        array.ndim == 1
        and key.endswith("_x")
        and all(np.shape(data.get(key[:-1] + axis, ())) == array.shape for axis in "yz")
    ):
        return {key[:-2]: np.column_stack([data[key[:-1] + axis] for axis in "xyz"])}
    if array.ndim != 3:
        return {key: array} if array.ndim == 2 and array.shape[1] == 3 else {}
    names = [key] if array.shape[1] == 1 else [f"{key}_{index}" for index in range(array.shape[1])]
    if key.endswith("_leg"):
        names = [f"{prefix}_{part}" for part in FLY_LEG]
    elif key.endswith("_head"):
        names = [f"{prefix}_Antenna_base", f"{prefix}_Antenna_edge"]
    elif key == "Thorax" and len(names) > 1:
        names = ["R_wing", *names[1:-1], "L_wing"]
    return dict(zip(names, np.swapaxes(array, 0, 1)))
