"""Join two takes of one skeleton. A join is a gap whose far side is free to turn and move along the floor.

The second take is first put where the hips' speed and turning would take it, and the gap is filled like a dropout.
Feet that slide in that fill show how far off the place was, so the second take is moved by that much and the gap
is filled again.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..analysis.contacts import Footing
from ..analysis.take_analysis import TakeAnalysis
from ..common import wording
from ..errors import BonesetterError
from ..motion import Pose, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, perpendicular, reject
from ..motion.input_limits import check_size
from ..motion.series import smoothstep
from ..repair import Fault, repair_faults
from .heading import FloorPath, carriers_of, gapless_analysis, moved, turns_about
from .matching import SEARCH_RATE, pose_features

GAPS = (0.0, 10.0)  # seconds
_CONTEXT = 60.0  # seconds of each take that the fill learns from
_SPEED_TIME = 0.07  # seconds beside the gap over which speeds are measured
_SPEED_LASTS, _TURNING_LASTS = 1.0, 0.3  # seconds
_MOST_CUT = 1.0  # seconds that may be cut from each take, when no gap is given
_CUT_COST = 0.03  # body sizes of mismatch that are worth cutting one second
_OVERLAP = 0.1  # seconds on each side of the best match that are filled anew
_CATCHING_UP = 0.5  # body sizes a second: the mean speed of the joints from one pose to an unlike one
_LONGEST_CHOSEN = 1.0  # seconds
_FILLS = 2
_PATH_DOUBT = 0.25  # body sizes by which the hips' speeds misplace the far side of a gap of one second
_TURN_ARM = 0.3  # body sizes that a turn of one radian counts for
_SLIP_LASTS = 0.1  # seconds: a foot gives a new opinion this often


@dataclass(frozen=True, eq=False)
class Join:
    take: Take  # with frames numbered on from the first take's
    kept: int  # rows of the first take, which come first
    gap: int  # new rows
    skipped: int  # rows that were cut from the start of the second take
    review: str  # why a person has to look at the gap; empty if nobody does
    cut: int = 0  # rows that were cut from the end of the first take

    def summary(self) -> str:
        """Return a sentence that says what was done."""
        after = self.take.frames[self.kept - 1]
        text = f"Joined after frame {after:g}, with {wording.count(self.gap, 'new frame')}"
        if self.cut or self.skipped:
            text += f", in place of the last {self.cut} of one take and the first {self.skipped} of the next"
        return f"{text}. It needs review: {self.review}." if self.review else f"{text}."


def join(first: Take, second: Take, gap: float | None = None) -> Join:
    """Return one take that plays the first, then `gap` new seconds, then the second, moved as a whole.

    Both have the same bones and rate. With no gap given, a little may be cut from each so that they meet best.
    """
    check_joinable(first)
    check_joinable(second)
    if gap is not None and not GAPS[0] <= gap <= GAPS[1]:
        raise BonesetterError(f"The gap must be from {GAPS[0]:g} to {GAPS[1]:g} seconds, not {gap:g}.")
    reach = round(_CONTEXT * first.rate)
    start = max(len(first) - reach, 0)
    before = gapless_analysis(first.part(slice(start, None)))
    after = gapless_analysis(replace(second.part(slice(reach)), skeleton=first.skeleton, rate=first.rate))
    if gap is None:
        kept, count, skipped = _best_cut(before, after)
    else:
        kept, count, skipped = len(before), round(gap * first.rate), 0
    check_size(start + kept + count + len(second), len(first.skeleton))

    carriers = _common_carriers(before, after)
    placement = _first_placement(before, after, kept, count, skipped)
    rows, review = slice(kept, kept + count), ""
    between = _missing(before, count)
    for _ in range(_FILLS if count else 0):
        placed = moved(first.skeleton, after.local.at(slice(skipped, None)), carriers, placement)
        with_gap = _in_a_row(before.take, before.local.at(slice(kept)), _missing(before, count), placed)
        filled, review = _filled(with_gap, rows)
        correction = _path_correction(TakeAnalysis(filled), rows, before.up)
        placement = correction.at(-1).carry(placement)
        between = moved(first.skeleton, filled.local.at(rows), carriers, correction.at(slice(-1)))
    placed = moved(first.skeleton, second.local.at(slice(skipped, None)), carriers, placement)
    return Join(
        _in_a_row(first, first.local.at(slice(start + kept)), between, placed),
        start + kept,
        count,
        skipped,
        review,
        len(before) - kept,
    )


def check_joinable(take: Take) -> None:
    if len(take) < 2:
        raise BonesetterError("Each take of a join needs at least two frames.")


def _best_cut(before: TakeAnalysis, after: TakeAnalysis) -> tuple[int, int, int]:
    """Return the rows to keep of the first take, the rows to fill, and the rows to skip of the second."""
    rate = before.take.rate
    stride = max(round(rate / SEARCH_RATE), 1)
    back, ahead = (np.arange(0, min(_MOST_CUT * rate, len(each) / 3), stride).astype(int) for each in (before, after))
    ends, starts = pose_features(before)[-1 - back], pose_features(after, before)[ahead]
    mismatch = np.linalg.norm(ends[:, None] - starts, axis=-1)
    costs = mismatch + _CUT_COST * (back[:, None] + ahead) / rate
    row, column = np.unravel_index(costs.argmin(), costs.shape)
    overlap = min(round(_OVERLAP * rate), min(len(before), len(after)) // 4)
    # What is near is made up within the overlap. Only the rest needs time of its own.
    extra = np.clip(mismatch[row, column] / _CATCHING_UP - 2 * _OVERLAP, 0, _LONGEST_CHOSEN - 2 * _OVERLAP)
    kept, skipped = len(before) - int(back[row]) - overlap, int(ahead[column]) + overlap
    return kept, max(2 * overlap - 1, 0) + round(extra * rate), skipped


def _common_carriers(before: TakeAnalysis, after: TakeAnalysis) -> list[int]:
    bones = sorted({*carriers_of(before), *carriers_of(after)})
    return [bone for bone in bones if before.skeleton.lineage[bones, bone].sum() == 1]


def _first_placement(before: TakeAnalysis, after: TakeAnalysis, kept: int, count: int, skipped: int) -> Pose:
    """Return the rigid motion that takes the second take to where the hips' speeds on both sides of the gap lead."""
    up, rate = before.up, before.take.rate
    paths = FloorPath.of(before, up), FloorPath.of(after, up)
    lag = max(min(round(_SPEED_TIME * rate), kept - 1, len(after) - skipped - 1), 1)
    spans = (kept - 1 - lag, kept - 1), (skipped, skipped + lag)
    edges = kept - 1, skipped
    turnings = [(path.headings[end] - path.headings[start]) / lag for path, (start, end) in zip(paths, spans)]
    speeds = [(path.places[end] - path.places[start]) / lag for path, (start, end) in zip(paths, spans)]

    def carried(seconds: float) -> float:
        """Return the frames for which each side's speed counts, if speeds change within this time."""
        return float(seconds * rate * np.tanh((count + 1) / (2 * seconds * rate)))

    angle = paths[0].headings[edges[0]] + sum(turnings) * carried(_TURNING_LASTS) - paths[1].headings[edges[1]]
    turn = turns_about(up, angle)
    place = paths[0].places[edges[0]] + (speeds[0] + quat.rotate(turn, speeds[1])) * carried(_SPEED_LASTS)
    return Pose(turn, place - quat.rotate(turn, paths[1].places[edges[1]]))


def _path_correction(analysis: TakeAnalysis, gap: slice, up: Array) -> Pose:
    """Return rigid motions (gap rows + 1,) that grow smoothly over the gap, and keep its standing feet the stillest.

    The last is for all that follows the gap.
    """
    count = gap.stop - gap.start + 1
    steps = max(round(count * SEARCH_RATE / analysis.rate), 1)
    rows = np.unique(np.linspace(gap.start - 1, gap.stop, steps + 1).round()).astype(int)
    if (footing := Footing.around(analysis, gap, rows, [])) is None:
        return Pose(quat.identity(count), np.zeros((count, 3)))
    feet = analysis.world.at(rows).at(slice(None), footing.bones)
    points = (feet.positions + quat.rotate(feet.rotations, footing.offsets)) / analysis.size
    pivot = reject(analysis.world.positions[gap, analysis.body.hub].mean(0), up)
    side = perpendicular(up)
    # How each point moves with a turn about the pivot, and with a shift along each of two level axes.
    moves = np.stack(np.broadcast_arrays(np.cross(up, points - pivot / analysis.size), side, np.cross(up, side)), -1)
    moves = moves * smoothstep((rows - rows[0]) / count)[:, None, None, None]
    seconds = np.diff(footing.times)[:, None, None]
    duration = count / analysis.rate
    stiffness = np.diag([_TURN_ARM**2, 1, 1]) / (_PATH_DOUBT**2 * duration**3)
    amounts = np.zeros(3)
    for _ in range(5):
        weights = footing.firmness(points + moves @ amounts)[..., None] / seconds * np.sqrt(seconds / _SLIP_LASTS)
        slips = (weights * reject(np.diff(points, axis=0), up)).ravel()
        rates = (weights[..., None] * np.diff(moves, axis=0)).reshape(-1, 3)
        amounts = -np.linalg.solve(rates.T @ rates + stiffness, rates.T @ slips)
    shares = smoothstep(np.arange(1, count + 1) / count)
    turns = turns_about(up, amounts[0] * shares)
    shift = (amounts[1] * side + amounts[2] * np.cross(up, side)) * analysis.size
    return Pose(turns, pivot - quat.rotate(turns, pivot) + np.outer(shares, shift))


def _missing(analysis: TakeAnalysis, count: int) -> Pose:
    """Return poses (count, bones) in which all that can be animated is missing."""
    local = analysis.local.at(np.full(count, -1))
    local.rotations[:, analysis.skeleton.can_turn] = np.nan
    local.positions[:, analysis.skeleton.can_move] = np.nan
    return local


def _in_a_row(like: Take, *parts: Pose) -> Take:
    """Return a take that plays the parts one after another, with frames numbered on from those of `like`."""
    local = Pose(*map(np.concatenate, zip(*parts)))
    step = (like.frames[-1] - like.frames[0]) / (len(like) - 1)
    return replace(like, local=local, frames=like.frames[0] + step * np.arange(len(local.rotations)), unkeyed=None)


def _filled(take: Take, gap: slice) -> tuple[Take, str]:
    """Return the take with its gap filled, and any reason to review the fill."""
    take = replace(take, skeleton=replace(take.skeleton, controls=None))
    fault = Fault(take.skeleton.names, float(take.frames[gap.start]), float(take.frames[gap.stop - 1]), "dropout")
    (repair,) = repair_faults(take, [fault])
    return take.patched([repair.patch]), repair.review
