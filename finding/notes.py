"""What is wrong with a take as a whole, each with the tool that mends it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..analysis import sections
from ..analysis.contacts import contact_masks, find_contacts
from ..analysis.floor import Floor, floor_under
from ..analysis.jitter import JITTERY, jitter_of
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.travel import lost_path, stays_in_place, treadmill_offset
from ..analysis.upright import sole
from ..common.wording import share_of_body
from ..motion import Take
from ..motion.arrays import norm, reject
from ..motion.series import ranked, runs

_TILTED = np.radians(2.5)
_DRIFTING, _SLIDING, _SUNK = 0.06, 0.025, 0.025  # body sizes; a slide is per contact
_OFTEN = 0.03  # of the frames
_SHORTEST = 1.0  # seconds


@dataclass(frozen=True)
class Note:
    kind: str  # jitter, tilt, drift, travel, sliding or sinking
    text: str
    tool: str  # the name of the operator and of the function that mend it


def take_notes(take: Take) -> list[Note]:
    """A long take is judged by its first section."""
    take = take.part(sections.cores(take)[0])
    if len(take) < max(_SHORTEST * take.rate, 8):
        return []
    analysis, notes = TakeAnalysis(take), []
    keyed = analysis.anatomy.turns.any() and ranked(analysis.turning.held[:, analysis.anatomy.turns].mean(1), 0.5) > 0.3
    if not keyed and jitter_of(analysis) > JITTERY:
        notes.append(Note("jitter", "The whole take trembles, as capture from video or depth does.", "stabilize"))
    if not analysis.ground.legs:
        return notes
    # The floor is judged at the rate that it is fitted at, which is a fraction of the work.
    step = max(round(analysis.rate / 30), 1)
    thin = TakeAnalysis(take.part(slice(None, None, step)))
    thin.rate = analysis.rate / step
    return notes + (_of_the_floor(thin) if thin.ground.legs and len(thin) >= 8 else [])


def _of_the_floor(analysis: TakeAnalysis) -> list[Note]:
    floor, size, up, notes = Floor.of(analysis), analysis.size, analysis.ground.up, []
    points, every = analysis.body.points(analysis.world), slice(0, len(analysis))
    if floor.climbs:
        return []
    if floor.tilt > _TILTED:
        notes.append(Note("tilt", f"The floor is tilted by {np.degrees(floor.tilt):.0f}°.", "ground"))
    hips = analysis.world.positions[:, analysis.body.hub]
    if (
        stays_in_place(analysis)
        and norm(np.ptp(lost_path(analysis), axis=0)) > 4 * norm(np.ptp(hips, axis=0)) + size / 4
    ):
        return [*notes, Note("travel", "The hips stay in place while the feet step.", "restore_travel")]
    if floor.drift > _DRIFTING * size:
        notes.append(Note("drift", f"The floor's height drifts by {share_of_body(floor.drift / size)}.", "ground"))
    slides, moving = [0.0], treadmill_offset(analysis)[:, None]
    for limb, mask in contact_masks(analysis, find_contacts(analysis)).items():
        moves = reject(np.diff(sole(analysis.skeleton, limb, analysis.world) + moving, axis=0), up)
        stiller = moves[np.arange(len(moves)), norm(moves).argmin(1)]
        slides += [float(norm(stiller[start : stop - 1].sum(0))) / size for start, stop in runs(mask)]
    if (slide := float(np.median(slides))) > _SLIDING:
        notes.append(Note("sliding", f"The feet slide by about {share_of_body(slide)} a step.", "plant_feet"))
    depths = (floor_under(analysis, points, every, floor) - points @ up).max(1) / size
    if (depth := float(ranked(depths, 1 - _OFTEN))) > _SUNK:
        notes.append(Note("sinking", f"The body sinks into the floor by {share_of_body(depth)}.", "plant_feet"))
    return notes
