"""The bodies in a recording. A subject's name stands before its points', as in `Ann:RKnee` or `body_left_hip`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..common.wording import listing
from ..errors import BonesetterError
from .models import marker_sets
from .models.model import Model
from .recording import Recording, plain

_STARTS = re.compile(r"^|[\W_]+")  # of words


def subjects_of(names: Sequence[str], model: Model) -> list[str]:
    """Return the names of the bodies that the model fits. A lone body's name may be empty."""
    return [_subject_name(prefix) for prefix in _prefixes(names, model)]


def of_subject(recording: Recording, model: Model, subject: str | None) -> Recording:
    """Return one body's points, with its name taken off theirs."""
    prefixes = every = _prefixes(recording.names, model)
    titles = [_subject_name(prefix) or '""' for prefix in every]
    if subject is not None:
        prefixes = [prefix for prefix in prefixes if plain(prefix) == plain(subject)]
        if not prefixes:
            others = f", only {listing(titles)}" if titles not in ([], ['""']) else ""
            raise BonesetterError(f"There is no subject named {subject!r}{others}.")
    elif len(prefixes) > 1:
        raise BonesetterError(f"There are several subjects, {listing(titles)}: choose one with --subject.")
    if every in ([], [""]):
        return recording
    prefix = prefixes[0]
    longer = tuple(other for other in every if len(other) > len(prefix))
    own = {
        name.removeprefix(prefix): column
        for column, name in enumerate(recording.names)
        if name.startswith(prefix) and not name.startswith(longer)
    }
    return replace(recording.only(list(own.values())), names=tuple(own))


def _prefixes(names: Sequence[str], model: Model) -> list[str]:
    """Return the name prefixes that stand for bodies.

    Under each, the model knows at least half as many points as under any other.
    """
    known: dict[str, set[int | str]] = defaultdict(set)
    for name in names:
        for cut in (match.end() for match in _STARTS.finditer(name)):
            if (point := model.point_named(rest := name[cut:])) or (model.markers and marker_sets.columns([rest])):
                known[name[:cut]].add(point or plain(rest))
                break
    most = max(map(len, known.values()), default=0)
    large = {prefix: points for prefix, points in known.items() if 2 * len(points) >= most}
    # Where a map names some points in full, their prefix is no second body: no point would be there twice.
    apart = sum(map(len, large.values())) == len(set().union(*large.values()))
    return [""] if "" in large and apart else list(large)


def _subject_name(prefix: str) -> str:
    return re.sub(r"[\W_]+$", "", prefix)
