"""A take under repair, with all that is worked out once and shared by its repairs."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..motion import Pose, Take
from ..motion.anatomy import Anatomy
from ..motion.arrays import Array, total
from ..motion.hinges import Hinge
from ..motion.limbs import Limb, find_limbs
from ..motion.roles import Biped
from ..motion.series import nearest_valid
from ..motion.take import Patch, forward
from .body import Body
from .discontinuities import Discontinuities, between_breaks
from .frame_rate import believable_rate
from .upright import Ground

_SMALL = 0.25  # of the body's size


class TakeAnalysis:
    """Masks are (frames, bones). `local` and `world` are finite: a missing value repeats the last known one."""

    def __init__(self, take: Take) -> None:
        self.take, self.skeleton = take, take.skeleton
        self.no_rotation, self.no_position = (~np.isfinite(total(part)) for part in take.local)
        self.local = Pose(*map(_filled, take.local, (self.no_rotation, self.no_position), self.skeleton.rest))
        self._own_poses = False  # until a repair is applied, they may be the take's
        self.world = forward(self.skeleton.parents, self.local)
        self.anatomy = Anatomy.of(self.skeleton, self.local)
        self.size = self.anatomy.size
        self.pending = np.zeros_like(self.no_rotation)  # known faults that wait for their repair

    @cached_property
    def rate(self) -> float:
        return believable_rate(self.take.rate, self.world.positions, self.anatomy)

    @cached_property
    def turning(self) -> Discontinuities:
        """In radians."""
        lost = self.no_rotation if self.take.unkeyed is None else self.no_rotation | self.take.unkeyed
        return Discontinuities.of(self.local.rotations, 1.0, self.anatomy.turns, lost)

    @cached_property
    def moving(self) -> Discontinuities:
        """In body sizes."""
        return Discontinuities.of(self.local.positions, self.size, self.anatomy.moves, self.no_position)

    @cached_property
    def breaks(self) -> Array:
        """A jump since the frame before."""
        return self.turning.breaks | self.moving.breaks

    @cached_property
    def suspect(self) -> Array:
        """Not to be learned from."""
        return self.turning.dead | self.moving.dead | between_breaks(self.breaks, self.rate)

    @cached_property
    def limbs(self) -> list[Limb]:
        return find_limbs(self.skeleton, self.anatomy, self.local)

    @cached_property
    def ground(self) -> Ground:
        return Ground.of(self.skeleton, self.anatomy, self.limbs, self.world)

    @cached_property
    def body(self) -> Body:
        return Body.of(self.skeleton, self.anatomy, self.limbs)

    @cached_property
    def biped(self) -> Biped | None:
        return Biped.of(self.skeleton, self.anatomy, self.limbs, self.ground.legs, self.ground.up, self.world)

    @cached_property
    def hinges(self) -> list[Hinge]:
        rows, lower = np.arange(0, len(self), max(len(self) // 256, 1)), [limb.lower for limb in self.limbs]
        # Only these joints are looked at, which spares an IK tool the analysis of all the others.
        own = Discontinuities.of(
            self.local.rotations[:, lower], 1.0, self.anatomy.turns[lower], self.no_rotation[:, lower]
        )
        good = ~(own.dead | between_breaks(own.breaks, self.take.rate))[rows]
        found = (Hinge.of(limb, self.world, rows[mask]) for limb, mask in zip(self.limbs, good.T))
        return [hinge for hinge in found if hinge is not None]

    @cached_property
    def extremities(self) -> Array:
        """(bones,): toes, fingers and the like, which are tracked poorly and snap about even in a good take."""
        small = self.anatomy.reach < _SMALL * self.size
        small |= self.skeleton.lineage[[limb.end for limb in self.limbs]].any(0)
        small[[bone for limb in self.limbs for bone in limb.joints]] = False
        return small

    def __len__(self) -> int:
        return len(self.take)

    def apply(self, patch: Patch) -> None:
        """Later repairs build on this one, but do not learn from it."""
        rows, bones = patch.rows, sorted({*patch.turned, *patch.moved})
        self.suspect[rows, bones] = True
        self.breaks[rows.start : rows.stop + 1, bones] = False
        self.no_rotation[rows, patch.turned] = self.turning.dead[rows, patch.turned] = False
        self.no_position[rows, patch.moved] = self.moving.dead[rows, patch.moved] = False
        if not self._own_poses:
            self.local, self._own_poses = self.local.copy(), True
        self.local.rotations[rows], self.local.positions[rows] = patch.local
        self.world.rotations[rows], self.world.positions[rows] = forward(self.skeleton.parents, patch.local)

    def mended(self) -> Take:
        """The take with the repairs so far."""
        local = self.local.copy()
        local.rotations[self.no_rotation], local.positions[self.no_position] = np.nan, np.nan
        unkeyed = None if self.take.unkeyed is None else self.take.unkeyed & self.turning.dead
        return replace(self.take, local=local, unkeyed=unkeyed)


def _filled(values: Array, missing: Array, rest: Array) -> Array:
    """Each bone's frames lie together in memory. Values that are like that already, and whole, are not copied."""
    convert: Any = np.array if missing.any() else np.asarray
    values = convert(values.swapaxes(0, 1), float, order="C").swapaxes(0, 1)
    for bone in np.flatnonzero(missing.any(0)):
        values[:, bone] = rest[bone] if missing[:, bone].all() else values[nearest_valid(~missing[:, bone]), bone]
    return values
