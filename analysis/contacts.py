"""When each foot is on the ground. The contact list, planting, smoothing and repairs all ask here.

A foot that is down is slow, and it is low among the feet, which also holds on stairs. `slip` makes one number of both.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import BonesetterError
from ..motion.arrays import Array, norm
from ..motion.limbs import Limb
from ..motion.series import moving_mean, runs, widen
from .take_analysis import TakeAnalysis
from .travel import treadmill_offset
from .upright import sole

_STILL = 0.2  # body sizes a second
_SLIDE = 0.3  # of the body's own speed: retargeting makes feet slide in proportion to it
_SWING = 3.0  # a foot's usual speed a second, over its height above the floor
_ON_FLOOR, _ON_STEP = 0.053, 0.35  # body sizes above the lowest foot
_AIRBORNE = 0.03  # body sizes: if the lowest foot is higher than this, none is down
_SHORTEST = 0.06  # seconds
_NEARBY = 5.0  # seconds on each side of a gap that show where the floor is
_STATED = 0.004  # body sizes a second: the slip of a foot that the user says is down


@dataclass(frozen=True)
class Contact:
    """A stretch of frames in which a foot is down. `first` and `last` are frame numbers, both included."""

    bone: str  # the foot
    first: float
    last: float


def slip(speed: Array, height: Array) -> Array:
    """Return a point's likely speed in body sizes a second, from its measured speed and its height above the floor."""
    return np.hypot(speed, _SWING * height)


def speeds(points: Array, analysis: TakeAnalysis) -> Array:
    """Return the speeds (frames, ...) of lightly smoothed points (frames, ..., 3), in body sizes a second."""
    steady = moving_mean(points, round(0.02 * analysis.rate))
    return norm(np.gradient(steady, axis=0)) * analysis.rate / analysis.size


def find_contacts(analysis: TakeAnalysis) -> list[Contact]:
    """Return the stretches in which each foot is on the ground, in time order."""
    stance, frames, rate = analysis.stance, analysis.take.frames, analysis.rate
    if not stance.legs or len(analysis) < 3:
        return []
    points = np.stack([sole(analysis.skeleton, leg, analysis.world) for leg in stance.legs], 1)
    heights, moving = (points @ stance.up).min(2) / analysis.size, treadmill_offset(analysis)
    # A body that sits, kneels or lies has its lowest point elsewhere than on a foot.
    others = ~analysis.skeleton.lineage[[leg.end for leg in stance.legs]].any(0)[analysis.body.bones]
    trunk = (analysis.body.points(analysis.world)[:, others] @ stance.up).min(1, initial=np.inf) / analysis.size
    above = heights - np.minimum(heights.min(1), trunk)[:, None]
    points, hub = points + moving[:, None, None], analysis.world.positions[:, analysis.body.hub] + moving
    allowed = (_STILL + _SLIDE * speeds(moving_mean(hub, round(0.1 * rate)), analysis))[:, None]
    # At the top of a jump the feet are slow too, but the body is falling.
    radius = max(round(0.06 * rate), 1)
    lowest = np.pad(heights.min(1), 2 * radius, "edge")
    airborne = (heights.min(1) - np.maximum(lowest[: -4 * radius], lowest[4 * radius :]) > _AIRBORNE)[:, None]
    speed, raised = speeds(points, analysis).min(2), np.clip(above - _ON_FLOOR / 2, 0, _ON_FLOOR)
    possible = (slip(speed, raised) < allowed) & (above < _ON_STEP) & ~airborne
    certain = possible & (slip(speed / 0.75, raised) < allowed)
    contacts, close = [], round(0.02 * rate)
    for index, leg in enumerate(stance.legs):
        for start, stop in runs(~widen(~widen(possible[:, index], close), close)):
            if certain[start:stop, index].any() and stop - start >= max(_SHORTEST * rate, 2):
                (name,) = analysis.skeleton.display_names([leg.end], frames[start])
                contacts.append(Contact(name, float(frames[start]), float(frames[stop - 1])))
    return sorted(contacts, key=lambda contact: contact.first)


def contact_masks(analysis: TakeAnalysis, contacts: Sequence[Contact]) -> dict[Limb, Array]:
    """Return a mask (frames,) of the frames on which it is down, for each limb that has contacts."""
    held: dict[Limb, Array] = {}
    for contact in contacts:
        bone = analysis.skeleton.joint(contact.bone)
        limb = next((limb for limb in analysis.limbs if analysis.skeleton.lineage[limb.end, bone]), None)
        if limb is None:
            raise BonesetterError(f"{contact.bone!r} is not the foot or hand of a limb that bends in this take.")
        mask = held.setdefault(limb, np.zeros(len(analysis), bool))
        mask[analysis.take.rows(contact.first, contact.last)] = True
    return held


@dataclass(frozen=True, eq=False)
class Footing:
    """How the feet stand around a gap, from which to judge a guess at them inside it. Lengths are in body sizes."""

    bones: Array  # (points,): each foot twice, for its ankle and its ball
    offsets: Array  # (points, 3), in the bone's own space and the take's units
    up: Array
    resting: Array  # (points,): the height of each when it is down
    lowest: Array  # (points,): and the least that it has
    tremble: float  # the usual speed of the stillest: how far this take's feet can be believed
    rows: Array  # (samples,): the rows of the take that a guess covers
    times: Array  # (samples,), in seconds
    stated: Array  # (samples - 1, feet): the steps during which the user says that each is down

    @classmethod
    def around(cls, analysis: TakeAnalysis, gap: slice, rows: Array, contacts: Sequence[Contact]) -> Footing | None:
        """Return the footing from the good frames near a gap, or None if there are no feet or too few such frames."""
        masks, stance, rate = contact_masks(analysis, contacts), analysis.stance, analysis.rate
        limbs = list(dict.fromkeys([*stance.legs, *(limb for limb, mask in masks.items() if mask[gap].any())]))
        reach, step = round(_NEARBY * rate), max(round(rate / 30), 1)
        near = np.arange(max(gap.start - reach, 0), min(gap.stop + reach, len(analysis) - step), step)
        above = analysis.skeleton.lineage[:, [limb.end for limb in limbs]].any(1)
        bad = (analysis.suspect[near] | analysis.pending[near] | analysis.pending[near + step])[:, above].any(1)
        near = near[((near < gap.start - step) | (near >= gap.stop)) & ~bad]
        if not limbs or len(near) < 4:
            return None
        bones = np.repeat([limb.end for limb in limbs], 2)
        offsets = analysis.skeleton.tips[bones] * (np.arange(len(bones)) % 2)[:, None]
        now, later = (
            np.concatenate([sole(analysis.skeleton, limb, world) for limb in limbs], 1) / analysis.size
            for world in (analysis.world.at(near), analysis.world.at(near + step))
        )
        heights, tremble = now @ stance.up, float(np.median(norm(later - now).min(1))) * rate / step + 0.01
        down = np.column_stack([masks[limb][rows] if limb in masks else np.zeros(len(rows), bool) for limb in limbs])
        resting = np.percentile(heights, 10, axis=0)
        return cls(bones, offsets, stance.up, resting, heights.min(0), tremble, rows, rows / rate, down[1:] & down[:-1])

    def firmness(self, points: Array) -> Array:
        """Return one over the speed (samples - 1, points) that each of the points (samples, points, 3) may keep.

        A low, slow point is probably down, and then any speed that it has is the guess's error.
        """
        height: Array = points @ self.up - self.resting
        height = np.maximum(height - np.minimum(height.min(1, keepdims=True), _AIRBORNE), 0)
        speed = norm(np.diff(points, axis=0)) / np.diff(self.times)[:, None]
        sureness = 1 / (self.tremble**2 + slip(speed, (height[1:] + height[:-1]) / 2) ** 2)
        # The stillest have the most say. A foot that is stated to be down may still roll over its stiller point.
        pairs = sureness.reshape(len(sureness), -1, 2) ** 2
        stated = pairs / pairs.sum(2, keepdims=True) * self.stated[..., None] / _STATED**2
        return np.sqrt(sureness**2 / sureness.sum(1, keepdims=True) + stated.reshape(sureness.shape))
