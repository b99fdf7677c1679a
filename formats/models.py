"""Body models: a built-in name, a JSON file, or an SDF file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..errors import BonesetterError
from ..keypoints.models.bodies import BUILT_IN
from ..keypoints.models.model import Dof, Model, parents_from_chains
from .files import MEGABYTE, read_text
from .sdf import parse_sdf
from .text import naming, parse_json

VERSION = 1
_MAX_BYTES = 16 * MEGABYTE


def read_model(name: str | Path) -> Model:
    """Return the built-in model of this name, or the one in a .json or .sdf file."""
    path = Path(name)
    if str(name).lower() in BUILT_IN:
        return BUILT_IN[str(name).lower()]()
    if path.suffix.lower() not in (".json", ".sdf"):
        raise BonesetterError(
            f"The model must be a .json or .sdf file or one of {', '.join(BUILT_IN)}, not {str(name)!r}."
        )
    with naming(path):
        return (parse_model if path.suffix.lower() == ".json" else parse_sdf)(read_text(path, _MAX_BYTES))


def parse_model(text: str) -> Model:
    data = parse_json(text)
    if _field(data, "version", int, VERSION) != VERSION:
        raise BonesetterError(f"This release reads version {VERSION} of the model format, and this is another.")
    chains, dofs = [], []
    for chain in _field(data, "chains", dict).values():
        chains.append(points := _names(_field(chain, "keypoints", list)))
        for dof in _field(chain, "dofs", list):
            stage = _field(dof, "stage", int, 0)
            if not 0 <= stage < max(len(points), 1):
                raise BonesetterError(f"The stage {stage} names no keypoint of its chain.")
            parts = [
                _field(dof, key, kind) for key, kind in (("name", str), ("at", str), ("axis", list), ("bounds", list))
            ]
            dofs.append(
                Dof(
                    parts[0],
                    parts[1],
                    parts[2],
                    parts[3],
                    _field(dof, "seed", int | float, 0.0),
                    points[stage] if stage else "",
                )
            )
    aliases, rate = _field(data, "raw_to_template", dict, {}), _field(data, "fps", int | float, 0)
    _names(list(aliases.values()))
    flags = {key: _field(data, key, bool, False) for key in ("travels", "resizes")}
    return Model.of(
        _field(data, "template", dict),
        parents_from_chains(*chains),
        dofs,
        aliases=aliases,
        rate=rate if 0 < rate < 1e6 else None,
        **flags,
    )


def _field(entry: Any, key: str, kind: Any, default: Any = None) -> Any:
    """Return a key of a JSON object, after checking that its value is of this type."""
    value = entry.get(key, default) if isinstance(entry, dict) else None
    if not isinstance(value, kind):
        raise BonesetterError(f'The model lacks "{key}", or has the wrong kind of value there.')
    return value


def _names(values: list[Any]) -> list[str]:
    if not all(isinstance(value, str) for value in values):
        raise BonesetterError("The names of keypoints must be text.")
    return values
