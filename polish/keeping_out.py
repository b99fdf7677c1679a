"""Move hands and limbs out of the trunk and out of each other. What only touches stays where it is."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..analysis.contacts import contact_masks, find_contacts
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..errors import BonesetterError
from ..motion import Pose
from ..motion.arrays import Array, dot, norm, unit
from ..motion.series import envelope, moving_mean, runs, widen
from ..motion.take import Patch, forward
from ..posing.clearing import EASE, keeping_rotations, nudge, steady_weights
from ..posing.easing import check_whole, edge_fade
from ..posing.loops import round_the_seam
from ..posing.problem import PoseProblem
from ..posing.terms import Apart
from ..solvers.terms import Facings, Places, Term
from .volumes import Volumes

_TOUCHING = 0.008  # body sizes of overlap, as flesh gives way
_ROUNDS = 3  # a push moves the nearest points, and may bring others together
_FREE, _DOWN = 3.0, 300.0  # how firmly a hand or foot keeps its place, in the air and on the ground


def keep_out(analysis: TakeAnalysis, rows: slice | None = None, skin: Mapping[int, Array] | None = None) -> list[Patch]:
    """Return patches that part the limbs from the body. `skin` is as for `Volumes.of`, and may be left out."""
    rows = rows or slice(0, len(analysis))
    check_whole(analysis, rows)
    if not analysis.limbs:
        raise BonesetterError("No limb bends in this take, so there is nothing to move out of the body.")
    volumes, limbs = Volumes.of(analysis, skin or {}), analysis.limbs

    def cleared(analysis: TakeAnalysis, _: Array, rows: slice) -> Pose:
        analysis.limbs = limbs
        down, ends = contact_masks(analysis, find_contacts(analysis)), [limb.end for limb in limbs]
        stands = np.column_stack(
            [down[limb][rows] if limb in down else np.zeros(rows.stop - rows.start) for limb in limbs]
        )
        radius = max(round(2 * EASE * analysis.rate), 1)
        firmness = _FREE * (_DOWN / _FREE) ** moving_mean(moving_mean(widen(stands > 0, radius), radius), radius)
        plan = Plan(unknown_rotation=sorted(bone for limb in limbs for bone in limb.joints))
        fit = PoseProblem(
            analysis.skeleton,
            plan,
            analysis.local.at(rows).copy(),
            analysis.world.at(rows),
            analysis.size,
            analysis.hinges,
        )
        for _round in range(_ROUNDS):
            if not _push_apart(analysis, fit, volumes, ends, firmness, edge_fade(analysis, rows)):
                break
        return fit.local

    return round_the_seam(analysis, rows, cleared)


def _push_apart(
    analysis: TakeAnalysis, fit: PoseProblem, volumes: Volumes, ends: list[int], firmness: Array, weights: Array
) -> bool:
    """Push overlapping capsules apart, in `fit`, and return whether there were any.

    The pushes are made smooth beforehand, so that each frame can be solved alone.
    """
    size, pairs, world = analysis.size, volumes.pairs(), forward(analysis.skeleton.parents, fit.local)
    shares, lines = volumes.nearest(world, pairs)
    lines, room = lines / size, volumes.radii[pairs].sum(0) / size
    deep = room - norm(lines) > _TOUCHING
    if not (deep & (weights[:, None] == 1)).any():
        return False
    hit, radius = deep.any(0), max(round(EASE * analysis.rate), 1)
    pairs, shares, lines, room, deep = pairs[:, hit], shares[..., hit], lines[:, hit], room[hit], deep[:, hit]
    normals = unit(moving_mean(moving_mean(_ways_out(lines, deep), radius), radius))
    apart = dot(lines, normals)
    pushes = envelope(np.where(deep, room - _TOUCHING / 2 - apart, 0), radius) * weights[:, None]
    gaps = np.where(pushes > 0, apart + pushes, -9)
    offsets = moving_mean(shares.swapaxes(0, 1), radius).swapaxes(0, 1)[..., None] * volumes.spans[pairs][:, None]
    gaps += dot(_separations(world, volumes.bones[pairs], offsets) / size - lines, normals)
    for stretch in (np.arange(*run) for run in runs(pushes.any(1))):
        own = pushes[stretch].any(0)
        # A limb that stands gives way only to another that does.
        numbers = np.setdiff1d(volumes.limbs[pairs[:, own]], [-1])
        stands = np.isin(numbers, [analysis.limbs.index(leg) for leg in analysis.stance.legs])
        mixed = ~np.isin(volumes.limbs[pairs[:, own]], [*numbers[~stands]]).any(0)
        numbers = np.union1d(numbers[~stands], np.setdiff1d(volumes.limbs[pairs[:, own][:, mixed]], [-1]))
        turning, held = sorted(b for n in numbers for b in analysis.limbs[n].joints), np.array(ends)[numbers]

        def terms(
            rows: Array, own: Array = own, numbers: Array = numbers, turning: list[int] = turning, held: Array = held
        ) -> list[Term]:
            places, facings = world.positions[rows][:, held], world.rotations[rows][:, held]
            firm = firmness[rows][:, numbers, None, None]
            return [
                keeping_rotations(analysis, fit, turning, rows),
                Places(held, places, steady_weights(places, 1.0) * firm),
                Facings(held, facings, steady_weights(places, 0.2) * firm),
                Apart(
                    volumes.bones[pairs[:, own]], offsets[:, rows][:, :, own], normals[rows][:, own], gaps[rows][:, own]
                ),
            ]

        nudge(analysis, fit, stretch, terms, turning, [])
    return True


def _ways_out(lines: Array, deep: Array) -> Array:
    """Return the directions (frames, pairs, 3) in which to push each pair of capsules apart.

    Deep inside, the nearest way out flips about, so it is steered by where the limb went in and came out.
    """
    sides = unit(lines)
    for pair in range(lines.shape[1]):
        for start, stop in runs(deep[:, pair]):
            first, last = lines[max(start - 1, 0), pair], lines[min(stop, len(lines) - 1), pair]
            own = lines[start:stop, pair]
            sides[start:stop, pair] = unit(own + np.linspace(first, last, stop - start) + own.mean(0))
    return sides


def _separations(world: Pose, pairs: Array, offsets: Array) -> Array:
    """Return the vectors (frames, pairs, 3) between two points, each given by a bone and an offset in its space."""
    own, other = (
        world.at(slice(None), bones).carry(Pose(world.rotations[:1, :1], at)).positions
        for bones, at in zip(pairs, offsets)
    )
    return own - other
