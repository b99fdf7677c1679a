"""What to call a fault, and why, in words."""

from __future__ import annotations

import numpy as np

from ..analysis.acceleration import jolts
from ..analysis.crossings import crossed_pair
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan, plan_repair
from ..analysis.unsteadiness import is_unsteady
from ..common.wording import share_of_body
from ..motion import quaternions as quat
from ..motion.arrays import norm
from .edges import jump_at
from .fault import Fault
from .spans import Span

_WHOLE_BODY_SHARE = 0.7
_CUT_SHARE = 0.25  # of the body: a cut between like poses shows in no more
_LONGEST_SPIKE_SECONDS = 0.1
_SHAKE_SECONDS = 1 / 30
_BACKWARDS = 0.4  # radians: further than any knee or elbow overextends


def to_fault(analysis: TakeAnalysis, span: Span) -> Fault:
    """Return a span as a fault, with its frames, its bones' names, its kind and its reason."""
    bones = sorted(span.bones)
    size = _size(analysis, span, bones)
    if not span.lone_step and crossed_pair(analysis, bones, span.rows) is not None:
        kind, reason = "swap", "Each limb jumps onto the other's path, and back."
    else:
        kind, reason = _kind_if_unmeasured(analysis, span, bones) or _kind_of_offset(analysis, span, bones, size)
    if kind in ("lost", "freeze") and is_whole_body(analysis, span.bones):
        kind = "dropout"
    lever = max(analysis.anatomy.reach[bones].max() / analysis.size, 0.1) if kind != "flip" else 0.2
    first, last = (_rounded_frame(frame) for frame in analysis.take.frames[[span.start, span.stop - 1]])
    names = analysis.skeleton.display_names(bones, (first + last) / 2)
    shakes = kind == "shaky" or (len(span) == len(analysis) and is_whole_body(analysis, span.bones))
    severity = round(max(_shake(analysis, span, bones) if shakes else size * float(lever), 0.001), 3)
    confidence = round(float(1 / (1 + np.exp(-span.log_odds))), 4)
    return Fault(names, first, last, kind, severity, reason, confidence=confidence)


def is_whole_body(analysis: TakeAnalysis, bones: set[int], share: float = _WHOLE_BODY_SHARE) -> bool:
    """Return whether the bones are over a share of the animated ones, leaving fingers and toes out of the count."""
    major = (analysis.anatomy.turns | analysis.anatomy.moves) & ~analysis.extremities
    return bool(major[list(bones)].sum() > max(share * major.sum(), 3))


def _rounded_frame(frame: float) -> float:
    return round(frame) if abs(frame - round(frame)) < 1e-3 else round(float(frame), 4)


def _size(analysis: TakeAnalysis, span: Span, bones: list[int]) -> float:
    """Return the jump at a span's edges or, if it eases in, how far it strays, in radians or body sizes."""
    if (analysis.no_rotation[span.rows, bones] | analysis.no_position[span.rows, bones]).any():
        return np.pi
    rows = [(span.start + span.stop) // 2] if span.lone_step else [span.start, span.stop]
    inside, edges = (
        analysis.local.at(at, bones)
        for at in (span.rows, [[max(span.start - 1, 0)], [min(span.stop, len(analysis) - 1)]])
    )
    away = (
        quat.angle(inside.rotations[:, None], edges.rotations)
        + norm(inside.positions[:, None] - edges.positions) / analysis.size
    )
    jump, furthest = max(jump_at(analysis, bones, row) for row in rows), float(away.min(1).max())
    return jump if jump > 0.15 * furthest else furthest


def _shake(analysis: TakeAnalysis, span: Span, bones: list[int]) -> float:
    """Return how far the worst joint lies from the middle of its path nearby, in body sizes, over the span."""
    heads = analysis.world.positions[span.rows][:, analysis.skeleton.lineage[bones].any(0)]
    return float(jolts(heads, max(round(_SHAKE_SECONDS * analysis.rate), 1)).max(1).mean() / 2 / analysis.size)


def _kind_if_unmeasured(analysis: TakeAnalysis, span: Span, bones: list[int]) -> tuple[str, str] | None:
    """Return the kind and the reason if the span's values are absent, held or filled in, or else None."""
    rows, turning, unkeyed = span.rows, analysis.turning, analysis.take.unkeyed
    if (analysis.no_rotation[rows, bones] | analysis.no_position[rows, bones]).any():
        return "lost", "The values are not numbers, or are infinite or huge."
    if unkeyed is not None and unkeyed[rows, bones].all():
        if analysis.skeleton.controls:
            return "freeze", "The control stops moving, then jumps to catch up."
        return "lost", "Keys are missing from curves that are keyed on every other sample."
    at_rest = quat.angle(analysis.local.rotations[rows, bones], analysis.skeleton.rest.rotations[bones]) < 0.02
    later = slice(span.start + 1, span.stop)
    held = len(span) > 1 and (turning.held[later, bones] | ~analysis.anatomy.turns[bones]).mean() > 0.7
    held = held and (analysis.moving.held[later, bones] | ~analysis.anatomy.moves[bones]).mean() > 0.7
    held = held and bool((analysis.anatomy.turns | analysis.anatomy.moves)[bones].any())
    if (
        span.start == 0
        and len(bones) > 0.4 * analysis.anatomy.turns.sum()
        and (at_rest[0].mean() > 0.5 or len(span) < 3)
    ):
        return "rest", "The take opens on a rest pose, then jumps into the motion."
    if at_rest.mean() > 0.7 and (held or len(span) == 1) and analysis.anatomy.turns[bones].any():
        return "lost", "The values drop to zero."
    if held and jump_at(analysis, bones, span.start) <= 0.7 * jump_at(analysis, bones, span.stop) + 0.05:
        return "freeze", "The values stop changing, then jump to catch up."
    if len(span) > 2 and turning.drawn[rows, bones].mean() > 0.6:
        return "line", "The motion runs in a dead straight line, as when software fills a gap."
    return None


def _kind_of_offset(analysis: TakeAnalysis, span: Span, bones: list[int], size: float) -> tuple[str, str]:
    """Return the kind and the reason for a span that moves, but is off by `size` radians or body sizes."""
    if is_unsteady(analysis, bones, span.rows):
        return "shaky", "The bones make turns that no body could, with no steady frames to go by."
    if span.lone_step and is_whole_body(analysis, span.bones, _CUT_SHARE):
        return "cut", "The whole pose changes at once, as where two takes are joined. It may be meant."
    if span.lone_step:
        return "step", f"The pose jumps by {np.degrees(size):.0f}° and does not jump back."
    plan = plan_repair(analysis, bones, span.rows, "AUTO")
    for hinge in (hinge for hinge in analysis.hinges if hinge.limb.lower in bones and not plan.fixed_position):
        bend = hinge.bend(*(analysis.world.at(span.rows, bone) for bone in hinge.limb.joints))
        if (
            bend.min() < -_BACKWARDS
            and jump_at(analysis, bones, span.start) < -bend.min() / 2
            and not plan.fixed_orientation
        ):
            return "reversed", f"The joint bends {np.degrees(-bend.min()):.0f}° backwards."
    return _kind_by_what_stays(analysis, span, plan, bones[0], size)


def _kind_by_what_stays(analysis: TakeAnalysis, span: Span, plan: Plan, top: int, size: float) -> tuple[str, str]:
    """Return the kind and the reason, from which bones below `top` keep their place or their orientation."""
    skeleton, degrees = analysis.skeleton, f"{np.degrees(size):.0f}°"
    kept = "".join(
        skeleton.display_names((plan.fixed_position or plan.fixed_orientation)[:1], analysis.take.frames[span.start])
    )
    if (
        top in plan.unknown_position
        and skeleton.lineage[top, analysis.anatomy.hubs[top]]
        and not plan.fixed_position
        and not plan.unknown_rotation
    ):
        return "teleport", f"The body jumps by {share_of_body(size)} and comes back."
    if top in plan.unknown_position and not skeleton.lineage[top, analysis.anatomy.hubs[top]]:
        return "jump", "The bone leaves its place on its parent."
    if plan.fixed_position:
        joint = plan.fixed_position[0]
        between = skeleton.lineage[top] & skeleton.lineage[:, joint] & analysis.anatomy.turns
        between &= norm(analysis.anatomy.usual.positions) > 0
        between[[top, joint]] = False
        if between.any():
            return "pop", f"The joint swings out by {degrees} while {kept} stays in place."
        return "flip", f"The bone twists by {degrees} while {kept} stays in place."
    if plan.fixed_orientation:
        return (
            "stray",
            f"The bone turns away by {degrees} while {kept} keeps its orientation.",
        )
    if len(span) <= max(_LONGEST_SPIKE_SECONDS * analysis.rate, 2):
        return "spike", f"The joint jerks by {degrees} and comes straight back."
    return "stray", f"The bone turns away by {degrees}, and takes all below it along."
