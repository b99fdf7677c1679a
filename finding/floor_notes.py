"""The notes on how a body with legs meets the floor. Lengths are in body sizes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..analysis.contacts import contact_masks, find_contacts
from ..analysis.floor import Floor, floor_under
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.travel import has_fixed_hips, lost_path, stays_in_place, treadmill_offset
from ..analysis.upright import sole
from ..common.wording import share_of_body
from ..motion.arrays import Array, dot, norm, reject, unit
from ..motion.series import moving_mean, ranked, runs
from .note import Note

# For each trouble: the least that gets a note, and the least that no good take has.
_TILTED = np.radians([2.5, 3.5])
_DRIFTING = (0.06, 0.11)
_UNDER = (0.12, 0.3)
_FLOATING = 0.15
_SLIDING = (0.025, 0.09)  # in one contact
_SEEN_IN_CONTACTS = 0.08  # the least `Floor.tilt_gain` of a tilt that is plain
_PAST_ANY_LEAN = np.radians(9)
_SWAY = 0.05  # that fixed hips must have lost
_SUNK = 0.03
_OFTEN = 0.03  # of the frames
SAMPLE = 10.0  # seconds
# With less of all three in a sample, its floor is not worth a fit.
_UNEVEN, _LEANING, _SWAYING = 0.03, np.radians(2.5), np.radians(7)


def least_level(analysis: TakeAnalysis) -> tuple[slice, bool]:
    """Return the `SAMPLE` seconds in which the floor looks least level, and whether it looks uneven or tilted there."""
    up, step = analysis.stance.up, max(round(analysis.take.rate / 6), 1)
    world, rate = analysis.world.at(slice(None, None, step)), analysis.take.rate / step
    points = analysis.body.points(world) / analysis.size
    lowest = (points @ up).min(1)
    levels = np.minimum(lowest, np.r_[lowest[1:], np.inf])  # which passes over the flights of a run
    feet = np.hstack([sole(analysis.skeleton, leg, world) for leg in analysis.stance.legs]) / analysis.size
    levers = unit(moving_mean(analysis.body.centre(points)[:, None] - feet, round(0.7 * rate)))
    middle = unit(levers.mean(1))
    # The body leans as far as its centre of mass is beyond all of its feet, and sways as far as it is from usual.
    leans, sways = dot(levers, unit(reject(middle, up))[:, None]).min(1), norm(middle - middle.mean(0))
    badness = np.max([np.abs(levels - ranked(levels, 0.5)) / _UNEVEN, leans / _LEANING, sways / _SWAYING], 0)
    length = min(round(SAMPLE * rate), len(badness))
    start = int(np.convolve(badness, np.ones(length), "valid").argmax())
    return slice(start * step, (start + length) * step), bool(ranked(badness[start : start + length], 0.7) > 1)


def travel_notes(analysis: TakeAnalysis) -> list[Note]:
    """Return a note if the hips stay in place while the feet move."""
    if not stays_in_place(analysis):
        return []
    hips = norm(np.ptp(analysis.world.positions[:, analysis.body.hub], axis=0)) / analysis.size
    feet = norm(np.ptp(analysis.world.positions[:, [leg.end for leg in analysis.stance.legs]], axis=0)) / analysis.size
    fixed = has_fixed_hips(analysis)
    if feet.min() < _SWAY or not (fixed or feet.min() > 2 * hips):
        return []
    lost = norm(np.ptp(lost_path(analysis), axis=0)) / analysis.size
    if lost > 4 * hips + 0.25:
        return [Note("travel", "The hips stay in place while the feet step.", "restore_travel", plain=fixed)]
    if fixed and lost > _SWAY:
        return [Note("travel", "The hips are fixed in space, so the feet slide.", "restore_travel", plain=True)]
    return []


def floor_notes(analysis: TakeAnalysis, fit: bool = True) -> list[Note]:
    """Return the notes that Ground answers. Without `fit`, the floor is taken to be level and still."""
    notes = _camera_notes(analysis, Floor.of(analysis)) if fit else []
    if any(note.plain for note in notes):
        return notes
    lowest = _lowest(analysis)
    if (depth := -float(ranked(lowest, 0.7))) > _UNDER[0]:
        text = f"The feet are under the floor by {share_of_body(depth)}."
        notes.append(Note("height", text, "ground", plain=depth > _UNDER[1]))
    elif lowest.min() > _FLOATING:  # which is never plain, as the body may stand on something or fly
        notes.append(Note("height", f"The feet stay above the floor by {share_of_body(lowest.min())}.", "ground"))
    return notes


def foot_notes(analysis: TakeAnalysis) -> list[Note]:
    """Return the notes that Plant Feet answers."""
    slides, moving, notes = [0.0], treadmill_offset(analysis)[:, None], []
    for limb, mask in contact_masks(analysis, find_contacts(analysis)).items():
        moves = reject(np.diff(sole(analysis.skeleton, limb, analysis.world) + moving, axis=0), analysis.stance.up)
        stiller = moves[np.arange(len(moves)), norm(moves).argmin(1)]
        slides += [float(norm(stiller[start : stop - 1].sum(0))) / analysis.size for start, stop in runs(mask)]
    if (slide := float(np.median(slides))) > _SLIDING[0]:
        text = f"The feet slide by about {share_of_body(slide)} a step."
        notes.append(Note("sliding", text, "plant_feet", plain=slide > _SLIDING[1]))
    if (depth := _depth_in_floor(analysis)) > _SUNK:
        notes.append(Note("sinking", f"The body sinks into the floor by {share_of_body(depth)}.", "plant_feet"))
    return notes


def _depth_in_floor(analysis: TakeAnalysis) -> float:
    """Return how deep the body often goes under the floor that Plant Feet keeps it above."""
    lowest = _lowest(analysis)
    if analysis.take.floor is None and ranked(lowest, 0.4) - ranked(lowest, _OFTEN) < _SUNK:  # which spares the fit
        return 0.0
    points = analysis.body.points(analysis.world)
    depths: Array = floor_under(analysis, points, slice(0, len(analysis))) - points @ analysis.stance.up
    return float(ranked(depths.max(1), 1 - _OFTEN)) / analysis.size


def _camera_notes(analysis: TakeAnalysis, floor: Floor) -> list[Note]:
    """Return notes on the floor's swing, bob, drift and tilt."""
    degrees, drift = np.degrees(floor.tilt), floor.drift / analysis.size
    notes = []
    if floor.freedom.swing:
        text = f"The floor swings by up to {degrees:.0f}°, as under a moving camera."
        notes.append(Note("camera", text, "ground", plain=True))
    elif floor.freedom.bob:
        text = f"The floor bobs by {share_of_body(drift)}, as under a moving camera."
        notes.append(Note("camera", text, "ground", plain=True))
    elif drift > _DRIFTING[0]:
        text = f"The floor's height drifts by {share_of_body(drift)}."
        notes.append(Note("drift", text, "ground", plain=drift > _DRIFTING[1]))
    if floor.tilt > _TILTED[0] and not floor.freedom.swing:
        # On one spot only the stance shows a tilt, and a body can hold a small lean.
        plain = floor.tilt > (_TILTED[1] if floor.tilt_gain > _SEEN_IN_CONTACTS else _PAST_ANY_LEAN)
        notes.append(Note("tilt", f"The floor is tilted by {degrees:.0f}°.", "ground", plain))
    # With no floor that the body stands on, as in water, the fit has only followed the body.
    stands = floor.flat or not floor.freedom.one_floor
    return [replace(note, plain=bool(note.plain and stands)) for note in notes]


def _lowest(analysis: TakeAnalysis) -> Array:
    """Return the height (frames,) of the body's lowest point above the floor object, or above zero."""
    points, up = analysis.body.points(analysis.world), analysis.stance.up
    heights = points @ up
    if analysis.take.floor is not None:
        under = analysis.take.floor(points, up, analysis.size)
        heights = heights - np.where(np.isfinite(under), under, 0)
    return heights.min(1) / analysis.size
