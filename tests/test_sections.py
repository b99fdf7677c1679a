"""A take that is cut into sections gives what it gives whole."""

import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from takes import copy, damage, error, patched, walk

from bonesetter.analysis import sections
from bonesetter.formats.bvh import file as bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.repair import find_faults, repair_faults
from bonesetter.repair.pipeline import Options, clean

FAULTS = {"pop": slice(100, 118), "freeze": slice(392, 410), "teleport": slice(640, 652), "flip": slice(795, 800)}


@pytest.fixture
def short_sections(monkeypatch):
    def shorten():
        monkeypatch.setattr(sections, "MARGIN", 200)
        monkeypatch.setattr(sections, "SEARCH_MARGIN", 200)
        monkeypatch.setattr(sections, "_POSES", 1)

    return shorten


def test_faults_on_and_between_the_cuts(short_sections):
    take = truth = walk(40.0)
    for kind, rows in FAULTS.items():
        take, _ = damage(take, kind, rows)
    whole = find_faults(take)
    short_sections()
    assert [core.start for core in sections.section_rows(take)] == [0, 400, 800]
    assert [replace(f, severity=0, reason="", confidence=1) for f in find_faults(take)] == [
        replace(f, severity=0, reason="", confidence=1) for f in whole
    ]
    repairs = repair_faults(take)
    assert sorted((r.patch.rows for r in repairs), key=lambda rows: rows.start) == list(FAULTS.values())
    assert all(error(patched(take, repairs), truth, rows) < 0.05 for rows in FAULTS.values())


def test_a_gap_longer_than_a_section_is_one_fault(short_sections):
    short_sections()
    take = copy(walk(40.0))
    take.local.rotations[150:1050, take.skeleton.indices("Hand.L")] = np.nan
    assert [(fault.bones, fault.first, fault.last) for fault in find_faults(take)] == [(("Hand.L",), 151, 1050)]
    assert np.isfinite(patched(take, repair_faults(take)).local.rotations).all()


@pytest.mark.parametrize("seed", range(5))
def test_groups_hold_every_range_once_and_never_part_two_that_touch(short_sections, seed):
    short_sections()
    random = np.random.default_rng(seed)
    ranges = [slice(start, start + random.integers(1, 60)) for start in random.integers(0, 1140, 25)]
    groups = sections.groups(walk(40.0), ranges)
    assert sorted(index for group in groups for index in group) == list(range(25))
    for earlier, later in pairwise(groups):
        assert max(ranges[index].stop for index in earlier) < min(ranges[index].start for index in later)


def test_bvh_rows_are_read_in_blocks(monkeypatch):
    text = from_take(walk()).text()
    whole = bvh.Bvh(text).take()
    monkeypatch.setattr(bvh, "_BLOCK", 7)
    assert all(map(np.array_equal, bvh.Bvh(text).take().local, whole.local))


def test_a_very_long_bvh_is_kept_on_disk_and_repaired_alike(monkeypatch, tmp_path):
    from_take(damage(walk(), "pop", slice(100, 118))[0]).write(tmp_path / "a.bvh")
    results = []
    for most in (1 << 30, 0):
        monkeypatch.setattr(bvh, "_MOST_BYTES_IN_MEMORY", most)
        monkeypatch.setattr(bvh, "_MOST_DOUBLE_POSES", most)
        file = bvh.Bvh.read(tmp_path / "a.bvh")
        (repair,) = repair_faults(take := file.take())
        file.apply(repair.patch)
        results.append((file.text().splitlines(), bvh.Bvh(file.text()).take()))
    assert (isinstance(file.lines, list), take.local.rotations.dtype) == (False, np.float32)
    (lines, repaired), (long_lines, long_repaired) = results
    assert lines[:-200] + lines[-182:] == long_lines[:-200] + long_lines[-182:]
    assert error(long_repaired, repaired) < 1e-4


def test_sections_give_the_same_repairs_through_another_map(short_sections):
    take, calls = walk(30.0), []
    for kind, rows in FAULTS.items():
        take = damage(take, kind, rows)[0]
    short_sections()

    def mapper(function, *columns):
        calls.append(function)
        return [pickle.loads(pickle.dumps(function(*pickle.loads(pickle.dumps(row))))) for row in zip(*columns)]

    alone, spread = ([r.patch for _, r in clean(take, None, Options(mapper=m), 1.0)[1]] for m in (None, mapper))
    assert len(calls) == 2
    assert error(take.patched(alone), take.patched(spread)) < 1e-6
