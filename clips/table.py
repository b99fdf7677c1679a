"""This layer's rows of the table of tools."""

from __future__ import annotations

from ..polish.tool import Option, Tool
from .looping import best_loop, close_loop, straighten
from .mirroring import mirror
from .root_motion import in_place, root_motion
from .timing import RATES, resample, trim

FPS = Option(
    "fps",
    float,
    default=30.0,
    description="The new number of frames a second",
    limits=RATES,
    flag="--resample",
    help="then resample to this many frames a second",
    metavar="FPS",
)

TOOLS = (
    Tool(
        "trim",
        "Trim",
        "Keep only the frames in the range",
        trim,
        done="Trimmed",
        unchanged="The range covers the whole take",
        stage=1,
        help="keep only these frames, both included",
        needs=("rows",),
        reads="clip",
        flag_takes_range=True,
    ),
    Tool(
        "close_loop",
        "Close Loop",
        "Blend the two ends of a range that nearly loops, so that its last frame is its first again, at the same speed",
        close_loop,
        done="Closed the loop",
        unchanged="The take loops already",
        stage=50,
        flag="--loop",
        help="then close the seam of a take that nearly loops",
        needs=("rows",),
        reads="clip",
    ),
    Tool(
        "best_loop",
        "Best Loop",
        "Trim the take to its best cycle, and close that into a loop",
        best_loop,
        done="Kept the best loop",
        unchanged="The take loops already",
        stage=74,
        help="then keep only the take's best cycle, closed into a loop",
        reads="clip",
    ),
    Tool(
        "straighten",
        "Straighten",
        "Take the turn and the sideways drift out of a loop, so that it goes straight the way that the rig faces",
        straighten,
        done="Straightened",
        unchanged="It goes straight already",
        stage=76,
        flag="--straight",
        help="then take the turn and the sideways drift out of a loop",
        reads="clip",
    ),
    Tool(
        "mirror",
        "Mirror",
        "Change left and right over. The twin of each bone is found from the skeleton's shape, not from its name",
        mirror,
        done="Mirrored",
        unchanged="The take is its own mirror image",
        stage=86,
        help="then change left and right over",
        reads="clip",
        swaps_sides=True,
    ),
    Tool(
        "resample",
        "Resample",
        "Key the take at another frame rate, without the motion that is too fast for it",
        lambda take, fps: resample(take, fps),
        done="Resampled",
        unchanged="The take has that rate already",
        stage=88,
        options=(FPS,),
        reads="clip",
    ),
    Tool(
        "root_motion",
        "Root Motion",
        "Move the travel and the heading to a level root bone on the floor, which is added if need be. No joint moves",
        root_motion,
        done="Moved the travel to the root",
        unchanged="The root carries the travel already",
        stage=90,
        help="then move the travel and the heading to a root bone, which is added if need be",
        reads="clip",
    ),
    Tool(
        "in_place",
        "In Place",
        "Remove the travel and the turning, and keep the sway of the hips",
        in_place,
        done="Removed the travel",
        unchanged="The take stays in place already",
        stage=92,
        help="then remove the travel and the turning, and keep the hips' sway",
        reads="clip",
    ),
)
