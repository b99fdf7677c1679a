"""The parts of a body that a map names. Bones between two parts, as in a spine, need no name of their own.

A four-legged body uses the same names: its front legs are the arms, and the foot starts at the hock.
"""

from __future__ import annotations

SIDES = ("left", "right")
LEG = ("thigh", "shin", "foot")
ARM = ("upper arm", "forearm", "hand")
FINGERS = ("thumb", "index finger", "middle finger", "ring finger", "little finger")

Parts = dict[str, int]  # a bone for each part that the body has


def on_both_sides(*parts: str) -> tuple[str, ...]:
    return tuple(f"{side} {part}" for side in SIDES for part in parts)


PARTS = (
    "hips",
    "chest",
    "head",
    "tail",
    *on_both_sides(*LEG, "toes"),
    *on_both_sides("collar", *ARM),
    *on_both_sides(*FINGERS),
)
REQUIRED = ("hips", "chest", *on_both_sides(*LEG), *on_both_sides(*ARM))
OTHER = "other"  # any further pair of bones, such as a jaw or a prop
