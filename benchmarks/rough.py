"""Count the limb turns of over 60° in one frame, before and after cleaning takes with real faults."""

import numpy as np
from shared import ours, paths

from bonesetter.motion import quaternions as quat
from bonesetter.repair import repair_faults

import damage  # isort: skip
import motion  # isort: skip

totals = np.zeros(4, int)
for path in paths("rough"):
    theirs = motion.Take.read(path)
    before = ours(theirs)
    after = before.patched(repair.patch for repair in repair_faults(before))
    bones = before.skeleton.indices(theirs.names[node] for limb in damage.limbs(theirs) for node in limb)
    tracks = [pose.rotations[:, bones] for pose in (before.local, after.local, before.world(), after.world())]
    totals += (counts := [np.sum(quat.angle(track[1:], track[:-1]) > np.radians(60)) for track in tracks])
    moved = np.linalg.norm(after.world().positions - before.world().positions, axis=-1)[:, bones].mean()
    print(f"{path.stem:16} local {counts[0]} to {counts[1]}, world {counts[2]} to {counts[3]}", end=", ")
    print(f"limb joints moved by {moved / damage.limb_length(theirs):.3f} limb lengths on average")
print(f"gone: {1 - totals[1] / totals[0]:.1%} of local turns, {1 - totals[3] / totals[2]:.1%} of world turns")
