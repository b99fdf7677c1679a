"""What all the layouts share: one person's arrays, their frames and rate, and which way is up."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...errors import BonesetterError
from ...keypoints.fitting.as_take import axis_named
from ...motion import Take
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.input_limits import check_size
from .body_model import BodyModel
from .containers import Arrays

AXES = ("+X", "-X", "+Y", "-Y", "+Z", "-Z")
RATE_KEYS = ("mocap_framerate", "mocap_frame_rate", "fps", "frame_rate", "framerate")
FRAME_KEYS = ("frame_ids", "frame_id", "frame")
_MOST_SKIPPED = 10_000  # frames, or ten times as many as are there
_UPRIGHT = 0.7  # the cosine between the trunk and up, in a body that stands


@dataclass(frozen=True)
class Overrides:
    """What the user says of a file, in place of what it states or what is guessed."""

    rate: float | None = None
    metres: float | None = None  # in one unit
    up: str | None = None  # one of AXES
    model: BodyModel | None = None


class Person(Protocol):
    """One person, or one generated sample."""

    name: str
    warnings: list[str]
    take: Take  # in metres, with Y up
    upright: Array  # the rotation that took the file's axes to the take's

    def write(self, take: Take, arrays: Arrays) -> list[str]:
        """Put a changed version of the take, in the file's axes, among the file's arrays. Return any warnings."""


class Group:
    """The arrays that share a place in the file's tree, such as those under "0/"."""

    def __init__(self, prefix: str, own: Arrays, whole_file: Arrays) -> None:
        self.prefix, self.arrays, self._file = prefix, own, whole_file

    def first(self, *keys: str) -> str | None:
        """Return the first of these keys that holds numbers."""
        return next((key for key in keys if _has_numbers(self.arrays.get(key))), None)

    def rate(self, told: Overrides, usual: float, warnings: list[str]) -> float:
        """Return the rate that is told or stated, or else the usual one with a warning."""
        stated = (table.get(key) for table in (self.arrays, self._file) for key in RATE_KEYS)
        rates = (float(array.flat[0]) for array in stated if array is not None and _has_numbers(array))
        rate = told.rate or next((rate for rate in rates if 0.01 <= rate <= 1e5), None)
        if rate is None:
            warnings.append(f"The file states no frame rate, so {usual:g} is assumed.")
        return rate or usual

    def frames(self, count: int, joints: int) -> tuple[Array, Array]:
        """Return the take's frame numbers, from 1, with any that a tracker skipped, and each stored row's place."""
        key = self.first(*FRAME_KEYS)
        numbers = np.arange(count) if key is None else self.arrays[key].ravel().astype(float)
        if len(numbers) != count or not (np.abs(numbers) < 1e9).all() or (np.diff(np.round(numbers)) < 1).any():
            raise BonesetterError(f"{self.prefix}{key} does not give each of the {count} poses a rising frame number.")
        numbers = np.round(numbers).astype(int)
        length = int(numbers[-1] - numbers[0] + 1)
        if length - count > max(_MOST_SKIPPED, 10 * count):
            raise BonesetterError(f"{self.prefix}{key} skips {length - count:,} frames, and has only {count:,}.")
        check_size(length, joints)
        return numbers[0] + 1.0 + np.arange(length), numbers - numbers[0]


def upright_turn(trunks: Array, usual: str, is_certain: bool, told: Overrides, warnings: list[str]) -> Array:
    """Return the rotation from a file's axes to Y up, given the way the trunk points (frames, 3) as unit vectors.

    The layout's `usual` axis holds if it `is_certain`, or if the body ever stands along it. Many tools borrow a layout
    without its axes, so otherwise the axis along which the body stands is taken, with a warning.
    """
    up, trunks = told.up or usual, trunks[np.isfinite(trunks).all(1)]
    if not (told.up or is_certain) and len(trunks) and np.mean(trunks @ axis_named(up) > _UPRIGHT) < 0.02:
        standing = max(AXES, key=lambda axis: trunks.mean(0) @ axis_named(axis))
        if trunks.mean(0) @ axis_named(standing) > _UPRIGHT:
            up = standing
            warnings.append(f"The file does not say which way is up. The body stands along {up}, so that is taken.")
    return turn_to_y_up(up)


def turn_to_y_up(up: str) -> Array:
    """Return the rotation that takes an axis, such as "+Z", to Y."""
    # A camera has Y down and Z ahead, so a half turn about X leaves a person facing the viewer.
    return quat.exp(np.array([np.pi, 0, 0])) if up == "-Y" else quat.between(axis_named(up), axis_named("+Y"))


def with_motion_turned(take: Take, turn: Array) -> Take:
    """Return the take with its motion turned about the origin, and its rest pose as it is."""
    turned = take.transformed(turn, 1.0)
    return Take(take.skeleton, turned.local, take.frames, take.rate)


def floats(array: Array) -> Array:
    """Return an array in double precision, with NaN in place of the infinite and the huge."""
    with np.errstate(invalid="ignore", over="ignore"):
        values = array.astype(float)
        return np.where(np.abs(values) < 1e9, values, np.nan)


def float_type(array: Array) -> np.dtype:
    """Return the type in which to write new values for an array."""
    return array.dtype if array.dtype.kind == "f" else np.dtype(float)


def _has_numbers(array: Array | None) -> bool:
    return array is not None and array.dtype.kind in "fiu" and array.size > 0
