"""The command line on BVH files: its pace, a long take, two jobs, and an hour of capture."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import takes
from table import duration, race, show

HOUR = 3600 * takes.RATE


def repair(*words: object) -> tuple[float, int]:
    """The command's seconds and peak memory in bytes."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "bonesetter", "repair", "--quiet", *map(str, words)])
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, words
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def repeated(source: Path, frames: int, path: Path) -> Path:
    """The file's rows over and over. It must end as it begins."""
    head, _, body = source.read_text().partition("Frames:")
    _, frame_time, *rows = body.splitlines(keepends=True)
    with path.open("w") as file:
        file.write(f"{head}Frames: {frames}\n{frame_time}")
        file.writelines(rows[index % len(rows)] for index in range(frames))
    return path


def main(folder: Path) -> None:
    source, output = takes.clean(), folder / "out.bvh"
    for seed in range(16):
        takes.write(takes.damaged(source, seed), folder / "library" / f"{seed}.bvh")
    rounds = [[repair(folder / "library", "-o", folder / "clean", "--jobs", n)[0] for n in (1, 2)] for _ in range(3)]
    one, two = map(statistics.median, zip(*rounds))
    show("A folder of 16 takes", f"{16 * takes.FRAMES / one:,.0f} frames a second on one core")
    race("The same with --jobs 2", two, "--jobs 1", one, 1.7)

    there_and_back = takes.write(takes.lengthened(takes.clean(65), 2), folder / "loop.bvh")
    seconds, memory = repair(repeated(there_and_back, HOUR, folder / "hour.bvh"), "-o", output)
    figure = f"{memory / 1e9:.2f} GB, {duration(seconds)}, {HOUR / seconds:,.0f} frames a second"
    show("An hour on 65 bones", figure, "under 4 GB", memory < 4e9)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
