"""The commands and their flags."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import NoReturn

from ..errors import BonesetterError
from ..formats.smpl.tracks import AXES
from .joining import add_join_options
from .numbers import number_between
from .paths import FORMATS
from .reducing import add_reduce_flag
from .retargeting import add_retarget_flags
from .tools import add_tool_flags


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BonesetterError(f"{message} (see --help).")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="bonesetter", description="Find and repair faults in motion capture.", allow_abbrev=False)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    find = command("find", "List the faults. Exits with 1 if there are any, and 2 if a file cannot be read.")
    _take_options(find)
    find.add_argument("--json", action="store_true", help="print JSON that --faults accepts, instead of a table")
    find.add_argument("-o", "--output", type=Path, metavar="FILE", help="write that JSON to a file")
    _overwrite_option(find)

    repair = command("repair", "Repair the faults of takes or point files. Exits with 2 if any file fails.")
    _take_options(repair)
    _output_options(repair)
    repair.add_argument("--format", choices=FORMATS, help="of the takes in an output folder")
    repair.add_argument("--faults", type=Path, metavar="FILE", help="JSON list of the bones and frames to repair")
    repair.add_argument("--solver", choices=["auto", "two-bone", "iterative"], default="auto", help="the IK solver")
    repair.add_argument(
        "--child", choices=["auto", "keep", "follow"], default="auto", help="keep a bad bone's child in place, or not"
    )
    repair.add_argument(
        "--learn-from", type=Path, nargs="+", action="extend", metavar="PATH", help="other takes of the rig, or folders"
    )
    repair.add_argument("--bake", action="store_true", help="first bake constraints, drivers and NLA strips to keys")
    add_tool_flags(repair)
    add_reduce_flag(repair)

    add_join_options(command("join", "Play takes one after another, with new motion between them."))

    retarget = command("retarget", "Put takes on another character. Exits with 2 if any file fails.")
    _take_options(retarget)
    _output_options(retarget)
    add_retarget_flags(retarget)
    add_reduce_flag(retarget)

    fit = command("fit", "Fit a body model to tracked keypoints, and write joint angles or an animated skeleton.")
    _fit_options(fit)
    _output_options(fit)
    _batch_options(fit)
    return top


def _fit_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("inputs", nargs="+", type=Path, metavar="POINTS", help=".csv, .tsv, .trc, .npy, .npz or .c3d files, or folders")
    add("--model", required=True, help="fly, mouse, human, or a .json or .sdf file")
    add("--method", choices=["whole", "sequential"], default="whole", help="all of a chain at once, or joint by joint")
    add("--stabilize", action="store_true", help="solve the motion over time, for a noisy tracker")
    add("--subject", metavar="NAME", help="which body to fit, where a file has several")
    add("--no-align", action="store_true", help="the points are already in the template's space")
    add(
        "--fps",
        type=number_between(0.01, 1e5),
        metavar="N",
        help="the output's rate, and the input's if that is unknown",
    )
    add("--format", choices=["csv", "npz", "bvh", "blend"], default="csv", help="of the files in an output folder")
    add("--plot", nargs="?", const="png", metavar="FILE", help="draw the fit: .png, .svg, .pdf, or an animated .gif")


def _take_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("inputs", nargs="+", type=Path, metavar="IN", help=".bvh, .blend, .fbx, glTF, SMPL or point files, or folders")
    add("--sensitivity", type=number_between(0.25, 4), default=1.0, metavar="N", help="0.25 to 4; higher finds more")
    add("--armature", metavar="NAME", help="only this armature")
    add("--action", metavar="NAME", help="only this action")
    add("--body-model", type=Path, metavar="FILE", help="your own SMPL model, for the exact joints of SMPL poses")
    add(
        "--input-up",
        choices=AXES,
        type=_signed_axis,
        metavar="AXIS",
        help="an SMPL file's up, such as z or --input-up=-y",
    )
    _batch_options(command)


def _signed_axis(text: str) -> str:
    return text.upper() if text.startswith(("+", "-")) else f"+{text.upper()}"


def _batch_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "--rate",
        type=number_between(0.01, 1e5),
        metavar="FPS",
        help="the capture rate, if the file lacks it or has it wrong",
    )
    add("--unit", choices=["m", "cm", "mm", "in"], help="of a BVH, SMPL or point file, in place of a guess")
    add("--report", type=Path, metavar="FILE", help="write a .json or .html report")
    add("--jobs", type=number_between(1, 256, int), default=1, metavar="N", help="files to work on at once")
    add("--quiet", action="store_true", help="show no progress")


def _output_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", required=True, metavar="OUT", help="a file, whose ending sets the format, or a folder")
    add("--skip-existing", action="store_true", help="leave out files whose output exists, to resume a batch")
    _overwrite_option(command)


def _overwrite_option(command: argparse.ArgumentParser) -> None:
    command.add_argument("--overwrite-input", action="store_true", help="allow an output to replace an input")
