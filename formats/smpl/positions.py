"""Joint positions as takes: SMPL's 22 or 24 as MDM writes them, or Human3.6M's 17."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...analysis.units import guess_unit
from ...errors import BonesetterError
from ...motion import Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm, unit
from ...motion.input_limits import check_size
from .containers import Arrays
from .from_joints import pose_from_joints
from .skeletons import BODY, HUMAN_36M, SMPL, adult
from .tracks import Group, Overrides, float_type, floats, upright_turn, with_motion_turned

JOINT_KEYS = ("motion", "reconstruction", "joints", "joints3d", "points", "points3d")
_NAMES = {len(names): names for names in (BODY, SMPL, HUMAN_36M)}
_TEXT_TO_MOTION_RATE, _VIDEO_RATE = 20.0, 30.0
_UNCHANGED = 1e-7  # metres


def position_tracks(name: str, group: Group, told: Overrides) -> Iterator[PositionTrack]:
    """Yield a track for each sample in a group's array of joints, or none if it has no such array."""
    key = group.first(*JOINT_KEYS)
    if key is None or (samples := _samples(key, group.arrays[key])) is None:
        return
    check_size(samples.shape[0] * samples.shape[1], samples.shape[2])
    lengths = floats(group.arrays["lengths"]).ravel() if group.first("lengths") else np.empty(0)
    if len(lengths) != len(samples) or not (lengths >= 1).all():
        lengths = np.full(len(samples), samples.shape[1])
    for index, length in enumerate(lengths):
        yield PositionTrack(name if len(samples) == 1 else f"Sample_{index}", group, key, index, int(length), told)


class PositionTrack:
    """A `Person` of the first `length` frames of one sample."""

    def __init__(self, name: str, group: Group, key: str, sample: int, length: int, told: Overrides) -> None:
        self.name, self._group, self._key, self._sample = name, group, key, sample
        self.warnings: list[str] = []
        points = floats(_samples(key, group.arrays[key])[sample, :length])  # type: ignore[index]
        points[~points.any((1, 2))] = np.nan  # a frame of zeros is one in which nobody was seen
        names = _NAMES[points.shape[1]]
        _check_skeleton(names, points)
        is_generated = key == "motion"
        rate = group.rate(told, _TEXT_TO_MOTION_RATE if names == BODY else _VIDEO_RATE, self.warnings)
        trunks = unit(points[:, names.index("neck")] - points[:, 0])
        usual = "+Z" if names == HUMAN_36M else "+Y"
        self.upright = upright_turn(trunks, usual, is_generated, told, self.warnings)

        def as_take(metres: float) -> Take:
            up = quat.unrotate(self.upright, np.array([0.0, 1, 0]))
            return Take(*pose_from_joints(names, points * metres, rate, up), 1.0 + np.arange(len(points)), rate)

        self._metres = told.metres or 1.0
        self._as_stored = as_take(self._metres)
        if not told.metres and (guess := guess_unit(self._as_stored)).metres != 1:
            self.warnings.append(guess.sentence)
            self._metres, self._as_stored = guess.metres, as_take(guess.metres)
        self.take = with_motion_turned(self._as_stored, self.upright)

    def write(self, take: Take, arrays: Arrays) -> list[str]:
        old, key = self._as_stored, self._group.prefix + self._key
        if take.skeleton.names != old.skeleton.names or len(take) != len(old) or take.rate != old.rate:
            raise BonesetterError("Joints cannot get another length, rate or skeleton: write a .bvh, .fbx or .glb.")
        before, after = (each.world().positions / self._metres for each in (old, replace(take, skeleton=old.skeleton)))
        changed = ~(norm(after - before) * self._metres < _UNCHANGED) & np.isfinite(after).all(2)
        if not changed.any():
            return []
        if arrays[key] is self._group.arrays[self._key]:
            arrays[key] = arrays[key].astype(float_type(arrays[key]))
        points = _samples(self._key, arrays[key])[self._sample, : len(take)]  # type: ignore[index]
        # The stored bones stretch a little, and the take's do not. That difference is carried across each change.
        rows, misfit = np.arange(len(take)), floats(points) - before
        for joint in np.flatnonzero(changed.any(0)):
            kept = ~changed[:, joint] & np.isfinite(misfit[:, joint]).all(1)
            for axis in range(3) if kept.any() else ():
                after[:, joint, axis] += np.interp(rows, rows[kept], misfit[kept, joint, axis])
        points[changed] = after[changed]
        return []


def _samples(key: str, array: Array) -> Array | None:
    """Return a view (samples, frames, joints, 3) of an array, or None if it is not of a known skeleton's joints."""
    array = array[None] if array.ndim == 3 else array
    if array.ndim != 4:
        return None
    frames_last = array.shape[1] in _NAMES and array.shape[2] == 3 and (key == "motion" or array.shape[3] != 3)
    array = array.transpose(0, 3, 1, 2) if frames_last else array
    return array if array.shape[2] in _NAMES and array.shape[3] == 3 else None


def _check_skeleton(names: tuple[str, ...], points: Array) -> None:
    """Refuse points that only have the same count as a skeleton's joints, such as COCO's 17 or SMPL's rotations."""
    parents, offsets = adult(names)
    lengths = norm(points - points[:, parents])[:, 1:]
    lengths = lengths[np.isfinite(lengths).all(1)]
    if not len(lengths):
        raise BonesetterError("No frame has all of the joints.")
    limbs = [joint - 1 for joint, name in enumerate(names) if name.endswith(("knee", "ankle", "elbow", "wrist"))]
    sizes = np.median(lengths, 0) / norm(offsets[1:])
    size = np.median(sizes[limbs])
    if not (sizes[limbs].min() > 0.55 * size > 0 and sizes[limbs].max() < 1.6 * size and sizes.max() < 3 * size):
        kind = "Human3.6M's" if names == HUMAN_36M else "SMPL's"
        raise BonesetterError(f"These {len(names)} points are not {kind} joints in their order: fit a model to them.")
