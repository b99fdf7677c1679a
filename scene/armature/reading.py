"""An armature and its action as a `Take`, in world space."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np

from ...analysis.sections import MARGIN
from ...errors import BonesetterError
from ...motion import Pose, Skeleton, Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, scaled, transform
from ...motion.input_limits import check_size
from ...motion.take import FRAME_TOLERANCE, Limits, Surface, check_range, forward
from ..fcurves import sampling
from ..fcurves.animation import Animation, bone_path, check_armature, driven_bones, is_moving, rate_of, scene_of
from ..fcurves.edits import Original
from ..fcurves.keys import window
from ..stored.before import leave_before
from ..tools.surroundings import surface_of
from .channel_reader import ChannelReader
from .evaluation import Evaluated, evaluate, snapshot
from .rest import Rest, decompose

_EVEN_SCALE_TOLERANCE = 2e-4  # how far a bone's three scales may differ and still count as one


class Rig:
    """Reads keys directly, and asks Blender only for what constraints, drivers, the NLA or uneven scales decide."""

    def __init__(
        self,
        armature: Any,
        *,
        rate: float | None = None,
        span: tuple[float, float] | None = None,
        near: tuple[float, float] | None = None,
        frames: Array | None = None,
        live: float | None = None,
        originals: Sequence[Original] | None = None,
        action: tuple[Any, Any] | None = None,
        shown: bool = False,
    ) -> None:
        """Read the armature's take. Every option may be left out.

        `rate`: samples a second, if not the panel's or the scene's.
        `span`: frames that are about to be keyed one by one, so that samples must be at most a frame apart.
        `near`: frames that are about to be repaired. Only as much of a long take is read as that looks at.
        `frames`: the frames to sample, in place of the capture's own.
        `live`: one frame of interest. If it is the current one, it shows the pose as it stands, keyed or not.
        `originals`: keys that stand in for the present ones. With any list, keys alone are read.
        `action`: another action and its slot, whose keys alone are read.
        `shown`: whether the user's NLA layers count too.
        """
        check_armature(armature)
        check_range(*span or (0, 0))
        if originals is None and action is None:
            leave_before(armature)
        bpy.context.view_layer.update()
        self.armature, self.scene, self.shown = armature, scene_of(armature), shown or live is not None
        self.animation, self.rest = Animation(armature, action), Rest(armature)
        self.originals = originals = [] if action else originals
        self.driven = driven_bones(self.animation, self.shown) if originals is None else {}
        self.bones = [armature.pose.bones[name] for name in self.rest.names]
        self.frames = self._frames(span, live) if frames is None else frames
        if near is not None:
            self.frames = _frames_near(self.frames, *near)
        self.times = self.animation.to_action(self.frames)
        self._reader = ChannelReader(self.animation, self.times, originals or ())
        self.step = float(self.frames[1] - self.frames[0]) if len(self.frames) > 1 else 1.0
        stated = getattr(getattr(armature, "bonesetter", None), "rate", 0)
        self.rate = rate or stated or rate_of(self.scene) / self.step
        if not 0 < self.rate < 1e6:
            raise BonesetterError(f"A capture rate of {self.rate:g} frames a second is not possible.")
        self.is_evaluated = False  # whether the take has more in it than the keys alone give
        self.unkeyed = np.zeros((len(self.frames), len(self.bones)), bool, order="F")
        self.take = self._read(live is not None and abs(live - self.scene.frame_current_final) < FRAME_TOLERANCE)

    def floor(self) -> Surface | None:
        """Return the surface of the user's Floor object, if there is one."""
        floor = getattr(getattr(self.armature, "bonesetter", None), "floor", None)
        return None if floor is None or self.originals is not None else surface_of(floor)

    def channels_of(self, bone: int, rows: slice) -> Pose:
        """Return one bone's rotations and locations (rows,), as its own keys have them."""
        return Pose(*(np.array(_on_every_frame(len(self.times), part)[rows], float) for part in self._basis(bone)[:2]))

    def path(self, bone: int, name: str) -> str:
        return f"{bone_path(self.rest.names[bone])}.{name}"

    def to_channels(self, local: Pose, rows: slice, bone: int) -> Pose:
        """Return the rotations and locations (rows,) to key for one bone to have its place in a pose (rows, bones)."""
        placement, parent = self.placement.at(rows), self.rest.parents[bone]
        offsets = local.positions[:, bone]
        if parent < 0:
            offsets = quat.unrotate(placement.rotations, offsets - placement.positions)
        elif self.stretch.ndim == 4:
            offsets = transform(np.linalg.pinv(np.nan_to_num(self.stretch[rows, parent])), offsets)
        else:
            offsets = offsets / self.stretch[rows, parent, None]
        return Pose(
            self.rest.channel_rotation(local.rotations, bone, placement.rotations),
            self.rest.channel_location(offsets / self.scale[rows, None], bone),
        )

    def take_to_world(self, rows: slice | Array) -> Array:
        """Return matrices (rows or 1, 4, 4) from the take's space to the world, which differ under an uneven scale."""
        rows = rows if len(self.matrices) > 1 else slice(1)
        even = self.matrices[rows].copy()
        even[:, :3, :3] = quat.to_matrix(self.placement.rotations[rows]) * self.scale[rows, None, None]
        return self.matrices[rows] @ np.linalg.inv(even)

    def _frames(self, span: tuple[float, float] | None, live: float | None) -> Array:
        """Return the scene frames to sample."""
        if curves := self.animation.bone_curves():
            frames = self.animation.to_scene(sampling.grid(curves, len(self.bones), span is None and live is None))
        if live is not None:
            on_a_sample = curves and np.abs(frames - live).min() < FRAME_TOLERANCE
            return frames if on_a_sample else np.array([float(live)])
        if not curves and not self.driven:
            raise BonesetterError(f"{self.armature.name!r} has no action that animates its bones.")
        if self.driven and (not curves or len(frames) < 3):
            check_size(self.scene.frame_end - self.scene.frame_start, len(self.bones))
            frames = np.arange(self.scene.frame_start, self.scene.frame_end + 1.0)
        elif self.shown and len(frames) > 1 and (ends := self.animation.strip_ends()):
            step = frames[1] - frames[0]
            first, last = np.round((np.array([min(*ends, frames[0]), max(*ends, frames[-1])]) - frames[0]) / step)
            check_size(int(last - first), len(self.bones))
            frames = frames[0] + step * np.arange(first, last + 1)
        if span is not None:  # a range that adjoins the keys is a stretch of the take that lost its keys
            step = frames[1] - frames[0] if len(frames) > 1 else 1.0
            before = (frames[0] - span[0]) / step if 0 < frames[0] - span[1] <= 1 else 0
            after = (span[1] - frames[-1]) / step if 0 < span[0] - frames[-1] <= 1 else 0
            check_size(int(len(frames) + before + after), len(self.bones))
            frames = frames[0] + step * np.arange(-round(before), len(frames) + round(after))
        return frames

    def _read(self, live: bool) -> Take:
        """Return the take, from the curves where that is exact and else by playing it. `live` adds the unkeyed pose."""
        rest, count = self.rest, len(self.frames)
        rotations, locations, scales = (list(part) for part in zip(*map(self._basis, range(len(self.bones)))))
        matrices = np.array(self.armature.matrix_world)[None]

        def adopt(seen: Evaluated, rows: Array, bones: list[int]) -> Array:
            """Use evaluated poses in place of the keys', but for NaN. Returns the object's matrices (frames, 4, 4)."""
            pose, sizes = decompose(seen.bases)
            for column, bone in enumerate(bones):
                for values in (rotations, locations, scales):
                    values[bone] = np.array(_on_every_frame(count, values[bone]), float)
                finite = np.isfinite(seen.bases[:, column]).all((1, 2)) & np.isfinite(rotations[bone][rows, 0])
                for values, new in ((rotations, pose.rotations), (locations, pose.positions), (scales, sizes)):
                    values[bone][rows[finite]] = new[finite, column]
            placed = _on_every_frame(count, matrices).copy()
            placed[rows] = seen.placement
            return placed

        driven = [index for index, name in enumerate(rest.names) if name in self.driven]
        now = np.flatnonzero(np.abs(self.frames - self.scene.frame_current_final) < FRAME_TOLERANCE)
        standing = snapshot(self.armature, list(rest.names)) if live and len(now) else None
        heads = None
        if self.originals is None and (driven or _is_uneven(_stacked(scales)) or is_moving(self.armature)):
            self.is_evaluated = True
            seen = evaluate(
                self.armature,
                self.frames,
                [rest.names[index] for index in driven],
                None if self.shown else self.animation,
            )
            matrices, heads = adopt(seen, np.arange(count), driven), seen.poses
        if standing is not None:
            matrices = adopt(standing, now, list(range(len(self.bones))))
            if heads is not None:
                heads[now] = standing.poses

        placement, object_scales = decompose(matrices)
        scale = np.cbrt(object_scales.prod(-1))
        if not (np.abs(scale) > 1e-12).all():
            raise BonesetterError(f"{self.armature.name!r} is scaled to nothing.")
        turns = rest.rotations(rotations, _on_every_frame(count, placement.rotations))
        stretch = self._stretch(turns, placement.rotations, _stacked(scales), heads)
        offsets = [rest.offset(location, bone) for bone, location in enumerate(locations)]
        for bone, parent in enumerate(rest.parents):
            if parent < 0:
                offsets[bone] = placement.positions + quat.rotate(placement.rotations, scaled(offsets[bone], scale))
            elif stretch.ndim == 4:
                offsets[bone] = scaled(transform(stretch[:, parent], offsets[bone]), scale)
            else:
                offsets[bone] = scaled(offsets[bone], stretch[:, parent] * scale)

        self.placement = Pose(_on_every_frame(count, placement.rotations), _on_every_frame(count, placement.positions))
        self.matrices, self.scale, self.stretch = (
            matrices,
            _on_every_frame(count, scale),
            _on_every_frame(count, stretch),
        )
        local = Pose(turns, _stacked(offsets, count))
        return Take(self._skeleton(), local, self.frames, self.rate, self.unkeyed, self.floor())

    def _basis(self, bone: int) -> tuple[Array, Array, Array]:
        return self._reader.basis(self.bones[bone], self.unkeyed[:, bone])

    def _stretch(self, turns: Array, placement: Array, scales: Array, poses: Array | None) -> Array:
        """Return how each bone scales its children's offsets: (frames or 1, bones) or, if uneven, matrices."""
        even = self.rest.sizes(np.cbrt(scales.prod(-1)))
        if poses is None or not _is_uneven(scales):
            return np.where(np.abs(even) > 1e-9, even, 1e-9)
        world = forward(self.rest.parents, Pose(turns, np.zeros_like(turns[..., 1:]))).rotations
        stretch = quat.to_matrix(quat.relative(world, placement[:, None])) @ poses[:, self.rest.pose_order, :3, :3]
        return np.where(np.isfinite(stretch), stretch, even[..., None, None] * np.eye(3))

    def _limits(self) -> Limits:
        def gather(pattern: str) -> Array:
            return np.array([[getattr(bone, pattern.format(axis)) for axis in "xyz"] for bone in self.bones])

        limited = gather("use_ik_limit_{}")
        lower, upper = np.where(limited, gather("ik_min_{}"), -np.inf), np.where(limited, gather("ik_max_{}"), np.inf)
        return Limits(lower, upper, gather("lock_ik_{}"), gather("ik_stiffness_{}"))

    def _skeleton(self) -> Skeleton:
        rest, middle = self.rest, len(self.frames) // 2
        sizes = (
            self.stretch[middle] if self.stretch.ndim == 2 else np.linalg.norm(self.stretch[middle, :, :, 1], axis=-1)
        )
        roots = rest.parents < 0
        offsets = rest.in_parent.positions * (self.scale[middle] * np.where(roots, 1, sizes[rest.parents]))[:, None]
        pose = Pose(rest.in_parent.rotations.copy(), offsets)
        pose.rotations[roots], pose.positions[roots] = self.placement.at(middle).carry(pose.at(roots))
        tips = tips_at_children(np.outer(rest.lengths * sizes * self.scale[middle], [0, 1, 0]), rest.parents, offsets)
        return Skeleton(
            rest.names, rest.parents, pose, tips, np.ones(len(roots), bool), ~rest.connected, self._limits()
        )


def _frames_near(frames: Array, first: float, last: float) -> Array:
    """Return the frames that a repair from `first` to `last` learns from."""
    start, stop = window(frames, first, last)
    if stop == 0 or start == len(frames):  # a refusal of this range names the ends of the whole take
        return frames
    return frames[max(start - 1 - MARGIN, 0) : stop + 1 + MARGIN]


def tips_at_children(tips: Array, parents: Array, offsets: Array) -> Array:
    """Return the tips (bones, 3) moved to the mean of each bone's children, as an imported tail is often invented."""
    for bone in np.unique(parents[parents >= 0]):
        tips[bone] = offsets[parents == bone].mean(0)
    return tips


def _on_every_frame(count: int, values: Array) -> Array:
    """Return a view with `count` rows, of values that have that many or one."""
    return np.broadcast_to(values, (count, *values.shape[1:]))


def _stacked(tracks: list[Array], count: int = 1) -> Array:
    """Return each bone's values (frames or 1, n) as one array (frames, bones, n), with at least `count` frames."""
    together = np.empty((len(tracks), max(count, *map(len, tracks)), tracks[0].shape[1]))
    for bone, track in enumerate(tracks):
        together[bone] = np.repeat(track, together.shape[1], 0) if len(track) == 1 else track
    return together.swapaxes(0, 1)


def _is_uneven(scales: Array) -> bool:
    return bool((np.ptp(scales, axis=-1) > _EVEN_SCALE_TOLERANCE * np.abs(scales[..., 0])).any() or (scales < 0).any())
