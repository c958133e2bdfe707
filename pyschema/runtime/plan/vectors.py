"""Vectors, in each of the forms that Python holds them in, and the fixed arrays of structs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final, final

from librt.strings import BytesWriter

from pyschema import model
from pyschema.errors import DecodeError, EncodeError
from pyschema.runtime.binary.buffer import Buffer
from pyschema.runtime.columns.to_tables import Columnar
from pyschema.runtime.flex.reader import verify_flexbuffer
from pyschema.runtime.plan import faults
from pyschema.runtime.plan.kind import Indirect, Kind, Lazy
from pyschema.runtime.plan.numbers import Integer, Number, Real
from pyschema.support.lazy import import_lazily

if TYPE_CHECKING:
    from mypy_extensions import i64

    from pyschema.runtime.plan import arrays

import_lazily(globals(), arrays="pyschema.runtime.plan.arrays")

_FLEXBUFFER_ALIGNMENT: Final = 8
_LARGEST_STRUCT_ALIGNMENT: Final = 32
_SHORT_ARRAY_BYTES: Final = 4096
_LONG_RUN: Final = 64
"""From this many numbers on, `memoryview.tolist` is quicker than a loop."""


class Vector(Indirect):
    """A length and then the elements, behind an offset."""

    def __init__(self, element: Kind, field: model.Field, is_typed: bool = False) -> None:
        super().__init__(field.offset64)
        self.element: Final = element
        self.length_size: i64 = 8 if field.vector64 else 4
        self.is_flexbuffer = field.flexbuffer
        self.holds_buffer = field.flexbuffer or field.nested is not None
        self.empty_alignment: i64 = max(self.length_size, element.alignment)
        """The alignment of an empty vector's content, on which JavaScript's typed arrays insist."""
        self.content_alignment: i64 = max(
            int(self.empty_alignment),
            field.force_align or 1,
            _FLEXBUFFER_ALIGNMENT if field.flexbuffer else 1,
            # Bytes that stay opaque could hold anything.
            _LARGEST_STRUCT_ALIGNMENT if field.nested and not is_typed else 1,
        )

    def locate(self, buffer: Buffer, place: i64) -> tuple[i64, i64]:
        """Return the position of the first element, and the length."""
        start, count = buffer.vector(place, self.is_far, self.length_size, self.element.size)
        if start + count * self.element.size == buffer.reach:
            buffer.last_vector = start, buffer.reach
        return start, count

    def check_flexbuffer(self, data: bytes | memoryview) -> None:
        """Refuse to write bytes that a verifier would not take for a FlexBuffer."""
        try:
            verify_flexbuffer(bytes(data))
        except DecodeError as error:
            raise EncodeError(f"these bytes are no FlexBuffer: {error}") from None


@final
class ListVector(Vector):
    """A vector that Python holds as a list."""


@final
class BytesVector(Vector):
    """A `[ubyte]` held as `bytes`."""


@final
class ArrayVector(Vector):
    """Numbers held as a numpy array."""

    def __init__(self, element: Number, field: model.Field) -> None:
        super().__init__(element, field)
        self.dtype: Final[object] = arrays.DTYPES[element.code]
        self.array_class: Final[object] = arrays.ndarray
        self.absent: Final[object] = arrays.AbsentArray(0, element.code)[:]
        """An empty array that does not own its memory cannot change, so tables can share it."""

    def ready_bytes(self, value: Any) -> bytes | None:
        """Return the bytes of a plain array that needs no converting, and is quicker to copy than to view."""
        if type(value) is not self.array_class or value.dtype is not self.dtype or value.ndim != 1:
            return None
        data: bytes | None = value.tobytes() if len(value) * self.element.size < _SHORT_ARRAY_BYTES else None
        return data


@final
class NestedBuffer(Vector):
    """A `nested_flatbuffer` held as its root table."""

    def __init__(self, element: Kind, field: model.Field, root: Kind) -> None:
        super().__init__(element, field, is_typed=True)
        self.root: Final = root


@final
class FixedArray(Kind):
    def __init__(self, element: Kind, length: i64) -> None:
        super().__init__(element.size * length, element.alignment, element.cost * length, True)
        self.element: Final = element
        self.length = length

    def load(self, buffer: Buffer, position: i64) -> object:
        return load_run(buffer, self.element, position, self.length)

    def store(self, out: BytesWriter, value: object) -> None:
        data = pack_numbers(self.element, value, False)
        self.check_length(len(data) // self.element.size)
        out.write(bytes(data))

    def check_length(self, count: i64) -> None:
        if count != self.length:
            raise EncodeError(f"expected exactly {self.length} elements, found {count}")


def load_run(buffer: Buffer, element: Kind, start: i64, count: i64) -> list[object]:
    """Read inline values that lie end to end."""
    size = element.size
    if count >= _LONG_RUN and isinstance(element, (Integer, Real)):
        numbers: list[object] = buffer.memory(start, count * size).cast(element.code).tolist()  # type: ignore[call-overload]
        return numbers
    return [element.load(buffer, start + index * size) for index in range(count)]


def store_run(out: BytesWriter, element: Kind, items: list[object]) -> None:
    index: i64 = 0
    try:
        for item in items:
            element.store(out, item)
            index += 1
    except EncodeError as error:
        raise error.inside(index) from None


def as_list(value: Any, expected: str) -> list[object]:
    """List the elements of a vector or fixed array. Text, sets, iterators and data frames are refused."""
    if isinstance(value, list):
        return value
    if isinstance(value, Lazy):
        return as_list(value.whole(), expected)
    if isinstance(value, Columnar):
        return value.tables()
    if isinstance(value, Sequence) and not isinstance(value, (str, bytes, bytearray)):
        return list(value)
    if getattr(value, "ndim", 0) == 0 or hasattr(value, "columns"):
        raise faults.wrong_type(expected, value)
    return list(value)


def pack_numbers(element: Kind, value: object, is_bytes_field: bool) -> bytes | memoryview:
    """Pack any sequence or array of numbers, or of structs of them, as it is stored, converting by value."""
    if not isinstance(value, list) and isinstance(element, Number):
        if element.code == "B" or element.code == "b":
            if isinstance(value, bytes):
                return value
            if isinstance(value, (bytearray, memoryview)):
                view = memoryview(value)
                if view.format in ("B", "c") and view.c_contiguous:
                    return view.cast("B") if view.nbytes else b""
        if hasattr(value, "itemsize") or hasattr(value, "__array__"):
            array = arrays.as_array(value)
            if array.dtype.kind != "O" or array.ndim != 1:
                packed: bytes | memoryview = arrays.pack_array(element.scalar, array, is_bytes_field)
                return packed
            value = array.tolist()
    out = BytesWriter()
    store_run(out, element, as_list(value, "bytes" if is_bytes_field else "a list"))
    return out.getvalue()
