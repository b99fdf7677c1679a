"""The whole way from tracked points to joint angles."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import BonesetterError, check_choice
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.input_limits import check_size
from ..wording import listing
from . import fly_head
from .alignment import Aligned, align
from .mending import mend_points
from .model import Model
from .recording import Recording
from .stages import solve_sequential
from .whole import Mapper, solve_whole

METHODS = ("whole", "sequential")


@dataclass(frozen=True, eq=False)
class Fitted:
    """Points are in the template's space, in the order of `model.names`."""

    model: Model
    angles: dict[str, Array]  # radians by name; NaN throughout if nothing below the joint was ever seen
    points: Array  # (frames, points, 3): the aligned keypoints, NaN where unseen
    fitted: Array  # (frames, points, 3): where the angles put them
    root: Pose | None  # (frames,): from the template's space to the world, if the body travels
    rate: float | None
    unit: str  # of the points, if known
    notes: list[str]  # what was not seen

    @property
    def residuals(self) -> Array:
        """(frames, points): NaN where a point was not seen, or is fixed to the body."""
        return np.where(self.model.fixed, np.nan, norm(self.fitted - self.points))

    def dof_angles(self) -> Array:
        """(frames, dofs), with the joints that were never seen at rest."""
        angles = np.column_stack([self.angles[dof.name] for dof in self.model.dofs])
        return np.where(np.isnan(angles), np.clip(0, self.model.tree.lower, self.model.tree.upper), angles)

    def resampled(self, rate: float) -> Fitted:
        if self.rate is None or abs(rate / self.rate - 1) < 1e-9:
            return replace(self, rate=rate)
        last = len(self.points) - 1
        check_size(int(last * rate / self.rate), len(self.model.names))
        at = np.arange(int(last * rate / self.rate + 1e-6) + 1) * self.rate / rate
        before, share = np.minimum(at.astype(int), last), at - at.astype(int)
        after = np.minimum(before + 1, last)

        def between(values: Array) -> Array:
            return values[before] + (values[after] - values[before]) * share.reshape(-1, *[1] * (values.ndim - 1))

        root = self.root and Pose(
            quat.slerp(self.root.rotations[before], self.root.rotations[after], share), between(self.root.positions)
        )
        angles = {name: between(values) for name, values in self.angles.items()}
        return replace(
            self, angles=angles, points=between(self.points), fitted=between(self.fitted), root=root, rate=rate
        )


def fit(
    points: Recording | Array | Mapping[str, Any],
    model: Model,
    *,
    method: str = "whole",
    align_first: bool = True,
    mapper: Mapper = map,
) -> Fitted:
    """Mend the points, align them to the template unless they already are, and solve the angles within bounds."""
    check_choice("method", method, METHODS)
    recording = points if isinstance(points, Recording) else Recording.from_arrays(points)
    recording = replace(recording, rate=recording.rate or model.rate)
    columns = model.match(recording.names)
    if model.fixed[list(columns)].all():
        example = model.names[int(np.argmin(model.fixed))]
        raise BonesetterError(
            f"No moving point of the model, like {example!r}, is among the keypoints, like {recording.names[0]!r}."
        )
    mended = mend_points(recording.only(list(columns.values())))
    placed, weights = (
        np.full((len(recording), len(model.names), 3), np.nan),
        np.zeros((len(recording), len(model.names))),
    )
    placed[:, list(columns)], weights[:, list(columns)] = mended.recording.points, mended.recording.confidence
    for name, pair in model.midpoints.items():
        if not weights[:, point := model.names.index(name)].any():
            ends = [model.names.index(end) for end in pair]
            placed[:, point], weights[:, point] = placed[:, ends].mean(1), weights[:, ends].min(1)

    aligned = align(model, placed) if align_first else Aligned(model, placed, None)
    model, weights = aligned.model, weights * np.isfinite(aligned.points).all(-1)
    solved = (
        solve_whole(model, aligned.points, weights, mapper)
        if method == "whole"
        else solve_sequential(model, aligned.points, weights)
    )
    unseen = ~(model.tree.moves & (weights.any(0) & ~model.fixed)[:, None]).any(0)
    if unseen.all():
        raise BonesetterError("None of the model's moving points is ever seen.")
    solved[:, unseen] = np.clip(0, model.tree.lower, model.tree.upper)[unseen]
    named = {dof.name: np.where(never, np.nan, values) for dof, values, never in zip(model.dofs, solved.T, unseen)}
    fitted = model.tree.posed(solved.T.astype(np.float32)).positions.transpose(2, 0, 1).astype(float)
    fitted[:, fly_head.moving(model)] = aligned.points[:, fly_head.moving(model)]
    notes = mended.account()
    if joints := list(dict.fromkeys(dof.at for dof, never in zip(model.dofs, unseen) if never)):
        notes.append(f"No angles for {listing(joints)}, as nothing below was seen.")
    if (share := mended.filled.mean()) > 0.01:
        notes.append(f"{share:.0%} of the points were filled in, not measured.")
    unit = recording.unit if model.resizes else ""
    return Fitted(
        model,
        named | fly_head.angles(model, aligned.points),
        aligned.points,
        fitted,
        aligned.root,
        recording.rate,
        unit,
        notes,
    )
