"""How often a repair's true error is under its stated estimate, on the judge's faults. Usage: estimates.py [SEED]"""

import sys
from collections import defaultdict

import numpy as np
from shared import SHARED, ours

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.prediction.estimate import distance
from bonesetter.repair import Fault, repair_faults

import judge  # isort: skip

covered, ratios = defaultdict(list), []
for case in judge.cases(SHARED / "takes" / "clean", int(sys.argv[1]) if len(sys.argv) > 1 else 0, rounds=2):
    truth, take = TakeAnalysis(ours(case.clean)), ours(case.damaged)
    repairs = repair_faults(
        take,
        [
            Fault(tuple(case.clean.names[n] for n in f.looks_wrong), f.frames.start + 1, f.frames.stop, f.kind)
            for f in case.faults
        ],
    )
    result = take.patched(repair.patch for repair in repairs).world()
    for repair in repairs:
        error = distance(result.at(repair.patch.rows), truth.world.at(repair.patch.rows), truth).mean()
        covered[repair.fault.kind].append(error <= repair.estimate)
        ratios.append(repair.estimate / max(error, 1e-12))
print(*(f"{kind} {np.mean(hits):.2f}" for kind, hits in sorted(covered.items())), sep=", ")
print(f"all {len(ratios)}: {np.mean(np.array(ratios) >= 1):.3f}; median estimate over error {np.median(ratios):.1f}")
