"""The whole way from tracked points to joint angles."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...common.wording import count, listing
from ...errors import BonesetterError, check_choice
from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.input_limits import check_size
from ..models import marker_sets
from ..models.model import Model
from ..recording import Recording
from ..repair.mending import Mended, mend_points
from ..repair.search import find_point_faults
from ..subjects import of_subject
from . import fly_head
from .alignment import Aligned, align
from .sequential import solve_sequential
from .stabilizing import stabilized, with_unsure_points
from .whole import Mapper, solve_whole

_SENSITIVITY = 0.5  # nobody reviews these repairs, and the fit itself evens out small faults
METHODS = ("whole", "sequential")


@dataclass(frozen=True, eq=False)
class Fitted:
    """The result of `fit`. Points are in the template's space, without the root's motion, in the model's order."""

    model: Model
    angles: dict[str, Array]  # radians by name; NaN throughout if nothing below the joint was ever seen
    points: Array  # (frames, points, 3): the aligned keypoints, NaN where unseen
    fitted: Array  # (frames, points, 3): where the angles put them
    root: Pose | None  # (frames,): from the template's space to the world, if the body travels
    rate: float | None
    unit: str  # of the points, if known
    notes: list[str]  # what was not seen
    first_frame: int = 1  # these three are the recording's
    start: float | None = None
    up: str = ""

    @property
    def residuals(self) -> Array:
        """Each point's distance (frames, points) from its fitted place. NaN where it is unseen or fixed to the body."""
        return np.where(self.model.fixed, np.nan, norm(self.fitted - self.points))

    def dof_angles(self) -> Array:
        """Return the angles as (frames, dofs), with the joints that were never seen at rest."""
        angles = np.column_stack([self.angles[dof.name] for dof in self.model.dofs])
        return np.where(np.isnan(angles), np.clip(0, self.model.tree.lower, self.model.tree.upper), angles)

    def resampled(self, rate: float) -> Fitted:
        """Return the result at another frame rate."""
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
        first = round((self.first_frame - 1) * rate / self.rate) + 1 if self.first_frame > 1 else self.first_frame
        points, fitted = between(self.points), between(self.fitted)
        return replace(self, angles=angles, points=points, fitted=fitted, root=root, rate=rate, first_frame=first)


def fit(
    points: Recording | Array | Mapping[str, Any],
    model: Model,
    *,
    method: str = "whole",
    align_first: bool = True,
    mapper: Mapper = map,
    subject: str | None = None,
    stabilize: bool = False,
) -> Fitted:
    """Mend the points, align them to the template unless they already are, and solve the angles within bounds.

    `subject` chooses among several bodies. With `stabilize`, the points are first denoised, for a noisy tracker.
    """
    check_choice("method", method, METHODS)
    recording = points if isinstance(points, Recording) else Recording.from_arrays(points)
    recording = replace(of_subject(recording, model, subject), rate=recording.rate or model.rate)
    placed, weights, notes = _model_points(recording, model, stabilize)
    if stabilize:
        placed, weights = stabilized(placed, weights, recording.rate or 30.0)
    aligned = align(model, placed) if align_first else Aligned(model, placed, None)
    model, weights = aligned.model, weights * np.isfinite(aligned.points).all(-1)
    unseen = ~(model.tree.moves & (weights.any(0) & ~model.fixed)[:, None]).any(0)
    if unseen.all():
        raise BonesetterError("None of the model's moving points is ever seen.")
    solver = partial(solve_whole, mapper=mapper) if method == "whole" else solve_sequential
    solved = solver(model, aligned.points, weights)
    solved[:, unseen] = np.clip(0, model.tree.lower, model.tree.upper)[unseen]
    named = {dof.name: np.where(never, np.nan, values) for dof, values, never in zip(model.dofs, solved.T, unseen)}
    fitted = model.tree.posed(solved.T.astype(np.float32)).positions.transpose(2, 0, 1).astype(float)
    fitted[:, fly_head.moving(model)] = aligned.points[:, fly_head.moving(model)]
    return Fitted(
        model,
        named | fly_head.angles(model, aligned.points),
        aligned.points,
        fitted,
        aligned.root,
        recording.rate,
        recording.unit if model.resizes else "",
        notes + _notes_on_unseen(model, weights.any(0), unseen),
        recording.first_frame,
        recording.start,
        recording.up,
    )


def _model_points(recording: Recording, model: Model, stabilize: bool) -> tuple[Array, Array, list[str]]:
    """Return the mended points (frames, model points, 3), their weights (frames, model points), and notes on them."""
    worn = marker_sets.columns(recording.names) if model.markers else []
    columns = model.match(recording.names)
    if model.fixed[list(columns)].all() and not worn:
        example = model.names[int(np.argmin(model.fixed))]
        raise BonesetterError(
            f"No moving point of the model, like {example!r}, is among the keypoints, like {recording.names[0]!r}."
        )
    # A marker's gaps are best filled from the other markers on its bone, though the model has no use for them.
    used = recording if worn else recording.only(list(columns.values()))
    wanted = {recording.names[column] for column in (*columns.values(), *worn)}
    faults = [fault for fault in find_point_faults(used, _SENSITIVITY) if wanted & set(fault.bones)]
    mended = mend_points(used, faults)
    used, notes = mended.recording, _mending_notes(mended, wanted)
    if stabilize:
        used = with_unsure_points(used)
    if worn:
        used, estimated = marker_sets.with_joints(used)
        notes += estimated
    columns = model.match(used.names) if worn else dict(zip(columns, range(len(columns))))
    placed, weights = np.full((len(used), len(model.names), 3), np.nan), np.zeros((len(used), len(model.names)))
    placed[:, list(columns)] = used.points[:, list(columns.values())]
    weights[:, list(columns)] = used.confidence[:, list(columns.values())]
    for name, pair in model.midpoints.items():
        if not weights[:, point := model.names.index(name)].any():
            ends = [model.names.index(end) for end in pair]
            placed[:, point], weights[:, point] = placed[:, ends].mean(1), weights[:, ends].min(1)
    return placed, weights, notes


def _mending_notes(mended: Mended, wanted: set[str]) -> list[str]:
    columns = [column for column, name in enumerate(mended.recording.names) if name in wanted]
    notes = mended.missing_warnings(wanted)
    if (share := mended.filled[:, columns].mean()) > 0.01:
        notes.append(f"{share:.0%} of the points were filled in, not measured.")
    if wrong := [repair for repair in mended.repairs if repair.fault.severity or repair.fault.kind == "swap"]:
        notes.append(
            f"The points had {count(len(wrong), 'fault')} besides gaps, repaired before the fit where possible."
        )
    return notes


def _notes_on_unseen(model: Model, seen: Array, unseen: Array) -> list[str]:
    """Return notes on the angles that missing points leave unknown (the mask `unseen`) or uncertain."""
    tree, notes = model.tree, []
    if joints := list(dict.fromkeys(dof.at for dof, never in zip(model.dofs, unseen) if never)):
        notes.append(f"No angles for {listing(joints)}, as nothing below was seen.")
    pivots = [pivot for pivot in np.unique(tree.owners[~unseen]) if not seen[pivot]]
    # A joint that lies on a point that is seen, as a collar does on the neck, is as good as seen.
    if guessed := [model.names[p] for p in pivots if not (norm(tree.rest[seen] - tree.rest[p]) < 1e-9).any()]:
        notes.append(
            f"No keypoints for {listing(guessed)}: the template stands in, so angles there and below may be far off."
        )
    return notes
