"""Chains that a rig builds from the tip inwards, as Rigify does a wolf's tail, turned round to hang from the body."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...motion import Pose, Skeleton, Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.take import forward


class Outward:
    """Converts takes between a rig's own skeleton and `skeleton`, in which every chain leads away from the body."""

    def __init__(self, own: Skeleton, may_flip: bool) -> None:
        self._own, self._order = own, np.arange(len(own))  # the bone of the rig that each place holds
        self._flipped = np.zeros(len(own), bool)
        for chain in _inward_chains(own) if may_flip else []:
            self._order[chain], self._flipped[chain] = chain[::-1], True
        self._tips = own.tips * self._flipped[:, None]
        tips = np.where(self._flipped[:, None], -own.tips, own.tips)[self._order]
        names = tuple(own.names[bone] for bone in self._order)
        rest = self._turned_round(own.rest.at(None)).at(0)
        self.skeleton = replace(own, names=names, rest=rest, tips=tips) if self._flipped.any() else own

    def of(self, take: Take) -> Take:
        """Return a take of the rig's own skeleton as one of `skeleton`."""
        return replace(take, skeleton=self.skeleton, local=self._turned_round(take.local))

    def back(self, take: Take) -> Take:
        """Return a take on the skeleton that `of` was given."""
        if not self._flipped.any():
            return take
        world = take.world().at(slice(None), self._order)
        world.positions[:] -= quat.rotate(world.rotations, self._tips)
        return replace(take, skeleton=self._own, local=self._in_parents(world, take.local))

    def _turned_round(self, local: Pose) -> Pose:
        if not self._flipped.any():
            return local
        world = forward(self._own.parents, local)
        world.positions[:] += quat.rotate(world.rotations, self._tips)
        return self._in_parents(world.at(slice(None), self._order), local)

    def _in_parents(self, world: Pose, others: Pose) -> Pose:
        """Return `others` with the flipped bones' poses taken from `world`."""
        local, bones = others.copy(), np.flatnonzero(self._flipped)
        own, above = world.at(slice(None), bones), world.at(slice(None), self._own.parents[bones])
        local.rotations[:, bones] = quat.relative(above.rotations, own.rotations)
        local.positions[:, bones] = quat.unrotate(above.rotations, own.positions - above.positions)
        return local


def _inward_chains(skeleton: Skeleton) -> list[list[int]]:
    """Return the unbranched chains that start far from their parent and end on it."""
    world = skeleton.rest_in_world()
    ends: Array = world.positions + quat.rotate(world.rotations, skeleton.tips)
    chains = []
    for leaf in (bone for bone, children in enumerate(skeleton.children) if not children):
        chain = [leaf]
        while (parent := int(skeleton.parents[chain[0]])) >= 0 and len(skeleton.children[parent]) == 1:
            chain.insert(0, parent)
        holder = world.positions[parent]
        if (
            parent >= 0
            and len(chain) > 1
            and norm(ends[leaf] - holder) < 0.05 * norm(world.positions[chain[0]] - holder)
        ):
            chains.append(chain)
    return chains
