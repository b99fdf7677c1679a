"""`fit --stabilize` on real trackers' points, by the judge's measure, in one process."""

import time

import numpy as np
from shared import SHARED

from bonesetter.keypoints import BUILT_IN, Recording, fit
from bonesetter.keypoints.fitting.as_take import to_take

import tracked  # isort: skip, as `shared` puts the judge on the path

ratios: dict[str, list[np.ndarray]] = {}
start, frames = time.process_time(), 0
for clip in sorted((SHARED / "tracked").glob("*.npz")):
    data = dict(np.load(clip))
    names, truth = list(data["names"]), data["truth"].astype(float)
    take = to_take(fit(Recording.of(names, data["seen"], data.get("score"), 30), BUILT_IN["human"](), stabilize=True))
    found = take.world().positions[:, [take.skeleton.names.index(bone) for bone in tracked.BONES]]
    best = tracked.best_filter(data["seen"][:, [names.index(name) for name in tracked.POINTS]], truth)
    ratios.setdefault(clip.stem.split("-")[0], []).append(tracked.errors(found, truth) / best)
    frames += len(truth)
for tracker, rows in ratios.items():
    print(tracker, "position {:.3f}, velocity {:.3f},".format(*np.mean(rows, 0)), f"worst {np.max(rows, 0)[0]:.3f}")
print(f"{(time.process_time() - start) / frames * 1e3:.1f} ms a frame")
