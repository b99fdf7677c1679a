"""Faults of our own making, with a label for each frame and bone."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from styles import between, wander

from bonesetter.analysis.flicker import jumps
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.motion import Pose, Take, eulers
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import Array, norm, unit
from bonesetter.motion.limbs import Limb
from bonesetter.motion.series import widen
from bonesetter.motion.take import forward

_SLIGHT = 0.05  # radians or body sizes: a frame that is less wrong than this has no label
_REAL_GLITCH = 0.5  # radians: a jump this large in the capture may be a fault of its own


class Damage:
    """A take that is damaged one fault at a time. The labels and their weights are (frames, bones)."""

    def __init__(self, clean: Take, random: Generator, keyed: bool, tracked: bool) -> None:
        self.random, self.keyed, self.tracked, self.analysis = random, keyed, tracked, TakeAnalysis(clean)
        self.skeleton, self.anatomy, self.count = clean.skeleton, self.analysis.anatomy, len(clean)
        self.truth, self.take = clean, replace(clean, local=clean.local.copy())
        self.placed: list[tuple[slice, list[int]]] = []  # each fault's rows and the bones to blame
        self.rigid = False  # whether every offset stays exactly as it began
        self._last_kind, self._next_to_last, self._throughout = self.bend, False, False
        self.false_step, self.taken = np.zeros((2, self.count, len(self.skeleton)), bool)
        self.wrong = np.zeros((*self.taken.shape, 2), bool)  # the rotation, and the position
        self.weight = np.ones(self.taken.shape, np.float32)
        if not keyed:
            swerve = norm(np.diff(self.analysis.turning.steps, axis=0))
            glitches = np.pad(np.minimum(swerve[1:], swerve[:-1]) > _REAL_GLITCH, ((2, 1), (0, 0)), "edge")
            self.weight[widen(glitches, 12)] = 0
        self.real_glitch = self.weight == 0

    def add(self) -> None:
        """Add one more fault, unless it would fall on another."""
        kinds = {self.bend: 5, self.stray: 2, self.teleport: 1.2, self.flip: 1, self.pop: 1, self.zero: 0.5}
        kinds |= {self.about_turn: 0.6, self.glove: 3}
        if not self.keyed:
            kinds = {self.bend: 3, self.stray: 3, self.teleport: 2, self.flip: 2, self.pop: 3.5, self.zero: 1}
            kinds |= {self.jump: 1, self.about_turn: 2, self.swap: 1.5, self.freeze: 2.5, self.line: 1.5}
            kinds |= {
                self.reverse: 0.4,
                self.untwisted: 0.15,
                self.opening_pose: 0.4,
                self.spikes: 0.6,
                self.garble: 0.4,
                self.glove: 3,
                self.thumb: 1,
                self.mostly_wrong: 3 * (not self.placed),
            }
        if self.tracked:
            kinds |= {self.flip: 6, self.spikes: 3, self.garble: 2, self.line: 0.3, self.untwisted: 0, self.stalls: 0.6}
        odds = np.array(list(kinds.values()))
        kind = list(kinds)[self.random.choice(len(kinds), p=odds / odds.sum())]
        # What has gone wrong once often goes wrong again, and the good frames between look like a fault themselves.
        self._next_to_last = bool(self.placed) and not self.keyed and self.random.random() < 0.2
        self._last_kind = self._last_kind if self._next_to_last and self.random.random() < 0.7 else kind
        self._last_kind()

    def cut(self) -> None:
        """Go on from another moment of the take, as where two takes are laid end to end."""
        row = self.random.integers(3, self.count - 3)
        rows = np.roll(np.arange(self.count), row)
        self.truth = replace(self.truth, local=self.truth.local.at(rows))
        self.take, self.analysis = replace(self.truth, local=self.truth.local.copy()), TakeAnalysis(self.truth)
        sizes = np.array([jumps(self.analysis, [bone], np.array([row]))[0] for bone in range(len(self.skeleton))])
        self.weight, self.real_glitch, self.false_step[row] = self.weight[rows], self.real_glitch[rows], sizes > 0.12
        self.weight[row], self.taken[row - 1 : row + 1] = self.false_step[row] | (sizes < 0.02), True

    def mostly_wrong(self) -> None:
        """Turn a limb far off for most of the take, so that what the take usually does is no guide."""
        if self.analysis.limbs and self.count > 60 and not self.placed:
            self._throughout = True
            self.random.choice([self.flip, self.flip, self.bend, self.stray, self.pop])()
            self._throughout = False

    def glove(self) -> None:
        """Zero or hold all the fingers of one hand."""
        if not len(fingers := self._fingers()):
            return
        rows = (
            self._rows(3, 60) if self.count > 20 and not self.keyed else self._keyed_rows(between(self.random, 3, 40))
        )
        local, held = self.take.local.at(rows).copy(), self.take.local.rotations[max(rows.start - 1, 0), fingers]
        holds = not self.keyed and rows.stop < self.count and self.random.random() < 0.25
        local.rotations[:, fingers] = held if holds else self.skeleton.rest.rotations[fingers]
        self._commit(rows, local, fingers.tolist(), least=0.1 * self.keyed)

    def thumb(self) -> None:
        """Turn one finger over."""
        if len(fingers := self._fingers()):
            bone, rows = int(self.random.choice(fingers)), self._rows(2, 100)
            local, turn = self.take.local.at(rows).copy(), self._heading(rows) * self.random.uniform(1.7, np.pi)
            local.rotations[:, bone] = quat.multiply(local.rotations[:, bone], quat.exp(turn))
            self._commit(rows, local, [bone])

    def bend(self) -> None:
        """Turn one joint, and all below it along."""
        self._turn(self._bone(), self._rows(), False)

    def stray(self) -> None:
        self._turn(self._bone(), self._rows(), True)

    def jump(self) -> None:
        bone, rows = self._bone(), self._rows()
        world, strength = self._world(rows), self._strength(rows)
        world.positions[:, bone] += self._heading(rows) * strength * self.anatomy.size * between(self.random, 0.06, 0.7)
        turn = self._heading(rows) * strength * self._angle(bone) * (self.random.random() < 0.7)
        world.rotations[:, bone] = quat.multiply(quat.exp(turn), world.rotations[:, bone])
        held = self.skeleton.children[bone] * (self.random.random() < 0.7)
        self._commit(rows, self._local(rows, world, [bone, *held], True), [bone])

    def flip(self) -> None:
        bone, rows = self._bone(), self._rows()
        angle = np.pi if self.random.random() < 0.6 else self.random.uniform(1, np.pi)
        self._twist([bone], rows, angle * self._strength(rows, 0.08))

    def untwisted(self) -> None:
        """Wind bones up slowly as the body turns, as a solve from positions alone does."""
        start, ramp = self.random.integers(self.count), self.random.uniform(10, 60)
        share = np.clip(np.arange(self.count - start) / ramp, 0, 1)[:, None]
        lone = [
            b
            for b in np.flatnonzero(self.anatomy.turns)
            if len(self.skeleton.children[b]) == 1 and b > self.anatomy.hubs[b]
        ]
        lone = [bone for bone in lone if self.anatomy.reach[bone] > 0.25 * self.anatomy.size]
        bones = [bone for bone in lone if self.random.random() < 0.85 and self.skeleton.parents[bone] not in lone]
        if len(bones) > 2 and len(share) > ramp:
            self._twist(
                bones, slice(start, self.count), self.random.uniform(2.4, np.pi) * share**2 * (3 - 2 * share), 1.2
            )

    def pop(self) -> None:
        if not self.analysis.limbs:
            return
        limb, rows = self._limb(), self._rows()
        world, bones = self._world(rows), [limb.upper, limb.lower]
        axis = unit(world.positions[:, limb.end] - world.positions[:, limb.upper]) * self.random.choice([-1, 1])
        turn = quat.exp(axis * self._angle(limb.upper) * self._strength(rows))
        moved = np.flatnonzero(self.skeleton.lineage[limb.upper] & ~self.skeleton.lineage[limb.end])
        world.rotations[:, moved] = quat.multiply(turn[:, None], world.rotations[:, moved])
        self._commit(rows, self._local(rows, world, [*moved, limb.end]), bones, world)

    def reverse(self) -> None:
        if self.analysis.hinges:
            hinge, rows = self.random.choice(self.analysis.hinges), self._rows(8, 45)
            local, world, bone = self.take.local.at(rows).copy(), self._world(rows), hinge.limb.lower
            bend = hinge.bend(*(world.at(slice(None), joint) for joint in hinge.limb.joints))
            swell = np.sin(np.linspace(0, np.pi, len(bend) + 2)[1:-1]) ** self.random.uniform(0.3, 1)
            back = quat.exp(np.outer(-(bend + self.random.uniform(0.6, 1.6)) * swell, hinge.axis))
            local.rotations[:, bone] = quat.multiply(back, local.rotations[:, bone])
            self._commit(rows, local, [bone])

    def teleport(self) -> None:
        rows, hub = self._rows(), self.anatomy.hubs[-1]
        local, size = self.take.local.at(rows).copy(), between(self.random, 0.6 if self.keyed else 0.1, 4)
        strength = self._strength(rows)
        size = max(size, 0.5) if strength[0, 0] < 0.5 else size
        local.positions[:, hub] += self._heading(rows) * strength * size * self.anatomy.size
        self._commit(rows, local, [hub])

    def about_turn(self) -> None:
        rows, hub = self._rows(), self.anatomy.hubs[-1]
        world = self._world(rows)
        axis = unit(self.analysis.stance.up + self.random.normal(0, 0.15, 3))
        turn = quat.exp(axis * self.random.uniform(1.5, 3.6) * self._strength(rows, 0.12, eased=False))
        world.rotations[:, hub] = quat.multiply(turn, world.rotations[:, hub])
        self._commit(rows, self._local(rows, world, [hub]), [hub])

    def swap(self) -> None:
        limbs = [limb for limb in self.analysis.limbs if limb.twin is not None]
        if not limbs:
            return
        limb, rows = self.random.choice(limbs), self._rows()
        twin = self.analysis.limbs[limb.twin]
        own, other = [*limb.joints[:2], *twin.joints[:2]], [*twin.joints[:2], *limb.joints[:2]]
        local, world = self.take.local.at(rows).copy(), self._world(rows)
        if self.random.random() < 0.25:
            local.rotations[:, own] = local.rotations[:, other]
        else:
            pointing = quat.rotate(world.rotations, self.skeleton.tips)
            turn = quat.between(pointing[:, own], pointing[:, other])
            world.rotations[:, own] = quat.multiply(turn, world.rotations[:, own])
            local = self._local(rows, world, own + [limb.end, twin.end] * (self.random.random() < 0.3))
        self._commit(rows, local, own, least=0)

    def freeze(self) -> None:
        rows, bones = self._rows(3, 100), self._part()
        local, held = self.take.local.at(rows).copy(), self.take.local.at(max(rows.start - 1, 0), bones)
        if self.random.random() < 0.1 and self.anatomy.hubs[-1] in bones:  # only the path is lost
            bones = [self.anatomy.hubs[-1]]
            local.positions[:, bones] = self.take.local.positions[max(rows.start - 1, 0), bones]
        else:
            local.rotations[:, bones], local.positions[:, bones] = held
        if rows.stop < self.count:  # at the end of a take it would be a held pose
            self._commit(rows, local, bones, least=0)

    def stalls(self) -> None:
        """Hold the whole body again and again, as a tracker that keeps losing it does."""
        bones = np.flatnonzero(self.anatomy.turns | self.anatomy.moves).tolist()
        for _ in range(self.random.poisson(self.count / between(self.random, 20, 80))):
            rows = self._rows(2, 50)
            rows = slice(rows.start, rows.stop + self.random.integers(10))
            if rows.start and rows.stop < self.count:
                self.wrong[rows] = self.false_step[rows] = False  # whatever else was wrong there is gone
                held = self.take.local.at(np.full(rows.stop - rows.start, rows.start - 1))
                self._commit(rows, held, bones, least=0, always=True)

    def zero(self) -> None:
        rows, bones = self._rows(1, 100), self._part()
        local = self.take.local.at(rows).copy()
        local.rotations[:, bones] = self.skeleton.rest.rotations[bones] if self.random.random() < 0.8 else np.nan
        local.positions[:, [bone for bone in bones if self.anatomy.moves[bone] or self.random.random() < 0.02]] = 0
        self._commit(rows, local, bones, least=0.5 * self.keyed)

    def opening_pose(self) -> None:
        rows, bones = slice(0, self.random.choice([1, 1, 1, 2, 5, 20])), np.flatnonzero(self.anatomy.turns).tolist()
        if rows.stop < self.count / 3:
            local = self.take.local.at(rows).copy()
            local.rotations[:, bones] = self.skeleton.rest.rotations[bones]
            local.positions[:] = self.skeleton.rest.positions if self.random.random() < 0.5 else local.positions[:1]
            self._commit(rows, local, bones, least=0)

    def line(self) -> None:
        rows, bones = self._rows(4, 100), self._part()
        if rows.start == 0 or rows.stop == self.count:
            return
        local, share = self.take.local.at(rows).copy(), np.linspace(0, 1, rows.stop - rows.start + 2)[1:-1, None]
        first, last = (self.take.local.at(row, bones) for row in (rows.start - 1, rows.stop))
        if not np.isfinite(first.rotations + last.rotations).all():
            return
        local.rotations[:, bones] = quat.slerp(first.rotations, last.rotations, share)
        local.positions[:, bones] = first.positions + share[..., None] * (last.positions - first.positions)
        axes = self.random.permutation(3).tolist()
        for bone, *ends in zip(bones, first.rotations, last.rotations) if self.random.random() < 0.7 else ():
            start, end = eulers.to_curves(np.array(ends), axes)
            local.rotations[:, bone] = eulers.to_quaternions(start + share * (end - start), axes)
        self._commit(rows, local, bones, least=0)

    def spikes(self) -> None:
        """Jerk the same joints again and again."""
        bones, row, spacing = (
            [self._bone() for _ in range(self.random.integers(1, 3))],
            self.random.integers(self.count),
            between(self.random, 4, 25),
        )
        for _ in range(self.random.integers(3, 14)):
            if (stop := row + self.random.integers(1, 4)) < self.count:
                self._turn(self.random.choice(bones), slice(row, stop), self.random.random() < 0.3)
            row = stop + 2 + round(spacing * self.random.uniform(0.5, 1.2))

    def garble(self) -> None:
        """Give a part made-up motion, as a tracker that has lost it does."""
        rows, bones = self._rows(3, 60), self._part()
        local = self.take.local.at(rows).copy()
        noise = self.random.normal(0, between(self.random, 0.25, 0.8), (rows.stop - rows.start, len(bones), 3))
        local.rotations[:, bones] = quat.multiply(local.rotations[:, bones], quat.exp(noise))
        self._commit(rows, local, bones)

    def _turn(self, bone: int, rows: slice, children_hold: bool) -> None:
        """Turn a bone by an offset that stays put in the world, on the parent or on the bone."""
        world, strength = self._world(rows), self._strength(rows, eased=children_hold)
        turn = quat.exp(self._heading(rows) * strength * max(self._angle(bone), 0.7 * (strength[0, 0] < 0.5)))
        own, parent = world.rotations[:, bone].copy(), self.skeleton.parents[bone]
        axes = [quat.IDENTITY, own, world.rotations[:, parent] if parent >= 0 else own][self.random.integers(3)]
        world.rotations[:, bone] = quat.multiply(quat.multiply(axes, turn), quat.relative(axes, own))
        self._commit(rows, self._local(rows, world, [bone, *self.skeleton.children[bone] * children_hold]), [bone])

    def _twist(self, bones: list[int], rows: slice, angles: Array, least: float = _SLIGHT) -> None:
        world = self._world(rows)
        turn = quat.exp(unit(self.skeleton.tips[bones]) * angles[..., None] * self.random.choice([-1, 1]))
        world.rotations[:, bones] = quat.multiply(world.rotations[:, bones], turn)
        below = [child for bone in bones for child in self.skeleton.children[bone]]
        self._commit(rows, self._local(rows, world, bones + below), bones, world, least)

    def _fingers(self) -> Array:
        """Return the animated bones below a hand that has several, or none."""
        below = [self.skeleton.lineage[self.skeleton.children[limb.end]].any(0) for limb in self.analysis.limbs]
        hands = [np.flatnonzero(mask & self.anatomy.turns) for mask in below if (mask & self.anatomy.turns).sum() > 3]
        return hands[self.random.integers(len(hands))] if hands else np.zeros(0, int)

    def _limb(self) -> Limb:
        again = [limb for limb in self.analysis.limbs if self._next_to_last and self.placed[-1][1][0] in limb.joints]
        return self.random.choice(again or self.analysis.limbs)

    def _bone(self) -> int:
        if self._throughout:
            return int(self.random.choice(self._limb().joints[:2]))
        if self._next_to_last and self.random.random() < 0.8:
            return self.placed[-1][1][0]
        odds = np.minimum(self.anatomy.reach / self.anatomy.size + 0.1, 0.6) * (
            self.anatomy.turns + (1.0 if self.keyed else 0.15)
        )
        odds[[bone for limb in self.analysis.limbs for bone in limb.joints]] *= 2
        return int(self.random.choice(len(odds), p=odds / odds.sum()))

    def _part(self) -> list[int]:
        """Return a limb, all below a bone, one bone or the whole body."""
        choice, lineage = self.random.random(), self.skeleton.lineage
        if choice < 0.45 and self.analysis.limbs:
            return list(self._limb().joints)
        chosen = (
            lineage[self._bone()]
            if choice < 0.62
            else np.eye(len(lineage), dtype=bool)[self._bone()]
            if choice < 0.7
            else True
        )
        return np.flatnonzero(chosen & (self.anatomy.turns | self.anatomy.moves)).tolist()

    def _rows(self, shortest: int = 1, longest: int = 400) -> slice:
        random = self.random
        if self._throughout:
            return slice(0, self.count)
        if self.keyed:
            return self._keyed_rows(random.choice([1, 2, 2, 3, 3, 4, 4, 5, 6, 9]))
        length = (
            between(random, shortest, longest)
            if random.random() < 0.55
            else random.uniform(max(shortest, 3), min(longest, 35))
        )
        length = between(random, shortest, min(longest, 30)) if self.tracked else length
        length = max(min(round(length * self.take.rate / 30), round(self.count * random.uniform(0.35, 0.7))), 1)
        start = random.integers(1, self.count - length)
        if random.random() < 0.05 and length < 0.5 * self.count:
            start = random.choice([0, self.count - length])
        if self._next_to_last:
            soon = self.placed[-1][0].stop + round(between(random, 4, 150))
            start = soon if soon + length < self.count else start
        return slice(start, start + length)

    def _keyed_rows(self, length: float) -> slice:
        length = min(round(length), self.count // 3)
        return slice(start := self.random.integers(2, self.count - length - 1), start + length)

    def _angle(self, bone: int) -> float:
        least = (
            0.9
            if self.keyed or self._throughout
            else 0.7
            if self.tracked
            else 0.17
            if self.anatomy.reach[bone] > 0.2 * self.anatomy.size
            else 0.6
        )
        return between(self.random, least, 2.9)

    def _heading(self, rows: slice) -> Array:
        """Return a direction that may wander, smoothly or as a random walk, as (frames, 3)."""
        random, count = self.random, rows.stop - rows.start
        drift = wander(random, count, 3, between(random, 5, 60)) * random.choice([0, 0, 0.2, 0.6])
        walk = np.cumsum(random.normal(size=(count, 3)), 0) * random.uniform(0, 0.25) * (random.random() < 0.4)
        return unit(unit(random.normal(size=3)) + (drift + walk) * (not self.rigid))

    def _strength(self, rows: slice, drift: float = 0.4, eased: bool = True) -> Array:
        """Return about 1, as (frames, 1). It may drift, ease in and out, or flicker."""
        random, count, drift = self.random, rows.stop - rows.start, drift / 3 if self.rigid else drift
        strength = 1 + wander(random, count, 1, between(random, 2, 30)) * random.uniform(0, drift) * 0.7
        manner = random.random()
        if self._throughout:
            for row in random.integers(count, size=random.integers(1, 5)):
                strength[row : row + round(between(random, 8, count / 5))] = 0
        elif 0.28 < manner < 0.38 and count > 6 and not self.keyed:  # one sharp edge
            share = np.clip((np.arange(count) + 1) / (count * random.choice([1, 1, random.uniform(0.2, 1)])), 0, 1)
            share = share if random.random() < 0.5 else share * share * (3 - 2 * share)
            strength *= share[:: random.choice([1, -1]), None]
        elif manner < 0.28 and eased and count > 4 and not self.keyed:
            ramp = between(random, 1.5, min(10 if random.random() < 0.85 else 25, count / 2))
            ramps = ramp * np.exp(random.normal(0, 0.2, 2))
            share = np.minimum((np.arange(count) + 1) / ramps[0], (count - np.arange(count)) / ramps[1]).clip(0, 1)
            strength *= (share * share * (3 - 2 * share))[:, None]
        elif manner > 0.86 and count > 8:
            for row in random.integers(1, count - 1, random.integers(1, 7)):
                strength[row : min(row + random.integers(1, 5), count - 1)] = 0
        return strength

    def _world(self, rows: slice) -> Pose:
        return self.analysis.world.at(rows).copy()

    def _local(self, rows: slice, world: Pose, bones: list[int], moved: bool = False) -> Pose:
        """Return the take's poses, with these bones' channels set to give the world's."""
        local, padded = (
            self.take.local.at(rows).copy(),
            np.insert(world.rotations, len(self.skeleton), quat.IDENTITY, 1),
        )
        parents = self.skeleton.parents[bones]
        local.rotations[:, bones] = quat.relative(padded[:, parents], world.rotations[:, bones])
        if moved:
            offsets = world.positions[:, bones] - world.positions[:, parents] * (parents >= 0)[:, None]
            local.positions[:, bones] = quat.unrotate(padded[:, parents], offsets)
        return local

    def _commit(
        self,
        rows: slice,
        local: Pose,
        blamed: list[int],
        world: Pose | None = None,
        least: float = _SLIGHT,
        always: bool = False,
    ) -> None:
        """Store damaged poses, and label the bones that are off by `least` or more: in `world`, if that is given."""
        before, near = self.take.local.at(rows), slice(max(rows.start - 3, 0), rows.stop + 3)
        lineage = self.skeleton.lineage
        related = lineage[blamed].any(0) | lineage[:, blamed].any(1)
        # Now and then faults do overlap, on different bones.
        clash = np.isin(np.arange(len(lineage)), blamed) if self.random.random() < 0.15 else related
        if not always and (not blamed or self.taken[near][:, clash].any() or not np.isfinite(before.rotations).all()):
            return
        seen, truth = (local, before) if world is None else (world, forward(self.skeleton.parents, before))
        apart = (
            quat.angle(seen.rotations, truth.rotations),
            norm(local.positions - before.positions) / self.anatomy.size,
        )
        apart = np.nan_to_num(np.dstack(apart)[:, blamed], nan=np.pi)
        off = apart.sum(2)
        if not always and off.max() < max(least, 0.02):
            return
        changed = (local.rotations != before.rotations).any((0, 2))
        self.take.local.rotations[rows], self.take.local.positions[rows] = local
        self.taken[rows, changed] = self.taken[rows, blamed] = True
        self.placed.append((rows, list(blamed)))
        wrong = off >= least
        self.wrong[rows, blamed] = wrong[..., None] & (apart.max(0) > 1e-5)
        # A short fault matters as much as a long one, and the frames beside it decide its edges.
        emphasis = np.clip(np.sqrt(60 / len(off)), 1, 5) * (1.5 if self.keyed else 1)
        self.weight[near, blamed] = np.maximum(self.weight[near, blamed], 2)
        self.weight[rows, blamed] = np.where(wrong, emphasis / max(len(blamed) / 3, 1) ** 0.5, 2 * (off < 1e-6))
        entering = np.abs(np.diff(np.pad(off, ((1, 1), (0, 0))), axis=0)) > np.maximum(0.6 * off.max(0), 0.1)
        self.false_step[rows.start : rows.stop + 1, blamed] |= entering[: self.count - rows.start]
        self.false_step[0] = False
