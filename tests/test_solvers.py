import numpy as np
import pytest
from takes import matrices, world

from bonesetter import BonesetterError
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm, unit
from bonesetter.solvers import Goal, Joints, Pose, solve_between, solve_iterative, solve_two_bone
from bonesetter.solvers.joints import to_angles, to_rotations
from bonesetter.solvers.problem import Problem
from bonesetter.solvers.searches import HingeSearch, search_for

X, Y, Z = np.eye(3)


@pytest.fixture
def random():
    return np.random.default_rng(5)


def straight(count):
    return Pose(quat.identity(count), np.vstack([0 * Y, np.tile(Y, (count - 1, 1))]))


def tip(joints, solution):
    return world(joints.parents, solution.local)[1][:, -1]


def test_one_bone_is_put_back_between_its_neighbours(random):
    parent, bone_rest, child_rest = (
        Pose(unit(random.normal(size=(30, 4))), random.normal(size=(30, 3))) for _ in "abc"
    )
    bone = parent.carry(bone_rest)
    solution = solve_between(parent, bone.carry(child_rest), bone_rest, child_rest)
    assert solution.reached.all()
    assert np.allclose(solution.head, bone.positions)
    assert np.allclose(matrices(solution.rotation), matrices(bone.rotations))


def test_one_bone_shares_the_roll_and_does_not_stretch():
    rest = Pose(quat.IDENTITY, Y)
    solution = solve_between(Pose(quat.IDENTITY, 0 * Y), Pose(quat.exp(Y), 5 * Y), rest, rest)
    assert np.allclose(quat.log(solution.rotation), Y / 2)
    assert np.allclose(solution.tail, 2 * Y)
    assert (solution.miss, solution.reached) == (pytest.approx(3), False)


def ends(solution, root, middle, end):
    new_middle = root + (matrices(solution.upper_turn) @ (middle - root)[..., None])[..., 0]
    return new_middle, new_middle + (matrices(solution.lower_turn) @ (end - middle)[..., None])[..., 0]


def test_two_bones_get_as_close_as_their_lengths_allow(random):
    root, middle, end, target, pole = random.normal(size=(5, 500, 3))
    solution = solve_two_bone(root, middle, end, target, pole=pole)
    new_middle, new_end = ends(solution, root, middle, end)
    a, b, wanted = norm(middle - root), norm(end - middle), norm(target - root)
    assert np.allclose(norm(new_end - target), np.abs(wanted - np.clip(wanted, abs(a - b), a + b)), atol=1e-6)
    assert np.allclose(solution.miss, norm(new_end - target))
    assert 0 < solution.reached.sum() < 500
    sides = [unit(np.cross(target - root, point - root)) for point in (new_middle, pole)]
    assert np.allclose(sides[0][solution.miss < 1e-9], sides[1][solution.miss < 1e-9], atol=1e-5)


@pytest.mark.parametrize(
    ("middle", "end", "target", "miss"),
    [
        pytest.param(Y, 2 * Y, Y, 0, id="straight"),
        pytest.param(Y, 2 * Y, -Y, 0, id="straight, target behind"),
        pytest.param(Y, 0 * Y, X, 0, id="folded"),
        pytest.param(Y, X + Y, 0 * Y, 0, id="target on the root"),
        pytest.param(0 * Y, Y, X, 0, id="no upper bone"),
        pytest.param(Y, Y, 3 * X, 2, id="no lower bone"),
        pytest.param(0 * Y, 0 * Y, X, 1, id="no bones"),
        pytest.param(Y, X + Y, 5 * Z, 3, id="too far"),
        pytest.param(3 * Y, 3 * Y + X, Z, 1, id="too near"),
    ],
)
@pytest.mark.parametrize("pole_on_target", [False, True])
def test_two_bones_in_degenerate_poses(middle, end, target, miss, pole_on_target):
    solution = solve_two_bone(0 * Y, middle, end, target, pole=target if pole_on_target else None)
    assert norm(ends(solution, 0 * Y, middle, end)[1] - target) == pytest.approx(miss, abs=1e-7)
    assert solution.reached == (miss == 0)


def test_two_bones_keep_their_side_unless_inverted():
    kept, inverted = (solve_two_bone(0 * Y, X + Y, 2 * Y, 2.5 * Y, invert=flag).middle for flag in (False, True))
    assert kept[0] > 0.5
    assert np.allclose(inverted, kept * [-1, 1, 1])


def test_soft_reach_keeps_the_knee_from_snapping():
    targets = np.outer(np.linspace(1.8, 2.2, 400), Y)
    hard, soft = (solve_two_bone(0 * Y, Y, Y + X, targets, softness=share).middle[:, 0] for share in (0, 0.03))
    assert np.abs(np.diff(soft, 2)).max() < 0.1 * np.abs(np.diff(hard, 2)).max()


@pytest.mark.parametrize("seed", range(40))
def test_stops_and_goals_that_cannot_be_met_never_make_the_system_singular(seed):
    random = np.random.default_rng(seed)
    joints = Joints.chain(6, lower=-random.uniform(0.05, 1.3, 3), upper=random.uniform(0.05, 1.3, 3))
    turns, weight = unit(random.normal(size=(30, 4))), 10.0 ** random.integers(-3, 4)
    goals = [Goal(-1, random.normal(0, 2.5, (30, 3)), turns, weight), Goal(3, random.normal(size=(30, 3)))]
    solution = solve_iterative(joints, straight(6), goals[: 1 + seed % 2], continuous=False, restarts=2)
    solved = to_angles(solution.local.rotations)
    assert np.isfinite(solution.miss).all()
    assert np.allclose(joints.clamp(solved), solved, atol=1e-9)


def test_chain_meets_positions_and_rotations_within_limits(random):
    joints = Joints.chain(6, lower=[-1.2, -0.8, -1.2], upper=[0.7, 0.8, 1.0])
    angles = joints.clamp(random.uniform(-1, 1, (100, 6, 3)))
    turns, heads = world(joints.parents, Pose(to_rotations(angles), np.tile(straight(6).positions, (100, 1, 1))))
    solution = solve_iterative(
        joints, straight(6), [Goal(-1, heads[:, -1], quat.from_matrix(turns[:, -1]))], continuous=False
    )
    assert solution.reached.mean() > 0.97
    assert np.allclose(tip(joints, solution)[solution.reached], heads[solution.reached, -1], atol=1e-3)
    solved = to_angles(solution.local.rotations)
    assert np.allclose(joints.clamp(solved), solved, atol=1e-9)


def test_locked_axes_stay_and_stiff_joints_turn_less():
    target = [Goal(-1, np.array([1.0, 2.5, 0.3]))]
    hinges = solve_iterative(Joints.chain(4, locked=[True, True, False]), straight(4), target)
    assert np.allclose(to_angles(hinges.local.rotations)[..., :2], 0)
    assert (hinges.miss[0], hinges.reached[0]) == (pytest.approx(0.3, abs=1e-3), False)
    loose, stiff = (
        solve_iterative(Joints.chain(4, stiffness=[[s], [0], [0], [0]]), straight(4), target) for s in (0, 0.99)
    )
    assert stiff.reached.all()
    assert norm(quat.log(stiff.local.rotations[0, 0])) < 0.6 * norm(quat.log(loose.local.rotations[0, 0]))


def test_weights_settle_a_conflict():
    goals = [Goal(-1, X + 2 * Y, position_weight=3.0), Goal(-1, -X + 2 * Y)]
    joints = Joints.chain(4)
    assert np.allclose(tip(joints, solve_iterative(joints, straight(4), goals)), [0.8, 2, 0], atol=1e-2)


def test_straight_chain_bends_to_a_target_on_its_own_line():
    assert solve_iterative(Joints.chain(4), straight(4), [Goal(-1, 2 * Y)]).reached.all()


@pytest.mark.parametrize("radius", [1.5, 3.5, 6.0])
def test_smooth_targets_give_smooth_angles(radius):
    lap = np.linspace(0, 2 * np.pi, 300)
    targets = radius * np.column_stack([np.sin(lap), np.cos(lap), 0.1 * np.sin(3 * lap)])
    joints = Joints.chain(5)
    solution = solve_iterative(joints, straight(5), [Goal(-1, targets)])
    assert np.allclose(norm(tip(joints, solution) - targets), np.maximum(norm(targets) - 4, 0), atol=2e-3)
    assert quat.angle(solution.local.rotations[1:], solution.local.rotations[:-1]).max() < 0.1


def test_bad_problems_are_named():
    with pytest.raises(BonesetterError, match="joint 7"):
        solve_iterative(Joints.chain(3), straight(3), [Goal(7, X)])
    with pytest.raises(BonesetterError, match="Joint 0 has its lower limit about X"):
        Joints.chain(3, lower=1, upper=0)


def hinged_arm(random):
    """Seven bounded hinges on crooked bones, some with a locked twist, and a tip."""
    hinges = np.vstack([np.eye(3)[[1, 2, 0, 2, 1, 0, 1]], 0 * Y])
    rest = unit(random.normal(size=(8, 4)))
    joints = Joints.chain(8, rest=rest, lower=-2.0, upper=2.2, locked=hinges == 0)
    offsets = random.normal(0, 0.2, (8, 3)) + Y + np.outer(np.arange(8) == 0, [500, 0, 0])

    def posed(angles):
        full = np.pad(angles, ((0, 0), (0, 1)))[..., None] * hinges + np.outer(hinges[:, 1] == 0, 0.4 * Y)
        return Pose(quat.multiply(rest, to_rotations(full)), np.tile(offsets, (len(angles), 1, 1)))

    return joints, posed


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("path", [False, True])
def test_hinges_reach_within_their_bounds(seed, path):
    joints, posed = hinged_arm(random := np.random.default_rng(seed))
    swings = 1.5 * np.sin(np.outer(np.linspace(0, 6, 400), random.uniform(0.5, 1.5, 7)) + random.uniform(0, 7, 7))
    targets = world(joints.parents, posed(swings if path else random.uniform(-2, 2, (400, 7))))[1][:, -1]
    reference, goals = posed(np.zeros((1, 7))), [Goal(-1, targets)]
    solution = solve_iterative(joints, reference.at(0), goals, continuous=path)
    assert isinstance(search_for(Problem(joints, reference, [Goal(-1, X)], 1.0)), HingeSearch)
    assert solution.reached.mean() > 0.99
    assert np.allclose(norm(tip(joints, solution) - targets), solution.miss, atol=1e-9)
    solved, first = (to_angles(quat.relative(joints.rest, pose.rotations)) for pose in (solution.local, reference))
    assert np.allclose(joints.clamp(solved), solved) and np.allclose((solved - first) * joints.locked, 0)
    assert not path or np.abs(np.diff(solved, axis=0)).max() < 0.7


def test_hinges_skip_absent_goals_and_come_close_to_far_ones():
    targets = np.linspace(2 * X + Y, 6 * X + Y, 40)
    targets[5:8] = np.nan
    solution = solve_iterative(Joints.chain(4, locked=[True, True, False]), straight(4), [Goal(-1, targets)])
    assert np.allclose(solution.miss, np.nan_to_num(np.maximum(norm(targets) - 3, 0)), atol=1e-2)
    assert quat.angle(solution.local.rotations[1:], solution.local.rotations[:-1]).max() < 0.7


def test_an_unbounded_hinge_winds_on():
    laps = np.linspace(0, 15, 400)
    targets = 1.5 * np.column_stack([np.sin(laps), np.cos(laps), 0 * laps])
    solution = solve_iterative(Joints.chain(3, locked=[True, True, False]), straight(3), [Goal(-1, targets)])
    assert solution.reached.all()
    assert quat.angle(solution.local.rotations[1:], solution.local.rotations[:-1]).max() < 0.1


def test_a_light_goal_on_hinges_is_met_too():
    joints = Joints.tree([-1, 0, -1, 2], locked=[True, True, False])
    reference = Pose(quat.identity(4), np.array([0 * Y, Y, 0 * Y, Y]))
    assert solve_iterative(joints, reference, [Goal(1, X), Goal(3, -X, position_weight=1e-3)]).miss < 1e-3


@pytest.mark.parametrize("locked", [False, [True, True, False]])
@pytest.mark.parametrize("targets", [np.empty((0, 3)), np.full((4, 3), np.nan)])
def test_with_nothing_to_reach_the_reference_stays(locked, targets):
    solution = solve_iterative(Joints.chain(3, locked=locked), straight(3), [Goal(-1, targets)])
    assert np.array_equal(solution.local.rotations, quat.identity(len(targets), 3))
