"""Where bones belong, given their parents and children. Nothing here changes the scene."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from mathutils import Matrix, Vector

from ...analysis.take_analysis import TakeAnalysis
from ...analysis.trust import Plan
from ...errors import BonesetterError, check_choice
from ...motion import quaternions as quat
from ...motion.input_limits import HUGE
from ...motion.series import runs
from ...motion.take import forward
from ...repair.candidates import fill
from ...repair.job import SOLVERS, Job
from ..armature.reading import Rig
from ..fcurves.animation import check_armature, scene_of
from ..fcurves.sampling import key_times

_REACHED = 1e-3  # of the chain's length


@dataclass(frozen=True)
class SolvedBone:
    """Where a bone belongs, in world space."""

    name: str
    head: Vector
    tail: Vector
    matrix: Matrix  # what `armature.matrix_world @ pose_bone.matrix` should be
    reached: bool  # whether the bones span the distance to the child
    miss: float  # by how much they fail to


def solve_bone(armature: Any, bone_name: str, frame: float | None = None) -> SolvedBone:
    """Return where one bone belongs. On the current frame, which is the default, an unkeyed pose counts too."""
    return solve_chain(armature, [bone_name], frame)[0]


def solve_chain(
    armature: Any, bone_names: Iterable[str], frame: float | None = None, *, solver: str = "AUTO"
) -> list[SolvedBone]:
    """Return where each of several bones belongs, between the parent above them and the children below."""
    check_choice("solver", solver, SOLVERS)
    names = [bone_names] if isinstance(bone_names, str) else list(bone_names)
    if not names:
        raise BonesetterError("No bones are named.")
    check_armature(armature)
    frame = scene_of(armature).frame_current_final if frame is None else frame
    if not abs(frame) < HUGE:
        raise BonesetterError(f"{frame} is not a frame number.")
    rig = Rig(armature, live=frame)
    skeleton = rig.take.skeleton
    bones = skeleton.indices(names)
    row = int(np.abs(rig.frames - frame).argmin())
    children = [child for bone in bones for child in skeleton.children[bone] if child not in bones]
    children = [child for child in children if not skeleton.lineage[child, bones].any()]
    moved = [bone for bone in sorted(bones + children) if skeleton.can_move[bone]]
    plan = Plan(unknown_rotation=bones, unknown_position=moved, fixed_orientation=children, fixed_position=children)

    for bone in moved:
        if skeleton.parents[bone] >= 0:
            _reset_held_location(rig, bone, row)
    analysis = TakeAnalysis(rig.take)

    # If the neighbouring frames are bad too, the roll has to come from beyond them.
    doubtful = analysis.suspect[:, bones].any(1)
    doubtful[row] = True
    gap = next(slice(start, stop) for start, stop in runs(doubtful) if start <= row < stop)
    filled = fill(Job(analysis, plan, gap, solver))
    world = forward(skeleton.parents, filled.local.at([row - gap.start])).at(0)
    miss = float(filled.miss[row - gap.start])
    reached = bool(miss <= _REACHED * np.linalg.norm(skeleton.tips[bones], axis=1).sum())

    def solved(bone: int) -> SolvedBone:
        matrix = np.eye(4)
        stretch = rig.stretch[row, bone] if rig.stretch.ndim == 4 else rig.stretch[row, bone] * np.eye(3)
        matrix[:3, :3] = quat.to_matrix(world.rotations[bone]) @ stretch * rig.scale[row]
        matrix[:3, 3] = world.positions[bone]
        placed = Matrix(rig.take_to_world(slice(row, row + 1))[0] @ matrix)
        tail = placed @ Vector((0, rig.rest.lengths[bone], 0))
        return SolvedBone(skeleton.names[bone], placed.translation.copy(), tail, placed, reached, miss)

    return [solved(skeleton.names.index(name)) for name in names]


def _reset_held_location(rig: Rig, bone: int, row: int) -> None:
    """Reset a bone's location to rest on all other rows if it has few keys, which Blender holds over every frame."""
    path, times = rig.path(bone, "location"), rig.times
    curves = [index for index in range(3) if rig.animation.playing(path, index)]
    keys = np.unique(
        np.concatenate([times[[row]], *(key_times(rig.animation.curves[path, index]) for index in curves)])
    )
    if (np.diff(keys) < 1.5 * rig.step / rig.animation.scale).all() and len(keys) <= max(len(times) / 2, 1):
        rig.take.local.positions[np.arange(len(times)) != row, bone] = rig.take.skeleton.rest.positions[bone]
