"""Clean Up Take on an armature. Each tool that it runs is a marked step of the journal, which lists what it did."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import Any

from ...common.progress import as_part, finish
from ...common.wording import count
from ...errors import BonesetterError, check_choice
from ...motion import Take
from ...polish import recipe
from ...toolbox import TOOLS
from .. import review
from ..faults.reverting import check_revertible, revert_steps
from ..fcurves.animation import Animation
from ..rigs.reading import open_rig
from ..stored import journal
from ..stored.bookkeeping import keeping_fingerprints
from ..stored.records import MENDED
from .notes import list_notes, take_in_scene
from .running import key_patches

_MARK = "clean up: "  # then the tool's name, in place of a row's `uid`
_CHANNELS = 7  # of a bone, at the most


@dataclass
class CleanedUp:
    done: dict[str, str] = field(default_factory=dict)  # the steps that changed keys, in order, each with its reason
    failed: dict[str, str] = field(default_factory=dict)  # the steps that were needed but refused, each with the cause


def clean_up(armature: Any, *, skip: Iterable[str] = (), sensitivity: float = 1.0) -> CleanedUp:
    """Find and repair the faults, and then run each tool that the take plainly needs, but for those in `skip`."""
    return finish(cleaning_up(armature, skip, sensitivity))


def cleaning_up(
    armature: Any,
    skip: Iterable[str],
    sensitivity: float,
    solver: str = "AUTO",
    child: str = "AUTO",
    examples: bool = False,
) -> Generator[float, None, CleanedUp]:
    """Do what `clean_up` does, yielding its progress. No key changes until the last step."""
    skip, result = {skip} if isinstance(skip, str) else set(skip), CleanedUp()
    for name in skip:
        check_choice("skip", name, recipe.NAMES)
    yield from as_part(review.searching(armature, sensitivity, keep_edited=True), 0, 0.2)
    if recipe.REPAIR not in skip and any(row.status == "OPEN" for row in review.rows(armature).values()):
        outcome = yield from as_part(review.repairing(armature, None, solver, child, sensitivity, examples), 0.2, 0.9)
        if any(repair.patch.turned or repair.patch.moved for repair in outcome.repairs):
            result.done[recipe.REPAIR] = "The search found faults."
        if outcome.skipped:
            rows = count(len(outcome.skipped), "row")
            result.failed[recipe.REPAIR] = (
                f"The keys of {rows} have changed since the search: press Find Faults, or the row's Repair."
            )
    if any(row.kind == "shaky" and row.status == "IGNORED" for row in review.rows(armature).values()):
        skip.add("stabilize")
    _run_steps(armature, [name for name in recipe.STEPS if name not in skip], result)
    return result


def clean_up_steps(armature: Any) -> list[str]:
    """Return the names of the tools that Clean Up Take has run on the present action, in order."""
    marks = (step.row for step in journal.steps(Animation(armature)))
    return list(dict.fromkeys(mark.removeprefix(_MARK) for mark in marks if mark.startswith(_MARK)))


def revert_clean_up_step(armature: Any, name: str) -> CleanedUp:
    """Take back one step of Clean Up Take. The steps after it are taken back too, and run again if still needed."""
    done = clean_up_steps(armature)
    mended = [index for index, row in review.rows(armature).items() if row.status in MENDED]
    if name not in done and not (name == recipe.REPAIR and mended):
        raise BonesetterError(f"Clean Up Take has no step {name!r} to revert in this action.")
    undone = done[done.index(name) :] if name in done else done
    if name == recipe.REPAIR:  # a refusal has to come before any step is taken back
        check_revertible(armature, mended, {_MARK + each for each in undone})
    if undone:
        revert_steps(armature, {_MARK + each for each in undone})
    if name == recipe.REPAIR:
        review.revert(armature, mended)
    result = CleanedUp()
    _run_steps(armature, [each for each in undone if each != name], result)
    return result


def _run_steps(armature: Any, names: list[str], result: CleanedUp) -> None:
    """Run those of the named steps that are needed. One that is refused changes nothing, and the others go on."""
    rig = open_rig(armature, shown=True)
    # The journal keeps a marked step whatever its size, so a huge take's steps go unmarked.
    marked = len(rig.take) * len(rig.take.skeleton) * _CHANNELS < journal.MOST_KEYS
    for name in names:
        take = take_in_scene(rig)
        if not (reason := recipe.STEPS[name].reason(take)):
            continue
        try:
            patches = TOOLS[name](take)
            assert not isinstance(patches, Take)  # no step changes the length, the rate or the skeleton
            with keeping_fingerprints(armature, [(rig.frames[0], rig.frames[-1])]):
                changed = key_patches(rig, patches, _MARK + name if marked else "")
        except BonesetterError as error:
            result.failed[name] = str(error)
        else:
            result.done |= {name: reason} if changed else {}
        rig = open_rig(armature, shown=True)
    list_notes(rig)
