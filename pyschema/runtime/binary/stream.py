"""Size-prefixed buffers one after another, and telling their roots apart by file identifier."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Final, final

from librt.strings import read_u32_le

from pyschema.errors import DecodeError
from pyschema.runtime.binary.decode import read_buffer
from pyschema.runtime.binary.identifiers import wrong_identifier
from pyschema.runtime.buffer import Buffer, open_buffer
from pyschema.runtime.limits import Limits
from pyschema.runtime.plan.records import TablePlan

if TYPE_CHECKING:
    from mypy_extensions import i64

PREFIX_SIZE: Final = 4
PIECE_SIZE: Final = 1 << 20
"""A longer message is read piece by piece, so that memory is taken only for bytes that have arrived."""

_SMALLEST_MESSAGE: Final = 12


def root_of(buffer: Buffer, roots: list[TablePlan], size_prefixed: bool) -> TablePlan:
    """The root whose identifier the buffer has."""
    place = buffer.start + (8 if size_prefixed else 4)
    if buffer.end - place < 4:
        raise DecodeError(f"{buffer.end - buffer.start} bytes are too few for a FlatBuffer", "", buffer.start)
    found = buffer.uint32(place)
    for root in roots:
        if root.identifier and root.identifier_number == found:
            return root
    raise wrong_identifier(buffer, [root.identifier for root in roots], size_prefixed)


@final
class Messages:
    """Reads the messages of one stream, and knows how far it has come."""

    def __init__(
        self,
        roots: list[TablePlan],
        max_size: i64,
        check_identifier: bool,
        allow_non_utf8: bool,
        limits: Limits | None,
    ) -> None:
        self.roots: Final = roots
        self.max_size = max_size
        self.check_identifier = check_identifier
        self.allow_non_utf8 = allow_non_utf8
        self.limits: Final = limits
        self.count: i64 = 0
        self.position: i64 = 0
        """Of the next message in the stream."""

    def fault(self, reason: str) -> DecodeError:
        return DecodeError(f"message {self.count} {reason}", "", self.position)

    def size_in(self, prefix: bytes) -> i64:
        """The size that a message's prefix states."""
        if len(prefix) < PREFIX_SIZE:
            raise self.fault(
                f"is cut off: the stream ends after {len(prefix)} of the 4 bytes of its size prefix"
            )
        return self.checked(int(read_u32_le(prefix, 0)))

    def checked(self, size: i64) -> i64:
        if size < _SMALLEST_MESSAGE:
            raise self.fault(f"has a size prefix of {size} bytes, too few for a FlatBuffer")
        if size > self.max_size:
            raise self.fault(
                f"has a size prefix of {size} bytes, more than the {self.max_size} allowed; "
                "if this is a stream of size-prefixed buffers, max_size=... raises that limit"
            )
        return size

    def cut_off(self, size: i64, arrived: i64) -> DecodeError:
        return self.fault(f"is cut off: its size prefix says {size} bytes, but {arrived} follow it")

    def read(self, buffer: Buffer) -> object:
        """Read the next message, which is all of `buffer`."""
        buffer.allows_non_utf8 = self.allow_non_utf8
        try:
            root = self.roots[0] if len(self.roots) == 1 else root_of(buffer, self.roots, True)
            value = read_buffer(buffer, root, True, self.check_identifier)
        except DecodeError as error:
            buffer.release()
            error.offset = (error.offset or 0) - buffer.start + self.position
            error.reason += f", in message {self.count}"
            raise
        self.count += 1
        self.position += buffer.end - buffer.start
        return value

    def read_pieces(self, pieces: list[bytes], size: i64) -> object:
        """Read the next message from its prefix and all that has arrived of its `size` bytes."""
        data = b"".join(pieces)
        if len(data) < PREFIX_SIZE + size:
            raise self.cut_off(size, len(data) - PREFIX_SIZE)
        return self.read(Buffer(data, None, 0, len(data), self.limits, False))


def from_memory(messages: Messages, data: object) -> Iterator[object]:
    whole = open_buffer(data, messages.limits, False)
    try:
        while messages.position < whole.end:
            start = messages.position
            left = whole.end - start - PREFIX_SIZE
            size = (
                messages.size_in(whole.copy(start, left + PREFIX_SIZE)) if left < 0 else whole.uint32(start)
            )
            if size > left:
                raise messages.cut_off(size, left)
            yield messages.read(whole.part(start, start + PREFIX_SIZE + messages.checked(size), False))
    finally:
        whole.release()


def from_file(messages: Messages, read: Callable[[int], bytes]) -> Iterator[object]:
    """Never asks for a byte past the message that it hands out, so it suits sockets and pipes."""
    while prefix := b"".join(_read_up_to(read, PREFIX_SIZE, [])):
        size = messages.size_in(prefix)
        yield messages.read_pieces(_read_up_to(read, size, [prefix]), size)


def _read_up_to(read: Callable[[int], bytes], size: i64, pieces: list[bytes]) -> list[bytes]:
    while size and (piece := read(min(size, PIECE_SIZE))):
        pieces.append(piece)
        size -= len(piece)
    return pieces
