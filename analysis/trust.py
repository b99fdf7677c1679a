"""Decide what is still right around the chosen bones.

A bad bone's child may be right in the world, right only in orientation, or carried along. Whatever is wrong jolts at
the moments that the chosen bones do, and whatever is right runs smoothly through them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..motion.arrays import Array, norm
from ..motion.series import ranked, widen
from .acceleration import jolts_at, lags
from .take_analysis import TakeAnalysis

_WRONG_JOLT_RATIO = 2.5  # a jolt this many times the usual, at the moments of the fault
_CLEAR_JOLT_RATIO = 6.0  # a jolt this many times the usual, at any moment
_LEAST_JOLT = 2e-3  # radians or body sizes: jolts under this mean nothing, however smooth the take
_LEVER = 0.25  # body sizes
_CONTEXT = 2.0  # seconds on each side that show what is usual
_USUAL_SAMPLES = 96  # frames that are enough for that


@dataclass
class Plan:
    """Bones in none of these lists keep their own channels and follow their parents."""

    unknown_rotation: list[int] = field(default_factory=list)  # the rotation is unknown
    unknown_position: list[int] = field(default_factory=list)  # the position in the parent's space is unknown
    fixed_orientation: list[int] = field(default_factory=list)  # the orientation in the world is right
    fixed_position: list[int] = field(default_factory=list)  # the head's place in the world is right

    @property
    def changed(self) -> list[int]:
        """The bones whose channels the repair rewrites, parents first."""
        return sorted({*self.unknown_rotation, *self.unknown_position, *self.fixed_orientation})

    def unknown(self, parents: Array) -> tuple[Array, Array]:
        """Return two masks (bones,): whose head, and whose orientation, is not known in the world."""
        position_unknown, orientation_unknown = np.zeros((2, len(parents)), bool)
        for bone, parent in enumerate(parents):
            carried = parent >= 0 and (position_unknown[parent] or orientation_unknown[parent])
            position_unknown[bone] = (carried or bone in self.unknown_position) and bone not in self.fixed_position
            orientation_unknown[bone] = (
                bone in self.unknown_rotation or (parent >= 0 and orientation_unknown[parent])
            ) and bone not in self.fixed_orientation
        return position_unknown, orientation_unknown


@dataclass(frozen=True)
class JoltStatistics:
    """Per bone: how one of its tracks behaves over the range."""

    shared: Array  # its jolt at the moments of the fault, over its usual jolt
    peak: Array  # its greatest jolt, over its usual jolt
    size: Array  # its jolt at the moments of the fault, in radians or body sizes

    @property
    def wrong(self) -> Array:
        return (self.shared > _WRONG_JOLT_RATIO) | (self.peak > _CLEAR_JOLT_RATIO)


@dataclass(frozen=True)
class BoneSymptoms:
    """Per bone: what its tracks show over the range."""

    bend: JoltStatistics  # of the rotation in the parent's space
    shift: JoltStatistics  # of the position there
    facing: JoltStatistics  # of the rotation in the world
    place: JoltStatistics  # of the position there
    dead_turn: Array  # the rotation was not measured
    dead_move: Array
    lost: Array  # the rotation has no value somewhere
    strongest: float  # the greatest jolt of the chosen bones, over their usual


@dataclass
class Inherited:
    """What the bones above hand down to one."""

    swing: float = 0.0  # how far the parent's orientation may be off
    stray: float = 0.0  # how far the bone's own head may be off
    lever: float = 0.0  # its distance from the first bone that may be turned wrong, in body sizes
    guessed: bool = False  # whether dead values have a part in that
    direct: bool = False  # whether the bone is chosen, or hangs right below one that is


def plan_repair(analysis: TakeAnalysis, bones: list[int], rows: slice, child: str, posed: Sequence[int] = ()) -> Plan:
    """Return what is unknown and what is right around the bones.

    `child` is AUTO, KEEP or FOLLOW. On the `posed` rows the animator has set the bones, so jolts say nothing.
    """
    skeleton = analysis.skeleton
    chosen, below = np.isin(np.arange(len(skeleton)), bones), skeleton.lineage[bones].any(0)
    signs = _read_signs(analysis, chosen, below, rows, posed)
    bad_turn, bad_move = _blame_channels(signs, chosen, analysis.anatomy.moves)
    if skeleton.controls is not None:  # a control turns all of its bones, though fast motion may hide that in some
        frame = float(analysis.take.frames[rows.start])
        owners = np.array([skeleton.controls.of(bone, frame) for bone in range(len(skeleton))])
        bad_turn = bad_turn | np.isin(owners, owners[bad_turn & chosen & (owners != "")])
    plan, handed = Plan(), dict[int, Inherited]()
    for bone in np.flatnonzero(below).tolist():
        handed[bone] = state = _inherit(analysis, handed, chosen, bone)
        if (verdict := _judge_in_world(signs, state, bone, bool(chosen[bone]), child, skeleton.can_turn[bone])) is None:
            continue
        faces_right, placed = verdict
        # Close below the fault, a head stays put whenever the turn is about the line to it.
        placed &= faces_right or child == "KEEP" or state.lever > _LEVER or bool(plan.unknown_position)
        if skeleton.can_move[bone] and bad_move[bone] and (chosen[bone] or placed or faces_right):
            plan.unknown_position.append(bone)
            state.stray += max(signs.shift.size[bone], _LEAST_JOLT)
            state.guessed |= signs.dead_move[bone]
        if placed:
            plan.fixed_position.append(bone)
            state.stray = 0
        if faces_right:
            plan.fixed_orientation.append(bone)
            state.swing, state.guessed = 0, state.guessed and not placed
        elif chosen[bone] and bad_turn[bone] and skeleton.can_turn[bone]:
            plan.unknown_rotation.append(bone)
            state.swing += max(signs.bend.size[bone], _LEAST_JOLT)
            state.guessed |= signs.dead_turn[bone]
    return plan


def _read_signs(analysis: TakeAnalysis, chosen: Array, below: Array, rows: slice, posed: Sequence[int]) -> BoneSymptoms:
    bend, shift, facing, place = _jolt_statistics(analysis, chosen, below, rows, posed)
    lost = analysis.no_rotation[rows].any(0)
    dead_turn = (analysis.turning.dead[rows].mean(0) > 0.3) | lost
    dead_move = (analysis.moving.dead[rows].mean(0) > 0.3) | analysis.no_position[rows].any(0)
    strongest = max(bend.peak[chosen].max(), shift.peak[chosen].max())
    return BoneSymptoms(bend, shift, facing, place, dead_turn, dead_move, lost, strongest)


def _blame_channels(signs: BoneSymptoms, chosen: Array, moves: Array) -> tuple[Array, Array]:
    """Return two masks (bones,): whose rotation is at fault, and whose position."""
    # A bone that happens to hold still is not to blame for a jump of its position.
    idle = signs.shift.wrong & ~signs.dead_move & ~signs.lost
    bad_turn, bad_move = signs.bend.wrong | (signs.dead_turn & ~idle), signs.shift.wrong | signs.dead_move
    if signs.strongest >= _CLEAR_JOLT_RATIO or (signs.dead_turn | signs.dead_move)[chosen].any():
        return bad_turn, bad_move
    # With no plain sign of which channels are at fault, the user's word stands for all of them.
    shifted = signs.shift.shared[chosen].max() > max(_WRONG_JOLT_RATIO, signs.bend.shared[chosen].max())
    return bad_turn | (chosen & ~shifted), bad_move | (chosen & moves)


def _inherit(analysis: TakeAnalysis, handed: dict[int, Inherited], chosen: Array, bone: int) -> Inherited:
    """Return how far a bone may be off because of the bones above it, whose states are in `handed`."""
    parent, anatomy = int(analysis.skeleton.parents[bone]), analysis.anatomy
    if (above := handed.get(parent)) is None:
        return Inherited(direct=chosen[bone])
    length = float(norm(anatomy.usual.positions[bone])) / analysis.size
    direct = chosen[bone] or chosen[parent] or (above.direct and not anatomy.turns[parent] and above.swing > 0)
    return Inherited(
        above.swing,
        above.stray + above.swing * length,
        (above.lever + length) * (above.swing > 0),
        above.guessed,
        direct,
    )


def _judge_in_world(
    signs: BoneSymptoms, state: Inherited, bone: int, chosen: bool, child: str, can_turn: bool
) -> tuple[bool, bool] | None:
    """Return whether a bone's orientation, and its position, are right in the world. None if it is told to follow."""
    bend, facing = signs.bend, signs.facing
    if child != "AUTO" and not chosen:
        if child == "KEEP" and state.direct and not signs.lost[bone]:
            return bool(state.swing > 0 and can_turn), state.stray > 0
        return None
    # Right below the chosen bones, a child is believed unless it jolts. Anywhere else it has to prove itself.
    believable = state.direct and not state.guessed
    if believable and not chosen:
        faces_right = _stays_facing(bend, facing, bone, signs.strongest, state.swing)
    else:
        faces_right = bend.shared[bone] > max(_WRONG_JOLT_RATIO, 3 * facing.shared[bone]) and not facing.wrong[bone]
    faces_right = bool(faces_right and not signs.dead_turn[bone] and state.swing > 0 and can_turn)
    eligible = state.stray > 0 and (faces_right or (believable and not chosen))
    return faces_right, bool(eligible and _stays_put(signs.shift, signs.place, bone, signs.strongest, state.stray))


def _stays_put(shift: JoltStatistics, place: JoltStatistics, bone: int, strongest: float, stray: float) -> bool:
    """Return whether a head runs smoothly in the world, and moves far less than its parents' fault would carry it."""
    smooth = (place.shared[bone] < _WRONG_JOLT_RATIO and place.peak[bone] < 2 * _CLEAR_JOLT_RATIO) or place.size[
        bone
    ] < 0.04 * stray
    unmoved = strongest < _WRONG_JOLT_RATIO or place.size[bone] < 0.2 * stray or place.shared[bone] < 0.7
    moved_to_stay = shift.shared[bone] > _CLEAR_JOLT_RATIO and shift.size[bone] > 3 * place.size[bone]
    return bool((smooth and unmoved) or moved_to_stay)


def _stays_facing(bend: JoltStatistics, facing: JoltStatistics, bone: int, strongest: float, swing: float) -> bool:
    if (
        strongest < _WRONG_JOLT_RATIO and facing.peak[bone] < _WRONG_JOLT_RATIO
    ):  # no fault shows: staying put does the least harm
        return bool(bend.peak[bone] > 0.05)
    return bool(facing.shared[bone] < bend.shared[bone] and facing.size[bone] < bend.size[bone] > 0.3 * swing)


def _jolt_statistics(
    analysis: TakeAnalysis, chosen: Array, below: Array, rows: slice, posed: Sequence[int] = ()
) -> list[JoltStatistics]:
    """Return statistics of the local rotation, local position, world rotation and world position of those `below`."""
    margin, all_lags = max(round(_CONTEXT * analysis.rate), 48), lags(analysis.rate)
    context = np.arange(max(rows.start - margin, 0), min(rows.stop + margin, len(analysis)))
    inside = context[(context >= rows.start - 1) & (context <= rows.stop)]
    troubled = (analysis.pending[context] | analysis.breaks[context])[:, below].any(1)
    clear = (context < rows.start - all_lags[-1]) | (context >= rows.stop + all_lags[-1])
    if (calm := clear & ~widen(troubled, all_lags[-1])).sum() > len(clear) / 5:  # other faults are not what is usual
        clear = calm
    usual_rows = context[clear][:: clear.sum() // _USUAL_SAMPLES + 1]
    near, bones = slice(context[0], context[-1] + 1), np.flatnonzero(below)
    local, world = analysis.local.at(near, bones), analysis.world.at(near, bones)
    turns = np.concatenate([local.rotations, world.rotations], 1, dtype=np.float32)
    moves = (np.concatenate([local.positions, world.positions], 1) / analysis.size).astype(np.float32)
    at = np.r_[inside, usual_rows] - near.start
    # (lags, tracks, rows, bones), with the tracks in the order of the result
    found = np.stack(
        [jolts_at(track, at, all_lags).reshape(len(all_lags), len(at), 2, -1) for track in (turns, moves)], 3
    )
    found = found.reshape(len(all_lags), len(at), 4, -1).swapaxes(1, 2)
    sizes = found[:, :, : len(inside)]
    for own_sizes, lag in zip(sizes, all_lags):
        own_sizes[:, np.isin(inside, np.add.outer(np.array(posed, int), [-lag, 0, lag]))] = 0
    usual = ranked(found[:, :, len(inside) :], 0.85, 2)[:, :, None] if len(usual_rows) > 6 else 0
    ratios = sizes / (usual + _LEAST_JOLT)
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
        JoltStatistics(
            per_bone(moments @ ratios[best][track]), per_bone(peaks[track]), per_bone(moments @ sizes[best][track])
        )
        for track in range(4)
    ]
