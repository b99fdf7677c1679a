"""Stretch each take's travel by 15%, as a retarget does, plant the feet, and measure the slide that is left.

Contacts are taken from the original take by a rule of this file's own, not from Bonesetter's search.
"""

from dataclasses import replace

import numpy as np
from shared import ours, paths

from bonesetter.analysis.contacts import find_contacts
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.motion import Take
from bonesetter.polish.planting import plant_feet

import damage  # isort: skip
import motion  # isort: skip


def measure(take: Take, feet: list[int], length: float) -> tuple[float, float, float, float]:
    """The slide before and after, in limb lengths, and the largest acceleration before and after."""
    stretched = replace(take, local=take.local.copy())
    stretched.local.positions[:, TakeAnalysis(take).anatomy.hubs[-1], ::2] *= 1.15
    analysis = TakeAnalysis(stretched)
    for patch in plant_feet(analysis, find_contacts(analysis)):
        analysis.apply(patch)
    step = max(round(take.rate / 30), 1)
    truth, before, after = (
        world.positions[::step] / length for world in (take.world(), stretched.world(), analysis.world)
    )
    height = truth[1:, feet, 1] - np.percentile(truth[:, feet, 1], 5, axis=0)
    down = (np.linalg.norm(np.diff(truth[:, feet], axis=0), axis=-1) * take.rate / step < 0.1) & (height < 0.05)
    down &= np.roll(down, 1, 0) & np.roll(down, -1, 0)
    slides = [np.linalg.norm(np.diff(p[:, feet][..., ::2], axis=0), axis=-1)[down].sum() for p in (before, after)]
    jolts = [np.linalg.norm(np.diff(p, 2, axis=0), axis=-1).max(1) for p in (before, after)]
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(jolts[0], 7), 15).max(1)
    return slides[0], slides[1], int((jolts[1] > 1.5 * nearby + 0.02).sum()), len(nearby)


totals = np.zeros(4)
for path in paths("clean"):
    theirs = motion.Take.read(path).cut(slice(8, None))
    take, lowest = ours(theirs), theirs.world()[1][..., 1]
    ends = [
        end
        for *_, end in damage.limbs(theirs)
        if np.median(lowest[:, end] - lowest.min(1)) < 0.35 * damage.limb_length(theirs)
    ]
    feet = take.skeleton.indices(theirs.names[end] for end in ends)
    feet += [child for foot in feet for child in take.skeleton.children[foot]]
    totals += (row := measure(take, feet, damage.limb_length(theirs)))
    print(f"{path.stem:22} slide left {row[1] / row[0]:.2f}, new jolts {row[2]}")
print(f"all: slide left {totals[1] / totals[0]:.3f}, new jolts on {totals[2]:.0f} of {totals[3]:.0f} frames")
