"""Copies of this program that run calls for it, so that a crash costs one call and no more.

A call and its result are pickled in a private folder. The path comes on standard input, so a worker whose parent was
killed ends after its present call.
"""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import BonesetterError
from . import interrupts
from .failures import sentence

SERVE = "--serve"  # not for users
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")
_PACKAGE = __name__.rsplit(".", 2)[0]  # as an extension, it has a longer name
_PATIENCE = 5.0  # seconds that a worker gets to clear up


@dataclass(frozen=True)
class Lost:
    """Stands for the result of a call that failed, or whose process died."""

    cause: str
    interrupted: bool = False


def serve() -> int:
    """Run the calls whose paths come on standard input, as a worker process."""
    for line in sys.stdin:
        job = Path(json.loads(line))
        try:
            function, arguments = _load(job)
            result = function(*arguments)
        except Exception as error:  # noqa: BLE001, as the parent reports it
            interrupts.release()
            result = Lost(sentence(error))
        _dump(job.with_suffix(".result"), result)
        interrupts.release()
    return 0


def spread(
    function: Callable[..., Any],
    calls: Sequence[Sequence[Any]],
    processes: int,
    finished: Callable[[int, Any], bool],
) -> None:
    """Make the calls in worker processes, in order, and pass each one's index and result to `finished`.

    `finished` returns whether that worker may take another call.

    After an interruption it still hears of every call that was begun. No worker outlives this.
    """
    waiting = list(enumerate(calls))[::-1]
    everyone: list[Worker] = []
    idle: list[Worker] = []
    busy: dict[Worker, int] = {}
    with tempfile.TemporaryDirectory(prefix="bonesetter-", ignore_cleanup_errors=True) as folder:
        try:
            while waiting or busy:
                interrupts.hold()
                while waiting and len(busy) < processes:
                    index, arguments = waiting.pop()
                    if not idle:
                        idle.append(Worker(Path(folder)))
                        everyone = [worker for worker in everyone if worker.process.poll() is None] + idle
                    busy[worker := idle.pop()] = index
                    worker.send(index, function, arguments)
                for worker in [worker for worker in busy if worker.is_done()]:
                    result = worker.result()
                    if finished(busy.pop(worker), result) and not isinstance(result, Lost):
                        idle.append(worker)
                    else:
                        worker.wait()
                interrupts.release()
                time.sleep(0.005)
        finally:
            for worker in busy:
                worker.process.terminate()
            for worker in everyone:
                worker.wait()
            for worker, index in busy.items():
                finished(index, Lost("", True) if isinstance(result := worker.result(), Lost) else result)


def mapper(processes: int) -> Callable[..., list[Any]]:
    """Return a function that works like `map`, in several processes."""

    def mapped(function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        results: dict[int, Any] = {}

        def finished(index: int, result: Any) -> bool:
            if isinstance(result, Lost) and not result.interrupted:
                raise BonesetterError(result.cause)
            results[index] = result
            return True

        spread(function, list(zip(*columns)), processes, finished)
        return [results[index] for index in range(len(results))]

    return mapped


class Worker:
    def __init__(self, folder: Path) -> None:
        """Start the process. Its temporary files go in the folder, so that they are removed even if it is killed."""
        blender, quiet = getattr(getattr(sys.modules.get("bpy"), "app", None), "binary_path", ""), subprocess.DEVNULL
        program = [blender, "--command", "bonesetter"] if blender else [sys.executable, "-m", "bonesetter"]
        environment = os.environ | _ONE_THREAD | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder))
        self._folder = folder
        self.process = subprocess.Popen(
            [*program, SERVE], 0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=environment
        )

    def send(self, number: int, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        assert self.process.stdin is not None
        self._result = self._folder / f"{number}.result"
        _dump(job := self._result.with_suffix(".call"), (function, arguments))
        with suppress(OSError):  # it has died, which its status shows
            self.process.stdin.write(json.dumps(str(job)).encode() + b"\n")

    def is_done(self) -> bool:
        return self.process.poll() is not None or self._result.exists()

    def result(self) -> Any:
        if self._result.exists():
            return _load(self._result)
        status = self.process.returncode
        how = f"was killed by signal {-status}" if status < 0 else f"stopped with status {status}"
        return Lost(f"its process {how}.")

    def wait(self) -> None:
        assert self.process.stdin is not None
        self.process.stdin.close()
        try:
            self.process.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def _dump(path: Path, value: Any) -> None:
    (draft := path.with_suffix(".draft")).write_bytes(f"{_PACKAGE}\n".encode() + pickle.dumps(value))
    draft.replace(path)


def _load(path: Path) -> Any:
    """Return a dumped value and remove its file. The package may have another name here than where it was dumped."""

    class Renaming(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            ours = module.startswith(f"{package}.")
            return super().find_class(_PACKAGE + module.removeprefix(package) if ours else module, name)

    with path.open("rb") as file:
        package = file.readline().decode().strip()
        value = Renaming(file).load()
    path.unlink()
    return value
