"""The solve over time, and each of its terms."""

import numpy as np
import pytest
from takes import LEG, walk

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.analysis.trust import Plan
from bonesetter.motion import Pose
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm, unit
from bonesetter.motion.hinges import Hinge
from bonesetter.motion.limbs import Limb
from bonesetter.posing.banded import Normal
from bonesetter.posing.problem import PoseProblem
from bonesetter.posing.solve import solve
from bonesetter.posing.terms import AboveFloor, HingeStops, Smoothly, Standing
from bonesetter.solvers import Joints
from bonesetter.solvers.linkage import Linkage, Posture
from bonesetter.solvers.terms import Bends, Facings, Linear, Places

X, Y, Z = np.eye(3)
FRAMES = 5
TERMS = ["places", "facings", "bends", "smoothly", "standing", "floor", "hinge"]


def term_named(name, random, reference):
    bones, weights = np.array([4, 2]), random.normal(size=(FRAMES, 2, 3, 3))
    turns, offsets = unit(random.normal(size=(FRAMES, 2, 4))), random.normal(size=(2, 3))
    places = Places(bones, random.normal(size=(FRAMES, 2, 3)), weights, offsets)
    times = np.cumsum(random.uniform(0.5, 2, FRAMES - 1))  # the last frame is not linked to the others
    return {
        "places": places,
        "facings": Facings(bones, turns, weights),
        "bends": Bends(bones, turns, weights),
        "smoothly": Smoothly([places, Bends(bones, turns, weights)], times, 1.5),
        "standing": Standing(bones, offsets, times, lambda points: np.full((len(times) - 1, 2), 2.0)),
        "floor": AboveFloor(bones, offsets, unit(X + Y), np.array([9.0, 0.0]), 2.0),
        "hinge": HingeStops([Hinge(Limb(1, 3, 4, (1, 3, 4)), X, 0.1)], reference.positions[0, [1, 3, 2, 4, 4]]),
    }[name]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", TERMS)
def test_each_jacobian_matches_finite_differences(name, seed):
    random = np.random.default_rng(seed)
    sliding = [True, False, False, name != "hinge", False]  # a hinge's weight is one over a length that is fixed
    joints = Joints.tree([-1, 0, 1, 1, 3], sliding=sliding, locked=random.random((5, 3)) < 0.2)
    reference = Pose(unit(random.normal(size=(FRAMES, 5, 4))), random.normal(size=(FRAMES, 5, 3)))
    linkage, rows, term = Linkage(joints, reference, 2.0), np.arange(FRAMES), term_named(name, random, reference)
    state = linkage.start + random.normal(0, 0.4, linkage.start.shape) * linkage.free
    term.reweigh(Posture(linkage, state, rows))
    nudge = random.normal(size=(FRAMES, len(linkage.owner)))
    moved = state.copy()
    moved[:, linkage.free] += 1e-7 * nudge
    for part, later in zip(*(term.parts(Posture(linkage, one, rows)) for one in (state, moved)), strict=True):
        change = np.einsum("feu,fu->fe", part.jacobian, nudge[: len(part.error)])
        stencil = [1] if part.stencil is None else part.stencil
        expected = sum(factors * np.roll(change, lag, 0) for lag, factors in enumerate(stencil))
        assert np.abs(expected).max() > 0.01
        assert np.allclose((later.error - part.error) / 1e-7, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("frames", "linked", "width"), [(1, 1, 3), (2, 2, 3), (3, 3, 40), (31, 31, 3), (12, 7, 20), (6, 0, 4)]
)
def test_the_banded_step_is_the_dense_one(frames, linked, width):
    random = np.random.default_rng(frames)
    parts = [Linear(random.normal(size=(frames, width)), random.normal(size=(frames, width, width)))]
    for lags in (2, 3)[: 2 * bool(linked)]:
        stencil = random.normal(size=(lags, linked, 4))
        stencil[:, : lags - 1] = 0
        parts.append(Linear(random.normal(size=(linked, 4)), random.normal(size=(linked, 4, width)), stencil))
    blocks = []
    for error, jacobian, stencil in parts:
        dense = np.zeros((*error.shape, frames, width))
        for lag, factors in enumerate(np.ones((1, *error.shape)) if stencil is None else stencil):
            for frame in range(lag, len(error)):
                dense[frame, :, frame - lag] = factors[frame, :, None] * jacobian[frame - lag]
        blocks.append(dense.reshape(error.size, -1))
    pinned = random.random((frames, width)) < 0.2
    whole, errors = np.vstack(blocks) * ~pinned.ravel(), np.concatenate([part.error.ravel() for part in parts])
    expected = np.linalg.solve(whole.T @ whole + 0.1 * np.eye(frames * width), -whole.T @ errors)
    normal = Normal(parts, frames, width)
    normal.pin(pinned)
    assert np.allclose(normal.step(np.full(width, 0.1)).ravel(), expected, atol=1e-6)


def arm(frames, **options):
    reference = Pose(quat.identity(frames, 2), np.tile([0 * Y, Y], (frames, 1, 1)))
    return Linkage(Joints.chain(2, locked=[[True, True, False], [True] * 3], **options), reference, 1.0)


def reaching(angles):
    targets = np.stack([-np.sin(angles), np.cos(angles), 0 * angles], -1)[:, None]
    return Places(np.array([1]), targets, np.broadcast_to(30 * np.eye(3), (len(angles), 1, 3, 3)))


def test_smoothness_spreads_what_a_pinned_frame_asks_over_its_neighbours():
    goal, pinned = reaching(np.full(41, 0.5)), np.tile(np.arange(41)[:, None] == 20, 2)
    apart, together = (
        solve(arm(41), [term], 9, pinned)[:, 0, 2] for term in (goal, Smoothly([goal], np.arange(41), 3))
    )
    assert apart[20] == together[20] == 0
    assert np.abs(np.diff(together, 2)).max() < 0.1 * np.abs(np.diff(apart, 2)).max()
    assert together[[0, -1]] == pytest.approx(0.5, abs=0.02)


def test_limits_and_the_floor_hold_against_a_goal():
    goal = Smoothly([reaching(np.linspace(0, 1.2, 30))], np.arange(30), 1)
    limited = solve(arm(30, lower=-0.1, upper=0.6), [goal], 9)[:, 0, 2]
    floored = solve(arm(30), [goal, AboveFloor(np.array([1]), np.zeros((1, 3)), Y, np.cos([0.6]), 3000)], 20)[:, 0, 2]
    assert limited.max() == pytest.approx(0.6, abs=1e-9)
    assert floored.max() == pytest.approx(0.6, abs=0.01)
    assert limited[5] == pytest.approx(1.2 * 5 / 29, abs=0.02)


def test_a_knee_that_is_asked_to_bend_backwards_stops_at_straight():
    analysis = TakeAnalysis(walk())
    _, shin, _ = analysis.skeleton.indices(LEG)
    hinge, rows = next(hinge for hinge in analysis.hinges if hinge.limb.lower == shin), slice(50, 54)
    backwards = Bends(
        np.array([shin]), np.tile(quat.exp(-0.6 * X), (4, 1, 1)), np.broadcast_to(10 * np.eye(3), (4, 1, 3, 3))
    )
    fit = PoseProblem(
        analysis.skeleton, Plan([shin]), analysis.local.at(rows).copy(), analysis.world.at(rows), 1.0, [hinge]
    )
    fit.solve_terms([backwards], [shin], [], 8)
    assert hinge.bend(*map(fit.world, hinge.limb.joints)) == pytest.approx(hinge.straightest, abs=0.02)
    assert norm(quat.log(fit.local.rotations[:, shin])).max() < 0.15
