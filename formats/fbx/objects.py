"""An FBX file's objects, by their ids, and the connections between them."""

from __future__ import annotations

from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np

from .ascii import AsciiFbx
from .binary import BinaryFbx
from .curves import FbxCurve
from .element import Element

Connections = dict[int, list[tuple[int, str]]]  # by object: each other object, and the property that they meet at
_LABELS = {"Vector3D": "Vector"}  # which Blender's importer expects beside a property's type


class Objects:
    def __init__(self, form: AsciiFbx | BinaryFbx, ticks: float) -> None:
        self.form, self.ticks = form, ticks
        self.inputs: Connections = defaultdict(list)
        self.outputs: Connections = defaultdict(list)
        self._elements = {each.values[0]: each for each in form.root.find("Objects").children or () if each.values}
        self._free_ids = (number for number in count(1_000_000) if number not in self._elements)
        self._connections: dict[tuple[int, int, str], list[Element]] = defaultdict(list)
        self._templates: dict[str, dict[str, list[Any]]] = {}
        self._object_list, self._connection_list = form.root.find("Objects"), form.root.find("Connections")
        for connection in self._connection_list.all("C"):
            self._index(connection, *connection.values[1:4])

    def __getitem__(self, number: int) -> Element:
        return self._elements[number]

    def all(self, kind: str) -> list[int]:
        return [number for number, element in self._elements.items() if element.name == kind]

    def inside(self, target: int, kind: str) -> list[int]:
        """Return the objects of one kind that are connected to a target, in the file's order."""
        return [source for source, _ in self.inputs[target] if self[source].name == kind]

    def name(self, number: int) -> str:
        return self.form.name(self[number].values[1])

    def properties(self, number: int) -> dict[str, list[Any]]:
        """Return an object's properties, with the defaults that the file gives its kind."""
        kind = self[number].name
        if kind not in self._templates:
            self._templates[kind] = (self._definition(kind) or Element("")).find("PropertyTemplate").properties()
        return self._templates[kind] | self[number].properties()

    def curves_of(self, curve_node: int) -> dict[str, int]:
        """Return a curve node's curves, by the component that each drives."""
        return {at: curve for curve, at in self.inputs[curve_node] if self[curve].name == "AnimationCurve"}

    def keys(self, curve: int) -> FbxCurve:
        return FbxCurve(self[curve], self.ticks, isinstance(self.form, AsciiFbx), self.form.version)

    def add(self, kind: str, label: str, children: list[Element], sort: str = "") -> int:
        """Add an object, and return its id. `label` comes from `form.label`."""
        number = next(self._free_ids)
        self._elements[number] = Element(kind, number, label, sort, children=children)
        self._object_list.add(self[number])
        definitions = self.form.root.find("Definitions")
        if (own := self._definition(kind)) is None:
            definitions.add(own := Element("ObjectType", kind, children=[Element("Count", np.int32(0))]))
        for total in (definitions.find("Count"), own.find("Count")):
            total.set(np.int32(total.value(0) + 1))
        return number

    def remove(self, number: int) -> None:
        """Take out an object that has no connections left."""
        self[number].removed = True
        for owner in (self.form.root.find("Definitions"), self._definition(self[number].name) or Element("")):
            owner.find("Count").set(np.int32(owner.find("Count").value(1) - 1))

    def connect(self, source: int, target: int, at: str = "") -> None:
        connection = Element("C", "OP", source, target, at) if at else Element("C", "OO", source, target)
        self._connection_list.add(connection)
        self._index(connection, source, target, at)

    def disconnect(self, source: int, target: int, at: str = "") -> None:
        for connection in self._connections.pop((source, target, at), []):
            connection.removed = True
            self.inputs[target].remove((source, at))
            self.outputs[source].remove((target, at))

    def _index(self, connection: Element, source: int, target: int, at: str = "") -> None:
        if source in self._elements and target in self._elements:
            self._connections[source, target, at].append(connection)
            self.inputs[target].append((source, at))
            self.outputs[source].append((target, at))

    def _definition(self, kind: str) -> Element | None:
        definitions = self.form.root.find("Definitions").all("ObjectType")
        return next((each for each in definitions if each.value() == kind), None)


def set_property(element: Element, name: str, kind: str, flags: str, *values: Any) -> None:
    """Set a property's values, and add the flags to any that it has. `kind` is its type, in case it is new."""
    if not element.all("Properties70"):
        element.add(Element("Properties70", children=[]))
    listed = next((each for each in element.find("Properties70").all("P") if each.value() == name), None)
    if listed is None:
        element.find("Properties70").add(Element("P", name, kind, _LABELS.get(kind, ""), flags, *values))
    else:
        listed.set(*listed.values[:3], flags + listed.values[3].lstrip(flags), *values)
