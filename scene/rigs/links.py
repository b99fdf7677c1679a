"""Which control poses which part of the body, found by nudging each and watching what moves."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, dot, norm
from ...motion.take import lineage
from ..fcurves.pose_values import POSE_CHANNELS
from .body import RigBody

_TURN, _MOVE = 0.1, 0.01  # radians and body sizes: well above the precision of Blender's IK
_RIGID = 0.2  # of the nudge: how much a bone that follows it exactly may differ
FOLLOWS = 0.7  # of a control's turn: a bone that leaves out the twist still follows it
_STIRS = 0.03  # of the nudge
_LEANING = np.array([0.7, 0.5, 0.6])  # so that no nudge is about a bone's own axis

ANIMATED, KEYED, UNKEYED = range(3)  # how much the animator uses a control


@dataclass(frozen=True, eq=False)
class Link:
    """Columns are the bones that are watched: the body's, and then the controls."""

    column: int  # the control
    use: int
    bone: int  # the body bone that follows it; for a swivel, the top of the limb
    turns: bool
    moves: bool
    gains: Array  # (3, columns): how far each follows its turn, is carried round by its turn, and follows its move
    scale: float  # how far it goes for one unit of its location channels
    chain: tuple[int, ...] = ()  # the bones that IK turns to follow it, top first, and then the one that arrives
    at_tip: bool = False  # it is that bone's tip that arrives
    on_target: bool = False  # what arrives does so at the control's own head
    swivel: bool = False  # it swings the chain about the line from its top to its end
    spare: bool = False  # another control also poses this bone, so this one is changed only if the fault is its own
    seat: Array | None = None  # (4,): the bone's rotation in the control's space, if it is the control that is aimed

    @property
    def is_ik(self) -> bool:
        return len(self.chain) > 2 - self.at_tip


@dataclass(frozen=True, eq=False)
class Response:
    """How the bones move when one control is nudged, for each unit of the nudge."""

    turns: Array  # (columns, 3)
    heads: Array  # (columns, 3), in body sizes for a turn
    tips: Array  # (body bones, 3)
    own: Array  # (3,): the control's own turn or move, of length one if nothing overrides it
    levers: Array  # (columns, 3): from the control, in body sizes
    scale: float


def find_links(
    controls: dict[int, tuple[Any, int]], body: RigBody, tips: Array, size: float, watch: Callable[[], Pose]
) -> list[Link]:
    """Return which control drives which body bone on the current frame, found by nudging each control.

    `controls` has each column's pose bone and use, and `watch` gives the columns' poses. A link comes before those
    whose controls it carries.
    """
    parents, count, below, start = body.parents, len(body.parents), lineage(body.parents), watch()
    responses = {
        column: [nudged(bone, column, moving, start, tips, size, watch) for moving in (False, True)]
        for column, (bone, _) in controls.items()
    }
    tried = [
        link_offered(column, controls[column][1], pair[0], pair[1], body, below) for column, pair in responses.items()
    ]
    offers = sorted((link for link in tried if link is not None), key=lambda link: -(link.gains > 0.3).any(0).sum())
    offers = [_moved_up(link, offers, parents) for link in offers]
    bent = {column: _bent(pair[0], parents) for column, pair in responses.items()}
    links: list[Link] = []
    for bone in range(count):
        rivals = [link for link in offers if link.bone == bone]
        # What a control in use already bends is not given one that the animator has never touched.
        in_use = any(bent[link.column][bone] for link in offers if link.use < UNKEYED and link.bone != bone)
        ranked = _by_merit(rivals, below[bone], parents[bone] < 0, in_use)
        links += ranked[:1]
        if ranked and not ranked[0].turns:  # an IK target that does not turn the hand leaves that to the hand
            links += [replace(link, moves=False) for link in ranked[1:] if link.turns][:1]
        links += [
            replace(link, spare=True)
            for link in rivals
            if link.use == ANIMATED and all(link.column != other.column for other in links)
        ]
    for target in [link for link in links if link.is_ik and not link.spare]:
        # In a limb of three bones, the last is turned by a control of its own, as a hock is by the heel.
        solved = target.chain[: -1 - (len(target.chain) > 3)]
        taken = {link.column for link in links if link.bone not in solved}
        links = [link for link in links if link.column in taken]
        free = {column: (controls[column][1], pair) for column, pair in responses.items() if column not in taken}
        links += swivel_link(target, free)
    return sorted(links, key=lambda link: (link.swivel, -(link.gains[:, count:] > 0.3).any(0).sum(), link.bone))


def _moved_up(link: Link, offers: list[Link], parents: Array) -> Link:
    """Return the link for its bone's parent, if it bends that and carries another control in use for its own bone.

    In a chain of FK controls, a bone that takes only a part of its control's twist would otherwise have none.
    """
    parent, in_use = int(parents[link.bone]), [other for other in offers if other.turns and other.use < UNKEYED]
    if link not in in_use or parent < 0 or link.gains[0, parent] < FOLLOWS or any(k.bone == parent for k in in_use):
        return link
    inner = [k for k in in_use if k.bone == link.bone and k.gains[0, parent] < FOLLOWS < link.gains[0, k.column]]
    return replace(link, bone=parent, moves=False, chain=(parent,)) if inner else link


def _by_merit(rivals: list[Link], below: Array, is_root: bool, in_use: bool) -> list[Link]:
    def carried(link: Link) -> int:
        return int((link.gains[0, : len(below)] > 0.5).sum())

    if is_root:  # not the hips alone, and not the rig's root, which stays on the ground
        most = [link for link in rivals if link.moves and carried(link) > below.sum() / 3] or rivals
        return sorted(most, key=lambda link: (link.use == UNKEYED, (link.gains[2] > 0.5).sum()))
    rivals = [link for link in rivals if link.is_ik or link.use < UNKEYED or (link.turns and not in_use)]
    return sorted(rivals, key=lambda link: (not link.is_ik, link.use, -carried(link)))


def nudged(
    bone: Any, column: int, moving: bool, start: Pose, tips: Array, size: float, watch: Callable[[], Pose]
) -> Response | None:
    """Return the response to a small move or turn of a control, which is then put back. None if it is locked."""
    free = _LEANING * ~np.array(bone.lock_location if moving else bone.lock_rotation)
    if not free.any() or (moving and bone.bone.use_connect):
        return None
    saved, step = {name: getattr(bone, name)[:] for name in POSE_CHANNELS}, _MOVE * size if moving else _TURN
    if moving:
        bone.location += Vector(free / norm(free) * step)
    else:
        bone.matrix_basis = bone.matrix_basis @ Matrix.Rotation(step, 4, Vector(free))
    bpy.context.view_layer.update()
    seen = watch()
    for name, values in saved.items():
        setattr(bone, name, values)
    turns, heads = (
        quat.log(quat.multiply(seen.rotations, quat.inverse(start.rotations))),
        seen.positions - start.positions,
    )
    ends = heads[: len(tips)] + np.subtract(*(quat.rotate(pose.rotations[: len(tips)], tips) for pose in (seen, start)))
    scale = float(norm(heads[column])) / step if moving else 1.0
    angle, length = (_MOVE, step * max(scale, 1e-6)) if moving else (step, step * size)
    own = heads[column] / length if moving else turns[column] / angle
    levers = (start.positions - start.positions[column]) / size
    return Response(turns / angle, heads / length, ends / length, own, levers, scale)


def link_offered(
    column: int, use: int, turn: Response | None, move: Response | None, body: RigBody, below: Array
) -> Link | None:
    """Return a link to the topmost body bone that follows the control exactly, or None if none does."""
    parents, count = body.parents, len(body.parents)
    turned, moved, tipped = np.zeros((3, count), bool)
    gains: Array = np.zeros((3, max((len(each.turns) for each in (turn, move) if each), default=0)))
    if turn is not None and abs(norm(turn.own) - 1) < _RIGID / 4:
        turned, sweep = norm(turn.turns[:count] - turn.own) < _RIGID, np.cross(turn.own, turn.levers)
        gains[:2] = turn.turns @ turn.own, dot(turn.heads, sweep) / (dot(sweep, sweep) + 1e-12)
    if move is not None and move.scale > 1e-6:
        moved, tipped = (norm(points[:count] - move.own) < _RIGID for points in (move.heads, move.tips))
        gains[2] = move.heads @ move.own
    tops = [np.flatnonzero(mask & ~np.r_[mask, False][parents]) for mask in (turned, moved, tipped)]
    if (kind := next((index for index, top in enumerate(tops) if len(top)), None)) is None:
        return None
    bone = int(tops[kind][below[tops[kind]].sum(1).argmax()])
    moves, chain = bool(moved[bone] or kind == 2), [bone]
    while moves and move is not None and (above := parents[chain[0]]) >= 0 and norm(move.heads[chain[0]]) > _STIRS:
        chain.insert(0, int(above))
    if len(chain) > 1 and not body.solved[chain[-2 + (kind == 2)]]:  # it only stretches what is above it
        chain = [bone]
    gains = np.where(np.abs(gains - 1) < 0.05, 1, np.clip(gains, 0, 1) * (gains > 0.05))
    return Link(
        column,
        use,
        bone,
        kind == 0,
        moves,
        gains,
        move.scale if move else 1.0,
        tuple(chain),
        kind == 2,
        kind == 2 or _on_target(move, bone, chain),
    )


def _on_target(move: Response | None, bone: int, chain: list[int]) -> bool:
    return move is not None and len(chain) > 2 and bool(norm(move.levers[bone]) < 1e-3)


def _bent(turn: Response | None, parents: Array) -> Array:
    """Return a mask (body bones,) of those that a control's turn bends on their parents."""
    if turn is None:
        return np.zeros(len(parents), bool)
    own = turn.turns[: len(parents)]
    return (norm(own - own[parents]) > _RIGID) & (norm(own) > _RIGID) & (norm(own - turn.own) > _RIGID)


def swivel_link(target: Link, free: dict[int, tuple[int, list[Response | None]]]) -> list[Link]:
    """Return a link, or none, for the control that swings a limb's middle while its ends stay, such as a pole."""
    top, middle, end = target.chain[0], target.chain[1], target.chain[-1]
    options = [
        (use == UNKEYED, -float(norm(response.turns[top])), column, bool(moving), response.scale)
        for column, (use, pair) in free.items()
        for moving, response in enumerate(pair)
        if response is not None
        and norm(response.turns[top]) > 2 * _STIRS
        and max(norm(response.heads[top]), norm((response.tips if target.at_tip else response.heads)[end]))
        < max(0.3 * norm(response.heads[middle]), _STIRS / 3)
    ]
    if not options:
        return []
    _, _, column, moving, scale = min(options)
    gains = np.zeros_like(target.gains)
    return [
        replace(target, column=column, bone=top, turns=not moving, moves=moving, gains=gains, scale=scale, swivel=True)
    ]
