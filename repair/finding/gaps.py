"""Stretches with no measurement in them: missing, frozen, zeroed, or drawn as straight lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.series import runs
from ..study import Study
from .span import Span

_CATCH_UP = 2.5  # times the steps around it: the jump with which a frozen bone rejoins the motion
_LEAST_JUMP = 0.005  # radians or body sizes
_WHOLE_BODY = 0.7  # of the animated bones
_SHORTEST_LINE = 0.1  # seconds


def find_gaps(study: Study, known: Array, strictness: float) -> list[Span]:
    missing = (study.no_rotation | study.no_position) & ~known
    spans = missing_spans(missing)
    if study.take.unkeyed is not None:
        spans += [
            Span(*rows, bones, 0.1, "lost", "Keys are missing from curves that are keyed on every other sample.")
            for rows, bones in _grouped(study.take.unkeyed & ~missing).items()
        ]
        missing = missing | study.take.unkeyed
    for span in _opening_pose(study, missing, strictness):
        spans.append(span)
        missing[span.rows] = True
    spans += [*_holds(study, missing, strictness), *_lines(study, missing, strictness)]
    animated = study.anatomy.turns | study.anatomy.moves
    for span in spans:
        if span.kind in ("lost", "freeze") and animated[list(span.bones)].sum() > max(_WHOLE_BODY * animated.sum(), 3):
            span.kind = "dropout"
    return spans


def missing_spans(missing: Array) -> list[Span]:
    reason = "The values are not numbers, or are infinite or huge."
    return [Span(*rows, bones, np.pi, "lost", reason) for rows, bones in _grouped(missing).items()]


def _grouped(mask: Array) -> dict[tuple[int, int], set[int]]:
    """The bones of a mask (frames, bones), by the runs that they share."""
    groups = defaultdict(set)
    for bone in np.flatnonzero(mask.any(0)).tolist():
        for rows in runs(mask[:, bone]):
            groups[rows].add(bone)
    return groups


def _opening_pose(study: Study, missing: Array, strictness: float) -> Iterator[Span]:
    """Exporters put a rest or calibration pose on the first frames, from which most of the body jumps at once."""
    turns = study.anatomy.turns
    speed = study.turning.speed[:, turns]
    moving = np.flatnonzero(speed.max(1, initial=0) > 1e-4)
    if not len(moving) or moving[0] > len(study) - 5 or missing[0].any():
        return
    step = int(moving[0])
    later = np.median(speed[step + 1 : step + 8], 0)
    sudden = speed[step] > strictness * (4 * later + 0.02)
    resting = quat.angle(study.local.rotations[0], study.skeleton.rest.rotations)[turns] < 0.02
    jump = max(speed[step].max(), 2 * study.moving.speed[step].max())
    if (sudden.mean() > 0.4 or (resting.mean() > 0.5 and sudden.any())) and jump > 0.25 * strictness:
        # A filter that ran over the jump leaves a lurch of a few frames after it.
        peaks = speed[step + 1 : step + 1 + max(round(0.3 * study.rate), 4)].max(1)
        lurch = int(np.argmin(peaks[: len(peaks) // 2] > 3 * np.median(peaks) + 0.02)) if len(peaks) > 1 else 0
        bones = set(np.flatnonzero(turns | study.anatomy.moves).tolist())
        reason = "The take opens on a rest pose, then jumps into the motion."
        yield Span(0, step + 1 + lurch, bones, float(jump), "rest", reason)


def _holds(study: Study, missing: Array, strictness: float) -> Iterator[Span]:
    """A held pose ends by moving on from where it is. A frozen one ends by jumping to where it should be."""
    anatomy, count = study.anatomy, len(study)
    turn, move = study.turning.speed, study.moving.speed
    held = (study.turning.held | (study.moving.held & ~anatomy.turns)) & ~missing
    root_held = study.moving.held & anatomy.turns & ~held & ~missing
    for mask, speed in ((held, np.where(anatomy.turns, turn, move)), (root_held, move)):
        totals, usual = mask.sum(0), [_usual_hold(column) for column in mask.T]
        for (start, stop), bones in _grouped(mask).items():
            own = sorted(bones)
            # A bone that often holds still, as in a stepped or upsampled take, must hold for much longer than usual.
            if stop - start < usual[own[0]]:
                continue
            elsewhere = (totals[own].min() - (stop - start)) / count
            if elsewhere > 0.3 or stop - start > 0.6 * count or (start == 1 and stop > 0.3 * count):
                continue  # holding still is what these bones do, and a jump is the fault
            leaving = _jump(speed[:, own], stop - 1, 1, strictness) if stop < count else 0.0
            entering = _jump(speed[:, own], start - 2, -1, strictness) if start > 1 else 0.0
            zero = quat.angle(study.local.rotations[start, own], study.skeleton.rest.rotations[own]).max() < 1e-3
            if start == 1:
                if leaving > 0.1:
                    yield Span(0, stop, bones, leaving, *(_ZERO if zero else _FREEZE))
            elif len(own) == 1 and elsewhere > 0.05:
                continue  # a joint that rests against a stop
            elif entering > 0.1 or (zero and entering):
                yield Span(start - 1, stop, bones, max(entering, leaving), *(_ZERO if zero else _FREEZE))
            elif leaving and (len(own) > 1 or leaving > 0.05):
                yield Span(start, stop, bones, leaving, *_FREEZE)
            elif len(own) > 1 and stop < count and _stops_dead(study, speed, own, start, stop, strictness):
                yield Span(start, stop, bones, float(speed[start - 2, own].max()), *_STOPPED)


_ZERO = ("lost", "The values drop to zero.")
_FREEZE = ("freeze", "The values stop changing, then jump to catch up.")
_STOPPED = ("freeze", "The bones stop dead in mid-motion, while the rest of the body moves on.")


def _stops_dead(study: Study, speed: Array, bones: list[int], start: int, stop: int, strictness: float) -> bool:
    """A limb can happen to thaw near where it froze. It then shows only in stopping and starting at full speed."""
    others = study.anatomy.turns.copy()
    others[bones] = False
    alone = others.any() and np.mean(speed[start : stop - 1, others] > 1e-5) > 0.7 if stop - start > 3 else False
    pace = np.median(speed[:: len(speed) // 5000 + 1, bones], 0).max()
    return bool(alone and min(speed[start - 2, bones].max(), speed[stop - 1, bones].max()) > strictness * pace / 2 > 0)


def _usual_hold(held: Array) -> int:
    lengths = [stop - start for start, stop in runs(held)]
    return 2 * int(np.median(lengths)) + 1 if len(lengths) > 8 else 1


def _jump(speed: Array, step: int, outward: int, strictness: float) -> float:
    """The largest of the bones' steps at an edge, if it stands out from the steps beyond it; else 0."""
    beyond = step + outward * np.arange(1, 5)
    beyond = beyond[(beyond >= 0) & (beyond < len(speed))]
    usual = np.sort(speed[beyond], 0)[len(beyond) * 2 // 3] if len(beyond) else 0
    sudden = speed[step] > strictness * (_CATCH_UP * usual + _LEAST_JUMP)
    return float((speed[step] * sudden).max())


def _lines(study: Study, missing: Array, strictness: float) -> Iterator[Span]:
    drawn = study.turning.drawn & ~study.turning.held & ~missing
    for bone in np.flatnonzero(drawn.any(0) & (drawn.mean(0) < 0.3)).tolist():
        bend, speed = norm(np.diff(study.turning.steps[:, bone], axis=0)), study.turning.speed[:, bone]
        for start, stop in runs(drawn[:, bone]):
            if stop - start < max(_SHORTEST_LINE * study.rate * strictness, 4) or start < 2 or stop > len(study) - 2:
                continue
            # Straight, unlike a spline or one of our own repairs, and with a corner at each end.
            inside, pace = bend[start : stop - 2].max(), speed[start : stop - 1].max()
            corners = bend[[start - 2, stop - 1]]
            if inside < 1.5 * pace**2 + 1e-6 and corners.min() > 3 * inside + 1e-4 and corners.max() > 2e-3:
                reason = "The motion runs in a dead straight line, as when software fills a gap."
                yield Span(start, stop, {bone}, float(pace * (stop - start)), "line", reason)
