"""This layer's rows of the table of tools."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..analysis.contacts import Contact, find_contacts
from ..analysis.jitter import trembling_bones
from ..analysis.take_analysis import TakeAnalysis
from ..errors import BonesetterError
from ..motion import Take
from ..motion.arrays import Array
from ..motion.take import Patch
from ..posing.loops import still_looping
from .ground import ground, restore_travel, stand_upright
from .in_sections import in_sections
from .keeping_out import keep_out
from .limits import enforce_limits
from .planting import plant_feet
from .sensors import apply_offset, correct_heading, correct_offsets
from .smoothing import smooth
from .stabilizing import STRENGTHS, stabilize
from .tool import NothingToWorkOn, Option, Tool


def _on_whole_take(function: Callable[..., list[Patch]]) -> Callable[..., list[Patch]]:
    """Return a tool that runs a function of a `TakeAnalysis` on all of a take, and keeps a loop closed."""
    return lambda take, **options: still_looping(take, function(TakeAnalysis(take), **options))


def _stabilize(take: Take, rows: slice, strength: float) -> Iterator[Patch]:
    def steadied(section: TakeAnalysis, rows: slice) -> list[Patch]:
        """Where only some bones tremble, such as the fingers, the others are left alone."""
        return stabilize(section, rows, strength, trembling_bones(section) or None)

    return in_sections(take, rows, steadied)


def _smooth(take: Take, rows: slice, bones: list[int], cutoff: float | None) -> Iterator[Patch]:
    return in_sections(take, rows, lambda section, rows: smooth(section, bones, rows, cutoff))


def _keep_out(take: Take, rows: slice, skin: dict[int, Array] | None) -> Iterator[Patch]:
    return in_sections(take, rows, partial(keep_out, skin=skin))


def _enforce_limits(take: Take, rows: slice, bones: list[int]) -> list[Patch]:
    if take.skeleton.limits is None or not take.skeleton.limits.on(bones):
        raise BonesetterError("These bones have no IK limits: set some, or press Learn Limits.")
    return still_looping(take, enforce_limits(TakeAnalysis(take), bones, rows))


def _plant_feet(take: Take, rows: slice, contacts: Sequence[Contact] | None) -> Iterator[Patch]:
    planted: list[Contact] = []

    def plant(section: TakeAnalysis, rows: slice) -> list[Patch]:
        own = find_contacts(section) if contacts is None else contacts
        if len(section) < len(take) or section.skeleton.controls:  # only a part of the take is in view
            first, last = section.take.frames[[0, -1]]
            own = [contact for contact in own if contact.first <= last and first <= contact.last]
        planted.extend(own)
        return plant_feet(section, own, rows)

    yield from in_sections(take, rows, plant)
    if not planted:
        raise NothingToWorkOn("No foot touches the ground in this take.")


STRENGTH = Option(
    "strength",
    float,
    default=1.0,
    description="How firmly to stabilize. At 1, the take's own jitter says how firmly",
    limits=STRENGTHS,
    flag="--strength",
    help="stabilize this many times as firmly as the take asks",
)
CUTOFF = Option(
    "cutoff",
    float,
    default=None,
    description="Motion faster than this many cycles a second is jitter. At 0, it is chosen from the take",
    limits=(0.01, 1e5),
    flag="--cutoff",
    help="smooth at this cutoff, not the take's own",
    metavar="HZ",
)

KEEP_CHILDREN = Option(
    "keep_children",
    bool,
    default=False,
    description="Leave the bones below it turned as they are in the world, as suits bones with sensors of their own",
)

TOOLS = (
    Tool(
        "stand_upright",
        "Stand Upright",
        "Turn a take that lies on its back, on its side or upside down, so that it stands",
        _on_whole_take(partial(stand_upright, insist=True)),
        done="Stood it upright",
        unchanged="It stands upright already",
        stage=5,
        help="then turn a take that lies or hangs so that it stands",
        reads="shown",
    ),
    Tool(
        "apply_offset",
        "Apply Pose as Offset",
        "Turn the bones that you have posed on this frame, without keying them, by the same amount on every frame",
        lambda take, **options: apply_offset(TakeAnalysis(take), **options),
        done="Applied the offset",
        stage=8,
        options=(KEEP_CHILDREN,),
        needs=("rows", "posed"),
        reads="bones",
    ),
    Tool(
        "correct_offsets",
        "Correct Offsets",
        "Turn back a bone that sits where no joint can all through the take, to match its twin on the other side",
        _on_whole_take(correct_offsets),
        done="Corrected the offsets",
        unchanged="No bone is turned further than a joint can be",
        stage=10,
        help="then turn back a bone that a badly seated sensor has turned all through",
    ),
    Tool(
        "correct_heading",
        "Correct Heading",
        "Turn back hips whose heading slowly drifts from the legs and the chest, as a hip sensor's can",
        _on_whole_take(correct_heading),
        done="Corrected the hips' heading",
        unchanged="The hips' heading does not drift",
        stage=12,
        help="then turn back hips whose heading drifts from the legs and the chest",
    ),
    Tool(
        "stabilize",
        "Stabilize",
        "Re-solve capture from video or a depth camera as a whole: no jitter, thrashing or brief swaps, and no lag",
        _stabilize,
        done="Stabilized",
        stage=20,
        help="then re-solve the whole take, as capture from video or depth needs",
        options=(STRENGTH,),
        needs=("rows",),
    ),
    Tool(
        "ground",
        "Ground",
        "Level the floor, remove a moving camera's bob, swing and drift, and stand the body on it. Jumps stay jumps",
        _on_whole_take(ground),
        done="Stood it on the ground",
        unchanged="It stands on a level floor already",
        stage=15,  # before Stabilize, which would plant the feet and so leave a camera's bob in the legs
        help="then level the floor, and remove a moving camera's bob, swing and drift",
        reads="shown",
    ),
    Tool(
        "restore_travel",
        "Restore Travel",
        "Give hips that are fixed in space their path back, from the feet and from gravity in flight",
        _on_whole_take(restore_travel),
        done="Restored the travel",
        unchanged="The hips travel already",
        stage=40,
        help="then give hips that are fixed in space their path back",
        reads="shown",
    ),
    Tool(
        "smooth",
        "Smooth",
        "Remove jitter from rotations and positions, with no lag. Impacts stay sharp and planted feet stay planted",
        _smooth,
        done="Smoothed",
        stage=60,
        help="then remove jitter",
        options=(CUTOFF,),
        needs=("bones", "rows"),
    ),
    Tool(
        "enforce_limits",
        "Enforce Limits",
        "Bring the bones back within their IK limits wherever they go beyond them",
        _enforce_limits,
        done="Enforced the limits",
        stage=65,
        needs=("bones", "rows"),
        reads="bones",
    ),
    Tool(
        "keep_out",
        "Keep Out of Body",
        "Move hands and limbs out of the trunk and out of each other. A hand that rests on the body stays there",
        _keep_out,
        done="Kept the limbs out of the body",
        stage=70,
        help="then move hands and limbs out of the body",
        needs=("rows", "skin"),
        reads="shown",
    ),
    Tool(
        "plant_feet",
        "Plant Feet",
        "Stop the feet from sliding during the listed contacts, or during those that are found if none are listed",
        _plant_feet,
        done="Planted the feet",
        stage=80,  # after every tool that would loosen planted feet
        help="then stop the feet from sliding",
        needs=("rows", "contacts"),
        reads="shown",
    ),
)
