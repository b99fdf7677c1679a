"""Bones that belong with the body, but do not hang from it.

A control rig that is exported loses its constraints, which leaves limbs, feet or the trunk itself on the root. A game
rig has helpers there, which its engine expects to find on the hands and feet.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..motion import Pose, Skeleton, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.take import forward
from .figure import Figure
from .surfaces import Capsules, Skin

_NEAR = 0.15  # of the body's size: a piece that is further from all the others is a prop
_ON_JOINT = 0.01  # legs


class Joined:
    """A character with its skin's bones in one tree. That is the character as it came, unless they are in pieces."""

    def __init__(self, character: Take | Skeleton, skin: Skin | None) -> None:
        self.body, self.skin = character, skin
        self._own = own = character.skeleton if isinstance(character, Take) else character
        rest = own.rest_in_world()
        parents = _joined_parents(own, rest, skin or {})
        if not parents:
            return
        self._bones = bones = list(parents)
        places = {bone: place for place, bone in enumerate(bones)}
        above = np.array([places.get(parent, -1) for parent in parents.values()])
        local = own.rest.at(bones)
        self._rehung = [place for place, bone in enumerate(bones) if parents[bone] != own.parents[bone] or not place]
        for place in self._rehung:
            pose = rest.at(bones[place])
            local.rotations[place], local.positions[place] = (
                _within(rest.at(bones[above[place]]), pose) if place else pose
            )
        names = tuple(own.names[bone] for bone in bones)
        self.body = Skeleton(names, above, local, own.tips[bones], own.can_turn[bones], own.can_move[bones])
        self.skin = {places[bone]: points for bone, points in (skin or {}).items() if bone in places}

    def numbered(self, parts: Mapping[str, int]) -> dict[str, int]:
        """Return parts that go by the character's own bone numbers, by those of `body`."""
        names = (self.body.skeleton if isinstance(self.body, Take) else self.body).names
        return {part: names.index(name) for part, bone in parts.items() if (name := self._own.names[bone]) in names}

    def back(self, take: Take) -> Take:
        """Return a take of `body` as one of the character's own skeleton."""
        if take.skeleton is self._own:
            return take
        local = Pose(*(np.repeat(part[None], len(take), 0) for part in self._own.rest))
        local.rotations[:, self._bones], local.positions[:, self._bones] = take.local
        world = take.world()
        _place(self._own, local, {self._bones[place]: world.at(slice(None), place) for place in self._rehung})
        return replace(take, skeleton=self._own, local=local)


def carry_helpers(figure: Figure, local: Pose) -> None:
    """Move with each hand and foot, in `local`, the bones outside the body that rest on its joint."""
    skeleton, rest = figure.skeleton, figure.idle_world.at(0)
    ends = np.array([limb.end for limb in figure.limbs])
    outside = ~skeleton.lineage[figure.hub] & ~skeleton.lineage[:, figure.hub] & skeleton.can_move & skeleton.can_turn
    helpers = np.argwhere(outside[:, None] & (norm(rest.positions[:, None] - rest.positions[ends]) < _ON_JOINT))
    if len(helpers):
        world = forward(skeleton.parents, local)
        leaders = {int(bone): ends[number] for bone, number in helpers}
        seats = {bone: _within(rest.at(end), rest.at(bone)) for bone, end in leaders.items()}
        _place(skeleton, local, {bone: world.at(slice(None), leaders[bone]).carry(seats[bone]) for bone in seats})


def _joined_parents(skeleton: Skeleton, rest: Pose, skin: Skin) -> dict[int, int]:
    """Return the body's bones, parents first, each with its parent. It is empty if they need no joining."""
    carries = np.isin(np.arange(len(skeleton)), [bone for bone, points in skin.items() if len(points)])
    carriers, below = np.flatnonzero(carries), skeleton.lineage
    tops = [bone for bone in carriers.tolist() if below[carries, bone].sum() == 1]
    if len(tops) < 2 or not skeleton.can_move[tops].all():
        return {}
    # Many files do not say where a bone ends, but its skin lies about its middle.
    middles = np.array([skin[bone].mean(0) for bone in carriers])
    lines = Capsules(rest.positions[carriers], quat.rotate(rest.rotations[carriers], 2 * middles))
    pieces, heads = below[tops][:, carriers].argmax(0), rest.positions[tops][:, None]
    centre = np.average(heads[pieces], 0, norm(lines.spans) + 1e-9)[None]
    trunk = int(pieces[norm(centre - lines.at(lines.nearest_shares(centre))).argmin()])
    # A piece hangs from anywhere on the trunk, but only from the far end of another, which its twin is not near.
    size = np.ptp(lines.starts, axis=0).max()
    gaps = norm(heads - lines.at(np.where(pieces == trunk, lines.nearest_shares(heads), 1))) / size
    holders = np.flatnonzero(below[:, tops].all(1))
    if len(holders) and norm(rest.positions[holders[-1]] - rest.positions[tops[trunk]]) < _NEAR * size:
        return {}  # they hang from hips that have no skin of their own
    hung, joined = {tops[trunk]: -1}, np.arange(len(tops)) == trunk
    while (open_gaps := np.where(~joined[:, None] & joined[pieces], gaps, np.inf)).min() < _NEAR:
        piece, onto = np.unravel_index(open_gaps.argmin(), open_gaps.shape)
        hung[tops[piece]], joined[piece] = int(carriers[onto]), True
    if len(hung) < 2:
        return {}
    # What branches off beside the skin's bones is left over from the controls.
    needed = below[:, carries].any(1)
    spare = below[~needed & (below & ~np.eye(len(below), dtype=bool))[:, carries].any(1)[skeleton.parents]].any(0)
    return {
        bone: parent if bone == top else int(skeleton.parents[bone])
        for top, parent in hung.items()
        for bone in np.flatnonzero(below[top] & (needed | ~spare)).tolist()
    }


def _place(skeleton: Skeleton, local: Pose, worlds: dict[int, Pose]) -> None:
    """Change `local` (frames, bones) so that these bones have these world poses (frames,)."""
    known = {-1: Pose(quat.IDENTITY, np.zeros(3))}
    for bone in np.flatnonzero(skeleton.lineage[:, list(worlds)].any(1)).tolist():
        above = known[int(skeleton.parents[bone])]
        if bone in worlds:
            local.rotations[:, bone], local.positions[:, bone] = _within(above, worlds[bone])
        known[bone] = above.carry(local.at(slice(None), bone))


def _within(above: Pose, pose: Pose) -> Pose:
    """Return a world pose in the space of another."""
    move: Array = quat.unrotate(above.rotations, pose.positions - above.positions)
    return Pose(quat.relative(above.rotations, pose.rotations), move)
