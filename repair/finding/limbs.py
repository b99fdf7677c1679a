"""Faults of whole limbs: twins that change places, and joints that bend backwards."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...motion.arrays import Array
from ...motion.series import runs
from ..study import Study
from ..swaps import crossings, twins
from .span import Span

_LEAST_SWAP = 0.1  # radians
_LONGEST_SWAP = 10.0  # seconds
_BACKWARDS = 0.5  # radians: further than any knee or elbow overextends


def find_swaps(study: Study, known: Array, strictness: float) -> Iterator[Span]:
    for pair in twins(study):
        bones = [bone for limb in pair for bone in limb.joints]
        sizes = crossings(study, pair)
        gone = known[:, bones].any(1)
        rows = np.flatnonzero((sizes > _LEAST_SWAP * strictness / 2) & ~gone & ~np.roll(gone, 1)).tolist()
        while len(rows) > 1:  # limbs are the right way round for most of a take, so the closest crossings pair up
            index = int(np.argmin(np.diff(rows)))
            start, stop = rows.pop(index), rows.pop(index)
            size = float(sizes[[start, stop]].max())
            if size > _LEAST_SWAP * strictness and stop - start < _LONGEST_SWAP * study.rate:
                yield Span(start, stop, set(bones), size, "swap", "Each limb jumps onto the other's path, and back.")


def find_reversed(study: Study, known: Array, strictness: float) -> Iterator[Span]:
    for hinge in study.hinges:
        bones = [hinge.limb.upper, hinge.limb.lower]
        bend = hinge.bend(*(study.world.at(slice(None), bone) for bone in hinge.limb.joints))
        for start, stop in runs((bend < hinge.straightest) & ~known[:, bones].any(1)):
            if (size := -float(bend[start:stop].min())) > _BACKWARDS * strictness:
                margin = max(round(0.05 * study.rate), 1)
                rows = max(start - margin, 0), min(stop + margin, len(study))
                yield Span(*rows, set(bones), size, "reversed", f"The joint bends {np.degrees(size):.0f}° backwards.")
