"""Recognise a take that loops, keep its seam closed while tools change it, and close one that nearly loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..errors import BonesetterError
from ..motion import Pose, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, reject
from ..motion.take import Patch, forward
from .easing import changes, check_whole, difference, displaced, faded
from .problem import PoseProblem

FEWEST_FRAMES = 8
_CLOSED_SEAM = 1e-3  # radians or body sizes: a narrower seam is closed
NEARLY_CLOSED = 0.03  # likewise: a control rig's IK may leave a closed seam this wide
_WIDEST_SEAM = 1.0  # likewise: no blend hides a wider seam
_IN_PLACE = 0.15  # likewise: a body that ends nearer than this to where it began was not meant to travel or turn
_BLEND_TIME = 0.4  # seconds on each side of the seam
_UNROLLED_TIME = 3.0  # seconds that a tool sees beyond each end


@dataclass(frozen=True, eq=False)
class Loop:
    """A take that repeats, carried along by one rigid motion in each cycle."""

    analysis: TakeAnalysis
    period: int  # rows: one fewer than the take has, if its last frame repeats its first
    carrier: int  # the bone that takes the body along
    travel: Pose  # what one cycle does to that bone, in the world
    others: tuple[tuple[int, Pose], ...] = ()  # likewise for the bones that travel and do not hang from that one

    @classmethod
    def of(cls, analysis: TakeAnalysis, ignored: Sequence[int] = (), seam: float = _CLOSED_SEAM) -> Loop | None:
        """Return the take's loop, or None if it does not loop.

        The last frame may differ from the first by `seam`, in radians or body sizes, and by more on `ignored` bones.
        """
        judged = np.ones(len(analysis.skeleton), bool)
        judged[list(ignored)] = False
        if len(analysis) < 6 or not (judged & (analysis.anatomy.turns | analysis.anatomy.moves)).any():
            return None
        repeating = cls.fitted(analysis, len(analysis) - 1)
        if repeating.seam(analysis.local)[judged].max() < seam:
            return repeating
        # With no repeated frame, the step over the seam has to be as regular as those beside it.
        loop = cls.fitted(analysis, len(analysis))
        poses = loop.beyond(analysis.local, np.arange(len(analysis) - 5, len(analysis) + 5))
        steps = loop.sizes(np.diff(difference(poses.at(slice(-1)), poses.at(slice(1, None))), axis=0))[:, judged]
        across, beside = steps[3:5].max(0), steps[[0, 1, 2, 5, 6, 7]].max(0)
        moving = loop.sizes(difference(poses.at(3), poses.at(6)))[judged].max()
        return loop if across.max() < moving * 0.6 and (across < 2 * beside + 0.1 * moving).all() else None

    @classmethod
    def fitted(cls, analysis: TakeAnalysis, period: int, least: float = 0.0) -> Loop:
        """Return a loop of this period, with the turn about up and the move along the floor between the take's ends.

        A turn or a move that is under `least`, in radians or body sizes, counts as none.
        """
        anatomy, lineage = analysis.anatomy, analysis.skeleton.lineage
        hub, active = anatomy.hubs[np.argmax(anatomy.reach[anatomy.hubs])], anatomy.turns | anatomy.moves
        carriers = np.flatnonzero(lineage[:, hub] & active)
        carrier = int(carriers[0] if len(carriers) else hub)
        travel, others = _travel(analysis, carrier, period, least), []
        for bone in np.flatnonzero(anatomy.moves & (lineage[active].sum(0) == 1) & ~lineage[carrier]).tolist():
            first, last = analysis.world.at(0, bone), analysis.world.at(-1, bone)
            stayed, followed = (norm(last.positions - each.positions) for each in (first, travel.carry(first)))
            # A second body goes its own way. A prop or an IK target must keep its place beside the first.
            if min(stayed, followed) > _IN_PLACE * analysis.size and any(
                lineage[bone, limb.end] for limb in analysis.limbs
            ):
                others.append((bone, _travel(analysis, bone, period, least)))
            elif followed < stayed:
                others.append((bone, travel))
        return cls(analysis, period, carrier, travel, tuple(others))

    @property
    def travels(self) -> tuple[tuple[int, Pose], ...]:
        """Each bone that is carried along, with what one cycle does to it."""
        return ((self.carrier, self.travel), *self.others)

    def sizes(self, change: Array) -> Array:
        """Return the larger of each `difference`'s (..., 6) turn in radians and its move in body sizes."""
        return np.maximum(norm(change[..., :3]), norm(change[..., 3:]) / self.analysis.size)

    def seam(self, local: Pose) -> Array:
        """Return how far each bone (bones,) is on the last frame from where the next cycle would start it."""
        return self.sizes(difference(local.at(-1), self.beyond(local, np.array([self.period])).at(0)))

    def beyond(self, local: Pose, rows: Array) -> Pose:
        """Return the take's `local` poses at rows that may lie up to one cycle before it or after it."""
        rounds, own = np.divmod(rows, self.period)
        poses, parents = local.at(own), self.analysis.skeleton.parents
        world = forward(parents, poses)
        for bone, (turn, move) in self.travels:
            carried = world.at(slice(None), bone)
            for count, travel in ((1, Pose(turn, move)), (-1, Pose(quat.inverse(turn), -quat.unrotate(turn, move)))):
                carried.rotations[rounds == count], carried.positions[rounds == count] = travel.carry(
                    carried.at(rounds == count)
                )
            if (parent := parents[bone]) >= 0:
                above = world.at(slice(None), parent)
                carried = Pose(
                    quat.relative(above.rotations, carried.rotations),
                    quat.unrotate(above.rotations, carried.positions - above.positions),
                )
            poses.rotations[:, bone], poses.positions[:, bone] = carried
        return poses


def _travel(analysis: TakeAnalysis, bone: int, period: int, least: float) -> Pose:
    """Return the rigid motion that one cycle gives a bone. See `Loop.fitted`."""
    up, has_legs = analysis.up, bool(analysis.stance.legs)
    first, last = analysis.world.at(0, bone), analysis.world.at(-1, bone)
    if period == len(analysis):
        speeds = difference(analysis.world.at([-2, 0], bone), analysis.world.at([-1, 1], bone))
        last = displaced(last, speeds[0] * 0.5 + speeds[1] * 0.5)
    angle = float(quat.twist_angle(quat.multiply(last.rotations, quat.inverse(first.rotations)), up))
    turn = quat.exp(up * angle * (abs(angle) > 2 * least) * has_legs)
    move = last.positions - first.positions
    along = reject(move, up) if has_legs and abs(move @ up) < _IN_PLACE * analysis.size else move
    arrival = first.positions + along * (norm(along) > least * analysis.size)
    return Pose(turn, arrival - quat.rotate(turn, first.positions))


def round_the_seam(
    analysis: TakeAnalysis, rows: slice, tool: Callable[[TakeAnalysis, Array, slice], Pose]
) -> list[Patch]:
    """Run a tool on some rows. If they are the whole of a take that loops, it sees the motion go on past both ends.

    The tool is given a take, the row of this one that each of its rows stands for, and its rows to work on.
    """
    count = len(analysis)
    if rows.stop - rows.start < count or (loop := Loop.of(analysis)) is None:
        return changes(analysis, tool(analysis, np.arange(count), rows), rows)
    margin = min(round(_UNROLLED_TIME * analysis.rate), loop.period - 1)
    wide = np.arange(-margin, count + margin)
    unrolled = replace(analysis.take, local=loop.beyond(analysis.local, wide), frames=wide * 1.0, unkeyed=None)
    local = tool(TakeAnalysis(unrolled), wide % loop.period, slice(0, len(wide)))
    return changes(analysis, local.at(slice(margin, margin + count)), rows)


def still_looping(take: Take, patches: list[Patch]) -> list[Patch]:
    """Return the patches, and any more that keep a loop closed: a change at one end is carried over to the other."""
    if not any(patch.rows.start < 2 or patch.rows.stop > len(take) - 2 for patch in patches):
        return patches
    if (loop := Loop.of(analysis := TakeAnalysis(take))) is None:
        return patches
    after = TakeAnalysis(take.patched(patches))
    next_cycle = np.array([0, 1]) + loop.period
    at_start = difference(loop.beyond(analysis.local, next_cycle), loop.beyond(after.local, next_cycle))
    at_end = difference(analysis.local.at([-2, -1]), after.local.at([-2, -1]))
    start_change, end_change = (np.square(loop.sizes(part)).sum() for part in (at_start, at_end))
    slopes = at_start[1] - at_start[0], at_end[1] - at_end[0]
    gap = at_start[0] - at_end[1] - slopes[1] * (loop.period == len(take))
    share = start_change / (start_change + end_change + 1e-30)
    return patches + _blended(replace(loop, analysis=after), gap, slopes[0] - slopes[1], share)


def can_close(analysis: TakeAnalysis, first: int, last: int) -> bool:
    """Return whether the poses on two rows are alike enough for `close_seam` to blend them."""
    turns = quat.angle(analysis.local.rotations[first], analysis.local.rotations[last])
    below_hips = ~analysis.skeleton.lineage[:, analysis.body.hub] & ~analysis.extremities
    return bool(turns[below_hips].max(initial=0) < 0.9 * _WIDEST_SEAM)


def close_seam(analysis: TakeAnalysis) -> list[Patch]:
    """Return patches that give the last frame the first one's pose and speed, or none if it has that pose."""
    count = len(analysis)
    check_whole(analysis, slice(0, count))
    if count < FEWEST_FRAMES:
        raise BonesetterError("The take is too short to loop.")
    loop = Loop.fitted(analysis, count - 1, _IN_PLACE)
    seam = loop.seam(analysis.local)
    if seam.max() < _CLOSED_SEAM:
        return []
    if (seam := seam * ~analysis.extremities).max() > _WIDEST_SEAM:
        name = analysis.skeleton.names[int(seam.argmax())]
        raise BonesetterError(f"{name!r} ends too far from how it starts: trim the take, or try Find Loops.")
    start, end = loop.beyond(analysis.local, loop.period + np.arange(3)), analysis.local.at(slice(-3, None))
    steps = [difference(part.at(slice(-1)), part.at(slice(1, None))) for part in (start, end)]
    slope = (1.5 * steps[0][0] - 0.5 * steps[0][1]) - (1.5 * steps[1][1] - 0.5 * steps[1][0])
    return _blended(loop, difference(end.at(-1), start.at(0)), slope, 0.5)


def _blended(loop: Loop, gap: Array, slope: Array, share: float) -> list[Patch]:
    """Return patches that close a seam, where the start is `gap` (bones, 6) ahead of the end and `slope` faster.

    The end of the take makes up `share` of both, and the start the rest.
    """
    analysis, count = loop.analysis, len(loop.analysis)
    if max(loop.sizes(gap).max(), loop.sizes(slope).max()) < 1e-6:
        return []
    gap, slope = (
        np.where(np.repeat(np.c_[analysis.skeleton.can_turn, analysis.skeleton.can_move], 3, 1), part, 0)
        for part in (gap, slope)
    )
    frames = max(min(round(_BLEND_TIME * analysis.rate), count // 2 - 1), 2)
    held, change = np.arange(frames + 2) < 2, np.zeros((count, *gap.shape))
    for rows, value, inward in (
        (np.arange(frames), -gap * (1 - share), -slope * (1 - share)),
        (-1 - np.arange(frames), gap * share, -slope * share),
    ):
        ends = np.zeros((frames + 2, gap.size))
        ends[:2] = (value - inward).ravel(), value.ravel()
        change[rows] += faded(ends, held, frames - 1)[1:-1].reshape(frames, *gap.shape)
    for bone, travel in loop.travels:
        change[:frames, bone, 3:] = quat.unrotate(travel.rotations, change[:frames, bone, 3:])
    local, turned = displaced(analysis.local, change), np.flatnonzero(change[..., :3].any((0, 2))).tolist()
    for end in (slice(frames), slice(count - frames, count)):
        PoseProblem(
            analysis.skeleton, Plan(unknown_rotation=turned), local.at(end), analysis.world.at(end), analysis.size
        ).solve()
    return changes(analysis, local, slice(0, count))
