"""The `join` command."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..clips.conforming import conformed
from ..clips.heading import gapless_analysis
from ..clips.joining import GAPS, check_joinable
from ..clips.joining import join as join_takes
from ..errors import BonesetterError
from ..formats.files import check_links, check_suffix
from ..formats.text import naming
from ..motion import Take
from .choosing import is_single
from .documents import open_document
from .numbers import number_between
from .open_take import OpenTake
from .paths import TAKES, guard
from .reducing import add_reduce_flag, check_reducible
from .up_axis import up_axes


def add_join_options(command: ArgumentParser) -> None:
    add = command.add_argument
    add("first", type=Path, metavar="A", help="the take that stays as it is, with its skeleton, mesh and rate")
    add("others", nargs="+", type=Path, metavar="B", help="the takes that follow it")
    add("-o", "--output", required=True, type=Path, metavar="OUT", help="a file, whose ending sets the format")
    add("--gap", type=number_between(*GAPS), metavar="SECONDS", help="new motion between takes that are kept whole")
    add("--armature", metavar="NAME", help="which of A's characters")
    add("--action", nargs="+", metavar="NAME", help="the action of each input in turn, or of A alone")
    add("--unit", choices=["m", "cm", "mm", "in"], help="of A, if it is a BVH, in place of a guess")
    add_reduce_flag(command)
    add("--quiet", action="store_true", help="do not say where the takes were joined")
    add("--overwrite-input", action="store_true", help="allow the output to replace an input")


def join(options: Namespace) -> int:
    inputs, target = [options.first, *options.others], options.output
    actions = options.action or []
    if len(actions) > len(inputs):
        raise BonesetterError(f"--action names {len(actions)} actions, for {len(inputs)} takes.")
    actions += [None] * (len(inputs) - len(actions))
    check_suffix(target, TAKES)
    check_links(target)
    check_reducible(target, options)
    options.spared = guard([("the joined take", target)], inputs, options.overwrite_input)
    # Blender holds one file at a time, so the others are read first.
    following = [_open(path, None, options, action)[2] for path, action in zip(inputs[1:], actions[1:])]
    document, opened, take = _open(options.first, target, options, actions[0])
    summaries = []
    for path, other in zip(options.others, following):
        with naming(path):
            other, warnings = conformed(other, take)
            joined = join_takes(take, other, options.gap)
        take = joined.take
        _warn(path, [*warnings, *([joined.summary()] if joined.review else [])])
        summaries.append(f"{path}: {joined.summary()}")
    with naming(options.first):
        document.warnings.clear()
        opened.apply([])
        opened.replace(take)
        document.save(target)
    _warn(options.first, document.warnings)
    if kept := document.reduction.summary():
        summaries.append(f"{target}: {kept}")
    if not options.quiet:
        print("\n".join(summaries), file=sys.stderr)
    return 0


def _open(path: Path, target: Path | None, options: Namespace, action: str | None) -> tuple[Any, OpenTake, Take]:
    """Return a file's document and its first take, both opened and with the up that the file states.

    `target` is None for the takes that follow.
    """
    own = Namespace(**vars(options) | {"rate": None, "action": action})
    if target is None:
        own.armature = own.unit = None
    with naming(path):
        document = open_document(path, target, own)
        opened = next(document.takes(None, target))
        check_joinable(opened.take)
        gapless_analysis(opened.take)
    is_named = action is not None or (own.armature is not None and not opened.action)
    if opened.one_of_many and not is_named and not is_single(None, target):  # for a BVH, the document has said it
        name = opened.action or opened.armature
        document.warnings.append(f"It has several takes, of which {name} is joined: --action chooses.")
    _warn(path, document.warnings)
    return document, opened, replace(opened.take, up=up_axes(document, None, own)[0].stated)


def _warn(path: Path, warnings: list[str]) -> None:
    for warning in dict.fromkeys(warnings):
        print(f"bonesetter: warning: {path}: {warning}", file=sys.stderr)
