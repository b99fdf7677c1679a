"""An FBX file is a tree of elements, each with a name, values and children."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

MAX_NESTING = 64


class OldFbxError(Exception):
    """The file is from before FBX 7, whose animation is laid out another way."""


class Element:
    """Values are numbers, text, bytes or arrays. They are decoded on first use, so a mesh never is."""

    __slots__ = ("_decode", "_values", "changed", "children", "name", "removed", "source")

    def __init__(self, name: str, *values: Any, children: Iterable[Element] | None = None) -> None:
        self.name, self._values = name, list(values)
        self.children = None if children is None else list(children)  # None if it has no block, not even an empty one
        self.source: Any = None  # where the reader found it; None for a new one
        self.changed = False
        self.removed = False  # if so, it is left out when the file is written
        self._decode: Callable[[Element], list[Any]] | None = None

    @classmethod
    def found(cls, name: str, source: Any, decode: Callable[[Element], list[Any]]) -> Element:
        element = cls(name)
        element.source, element._decode = source, decode
        return element

    @property
    def values(self) -> list[Any]:
        if self._decode is not None:
            self._values, self._decode = self._decode(self), None
        return self._values

    def set(self, *values: Any) -> None:
        self._values, self._decode, self.changed = list(values), None, True

    def add(self, child: Element) -> None:
        if self.children is None:
            self.children, self.changed = [], True
        self.children.append(child)

    def all(self, name: str) -> list[Element]:
        return [child for child in self.children or () if child.name == name]

    def find(self, *names: str) -> Element:
        """Return the first element down this path, or an empty one."""
        child = next((child for child in self.children or () if child.name == names[0]), None) or Element(names[0])
        return child.find(*names[1:]) if names[1:] else child

    def value(self, default: Any = None) -> Any:
        return self.values[0] if self.values else default

    def properties(self) -> dict[str, list[Any]]:
        """Return the values of each of its properties, by name."""
        return {each.values[0]: each.values[4:] for each in self.find("Properties70").all("P")}
