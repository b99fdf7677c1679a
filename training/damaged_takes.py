"""Good motion in many styles, with fresh faults in it: what the classifier and the choice of repair learn from."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import styles
from faults import Damage

from bonesetter.finding.features import RATE
from bonesetter.motion import Pose, Take
from bonesetter.motion import quaternions as quat
from bonesetter.motion.anatomy import Anatomy
from common import read_takes


class DamagedTakes:
    """An endless, seeded supply."""

    def __init__(self, options: argparse.Namespace) -> None:
        capture = read_takes(options.capture, options.leave_out)
        self.capture = [_prepared(take, 3) for take in capture if len(take) > 30]  # many open on a rest pose
        clips = read_takes(options.clips, options.leave_out) if options.clips else []
        self.clips, self.random = [_prepared(take, 0) for take in clips], np.random.default_rng(options.seed)

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--clips", type=Path, help="a folder of BVH files of finished, keyed animation")

    def draw(
        self, spacings: tuple[float, ...], keyed_share: float = 0.4, faster: int = 1, rigid: bool = False
    ) -> Damage:
        """Return a take whose faults lie, on average, one of `spacings` thirtieths of a second apart.

        Capture has `faster` times 30 frames a second. `rigid` offsets hardly drift.
        """
        random = self.random
        clip_share = 0.575 * keyed_share if self.clips else 0
        style = random.choice(["capture", "made", "clip"], p=[1 - keyed_share, keyed_share - clip_share, clip_share])
        take = self._stretch(style)
        anatomy, keyed = Anatomy.of(take.skeleton, take.local), style != "capture"
        if len(take) < 12 or not anatomy.turns.any():
            return self.draw(spacings, keyed_share, faster, rigid)
        tracked = not keyed and random.random() < 0.1
        take = styles.as_another_creature(take, random, anatomy) if random.random() < 0.2 else take
        take = styles.as_another_performer(take, random, anatomy) if random.random() < 0.4 else take
        if style != "clip" and random.random() < 0.1:
            take = styles.with_fingers(take, random, anatomy)
            anatomy = Anatomy.of(take.skeleton, take.local)
        faster = 1 if keyed or tracked else faster
        take = styles.retimed(take, np.arange(faster * (len(take) - 1) + 1) / faster) if faster > 1 else take
        if style == "made" or (style == "clip" and random.random() < 0.15):
            take = styles.as_keyed(take, random, anatomy)
        elif style == "clip":
            take = styles.embellished(take, random, anatomy) if random.random() < 0.4 else take
        else:
            take = styles.as_captured(take, random, anatomy, tracked)
        damage = Damage(replace(take, rate=faster * RATE), random, keyed, tracked)
        damage.rigid = rigid
        if not keyed and random.random() < 0.08:
            damage.cut()
        spacing = styles.between(random, 2, 20) if tracked else random.choice(spacings)
        for _ in range(
            random.choice([0, 1, 1, 2, 3]) if keyed else min(random.poisson(len(take) / faster / spacing), 60)
        ):
            damage.add()
        return damage

    def _stretch(self, style: str) -> Take:
        """Return part of a take, at about 30 samples a second, and often faster or slower."""
        random, takes = self.random, self.clips if style == "clip" else self.capture
        count = round(styles.between(random, *{"capture": (80, 800), "made": (15, 120), "clip": (40, 200)}[style]))
        odds = np.array([min(len(take), count) ** (0.3 if style == "clip" else 3) for take in takes], float)
        take = takes[random.choice(len(takes), p=odds / odds.sum())]
        tempo = random.choice([1, 1, 1, 1, 2]) if random.random() < 0.55 else styles.between(random, 0.45, 1.6)
        pace = take.rate / RATE * tempo
        count = min(count, int((len(take) - 1) / pace) + 1)
        start = random.integers(int(len(take) - (count - 1) * pace + 1e-6) or 1)
        bones = random.integers(15, 30) if random.random() < 0.96 else random.integers(1, 12)
        take = styles.pruned(take.part(slice(start, start + int(count * pace) + 2)), random, bones)
        return styles.retimed(take, (np.arange(count) * pace)[:: -1 if random.random() < 0.1 else 1])


def _prepared(take: Take, skipped: int) -> Take:
    """Return the take without its first frames, and with no change of sign for a spline to cross."""
    take = take.part(slice(skipped, None))
    return replace(take, local=Pose(quat.continuous(take.local.rotations), take.local.positions))
