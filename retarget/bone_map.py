"""Which bone of a take drives which bone of a character."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ..errors import BonesetterError, check_choice
from ..motion import Skeleton
from .parts import ARM, LEG, OTHER, PARTS, REQUIRED, SIDES, Parts, on_both_sides
from .recognition import find_parts
from .shape import Shape


class Match(NamedTuple):
    """A part of the body, and its bone in the take and in the character. A name is empty where there is none."""

    part: str
    source: str
    target: str


@dataclass(frozen=True)
class BoneMap:
    matches: tuple[Match, ...]
    doubts: tuple[str, ...] = ()  # a sentence for each thing that was guessed

    @classmethod
    def from_rows(cls, rows: Iterable[Iterable[str]], doubts: Iterable[str] = ()) -> BoneMap:
        """Return the map with these rows of part, source bone and target bone."""
        matches = tuple(Match(*row) for row in rows)
        for match in matches:
            check_choice("part", match.part, (*PARTS, OTHER))
            if match.part != OTHER and sum(other.part == match.part for other in matches) > 1:
                raise BonesetterError(f"The map names the {match.part} twice.")
        return cls(matches, tuple(doubts))

    def with_sides_swapped(self) -> BoneMap:
        """Return the map with the character's left and right exchanged, which also turns it to face the other way."""
        rows = {match.part: match for match in self.matches}
        swapped = []
        for part in PARTS:
            side, _, name = part.partition(" ")
            twin = f"{SIDES[1 - SIDES.index(side)]} {name}" if side in SIDES else part
            source, target = rows[part].source if part in rows else "", rows[twin].target if twin in rows else ""
            swapped += [Match(part, source, target)] if source or target else []
        return BoneMap((*swapped, *(match for match in self.matches if match.part == OTHER)), self.doubts)

    def parts(self, skeleton: Skeleton, who: str) -> Parts:
        """Return each part's bone in the "take" or the "character", or raise if they do not make up a body."""
        names = {match.part: match.source if who == "take" else match.target for match in self.matches}
        parts = {part: _bone(skeleton, name, who) for part, name in names.items() if name and part != OTHER}
        if missing := [part for part in REQUIRED if part not in parts]:
            raise BonesetterError(f"The map gives the {who} no {missing[0]}.")
        _check_order(skeleton, parts, who)
        return parts

    def others(self, source: Skeleton, target: Skeleton) -> list[tuple[int, int]]:
        """Return the pairs of bones that are no part of the body's plan."""
        rows = [match for match in self.matches if match.part == OTHER and match.source and match.target]
        return [(_bone(source, row.source, "take"), _bone(target, row.target, "character")) for row in rows]


def match_shapes(source: Shape, target: Shape, declared: Parts | None = None) -> BoneMap:
    """Return the map between a take and a character. Parts that neither has are left out."""
    own, own_doubts = find_parts(source, "take")
    if declared and all(part in declared for part in on_both_sides(*LEG, *ARM)):
        hips, chest = (
            target.common_ancestor(*map(declared.__getitem__, on_both_sides(limb[0]))) for limb in (LEG, ARM)
        )
        theirs, their_doubts = declared | {"hips": hips, "chest": chest}, list[str]()
    else:
        theirs, their_doubts = find_parts(target, "character")

    def name(shape: Shape, parts: Parts, part: str) -> str:
        return shape.skeleton.names[parts[part]] if part in parts else ""

    rows = [(part, name(source, own, part), name(target, theirs, part)) for part in PARTS if part in own | theirs]
    spare = set(_spare_bones(source, own)), _spare_bones(target, theirs)
    rows += [(OTHER, bone, bone) for bone in spare[1] if bone in spare[0]]
    return BoneMap.from_rows(rows, own_doubts + their_doubts)


def _spare_bones(shape: Shape, parts: Parts) -> list[str]:
    """Return the bones, such as a jaw or an ear, that no part accounts for. A name of digits says nothing."""
    skeleton = shape.skeleton
    used = skeleton.lineage[:, list(parts.values())].any(1)
    chains = [bone for part, bone in parts.items() if part.endswith(("tail", "thumb", "finger"))]
    limbs = [parts[f"{side} {part}"] for side in SIDES for part in (LEG[0], ARM[0])]
    used |= skeleton.lineage[chains + limbs].any(0)
    inside = skeleton.lineage[shape.common_ancestor(parts["hips"], parts["chest"])]
    names = [name for name, spare in zip(skeleton.names, inside & ~used) if spare]
    return [
        name for name in names if name.lower().strip("0123456789._ ") not in ("", "bone", "joint", "node", "j", "b")
    ]


def _bone(skeleton: Skeleton, name: str, who: str) -> int:
    try:
        return skeleton.names.index(name) if name in skeleton.names else skeleton.joint(name)
    except BonesetterError as error:
        raise BonesetterError(f"The map does not fit the {who}. {error}") from None


def _check_order(skeleton: Skeleton, parts: Parts, who: str) -> None:
    """Raise unless each part hangs from the one before it, and the two sides are apart."""
    chains = [["chest", "head"]]
    for side in SIDES:
        chains.append(["hips", *(f"{side} {part}" for part in (*LEG, "toes"))])
        chains.append(["chest", *(f"{side} {part}" for part in ("collar", *ARM))])
        chains += [
            [f"{side} hand", part] for part in parts if part.startswith(side) and part.endswith(("thumb", "finger"))
        ]
    for chain in chains:
        present = [part for part in chain if part in parts]
        for upper, lower in pairwise(present):
            if parts[upper] == parts[lower] or not skeleton.lineage[parts[upper], parts[lower]]:
                raise BonesetterError(
                    f"The {who}'s {lower}, {skeleton.names[parts[lower]]}, does not hang from its {upper}, "
                    f"{skeleton.names[parts[upper]]}."
                )
    tops = [parts[f"{side} {part}"] for side in SIDES for part in (LEG[0], ARM[0])]
    if skeleton.lineage[tops][:, tops].sum() > len(tops):
        raise BonesetterError(f"The map gives the {who} one limb in the place of two.")
    if not skeleton.lineage[:, [parts["hips"], parts["chest"]]].all(1).any():
        raise BonesetterError(f"The {who}'s hips and chest are not joined.")
