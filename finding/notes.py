"""What is wrong with a take as a whole, each with the tool that mends it.

Each check takes a `TakeAnalysis` and returns its notes. Clean Up Take asks the same checks, and acts on the plain ones.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..analysis import sections
from ..analysis.heading import hip_drift
from ..analysis.jitter import trembling_bones
from ..analysis.offsets import find_offsets
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.way_up import proper_up, way_up
from ..common.wording import listing
from ..motion import Take
from ..motion import quaternions as quat
from ..motion.arrays import norm
from ..motion.noise import SAMPLE_RATE, stride_at
from ..motion.series import ranked
from .floor_notes import SAMPLE, floor_notes, foot_notes, least_level, travel_notes
from .note import Note

_SHORTEST = 1.0  # seconds
_SKIMMING_RATE = 6.0  # frames a second
_STEPPED = 0.3  # the share of held poses above which a take is keyed in steps, which are no jitter


def take_notes(take: Take) -> list[Note]:
    """Return the notes on a take, quickly. A long one is skimmed, and only a sample of it is looked at closely."""
    take = take.part(sections.section_rows(take)[0])
    is_long = len(take) > 1.5 * SAMPLE * take.rate
    if (whole := overview(take, _SKIMMING_RATE if is_long else SAMPLE_RATE)) is None:
        return []
    rows, uneven = least_level(whole) if whole.stance.legs else (slice(0, round(SAMPLE * whole.take.rate)), False)
    sample = whole
    if is_long:
        first, last = whole.take.frames[rows][[0, -1]]
        sample = overview(take.part(take.rows(first, last))) or whole
        sample.limbs, sample.stance, sample.body = whole.limbs, whole.stance, whole.body
    # A take on its back, or a foot that is turned, would make the floor look wrong too.
    notes = upright_notes(whole) or offset_notes(whole)
    if notes or not is_on_its_feet(whole):
        return notes + jitter_notes(sample)
    notes = jitter_notes(sample) + heading_notes(whole)
    floor = floor_notes(sample, fit=uneven)
    # Under fixed hips the floor seems to drift, and under a camera that swings about them the hips seem fixed.
    if not any(note.kind == "camera" for note in floor) and (travel := travel_notes(sample)):
        return notes + travel + [note for note in floor if note.kind == "height"]
    return notes + (floor or foot_notes(sample))


def overview(take: Take, rate: float = SAMPLE_RATE) -> TakeAnalysis | None:
    """Return the take with frames left out until it has about this rate, or None if it is too short for notes."""
    stride = stride_at(take.rate, rate)
    if len(take) < max(_SHORTEST * take.rate, 8 * stride):
        return None
    return TakeAnalysis(replace(take.part(slice(None, None, stride)), rate=take.rate / stride))


def is_on_its_feet(analysis: TakeAnalysis) -> bool:
    """Return whether the body has legs that push along the way up, without which the floor cannot be judged."""
    return bool(analysis.stance.legs and analysis.stance.up @ proper_up(analysis, analysis.stance.up) > 0.7)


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
    if not (bones := trembling_bones(analysis)) or _is_stepped(analysis):
        return []
    if set(bones) >= set(np.flatnonzero(analysis.anatomy.turns)):
        text = "The whole take trembles, as capture from video or depth does."
        return [Note("jitter", text, "stabilize", plain=True)]
    names = analysis.skeleton.display_names(bones, analysis.take.frames[0])
    text = f"{listing(names, 3)} {'trembles' if len(names) == 1 else 'tremble'} all through the take."
    in_feet = analysis.skeleton.lineage[[leg.end for leg in analysis.stance.legs]].any(0)
    return [Note("jitter", text, "stabilize", plain=not in_feet[bones].all())]  # toes tremble in good capture too


def _is_stepped(analysis: TakeAnalysis) -> bool:
    turns = analysis.anatomy.turns
    return bool(turns.any() and ranked(analysis.turning.held[:, turns].mean(1), 0.5) > _STEPPED)
