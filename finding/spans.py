"""From the classifier's scores to stretches of frames and bones: the one step that turns scores into faults."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..motion.arrays import Array
from ..motion.series import ranked, runs, widen
from .classifier import classify
from .evidence import Evidence, stride_of
from .steps import between_steps

_POSSIBLE = -1.0  # log odds from which a sample belongs to a stretch
_DIP = 2  # samples on each side: a shorter break does not end a stretch
_BOUNDED = 2.5  # log odds from which a stretch accounts for the false steps at its ends
_MINOR = 0.3  # body sizes: a bone that reaches no further snaps about even in good capture
_IMPOSSIBLE = 130.0  # radians a second: not even a toe snaps as fast
_DOUBT = 2.5  # log odds
_NEAR = 2  # animated joints between the bones of one fault


@dataclass
class Span:
    start: int  # rows of the take, or samples
    stop: int
    bones: set[int]
    odds: float  # log odds that it is a fault
    channels: tuple[int, ...] = (0, 1)  # which of `Scores.channels` show it
    lone_step: bool = False  # the pose jumps here, and neither side can be blamed

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def overlap(self, other: Span) -> int:
        return max(min(self.stop, other.stop) - max(self.start, other.start), 0)

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True, eq=False)
class Scores:
    """Log odds (samples, bones). Sample i is row i * stride."""

    channels: Array  # (samples, bones, 2): that the bone's rotation is wrong, and that its position is
    false_step: Array  # that its step from the sample before is false
    stride: int

    @classmethod
    def of(cls, analysis: TakeAnalysis, stride: int | None = None) -> Scores:
        stride = stride or stride_of(analysis)
        odds = np.full((-(-(len(analysis) - 1) // stride) + 1, len(analysis.skeleton), 3), -20, np.float32)
        if (evidence := Evidence.of(analysis, stride)) is not None:
            odds[:, evidence.bones] = classify(evidence)
        return cls(odds[..., :2], odds[..., 2], stride)


def grouped(mask: Array) -> dict[tuple[int, int], set[int]]:
    """The bones of a mask (frames, bones), by the runs that they share."""
    groups = defaultdict(set)
    for bone in np.flatnonzero(mask.any(0)).tolist():
        for rows in runs(mask[:, bone]):
            groups[rows].add(bone)
    return groups


def spans_of(analysis: TakeAnalysis, scores: Scores, absent: Array, least: float) -> list[Span]:
    """In samples, down to the log odds `least`. `absent` (frames, bones) marks what is known to be a fault already."""
    known = absent[np.minimum(np.arange(len(scores.channels)) * scores.stride, len(absent) - 1)]
    near = _nearness(analysis)
    own = _with_long_faults(analysis, scores, [*_own_spans(scores, known, 0), *_own_spans(scores, known, 1)], known)
    spans = [span for span in _with_priors(analysis, scores, _merged(own, near)) if span.odds > least]
    explained = known.copy()
    for span in spans:
        explained[span.rows, list(span.bones)] = True
    lone = (scores.false_step > max(least, 0)) & ~(widen(explained, _DIP + 1) @ near)
    steps = [
        Span(start - 1, stop, bones, float(scores.false_step[start:stop, list(bones)].max()), lone_step=True)
        for (start, stop), bones in grouped(lone).items()
        if start
    ]
    return spans + [span for span in _with_priors(analysis, scores, _merged(steps, near)) if span.odds > least]


def _with_long_faults(analysis: TakeAnalysis, scores: Scores, spans: list[Span], known: Array) -> list[Span]:
    """Each bone's own spans, with those that two false steps bound better in their place."""
    loose = (scores.false_step > 0) & ~widen(known, _DIP)
    loose[0] = False
    for span in spans:
        (bone,), ends = span.bones, [slice(max(end - 1, 0), end + 2) for end in (span.start, span.stop)]
        if span.odds > _BOUNDED and all((scores.false_step[end, bone] > 0).any() for end in ends):
            loose[ends[0].start : ends[1].stop, bone] = False
    for bone in np.flatnonzero(loose.any(0)).tolist():
        odds = np.column_stack([scores.channels[:, bone], scores.false_step[:, bone]])
        for one in between_steps(analysis, bone, np.flatnonzero(loose[:, bone]), odds, scores.stride):
            new = Span(one.start, one.stop, {bone}, float(one.odds), (one.channel,))
            rivals = [span for span in spans if (span.bones, span.channels) == (new.bones, new.channels)]
            rivals = [span for span in rivals if span.overlap(new)]
            if all(span.odds < _BOUNDED or span.overlap(new) > 0.7 * len(span) for span in rivals):
                new.odds = max([new.odds, *(span.odds for span in rivals)])
                spans = [*(span for span in spans if not any(span is rival for rival in rivals)), new]
    return spans


def _with_priors(analysis: TakeAnalysis, scores: Scores, spans: list[Span]) -> list[Span]:
    """It takes more to blame a long stretch, a toe or a tail, or the frames next to a surer fault of the same bones."""
    ends = np.array([(span.start, span.stop, span.odds) for span in spans]).reshape(-1, 3)
    weighed = []
    for span in spans:
        touching = (np.abs(ends[:, 0] - span.stop) <= _DIP) | (np.abs(ends[:, 1] - span.start) <= _DIP)
        beside = any(spans[other].bones & span.bones for other in np.flatnonzero(touching & (ends[:, 2] > span.odds)))
        long = np.log(max(len(span) * scores.stride / analysis.rate, 1)) / 2
        rows = slice(max(span.start - 1, 0) * scores.stride, (span.stop + 1) * scores.stride)
        fastest = analysis.turning.speed[rows, list(span.bones)].max(initial=0) * analysis.take.rate
        slight = is_minor(analysis, span) and fastest < _IMPOSSIBLE
        weighed.append(replace(span, odds=span.odds - float(long + _DOUBT * (int(slight) + beside))))
    return weighed


def is_minor(analysis: TakeAnalysis, span: Span) -> bool:
    joints = {bone for limb in analysis.limbs for bone in limb.joints}
    small = (analysis.anatomy.reach[list(span.bones)] < _MINOR * analysis.size).all()
    return bool(joints and small and not joints & span.bones)


def _own_spans(scores: Scores, known: Array, channel: int) -> Iterator[Span]:
    """Each bone's stretches that are likelier wrong than not."""
    odds = scores.channels[..., channel]
    possible = (odds > _POSSIBLE) & ~known
    closed = ~widen(~widen(np.pad(possible, ((2 * _DIP, 2 * _DIP), (0, 0))), _DIP), _DIP)[2 * _DIP : -2 * _DIP] & ~known
    for (start, stop), bones in grouped(closed).items():
        for bone in bones:
            # A sample that shares its frames with a known fault shows that fault.
            beside = scores.stride > 1 and stop - start < 3 and known[max(start - 1, 0) : stop + 1, bone].any()
            if (sureness := _confidence(odds[start:stop, bone][possible[start:stop, bone]])) > 0 and not beside:
                yield Span(start, stop, {bone}, sureness, (channel,))


def _confidence(odds: Array) -> float:
    """Of a stretch as a whole: one sure moment does not make a long one wrong."""
    return float(ranked(odds, 0.75))


def _merged(spans: list[Span], near: Array) -> list[Span]:
    """Those that cover much the same samples on nearby bones become one, as sure as the surest of them."""
    done: list[Span] = []
    live: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        done += [other for other in live if other.stop <= span.start]
        live = [other for other in live if other.stop > span.start]
        while (match := next((one for one in live if _same_fault(span, one, near)), None)) is not None:
            live.remove(match)
            lead, other = sorted((span, match), key=lambda one: -one.odds)
            # A doubtful bone does not stretch a sure one's range.
            both = [lead, other][: 1 + (other.odds > lead.odds / 2)]
            span = Span(
                min(s.start for s in both),
                max(s.stop for s in both),
                span.bones | match.bones,
                lead.odds,
                tuple({*span.channels, *match.channels}),
                lead.lone_step,
            )
        live.append(span)
    return done + live


def without_nested(analysis: TakeAnalysis, spans: list[Span], leeway: int) -> list[Span]:
    """A span that lies in a longer one on nearby bones, and shares an end with it, is part of the same fault."""
    near, done = _nearness(analysis), list[Span]()
    for span in sorted(spans, key=lambda span: (-len(span), -len(span.bones))):
        for outer in done:
            ends = span.start - outer.start, outer.stop - span.stop
            inside = (
                min(ends) >= -leeway
                and (min(ends) <= leeway or len(outer.bones) > 8)
                and (span.odds <= outer.odds or outer.odds > 2 * _BOUNDED)
            )
            # Many bones for a moment are a fault of their own: they must not be refilled for as long as one is wrong.
            inside = inside and (len(span) > 0.6 * len(outer) or len(span.bones - outer.bones) < len(outer.bones))
            if inside and not outer.lone_step and near[np.ix_(list(span.bones), list(outer.bones))].any():
                outer.bones = outer.bones | span.bones
                break
        else:
            done.append(span)
    return done


def _same_fault(a: Span, b: Span, near: Array) -> bool:
    return a.overlap(b) >= 0.5 * max(len(a), len(b)) and bool(near[np.ix_(list(a.bones), list(b.bones))].any())


def _nearness(analysis: TakeAnalysis) -> Array:
    """(bones, bones): whether one is a close ancestor of the other."""
    lineage = analysis.skeleton.lineage
    depth = analysis.anatomy.turns.astype(int) @ lineage
    return (lineage | lineage.T) & (np.abs(depth[:, None] - depth) <= _NEAR)
