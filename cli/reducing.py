"""`--reduce`, which works on the keys of the output, whatever the input was."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..clips.reduction.reducer import TOLERANCES
from ..errors import BonesetterError
from ..formats.nodes.performance import performances
from ..formats.nodes.reducing import reduced
from ..formats.nodes.rewriting import File
from .numbers import number_between

_KEYED_ON_EVERY_FRAME = (".bvh", ".npz")


def add_reduce_flag(command: ArgumentParser) -> None:
    summary = "last, keep the fewest keys that hold every joint within this share of the body's size, such as 0.005"
    command.add_argument("--reduce", type=number_between(*TOLERANCES), metavar="SHARE", help=summary)


def check_reducible(target: Path | None, options: Namespace) -> None:
    if getattr(options, "reduce", None) and target is not None and target.suffix.lower() in _KEYED_ON_EVERY_FRAME:
        raise BonesetterError(f"A {target.suffix} holds every frame, so --reduce needs an .fbx, glTF or .blend output.")


def reduced_file(file: File, options: Namespace) -> File:
    """Return an FBX or glTF with fewer keys, if that is asked for: in the takes that are named, or else in all."""
    if not getattr(options, "reduce", None):
        return file
    file, armature, action = file.reread(), getattr(options, "armature", None), getattr(options, "action", None)
    named = {
        (each.character.name, each.clip.name)
        for each in performances(file)
        if (armature is None or each.is_of(armature)) and (action is None or each.is_in(action))
    }
    return reduced(file, options.reduce, named or None)


def reduce_loaded(options: Namespace) -> None:
    """Reduce the keys of the takes that Blender has loaded, if that is asked for."""
    if not getattr(options, "reduce", None):
        return
    import bpy

    from ..scene.clips.reducing import reduce_take
    from ..scene.files import loading

    # A conversion may have renamed them.
    armature = bpy.data.objects.get(getattr(options, "armature", None) or "")
    action = bpy.data.actions.get(getattr(options, "action", None) or "")
    for owner, each in loading.choose_takes(armature and armature.name, action and action.name, False):
        put_back = loading.choose_action(owner, each)
        reduce_take(owner, options.reduce, revertible=False)
        put_back()
