"""The capture data and the judge that the benchmarks measure on. They lie beside the checkout, not in it."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from bonesetter.formats.bvh import Bvh
from bonesetter.motion import Take

SHARED = Path(__file__).resolve().parents[2] / "shared"
if not SHARED.is_dir():
    sys.exit(f"The benchmarks need the shared data in {SHARED}.")
sys.path.insert(0, str(SHARED / "judge"))


def paths(folder: str) -> list[Path]:
    return sorted((SHARED / "takes" / folder).glob("*.bvh"))


def ours(take: Any) -> Take:
    """One of the judge's takes, as Bonesetter reads it."""
    with tempfile.TemporaryDirectory() as folder:
        take.write(path := Path(folder, "take.bvh"))
        return Bvh.read(path).take()
