"""A `Patch` of the body as keys on a rig's controls.

Each control is moved as the part that follows it has to move. The rig is then evaluated, and what is still missing is
added, since a rig may blend, limit or solve in ways that no nudge shows.
"""

from __future__ import annotations

import numpy as np

from ...analysis.acceleration import jolts
from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, cross, dot, norm, reject, unit
from ...motion.series import nearest_valid, ranked
from ...motion.take import Patch, forward
from ..armature.keying import key_channels
from ..fcurves.changes import Change
from ..fcurves.edits import Edit
from .links import Link
from .reading import ControlRig

_ROUNDS = 6
_CLOSE = 1e-3  # radians; a third of that in body sizes
_SWIVEL = 4.0  # times that: Blender's IK is not exact
_ARRIVED = 0.02  # body sizes: a limb's end that is further off is brought in before the limb is swung
_CONTEXT_SECONDS = 1.5  # on each side, which show a joint's own jolts
_JOLT_RATIO = 2.0  # times those: the most that falling short may add
_POP_RATIO = 3.0  # times those: the most that may be left at a seam
_LEAST_JOLT = 0.03  # body sizes


def drive(rig: ControlRig, edit: Edit, patch: Patch) -> tuple[list[Change], Array]:
    """Key the controls for a patch. Return the changes, and how far each bone stays from its place (bones,)."""
    rows, skeleton = patch.rows, rig.take.skeleton
    patch.apply_to(rig.intended)
    world = forward(skeleton.parents, rig.intended.at(rows))
    goal, work = rig.into_armature(world, rows), _Controls(rig, edit, patch)
    work.replace_nonsense()
    work.step(goal, spare=True)
    for _ in range(_ROUNDS):
        if not work.step(goal, spare=False):
            break
    seen = rig.seen(rows).at(slice(None), slice(len(skeleton)))
    misses = [
        norm(_points(seen, slice(None), tips) - _points(goal, slice(None), tips)) for tips in (0 * rig.tips, rig.tips)
    ]
    known = np.isfinite(world.positions[..., 0] + world.rotations[..., 0])
    miss = np.where(known, np.nan_to_num(np.maximum(*misses), nan=rig.extent), 0).max(0)
    return work.originals, miss * np.cbrt(abs(np.linalg.det(rig.matrices[rows.start])))


def jolt_left_by(rig: ControlRig, patch: Patch) -> str:
    """Return how the rig, with a patch keyed, jolts far more than it does nearby, or "" if it does not."""
    rows, margin = patch.rows, max(round(_CONTEXT_SECONDS * rig.rate), 4)
    near = slice(max(rows.start - margin, 0), min(rows.stop + margin, len(rig.frames)))
    start, stop, skeleton = rows.start - near.start, rows.stop - near.start, rig.take.skeleton
    goal = rig.into_armature(forward(skeleton.parents, rig.intended.at(near)), near)
    seen = rig.seen(near).at(slice(None), slice(len(rig.tips)))
    wanted, shown = (np.nan_to_num(jolts(_points(pose, slice(None), rig.tips))) / rig.extent for pose in (goal, seen))
    usual, own = ranked(wanted, 0.9), slice(max(start - 1, 0), stop + 1)
    if (shown[own] > wanted[own] + _JOLT_RATIO * usual + _LEAST_JOLT).any():
        return "the rig cannot reach the pose without a jolt"
    # A pop jolts on both sides of a seam, and an impact on only one.
    pops = np.array([shown[max(edge - 1, 0) : edge + 1].min(0) for edge in (start, stop)])
    below = skeleton.lineage[[*patch.turned, *patch.moved]].any(0)
    return "the rig still jolts at its edge" if (pops > _POP_RATIO * usual + _LEAST_JOLT)[:, below].any() else ""


class _Controls:
    """The controls' channels over one patch's rows, and two more on each side."""

    def __init__(self, rig: ControlRig, edit: Edit, patch: Patch) -> None:
        self.rig, self.edit, self.patch, self.rows = rig, edit, patch, patch.rows
        self.wide = slice(max(patch.rows.start - 2, 0), min(patch.rows.stop + 2, len(rig.frames)))
        self.inside = slice(patch.rows.start - self.wide.start, patch.rows.stop - self.wide.start)
        self.values: dict[int, Pose] = {}
        self.originals: list[Change] = []
        self.states = [(links, on) for links, on in zip(rig.links, rig.states[self.rows].T) if on.any()]

    def channels(self, link: Link) -> Pose:
        if link.column not in self.values:
            self.edit.refresh()
            self.values[link.column] = self.rig.channels_of(int(self.rig.columns[link.column]), self.wide)
        return self.values[link.column]

    def replace_nonsense(self) -> None:
        """Key the controls' neighbouring values over any that are not numbers, so that the rig can be evaluated."""
        changed, keyed = {*self.patch.turned, *self.patch.moved}, set[tuple[int, int]]()
        if np.isfinite(self.rig.seen(self.rows).positions + self.rig.seen(self.rows).rotations[..., :1]).all():
            return
        for link in (link for links, _ in self.states for link in links if changed & {link.bone, *link.chain}):
            for part, values in enumerate(self.channels(link)):
                if not (known := np.isfinite(values).all(1))[self.inside].all():
                    values[:] = (
                        values[nearest_valid(known)] if known.any() else np.eye(4)[0, : values.shape[1]] * (not part)
                    )
                    keyed.add((link.column, part))
        self.key(keyed, np.ones(self.rows.stop - self.rows.start, bool))

    def step(self, goal: Pose, spare: bool) -> bool:
        """Move each control by what is missing, and say if any was."""
        rig, keyed, count = self.rig, set[tuple[int, int]](), self.rows.stop - self.rows.start
        seen, changed, done = rig.seen(self.rows), np.zeros(count, bool), dict[tuple[int, int], Array]()
        for links, on in self.states:
            pose = seen.copy()
            for link in (link for link in links if link.spare == spare):
                for part in np.flatnonzero([link.turns, link.moves and self.may_move(link)]).tolist():
                    change = _swing(rig, link, seen, goal) if link.swivel else _shortfall(rig, link, part, pose, goal)
                    change = np.nan_to_num(change) * on[:, None]
                    sizes = norm(change) * (3 / rig.extent if part and not link.swivel else 1)
                    if not (large := sizes > _CLOSE * (_SWIVEL if link.swivel else 1)).any():
                        continue
                    # Across a switch both sets of controls are moved, but one that is in both only once.
                    fresh = ~done.setdefault((link.column, part), np.zeros(count, bool))
                    if self.apply(link, part, change * fresh[:, None], pose, goal):
                        done[link.column, part] |= on
                        changed |= large
                        keyed.add((link.column, part))
                        _carry(link, part, change, pose)
        self.key(keyed, changed)
        return bool(keyed)

    def may_move(self, link: Link) -> bool:
        limb = link.is_ik
        return limb or link.bone in self.patch.moved or bool(self.rig.body.parents[link.bone] < 0)

    def apply(self, link: Link, part: int, change: Array, pose: Pose, goal: Pose) -> bool:
        """Move a control by `change` (rows, 3), a turn or a move in the armature's space, and return whether it moved.

        A spare control moves only if that makes its curve smoother.
        """
        rig, bone = self.rig, int(self.rig.columns[link.column])
        values, facing = self.channels(link), pose.rotations[:, link.column]
        own, new = values.at(self.inside), values[part].copy()
        if link.swivel and not part:  # IK has turned it from where its channels put it
            facing = quat.multiply(
                rig.parent_facing(link.column, self.rows),
                quat.multiply(rig.rest.in_parent.rotations[bone], own.rotations),
            )
        if part:
            if link.swivel:
                lever = pose.positions[:, link.column] - goal.positions[:, link.bone]
                change = np.nan_to_num(quat.rotate(quat.exp(change), lever) - lever)
            above = quat.multiply(
                facing, quat.inverse(quat.multiply(rig.rest.in_parent.rotations[bone], own.rotations))
            )
            new[self.inside] += np.nan_to_num(quat.unrotate(above, change)) @ rig.rest.location_axes[bone] / link.scale
        else:
            new[self.inside] = quat.multiply(own.rotations, quat.exp(np.nan_to_num(quat.unrotate(facing, change))))
        if not np.isfinite(new[self.inside]).all() or (
            link.spare and not _roughness(new) < 0.5 * _roughness(values[part])
        ):
            return False
        values[part][:] = new
        return True

    def key(self, keyed: set[tuple[int, int]], changed: Array) -> None:
        for column, part in sorted(keyed):
            values = self.values[column][part][self.inside]
            self.originals += key_channels(self.rig, self.edit, int(self.rig.columns[column]), self.rows, values)
        if keyed:
            self.edit.refresh()
            self.rig.look(self.rows.start + np.flatnonzero(changed))


def _shortfall(rig: ControlRig, link: Link, part: int, pose: Pose, goal: Pose) -> Array:
    """Return the rotation vectors (part 0) or moves (part 1), (rows, 3), that a link's bone lacks to reach `goal`."""
    if not part:
        now = (
            pose.rotations[:, link.bone]
            if link.seat is None
            else quat.multiply(pose.rotations[:, link.column], link.seat)
        )
        return quat.log(quat.multiply(goal.rotations[:, link.bone], quat.inverse(now)))
    tip = rig.tips[link.bone] * link.at_tip
    wanted, now = _points(goal, link.bone, tip), _points(pose, link.bone, tip)
    if not link.on_target:
        return wanted - now
    # A limb that cannot reach its target says nothing of where that is.
    return (wanted - pose.positions[:, link.column]) * (norm(wanted - now) > _CLOSE * rig.extent / 3)[:, None]


def _swing(rig: ControlRig, link: Link, seen: Pose, goal: Pose) -> Array:
    """Return the turn about the line from a limb's top to its end that brings its middle to the right side, as (rows,
    3).
    """
    top, middle, end = link.chain[0], link.chain[1], link.chain[-1]
    ends = [_points(pose, end, rig.tips[end] * link.at_tip) for pose in (seen, goal)]
    axis = unit(ends[1] - goal.positions[:, top])
    sides = [reject(pose.positions[:, middle] - pose.positions[:, top], axis) for pose in (seen, goal)]
    # A straight limb has no side, so the one that it bends to elsewhere is added.
    usual = 0.02 * rig.extent * unit(np.nansum(quat.unrotate(seen.rotations[:, top], sides[0]), 0))
    now, wanted = (
        side + reject(quat.rotate(pose.rotations[:, top], usual), axis) for side, pose in zip(sides, (seen, goal))
    )
    arrived = norm(ends[1] - ends[0]) + norm(goal.positions[:, top] - seen.positions[:, top]) < _ARRIVED * rig.extent
    return axis * (np.arctan2(dot(cross(now, wanted), axis), dot(now, wanted)) * arrived)[:, None]


def _carry(link: Link, part: int, change: Array, pose: Pose) -> None:
    """Change `pose` as a control's change is expected to move the body and the other controls."""
    if part:
        pose.positions[:] += change[:, None] * link.gains[2, :, None]
        return
    pivot, (turned, carried) = pose.positions[:, [link.column]], (np.flatnonzero(gains) for gains in link.gains[:2])
    turns = quat.exp(change[:, None] * link.gains[0, turned, None])
    pose.rotations[:, turned] = quat.multiply(turns, pose.rotations[:, turned])
    turns = quat.exp(change[:, None] * link.gains[1, carried, None])
    pose.positions[:, carried] = pivot + quat.rotate(turns, pose.positions[:, carried] - pivot)


def _points(pose: Pose, bones: int | slice, offsets: Array) -> Array:
    return pose.positions[:, bones] + quat.rotate(pose.rotations[:, bones], offsets)


def _roughness(values: Array) -> float:
    return float(np.nansum(norm(np.diff(quat.continuous(values) if values.shape[1] == 4 else values, 2, axis=0))))
