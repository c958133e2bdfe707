"""What XNNPACK's and Vulkan's payloads have in common: a header, a graph, and constants after it."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from pyschema.errors import DecodeError, Error
from pyschema.executorch.backends.description import DelegateTensor, StoredBytes
from pyschema.executorch.format.alignment import TENSOR_ALIGNMENT, align_up

KEYED = 2**64 - 1
"""The offset of a constant that is found by its key."""

# Four unused bytes, the magic, the header's length, and the offset and size of the graph and the constants.
_HEADER = struct.Struct("<4x4sHIIIQ")


class NewerPayload(Error):
    """A payload names a version of its backend's format that pyschema does not know."""

    def __str__(self) -> str:
        return f"there is no schema for the {self.args[0]}"


class Payload(NamedTuple):
    graph: memoryview
    """The FlatBuffer."""
    constants: memoryview | None
    """The bytes after the FlatBuffer, or None if the payload has no header."""

    @classmethod
    def read(cls, payload: memoryview, magic: bytes, identifiers: Sequence[bytes]) -> Payload:
        """Take a payload apart. Raises `DecodeError` if it is damaged, or `NewerPayload`."""
        parts = cls(payload, None)
        if _is_one_of(payload, [magic]):
            if len(payload) < _HEADER.size:
                raise DecodeError(f"truncated: {len(payload)} bytes cannot hold a header of {_HEADER.size}")
            *_, graph_start, graph_size, start, size = _HEADER.unpack_from(payload)
            if not graph_start + graph_size <= start <= len(payload) - size:
                raise DecodeError(
                    f"a graph of {graph_size} bytes at {graph_start}, and then {size} bytes of constants "
                    f"at {start}, do not fit in the payload's {len(payload)} bytes",
                    "header",
                )
            parts = cls(payload[graph_start : graph_start + graph_size], payload[start : start + size])
        if not _is_one_of(parts.graph, identifiers):
            found = bytes(parts.graph[4:8])
            raise DecodeError(f"expected the identifier {identifiers[-1].decode()}, found {found!r}")
        return parts

    def constant(self, number: int, offset: int, size: int, key: str | None) -> StoredBytes:
        """Return one entry of the graph's list of constants."""
        if key:
            return StoredBytes(size, key, None, number)
        constants = self.constants or memoryview(b"")
        if offset + size > len(constants):
            raise DecodeError(
                f"bytes {offset} to {offset + size} lie past the {len(constants)} bytes of constants"
            )
        return StoredBytes(size, None, constants[offset : offset + size], number, offset)


def _is_one_of(buffer: memoryview, marks: Sequence[bytes]) -> bool:
    """Say whether bytes 4 to 8 are one of `marks`, which are two letters and a version of two digits."""
    found = bytes(buffer[4:8])
    if len(found) == 4 and found[:2] == marks[-1][:2] and found[2:].isdigit() and found > marks[-1]:
        raise NewerPayload(f"newer payload format {found.decode()}")
    return found in marks


def payload_head(magic: bytes, graph: bytes, size: int) -> bytes:
    """Lay out the header and the graph as the exporter does, for `size` bytes of constants to follow."""
    graph_start = align_up(_HEADER.size, TENSOR_ALIGNMENT)
    start = align_up(graph_start + len(graph), TENSOR_ALIGNMENT)
    header = _HEADER.pack(magic, _HEADER.size, graph_start, len(graph), start, size)
    return header.ljust(graph_start, b"\0") + graph.ljust(start - graph_start, b"\0")


def join_payload(magic: bytes, graph: bytes, constants: bytes) -> bytes:
    return payload_head(magic, graph, len(constants)) + constants


def constant_at(constants: Sequence[StoredBytes], number: int, field: str) -> StoredBytes:
    if number >= len(constants):
        raise DecodeError(f"{number} is out of range: the graph has {len(constants)} constants", field)
    return constants[number]


def check_size(tensor: DelegateTensor) -> None:
    """Raise `DecodeError` if the backend would read past the bytes of a tensor or of its scales."""
    parts = [(str(tensor), tensor.layout, tensor.data)]
    if quantization := tensor.quantization:
        parts.append((f"the scales of {tensor}", quantization.scales_layout, quantization.scales))
    for what, layout, stored in parts:
        if layout and stored and layout.nbytes > stored.size:
            raise DecodeError(f"{layout.nbytes} bytes are needed for {what}, but {stored.size} are stored")
