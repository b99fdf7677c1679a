"""The fly recordings beside SeqIKPy's answers, and marker gaps beside a cubic spline."""

import csv
import time
from dataclasses import replace

import numpy as np
from shared import SHARED

from bonesetter.finding.fault import Fault
from bonesetter.formats.models import read_model
from bonesetter.formats.points import read_points
from bonesetter.keypoints import Fitted, Recording, fit, mend_points
from bonesetter.motion.arrays import norm
from bonesetter.motion.series import spline_weights

random = np.random.default_rng(0)


def holed(recording: Recording, gaps: list[tuple[slice | np.ndarray, int]]) -> Recording:
    points = recording.points.copy()
    for gap in gaps:
        points[gap] = np.nan
    return replace(recording, points=points, confidence=np.isfinite(points[..., 0]) * 1.0)


def flies(name: str) -> None:
    model = read_model(SHARED / "fly" / f"{name}_model.json")
    raw, aligned, theirs = (
        read_points(SHARED / "fly" / f"{name}_{part}.csv") for part in ("raw", "aligned", "seqikpy_fk")
    )
    with (SHARED / "fly" / f"{name}_seqikpy_angles.csv").open() as file:
        angles = {key[6:]: np.array(values, float) for key, *values in zip(*csv.reader(file)) if key != "fnum"}
    legs = [point for point in theirs.names if not point.endswith("Coxa")]

    def pick(points: np.ndarray, names: tuple[str, ...], wanted: list[str] = legs) -> np.ndarray:
        return points[:, [names.index(point) for point in wanted]]

    def distance(result: Fitted) -> float:
        return norm(pick(result.fitted, model.names) - pick(aligned.points, aligned.names)).mean() / peer

    def steps(values: dict[str, np.ndarray]) -> int:
        return int(sum((np.abs(np.diff(values[dof.name])) > np.pi / 4).sum() for dof in model.dofs))

    peer = norm(pick(theirs.points, theirs.names) - pick(aligned.points, aligned.names)).mean()
    for method in ("sequential", "whole"):
        start = time.perf_counter()
        result = fit(raw, model, method=method)
        pace = (time.perf_counter() - start) / len(raw) / (len(legs) / 4) * 1e6
        print(f"{name} {method}: distance {distance(result):.3f} of SeqIKPy's,", end=" ")
        print(f"steps over 45° {steps(result.angles)} against {steps(angles)}, {pace:.0f} µs a frame and leg")
    shared = [point for point in aligned.names if point != "Neck"]
    off = norm(pick(result.points, model.names, shared) - pick(aligned.points, aligned.names, shared))
    head = [np.abs(result.angles[key] - angles[key]).max() for key in angles if key.startswith(("head", "antenna"))]
    print(f"{name}: alignment within {off.max():.1e} mm, head angles within {np.degrees(max(head, default=0)):.3f}°")
    starts = random.integers(0, len(raw) - 10, round(0.005 * raw.confidence.size))
    gaps = [(slice(start, start + 10), random.integers(len(raw.names))) for start in starts]
    print(f"{name} with 5% removed: distance {distance(fit(holed(raw, gaps), model)):.3f} of SeqIKPy's on all")


def markers(name: str) -> None:
    recording, errors = read_points(SHARED / "points" / name), []
    length = round(recording.rate / 2)
    knots, inside = np.r_[-10:0, length : length + 10], np.arange(length)
    for _ in range(15):
        starts = random.integers(10, len(recording) - length - 10, 8)
        gaps = list(zip(starts, random.choice(len(recording.names), 8, replace=False)))
        first, cut = recording.first_frame, holed(recording, [(start + inside, point) for start, point in gaps])
        faults = [
            Fault((cut.names[point],), first + start, first + start + length - 1, "lost") for start, point in gaps
        ]
        filled = mend_points(cut, faults).recording.points
        for start, point in gaps:
            truth, around = recording.points[start + inside, point], recording.points[start + knots, point]
            if np.isfinite(truth).all() and np.isfinite(around).all():
                guesses = (filled[start + inside, point], spline_weights(knots, inside) @ around)
                errors.append([norm(guess - truth).mean() for guess in guesses])
    print(f"{name}: {np.divide(*np.mean(errors, 0)):.3f} of a cubic spline's error")


for fly in ("grooming", "locomotion"):
    flies(fly)
for file_name in ("pyomeca-upper-limb.c3d", "numediart-rolling.c3d"):
    markers(file_name)
