"""The record of all that is known of one backend."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pyschema.executorch.backends.description import DelegateDescription, DelegateTensor
from pyschema.executorch.backends.payload import Payload


class Step(NamedTuple):
    """An instruction or operator. `operands` has its values by role, and `tables` all that it stores.

    `mark` tells it from like steps by something that its operands do not show, such as a delegate's keys.
    """

    name: str
    operands: Mapping[str, int]
    tables: Sequence[object]
    mark: Hashable = None


class Node(NamedTuple):
    """A value. A list has the numbers of its `members`."""

    description: str
    table: object
    members: Sequence[int] = ()


class Outline(NamedTuple):
    """A delegate's graph as steps that refer to values by their position among `nodes`."""

    steps: Iterable[Step]
    nodes: Iterable[Node]
    inputs: Sequence[int]
    outputs: Sequence[int]
    tensors: Mapping[int, DelegateTensor]
    unread: str | None = None
    """A field of the graph that points to bytes which nothing here reads."""


class FieldRoles(NamedTuple):
    """What some fields of a schema, named as `Table.field`, are to its graphs."""

    storage: Collection[str]
    """The fields that say where bytes are kept, or that are no part of the graph."""
    wiring: Collection[str]
    """The fields whose content the outline gives."""
    described: Collection[str]
    """The fields that the description of a node shows."""
    debug: Collection[str]
    memory_plan: Collection[str] = ()


class Backend(NamedTuple):
    """How to read and change a backend's payloads."""

    name: str
    magic: bytes
    """The mark in a payload's header."""
    read: Callable[[memoryview], tuple[Any, Payload]]
    """Gives the mirror of a payload's graph, and the payload's parts."""
    describe: Callable[[memoryview], DelegateDescription]
    outline: Callable[[Any, DelegateDescription], Outline]
    set_key: Callable[[Any, int, str, int], None]
    """Gives the constant of that number in a graph another key and size."""
    fields: FieldRoles
