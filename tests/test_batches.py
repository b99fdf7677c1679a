"""A batch replaces no input, and loses nothing when it is stopped."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from node_files import glb
from takes import cut, damage, walk

from bonesetter.cli import points, takes, workers
from bonesetter.formats import files
from bonesetter.formats.bvh.export import from_take
from bonesetter.formats.gltf.file import Gltf
from bonesetter.formats.reports.report import read_report

EXAMPLES = Path(__file__).parents[1] / "examples"
BAD = damage(cut(walk(), slice(60)), "pop", slice(30, 42))[0]
TEXT = from_take(BAD).text()
FAULTS = [{"bones": ["UpperArm.R", "Forearm.R"], "first": 31, "last": 42}]
posix = pytest.mark.skipif(os.name != "posix", reason="it needs signals or links")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name in "abc":
        Path(f"in/{name}.bvh").write_text(TEXT)
    Path("faults.json").write_text(json.dumps(FAULTS))


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def statuses(report):
    return {Path(take["file"]).stem: take["status"] for take in read_report(Path(report))}


@posix
@pytest.mark.parametrize(
    "words",
    [
        "repair in/a.bvh -o hard.bvh",
        "repair in/a.bvh -o in/b.bvh --learn-from in",
        "repair in/a.bvh -o out.bvh --faults faults.json --report faults.json",
        "repair in/a.bvh -o out.bvh --report to-take.json",
        "find a.gltf -o a.bin",
        "find a.gltf --report to-bin.json",
        "fit walk.csv -o out.csv --model arm.json --report arm.json",
        "fit walk.csv -o out.csv --model human --plot to-points.png",
        "fit walk.csv -o to-points.npz --model human --plot png",
    ],
)
def test_no_output_replaces_an_input(run, words):
    for name in ("walk.csv", "arm.json"):
        shutil.copy(EXAMPLES / name, name)
    Gltf(glb({"Take": BAD})).write(Path("a.gltf"))
    Path("hard.bvh").hardlink_to("in/a.bvh")
    for link, target in (("to-take.json", "in/a.bvh"), ("to-bin.json", "a.bin"), ("to-points.png", "walk.csv")):
        Path(link).symlink_to(target)
    before = everything()
    status, _, errors = run(*words.split())
    assert (status, errors.count("\n"), "--overwrite-input" in errors) == (2, 1, True), errors
    assert everything() == before


def test_two_outputs_cannot_share_a_name(run):
    assert "would both be written" in run("find", "in", "-o", "a.json", "--report", "in/../a.json")[2]
    assert "or use repair" in run("find", "in/a.bvh", "-o", "b.bvh")[2]


@pytest.mark.parametrize("report", ["report.json", "report.html"])
def test_a_resumed_batch_keeps_what_it_had_found(run, monkeypatch, report):
    def doubtful_then_stopped(source, *rest):
        if source.stem == "b":
            assert statuses(report) == {"a": "review"}  # as a batch that is killed would leave it
            raise KeyboardInterrupt
        return process(source, *rest) | {"status": "review"}

    process, words = takes._process, ["repair", "in", "-o", "out", "--faults", "faults.json", "--report", report]
    with monkeypatch.context() as patch:
        patch.setattr(takes, "_process", doubtful_then_stopped)
        assert run(*words, "--quiet") == (
            130,
            "",
            "bonesetter: interrupted after 1 of 3 files; --skip-existing resumes.\n",
        )
    [first] = read_report(Path(report))
    Path("out/c.bvh").write_text("from elsewhere")
    assert run(*words, "--skip-existing")[0] == 0
    assert statuses(report) == {"a": "review", "b": "repaired", "c": "skipped"}
    assert read_report(Path(report))[0] == first


@posix
def test_a_signal_while_an_output_is_written_waits_for_its_entry(run, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: os.kill(os.getpid(), signal.SIGTERM))
    assert run("repair", "in", "-o", "out", "--faults", "faults.json", "--report", "report.json")[0] == 143
    assert (statuses("report.json"), os.listdir("out")) == ({"a": "repaired"}, ["a.bvh"])  # noqa: PTH208


@posix
@pytest.mark.parametrize(("number", "send"), [("SIGINT", "killpg"), ("SIGTERM", "kill")])
def test_a_signal_leaves_one_sentence_a_report_and_nothing_else(number, send):
    for name in range(40):
        Path(f"in/{name}.bvh").write_text(TEXT)
    Path("temporary").mkdir()
    words = "repair in -o out --jobs 2 --faults faults.json --report report.json"
    # A shell's background job ignores Ctrl-C, and so would this one under such a test run.
    code = "import signal; signal.signal(2, signal.default_int_handler); from bonesetter import cli; cli.script()"
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    environment = os.environ | {"TMPDIR": str(Path("temporary").absolute())}
    with subprocess.Popen([sys.executable, "-c", code, *words.split()], env=environment, **options) as batch:
        assert batch.stderr.readline().startswith("[1/43]")
        getattr(os, send)(batch.pid, getattr(signal, number))
        [said] = [line for line in batch.stderr if not line.startswith("[")]
    assert (batch.returncode, said[:29]) == (128 + getattr(signal, number), "bonesetter: interrupted after")
    with pytest.raises(ProcessLookupError):
        os.killpg(batch.pid, 0)
    assert set(statuses("report.json")) == {path.stem for path in Path("out").iterdir()}
    assert not any(Path("temporary").iterdir())


def test_a_killed_worker_costs_one_file_and_leaves_no_draft(run, monkeypatch):
    def fatal(worker, number, function, arguments):
        send(worker, number, function, arguments)
        if arguments[1].stem == "b":
            worker.process.kill()
            Path("out", files._draft_prefix(arguments[2]) + "0").mkdir(parents=True)

    send = workers.Worker.send
    monkeypatch.setattr(workers.Worker, "send", fatal)
    status, _, errors = run(
        *["repair", "in", "-o", "out", "--jobs", "2", "--faults", "faults.json", "--report", "report.json", "--quiet"]
    )
    assert (status, errors.count("\n"), "b.bvh: its process" in errors) == (2, 1, True)
    assert statuses("report.json") == {"a": "repaired", "b": "failed", "c": "repaired"}
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.bvh", "c.bvh"]


@pytest.mark.parametrize("trouble", [None, "killed", "interrupted"])
def test_a_fit_in_processes_leaves_none(run, monkeypatch, trouble):
    def watched(worker, *call):
        started.append(worker.process)
        send(worker, *call)
        if trouble == "killed":
            worker.process.kill()
        if trouble == "interrupted":
            signal.raise_signal(signal.SIGTERM)

    send, started = workers.Worker.send, []
    monkeypatch.setattr(workers.Worker, "send", watched)
    monkeypatch.setattr(points, "_WORTH_PROCESSES", 0)
    words = ["fit", EXAMPLES / "walk.csv", "--model", "human", "--quiet", "-o"]
    status, _, errors = run(*words, "many.csv", "--jobs", 2)
    assert started
    assert all(process.returncode is not None for process in started)
    if trouble:
        assert (status, errors.count("\n")) == ({"killed": 2, "interrupted": 143}[trouble], 1)
    else:
        assert run(*words, "one.csv")[0] == status == 0
        assert Path("one.csv").read_text().count("\n") == Path("many.csv").read_text().count("\n")


@posix
def test_a_loop_of_links_is_named(run):
    for name in ("in/loop.bvh", "loop"):
        Path(name).symlink_to(Path(name).name)
    for words in (
        "in -o out",
        "in/a.bvh -o loop/a.bvh",
        "in/a.bvh -o in/loop.bvh",
        "in/a.bvh -o out --report loop/a.json",
    ):
        status, _, errors = run("repair", *words.split(), "--quiet", "--faults", "faults.json")
        assert (status, errors.count("\n"), "go round in a loop" in errors) == (2, 1, True), errors
    assert len(list(Path("out").iterdir())) == 3


def test_a_crash_names_its_file_and_never_exits_with_1(run, monkeypatch):
    monkeypatch.setattr(takes, "find_faults", lambda *_, **__: 1 / 0)
    status, _, errors = run("find", "in", "--report", "report.json")
    assert (status, errors.count("ZeroDivisionError"), errors.count("\n")) == (2, 3, 3)
    assert all(take["message"].startswith(take["file"]) for take in read_report(Path("report.json")))
    monkeypatch.setattr(json, "dumps", lambda *_, **__: 1 / 0)
    assert run("find", "in", "--json")[0] == 2


def test_a_failed_write_names_its_input(run):
    errors = run("repair", "in", "-o", "faults.json/out", "--faults", "faults.json")[2]
    assert all(f"{name}.bvh: faults.json" in errors for name in "abc")


def test_find_on_a_windows_console(run):
    Path("in/a.bvh").write_text(TEXT.replace("UpperArm.R", "上腕"), encoding="utf-8")
    command = [sys.executable, "-m", "bonesetter", "find", "in/a.bvh", "-o", "found.json"]
    found = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=False)
    assert (found.returncode, rb"\u4e0a\u8155" in found.stdout, b"Traceback" in found.stderr) == (1, True, False)
    Path("redirected.json").write_text(Path("found.json").read_text(), encoding="utf-16")
    for name in ("found", "redirected"):
        assert run("repair", "in/a.bvh", "-o", f"{name}.bvh", "--faults", f"{name}.json")[0] == 0
    assert Path("found.bvh").read_bytes() == Path("redirected.bvh").read_bytes() != Path("in/a.bvh").read_bytes()


def test_a_draft_is_made_in_a_folder_with_ordinary_rights():
    """On Windows a file takes its folder's rights along when it is moved."""
    with files.replacing(Path("out.txt")) as draft:
        draft.touch()
        assert stat.S_IMODE(draft.parent.stat().st_mode) == stat.S_IMODE(Path("in").stat().st_mode)
