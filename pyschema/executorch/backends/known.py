"""Choosing the reader for a delegate's backend. A backend's mirror is imported when it is first needed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

from pyschema.errors import Error
from pyschema.executorch.backends.description import DelegateDescription
from pyschema.executorch.backends.payload import NewerPayload, payload_head

if TYPE_CHECKING:
    from pyschema.vulkan_schema import VkGraph
    from pyschema.xnnpack_schema import XNNGraph

Graph: TypeAlias = "XNNGraph | VkGraph"

_MODULES = {"XnnpackBackend": "xnnpack", "VulkanBackend": "vulkan"}


def _reader(backend: str) -> Any:
    return import_module(f"{__package__}.{_MODULES[backend]}")


def read_graph(backend: str, payload: memoryview) -> Graph:
    """The mirror of a payload's FlatBuffer. Raises `Error` if its format is unknown."""
    if backend not in _MODULES:
        raise Error(f"there is no schema for the backend {backend!r}, only for {' and '.join(_MODULES)}")
    try:
        graph: Graph = _reader(backend).read(payload)[0]
    except NewerPayload as error:
        raise Error(f"there is no schema for {backend}'s {error}") from None
    return graph


def describe(backend: str, payload: memoryview) -> DelegateDescription:
    """What a payload holds, or why that is not known. Raises `DecodeError` if it is damaged."""
    if backend not in _MODULES:
        return DelegateDescription(backend, "unknown backend")
    try:
        description: DelegateDescription = _reader(backend).describe(payload)
    except NewerPayload as error:
        return DelegateDescription(backend, str(error))
    return description


def with_keys(
    backend: str, payload: memoryview, keys: Mapping[int, tuple[str, int]]
) -> tuple[bytes, memoryview]:
    """A payload in which some constants, by number, have another key and size: its head, and its constants.

    Raises `EncodeError` if that would lose fields of a newer schema.
    """
    reader = _reader(backend)
    graph, parts = reader.read(payload)
    for number, (key, size) in keys.items():
        reader.set_key(graph, number, key, size)
    # A copy of the root forgets any padding that followed the FlatBuffer.
    flatbuffer = replace(graph).to_bytes() if keys else bytes(parts.graph)
    return payload_head(reader.MAGIC, flatbuffer, len(parts.constants)), parts.constants
