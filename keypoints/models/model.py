"""A body model: a template of named points, the hinges between them, and what trackers call the points."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ...errors import BonesetterError
from ...motion.arrays import Array, norm, unit
from ...motion.input_limits import HUGE, MAX_DEPTH, check_size
from ...solvers.hinges.tree import HingeTree
from ..recording import plain

ROOT = "Body"


@dataclass(frozen=True)
class Dof:
    """A degree of freedom: one hinge at one point. Angles are in radians."""

    name: str
    at: str  # the point that it turns about
    axis: Sequence[float]  # in the template's axes, with all earlier angles at zero
    bounds: Sequence[float] = (-np.pi, np.pi)
    seed: float = 0.0  # a usual value
    fitted_to: str = ""  # the point that the sequential method fits it to; by default, the first that it moves


@dataclass(frozen=True, eq=False)
class Model:
    """Build one with `Model.of`. Point 0 is the body itself."""

    names: tuple[str, ...]
    tree: HingeTree
    dofs: tuple[Dof, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)  # a tracker's name: the template's
    midpoints: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # for points that a tracker may lack
    rate: float | None = None
    travels: bool = False  # whether the body always moves freely; otherwise the recording decides
    resizes: bool = False  # whether the template takes the subject's lengths, instead of the other way round
    markers: bool = False  # whether its joints can be worked out from a person's skin markers

    @classmethod
    def of(
        cls, template: Mapping[str, Sequence[float]], parents: Mapping[str, str], dofs: Sequence[Dof], **options: object
    ) -> Model:
        """Return a checked model. A point with no entry in `parents` is fixed to the body."""
        check_size(1, max(len(template), len(dofs) // 3))
        spellings = {plain(name): name for name in template}

        def known(name: str) -> str:
            if name not in template and plain(name) not in spellings:
                raise BonesetterError(f"The model's template has no point named {name!r}.")
            return name if name in template else spellings[plain(name)]

        parents = {known(child): known(parent) for child, parent in parents.items()}
        dofs = [replace(dof, at=known(dof.at), fitted_to=dof.fitted_to and known(dof.fitted_to)) for dof in dofs]
        root = ROOT if ROOT not in template else f"{ROOT} root"
        names, level = [root], [name for name in template if name not in parents]
        for _ in range(MAX_DEPTH):
            names += level
            level = [name for name in template if parents.get(name) in level]
        if len(names) <= len(template):
            raise BonesetterError(f"The model's points form a loop, or a chain of over {MAX_DEPTH}.")
        if len({dof.name for dof in dofs}) < len(dofs) or not dofs:
            raise BonesetterError("The model needs degrees of freedom, each with a name of its own.")
        ordered = sorted(dofs, key=lambda dof: names.index(dof.at))
        try:
            rest = np.array([template[name] for name in names[1:]], float).reshape(len(template), 3)
            axes = np.array([dof.axis for dof in ordered], float).reshape(len(ordered), 3)
            bounds = np.array([[*dof.bounds, dof.seed] for dof in ordered], float).reshape(len(ordered), 3)
        except (TypeError, ValueError, OverflowError) as error:
            raise BonesetterError("Each point and axis needs three numbers, and each pair of bounds two.") from error
        if not all((np.abs(part) < HUGE).all() for part in (rest, axes, bounds)):
            raise BonesetterError("The model holds numbers that are not finite.")
        for dof, length, (low, high, _) in zip(ordered, norm(axes), bounds):
            if length < 1e-9 or low > high:
                raise BonesetterError(f"{dof.name!r} needs an axis that is not zero, and its lower bound first.")
        above = np.array([-1, *(names.index(parents.get(name, root)) for name in names[1:])])
        rest = np.vstack([rest[above[1:] == 0].mean(0), rest])
        owners = np.array([names.index(dof.at) for dof in ordered])
        return cls(tuple(names), HingeTree(above, rest, owners, unit(axes), *bounds.T[:2]), tuple(ordered), **options)  # type: ignore[arg-type]

    @cached_property
    def fixed(self) -> Array:
        """A mask (points,) of the points that no hinge moves."""
        pivots = norm(self.tree.rest[:, None] - self.tree.rest[self.tree.owners]) < 1e-9
        return ~(self.tree.moves & ~pivots).any(1)

    @cached_property
    def seeds(self) -> Array:
        """Each dof's usual angle, within its bounds."""
        return np.clip([float(dof.seed) for dof in self.dofs], self.tree.lower, self.tree.upper)

    def match(self, names: Sequence[str]) -> dict[int, int]:
        """Return the column among `names` of each model point that is there, by the point's index."""
        found: dict[int, int] = {}
        for column, name in enumerate(names):
            if (point := self.point_named(name) or self.point_named(name.rpartition(":")[2])) is not None:
                found.setdefault(point, column)
        return found

    def point_named(self, name: str) -> int | None:
        """Return the index of the point that a tracker's name stands for, or None."""
        points, aliases = self._spellings
        key = aliases.get(key := plain(name), key)
        return points.get(key, points.get(key + "1"))

    @cached_property
    def _spellings(self) -> tuple[dict[str, int], dict[str, str]]:
        points = {plain(name): index for index, name in enumerate(self.names) if index}
        return points, {plain(raw): plain(name) for raw, name in self.aliases.items()}


def parents_from_chains(*chains: Sequence[str]) -> dict[str, str]:
    """Return each point's parent, from chains that are listed from the body outwards."""
    return {child: parent for chain in chains for parent, child in pairwise(chain)}
