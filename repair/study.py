"""A take under repair, with all that is worked out once and shared by its repairs."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..motion import Pose, Take
from ..motion import quaternions as quat
from ..motion.anatomy import Anatomy
from ..motion.arrays import Array, nearest_valid, norm, runs
from ..motion.ground import Ground
from ..motion.hinges import Hinge
from ..motion.limbs import Limb, find_limbs
from ..motion.take import Patch, forward
from . import lifeless
from .jolts import local_level, steps
from .tempo import believable_rate

_SMALL = 0.25  # of the body's size
_BREAK = 8.0  # times the jolts nearby
_LEAST_BREAK = 0.08  # radians or body sizes
_LONGEST_UNSEEN = 1.5  # seconds: two breaks this close are taken to have a fault between them


class Study:
    """Masks are (frames, bones). `local` and `world` are finite: a missing value repeats the last known one."""

    def __init__(self, take: Take) -> None:
        self.take, self.skeleton = take, take.skeleton
        self.no_rotation = ~np.isfinite(take.local.rotations.sum(-1))
        self.no_position = ~np.isfinite(take.local.positions.sum(-1))
        rest = self.skeleton.rest
        self.local = Pose(
            quat.continuous(_filled(take.local.rotations, self.no_rotation, rest.rotations)),
            _filled(take.local.positions, self.no_position, rest.positions),
        )
        self.world = forward(self.skeleton.parents, self.local)
        self.anatomy = Anatomy.of(self.skeleton, self.local)
        self.size = self.anatomy.size
        self.rate = believable_rate(take.rate, self.world.positions, self.anatomy)
        # (frames - 1, bones, 3), as the take came: radians and body sizes.
        self.turn_steps, self.move_steps = steps(self.local.rotations), steps(self.local.positions) / self.size
        self.dead_rotation = self._dead(self.turn_steps, self.anatomy.turns) | self.no_rotation
        if take.unkeyed is not None:
            self.dead_rotation |= take.unkeyed
        self.dead_position = self._dead(self.move_steps, self.anatomy.moves) | self.no_position
        self.breaks = self._breaks(self.turn_steps) | self._breaks(self.move_steps)  # a jump since the frame before
        self.pending = np.zeros_like(self.breaks)  # known faults that wait for their repair
        self.suspect = self.dead_rotation | self.dead_position | self._between_breaks()  # not to be learned from

    @cached_property
    def limbs(self) -> list[Limb]:
        return find_limbs(self.skeleton, self.anatomy, self.local)

    @cached_property
    def ground(self) -> Ground:
        return Ground.of(self.skeleton, self.anatomy, self.limbs, self.world)

    @cached_property
    def hinges(self) -> list[Hinge]:
        rows = np.arange(0, len(self), max(len(self) // 256, 1))
        found = (Hinge.of(limb, self.world.at(rows[~self.suspect[rows, limb.lower]])) for limb in self.limbs)
        return [hinge for hinge in found if hinge is not None]

    @cached_property
    def extremities(self) -> Array:
        """(bones,): toes, fingers and the like, which are tracked poorly and snap about even in a good take."""
        small = self.anatomy.reach < _SMALL * self.size
        small |= self.skeleton.lineage[[limb.end for limb in self.limbs]].any(0)
        small[[bone for limb in self.limbs for bone in (limb.upper, limb.lower, limb.end)]] = False
        return small

    def __len__(self) -> int:
        return len(self.take)

    def apply(self, patch: Patch) -> None:
        """Later repairs build on this one, but do not learn from it."""
        rows, bones = patch.rows, sorted({*patch.turned, *patch.moved})
        self.local.rotations[rows], self.local.positions[rows] = patch.local
        self.world.rotations[rows], self.world.positions[rows] = forward(self.skeleton.parents, patch.local)
        self.no_rotation[rows, patch.turned] = self.dead_rotation[rows, patch.turned] = False
        self.no_position[rows, patch.moved] = self.dead_position[rows, patch.moved] = False
        self.breaks[rows.start : rows.stop + 1, bones] = False
        self.suspect[rows, bones] = True

    def mended(self) -> Take:
        """The take with the repairs so far."""
        local = self.local.copy()
        local.rotations[self.no_rotation], local.positions[self.no_position] = np.nan, np.nan
        unkeyed = None if self.take.unkeyed is None else self.take.unkeyed & self.dead_rotation
        return replace(self.take, local=local, unkeyed=unkeyed)

    def _dead(self, changes: Array, animated: Array) -> Array:
        dead = np.zeros((len(self), len(animated)), bool)
        held = lifeless.held(changes[:, animated])
        # A joint that often rests against a stop, or a take that repeats frames, holds values as a matter of course.
        dead[:, animated] = (held & (held.mean(0) < 0.4)) | lifeless.drawn(changes[:, animated])
        return dead

    def _breaks(self, changes: Array) -> Array:
        breaks = np.zeros((len(self), changes.shape[1]), bool)
        bones = np.flatnonzero(np.abs(changes).max((0, 2), initial=0) > _LEAST_BREAK / 2)
        if len(changes) < 4 or not len(bones):
            return breaks
        changes = changes[:, bones]
        jolt = norm(np.diff(changes, axis=0))
        # A jump is one step unlike both of its neighbours; a blow changes the speed only once.
        jump = np.minimum(np.vstack([jolt[:1], jolt]), np.vstack([jolt, jolt[-1:]]))
        breaks[1:, bones] = jump > np.maximum(_BREAK * local_level(jump, 16, 70), _LEAST_BREAK)
        return breaks

    def _between_breaks(self) -> Array:
        mask = self.breaks.copy()
        for bone in np.flatnonzero(mask.any(0)):
            for start, stop in runs(~mask[:, bone]):
                if start > 0 and stop < len(self) and stop - start < _LONGEST_UNSEEN * self.rate:
                    mask[start:stop, bone] = True
        return mask


def _filled(values: Array, missing: Array, rest: Array) -> Array:
    values = np.array(values, float)
    for bone in np.flatnonzero(missing.any(0)):
        values[:, bone] = rest[bone] if missing[:, bone].all() else values[nearest_valid(~missing[:, bone]), bone]
    return values
