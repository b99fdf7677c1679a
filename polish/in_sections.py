"""Run a tool over a long take a section at a time, so that memory does not grow with the take."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..analysis import sections
from ..analysis.take_analysis import TakeAnalysis
from ..motion import Pose, Take
from ..motion.series import smoothstep
from ..motion.take import Patch
from ..posing.easing import blended, changes
from ..posing.loops import still_looping

SectionTool = Callable[[TakeAnalysis, slice], list[Patch]]  # is given a take, and the rows of it to change


def in_sections(take: Take, rows: slice, tool: SectionTool) -> Iterator[Patch]:
    """Yield the tool's patches, in order. Each may be applied to the take itself as soon as it comes.

    Neighbouring sections overlap, and one's result fades into the next's. A take that loops still does.
    """
    cores = [core for core in sections.section_rows(take) if core.start < rows.stop and rows.start < core.stop]
    if cores == [slice(0, len(take))]:
        yield from still_looping(take, tool(TakeAnalysis(take), rows))
        return
    overlap, waiting, tail = sections.MARGIN // 16, list[Patch](), None
    for core in cores:
        start, stop = max(core.start, rows.start), min(core.stop + overlap, rows.stop)
        near = slice(max(start - 4 * overlap, 0), min(stop + 4 * overlap, len(take)))
        analysis = TakeAnalysis(take.part(near))
        own = slice(max(rows.start - near.start, 0), min(rows.stop, near.stop) - near.start)
        kept = slice(start - near.start, min(core.stop, rows.stop) - near.start)
        local = analysis.take.patched(tool(analysis, own)).local
        if tail is not None and (count := len(tail.rotations)):
            head = slice(kept.start, kept.start + count)
            weights = smoothstep((np.arange(count) + 1) / (count + 1))
            local.rotations[head], local.positions[head] = blended(tail, local.at(head), weights)
        tail = Pose(*local.at(slice(kept.stop, stop - near.start))).copy()
        # The section before is handed over only now that this one has been read.
        yield from waiting
        waiting = [patch.shifted(near.start) for patch in changes(analysis, local.at(kept), kept)]
    yield from waiting
