"""One character in one clip as a `Take`, in the file's units and axes, and patches back into its curves.

A take is rigid, so scale only stretches the offsets between joints.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...errors import BonesetterError
from ...motion import Pose, Skeleton, Take, eulers
from ...motion import quaternions as quat
from ...motion.arrays import Array, dot, norm, transform, unit
from ...motion.series import runs
from ...motion.take import Patch
from ..text import unique_names
from .clock import Clock, clock_for
from .curve import STEP, Curve
from .tree import (
    NO_PARENT_SCALE,
    PATHS,
    ROTATION,
    SCALE,
    TRANSLATION,
    WHOLE_SCALE,
    Character,
    Clip,
    NodeFile,
    characters,
)

_EVEN = 2e-4  # how far scales may differ and still count as one
_UNCHANGED = 1e-7  # radians, or a share of the skeleton's size


class _Placed(NamedTuple):
    """A node on every row, or on one for all."""

    local: Pose
    stretch: Array  # (rows, 3, 3): what it does to its children's offsets, in its own axes
    scale: Array  # (rows, 3): its own part in that
    after: Array  # (4,): the node's own, with the half turn that a mirror is read as


_WORLD = _Placed(Pose(quat.identity(1), np.zeros((1, 3))), np.eye(3)[None], np.ones((1, 3)), quat.IDENTITY)


def performances(file: NodeFile) -> list[Performance]:
    """Each character in each clip that keys it, by clip. Nothing is sampled yet."""
    cast = characters(file.nodes, file.clips)
    owners = {bone: number for number, character in enumerate(cast) for bone in character.bones}
    found = []
    for clip in file.clips:
        keyed = {owners[node] for (node, _), curves in clip.curves.items() if node in owners and _has_keys(curves)}
        found += [Performance(file, cast[number], clip) for number in sorted(keyed)]
    return found


class Performance:
    def __init__(self, file: NodeFile, character: Character, clip: Clip) -> None:
        self.file, self.character, self.clip = file, character, clip

    def is_of(self, name: str) -> bool:
        """Whether the character has this name. Blender calls one that hangs from no node Armature."""
        return name == self.character.name or (name == "Armature" and not self.character.above)

    def is_in(self, name: str) -> bool:
        """Whether the clip has this name, or is the action that Blender's importers give it."""
        own = self.clip.name
        imported = f"{name}|".partition("|")[2].startswith(f"{own}|") and self.is_of(name.partition("|")[0])
        return name in (own, f"{own}_{self.character.name}") or imported

    def is_scaled(self) -> bool:
        """Whether any bone changes its size. Only after `read`."""
        return any(len(self._placed[node].scale) > 1 for node in self.character.bones)

    @cached_property
    def clock(self) -> Clock:
        nodes = self.character.above + self.character.bones
        curves = [curve for node in nodes for path in PATHS for curve in self._curves(node, path) if len(curve.times)]
        keys = [curve.times for curve in curves if curve.varies] or [curve.times for curve in curves]
        return clock_for(keys, self.file.timebase, len(self.character.bones))

    def read(self) -> Take:
        nodes, bones, count = self.file.nodes, self.character.bones, len(self.clock.times)
        self._placed = {-1: _WORLD}
        self._carrier = _WORLD.local
        for node in self.character.above + bones:
            self._placed[node] = self._place(node)
        for node in self.character.above:
            self._carrier = self._carrier.carry(_over(count, self._placed[node].local))
        self._carrier = _over(count, self._carrier)
        number = {node: bone for bone, node in enumerate(bones)}
        parents = np.array([number.get(nodes[node].parent, -1) for node in bones])
        local = Pose(*(np.empty((len(bones), count, width)).swapaxes(0, 1) for width in (4, 3)))
        for bone, node in enumerate(bones):
            pose = self._placed[node].local
            pose = self._carrier.carry(_over(count, pose)) if parents[bone] < 0 else pose
            local.rotations[:, bone], local.positions[:, bone] = pose
            self._placed[node] = self._placed[node]._replace(local=_WORLD.local)  # the take holds it now
        self.take = Take(self._skeleton(parents), local, self.clock.frames, self.clock.rate, self._lost_keys())
        return self.take

    def refusal(self, patch: Patch) -> str:
        """Why the patch cannot be stored, if it cannot."""
        for path, bones in ((ROTATION, patch.turned), (TRANSLATION, patch.moved)):
            for bone in bones:
                if cause := self.clip.locked.get((self.character.bones[bone], path)):
                    return f"the {path} of {self.take.skeleton.names[bone]} {cause}"
                carried = self.take.skeleton.parents[bone] < 0
                if carried and not all(np.isfinite(part[patch.rows]).all() for part in self._carrier):
                    return f"the node that carries {self.take.skeleton.names[bone]} has missing values there"
        return ""

    def apply(self, patches: list[Patch]) -> Take:
        """Store the patches, once, in the take that was read. Returns the take with them."""
        if cause := next(filter(None, map(self.refusal, patches)), ""):
            raise BonesetterError(f"The new keys cannot be stored, because {cause}.")
        old, new = self.take, self.take.patched(patches)
        size = norm(old.skeleton.tips).max()
        for bone in sorted({bone for patch in patches for bone in (*patch.turned, *patch.moved)}):
            node, was, now = (
                self.character.bones[bone],
                old.local.at(slice(None), bone),
                new.local.at(slice(None), bone),
            )
            turned = ~(quat.angle(was.rotations, now.rotations) < _UNCHANGED) & np.isfinite(now.rotations).all(1)
            moved = ~(norm(was.positions - now.positions) <= _UNCHANGED * size) & np.isfinite(now.positions).all(1)
            if old.skeleton.parents[bone] < 0:
                turn, place = self._carrier
                now = Pose(quat.relative(turn, now.rotations), quat.unrotate(turn, now.positions - place))
            if turned.any():
                self._store_rotations(node, now.rotations, turned)
            if moved.any():
                own = self.file.nodes[node]
                offsets = transform(np.linalg.pinv(np.nan_to_num(self._placed[own.parent].stretch)), now.positions)
                self._store(node, TRANSLATION, offsets - own.shift, moved)
        return new

    def _curves(self, node: int, path: str) -> list[Curve]:
        if curves := self.clip.curves.get((node, path)):
            return curves
        values = self.file.nodes[node].values[path]
        return [Curve.holding(part) for part in (values[:, None] if self.file.nodes[node].axes else [values])]

    def _sampled(self, node: int, path: str, count: int = 1) -> Array:
        """(rows, 3 or 4), with one row if that will do and `count` allows."""
        columns = [curve.at(self.clock) for curve in self._curves(node, path)]
        count = max(count, *map(len, columns))
        return np.hstack([np.broadcast_to(column, (count, column.shape[1])) for column in columns])

    def _rotations(self, node: int, values: Array, after: Array) -> Array:
        own = self.file.nodes[node]
        if own.axes:
            turns = eulers.to_quaternions(np.radians(values[:, list(own.axes)]), own.axes)
        else:
            turns = np.where((norm(values) > 1e-6)[:, None], unit(values), np.nan)
        return quat.multiply(quat.multiply(own.before, turns), after)

    def _place(self, node: int) -> _Placed:
        own = self.file.nodes[node]
        above, scale = self._placed[own.parent], np.nan_to_num(self._sampled(node, SCALE), nan=1.0)
        # A mirror is a half turn and a negative even scale, which leaves the bones below it rigid.
        signs = np.where(scale[0] < 0, -1.0, 1.0)
        flips = signs * signs.prod()
        after = own.after if flips.min() > 0 else quat.multiply(own.after, quat.from_matrix(np.diag(flips)))
        scale = np.where(np.abs(scale) > 1e-9, scale * flips, 1e-9)
        if (np.ptp(scale, axis=1) <= _EVEN * np.abs(scale[:, 0])).all():
            scale = np.repeat(scale.mean(1, keepdims=True), 3, 1)
        scale = scale[:1] if (np.ptp(scale, axis=0) <= 1e-5 * np.abs(scale[0])).all() else scale

        rotations = self._rotations(node, self._sampled(node, ROTATION), after)
        inherited = above.stretch / above.scale[:, None] if own.inherits == NO_PARENT_SCALE else above.stretch
        if own.inherits == WHOLE_SCALE and (inherited != inherited[:, :1, :1] * np.eye(3)).any():
            axes = quat.to_matrix(np.where(np.isfinite(rotations), rotations, quat.IDENTITY))
            inherited = axes.swapaxes(1, 2) @ inherited @ axes
        offsets = transform(above.stretch, self._sampled(node, TRANSLATION) + own.shift)
        return _Placed(Pose(rotations, offsets), inherited * scale[:, None], scale, after)

    def _rest_offset(self, node: int) -> Array:
        own = self.file.nodes[node]
        stretch = self._placed[own.parent].stretch
        return stretch[len(stretch) // 2] @ (own.values[TRANSLATION] + own.shift)

    def _skeleton(self, parents: Array) -> Skeleton:
        nodes, bones = self.file.nodes, self.character.bones
        turns = [self._rotations(node, nodes[node].values[ROTATION][None], self._placed[node].after) for node in bones]
        rest, roots = Pose(np.vstack(turns), np.array([self._rest_offset(node) for node in bones])), parents < 0
        rest.rotations[roots], rest.positions[roots] = self._carrier.at(len(self.clock.times) // 2).carry(
            rest.at(roots)
        )
        for bone, node in enumerate(bones):
            above = quat.IDENTITY if roots[bone] else nodes[nodes[node].parent].bound
            if above is not None and (bound := nodes[node].bound) is not None:
                rest.rotations[bone] = quat.relative(above, bound)
        rest.rotations[~np.isfinite(rest.rotations).all(1)] = quat.IDENTITY
        rest.positions[~np.isfinite(rest.positions)] = 0
        tips = _tips(parents, rest)
        for bone, node in enumerate(bones):
            if node in self.character.ends:
                tips[bone] = self._rest_offset(self.character.ends[node])
        keyable = np.array([nodes[node].can_be_keyed for node in bones])
        slides = np.array([(node, TRANSLATION) in self.clip.curves for node in bones])
        names = unique_names([nodes[node].name for node in bones])
        return Skeleton(names, parents, rest, tips, keyable, keyable & (slides | roots))

    def _lost_keys(self) -> Array:
        """(rows, bones). An exporter that thins out keys leaves holes all over a character. A loss leaves a few."""
        count = len(self.clock.times)
        lost, holes = np.zeros((count, len(self.character.bones)), bool, order="F"), set()
        for bone, node in enumerate(self.character.bones):
            curves = [curve for curve in self._curves(node, ROTATION) if curve.varies]
            keyed = [self.clock.keys_on_rows(curve.times)[0] for curve in curves]
            holes |= {hole for rows in keyed for hole in runs(~rows)}
            if len(holes) > 2 + count / 100:
                return np.zeros_like(lost)
            if keyed and (some := np.any(keyed, 0)).mean() > 0.5 and not some.all():
                values = self._sampled(node, ROTATION)
                for start, stop in runs(~some):
                    lost[start:stop, bone] = start > 0 and stop < count and (values[start - 1] != values[stop]).any()
        return lost

    def _store_rotations(self, node: int, rotations: Array, changed: Array) -> None:
        own, values = self.file.nodes[node], self._sampled(node, ROTATION, len(changed))
        turns = quat.multiply(quat.relative(own.before, rotations), quat.inverse(self._placed[node].after))
        axes, leaps = list(own.axes), []
        for start, stop in runs(changed):
            before, after = (
                values[row] if 0 <= row < len(values) and np.isfinite(values[row]).all() else None
                for row in (start - 1, stop)
            )
            if axes:
                edges = (None if edge is None else np.radians(edge[axes]) for edge in (before, after))
                values[start:stop, axes] = np.degrees(eulers.to_curves(turns[start:stop], axes, *edges))
                leaps += [stop - 1] * bool(after is not None and np.abs(after - values[stop - 1]).max() > 170)
            else:
                run = quat.continuous(turns[start:stop])
                side = dot(run[0], before) if before is not None else 1 if after is None else dot(run[-1], after)
                values[start:stop] = -run if side < 0 else run
        self._store(node, ROTATION, values, changed, self.clock.times[leaps])

    def _store(self, node: int, path: str, values: Array, changed: Array, leaps: Array | None = None) -> None:
        """After a key at one of the times in `leaps`, the next spells the same rotation another way."""
        curves, rewrites = self._curves(node, path), {}
        present = self._sampled(node, path, len(changed))
        values = np.where(changed[:, None], values, present)
        for index, (curve, new, old) in enumerate(zip(curves, *(np.hsplit(v, len(curves)) for v in (values, present)))):
            # One axis of three may be as it was, to the precision that a file holds.
            rows = changed & ~np.isclose(new, old, 1e-7, 1e-9).all(1)
            for start, stop in runs(changed):
                rows[start:stop] = rows[start:stop].any()
            if rows.any():
                rewrites[index] = rewrite = curve.rewritten(self.clock, new, rows)
                if leaps is not None:
                    keys = np.searchsorted(
                        rewrite.curve.times, leaps[rows[np.searchsorted(self.clock.times, leaps)]] - self.clock.slack
                    )
                    rewrite.curve.modes[keys] = STEP
        if rewrites:
            self.file.store(self.clip, (node, path), rewrites)


def _has_keys(curves: list[Curve]) -> bool:
    return any(len(curve.times) for curve in curves)


def _over(count: int, pose: Pose) -> Pose:
    return Pose(*(np.broadcast_to(part, (count, part.shape[1])) for part in pose))


def _tips(parents: Array, rest: Pose) -> Array:
    """A bone ends at its children. One with none points along the axis that the others do, or else straight on."""
    below, tips = parents >= 0, np.zeros_like(rest.positions)
    counts = np.bincount(parents[below], minlength=len(parents))
    np.add.at(tips, parents[below], rest.positions[below] / counts[parents[below], None])
    onward = quat.unrotate(rest.rotations, rest.positions) / 2
    usual = unit(tips[(counts == 1) & (norm(tips) > 0)])
    if len(usual) and norm(axis := usual.mean(0)) > 0.8:
        onward = np.outer(norm(onward), unit(axis))
    return np.where(((counts == 0) & below)[:, None], onward, tips)
