"""The neutral description of motion that Blender, files and the repair all share."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..errors import BonesetterError
from . import quaternions as quat
from .arrays import Array

Y_UP_TO_Z_UP = quat.exp(np.array([np.pi / 2, 0, 0]))
_BATCH = 4000  # poses that are carried in one go: few calls, on arrays that stay in the cache
FRAME_TOLERANCE = 0.01  # Blender treats keys closer than this as one
# Points (..., 3), the way up and the body's size, to the heights (...) of the surface under them, or minus infinity.
Surface = Callable[[Array, Array, float], Array]


class Pose(NamedTuple):
    """Rotations (..., 4) and positions (..., 3), in a space that the caller states."""

    rotations: Array
    positions: Array

    def at(self, *index: Any) -> Pose:
        return Pose(self.rotations[index], self.positions[index])

    def copy(self) -> Pose:
        return Pose(self.rotations.copy("K"), self.positions.copy("K"))

    def carry(self, local: Pose) -> Pose:
        """Return where a child is, given its pose in this one's space."""
        return Pose(
            quat.multiply(self.rotations, local.rotations),
            self.positions + quat.rotate(self.rotations, local.positions),
        )


def forward(parents: Array, local: Pose) -> Pose:
    """Return local poses (frames, bones) in the world, by forward kinematics. Parents come first."""
    return _carried(parents, local, generations(tuple(parents.tolist()))[1:])


def forward_below(skeleton: Skeleton, local: Pose, world: Pose, changed: Sequence[int]) -> Pose:
    """Return what `forward` does, given the `world` poses from before the `changed` bones' local ones changed."""
    stale = skeleton.lineage[list(changed)].any(0)
    start = Pose(*(np.where(stale[:, None], own, known) for own, known in zip(local, world)))
    levels = generations(tuple(skeleton.parents.tolist()))[1:]
    return _carried(skeleton.parents, start, [level[stale[level]] for level in levels])


def _carried(parents: Array, poses: Pose, levels: list[Array]) -> Pose:
    """Return the poses (frames, bones), with the bones of each level in turn carried by their parents."""
    # With bones on the first axis, each step works on contiguous memory.
    rotations, positions = (np.array(np.swapaxes(part, 0, 1), float, order="C") for part in poses)
    together = max(_BATCH // max(rotations.shape[1], 1), 1)
    for level in levels:
        for start in range(0, len(level), together):
            bones = level[start : start + together] if together > 1 and len(level) > 1 else level[start]
            above = Pose(rotations[parents[bones]], positions[parents[bones]])
            rotations[bones], positions[bones] = above.carry(Pose(rotations[bones], positions[bones]))
    return Pose(np.swapaxes(rotations, 0, 1), np.swapaxes(positions, 0, 1))


@lru_cache(64)
def generations(parents: tuple[int, ...]) -> list[Array]:
    """Return the bones by depth, roots first."""
    depths = np.zeros(len(parents), int)
    for bone, parent in enumerate(parents):
        depths[bone] = depths[parent] + 1 if parent >= 0 else 0
    return [np.flatnonzero(depths == depth) for depth in range(depths.max(initial=-1) + 1)]


def lineage(parents: Array) -> Array:
    """Return whether the row's bone is the column's bone or one of its ancestors, as (bones, bones)."""
    above = np.eye(len(parents), dtype=bool)
    for bone, parent in enumerate(parents):
        if parent >= 0:
            above[:, bone] |= above[:, parent]
    return above


@dataclass(frozen=True, eq=False)
class Limits:
    """What IK may do with each bone. Every array is (bones, 3); see `solvers.Joints` for their meaning."""

    lower: Array
    upper: Array
    locked: Array
    stiffness: Array

    def on(self, bones: Sequence[int]) -> bool:
        """Return whether any of these bones is held back in any way."""
        held = np.isfinite(self.lower) | np.isfinite(self.upper) | self.locked | (self.stiffness > 0)
        return bool(held[list(bones)].any())


@dataclass(frozen=True, eq=False)
class Controls:
    """What an animator poses the bones with, on a rig where that is not the bones themselves."""

    bones: Mapping[str, tuple[int, ...]]  # for every name in the rig, the bones that it answers for, parents first
    of: Callable[[int, float], str]  # a bone's control on a frame; empty if it has none


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A forest of bones, parents first. A bone is a joint: its position is its head."""

    names: tuple[str, ...]
    parents: Array  # (bones,), -1 for a root
    rest: Pose  # (bones,), in the parent's space
    tips: Array  # (bones, 3): where each bone ends, in its own space
    can_turn: Array  # (bones,): whether a rotation can be stored
    can_move: Array  # (bones,): whether a position can be stored
    limits: Limits | None = None
    controls: Controls | None = None

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def lineage(self) -> Array:
        return lineage(self.parents)

    @cached_property
    def children(self) -> list[list[int]]:
        return [np.flatnonzero(self.parents == bone).tolist() for bone in range(len(self))]

    @property
    def rough_size(self) -> float:
        """About the body's size, from the bones' lengths alone."""
        return max(float(np.linalg.norm(self.tips, axis=1).sum()) / 5, 1e-9)

    def rest_in_world(self) -> Pose:
        """Return the rest pose (bones,) in the world."""
        return forward(self.parents, self.rest.at(None)).at(0)

    def indices(self, names: Iterable[str]) -> list[int]:
        """Return the named bones, or those that the named controls answer for. Parents first."""
        known = self.controls.bones if self.controls else {name: (index,) for index, name in enumerate(self.names)}
        found: set[int] = set()
        for name in [names] if isinstance(names, str) else names:
            if name not in known:
                close = difflib.get_close_matches(name, known, 1)
                hint = f" (did you mean {close[0]!r}?)" if close else ""
                raise BonesetterError(f"There is no bone named {name!r}{hint}.")
            found.update(known[name])
        return sorted(found)

    def joint(self, name: str) -> int:
        """Return the one bone that a name stands for: for a limb's IK control, the hand or foot."""
        if not (bones := self.indices(name)):
            raise BonesetterError(f"{name!r} does not pose the body on these frames.")
        return bones[-1]

    def display_names(self, bones: Sequence[int], frame: float) -> tuple[str, ...]:
        """Return what the animator knows these bones by on a frame. The topmost control comes first."""
        if (controls := self.controls) is None:
            return tuple(self.names[bone] for bone in bones)
        names = [controls.of(bone, frame) for bone in bones]
        names = list(dict.fromkeys([name for name in names if name] or [self.names[bone] for bone in bones]))
        return tuple(sorted(names, key=lambda name: (controls.bones[name][:1], -len(controls.bones[name]))))


@dataclass(frozen=True, eq=False)
class Take:
    """Evenly sampled motion. NaN marks a value that is missing."""

    skeleton: Skeleton
    local: Pose  # (frames, bones), in the parent's space; for a root, in the world
    frames: Array  # (frames,): the frame number that the user sees for each row, rising
    rate: float  # rows per second
    unkeyed: Array | None = None  # (frames, bones): samples whose keys were lost, so that they are interpolated
    floor: Surface | None = None  # the floor, if the user has picked one
    up: Array | None = None  # (3,): the axis that the file or scene calls up, if it states one

    def __len__(self) -> int:
        return len(self.frames)

    def world(self) -> Pose:
        return forward(self.skeleton.parents, self.local)

    def part(self, rows: slice) -> Take:
        """Return a view of some rows, which keep their frame numbers."""
        unkeyed = None if self.unkeyed is None else self.unkeyed[rows]
        return replace(self, local=self.local.at(rows), frames=self.frames[rows], unkeyed=unkeyed)

    def transformed(self, turn: Array, scale: float) -> Take:
        """Return the same motion, turned about the origin and scaled."""
        skeleton, roots = self.skeleton, self.skeleton.parents < 0

        def apply(pose: Pose) -> Pose:
            pose = Pose(pose.rotations.copy(), pose.positions * scale)
            pose.rotations[..., roots, :] = quat.multiply(turn, pose.rotations[..., roots, :])
            pose.positions[..., roots, :] = quat.rotate(turn, pose.positions[..., roots, :])
            return pose

        skeleton = replace(skeleton, rest=apply(skeleton.rest), tips=skeleton.tips * scale)
        up = None if self.up is None else quat.rotate(turn, self.up)
        return replace(self, skeleton=skeleton, local=apply(self.local), up=up)

    def patched(self, patches: Iterable[Patch]) -> Take:
        """Return a copy with the patches applied in order."""
        local = self.local.copy()
        for patch in patches:
            patch.apply_to(local)
        return replace(self, local=local)

    def rows(self, first: float, last: float) -> slice:
        """Return the rows from one frame to another, both included, as far as the take goes."""
        check_range(first, last)
        start, stop = np.searchsorted(self.frames, [first - FRAME_TOLERANCE, last + FRAME_TOLERANCE])
        if last < self.frames[0] - FRAME_TOLERANCE or start == len(self):
            raise BonesetterError(
                f"Frames {first:g} to {last:g} lie outside the take, which runs from "
                f"{self.frames[0]:g} to {self.frames[-1]:g}."
            )
        if start == stop:  # the range falls between two sub-frame keys
            return slice(int(start) - 1, int(start) + 1)
        return slice(int(start), int(stop))


def check_range(first: float, last: float) -> None:
    if not first <= last:
        raise BonesetterError(f"The range is reversed: it starts on frame {first:g} and ends on frame {last:g}.")


@dataclass(frozen=True, eq=False)
class Patch:
    """New motion for some rows of a take: all that has to be stored for one repair."""

    rows: slice
    local: Pose  # (rows, bones), for every bone
    turned: list[int]  # the bones whose rotation is to be stored
    moved: list[int]  # the bones whose position is to be stored
    anchors: Sequence[int] = ()  # the bones whose heads must end up exactly where this pose has them

    def apply_to(self, local: Pose) -> None:
        """Write the patch into a whole take's poses, in place."""
        local.rotations[self.rows, self.turned] = self.local.rotations[:, self.turned]
        local.positions[self.rows, self.moved] = self.local.positions[:, self.moved]

    def shifted(self, offset: int) -> Patch:
        """Return the same patch for a take that has `offset` more rows before it."""
        return replace(self, rows=slice(self.rows.start + offset, self.rows.stop + offset))


def rows_changed(patches: Iterable[Patch]) -> int:
    return len({row for patch in patches for row in range(patch.rows.start, patch.rows.stop)})
