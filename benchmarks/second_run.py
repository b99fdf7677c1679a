"""Clean each of the judge's damaged takes through a file, and count what a second search finds. Usage: [SEED]"""

import sys
import tempfile
from pathlib import Path

from shared import SHARED

from bonesetter.cli import main
from bonesetter.formats.bvh import Bvh
from bonesetter.repair import find_faults

import judge  # isort: skip

left = []
for case in judge.cases(SHARED / "takes" / "clean", int(sys.argv[1]) if len(sys.argv) > 1 else 0, rounds=2):
    with tempfile.TemporaryDirectory() as folder:
        case.damaged.write(path := Path(folder, "take.bvh"))
        main(["repair", str(path), "-o", str(path), "--overwrite-input", "--quiet"])
        left.append(find_faults(Bvh.read(path).take()))
print(
    f"{sum(map(bool, left))} of {len(left)} takes would change again:", [fault for faults in left for fault in faults]
)
