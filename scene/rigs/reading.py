"""A control rig's body as a `Take`, in world space."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from ...analysis.discontinuities import freezes
from ...motion import Pose, Skeleton, Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.input_limits import check_size, without_nonsense
from ...motion.series import ranked
from ...motion.take import Controls, lineage
from ..armature.evaluation import pose_matrices, scrubbing
from ..armature.reading import Rig, tips_at_children
from ..armature.rest import decompose
from ..fcurves import channels, sampling, versions
from .body import RigBody, is_control_rig
from .links import ANIMATED, KEYED, UNKEYED, Link, find_links

_NEAR = 12.0  # seconds on each side of a range that are read: evaluating a rig is slow
_STILL = 2e-4  # radians or body sizes: Blender's single precision, down a long chain of bones
_MAJOR = 0.04  # of the body's size
_MOST_STATES = 8
_BAKED = 0.9  # of the frames: a curve with fewer keys is hand animation, in which a hold is meant


def open_rig(armature: Any, *, near: tuple[float, float] | None = None, drivable: bool = True, **options: Any) -> Rig:
    """Return a `Rig`, or a `ControlRig` if the armature is one. `near` is a range of frames to read around."""
    if getattr(armature, "type", None) == "ARMATURE" and is_control_rig(armature):
        return ControlRig(armature, near or options.get("span"), drivable=drivable, **options)
    return Rig(armature, near=near, **options)


class ControlRig(Rig):
    """`columns` are the rig's bones that are watched: the body's, then the controls, and then their parents."""

    def __init__(
        self,
        armature: Any,
        near: tuple[float, float] | None,
        as_it_is: bool = False,
        drivable: bool = True,
        **options: Any,
    ) -> None:
        """`as_it_is` reads what plays, even if that is the take as it was before.

        Unless it is to be `drivable`, the slow search for what each control does is left out.
        """
        self._drivable = drivable and not as_it_is
        self._near, self._as_it_is = near, as_it_is
        super().__init__(armature, originals=[] if as_it_is else None, **options)

    def take_to_world(self, rows: slice | Array) -> Array:
        """Return the identity: a control rig's take is read in the world itself."""
        return np.eye(4)[None]

    def look(self, rows: Array) -> None:
        """Evaluate these rows again."""
        with scrubbing(self.armature, None if self.shown else self.animation, not self._as_it_is) as go:
            for row in rows.tolist():
                go(float(self.frames[row]))
                self._seen[row], self.matrices[row] = (
                    pose_matrices(self.armature)[self._order],
                    self.armature.matrix_world,
                )

    def seen(self, rows: slice) -> Pose:
        """Return the evaluated poses (rows, columns), in the armature's space."""
        return decompose(without_nonsense(self._seen[rows]))[0]

    def parent_facing(self, column: int, rows: slice) -> Array:
        """Return the rotations (rows, 4) of a control's parent, in the armature's space."""
        if (parent := self.rest.parents[self.columns[column]]) < 0:
            return quat.IDENTITY
        return decompose(self._seen[rows, np.flatnonzero(self.columns == parent)[0]])[0].rotations

    def into_armature(self, world: Pose, rows: slice) -> Pose:
        (turn, place), scales = decompose(self.matrices[rows, None])
        moves = quat.unrotate(turn, world.positions - place) / scales
        return Pose(quat.relative(turn, world.rotations), moves)

    def _frames(self, span: tuple[float, float] | None, live: float | None) -> Array:
        frames = super()._frames(span, live)
        if self._near is None:
            return frames
        margin = _NEAR * self.scene.render.fps / self.scene.render.fps_base
        near = frames[(frames >= self._near[0] - margin) & (frames <= self._near[1] + margin)]
        return near if len(near) else frames[[0, -1]]

    def _read(self, live: bool) -> Take:
        """Return the body's take, by playing the rig on every frame."""
        self.body = body = RigBody.of(self.armature, self.rest)
        self._rest = decompose(np.array([self.bones[bone].bone.matrix_local for bone in body.bones]))[0]
        self.extent = float(np.ptp(self._rest.positions, axis=0).max() + self.rest.lengths[body.bones].max()) * 0.7
        self._uses = uses = self._controls()
        above = self.rest.parents[list(uses)]
        self.columns = np.r_[body.bones, list(uses), np.unique(above[above >= 0])].astype(int)
        check_size(len(self.frames), len(self.columns))
        self._order = np.array(self.rest.pose_order)[self.columns]
        self._seen = np.empty((len(self.frames), len(self.columns), 4, 4), np.float32)
        self.matrices = np.empty((len(self.frames), 4, 4))
        self.look(np.arange(len(self.frames)))
        world = decompose(self.matrices[:, None] @ without_nonsense(self._seen[:, : len(body.bones)]))[0]
        placement, scales = decompose(self.matrices[len(self.frames) // 2])
        scale = float(np.cbrt(abs(scales.prod())))
        local = _steadied(_in_parents(world, body.parents), self.extent * scale)
        rest = _in_parents(
            placement.carry(Pose(self._rest.rotations, self._rest.positions * scale)).at(None), body.parents
        ).at(0)
        self.tips = np.outer(self.rest.lengths[body.bones], [0, 1, 0])
        self.states, self.links = (
            self._links_by_state() if self._drivable else (np.ones((len(self.frames), 1), bool), [[]])
        )
        can_move = (np.nan_to_num(local.positions - local.positions[:1]) != 0).any((0, 2)) | (body.parents < 0)
        names, tips = (
            tuple(self.rest.names[bone] for bone in body.bones),
            tips_at_children(self.tips * scale, body.parents, rest.positions),
        )
        skeleton = Skeleton(
            names, body.parents, rest, tips, np.ones(len(names), bool), can_move, None, self._control_names()
        )
        self.intended = local.copy()
        return Take(skeleton, local, self.frames, self.rate, self._frozen_limbs(), self.floor())

    def _frozen_limbs(self) -> Array | None:
        """Return a mask (frames, bones) of what a frozen IK target or torso poses wrongly, or None if none freezes.

        An IK limb spans the torso and its target, so its bones move on when either stops: only the control shows it.
        """
        frozen = np.zeros((len(self.frames), len(self.body.bones)), bool)
        for links, in_use in zip(self.links, self.states.T):
            limbs = [link for link in links if link.is_ik and link.moves and not link.swivel]
            spanning = [bone for limb in limbs for bone in limb.chain[: len(limb.chain) - (not limb.at_tip)]]
            torsos = [link for link in links if limbs and link.moves and self.body.parents[link.bone] < 0]
            for link in limbs + torsos:
                bones = list(link.chain) if link.is_ik else [link.bone, *spanning]
                control = int(self.columns[link.column])
                key = (self.path(control, "location"), 0)
                if self.animation.playing(*key) and len(self.animation.points_of(*key)) > _BAKED * len(self.frames):
                    path = np.nan_to_num(self.channels_of(control, slice(None)).positions) * link.scale / self.extent
                    frozen[:, bones] |= (freezes(path) & in_use)[:, None]
        return frozen if frozen.any() else None

    def _controls(self) -> dict[int, int]:
        """Return the bones that an animator can grab and that may matter, each with how much it is used."""
        shaped = any(bone.custom_shape for bone in self.bones)
        major = self.body.bones[self.rest.lengths[self.body.bones] > _MAJOR * self.extent]
        matters, shows, uses = self.body.depends[major].any(0), self.body.depends[self.body.bones].any(0), {}
        for index, bone in enumerate(self.bones):
            if not shows[index] or bone.bone.hide_select or (all(bone.lock_location) and all(bone.lock_rotation)):
                continue
            paths = [self.path(index, name) for name in ("location", channels.rotation_property(bone))]
            keyed = [(path, axis) for path in paths for axis in range(4) if self.animation.playing(path, axis)]
            values = (self.animation.points_of(*key)[:, 1] for key in keyed)
            use = ANIMATED if any((each != each[:1]).any() for each in values) else KEYED if keyed else UNKEYED
            grabbed = (
                bone.custom_shape
                or not shaped
                or (use == ANIMATED and not bone.constraints and versions.is_visible(bone))
            )
            if grabbed and (
                use == ANIMATED or (matters[index] and (shaped or use == KEYED or versions.is_visible(bone)))
            ):
                uses[index] = use
        return uses

    def _switches(self) -> Array:
        """Return the keyed values (frames, switches) that turn constraints on and off, such as IK and FK."""
        drivers = self.armature.animation_data.drivers if self.armature.animation_data else []
        driving = {
            target.data_path
            for driver in drivers
            if ".constraints[" in driver.data_path
            for variable in driver.driver.variables
            for target in variable.targets
        }
        keys = [key for key in self.animation.curves if key[0] in driving or key[0].endswith("].influence")]
        tracks = [
            sampling.sample(curve, self.animation.points_of(*key), self.times)[0]
            for key in keys
            if (curve := self.animation.playing(*key))
        ]
        return np.nan_to_num(
            np.column_stack([np.zeros(len(self.times)), *(track for track in tracks if np.ptp(track) > 0)])
        )

    def _links_by_state(self) -> tuple[Array, list[list[Link]]]:
        """Return a mask (frames, states) of the switch settings that apply on each frame, and each one's links."""
        switches, count = self._switches(), len(self.body.bones)
        both = np.stack([np.floor(switches + 0.01), np.ceil(switches - 0.01)])
        settings = np.array(
            [one for one, _ in Counter(map(tuple, both.reshape(-1, both.shape[2]))).most_common(_MOST_STATES)]
        )
        nearest = np.abs(both[:, :, None] - settings).sum(3).argmin(2)
        heads, parents = self._seen[:, :count, :3, 3], self.body.parents
        spans = np.nan_to_num(norm(heads - heads[:, np.maximum(parents[np.maximum(parents, 0)], 0)]), nan=1e9)
        unusual = np.abs(spans - ranked(spans, 0.3)).sum(1)
        controls = {count + place: (self.bones[bone], use) for place, (bone, use) in enumerate(self._uses.items())}

        def watch() -> Pose:
            return decompose(np.nan_to_num(pose_matrices(self.armature)[self._order]))[0]

        links = []
        with scrubbing(self.armature, None if self.shown else self.animation) as go:
            for setting in settings:
                # A usual pose with the limbs a little bent: a straight or a faulty one cannot show what its IK does.
                rows = np.flatnonzero((apart := np.abs(switches - setting).sum(1)) <= apart.min() + 0.01)
                go(float(self.frames[rows[unusual[rows].argmin()]]))
                links.append(find_links(controls, self.body, self.tips, self.extent, watch))
        return (nearest[..., None] == np.arange(len(settings))).any(0), links

    def _control_names(self) -> Controls:
        """Return which body bones each control answers for, and each bone's control on any frame."""
        body, owners = self.body, np.full((len(self.links), len(self.body.bones)), "", object)
        answers = {name: {int(bone)} - {-1} for name, bone in zip(self.rest.names, body.shown_by)}
        below = lineage(body.parents)
        for own, links in zip(owners, self.links):
            for link in sorted(links, key=lambda link: (not link.spare, link.swivel)):
                name, limb = self.rest.names[self.columns[link.column]], link.is_ik
                bones = link.chain[: len(link.chain) - (link.swivel and not link.at_tip)] if limb else (link.bone,)
                answers[name] = answers[name] | set(bones)
                own[list(bones)] = name
            # A bone with no control of its own, as in a spine, goes by the next one's that bends it.
            for bone in np.flatnonzero(own == "").tolist():
                bending = [
                    k for k in links if 0 < k.gains[0, bone] < 1 and (below[bone, k.bone] or below[k.bone, bone])
                ]
                for link in sorted(bending, key=lambda link: -link.gains[0, bone])[:1]:
                    own[bone] = self.rest.names[self.columns[link.column]]
                    answers[own[bone]].add(bone)
        frames, states = self.frames, self.states.argmax(1)

        def control_of(bone: int, frame: float) -> str:
            return str(owners[states[np.abs(frames - frame).argmin()], bone])

        return Controls({name: tuple(sorted(bones)) for name, bones in answers.items()}, control_of)


def _in_parents(world: Pose, parents: Array) -> Pose:
    above = world.at(slice(None), np.maximum(parents, 0)).copy()
    above.rotations[:, parents < 0], above.positions[:, parents < 0] = quat.IDENTITY, 0
    return Pose(
        quat.relative(above.rotations, world.rotations),
        quat.unrotate(above.rotations, world.positions - above.positions),
    )


def _steadied(local: Pose, size: float) -> Pose:
    """Return the poses without evaluation's rounding, which would make still bones look animated."""
    for values, least in zip((quat.continuous(local.rotations), local.positions), (_STILL / 2, _STILL * size)):
        usual = ranked(np.nan_to_num(values), 0.5)
        values[:] = np.where(
            (norm(values - usual) < least)[..., None]
            & (ranked(np.nan_to_num(norm(values - usual)), 0.6) < least)[:, None],
            usual,
            values,
        )
        rows = np.arange(len(values))[:, None]
        moved = ~(norm(np.diff(values, axis=0, prepend=np.nan)) < least / 20)
        held = np.take_along_axis(values, np.maximum.accumulate(rows * moved, 0)[..., None], 0)
        (local.rotations if values.shape[2] == 4 else local.positions)[:] = held
    return local
