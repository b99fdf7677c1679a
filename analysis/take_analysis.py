"""A take under repair, with all that is worked out once and shared by its repairs."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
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
from .upright import Stance

_EXTREMITY_REACH = 0.25  # of the body's size
_last: dict[tuple[Any, ...], TakeAnalysis] = {}  # see `remembered_analysis`


class TakeAnalysis:
    """Masks are (frames, bones). `local` and `world` are finite: a missing value repeats the last known one."""

    def __init__(self, take: Take) -> None:
        self.take, self.skeleton = take, take.skeleton
        self.no_rotation, self.no_position = (~np.isfinite(total(part)) for part in take.local)
        self.local = Pose(*map(_filled, take.local, (self.no_rotation, self.no_position), self.skeleton.rest))
        self.unrepaired = self.local  # which may be the take's own arrays
        self.patched = np.zeros(len(take), bool)  # the rows that differ from those
        self.derived: dict[str, Any] = {}  # what other layers work out from the take, and keep for its next repair
        self.world = forward(self.skeleton.parents, self.local)
        self.anatomy = Anatomy.of(self.skeleton, self.local)
        self.size = self.anatomy.size
        self.pending = np.zeros_like(self.no_rotation)  # known faults that wait for their repair

    @cached_property
    def rate(self) -> float:
        return believable_rate(self.take.rate, self.world.positions, self.anatomy)

    @cached_property
    def turning(self) -> Discontinuities:
        """How the rotations change, in radians."""
        lost = self.no_rotation if self.take.unkeyed is None else self.no_rotation | self.take.unkeyed
        return Discontinuities.of(self.local.rotations, 1.0, self.anatomy.turns, lost)

    @cached_property
    def moving(self) -> Discontinuities:
        """How the positions change, in body sizes."""
        return Discontinuities.of(self.local.positions, self.size, self.anatomy.moves, self.no_position)

    @cached_property
    def breaks(self) -> Array:
        """Where a bone has jumped since the frame before."""
        return self.turning.breaks | self.moving.breaks

    @cached_property
    def suspect(self) -> Array:
        """Where a bone's values are not to be learned from."""
        return self.turning.dead | self.moving.dead | between_breaks(self.breaks, self.rate)

    @cached_property
    def limbs(self) -> list[Limb]:
        return find_limbs(self.skeleton, self.anatomy, self.local)

    @cached_property
    def stance(self) -> Stance:
        return Stance.of(self.skeleton, self.anatomy, self.limbs, self.world)

    @cached_property
    def up(self) -> Array:
        """The world's up (3,). `stance.up` is only the way that the still limbs push, which may be any way."""
        from .way_up import world_up  # which imports this module

        return world_up(self)

    @cached_property
    def body(self) -> Body:
        return Body.of(self.skeleton, self.anatomy, self.limbs)

    @cached_property
    def biped(self) -> Biped | None:
        return Biped.of(self.skeleton, self.anatomy, self.limbs, self.stance.legs, self.stance.up, self.world)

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
        small = self.anatomy.reach < _EXTREMITY_REACH * self.size
        small |= self.skeleton.lineage[[limb.end for limb in self.limbs]].any(0)
        small[[bone for limb in self.limbs for bone in limb.joints]] = False
        return small

    def __len__(self) -> int:
        return len(self.take)

    def for_repairs(self) -> TakeAnalysis:
        """Return a copy that patches can be applied to. What they cannot change is worked out once, and shared."""
        for name in ("rate", "suspect", "biped", "body", "hinges", "extremities"):
            getattr(self, name)
        own = copy.copy(self)
        own.world = self.world.copy()
        own.local = self.local.copy()
        own.turning, own.moving = (replace(part, dead=part.dead.copy("K")) for part in (self.turning, self.moving))
        for name in ("no_rotation", "no_position", "pending", "patched", "suspect", "breaks"):
            setattr(own, name, getattr(self, name).copy("K"))
        return own

    @contextmanager
    def trying(self, rows: slice) -> Iterator[None]:
        """Take back, at the end of the block, any patches that it applies within these rows."""
        masks = (self.suspect, self.breaks, self.no_rotation, self.no_position, self.turning.dead, self.moving.dead)
        wide = slice(rows.start, rows.stop + 1)
        saved = [(values, values[wide].copy()) for values in (*masks, *self.local, *self.world)]
        try:
            yield
        finally:
            for values, before in saved:
                values[wide] = before

    def apply(self, patch: Patch) -> None:
        """Change the poses. Later repairs build on the patch, but do not learn from it."""
        rows, bones = patch.rows, sorted({*patch.turned, *patch.moved})
        self.suspect[rows, bones] = True
        self.breaks[rows.start : rows.stop + 1, bones] = False
        self.no_rotation[rows, patch.turned] = self.turning.dead[rows, patch.turned] = False
        self.no_position[rows, patch.moved] = self.moving.dead[rows, patch.moved] = False
        if self.local is self.unrepaired:
            self.local = self.local.copy()
        self.patched[rows] = True
        self.local.rotations[rows], self.local.positions[rows] = patch.local
        self.world.rotations[rows], self.world.positions[rows] = forward(self.skeleton.parents, patch.local)


def remembered_analysis(take: Take) -> TakeAnalysis:
    """Return the take's analysis, which is the last one again if nothing in the take differs.

    Find Faults, Repair All and Another Guess each read the same motion afresh.
    """
    skeleton = take.skeleton
    arrays = [
        *(part.swapaxes(0, 1) for part in take.local),
        take.frames,
        skeleton.parents,
        *skeleton.rest,
        skeleton.tips,
    ]
    arrays += [] if take.unkeyed is None else [take.unkeyed.T]
    key = (take.rate, skeleton.names, *(zlib.crc32(np.ascontiguousarray(values).data) for values in arrays))
    if key not in _last:
        forget_analysis()
        _last[key] = TakeAnalysis(replace(take, local=take.local.copy()))  # the caller may change its own later
    # Limits, controls and the floor are not in the key, since nothing that is kept depends on them.
    analysis = _last[key]
    analysis.take, analysis.skeleton = replace(take, local=analysis.take.local), skeleton
    return analysis


def forget_analysis() -> None:
    """Free the analysis that `remembered_analysis` keeps."""
    _last.clear()


def _filled(values: Array, missing: Array, rest: Array) -> Array:
    """Return the values with each missing one repeating the last known, and each bone's frames together in memory."""
    convert: Any = np.array if missing.any() else np.asarray
    values = convert(values.swapaxes(0, 1), float, order="C").swapaxes(0, 1)
    for bone in np.flatnonzero(missing.any(0)):
        values[:, bone] = rest[bone] if missing[:, bone].all() else values[nearest_valid(~missing[:, bone]), bone]
    return values
