"""`--reduce`, which works on the keys of the output, whatever the input was."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..clips.reduction.reducer import TOLERANCES
from ..common.progress import finish
from ..errors import BonesetterError
from ..formats.nodes.performance import performances
from ..formats.nodes.reducing import key_count, reduced
from ..formats.nodes.rewriting import File
from .blender import silenced
from .numbers import number_between

_KEYED_ON_EVERY_FRAME = (".bvh", ".npz")


def add_reduce_flag(command: ArgumentParser) -> None:
    summary = "last, keep the fewest keys that hold every joint within this share of the body's size, such as 0.005"
    command.add_argument("--reduce", type=number_between(*TOLERANCES), metavar="SHARE", help=summary)


def check_reducible(target: Path | None, options: Namespace) -> None:
    if getattr(options, "reduce", None) and target is not None and target.suffix.lower() in _KEYED_ON_EVERY_FRAME:
        raise BonesetterError(f"A {target.suffix} holds every frame, so --reduce needs an .fbx, glTF or .blend output.")


def reduced_file(file: File, target: Path, options: Namespace) -> File:
    """Return an FBX or glTF with fewer keys, if that is asked for: in the takes that are named, or else in all."""
    if not getattr(options, "reduce", None):
        return file
    file, armature, action = file.reread(), getattr(options, "armature", None), getattr(options, "action", None)
    named = {
        (each.character.name, each.clip.name)
        for each in performances(file)
        if (armature is None or each.is_of(armature)) and (action is None or each.is_in(action))
    }
    before = key_count(file)
    file = reduced(file, options.reduce, named or None)
    _say_kept(target, before, key_count(file), options)
    return file


def reduce_loaded(target: Path, options: Namespace) -> None:
    """Reduce the keys of the takes that Blender has loaded, if that is asked for."""
    if not getattr(options, "reduce", None):
        return
    import bpy

    from ..scene.clips.reducing import reducing_steps
    from ..scene.files.choosing import choose_action, choose_takes

    # A conversion may have renamed them.
    armature = bpy.data.objects.get(getattr(options, "armature", None) or "")
    action = bpy.data.actions.get(getattr(options, "action", None) or "")
    before = after = 0
    for owner, each in choose_takes(armature and armature.name, action and action.name, False):
        with silenced():
            put_back = choose_action(owner, each)
            keys = finish(reducing_steps(owner, options.reduce, revertible=False))
            put_back()
        before, after = before + keys.before, after + keys.after
    _say_kept(target, before, after, options)


def _say_kept(target: Path, before: int, after: int, options: Namespace) -> None:
    if not getattr(options, "quiet", False):
        print(f"{target}: kept {after:,} of {before:,} keys", file=sys.stderr)
