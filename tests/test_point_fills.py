"""A filled point moves no more suddenly than the measured ones."""

from dataclasses import replace

import numpy as np
import pytest

from bonesetter.finding.fault import Fault
from bonesetter.formats.points import read_points
from bonesetter.keypoints import Recording, mend_points
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm

RATE, GAP = 120, slice(200, 300)


def cluster(random, skin=0.0):
    """Seven markers in mm on one turning segment. `skin` is how far each slowly slides on it."""
    times = np.arange(500)[:, None] / RATE
    turns = quat.exp(0.8 * np.sin(times * random.uniform(1, 3, 3) + random.uniform(0, 6, 3)))
    slides = skin * np.sin(times[..., None] * random.uniform(1, 4, (7, 3)) + random.uniform(0, 6, (7, 3)))
    points = quat.rotate(turns[:, None], random.normal(0, 60, (7, 3)) + slides) + 500
    return points + random.normal(0, 0.1, points.shape)


def filled(points, kind="lost"):
    fault = Fault(("a",), GAP.start + 1, GAP.stop, kind)
    return mend_points(Recording.of("abcdefg", points, rate=RATE), [fault]).recording.points[:, 0]


def jolt(track):
    return norm(np.diff(track, 2, axis=0)).max()


@pytest.mark.parametrize("seed", range(5))
def test_a_fill_does_not_jump_as_its_neighbours_come_and_go(seed):
    truth = cluster(random := np.random.default_rng(seed), skin=3)
    points = truth.copy()
    points[GAP, 0] = np.nan
    for column in range(1, 7):
        start = random.integers(GAP.start - 20, GAP.stop)
        points[start : start + random.integers(10, 60), column] = np.nan
    assert jolt(filled(points)) < 2 * jolt(truth[:, 0])


def test_a_fill_does_not_take_on_a_neighbours_small_glitch():
    points = (truth := cluster(np.random.default_rng(0))).copy()
    points[GAP.start :, 0] = np.nan
    points[300:320, 1:] += np.random.default_rng(1).normal(0, 2, (6, 3))
    track = mend_points(Recording.of("abcdefg", points, rate=RATE)).recording.points[:, 0]
    assert np.isfinite(track).all()
    assert jolt(track[290:330]) < 1.5 * jolt(truth[:, 0])


def test_a_drift_is_filled_without_believing_its_edges():
    points = (truth := cluster(np.random.default_rng(0))).copy()
    points[180:320, 0] += np.hanning(140)[:, None] * [60, 0, 0]
    as_stray, as_gap = (filled(points, kind) for kind in ("stray", "lost"))
    assert norm(as_stray - truth[:, 0])[GAP].mean() < 0.5 * norm(as_gap - truth[:, 0])[GAP].mean()
    assert np.array_equal(np.delete(as_stray, GAP, 0), np.delete(points[:, 0], GAP, 0))


def test_no_fill_of_the_rolling_take_outruns_its_markers(shared):
    recording = read_points(shared / "points/numediart-rolling.c3d")
    part = replace(recording, points=recording.points[1400:], confidence=recording.confidence[1400:])
    assert np.nanmax(norm(np.diff(mend_points(part).recording.points, axis=0))) < 25.2
