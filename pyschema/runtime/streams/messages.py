"""A stream is cut into its size-prefixed messages here, whose roots are told apart by file identifier."""

from __future__ import annotations

import struct
from collections.abc import Callable
from mmap import mmap
from typing import TYPE_CHECKING, Any, Final, final

from librt.strings import read_u32_le

from pyschema.errors import DecodeError
from pyschema.runtime.binary.buffer import Buffer
from pyschema.runtime.binary.decode import read_buffer
from pyschema.runtime.binary.identifiers import wrong_identifier
from pyschema.runtime.binary.limits import MAX_BUFFER_SIZE
from pyschema.runtime.binary.walk import Walk
from pyschema.runtime.plan.records import TablePlan

if TYPE_CHECKING:
    from mypy_extensions import i64

PREFIX_SIZE: Final = 4
PIECE_SIZE: Final = 1 << 20
"""A longer message is read piece by piece, so that memory is taken only for bytes that have arrived."""

_EMPTY: Final[Any] = b""
"""Adding memory to this is the quickest way to make bytes of it."""

_SMALLEST_MESSAGE: Final = 12
_UNPACK_PREFIX: Final[Any] = struct.Struct("<I").unpack_from
_ONLY_ONE: Final = "; one buffer with other data after it is read with from_bytes(size_prefixed=True)"


def root_of(buffer: Buffer, roots: list[TablePlan], size_prefixed: bool) -> TablePlan:
    """Return the root whose identifier the buffer has."""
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
        limits: object,
    ) -> None:
        self.roots: Final = roots
        self.max_size = max_size
        self.check_identifier = check_identifier
        self.allow_non_utf8 = allow_non_utf8
        self.limits: Final = limits
        self.reader: Callable[[Buffer], object] | None = None
        """If this is set, it is handed each message, and no value is made."""
        self.count: i64 = 0
        self.position: i64 = 0
        """Where the next message starts in the stream."""
        self.reads_ahead = False
        """Large reads are quicker, for a caller that wants all that the source has."""
        self.data = b""
        self.start: i64 = 0
        """What has arrived from the source, and where in that the next message starts."""
        self.pieces: Final[list[bytes]] = []
        self.lacking: i64 = 0
        """What has arrived since, and how many more bytes complete the next prefix or message."""
        self.breakage: tuple[str, int] | None = None
        """Why and where a frame was broken. No later message can be found, so each further step raises."""

    def fault(self, reason: str) -> DecodeError:
        hint = _ONLY_ONE if self.count == 1 else ""
        self.breakage = f"message {self.count} {reason}{hint}", self.position
        return DecodeError(self.breakage[0], "", self.position)

    def refuse_if_broken(self) -> None:
        if self.breakage is not None:
            raise DecodeError(self.breakage[0], "", self.breakage[1])

    def checked(self, size: i64) -> i64:
        if size < _SMALLEST_MESSAGE:
            raise self.fault(f"has a size prefix of {size} bytes, too few for a FlatBuffer")
        if size > MAX_BUFFER_SIZE:
            raise self.fault(f"has a size prefix of {size} bytes, more than any FlatBuffer has")
        if size > self.max_size:
            raise self.fault(
                f"has a size prefix of {size} bytes, more than the {self.max_size} allowed; "
                "if this is a stream of size-prefixed buffers, max_size=... raises that limit"
            )
        return size

    def cut_off(self, memory: Any, start: i64, left: i64) -> DecodeError:
        """Return the error for a message of which the stream has only `left` bytes."""
        if left < PREFIX_SIZE:
            return self.fault(f"is cut off: the stream ends after {left} of the 4 bytes of its size prefix")
        stated = _size_at(memory, start)
        return self.fault(
            f"is cut off: its size prefix says {stated} bytes, but {left - PREFIX_SIZE} follow it"
        )

    def read(self, buffer: Buffer) -> object:
        """Read the next message, which is all of `buffer`. The stream moves past it even if it is damaged."""
        buffer.allows_non_utf8 = self.allow_non_utf8
        try:
            if self.reader is not None:
                return self.reader(buffer)
            value = read_buffer(buffer, self._root_of(buffer), True, self.check_identifier)
            self.refuse_if_covering(buffer)
            return value
        except DecodeError as error:
            error.offset = (error.offset or 0) - buffer.start + self.position
            error.reason += f", in message {self.count}"
            raise
        finally:
            buffer.release()
            self.count += 1
            self.position += buffer.end - buffer.start

    def _root_of(self, buffer: Buffer) -> TablePlan:
        return self.roots[0] if len(self.roots) == 1 else root_of(buffer, self.roots, True)

    def refuse_if_covering(self, frame: Buffer) -> None:
        """Raise if a message that was just read, perhaps only in part, has further messages in its frame."""
        last = frame.end - PREFIX_SIZE - _SMALLEST_MESSAGE
        while last >= frame.reach and frame.uint32(last) != frame.end - last - PREFIX_SIZE:
            last -= 4
        if last >= frame.reach and self._covers_messages(frame):
            raise DecodeError("the size prefix is too large: it covers the next message", "", frame.start)

    def _covers_messages(self, frame: Buffer) -> bool:
        """Tell whether the bytes after a message's buffer in its frame are sound messages themselves."""
        start: i64 = frame.end - Walk().through(frame.again(), self._root_of(frame), True)
        if start >= frame.end:
            return False
        while start + PREFIX_SIZE < frame.end and not frame.uint32(start):
            start += PREFIX_SIZE
        try:
            while start < frame.end:
                rest = frame.part(start, frame.end, False)
                Walk().through(rest, self._root_of(rest), True, self.check_identifier)
                start = rest.end
        except DecodeError:
            return False
        return True

    def wanted(self) -> i64:
        """Say how many bytes to ask the source for. It is 0 once the next message has arrived."""
        self.refuse_if_broken()
        if self.lacking <= 0:
            self.lacking = self.start + PREFIX_SIZE - len(self.data)
            if self.lacking <= 0:
                self.lacking += self.checked(_size_at(self.data, self.start))
            if self.lacking <= 0:
                return 0
        if self.reads_ahead or self.lacking > PIECE_SIZE:
            return PIECE_SIZE
        return self.lacking

    def take(self, piece: bytes | None) -> bool:
        """Take what the source gave. Returns False at a clean end."""
        if piece is None:
            raise BlockingIOError("the source is non-blocking, and has no data yet")
        if not piece:
            if left := len(self.data) - self.start + sum(map(len, self.pieces)):
                raise self.cut_off(self.data, self.start, left)
            return False
        self.pieces.append(piece)
        self.lacking -= len(piece)
        if self.lacking <= 0:
            if self.start < len(self.data):
                self.pieces.insert(0, self.data[self.start :])
            self.data, self.start = b"".join(self.pieces), 0
            self.pieces.clear()
        return True

    def next_arrived(self) -> object:
        start = self.start
        self.start += PREFIX_SIZE + _size_at(self.data, start)
        return self.read(Buffer(self.data, None, start, self.start, self.limits, False))

    def next_from(self, read: Callable[[int], bytes | None]) -> object:
        """Read the next message of a file. Raises `StopIteration` at the end."""
        while size := self.wanted():
            if not self.take(read(size)):
                raise StopIteration
        return self.next_arrived()

    def next_in(self, data: Any) -> object:
        """Read the next message in memory, which may change, grow or be closed later and so is not kept."""
        self.refuse_if_broken()
        cls = type(data)
        memory = data if cls is bytes or cls is bytearray or cls is mmap else _as_bytes(data)
        start = self.position
        left: i64 = len(memory) - start
        try:
            if left <= 0:
                raise StopIteration
            if left < PREFIX_SIZE or (size := _size_at(memory, start)) > left - PREFIX_SIZE:
                raise self.cut_off(memory, start, left)
            size = PREFIX_SIZE + self.checked(size)
            if isinstance(data, bytes):
                return self.read(Buffer(data, None, start, start + size, self.limits, False))
            if size > PIECE_SIZE:
                return self.read(
                    Buffer(b"", memoryview(memory)[start : start + size], 0, size, self.limits, False)
                )
            buffer = Buffer(_EMPTY + memory[start : start + size], None, 0, size, self.limits, False)
            buffer.copies_arrays = True
            return self.read(buffer)
        finally:
            memory = None  # An error's traceback must not keep the source from being closed.

    def next_in_map(self, mapped: Any) -> object:
        """Like a file, an mmap is read from its position on, and that moves with each message."""
        self.position = mapped.tell()
        try:
            return self.next_in(mapped)
        finally:
            mapped.seek(self.position)


def _as_bytes(data: Any) -> Any:
    memory = memoryview(data)
    return memory.cast("B") if memory.nbytes else b""


def _size_at(memory: Any, start: i64) -> i64:
    """Return the size that a message's prefix states."""
    if isinstance(memory, bytes):
        return int(read_u32_le(memory, start))
    return _UNPACK_PREFIX(memory, start)[0]  # type: ignore[no-any-return]
