"""A person's body as a few capsules, which a hand may rest on and a limb may not enter.

Every body has the same capsules, so a place on one body is a place on any other. The trunk is two of them side by
side, since it is wider than it is deep.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm
from .figure import UP, Figure

TRUNK, THIGHS, SHINS, HEAD = [0, 1], [2, 3], [4, 5], 6
_RADII = np.array([0.08, 0.08, 0.055, 0.055, 0.035, 0.035, 0.07])  # of the length from the ankles to the shoulders
_FEWEST_POINTS = 8  # of a skin, that can show how thick a part is

Skin = Mapping[int, Array]  # for some bones, the mesh's points (points, 3) that each carries, in its own space


class Capsules(NamedTuple):
    """Lines (frames, capsules, 3) in the world."""

    starts: Array
    spans: Array

    def nearest_shares(self, points: Array) -> Array:
        """Return how far along each line (frames, capsules) it comes nearest to points (frames, 1 or capsules, 3)."""
        return np.clip(dot(points - self.starts, self.spans) / (dot(self.spans, self.spans) + 1e-30), 0, 1)

    def at(self, shares: Array) -> Array:
        return self.starts + shares[..., None] * self.spans


class Surfaces:
    def __init__(self, figure: Figure, neutral: Pose, skin: Skin | None = None) -> None:
        """Without a skin, the body is as thick as a slim person of its height."""
        self.figure = figure
        self.head = figure.parts.get("head", figure.parts["chest"])
        height = 1 + float(norm(figure.middle(figure.arms, neutral) - figure.middle(figure.legs, neutral))[0])
        self.radii = _RADII * height  # (capsules,), in legs
        self.skull = quat.unrotate(neutral.rotations[0, self.head], UP * self.radii[HEAD] / 2)  # in the head's space
        self.is_measured = bool(skin)
        self._ends = np.zeros((len(figure.skeleton), 3))  # where each bone's skin ends, in its own space
        if skin:
            self._measure(neutral, skin)

    def capsules(self, world: Pose) -> Capsules:
        heads, figure = world.positions, self.figure
        hips, knees, ankles = (heads[:, column] for column in figure.legs.T)
        shoulders = heads[:, figure.arms[:, 0]]
        # The trunk's capsules end under the collar bones, clear of the shoulders.
        flanks = hips + 0.85 * (0.4 * shoulders + 0.6 * shoulders.mean(1, keepdims=True) - hips)
        skull = heads[:, [self.head]] + quat.rotate(world.rotations[:, [self.head]], self.skull)
        starts = np.concatenate([hips, hips, knees, skull], 1)
        return Capsules(starts, np.concatenate([flanks, knees, ankles, skull], 1) - starts)

    def hand(self, world: Pose, side: int) -> Array:
        """Return a hand's joints and the ends of its skin (frames, points, 3), from the wrist."""
        bones = np.flatnonzero(self.figure.skeleton.lineage[self.figure.arms[side, 2]])
        rotations, heads = world.at(slice(None), bones)
        return np.hstack([heads, heads + quat.rotate(rotations, self._ends[bones])]) - heads[:, :1]

    def _measure(self, neutral: Pose, skin: Skin) -> None:
        """Set the capsules' radii, the skull's centre and the bones' ends from the skin's vertices."""
        figure, chain = self.figure, self.figure.shape.chain
        for bone, own in skin.items():
            self._ends[bone] = own[norm(own).argmax()] / figure.unit if len(own) else 0

        def points(bones: list[int]) -> Array:
            own = [
                neutral.positions[0, bone] + quat.rotate(neutral.rotations[0, bone], skin[bone] / figure.unit)
                for bone in bones
                if bone in skin
            ]
            return np.vstack([np.zeros((0, 3)), *own])

        if "head" in figure.parts and len(skull := points([self.head])) >= _FEWEST_POINTS:
            centre = (skull.min(0) + skull.max(0)) / 2 - neutral.positions[0, self.head]
            self.skull = quat.unrotate(neutral.rotations[0, self.head], centre)
        parts = [(TRUNK, figure.spine), ([HEAD], [self.head] if "head" in figure.parts else [])]
        for thigh, shin, (hip, knee, ankle) in zip(THIGHS, SHINS, figure.legs):
            parts += [([thigh], chain(hip, knee)[:-1]), ([shin], chain(knee, ankle)[:-1])]
        lines = self.capsules(neutral)
        for numbers, bones in parts:
            if len(own := points(bones)[:, None]) >= _FEWEST_POINTS:
                part = Capsules(lines.starts[:, numbers], lines.spans[:, numbers])
                self.radii[numbers] = np.median(norm(own - part.at(part.nearest_shares(own))).min(1))
