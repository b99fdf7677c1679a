"""Stabilize on a take that trembles: beside Blender's import, with four times the bones, and on a long take."""

import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import takes
from in_blender import load, start_over
from table import duration, race, show, timed

import bonesetter
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.motion import Pose, Take
from bonesetter.motion import quaternions as quat
from bonesetter.polish.in_sections import in_sections
from bonesetter.polish.stabilizing import stabilize


def shaken(take: Take) -> Take:
    """Return the take with about 1° of noise on every animated bone."""
    local, bones = take.local.copy(), TakeAnalysis(take).anatomy.turns
    noise = np.random.default_rng(0).normal(0, 0.02, (len(take), bones.sum(), 3))
    local.rotations[:, bones] = quat.multiply(local.rotations[:, bones], quat.exp(noise))
    return replace(take, local=local)


def with_tentacles(count: int) -> Take:
    """Return the take with `count` bones. The added ones are long and hang from the hips, so all are fitted."""
    take = takes.clean(count)
    added = np.char.startswith(take.skeleton.names, "Finger")
    parents = np.where(added & ~added[take.skeleton.parents], TakeAnalysis(take).body.hub, take.skeleton.parents)
    scales = np.where(added, 3.0, 1.0)[:, None]
    rest = Pose(take.skeleton.rest.rotations, take.skeleton.rest.positions * scales)
    skeleton = replace(take.skeleton, parents=parents, rest=rest, tips=take.skeleton.tips * scales)
    return replace(take, skeleton=skeleton, local=Pose(take.local.rotations, take.local.positions * scales))


def cost(take: Take) -> tuple[float, int]:
    """Return the processor's seconds and the peak bytes, besides the take's own."""

    def work() -> None:
        for _ in in_sections(take, slice(0, len(take)), stabilize):
            pass

    start = time.process_time()
    work()
    seconds = time.process_time() - start
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def compare(work: str, small: Take, large: Take, most_time: float, most_memory: float) -> None:
    (seconds, peak), (more_seconds, more_peak) = cost(shaken(small)), cost(shaken(large))
    times, memory = more_seconds / seconds, more_peak / peak
    figure = f"{duration(more_seconds)} and {more_peak / 1e6:.0f} MB, {times:.1f} and {memory:.1f} times as much"
    show(work, figure, f"at most {most_time:g} and {most_memory:g}", times <= most_time and memory <= most_memory)


def repeated(take: Take, times: int) -> Take:
    """Return the take played forwards and backwards by turns."""
    rows = np.concatenate([np.arange(len(take))[:: (-1) ** turn] for turn in range(times)])[
        :-7
    ]  # so that it is no loop
    return replace(take, local=take.local.at(rows), frames=np.arange(1.0, len(rows) + 1))


def main(folder: Path) -> None:
    path = takes.write(shaken(takes.clean()), folder / "shaken.bvh")
    ours = timed(bpy.ops.bonesetter.stabilize, lambda: start_over(path), 3)
    race("Stabilize a shaky take", ours, "Blender's BVH import", timed(lambda: load(path), start_over, 3), 2)
    compare("Stabilize 256 bones, against 66, added as fingers", takes.clean(66), takes.clean(256), 5, 5)
    compare("Stabilize 256 bones, against 66, added as tentacles", with_tentacles(66), with_tentacles(256), 5, 5)
    compare("Stabilize 150,000 frames, against 50,000", *(repeated(takes.clean(), n) for n in (20, 60)), 3.6, 1.3)


if __name__ == "__main__":
    bonesetter.register()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
