"""Repair faults, check each repair with the classifier, and look again at what is left of them."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..analysis import sections
from ..analysis.take_analysis import TakeAnalysis
from ..common.progress import finish, scaled
from ..errors import BonesetterError
from ..finding.evidence import stride_of
from ..finding.fault import Fault, faults_in
from ..finding.search import find_faults, found_spans, sure_line
from ..finding.spans import Scores, Span
from ..motion import Take
from ..motion.series import runs, widen
from ..motion.take import Patch
from ..prediction.library import Example
from .one_fault import NOT_REPAIRED, Options, Repair, repair_steps

_LOOKS_AGAIN = 2
_TOUCHING = 0.1  # seconds
_CONTEXT = 2.5  # seconds on each side of the repairs that their check looks at


def repair_faults(
    take: Take,
    faults: Sequence[Fault] | None = None,
    *,
    solver: str = "AUTO",
    child: str = "AUTO",
    examples: Iterable[Take] = (),
) -> list[Repair]:
    """Work out repairs for the given faults, or for all that a search finds, in the order in which to apply them.

    `examples` are other takes of the same rig, to learn from.
    """
    options = Options(solver, child, examples=[as_example(other) for other in examples])
    return [repair for _, repair in clean(take, faults, options, 1.0)[1]]


def as_example(take: Take) -> Example:
    """With all that may be a fault marked, and the bones below it."""
    bad = np.zeros((len(take), len(take.skeleton)), bool)
    for fault in find_faults(take, suggestions=True):
        bad[take.rows(fault.first, fault.last)] |= take.skeleton.lineage[take.skeleton.indices(fault.bones)].any(0)
    return Example(take, bad)


def clean(
    take: Take, faults: Sequence[Fault] | None, options: Options, sensitivity: float
) -> tuple[list[Fault], list[tuple[int, Repair]]]:
    """The faults, searched for if none are given, and their repairs. Given ones are repaired exactly as they are.

    A search's suggestions are listed after its faults, and have no repair.
    """
    if faults is not None:
        return list(faults), finish(clean_steps(take, faults, options, None))
    found = find_faults(take, sensitivity, suggestions=True)
    sure, doubtful = ([fault for fault in found if fault.suggested == flag] for flag in (False, True))
    return sure + doubtful, finish(clean_steps(take, sure, options, sensitivity, doubtful))


def clean_steps(
    take: Take, faults: Sequence[Fault], options: Options, sensitivity: float | None, spared: Sequence[Fault] = ()
) -> Generator[float, None, list[tuple[int, Repair]]]:
    """One repair for each fault, with the fault's index, in the order in which to apply them.

    With no `sensitivity` there is no second look, and exactly the given frames change. A second look never touches
    the `spared` faults, nor goes beyond a range that a person gave.
    """
    done: list[tuple[int, Repair]] = []
    ranges, share = [take.rows(fault.first, fault.last) for fault in faults], 0.0
    for group in sections.groups(take, ranges):
        rows = sections.around(take, min(ranges[i].start for i in group), max(ranges[i].stop for i in group))
        section, own = take.part(rows), set(group)
        others = faults_in(section, [*spared, *(fault for index, fault in enumerate(faults) if index not in own)])
        work = _Section(section, [faults[i] for i in group], others, options, sensitivity).cleaned()
        repairs = yield from scaled(work, share, share := share + len(group) / len(faults))
        done += [(group[i], replace(repair, patch=repair.patch.shifted(rows.start))) for i, repair in repairs]
    if len(done) == 1 and faults[0].kind == "manual" and done[0][1].method == NOT_REPAIRED:
        raise BonesetterError(f"{done[0][1].review[:1].upper()}{done[0][1].review[1:]}.")
    return done


@dataclass
class _Section:
    take: Take
    faults: list[Fault]
    others: list[Fault]  # neither repaired here nor learned from
    options: Options
    sensitivity: float | None
    repairs: dict[int, Repair] = field(
        default_factory=dict
    )  # by the fault's index, in the order in which to apply them

    def cleaned(self) -> Generator[float, None, list[tuple[int, Repair]]]:
        """What is left beside a repair shows that the fault was larger, so that is repaired again, as a whole."""
        waiting, left = dict(enumerate(self.faults)), dict[int, list[Span]]()
        for look in range(_LOOKS_AGAIN + 1):
            analysis = yield from scaled(self._repaired(waiting), 1 - 0.3**look, 1 - 0.3 ** (look + 1))
            left |= self._left_of(analysis, list(waiting))
            larger = {index: self._widened(analysis, index, left[index]) for index in waiting if left[index]}
            waiting = {index: fault for index, fault in larger.items() if fault is not None}
            if not waiting or look == _LOOKS_AGAIN:
                break
            waiting |= self._built_on(waiting)
        return [(index, self._judged(repair, left[index])) for index, repair in self.repairs.items()]

    def _repaired(self, faults: dict[int, Fault]) -> Generator[float, None, TakeAnalysis]:
        """Repair these afresh, on top of the repairs that stand."""
        self.repairs = {index: repair for index, repair in self.repairs.items() if index not in faults}
        analysis, numbers = TakeAnalysis(self.take), list(faults)
        for repair in self.repairs.values():
            analysis.apply(repair.patch)
        for count, (index, repair) in enumerate(
            repair_steps(analysis, list(faults.values()), self.others, self.options)
        ):
            self.repairs[numbers[index]] = repair
            analysis.apply(repair.patch)
            yield (count + 1) / (len(faults) + 1)
        return analysis

    def _left_of(self, analysis: TakeAnalysis, indices: list[int]) -> dict[int, list[Span]]:
        """For each of these repairs, what a search of the result still finds in it or beside it."""
        patches = [self.repairs[index].patch for index in indices]
        near, margin = np.zeros(len(analysis), bool), round(_CONTEXT * analysis.rate)
        for patch in patches:
            near[max(patch.rows.start - margin, 0) : patch.rows.stop + margin] = True
        mended, stride, spans = analysis.mended(), stride_of(analysis), list[Span]()
        for start, stop in runs(~widen(~widen(near, margin), margin)):
            part = TakeAnalysis(replace(mended.part(slice(start, stop)), rate=analysis.rate))
            found = found_spans(part, Scores.of(part, stride), sure_line(self.sensitivity or 1.0))
            spans += [replace(span, start=span.start + start, stop=span.stop + start) for span in found]
        touching, lineage = round(_TOUCHING * analysis.rate), analysis.skeleton.lineage
        listed = [_span(analysis, fault) for fault in self.others]
        spans = [
            span for span in spans if not any(span.bones & o.bones and span.overlap(o) > len(span) / 2 for o in listed)
        ]

        def beside(patch: Patch) -> list[Span]:
            own = patch.turned + patch.moved
            related = set(np.flatnonzero(lineage[own].any(0) | lineage[:, own].any(1)).tolist())
            reach = Span(patch.rows.start - touching, patch.rows.stop + touching, related, 0)
            return [span for span in spans if span.overlap(reach) and span.bones & related]

        return dict(zip(indices, map(beside, patches)))

    def _widened(self, analysis: TakeAnalysis, index: int, left: list[Span]) -> Fault | None:
        """The fault with what is left of it, unless that is no more than it was, or is not ours to take."""
        fault = self.repairs[index].fault
        if self.sensitivity is None or fault.kind == "manual" or len(_span(analysis, fault)) == len(analysis):
            return None
        listed = [*self.others, *(repair.fault for other, repair in self.repairs.items() if other != index)]
        own, kin = _span(analysis, fault), [_span(analysis, other) for other in listed]
        left = [span for span in left if not any(span.bones & other.bones and span.overlap(other) for other in kin)]
        bones, frames = own.bones.union(*(span.bones for span in left)), analysis.take.frames
        start, stop = min(span.start for span in (own, *left)), max(span.stop for span in (own, *left))
        if (start, stop, bones) == (own.start, own.stop, own.bones):
            return None
        names = analysis.skeleton.display_names(sorted(bones), frames[(start + stop) // 2])
        return replace(fault, bones=names, first=float(frames[start]), last=float(frames[stop - 1]))

    def _built_on(self, faults: dict[int, Fault]) -> dict[int, Fault]:
        """The other repairs that share frames with these faults, or with such a repair, and so are made again too."""
        again, queue = dict(faults), list(faults.values())
        for fault in queue:
            for index, repair in self.repairs.items():
                if index not in again and repair.fault.first <= fault.last and fault.first <= repair.fault.last:
                    queue.append(again.setdefault(index, repair.fault))
        return again

    def _judged(self, repair: Repair, left: list[Span]) -> Repair:
        """With a fault that covers all that changed. It needs review if the classifier still sees a fault there."""
        patch, skeleton = repair.patch, self.take.skeleton
        bones = sorted({*skeleton.indices(repair.fault.bones), *patch.turned, *patch.moved})
        fault = replace(repair.fault, bones=skeleton.display_names(bones, (repair.fault.first + repair.fault.last) / 2))
        own = Span(patch.rows.start - 1, patch.rows.stop + 1, {*bones}, 0)
        still = any(span.overlap(own) and span.bones & own.bones for span in left)
        return replace(repair, fault=fault, review=repair.review or still * "the motion still looks wrong here")


def _span(analysis: TakeAnalysis, fault: Fault) -> Span:
    rows = analysis.take.rows(fault.first, fault.last)
    return Span(rows.start, rows.stop, set(analysis.skeleton.indices(fault.bones)), 0)
