"""Ctrl-C and SIGTERM as a `KeyboardInterrupt`, at a moment when it loses nothing."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@dataclass
class _State:
    received: int = 0
    held: bool = False


_state = _State()


@contextmanager
def handled() -> Iterator[None]:
    _state.received, _state.held = 0, False
    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread may handle signals
            for number in _SIGNALS:
                if (former := signal.getsignal(number)) != signal.SIG_IGN:  # as under nohup
                    signal.signal(number, _receive)
                    stack.callback(signal.signal, number, former or signal.SIG_DFL)
        yield


def hold() -> None:
    """Put off any signal until `release`: an output is about to appear, and the report has to know of it."""
    release()
    _state.held = True


def release() -> None:
    """Stop putting signals off, and raise for one that came, even if a Blender operator swallowed its exception."""
    _state.held = False
    if _state.received:
        raise KeyboardInterrupt


def status() -> int:
    """Return the exit status that a shell reports for the signal."""
    return 128 + (_state.received or signal.SIGINT)


def _receive(number: int, _frame: object) -> None:
    """Raise for the first signal only, so that a second cannot cut the clearing up short."""
    if not _state.received:
        _state.received = number
        if not _state.held:
            raise KeyboardInterrupt
