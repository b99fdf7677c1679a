"""What is wrong with a take as a whole, each with the tool that mends it.

Each check takes a `TakeAnalysis` and returns its notes. Clean Up Take asks the same checks, and acts on the plain ones.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..analysis import sections
from ..analysis.heading import hip_drift
from ..analysis.jitter import JITTERY, jitter_of, stride_at
from ..analysis.offsets import find_offsets
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.way_up import proper_up, way_up
from ..motion import Take
from ..motion import quaternions as quat
from ..motion.arrays import norm
from ..motion.series import ranked
from .floor_notes import floor_notes, foot_notes, sample_of_floor, travel_notes
from .note import Note

_SHORTEST = 1.0  # seconds
_SHORTEST_JITTER = 3.0  # seconds: a shorter take can be all fast motion, which looks like slight jitter
_STRONG_JITTER = 5 * JITTERY
_STEPPED = 0.3  # the share of held poses above which a take is keyed in steps, which are no jitter


def take_notes(take: Take) -> list[Note]:
    """Return the notes on a take, quickly: a long one is judged by its first section, and its floor by a sample."""
    if (analysis := overview(take.part(sections.cores(take)[0]))) is None:
        return []
    # A take on its back, or a foot that is turned, would make the floor look wrong too.
    notes = upright_notes(analysis) or offset_notes(analysis)
    if notes or not analysis.ground.legs:
        return notes + jitter_notes(analysis)
    notes = jitter_notes(analysis) + heading_notes(analysis)
    sample, uneven = sample_of_floor(analysis)
    if travel := travel_notes(sample):
        return notes + travel + floor_notes(sample, fit=False)
    return notes + (floor_notes(sample, fit=uneven) or foot_notes(sample))


def overview(take: Take) -> TakeAnalysis | None:
    """Return the take at about 30 frames a second, which is enough for every check, or None if it is too short."""
    if len(take) < max(_SHORTEST * take.rate, 8):
        return None
    stride = stride_at(take.rate)
    return TakeAnalysis(replace(take.part(slice(None, None, stride)), rate=take.rate / stride))


def upright_notes(analysis: TakeAnalysis) -> list[Note]:
    found = way_up(analysis)
    alignment = found @ proper_up(analysis, found)
    if alignment > 0.99:
        return []
    text = "The take is upside down." if alignment < -0.99 else "The take lies on its side or its back."
    return [Note("way up", text, "stand_upright", plain=True)]


def offset_notes(analysis: TakeAnalysis) -> list[Note]:
    notes = []
    for offset in find_offsets(analysis):
        name = analysis.skeleton.display_names([offset.bone], analysis.take.frames[0])[0]
        text = f"{name} is turned about {np.degrees(norm(quat.log(offset.turn))):.0f}° all through, as no joint can be."
        notes.append(Note("offset", text, "correct_offsets"))
    return notes


def heading_notes(analysis: TakeAnalysis) -> list[Note]:
    if (drift := hip_drift(analysis)) is None:
        return []
    text = f"The hips' heading drifts by {np.degrees(np.ptp(drift)):.0f}° from the legs and the chest."
    return [Note("heading", text, "correct_heading", plain=True)]


def jitter_notes(analysis: TakeAnalysis) -> list[Note]:
    if jitter_of(analysis) <= JITTERY or _is_stepped(analysis):
        return []
    if len(analysis) < _SHORTEST_JITTER * analysis.take.rate and jitter_of(analysis) < _STRONG_JITTER:
        return []
    return [Note("jitter", "The whole take trembles, as capture from video or depth does.", "stabilize", plain=True)]


def _is_stepped(analysis: TakeAnalysis) -> bool:
    turns = analysis.anatomy.turns
    return bool(turns.any() and ranked(analysis.turning.held[:, turns].mean(1), 0.5) > _STEPPED)
