"""The base of the classes that describe one kind of value each."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from librt.strings import BytesWriter, write_i64_le

from pyschema.errors import DataError, DecodeError
from pyschema.runtime.binary import collector
from pyschema.runtime.binary.buffer import Buffer
from pyschema.runtime.plan.faults import RECURSION

if TYPE_CHECKING:
    from mypy_extensions import i64

OBJECT_COST: Final = 48
POINTER_COST: Final = 8


class Kind:
    """A number, struct or fixed array is inline: it lies where its holder is. The rest is behind offsets."""

    def __init__(self, size: i64, alignment: i64, cost: i64, is_inline: bool) -> None:
        self.size = size
        """What one value takes in its holder: itself, or an offset to it."""
        self.alignment = alignment
        self.cost = cost
        """Roughly the memory that one decoded value takes, beyond what its own reader charges."""
        self.is_inline = is_inline

    def load(self, buffer: Buffer, position: i64) -> object:
        """Read an inline value, at a position that the caller has checked."""
        raise NotImplementedError

    def store(self, out: BytesWriter, value: object) -> None:
        """Check an inline value, and append it."""
        raise NotImplementedError


class Lazy:
    """A table, struct or vector that a view has found in a buffer, and not yet read."""

    def __init__(self, buffer: Buffer, holder: Lazy | None, step: object) -> None:
        self.buffer: Final = buffer
        self.holder: Final = holder
        self.step: Final = step
        """The field name or index that leads here from the holder."""

    def read(self, buffer: Buffer) -> object:
        raise NotImplementedError

    def whole(self, skips_bulk: bool = False) -> object:
        """Read all of this part as `from_bytes` would have, within budgets of its own."""
        buffer = self.buffer.part(self.buffer.start, self.buffer.end, False)
        buffer.skips_bulk = skips_bulk
        try:
            return collector.paused(self.read, buffer)
        except DecodeError as error:
            raise self.located(error) from None
        except RecursionError:
            raise self.located(DecodeError(RECURSION)) from None

    def located(self, error: DataError) -> DataError:
        """Put the way from the root to here in front of an error's path."""
        part: Lazy | None = self
        while part is not None:
            assert isinstance(part.step, (str, int))
            error.inside(part.step)
            part = part.holder
        return error


def pad(out: BytesWriter, count: i64) -> None:
    """Append zeros, eight at a time."""
    if count:
        end: i64 = len(out) + count
        while len(out) < end:
            write_i64_le(out, 0)
        out.truncate(end)
