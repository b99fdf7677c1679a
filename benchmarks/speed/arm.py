"""1,000 points for the tip of a bounded 7-axis arm, beside IKPy, scipy's `minimize` and mink.

Every solver starts from the same pose; on the path, the peers start from their last answer. A target counts as reached
if one shared forward kinematics puts the tip within the tolerance, with every angle within its bounds.
"""

from collections.abc import Callable
from typing import Any

import mink
import mujoco
import numpy as np
from ikpy.chain import Chain
from ikpy.link import OriginLink, URDFLink
from scipy.optimize import minimize
from table import race, timed

from bonesetter.motion import quaternions as quat
from bonesetter.solvers import Goal, Joints, Pose, solve_iterative
from bonesetter.solvers.tolerance import REACH

# The usual layout of an industrial arm, which twists and bends by turns.
# Metres and radians. The last offset is the tip.
AXES = np.eye(3)[[1, 2, 1, 2, 1, 2, 1]]
OFFSETS = np.outer([0.16, 0.2, 0.2, 0.22, 0.18, 0.22, 0.08, 0.1], [0, 1, 0]) + np.outer(np.arange(8) == 7, [0.05, 0, 0])
BOUNDS = np.radians([170, 120, 170, 120, 170, 120, 175])
HOME = np.array([0, 0.5, 0, -1.2, 0, 0.8, 0])
TOLERANCE = REACH * np.linalg.norm(OFFSETS[1:], axis=1).sum()
COUNT = 1000
Solver = Callable[[np.ndarray, np.ndarray], np.ndarray]  # a target and the starting angles, to angles

_SKEWS = np.cross(np.eye(3), AXES[:, None])


def tip(angles: np.ndarray) -> np.ndarray:
    sines, cosines = np.sin(angles)[:, None, None], np.cos(angles)[:, None, None]
    point = OFFSETS[-1]
    for turn, offset in zip((np.eye(3) + sines * _SKEWS + (1 - cosines) * (_SKEWS @ _SKEWS))[::-1], OFFSETS[-2::-1]):
        point = offset + turn @ point
    return point


def reached(angles: np.ndarray, targets: np.ndarray) -> int:
    near = np.linalg.norm([tip(row) for row in angles] - targets, axis=1) <= TOLERANCE
    return int((near & (np.abs(angles) <= BOUNDS + 1e-6).all(1)).sum())


def ours(targets: np.ndarray, path: bool) -> np.ndarray:
    hinges = np.vstack([AXES, [0, 0, 0]])
    limits = np.where(hinges, np.r_[BOUNDS, 0][:, None], np.inf)
    joints = Joints.chain(8, lower=-limits, upper=limits, locked=hinges == 0)
    home = Pose(quat.exp(hinges * np.r_[HOME, 0][:, None]), OFFSETS)
    solution = solve_iterative(joints, home, [Goal(-1, targets)], continuous=path)
    return quat.twist_angle(solution.local.rotations[:, :-1], AXES)


def with_ikpy() -> Solver:
    """IKPy has no setting for its tolerance."""
    links = [URDFLink(f"j{i}", OFFSETS[i], [0, 0, 0], AXES[i], bounds=(-BOUNDS[i], BOUNDS[i])) for i in range(7)]
    end = URDFLink("tip", OFFSETS[-1], [0, 0, 0], joint_type="fixed")
    chain = Chain([OriginLink(), *links, end], active_links_mask=[False, *[True] * 7, False])
    return lambda target, start: chain.inverse_kinematics(target, initial_position=np.r_[0, start, 0])[1:-1]


def with_scipy() -> Solver:
    def stop(intermediate_result: Any) -> None:
        if intermediate_result.fun <= TOLERANCE**2:
            raise StopIteration

    def solve(target: np.ndarray, start: np.ndarray) -> np.ndarray:
        def cost(angles: np.ndarray) -> float:
            return np.square(tip(angles) - target).sum()

        return minimize(cost, start, bounds=np.column_stack([-BOUNDS, BOUNDS]), callback=stop, tol=1e-12).x

    return solve


def with_mink() -> Solver:
    spec = mujoco.MjSpec()
    spec.compiler.degree, body = False, spec.worldbody
    for offset, axis, bound in zip(OFFSETS, AXES, BOUNDS):
        body = body.add_body(pos=offset)
        body.add_joint(axis=axis, range=[-bound, bound])
        body.add_geom(size=[0.02, 0, 0])
    body.add_site(name="tip", pos=OFFSETS[-1])
    pose = mink.Configuration(spec.compile())
    task, limits = mink.FrameTask("tip", "site", 1.0, 0.0, lm_damping=1.0), [mink.ConfigurationLimit(pose.model)]
    site = pose.data.site("tip")

    def solve(target: np.ndarray, start: np.ndarray) -> np.ndarray:
        pose.update(start)
        for _ in range(60):
            if np.linalg.norm(site.xpos - target) <= TOLERANCE:
                break
            # The tip keeps its present orientation as its aim, so that only the position pulls.
            now = pose.get_transform_frame_to_world("tip", "site").rotation()
            task.set_target(mink.SE3.from_rotation_and_translation(now, target))
            pose.integrate_inplace(mink.solve_ik(pose, [task], 1.0, "daqp", 1e-6, limits=limits), 1.0)
        return pose.q

    return solve


def one_by_one(solve: Solver, targets: np.ndarray, path: bool) -> np.ndarray:
    answers = [HOME]
    for target in targets:
        answers.append(solve(target, np.clip(answers[-1], 1e-9 - BOUNDS, BOUNDS - 1e-9) if path else HOME))
    return np.array(answers[1:])


def compare(name: str, angles: np.ndarray, path: bool) -> None:
    targets = np.array([tip(row) for row in angles])
    seconds, ours_reached = timed(lambda: ours(targets, path), runs=15), reached(ours(targets, path), targets)
    for peer, solve, factor in (("IKPy", with_ikpy(), 500), ("scipy", with_scipy(), 500), ("mink", with_mink(), 20)):
        answers: list[np.ndarray] = []
        theirs = timed(lambda: answers.append(one_by_one(solve, targets, path)), runs=1)  # noqa: B023, as it runs at once
        count = reached(answers[0], targets)
        race(name, seconds, peer, theirs, factor, f", reaching {ours_reached} beside {count}", ours_reached >= count)


def wandering(random: np.random.Generator) -> np.ndarray:
    """Each joint swings through most of its range, one to three times."""
    phases = np.outer(np.linspace(0, 2 * np.pi, COUNT), random.uniform(1, 3, 7)) + random.uniform(0, 7, 7)
    return 0.8 * BOUNDS * np.sin(phases)


if __name__ == "__main__":
    generator = np.random.default_rng(7)
    compare("Arm, random targets", generator.uniform(-BOUNDS, BOUNDS, (COUNT, 7)), False)
    compare("Arm, smooth path", wandering(generator), True)
