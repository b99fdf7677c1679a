"""Decide what is still right around the chosen bones.

A bad bone's child may be right in the world, right only in orientation, or carried along. Whatever is wrong jolts at
the moments that the chosen bones do, and whatever is right runs smoothly through them.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..motion.arrays import Array, norm
from ..motion.series import ranked
from .jolts import jolts, lags
from .study import Study

_WRONG = 2.5  # a jolt this many times the usual, at the moments of the fault
_CLEAR = 6.0  # a jolt this many times the usual, at any moment
_QUIET = 2e-3  # radians or body sizes: jolts under this mean nothing, however smooth the take
_CONTEXT = 2.0  # seconds on each side that show what is usual


@dataclass
class Plan:
    """Bones in none of these lists keep their own channels and follow their parents."""

    turned: list[int] = field(default_factory=list)  # the rotation is unknown
    moved: list[int] = field(default_factory=list)  # the position in the parent's space is unknown
    facing: list[int] = field(default_factory=list)  # the orientation in the world is right
    placed: list[int] = field(default_factory=list)  # the head's place in the world is right

    @property
    def changed(self) -> list[int]:
        """The bones whose channels the repair rewrites, parents first."""
        return sorted({*self.turned, *self.moved, *self.facing})

    def unknown(self, parents: Array) -> tuple[Array, Array]:
        """(bones,) each: whose head, and whose orientation, is not known in the world."""
        adrift, askew = np.zeros((2, len(parents)), bool)
        for bone, parent in enumerate(parents):
            carried = parent >= 0 and (adrift[parent] or askew[parent])
            adrift[bone] = (carried or bone in self.moved) and bone not in self.placed
            askew[bone] = (bone in self.turned or (parent >= 0 and askew[parent])) and bone not in self.facing
        return adrift, askew


@dataclass(frozen=True)
class Evidence:
    """Per bone: how one of its tracks behaves over the range."""

    shared: Array  # its jolt at the moments of the fault, over its usual jolt
    peak: Array  # its greatest jolt, over its usual jolt
    size: Array  # its jolt at the moments of the fault, in radians or body sizes

    @property
    def wrong(self) -> Array:
        return (self.shared > _WRONG) | (self.peak > _CLEAR)


def decide(study: Study, bones: list[int], rows: slice, child: str) -> Plan:
    """`child` is AUTO, KEEP or FOLLOW."""
    skeleton, anatomy = study.skeleton, study.anatomy
    chosen = np.isin(np.arange(len(skeleton)), bones)
    below = skeleton.lineage[bones].any(0)
    bend, shift, facing, place = weigh(study, chosen, below, rows)
    dead_turn = (study.turning.dead[rows].mean(0) > 0.3) | study.no_rotation[rows].any(0)
    dead_move = (study.moving.dead[rows].mean(0) > 0.3) | study.no_position[rows].any(0)
    bad_turn, bad_move = bend.wrong | dead_turn, shift.wrong | dead_move
    # With no plain sign of which channels are at fault, the user's word stands for all of them.
    strongest = max(bend.peak[chosen].max(), shift.peak[chosen].max())
    if strongest < _CLEAR and not (dead_turn | dead_move)[chosen].any():
        shifted = shift.shared[chosen].max() > max(_WRONG, bend.shared[chosen].max())
        bad_turn, bad_move = bad_turn | (chosen & ~shifted), bad_move | (chosen & anatomy.moves)

    plan = Plan()
    # What each bone inherits: how far its parent's orientation and its own head may be off, and from dead values.
    swing, stray, guessed, direct = np.zeros(len(chosen)), np.zeros(len(chosen)), np.zeros_like(chosen), chosen.copy()
    for bone in np.flatnonzero(below).tolist():
        parent = skeleton.parents[bone]
        if parent >= 0 and below[parent]:
            swing[bone], guessed[bone] = swing[parent], guessed[parent]
            stray[bone] = stray[parent] + swing[parent] * norm(anatomy.usual.positions[bone]) / study.size
            direct[bone] |= chosen[parent] or (direct[parent] and not anatomy.turns[parent] and swing[parent] > 0)
        forced = child != "AUTO" and not chosen[bone]
        keep = forced and child == "KEEP" and direct[bone] and not study.no_rotation[rows, bone].any()
        if forced and not keep:
            continue

        # Right below the chosen bones, a child is believed unless it jolts. Anywhere else it has to prove itself.
        believable = direct[bone] and not guessed[bone]
        if believable and not chosen[bone]:
            faces_right = _stays_facing(bend, facing, bone, strongest, swing[bone])
        else:
            faces_right = bend.shared[bone] > max(_WRONG, 3 * facing.shared[bone]) and not facing.wrong[bone]
        faces_right = keep or (faces_right and not (believable and dead_turn[bone]))
        faces_right &= bool(swing[bone] > 0 and skeleton.can_turn[bone])
        eligible = faces_right or (believable and not chosen[bone])
        placed = stray[bone] > 0 and (keep or (eligible and _stays_put(shift, place, bone, strongest, stray[bone])))

        if skeleton.can_move[bone] and bad_move[bone] and (chosen[bone] or placed or faces_right):
            plan.moved.append(bone)
            stray[bone] += max(shift.size[bone], _QUIET)
            guessed[bone] |= dead_move[bone]
        if placed:
            plan.placed.append(bone)
            stray[bone] = 0
        if faces_right:
            plan.facing.append(bone)
            swing[bone], guessed[bone] = 0, guessed[bone] and not placed
        elif chosen[bone] and bad_turn[bone] and skeleton.can_turn[bone]:
            plan.turned.append(bone)
            swing[bone] += max(bend.size[bone], _QUIET)
            guessed[bone] |= dead_turn[bone]
    return plan


def _stays_put(shift: Evidence, place: Evidence, bone: int, strongest: float, stray: float) -> bool:
    """Whether a head runs smoothly in the world, and moves far less than its parents' fault would have carried it."""
    smooth = (place.shared[bone] < _WRONG and place.peak[bone] < 2 * _CLEAR) or place.size[bone] < 0.04 * stray
    unmoved = strongest < _WRONG or place.size[bone] < 0.2 * stray or place.shared[bone] < 0.7
    moved_to_stay = shift.shared[bone] > _CLEAR and shift.size[bone] > 3 * place.size[bone]
    return bool((smooth and unmoved) or moved_to_stay)


def _stays_facing(bend: Evidence, facing: Evidence, bone: int, strongest: float, swing: float) -> bool:
    if strongest < _WRONG and facing.peak[bone] < _WRONG:  # no fault shows: staying put does the least harm
        return bool(bend.peak[bone] > 0.05)
    return bool(facing.shared[bone] < bend.shared[bone] and facing.size[bone] < bend.size[bone] > 0.3 * swing)


def weigh(study: Study, chosen: Array, below: Array, rows: slice) -> list[Evidence]:
    """Evidence on the local rotation, local position, world rotation and world position of the bones `below`."""
    margin = max(round(_CONTEXT * study.rate), 48)
    start = max(rows.start - margin, 0)
    context = slice(start, min(rows.stop + margin, len(study)))
    local, world = study.local.at(context, below), study.world.at(context, below)
    turns = np.concatenate([local.rotations, world.rotations], 1, dtype=np.float32)
    moves = np.concatenate([local.positions, world.positions], 1) / study.size
    numbers = np.arange(context.start, context.stop)
    inside = (numbers >= rows.start - 1) & (numbers <= rows.stop)

    sizes, ratios = [], []
    for lag in lags(study.rate):
        clear = (numbers < rows.start - lag) | (numbers >= rows.stop + lag)
        # (tracks, frames, bones), in the order of the result
        found = (
            np.stack([jolts(turns, lag).T, jolts(moves, lag).T])
            .reshape(4, -1, len(numbers))[[0, 2, 1, 3]]
            .swapaxes(1, 2)
        )
        usual = ranked(found[:, clear], 0.85, 1)[:, None] if clear.sum() > 2 * lag + 4 else 0
        sizes.append(found[:, inside])
        ratios.append(found[:, inside] / (usual + _QUIET))
    # The fault shows best at one lag: a single frame if it starts at once, more if it eases in.
    own = np.array([ratio[:2][..., chosen[below]].max((0, 2)) for ratio in ratios])
    best = int(own.max(1).argmax())
    moments = own[best] ** 3 + 1e-30
    moments /= moments.sum()

    def per_bone(values: Array) -> Array:
        full = np.zeros(len(below))
        full[below] = values
        return full

    peaks = np.max(ratios, (0, 2))
    return [
        Evidence(
            per_bone(moments @ ratios[best][track]), per_bone(peaks[track]), per_bone(moments @ sizes[best][track])
        )
        for track in range(4)
    ]
