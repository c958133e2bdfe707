"""The base of the classes that describe one kind of value each."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final

from librt.strings import BytesWriter, write_i64_le, write_u32_le

from pyschema.errors import DataError, DecodeError, OverLimit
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

    @abstractmethod
    def load(self, buffer: Buffer, position: i64) -> object:
        """Read an inline value, at a position that the caller has checked."""

    @abstractmethod
    def store(self, out: BytesWriter, value: object) -> None:
        """Append what the holder of a value stores: the value once it is checked, or room for its offset."""


class Indirect(Kind):
    """A string, vector or union lies behind an offset, which has 64 bits if it `is_far`."""

    def __init__(self, is_far: bool) -> None:
        super().__init__(8 if is_far else 4, 8 if is_far else 4, POINTER_COST + OBJECT_COST, False)
        self.is_far = is_far

    def load(self, buffer: Buffer, position: i64) -> object:
        raise TypeError("this kind is not inline")

    def store(self, out: BytesWriter, value: object) -> None:
        write_length(out, 0, self.size)


class Lazy:
    """A table, struct or vector that a view has found in a buffer, and not yet read."""

    def __init__(self, buffer: Buffer, holder: Lazy | None, step: object, kind: Kind, depth: i64) -> None:
        self.buffer: Final = buffer
        self.holder: Final = holder
        self.step: Final = step
        """The field name or index that leads here from the holder."""
        self.kind: Final = kind
        self.depth = depth
        self.start: i64 = 0
        """Where a table lies, or a vector's first element. It is 0 for a part that has a `loan`."""
        self.loan: Any = None
        """The `editing.Loan` whose buffer this part reads, if an assignment could replace the part."""

    @abstractmethod
    def read(self, buffer: Buffer) -> object: ...

    def whole(self) -> object:
        """Read all of this part as `from_bytes` would have."""
        return self.within_budgets(self.read)

    def within_budgets(self, job: Callable[..., object], *arguments: object) -> object:
        """Run a job that reads or walks all of this part, on a buffer that has budgets of its own."""
        try:
            return collector.paused(job, self.buffer.again(), *arguments)
        except DecodeError as error:
            raise self.located(error) from None
        except RecursionError:
            raise self.located(OverLimit(RECURSION)) from None

    def located(self, error: DataError) -> DataError:
        """Put the way from the root to here in front of an error's path."""
        part: Lazy | None = self
        while part is not None:
            assert isinstance(part.step, (str, int))
            error.inside(part.step)
            part = part.holder
        return error


def write_length(out: BytesWriter, count: i64, size: i64) -> None:
    """Append a length or an offset, of 4 or 8 bytes."""
    if size == 8:
        write_i64_le(out, count)
    else:
        write_u32_le(out, int(count))


def pad(out: BytesWriter, count: i64) -> None:
    """Append zeros, eight at a time."""
    if count:
        end: i64 = len(out) + count
        while len(out) < end:
            write_i64_le(out, 0)
        out.truncate(end)
