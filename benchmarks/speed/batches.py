"""The command line on BVH files: its pace, a long take, two jobs, and an hour of capture."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import takes
from table import duration, race, show

HOUR = 3600 * takes.RATE
_MEASURE = """import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
assert status in (0, 1), status  # 1 says that there are faults
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def command(*words: object) -> tuple[float, int]:
    """Return the command's seconds and peak memory in bytes."""
    # A child's peak memory starts from its parent's, so a small process stands between them.
    call = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "bonesetter", *map(str, words)]
    start = time.perf_counter()
    peak = int(subprocess.check_output(call))
    return time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024)


def repeated(source: Path, frames: int, path: Path) -> Path:
    """Write the file's rows over and over, and return the path. It must end as it begins."""
    head, _, body = source.read_text().partition("Frames:")
    _, frame_time, *rows = body.splitlines(keepends=True)
    with path.open("w") as file:
        file.write(f"{head}Frames: {frames}\n{frame_time}")
        file.writelines(rows[index % len(rows)] for index in range(frames))
    return path


def main(folder: Path) -> None:
    source, output = takes.clean(), folder / "out.bvh"
    for seed in range(8):
        takes.write(takes.damaged(source, seed), folder / "library" / f"{seed}.bvh")
    one, two = (command("repair", folder / "library", "-o", folder / "clean", "--jobs", n)[0] for n in (1, 2))
    show("A folder of 8 takes", f"{8 * takes.FRAMES / one:,.0f} frames a second on one core")
    race("The same with --jobs 2", two, "--jobs 1", one, 1.7)

    long = takes.write(takes.lengthened(source, 12), folder / "long.bvh")
    memory = command("find", long)[1]
    show("Finding in 30,000 frames of 43 bones", f"{memory / 1e6:.0f} MB", "under 400 MB", memory < 400e6)
    one, two = (command("repair", long, "-o", output, "--jobs", n)[0] for n in (1, 2))
    race("Repairing those with --jobs 2", two, "--jobs 1", one, 1.2)

    there_and_back = takes.write(takes.lengthened(takes.clean(65), 2), folder / "loop.bvh")
    seconds, memory = command("repair", repeated(there_and_back, HOUR, folder / "hour.bvh"), "-o", output)
    figure = f"{memory / 1e9:.2f} GB, {duration(seconds)}, {HOUR / seconds:,.0f} frames a second"
    show("An hour on 65 bones", figure, "under 2 GB", memory < 2e9)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
