"""What a bone's name hints at. A hint only tips the balance: every skeleton can be matched without names."""

from __future__ import annotations

import re
from collections.abc import Iterable

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_HINTS = {
    "leg": "thigh|upleg|upperleg|shin|calf|knee|hind|backleg",
    "arm": "arm(?!ature|or|our)|elbow|hand|wrist|clavicle|shoulder|front",
    "upper": "thigh|upleg|upperleg|legupper|upperarm|uparm|armupper|humerus|femur",
    "lower": "shin|calf|knee|lowerleg|leglower|forearm|lowerarm|armlower|elbow",
    "end": "foot|ankle|hand|wrist",
    "twist": "twist|roll",
    "head": "(?<!fore)head",
    "neck": "neck|head",
    "tail": "tail",
    "accessory": "hair|skirt|cape|cloak|coat|cloth|dress|sleeve|ribbon|wing|breast|bust|weapon|pole|target",
}


def hints_at(name: str, meaning: str) -> bool:
    """Return whether a name has one of the usual words for a meaning, such as "leg" or "twist"."""
    own = name.rpartition(":")[2]  # what comes before a colon names the character
    return bool(re.search(_HINTS[meaning], "".join(_WORDS.findall(own)).lower()))


def leftness(names: Iterable[str]) -> float:
    """Return the share of the names that say left, less the share that say right."""
    votes = []
    for name in names:
        words = {word.lower() for word in _WORDS.findall(name)}
        votes.append(bool(words & {"l", "left"}) - bool(words & {"r", "right"}))
    return sum(votes) / max(len(votes), 1)
