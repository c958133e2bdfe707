"""The backends whose payloads can be read. A backend's record and mirror are imported when first needed."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from pyschema.errors import Error
from pyschema.executorch.backends.description import DelegateDescription
from pyschema.executorch.backends.payload import NewerPayload

if TYPE_CHECKING:
    from pyschema.executorch.backends.backend import Backend
    from pyschema.vulkan_schema import VkGraph
    from pyschema.xnnpack_schema import XNNGraph

Graph: TypeAlias = "XNNGraph | VkGraph"

NAMES = ("XnnpackBackend", "VulkanBackend")


def backend_named(name: str) -> Backend:
    """Return the record of a backend. Raises `Error` if there is none."""
    if name == "XnnpackBackend":
        from pyschema.executorch.backends.xnnpack import XNNPACK

        return XNNPACK
    if name == "VulkanBackend":
        from pyschema.executorch.backends.vulkan import VULKAN

        return VULKAN
    raise Error(f"there is no schema for the backend {name!r}, only for {' and '.join(NAMES)}")


def describe(name: str, payload: memoryview) -> DelegateDescription:
    """Return what a payload holds, or why that is not known. Raises `DecodeError` if it is damaged."""
    if name not in NAMES:
        return DelegateDescription(name, "unknown backend")
    try:
        return backend_named(name).describe(payload)
    except NewerPayload as error:
        return DelegateDescription(name, error.args[0])
