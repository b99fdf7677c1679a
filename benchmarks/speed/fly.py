"""Fly legs from aligned points to angles and fitted points, beside SeqIKPy on one core.

The points are real if ../shared lies beside the checkout, and else the built-in fly's legs, waving with some noise.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from seqikpy.kinematic_chain import KinematicChainSeq
from seqikpy.leg_inverse_kinematics import LegInvKinSeq
from seqikpy.utils import calculate_body_size
from table import race, timed

from bonesetter.formats.models import read_model
from bonesetter.formats.points import read_points
from bonesetter.keypoints import Model, Recording, fit
from bonesetter.keypoints.recording import FLY_LEG

FLIES = Path(__file__).resolve().parents[3] / "shared" / "fly"


def recordings() -> dict[str, tuple[Model, Recording]]:
    if FLIES.is_dir():
        return {
            name: (read_model(FLIES / f"{name}_model.json"), read_points(FLIES / f"{name}_aligned.csv"))
            for name in ("grooming", "locomotion")
        }
    model, random = read_model("fly"), np.random.default_rng(0)
    angles = model.seeds + 0.3 * np.sin(np.outer(np.arange(300), random.uniform(0.1, 0.5, len(model.dofs))))
    points = model.tree.pose(angles)[0][:, 1:]
    return {"made up": (model, Recording.of(model.names[1:], points + random.normal(0, 0.02, points.shape)))}


def seqikpy(model: Model, legs: dict[str, np.ndarray]) -> np.ndarray:
    """(legs, frames, 4, 3): the fitted points below each coxa."""
    starts = {}
    for leg in legs:
        own = [index for index, dof in enumerate(model.dofs) if dof.name.startswith(leg)]
        seeds = np.clip(model.seeds, model.tree.lower + 1e-6, model.tree.upper - 1e-6)[own]
        stages = [seeds[[0, 1, 3]], seeds[[0, 1, 2, 3, 5]], seeds, np.r_[seeds, 0]]
        starts[leg] = {f"stage_{number}": np.r_[0, stage] for number, stage in enumerate(stages, 1)}
    sizes = calculate_body_size(dict(zip(model.names, model.tree.rest)), list(legs))
    chain = KinematicChainSeq({dof.name: tuple(dof.bounds) for dof in model.dofs}, list(legs), sizes)
    solver = LegInvKinSeq({f"{leg}_leg": points for leg, points in legs.items()}, chain, starts)
    _, fitted = solver.run_ik_and_fk(n_workers=1, hide_progress_bar=True)
    return np.array([fitted[f"{leg}_leg"][:, [4, 6, 7, 8]] for leg in legs])


def compare(name: str, model: Model, recording: Recording) -> None:
    sides = [point[:2] for point in recording.names if point.endswith(FLY_LEG[0])]
    names = [f"{leg}_{part}" for leg in sides for part in FLY_LEG]
    recording = replace(recording.only([recording.names.index(point) for point in names]), rate=100.0)
    legs = dict(zip(sides, np.split(recording.points, len(sides), 1)))
    answers: list[np.ndarray] = []
    theirs = timed(lambda: answers.append(seqikpy(model, legs)), runs=1)
    their_miss = np.linalg.norm(answers[0] - np.array(list(legs.values()))[:, :, 1:], axis=-1).mean()
    for method, factor in (("sequential", 10_000), ("whole", 1_000)):
        ours = timed(lambda: fit(recording, model, method=method, align_first=False), runs=15)  # noqa: B023
        share = np.nanmean(fit(recording, model, method=method, align_first=False).residuals) / their_miss
        race(
            f"Fly {name}, {method}", ours, "SeqIKPy", theirs, factor, f", at {share:.2f} of its distance", share < 1.05
        )


if __name__ == "__main__":
    for title, (body, tracked) in recordings().items():
        compare(title, body, tracked)
