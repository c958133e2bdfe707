"""The rows of a stream or of vectors are cut into batches of bounded size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Final, final

from pyschema.errors import DecodeError
from pyschema.runtime.binary.buffer import Buffer, open_buffer
from pyschema.runtime.binary.decode import root_place
from pyschema.runtime.columns.gathering import Gatherer
from pyschema.runtime.columns.picking import ColumnsError
from pyschema.runtime.streams.messages import Messages
from pyschema.runtime.views.parts import VectorView

if TYPE_CHECKING:
    from mypy_extensions import i64

_END: Final = object()
MOST_BYTES: Final = 32 << 20
"""A batch ends with the row that takes it past this size, as the buffers' budgets count it."""


@final
class Batcher:
    """Fills `row` from messages. They are the rows if `root` is `row`; else `root` leads to `vectors`."""

    def __init__(self, row: Gatherer, root: Gatherer, vectors: list[VectorView], messages: Messages) -> None:
        self.row: Final = row
        self.root: Final = root
        self.vectors: Final = vectors
        """The vectors whose elements are the next rows, from the last to the first."""
        self.messages: Final = messages
        self.size_prefixed = True
        self.index: i64 = 0
        """The index of the next row in its vector."""
        self.shift: i64 = 0
        """What turns a position in those vectors' buffer into one in the stream."""
        self.size: i64 = 0
        self.count: i64 = 0
        """How many rows of the present batch are complete, also after an error."""

    def fill(self, source: Iterator[object], most_rows: i64) -> None:
        """Gather the next batch. Each step of `source` reads a message."""
        row, vectors = self.row, self.vectors
        row.clear()
        self.count = self.size = 0
        self.messages.reader = self._take_message
        try:
            while self.count < most_rows and self.size + self.count * row.width < MOST_BYTES:
                if not vectors:
                    if next(source, _END) is _END:
                        break
                    if self.root is row:
                        self.count += 1
                elif self.index < vectors[-1].length:
                    self._take_element(vectors[-1])
                    self.count += 1
                else:
                    vectors.pop()
                    self.index = 0
        finally:
            self.messages.reader = None  # A ring of references would keep a mapped file from closing.

    def position(self) -> int:
        """Roughly how many bytes of the stream, or of the present buffer, have become rows."""
        position = int(self.messages.position)
        if not self.vectors:
            return position
        vector = self.vectors[-1]
        left = int(vector.buffer.end - vector.buffer.start) * int(vector.length - self.index)
        return position - left // max(int(vector.length), 1)

    def read_buffers(self, buffers: Iterable[object], size_prefixed: bool) -> Iterator[object]:
        """Read separate buffers as messages, one at each step, which makes a source for `fill`."""
        messages, self.size_prefixed = self.messages, size_prefixed
        for data in buffers:
            messages.position = 0  # An error counts bytes from the start of its own buffer.
            try:
                buffer = open_buffer(data, messages.limits, False)
            except TypeError:
                reason = f"message {messages.count} is a {type(data).__name__}, and not the bytes of a buffer"
                raise ColumnsError(f"{reason}; a table gives those with to_bytes()") from None
            yield messages.read(buffer)

    def _take_message(self, buffer: Buffer) -> None:
        messages, room = self.messages, buffer.room
        plan = messages.roots[0]
        if self.root is not self.row:  # The stream lets go of its own buffer before the rows are gathered.
            buffer = buffer.part(buffer.start, buffer.end, False)
            self.shift = messages.position - buffer.start
            self.root.clear()
        try:
            place = root_place(buffer, plan, self.size_prefixed, messages.check_identifier)
            self.root.take_root(buffer, place, buffer.depth)
        except DecodeError as error:
            raise error.inside(plan.name) from None
        if self.size_prefixed:
            messages.refuse_if_covering(buffer)
        if self.root is self.row:
            self.size += room - buffer.room
        else:
            self.vectors.reverse()

    def _take_element(self, vector: VectorView) -> None:
        room = vector.buffer.room
        try:
            self.row.take_row(vector, vector.buffer, self.index)
        except DecodeError as error:
            if self.messages.count:
                error.offset = (error.offset or 0) + self.shift
                error.reason += f", in message {self.messages.count - 1}"
            raise
        self.size += room - vector.buffer.room
        self.index += 1
