"""The retarget command: put each file's takes on one character."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from ..common.wording import count
from ..errors import BonesetterError
from ..formats.bone_map import read_map, write_map
from ..formats.files import check_suffix
from ..formats.reports.report import Entry, describe, merged, take_entry
from ..formats.smpl.easymocap import take_name
from ..formats.text import naming
from ..motion import Take
from ..polish import recipe
from ..repair.one_fault import Options
from ..repair.pipeline import clean
from ..retarget import find_map, retarget
from ..toolbox import TOOLS
from .characters import CHARACTERS, open_character
from .documents import open_document
from .open_take import OpenTake
from .paths import FORMATS, TAKES
from .smpl_files import reads_as_smpl
from .tools import ToolRun, add_tool_flags, is_skipped, step_phrases, tools_asked
from .up_axis import UpAxes, up_axes


def add_retarget_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--onto", required=True, type=Path, metavar="CHARACTER", help="a .bvh, .fbx, glTF, .vrm or .blend file")
    add("--onto-armature", metavar="NAME", help="which character, where that file has several")
    add("--map", type=Path, metavar="FILE", help="use this map of the bones, instead of finding one")
    add("--save-map", type=Path, metavar="FILE", help="write the map as JSON, to check or to edit")
    add("--repair", action="store_true", help="first repair the take's faults")
    add("--format", choices=FORMATS, help="in an output folder, if not the character's")
    add_tool_flags(command)


def retarget_file(source: Path, target: Path | None, options: Namespace) -> Entry:
    """Write the character with the source's takes added."""
    assert target is not None
    check_suffix(target, CHARACTERS)
    # Blender holds one file at a time, so the takes are read before the character is opened.
    with naming(source):
        takes, searches, steps, warnings = _read_takes(source, target, options)
    with naming(options.onto):
        character = open_character(options.onto, target, options)
    up, cautions = up_axes(character.document, target, options)
    warnings += cautions
    given, results = read_map(options.map) if options.map else None, {}
    with naming(source):
        for name, take in takes.items():
            bone_map = given or find_map(take, character.body, character.declared, character.skin)
            result = retarget(take, character.body, bone_map, character.skin)
            tools = _run_tools(result.take, options, cleaning=False)
            results[name] = _stood_along(tools.take, up)
            warnings += result.warnings + tools.warnings
    with naming(options.onto):
        warnings += character.save(results, target)
    if options.save_map is not None:
        write_map(options.save_map, bone_map)
    entry = merged(searches) if searches else take_entry(source, "retargeted")
    frames = count(sum(map(len, results.values())), "frame")
    put = f"put {frames}{f' in {len(results)} takes' if len(results) > 1 else ''} on {options.onto.name}"
    return entry | {
        "status": "review" if entry["status"] == "review" else "retargeted",
        "message": "; ".join(filter(None, [*step_phrases(steps), put, character.document.reduction.summary()])),
        "steps": steps,
        "warnings": list(dict.fromkeys(warnings)),
        "map": [match._asdict() for match in bone_map.matches],
    }


def _read_takes(
    source: Path, target: Path, options: Namespace
) -> tuple[dict[str, Take], list[Entry], list[Entry], list[str]]:
    """Return the takes by their new names, an entry for each that was repaired, --auto's steps, and any warnings."""
    if not reads_as_smpl(source, target.with_suffix(".bvh")):
        check_suffix(source, TAKES)
    document = open_document(source, None, options)
    takes: dict[str, Take] = {}
    searches, steps, warnings, armature = [], [], [], ""
    for opened in document.takes(None, None):
        if takes and ".bvh" in (target.suffix.lower(), options.onto.suffix.lower()):
            flag = "--action" if opened.armature == armature else "--armature"
            warnings.append(f"A BVH holds one take, so only {next(iter(takes))} was used: {flag} chooses another.")
            break
        armature = opened.armature
        name = (opened.action or opened.armature if opened.one_of_many else "") or take_name(source)
        name = f"{name} {opened.armature}" if name in takes else name
        takes[name] = opened.take
        if options.repair or (options.auto and not is_skipped(recipe.REPAIR, options)):
            takes[name], search = _repaired(source, opened, options)
            searches.append(search)
        if tools_asked(options):
            tools = _run_tools(takes[name].patched([]), options, cleaning=True)
            takes[name] = tools.take
            steps += tools.steps
            warnings += tools.warnings
    if not takes:
        raise BonesetterError("The file has no take.")
    return takes, searches, steps, document.warnings + warnings


def _run_tools(take: Take, options: Namespace, cleaning: bool) -> ToolRun:
    """Run the tools that clean a capture, which are those that --auto may run, or else all the others."""
    left_out = [
        tool for tool in TOOLS.values() if (tool.name in recipe.STEPS and tool.name != "plant_feet") != cleaning
    ]
    flags = [flag for tool in left_out for flag in (tool.switch, *(option.flag for option in tool.options))]
    flags += [] if cleaning else ["--auto", "--up"]
    tools = ToolRun(take, Namespace(**vars(options) | {flag[2:].replace("-", "_"): None for flag in flags}))
    for _ in tools.patches():  # each is applied to the take as it comes
        pass
    return tools


def _stood_along(take: Take, up: UpAxes) -> Take:
    """Return the take with the up axis that is wanted of the output, if one is."""
    if up.wanted is None:
        return take
    tools = ToolRun(replace(take, up=up.stated), Namespace(), up.wanted)
    for _ in tools.patches():
        pass
    return tools.take


def _repaired(source: Path, opened: OpenTake, options: Namespace) -> tuple[Take, Entry]:
    """Return the repaired take and its report entry. The source is not written, so its locked curves do not matter."""
    faults, repairs = clean(opened.take, None, Options(), options.sensitivity)
    names = {key: getattr(opened, key) if opened.one_of_many else "" for key in ("armature", "action")}
    patches = [repair.patch for _, repair in repairs if not repair.fault.suggested]
    return opened.take.patched(patches), describe(source, opened.take, faults, repairs, names)
