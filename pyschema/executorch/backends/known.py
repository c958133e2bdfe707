"""The backends whose payloads can be read. A backend's record and mirror are imported when first needed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from pyschema.errors import Error
from pyschema.executorch.backends.description import DelegateDescription
from pyschema.executorch.backends.payload import NewerPayload, payload_head

if TYPE_CHECKING:
    from pyschema.executorch.backends.backend import Backend
    from pyschema.vulkan_schema import VkGraph
    from pyschema.xnnpack_schema import XNNGraph

Graph: TypeAlias = "XNNGraph | VkGraph"

NAMES = ("XnnpackBackend", "VulkanBackend")


def backend_named(name: str) -> Backend:
    """The record of a backend. Raises `Error` if there is none."""
    if name == "XnnpackBackend":
        from pyschema.executorch.backends.xnnpack import XNNPACK

        return XNNPACK
    if name == "VulkanBackend":
        from pyschema.executorch.backends.vulkan import VULKAN

        return VULKAN
    raise Error(f"there is no schema for the backend {name!r}, only for {' and '.join(NAMES)}")


def read_graph(name: str, payload: memoryview) -> Graph:
    """The mirror of a payload's FlatBuffer. Raises `Error` if its format is unknown."""
    try:
        graph: Graph = backend_named(name).read(payload)[0]
    except NewerPayload as error:
        raise Error(f"there is no schema for {name}'s {error}") from None
    return graph


def describe(name: str, payload: memoryview) -> DelegateDescription:
    """What a payload holds, or why that is not known. Raises `DecodeError` if it is damaged."""
    if name not in NAMES:
        return DelegateDescription(name, "unknown backend")
    try:
        return backend_named(name).describe(payload)
    except NewerPayload as error:
        return DelegateDescription(name, str(error))


def with_keys(
    name: str, payload: memoryview, keys: Mapping[int, tuple[str, int]]
) -> tuple[bytes, memoryview]:
    """A payload in which some constants, by number, have another key and size: its head, and its constants.

    Raises `EncodeError` if that would lose fields of a newer schema.
    """
    backend = backend_named(name)
    graph, parts = backend.read(payload)
    for number, (key, size) in keys.items():
        backend.set_key(graph, number, key, size)
    # A copy of the root forgets any padding that followed the FlatBuffer.
    flatbuffer = replace(graph).to_bytes() if keys else bytes(parts.graph)
    constants = parts.constants or memoryview(b"")
    return payload_head(backend.magic, flatbuffer, len(constants)), constants
