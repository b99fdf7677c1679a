"""The unit of length of a take whose file states none, guessed from the size of its body."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..motion import Pose, Take
from ..motion.anatomy import Anatomy

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_ADULT_SIZE = 1.05  # metres along the bones from the hips to the toes, or to the fingertips
_SAMPLES = 256  # frames
# Each unit with the body sizes, in that unit, that it is guessed for. The common units get room for animals.
_GUESSES = (
    ("metres", 1.0, 0.0, 5.0),
    ("decimetres", 0.1, 8.0, 13.0),
    ("inches", 0.0254, 30.0, 60.0),
    ("centimetres", 0.01, 60.0, 600.0),
    ("millimetres", 0.001, 600.0, 4000.0),
)


@dataclass(frozen=True)
class Unit:
    metres: float  # in one of the take's units
    sentence: str  # tells the user what was guessed, and why


def guess_unit(take: Take) -> Unit:
    """Return the usual unit in which the body has a believable size, or else the scale that makes it an adult."""
    size = _body_size(take)
    start = f"The file states no unit. The body reaches {size:,.1f} units from its hips, so"
    for name, metres, smallest, largest in _GUESSES:
        if smallest <= size < largest:
            return Unit(metres, f"{start} it is taken to be in {name}.")
    metres = _ADULT_SIZE / size
    return Unit(metres, f"{start} one unit is taken as {100 * metres:.3g} cm, which makes it an adult.")


def _body_size(take: Take) -> float:
    """Return `Anatomy.size` from the joints alone, since end sites are often an exporter's invention."""
    sample = take.local.at(slice(None, None, max(1, len(take) // _SAMPLES)))
    filled = (np.where(np.isfinite(part), part, rest) for part, rest in zip(sample, take.skeleton.rest))
    skeleton = replace(take.skeleton, tips=np.zeros_like(take.skeleton.tips))
    return Anatomy.of(skeleton, Pose(*filled)).size
