"""One character in one clip as a `Take`, in the file's units and axes, and patches back into its curves."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ...errors import BonesetterError
from ...motion import Pose, Skeleton, Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm, unit
from ...motion.series import runs
from ...motion.take import Patch
from ..text import unique_names
from .clock import SampleTimes
from .curve import STEP, Curve, side_by_side
from .curve_edits import rewrite
from .layers import with_rotations
from .player import Player, clock_of, rotations_of
from .tree import ROTATION, TRANSLATION, Clip, JointTree, NodeFile, characters

_UNCHANGED = 1e-7  # radians, or a share of the skeleton's size
_OTHER_SPELLING = 170  # degrees between two keys, above which they are one rotation in two sets of Euler angles


def performances(file: NodeFile) -> list[Performance]:
    """Return each character in each clip that keys it, by clip. Nothing is sampled yet."""
    cast = characters(file.nodes, file.clips)
    owners = {bone: number for number, character in enumerate(cast) for bone in character.bones}
    found = []
    for clip in file.clips:
        channels = [channel for channel in clip.curves if _has_keys(clip.all_curves(channel))]
        keyed = {owners[node] for node, _ in channels if node in owners}
        found += [Performance(file, cast[number], clip) for number in sorted(keyed)]
    return found


class Performance:
    def __init__(self, file: NodeFile, character: JointTree, clip: Clip, on_frames: bool = False) -> None:
        """With `on_frames`, a capture is sampled on the file's frames, and not on its own keys."""
        self.file, self.character, self.clip, self._on_frames = file, character, clip, on_frames

    def is_of(self, name: str) -> bool:
        """Return whether the character has this name. Blender calls one that hangs from no node Armature."""
        return name == self.character.name or (name == "Armature" and not self.character.above)

    def is_in(self, name: str) -> bool:
        """Return whether the clip has this name, or is the action that Blender's importers give it."""
        own = self.clip.name
        imported = f"{name}|".partition("|")[2].startswith(f"{own}|") and self.is_of(name.partition("|")[0])
        return name in (own, f"{own}_{self.character.name}") or imported

    def is_scaled(self) -> bool:
        """Return whether any bone changes its size."""
        return any(len(self.player.placed(node).scale) > 1 for node in self.character.bones)

    @cached_property
    def clock(self) -> SampleTimes:
        return clock_of(self.file, self.clip, self.character.above + self.character.bones, self._on_frames)

    @cached_property
    def player(self) -> Player:
        return Player(self.file.nodes, self.clip, self.clock)

    def read(self) -> Take:
        """Sample the take. A root's pose is in the world, with the motion of the nodes that carry it."""
        nodes, bones, count = self.file.nodes, self.character.bones, len(self.clock.times)
        self._carrier = _broadcast(count, Pose(quat.identity(1), np.zeros((1, 3))))
        for node in self.character.above:
            self._carrier = self._carrier.carry(_broadcast(count, self.player.local(node)))
        number = {node: bone for bone, node in enumerate(bones)}
        parents = np.array([number.get(nodes[node].parent, -1) for node in bones])
        local = Pose(*(np.empty((len(bones), count, width)).swapaxes(0, 1) for width in (4, 3)))
        for bone, node in enumerate(bones):
            pose = self.player.local(node)
            pose = self._carrier.carry(_broadcast(count, pose)) if parents[bone] < 0 else pose
            local.rotations[:, bone], local.positions[:, bone] = pose
        self.take = Take(self._skeleton(parents), local, self.clock.frames, self.clock.rate, self._lost_keys())
        return self.take

    def refusal(self, patch: Patch) -> str:
        """Return why the patch cannot be stored, or an empty string if it can."""
        for path, bones in ((ROTATION, patch.turned), (TRANSLATION, patch.moved)):
            for bone in bones:
                if cause := self.clip.locked.get((self.character.bones[bone], path)):
                    return f"the {path} of {self.take.skeleton.names[bone]} {cause}"
                carried = self.take.skeleton.parents[bone] < 0
                if carried and not all(np.isfinite(part[patch.rows]).all() for part in self._carrier):
                    return f"the node that carries {self.take.skeleton.names[bone]} has missing values there"
        return ""

    def apply(self, patches: list[Patch]) -> Take:
        """Store patches of the take that was read in the file, and return the patched take. Call it only once."""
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
                played = self.player.values(node, ROTATION, len(turned))
                turns = self.player.keyed_rotations(node, now.rotations)
                self._store(node, ROTATION, with_rotations(played, turns, turned, self.file.nodes[node].axes), turned)
            if moved.any():
                self._store(node, TRANSLATION, self.player.keyed_translations(node, now.positions), moved)
        return new

    def _rest_rotation(self, node: int) -> Array:
        own, placed = self.file.nodes[node], self.player.placed(node)
        return rotations_of(own, own.values[ROTATION][None], placed.before, placed.after)[0]

    def _rest_offset(self, node: int) -> Array:
        """Return a node's unkeyed position in its parent's rigid frame, at the scale of the clip's middle."""
        own = self.file.nodes[node]
        above = self.player.placed(own.parent)
        stretch, origin = (part[len(part) // 2] for part in (above.stretch, above.origin))
        return origin + stretch @ (own.values[TRANSLATION] + own.shift)

    def _skeleton(self, parents: Array) -> Skeleton:
        nodes, bones = self.file.nodes, self.character.bones
        rest = Pose(np.array(list(map(self._rest_rotation, bones))), np.array(list(map(self._rest_offset, bones))))
        roots = parents < 0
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
        """Return a mask (rows, bones) of the samples whose keys were lost.

        A loss leaves a few holes. An exporter that thins out keys leaves them all over, and then none counts.
        """
        count = len(self.clock.times)
        lost, holes = np.zeros((count, len(self.character.bones)), bool, order="F"), set()
        for bone, node in enumerate(self.character.bones):
            curves = [curve for curve in self.player.curves(node, ROTATION) if curve.varies]
            keyed = [self.clock.keys_on_rows(curve.times)[0] for curve in curves]
            holes |= {hole for rows in keyed for hole in runs(~rows)}
            if len(holes) > 2 + count / 100:
                return np.zeros_like(lost)
            if keyed and (some := np.any(keyed, 0)).mean() > 0.5 and not some.all():
                values = self.player.values(node, ROTATION)
                for start, stop in runs(~some):
                    lost[start:stop, bone] = start > 0 and stop < count and (values[start - 1] != values[stop]).any()
        return lost

    def _store(self, node: int, path: str, played: Array, changed: Array) -> None:
        """Change a channel's curves so that it plays these values (rows, 3 or 4) on the changed rows."""
        curves = self.player.curves(node, path)
        present = side_by_side(curves, self.clock, len(changed))
        values = np.where(changed[:, None], self._layer_values(node, path, played, changed), present)
        # Where the old keys go on in the other set of Euler angles, nothing may be interpolated on the way to them.
        leaps = np.zeros(len(changed), bool)
        if path == ROTATION and self.file.nodes[node].axes:
            leaps[:-1] = changed[:-1] & ~changed[1:] & (np.abs(np.diff(values, axis=0)).max(1) > _OTHER_SPELLING)
        rewrites = {}
        for index, (curve, new, old) in enumerate(zip(curves, *(np.hsplit(v, len(curves)) for v in (values, present)))):
            # One axis of three may be as it was, to the precision that a file holds.
            rows = changed & ~np.isclose(new, old, 1e-7, 1e-9).all(1)
            for start, stop in runs(changed):
                rows[start:stop] = rows[start:stop].any()
            if rows.any():
                rewrites[index] = rewrite(curve, self.clock, new, rows)
                edited = rewrites[index].curve
                edited.modes[np.searchsorted(edited.times, self.clock.times[leaps & rows] - self.clock.slack)] = STEP
        if rewrites:
            self.file.store(self.clip, (node, path), rewrites)

    def _layer_values(self, node: int, path: str, played: Array, changed: Array) -> Array:
        """Return what the layer that is repaired must hold for the channel to play these values."""
        stack = self.clip.stacks.get((node, path))
        if stack is None:
            return played
        layer = stack.editable()
        values = stack.keys_for(layer, self.clock, played, changed) if layer else None
        if values is None:
            name = self.file.nodes[node].name
            raise BonesetterError(f"No one layer can give {name} its new {path}: merge the take's layers first.")
        return values


def _has_keys(curves: list[Curve]) -> bool:
    return any(len(curve.times) for curve in curves)


def _broadcast(count: int, pose: Pose) -> Pose:
    return Pose(*(np.broadcast_to(part, (count, part.shape[1])) for part in pose))


def _tips(parents: Array, rest: Pose) -> Array:
    """Return where each bone ends (bones, 3), in its own space.

    A bone ends at its children. One with none points along the axis that the others do, or else straight on.
    """
    below, tips = parents >= 0, np.zeros_like(rest.positions)
    counts = np.bincount(parents[below], minlength=len(parents))
    np.add.at(tips, parents[below], rest.positions[below] / counts[parents[below], None])
    onward = quat.unrotate(rest.rotations, rest.positions) / 2
    usual = unit(tips[(counts == 1) & (norm(tips) > 0)])
    if len(usual) and norm(axis := usual.mean(0)) > 0.8:
        onward = np.outer(norm(onward), unit(axis))
    return np.where(((counts == 0) & below)[:, None], onward, tips)
