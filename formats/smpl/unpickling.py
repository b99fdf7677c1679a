"""A reader of pickles that runs nothing.

A pickle is a program for a stack machine, and Python's own reader calls whatever function it names. This one imports
and calls nothing that a file names. It builds plain containers itself, and looks each name up in the table of
`pickled_types`, whose functions only make arrays. Any other name is refused.
"""

from __future__ import annotations

import codecs
import io
import math
import pickletools
import re
from collections.abc import Callable
from typing import Any

from ...errors import BonesetterError
from .budget import Budget
from .pickled_types import Name, Unfinished, apply_state, array_from, construct, key_of

_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}
_LITERAL = re.compile(r"(SHORT_)?(BIN)?(INT|LONG|FLOAT|STRING|BYTES|UNICODE|BYTEARRAY)\d?")
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_MAX_NESTING = 4  # of pickles inside pickles
_JOBLIB_ARRAY = "NumpyArrayWrapper"


class Unpickler:
    """Reads one pickle from a stream. Tuples and sets become lists, as do arrays of objects. Keys become text.

    `persistent` returns what a PyTorch file stores outside its pickle, given the id that the pickle has for it.
    `nested` reads a PyTorch file that a pickle holds as bytes.
    """

    def __init__(
        self,
        stream: io.BytesIO,
        budget: Budget,
        nested: Callable[[bytes, int], Any],
        persistent: Callable[[Any], Any] | None = None,
        depth: int = 0,
    ) -> None:
        if depth > _MAX_NESTING:
            raise BonesetterError("Its pickles are nested too deeply.")
        self._stream, self._budget, self._depth = stream, budget, depth
        self._nested, self._persistent = nested, persistent
        self._stack: list[Any] = []
        self._outer_stacks: list[list[Any]] = []  # one for each open mark
        self._memo: dict[str, Any] = {}

    def load(self) -> Any:
        while True:
            self._budget.step()
            opcode = _OPCODES.get(code := self._stream.read(1))
            if opcode is None:
                raise ValueError("an unknown instruction" if code else "it is cut short")
            if opcode.name == "STOP":
                return self._stack.pop()
            argument = self._argument(opcode)
            if _LITERAL.fullmatch(opcode.name):
                self._stack.append(argument)
            elif opcode.name in _CONSTANTS:
                self._stack.append(_CONSTANTS[opcode.name])
            elif not self._container_step(opcode.name):
                self._other_step(opcode.name, argument)

    def _argument(self, opcode: Any) -> Any:
        if opcode.name == "STRING":  # Python 2 keeps an array's bytes in one, and pickletools reads only ASCII
            quoted = self._stream.readline().rstrip(b"\r\n")
            return codecs.decode(quoted[1:-1], "unicode_escape")
        return opcode.arg.reader(self._stream) if opcode.arg else None

    def _container_step(self, name: str) -> bool:
        """Carry out an instruction that builds a list or a dictionary. Return False for any other."""
        match name:
            case "EMPTY_LIST" | "EMPTY_TUPLE" | "EMPTY_SET":
                self._stack.append([])
            case "EMPTY_DICT":
                self._stack.append({})
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                items = self._pop(int(name[-1]))
                self._stack.append(items)
            case "LIST" | "TUPLE" | "FROZENSET":
                items = self._pop_to_mark()
                self._stack.append(items)
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._pop(1) if name == "APPEND" else self._pop_to_mark()
                list.extend(self._stack[-1], items)
            case "DICT" | "SETITEM" | "SETITEMS":
                items = self._pop(2) if name == "SETITEM" else self._pop_to_mark()
                if name == "DICT":
                    self._stack.append({})
                dict.update(self._stack[-1], zip(map(key_of, items[::2]), items[1::2]))
            case _:
                return False
        return True

    def _other_step(self, name: str, argument: Any) -> None:
        """Carry out one pickle opcode that is no constant or container, or refuse it by name."""
        match name:
            case "PROTO" | "FRAME":
                pass
            case "MARK":
                self._outer_stacks.append(self._stack)
                self._stack = []
            case "POP" if self._stack:
                self._stack.pop()
            case "POP" | "POP_MARK":
                self._pop_to_mark()
            case "DUP":
                self._stack.append(self._stack[-1])
            case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                self._remember(str(len(self._memo) if name == "MEMOIZE" else argument))
            case "GET" | "BINGET" | "LONG_BINGET":
                self._stack.append(self._memo[str(argument)])
            case "GLOBAL" | "STACK_GLOBAL":
                self._stack.append(Name.allowed(*(argument.split(" ", 1) if name == "GLOBAL" else self._pop(2))))
            case "REDUCE" | "NEWOBJ":
                self._stack.append(self._call(*self._pop(2)))
            case "BUILD":
                self._build(self._stack.pop())
            case "BINPERSID" if self._persistent:
                self._stack.append(self._persistent(self._stack.pop()))
            case _:
                what = argument.replace(" ", ".") if name == "INST" else name
                raise BonesetterError(f"Its pickle uses {what[:80]!r}, which is no array or plain container.")

    def _call(self, function: Name, arguments: list[Any]) -> Any:
        if function.name == "_load_from_bytes":
            self._budget.allocate(len(arguments[0]))
            return self._nested(arguments[0], self._depth + 1)
        return construct(function, arguments, self._budget)

    def _build(self, state: Any) -> None:
        """Give the object on top of the stack its state. A dictionary's attributes are of no use, and are dropped."""
        pending = self._stack[-1]
        if isinstance(pending, Unfinished):
            value = (
                self._joblib_array(state)
                if pending.kind == _JOBLIB_ARRAY
                else apply_state(pending, state, self._budget)
            )
            self._stack[-1] = value
            self._memo.update(dict.fromkeys(pending.memo_keys, value))
            pending.memo_keys.clear()

    def _joblib_array(self, state: dict[str, Any]) -> Any:
        """Return the array whose bytes joblib has put in the stream, just after its description."""
        dtype, shape = state["dtype"], state["shape"]
        if dtype.hasobject:
            return Unpickler(self._stream, self._budget, self._nested, depth=self._depth + 1).load()
        if state.get("numpy_array_alignment_bytes"):
            self._stream.read(self._stream.read(1)[0])
        size = math.prod(map(int, shape[:32])) * dtype.itemsize
        return array_from(self._stream.read(max(size, 0)), dtype, shape, state["order"] == "F", self._budget)

    def _remember(self, key: str) -> None:
        self._memo[key] = value = self._stack[-1]
        if isinstance(value, Unfinished):
            value.memo_keys.append(key)

    def _pop(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _pop_to_mark(self) -> list[Any]:
        items, self._stack = self._stack, self._outer_stacks.pop()
        return items
