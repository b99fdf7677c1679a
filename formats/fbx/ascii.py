"""The ASCII form. The text is kept, so writing changes only the elements that were changed or added."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ..encoding import decode
from ..text import LineError, to_number
from .element import MAX_NESTING, Element, OldFbxError

_GAP = re.compile(r"(?:[\s\ufeff]++|;[^\n]*+)*+")
# Values run to the end of the line, and on from there after or before a comma.
_ELEMENT = re.compile(
    r'([\w|-]++):(?:[ \t]*+\*\d++\s*+\{([^}]*+)\}|((?:"[^"]*+"|,\s*+|[^"{};,\r\n]++|[\r\n]\s*+(?=,))*+)(\s*+\{)?)'
)
_VALUE = re.compile(r'"([^"]*)"|([^\s,"]+)')
_WHOLE = re.compile(r"[-+]?\d{1,19}")
_PER_LINE = 100  # values of an array


@dataclass
class _Span:
    start: int
    end: int
    text: tuple[int, int]  # of its values
    is_array: bool
    closing: int = 0  # where its block's last brace is


class AsciiFbx:
    def __init__(self, data: bytes) -> None:
        self.text, self._encoding = decode(data)
        stated = re.search(r"FBXVersion:\s*(\d{1,9})", self.text[:10_000])
        if not stated:
            raise BonesetterError("cannot read it (this is not an FBX file).")
        self.version = int(stated[1])
        if self.version < 7000:
            raise OldFbxError
        self._newline = "\r\n" if "\r\n" in self.text[:10_000] else "\n"
        self.root = self._parse()

    @staticmethod
    def label(name: str, kind: str) -> str:
        return f"{kind}::{name}"

    @staticmethod
    def name(label: str) -> str:
        return label.split("::", 1)[-1]

    def dump(self) -> bytes:
        parts, at = [], 0
        for start, end, text in self._edits(self.root, 0):
            parts += [self.text[at:start], text.replace("\n", self._newline)]
            at = end
        return self._encoding.encode("".join([*parts, self.text[at:]]))

    def _parse(self) -> Element:
        stack, at = [Element("", children=[])], 0
        while (at := _GAP.match(self.text, at).end()) < len(self.text):  # type: ignore[union-attr]
            if self.text[at] == "}" and len(stack) > 1:
                stack.pop().source.closing, at = at, at + 1
                continue
            if not (match := _ELEMENT.match(self.text, at)) or len(stack) > MAX_NESTING:
                raise LineError(self._line(at), "this does not belong in an FBX file")
            is_array = match.start(2) >= 0
            span = _Span(at, match.end(), match.span(2 if is_array else 3), is_array)
            stack[-1].add(element := Element.found(match[1], span, self._decode))
            if match[4]:
                element.children = []
                stack.append(element)
            at = match.end()
        if len(stack) > 1:
            raise LineError(self._line(at), "the file ends with a block still open")
        return stack[0]

    def _line(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1

    def _decode(self, element: Element) -> list[Any]:
        text = self.text[slice(*element.source.text)]
        if not element.source.is_array:
            return [
                _parse_word(word) if word else quoted.replace("&quot;", '"') for quoted, word in _VALUE.findall(text)
            ]
        words = text.partition(":")[2].replace(",", " ").split()
        for dtype in (np.int64, float):
            try:
                return [np.array(words, dtype)]
            except (ValueError, OverflowError):
                continue
        line = self._line(element.source.start)
        return [np.array([to_number(word, line) for word in words])]

    def _edits(self, element: Element, depth: int) -> Iterator[tuple[int, int, str]]:
        """Yield the start, the end and the new text of each stretch that has changed, in the file's order."""
        for child in element.children or ():
            if child.removed:
                if child.source is not None:
                    yield child.source.start, child.source.closing + 1 if child.source.closing else child.source.end, ""
            elif child.source is None:
                at = element.source.closing
                yield at, at, f"\t{_element_text(child, depth)}\n" + "\t" * (depth - 1)
            elif child.changed:
                yield child.source.start, child.source.end, _element_text(child, depth)
            else:
                yield from self._edits(child, depth + 1)


def _parse_word(word: str) -> Any:
    if _WHOLE.fullmatch(word):
        return int(word)
    try:
        return float(word)
    except ValueError:
        return word


def _element_text(element: Element, depth: int) -> str:
    indent = "\t" * depth
    if isinstance(array := element.value(), np.ndarray):
        words = list(map(_value_text, array.tolist()))
        lines = ",\n".join(",".join(words[at : at + _PER_LINE]) for at in range(0, len(words), _PER_LINE))
        return f"{element.name}: *{len(array)} {{\n{indent}\ta: {lines}\n{indent}}}"
    head = f"{element.name}: {', '.join(map(_value_text, element.values))}"
    if element.children is None:
        return head
    inner = "".join(f"{indent}\t{_element_text(child, depth + 1)}\n" for child in element.children)
    return f"{head} {{\n{inner}{indent}}}"


def _value_text(value: Any) -> str:
    return '"' + value.replace('"', "&quot;") + '"' if isinstance(value, str) else str(value).removesuffix(".0")
