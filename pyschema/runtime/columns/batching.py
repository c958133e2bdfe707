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
        self.messages: Final = messages
        self.size_prefixed = True
        self.unread: i64 = 0
        """Roughly how many bytes of the last message have not yet become rows."""
        self.shift: i64 = 0
        """What turns a position in that message's buffer into one in the stream."""
        self.size: i64 = 0
        self.count: i64 = 0
        """How many rows of the present batch are complete, also after an error."""

    def fill(self, rows: Iterator[object], most_rows: i64) -> None:
        """Make the next batch. Each step of `rows` gathers one row."""
        self.row.clear()
        self.count = self.size = 0
        self.messages.reader = self._take_message
        try:
            while self.count < most_rows and self.size + self.count * self.row.width < MOST_BYTES:
                if next(rows, _END) is _END:
                    break
                self.count += 1
        finally:
            self.messages.reader = None  # A ring of references would keep a mapped file from closing.

    def elements(self, messages: Iterable[object]) -> Iterator[object]:
        """Gather one element at each step, from the vectors that reading each message leaves."""
        for _ in messages:
            for vector in self.vectors:
                for index in range(vector.length):
                    self._take_element(vector, index)
                    yield None
            self.vectors.clear()

    def read_buffers(self, buffers: Iterable[object], size_prefixed: bool) -> Iterator[object]:
        """Read separate buffers as messages, one at each step."""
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
        plan, room = self.messages.roots[0], buffer.room
        if self.root is not self.row:  # The stream lets go of its own buffer before the rows are gathered.
            buffer = buffer.again()
            self.shift = self.messages.position - buffer.start
            self.root.clear()
        try:
            place = root_place(buffer, plan, self.size_prefixed, self.messages.check_identifier)
            self.root.take_root(buffer, place, buffer.depth)
        except DecodeError as error:
            raise error.inside(plan.name) from None
        if self.size_prefixed:
            self.messages.refuse_if_covering(buffer)
        if self.root is self.row:
            self.size += room - buffer.room

    def _take_element(self, vector: VectorView, index: i64) -> None:
        buffer, room = vector.buffer, vector.buffer.room
        try:
            self.row.take_row(vector, index)
        except DecodeError as error:
            if self.messages.count:
                error.offset = (error.offset or 0) + self.shift
                error.reason += f", in message {self.messages.count - 1}"
            raise
        self.size += room - buffer.room
        self.unread = (buffer.end - buffer.start) * (vector.length - index - 1) // vector.length
