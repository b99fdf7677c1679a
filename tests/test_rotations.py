from itertools import permutations

import numpy as np
import pytest
from mathutils import Euler
from takes import matrices

from bonesetter.motion import eulers
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import unit
from bonesetter.motion.series import spline_weights

random = np.random.default_rng(0)
A, B = unit(random.normal(size=(2, 200, 4)))


def test_quaternions_agree_with_matrices():
    vectors = random.normal(size=(200, 3))
    assert np.allclose(quat.to_matrix(quat.multiply(A, B)), matrices(A) @ matrices(B))
    assert np.allclose(quat.rotate(A, vectors), (matrices(A) @ vectors[..., None])[..., 0])
    assert np.allclose(quat.angle(quat.from_matrix(matrices(A)), A), 0, atol=1e-12)
    assert np.allclose(matrices(quat.exp(quat.log(A))), matrices(A))


@pytest.mark.parametrize("factor", [None, 1.0, -1.0])
def test_between_points_one_vector_along_another(factor):
    source, target = random.normal(size=(2, 50, 3))
    target = target if factor is None else factor * source
    assert np.allclose(quat.rotate(quat.between(source, target), unit(source)), unit(target))


@pytest.mark.parametrize("axes", list(permutations(range(3))))
def test_eulers_match_blender_even_at_gimbal_lock(axes):
    angles = random.uniform(-4, 4, (40, 3))
    angles[:10, 1] = np.pi / 2 * random.choice([-1, 1], 10)
    order = "".join("XYZ"[axis] for axis in reversed(axes))
    expected = np.array([Euler(row[np.argsort(axes)], order).to_matrix() for row in angles])
    rotations = eulers.to_quaternions(angles, axes)
    assert np.allclose(matrices(rotations), expected, atol=1e-6)
    assert np.allclose(matrices(eulers.to_quaternions(eulers.to_curves(rotations, axes), axes)), expected, atol=1e-6)


def test_curves_carry_on_through_whole_turns_and_past_the_pole():
    angles = np.linspace([12, 1.0, -3], [20, 2.4, -9], 60)
    curves = eulers.to_curves(eulers.to_quaternions(angles[1:-1], (2, 0, 1)), (2, 0, 1), angles[0], angles[-1])
    assert np.allclose(curves, angles[1:-1])


def test_spline_passes_through_its_knots_and_keeps_lines():
    knots, at = np.array([-1.0, 2, 3, 9]), np.linspace(-1, 9, 30)
    assert np.allclose(spline_weights(knots, knots), np.eye(4))
    assert np.allclose(spline_weights(knots, at) @ (2 * knots + 1), 2 * at + 1)
