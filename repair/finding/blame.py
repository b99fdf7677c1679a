"""From finds on single tracks to faults: merge those that belong together, and work out the bone and the kind."""

from __future__ import annotations

import numpy as np

from ...motion.arrays import Array, norm
from ..fault import Fault
from ..study import Study
from ..trust import Plan, decide, weigh
from .span import Span

_GAPS, _WILD = {"freeze", "lost", "dropout", "rest", "line"}, {"", "step", "shaky"}
_SPIKE = 0.1  # seconds
_AROUND = 0.7  # seconds
_LONGEST_STEADY = 1.4  # seconds
_SLIVER = 2  # frames
_NEAR = 2  # animated joints between the bones of one fault


def merged(study: Study, spans: list[Span]) -> list[Span]:
    """Finds that cover much the same frames on nearby bones become one, as do those that touch on the same bone."""
    near = _nearness(study)
    done: list[Span] = []
    live: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        # A frame or two between two jumps is no more to be believed than they are.
        start = span.start - (_SLIVER if span.kind in ("", "step") else 0)
        done += [other for other in live if other.stop < span.start - _SLIVER]
        live = [other for other in live if other.stop >= span.start - _SLIVER]
        while (
            match := next((one for one in live if one.stop >= start and _same_fault(span, one, near)), None)
        ) is not None:
            live.remove(match)
            lead = max(span, match, key=lambda one: (one.kind != "step", len(one.bones), len(one)))
            rows = min(span.start, match.start), max(span.stop, match.stop)
            span = Span(*rows, span.bones | match.bones, max(span.size, match.size), lead.kind, lead.reason)
        live.append(span)
    return done + live


def _same_fault(a: Span, b: Span, near: Array) -> bool:
    if "swap" in (a.kind, b.kind) or (a.kind != b.kind and {a.kind, b.kind} & _GAPS and {a.kind, b.kind} & _WILD):
        return False
    if a.kind == b.kind == "shaky":
        return bool(a.bones & b.bones)
    shorter, longer = sorted((a, b), key=len)
    if shorter.bones <= longer.bones or (longer.bones <= shorter.bones and len(shorter.bones) <= 3):
        return True
    if not near[np.ix_(list(a.bones), list(b.bones))].any():
        return False
    if shorter.kind in ("", "step") and longer.kind in ("", "step") and len(longer) < 3 * len(shorter):
        return a.overlap(b) >= 0.5 * len(shorter)
    return a.overlap(b) >= 0.8 * len(longer)


def _nearness(study: Study) -> Array:
    """(bones, bones): whether one is a close ancestor of the other."""
    lineage = study.skeleton.lineage
    depth = study.anatomy.turns.astype(int) @ lineage
    return (lineage | lineage.T) & (np.abs(depth[:, None] - depth) <= _NEAR)


def unsteady(study: Study, span: Span, wild: Array) -> Span | None:
    """The span as a shaky one, if it is full of impossible turns (`wild`, frames by bones), or has them all around."""
    if span.kind not in ("", "step"):
        return None
    bones, margin = sorted(span.bones), round(_AROUND * study.rate)
    inside = wild[span.start + 1 : span.stop, bones].any(1).sum()
    around = np.r_[wild[max(span.start - margin, 0) : span.start, bones], wild[span.stop + 1 :][:margin, bones]].any(1)
    widely = wild[max(span.start - 10 * margin, 0) : span.stop + 10 * margin, ~study.extremities].any(1)
    surrounded = around.sum() > max(0.15 * len(around), 4) or widely.sum() > max(0.2 * len(widely), 20)
    if surrounded or (len(span) > _LONGEST_STEADY * study.rate and inside > 2):
        reason = "The bones make turns that no body could, with no steady frames to go by."
        # Slowing a turn needs room on both sides, and the bones below must not be flung by it.
        below, room = study.skeleton.lineage[bones].any(0) & study.anatomy.turns, margin // 6
        rows = max(span.start - room, 0), min(span.stop + room, len(study))
        return Span(*rows, span.bones | set(np.flatnonzero(below).tolist()), span.size, "shaky", reason)
    return None


def to_fault(study: Study, span: Span) -> Fault:
    bones = sorted(span.bones)
    lever = max(study.anatomy.reach[bones].max() / study.size, 0.1) if span.kind != "flip" else 0.2
    first, last = (_whole(frame) for frame in study.take.frames[[span.start, span.stop - 1]])
    names = tuple(study.skeleton.names[bone] for bone in bones)
    return Fault(names, first, last, span.kind, round(min(span.size * float(lever), 1.0), 3), span.reason)


def _whole(frame: float) -> float:
    return round(frame) if abs(frame - round(frame)) < 1e-3 else round(float(frame), 4)


def diagnosed(study: Study, span: Span) -> Span:
    """A joint that jolts may only be making up for a bad parent, so the parents that jolt with it are suspects too."""
    skeleton, found = study.skeleton, np.isin(np.arange(len(study.skeleton)), list(span.bones))
    above = skeleton.lineage[:, found].any(1) & _nearness(study)[found].any(0)
    bend, _, facing, _ = weigh(study, found, above, span.rows)
    steady = found & (facing.size < 0.6 * bend.size)
    suspects = found.copy()
    for bone in np.flatnonzero(above & study.anatomy.turns)[::-1]:
        # Whatever turned a steady bone's parent lies further up.
        disturbed = skeleton.lineage[bone, steady].any() and bone != study.anatomy.hubs[bone]
        suspects[bone] |= bend.shared[bone] > 4 or (disturbed and bend.size[bone] > 0.5 * bend.size[steady].max())
    plan = decide(study, np.flatnonzero(suspects).tolist(), span.rows, "AUTO")
    bones = sorted({*plan.turned, *(bone for bone in plan.moved if bone not in plan.placed)}) or sorted(span.bones)
    return Span(span.start, span.stop, set(bones), span.size, *_name(study, span, plan, bones[0]))


def _name(study: Study, span: Span, plan: Plan, top: int) -> tuple[str, str]:
    names, degrees = study.skeleton.names, f"{np.degrees(span.size):.0f}°"
    if top in plan.moved and study.skeleton.lineage[top, study.anatomy.hubs[top]] and not plan.placed:
        return "teleport", f"The body jumps by {span.size * study.size:.3g} and comes back."
    if top in plan.moved:
        return "jump", "The bone leaves its place on its parent."
    if plan.placed:
        joint = plan.placed[0]
        between = study.skeleton.lineage[top] & study.skeleton.lineage[:, joint] & study.anatomy.turns
        between &= norm(study.anatomy.usual.positions) > 0
        between[[top, joint]] = False
        if between.any():
            return "pop", f"The joint swings out by {degrees} while {names[joint]} stays in place."
        return "flip", f"The bone twists by {degrees} while {names[joint]} stays in place."
    if plan.facing:
        return "stray", f"The bone turns away by {degrees} while {names[plan.facing[0]]} keeps its orientation."
    if len(span) <= max(_SPIKE * study.rate, 2):
        return "spike", f"The joint jerks by {degrees} and comes straight back."
    return "stray", f"The bone turns away by {degrees}, faster than this joint moves, and comes back."
