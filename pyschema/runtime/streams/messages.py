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
from pyschema.runtime.mirror.markers import Incomplete
from pyschema.runtime.plan.records import TablePlan

if TYPE_CHECKING:
    from mypy_extensions import i64

PREFIX_SIZE: Final = 4
PIECE_SIZE: Final = 1 << 20
"""A longer message is read piece by piece, so that memory is taken only for bytes that have arrived."""

_EMPTY: Final[Any] = b""
"""Adding memory to this is the quickest way to make bytes of it."""

MORE: Final = object()
END: Final = object()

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
        self.skips_bulk = False
        self.reader: Callable[[Buffer], object] | None = None
        """If this is set, it is handed each message, and no value is made."""
        self.count: i64 = 0
        self.position: i64 = 0
        """Where the next message starts in the stream."""
        self.pieces: Final[list[bytes]] = []
        self.arrived: i64 = 0
        """How many bytes of the next message are in `pieces`."""
        self.size: i64 = 0
        """The size that the next message states, or 0 while that is not known."""
        self.breakage: tuple[str, int] | None = None
        """Why and where a frame was broken. No later message can be found, so each further step raises."""

    def fault(self, reason: str) -> DecodeError:
        hint = _ONLY_ONE if self.count == 1 else ""
        self.breakage = f"message {self.count} {reason}{hint}", self.position
        return DecodeError(self.breakage[0], "", self.position)

    def refuse_if_broken(self) -> None:
        if self.breakage is not None:
            raise DecodeError(self.breakage[0], "", self.breakage[1])

    def size_at(self, memory: Any, start: i64) -> i64:
        """Return the size that a message's prefix states."""
        left: i64 = len(memory) - start
        if left < PREFIX_SIZE:
            raise self.fault(f"is cut off: the stream ends after {left} of the 4 bytes of its size prefix")
        if isinstance(memory, bytes):
            return int(read_u32_le(memory, start))
        return _UNPACK_PREFIX(memory, start)[0]  # type: ignore[no-any-return]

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

    def cut_off(self, size: i64, arrived: i64) -> DecodeError:
        return self.fault(f"is cut off: its size prefix says {size} bytes, but {arrived} follow it")

    def read(self, buffer: Buffer) -> object:
        """Read the next message, which is all of `buffer`. The stream moves past it even if it is damaged."""
        buffer.allows_non_utf8, buffer.skips_bulk = self.allow_non_utf8, self.skips_bulk
        try:
            return self._whole_message(buffer) if self.reader is None else self.reader(buffer)
        except DecodeError as error:
            error.offset = (error.offset or 0) - buffer.start + self.position
            error.reason += f", in message {self.count}"
            raise
        finally:
            buffer.release()
            self.count += 1
            self.position += buffer.end - buffer.start

    def refuse_if_covering(self, frame: Buffer) -> None:
        """Make the check of `_whole_message` for a frame that was read only in part, where it could fail."""
        size: i64 = _SMALLEST_MESSAGE
        while frame.end - size - PREFIX_SIZE >= frame.reach:
            if frame.uint32(frame.end - size - PREFIX_SIZE) == size:
                self._whole_message(frame.part(frame.start, frame.end, False))
                return
            size += 4

    def _whole_message(self, frame: Buffer) -> object:
        value = self._root_table(frame)
        if frame.end - frame.reach > _SMALLEST_MESSAGE and self._covers_messages(frame, value):
            raise DecodeError("the size prefix is too large: it covers the next message", "", frame.start)
        return value

    def _root_table(self, buffer: Buffer) -> object:
        root = self.roots[0] if len(self.roots) == 1 else root_of(buffer, self.roots, True)
        return read_buffer(buffer, root, True, self.check_identifier)

    def _covers_messages(self, frame: Buffer, value: object) -> bool:
        """Tell whether the bytes that follow a message's value in its frame are sound messages themselves."""
        if not isinstance(value, Incomplete) or value.__trailing_bytes__ <= 0:
            return False
        start: i64 = frame.end - value.__trailing_bytes__
        while start + PREFIX_SIZE < frame.end and not frame.uint32(start):
            start += PREFIX_SIZE
        try:
            while start < frame.end:
                rest = frame.part(start, frame.end, False)
                self._root_table(rest)
                start = rest.end
        except DecodeError:
            return False
        return True

    def wanted(self) -> int:
        """Say how many bytes to ask the source for. It is never more than the next message lacks."""
        self.refuse_if_broken()
        return min(PREFIX_SIZE + self.size - self.arrived, PIECE_SIZE)

    def take(self, piece: bytes | None) -> object:
        """Take what the source gave. Returns the message that this completes, or `MORE`, or `END`."""
        if piece is None:
            raise BlockingIOError("the source is non-blocking, and has no data yet")
        if not piece and not self.arrived:
            return END
        self.pieces.append(piece)
        self.arrived += len(piece)
        if not self.size and (self.arrived == PREFIX_SIZE or not piece):
            self.size = self.checked(self.size_at(b"".join(self.pieces), 0))
        if not piece:
            raise self.cut_off(self.size, self.arrived - PREFIX_SIZE)
        if self.arrived < PREFIX_SIZE + self.size:
            return MORE
        data = b"".join(self.pieces)
        self.pieces.clear()
        self.size = self.arrived = 0
        return self.read(Buffer(data, None, 0, len(data), self.limits, False))

    def next_from(self, read: Callable[[int], bytes | None]) -> object:
        """Read the next message of a file. Raises `StopIteration` at the end."""
        while (value := self.take(read(self.wanted()))) is MORE:
            pass
        if value is END:
            raise StopIteration
        return value

    def next_in(self, data: Any) -> object:
        """Read the next message in memory, which may change, grow or be closed later and so is not kept."""
        self.refuse_if_broken()
        cls = type(data)
        memory = data if cls is bytes or cls is bytearray or cls is mmap else _as_bytes(data)
        start = self.position
        left: i64 = len(memory) - start - PREFIX_SIZE
        try:
            if left <= -PREFIX_SIZE:
                raise StopIteration
            size = self.size_at(memory, start)
            if size > left:
                raise self.cut_off(size, left)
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


@final
class FromPieces:
    """Reads ahead in large pieces, which is quicker, for a caller that wants all that the source has."""

    def __init__(self, messages: Messages, read: Callable[[int], bytes | None]) -> None:
        self.messages: Final = messages
        self.read: Final = read
        self.piece = b""
        self.start: i64 = 0
        """Where the bytes of the piece start that no message has taken yet."""

    def __iter__(self) -> FromPieces:
        return self

    def __next__(self) -> object:
        piece, start = self.piece, self.start
        if start + PREFIX_SIZE <= len(piece):
            end = start + PREFIX_SIZE + self.messages.checked(int(read_u32_le(piece, start)))
            if end <= len(piece):
                self.start = end
                return self.messages.read(Buffer(piece, None, start, end, self.messages.limits, False))
        return self.messages.next_from(self._take)

    def _take(self, size: int) -> bytes | None:
        if self.start == len(self.piece):
            piece = self.read(PIECE_SIZE)
            if not piece:
                return piece
            self.piece, self.start = piece, 0
        taken = self.piece[self.start : self.start + size]
        self.start += len(taken)
        return taken
