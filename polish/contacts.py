"""When each foot is on the ground: it is slow, and it is low among the feet, which also holds on stairs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion.arrays import Array, norm
from ..motion.ground import sole
from ..motion.series import moving_mean, runs, widen
from ..repair.study import Study

_STILL = 0.2  # body sizes a second
_SLIDE = 0.3  # of the body's own speed: retargeting makes feet slide in proportion to it
_ON_FLOOR, _ON_STEP = 0.06, 0.35  # body sizes above the lowest foot
_SHORTEST = 0.06  # seconds


@dataclass(frozen=True)
class Contact:
    """`first` and `last` are frame numbers, both included."""

    bone: str  # the foot
    first: float
    last: float


def speeds(points: Array, study: Study) -> Array:
    """Points (frames, ..., 3) to speeds in body sizes a second, steadied against noise."""
    steady = moving_mean(points, round(0.02 * study.rate))
    return norm(np.gradient(steady, axis=0)) * study.rate / study.size


def find_contacts(study: Study) -> list[Contact]:
    ground, frames = study.ground, study.take.frames
    if not ground.legs or len(study) < 3:
        return []
    points = np.stack([sole(study.skeleton, leg, study.world) for leg in ground.legs], 1)
    heights = (points @ ground.up).min(2) / study.size
    above = heights - heights.min(1, keepdims=True)
    hub = study.world.positions[:, study.anatomy.hubs[ground.legs[0].end]]
    pace = speeds(moving_mean(hub, round(0.1 * study.rate)), study)
    slowness = speeds(points, study).min(2) / (_STILL + _SLIDE * pace)[:, None]
    # At the top of a jump the feet are slow too, but the body is falling.
    radius = max(round(0.06 * study.rate), 1)
    lowest = np.pad(heights.min(1), 2 * radius, "edge")
    airborne = (heights.min(1) - np.maximum(lowest[: -4 * radius], lowest[4 * radius :]) > 0.03)[:, None]
    possible = (slowness < np.where(above < _ON_FLOOR, 1.0, 0.6)) & (above < _ON_STEP) & ~airborne
    certain = possible & (slowness < np.where(above < _ON_FLOOR, 0.75, 0.5))
    contacts = []
    for index, leg in enumerate(ground.legs):
        close = round(0.02 * study.rate)
        for start, stop in runs(~widen(~widen(possible[:, index], close), close)):
            if certain[start:stop, index].any() and stop - start >= max(_SHORTEST * study.rate, 2):
                contacts.append(Contact(study.skeleton.names[leg.end], float(frames[start]), float(frames[stop - 1])))
    return sorted(contacts, key=lambda contact: contact.first)
