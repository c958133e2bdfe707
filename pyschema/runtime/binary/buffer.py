"""One buffer being read. This is the only code that follows offsets, checks bounds and keeps budgets.

A `position` counts from the start of the caller's input. A `place` is the position of an offset.
"""

from __future__ import annotations

import struct
import sys
from mmap import mmap
from typing import TYPE_CHECKING, Any, Final, cast, final

from librt.strings import read_f32_le, read_f64_le, read_i32_le, read_i64_le, read_u16_le

from pyschema.errors import DecodeError, OverLimit
from pyschema.runtime.binary import limits as defaults
from pyschema.runtime.mirror.markers import NonUtf8Str

if TYPE_CHECKING:
    from mypy_extensions import i64

SHARED_FROM: Final = 128
"""Strings and bytes this long are not made anew for each of many references. Shorter ones are paid for with
what holds them."""
SPELLED_OUT_COST: Final = 8
"""What one number takes once JSON or a list spells it out."""

_IS_FREE_THREADED: Final = "free-threading" in sys.version
_PAGE_BITS: Final = 12
_IN_PAGE: Final = 4095
_PAGE_SIZE: Final = 4096 + 8
"""Pages overlap, so that no number lies across two."""
_MOST_PAGES: Final = 512
_FORMS: Final = "BHiqfd"
"""`Buffer._live` takes an index into these format characters."""
_REPEATED_STRING_DISCOUNT: Final = 8
_UNLIMITED: Final = 1 << 60


@final
class _Page:
    def __init__(self, start: i64, data: bytes) -> None:
        self.start = start
        self.data: Final = data


_NO_PAGE: Final = _Page(-1, b"")


@final
class Buffer:
    """Compiled code reads numbers only from `bytes`, so such an input is read directly.

    Any other input is copied a page at a time into a small cache, so a mapped file is never copied whole.
    A lazy buffer, which serves views, keeps no pages: its input may be edited, and threads may share it.
    """

    def __init__(
        self, data: bytes, source: memoryview | None, start: i64, end: i64, limits: object, is_lazy: bool
    ) -> None:
        self.data: Final = data
        self.is_bytes = source is None
        self.copies_arrays = source is not None
        """Arrays share the memory only of a caller's `bytes`, since any other input may change."""
        self.source = source
        self.mapped: Any = None
        """The source as an `mmap`, if it is all of one, whose slices are bytes at once."""
        self.pages: list[_Page] | None = None
        self.casts: list[Any] | None = None
        """A lazy buffer's source as numbers, in each of the `_FORMS` that has been read."""
        self.start = start
        self.end = end
        self.reach = start
        """The end of the furthest thing that has been read."""
        self.last_vector: tuple[i64, i64] = (0, 0)
        """Where the elements start and end of the furthest vector that has been read."""
        self.limits: Final = limits
        self.is_lazy = is_lazy
        self.is_size_prefixed = False
        self.after_stated_size: i64 = 0
        """How many bytes of the input lie past the end that a size prefix states."""
        self.allows_non_utf8 = False
        self.depth: i64 = defaults.DEFAULT_DEPTH
        self.tables: i64 = defaults.BASE_TABLES + ((end - start) >> 2)
        self.room: i64 = defaults.BASE_BYTES + defaults.BYTES_PER_INPUT_BYTE * (end - start)
        self.uncopied: i64 = end - start
        """Vectors that add up to more than the buffer's size overlap."""
        self.unshared: i64 = end - start
        """Long strings that add up to more than the buffer's size are shared, and worth remembering."""
        self.shared: dict[int, object] | None = None
        self.unknown_places: list[int] | None = None
        """Where fields and union members of a newer schema are stored."""
        self.sorted_vectors: set[int] | None = None
        """The starts of the keyed vectors that a search has found to be in order."""
        self.shared_parts: set[int] | None = None
        """The positions that several offsets lead to. The first edit through a view looks for them."""
        if limits is not None:
            self.depth, self.tables, self.room = defaults.allowed(limits, self.tables, self.room)
        if is_lazy:
            self.tables = self.room = _UNLIMITED

    def part(self, start: i64, end: i64, is_lazy: bool) -> Buffer:
        """Return a buffer of some of these bytes, with the same settings and with budgets of its own."""
        part = Buffer(self.data, None if self.is_bytes else self._memory(), start, end, self.limits, is_lazy)
        if self.is_size_prefixed and start == self.start:
            part.is_size_prefixed, part.after_stated_size = True, self.after_stated_size
        part.allows_non_utf8, part.copies_arrays = self.allows_non_utf8, self.copies_arrays
        part.mapped = self.mapped
        if not is_lazy:
            part.pages = self.pages
        return part

    def again(self) -> Buffer:
        """Return a buffer with which to go through all of this one, within budgets of its own."""
        return self.part(self.start, self.end, False)

    def nested(self, start: i64, size: i64) -> Buffer:
        """Return a buffer within this one, which starts with what is left of this one's budgets."""
        inner = self.part(start, start + size, self.is_lazy)
        inner.tables, inner.room = self.tables, self.room
        return inner

    def release(self, substitute: memoryview | None = None) -> None:
        """Let go of the input, so that it can be closed or overwritten. Later reads are of `substitute`."""
        self.source, self.casts, self.mapped = substitute, None, None

    def is_writable(self) -> bool:
        source = self.source
        return source is not None and not source.readonly

    # Numbers and bytes, at positions that `need` has checked.

    def _live(self, form: i64, size_bits: i64, position: i64) -> Any:
        """Read a number as the input has it now. Indexing a cast of it is quicker than slicing it."""
        casts = self.casts
        if casts is None:
            casts = self.casts = [None] * len(_FORMS)
        if position & (1 << size_bits) - 1:
            return struct.unpack_from(_FORMS[form], self._memory(), position)[0]
        numbers = casts[form]
        if numbers is None:
            whole: Any = self.memory(0, len(self._memory()) >> size_bits << size_bits)
            numbers = casts[form] = whole.cast(_FORMS[form])
        return numbers[position >> size_bits]

    def _page(self, position: i64) -> bytes:
        """Return a copy of the page that a position lies in."""
        pages = self.pages
        if pages is None:
            pages = self.pages = [_NO_PAGE] * min(_MOST_PAGES, (len(self._memory()) >> _PAGE_BITS) + 1)
        slot, start = position >> _PAGE_BITS & _MOST_PAGES - 1, position & ~_IN_PAGE
        page = pages[slot]
        if page.start != start:
            page = pages[slot] = _Page(start, self.memory(start, _PAGE_SIZE).tobytes())
        return page.data

    def uint8(self, position: i64) -> i64:
        if self.is_bytes:
            return self.data[position]
        if self.is_lazy:
            return cast("i64", self._live(0, 0, position))
        return self._page(position)[position & _IN_PAGE]

    def uint16(self, position: i64) -> i64:
        if self.is_bytes:
            return int(read_u16_le(self.data, position))
        if self.is_lazy:
            return cast("i64", self._live(1, 1, position))
        return int(read_u16_le(self._page(position), position & _IN_PAGE))

    def uint32(self, position: i64) -> i64:
        return self.int32(position) & 0xFFFFFFFF

    def int32(self, position: i64) -> i64:
        if self.is_bytes:
            return int(read_i32_le(self.data, position))
        if self.is_lazy:
            return cast("i64", self._live(2, 2, position))
        return int(read_i32_le(self._page(position), position & _IN_PAGE))

    def int64(self, position: i64) -> i64:
        if self.is_bytes:
            return read_i64_le(self.data, position)
        if self.is_lazy:
            return cast("i64", self._live(3, 3, position))
        return read_i64_le(self._page(position), position & _IN_PAGE)

    def float32(self, position: i64) -> float:
        if self.is_bytes:
            return read_f32_le(self.data, position)
        if self.is_lazy:
            return cast(float, self._live(4, 2, position))
        return read_f32_le(self._page(position), position & _IN_PAGE)

    def float64(self, position: i64) -> float:
        if self.is_bytes:
            return read_f64_le(self.data, position)
        if self.is_lazy:
            return cast(float, self._live(5, 3, position))
        return read_f64_le(self._page(position), position & _IN_PAGE)

    def is_zero_from(self, position: i64) -> bool:
        while position < self.end and not self.uint8(position):
            position += 1
        return position == self.end

    def copy(self, position: i64, size: i64) -> bytes:
        if self.is_bytes:
            return self.data[position : position + size]
        index = position & _IN_PAGE
        if not self.is_lazy and 0 < size <= _PAGE_SIZE - index:
            return self._page(position)[index : index + size]
        mapped = self.mapped
        return self.memory(position, size).tobytes() if mapped is None else mapped[position : position + size]

    def memory(self, position: i64, size: i64) -> memoryview:
        """Return some of the input, without a copy."""
        return self._memory()[position : position + size]

    def _memory(self) -> memoryview:
        source = self.source
        if source is None:
            return memoryview(self.data)
        if _IS_FREE_THREADED and self.is_lazy:
            # Threads that slice one memoryview at once corrupt its count of slices. This one has its own.
            import pickle

            return memoryview(pickle.PickleBuffer(source))
        return source

    # Bounds and budgets.

    def need(self, position: i64, size: i64, what: str) -> None:
        """Check that `size` bytes from `position` on lie in the buffer."""
        if position + size > self.reach:
            if position + size > self.end:
                raise self._past_end(what, position)
            self.reach = position + size

    def _past_end(self, what: str, position: i64) -> DecodeError:
        size = self.end - self.start
        return DecodeError(f"{what} runs past the end of the {size}-byte buffer", "", position)

    def spend(self, cost: i64, position: i64) -> None:
        self.room -= cost
        if self.room < 0:
            raise _over_budget("more memory", "decoded_bytes", position)

    def spend_on_bulk(self, size: i64, position: i64) -> None:
        """Charge for bytes or an array. Those that overlap others cost what they would take spelled out."""
        self.uncopied -= size
        self.spend(size if self.uncopied >= 0 or self.is_lazy else size * SPELLED_OUT_COST, position)

    def note_unknown(self, place: i64) -> None:
        places = self.unknown_places
        if places is not None:
            places.append(place)
        elif not self.is_lazy:
            self.unknown_places = [place]

    # Offsets.

    def follow(self, place: i64, is_far: bool, size: i64, alignment: i64) -> i64:
        """Return where the offset at `place` leads, to at least `size` bytes. A far offset has 64 bits."""
        offset = self.int64(place) if is_far else self.int32(place)
        if offset <= 0 or offset > self.end - size - place or (place + offset - self.start) & alignment - 1:
            raise self._bad_offset(place, is_far, size)
        return place + offset

    def _bad_offset(self, place: i64, is_far: bool, size: i64) -> DecodeError:
        offset = int.from_bytes(self.copy(place, 8 if is_far else 4), "little")
        if offset == 0:
            return DecodeError("an offset is 0", "", place)
        target = int(place) + offset
        fault = "which is misaligned"
        if target > int(self.end - size) or (offset >> 31 and not is_far):
            fault = f"outside the {self.end - self.start}-byte buffer"
        return DecodeError(f"an offset points to byte {target}, {fault}", "", place)

    def table(self, place: i64, depth: i64) -> tuple[i64, i64, i64]:
        """Return the position of a table, that of its vtable, and the vtable's size."""
        table = self.follow(place, False, 4, 4)
        self.need(table, 4, "a table")
        vtable = table - self.int32(table)
        if vtable < self.start or vtable > self.end - 2 or (vtable - self.start) & 1:
            raise self._bad_vtable(vtable, table)
        size = self.uint16(vtable)
        if size & 1 or size < 4:
            raise DecodeError(f"the vtable has an impossible size, {size}", "", vtable)
        self.need(vtable, size, "the vtable")
        self.tables -= 1
        if self.tables < 0:
            raise _over_budget("more tables", "tables", table)
        if depth < 1:
            raise OverLimit(defaults.too_deep(self.depth), "", table)
        return table, vtable, size

    def _bad_vtable(self, vtable: i64, table: i64) -> DecodeError:
        fault = "misaligned" if self.start <= vtable <= self.end - 2 else "outside the buffer"
        return DecodeError(f"the table's vtable, at byte {vtable}, is {fault}", "", table)

    def vector(self, place: i64, is_far: bool, length_size: i64, item_size: i64) -> tuple[i64, i64]:
        """Return the position of a vector's first element, and its length."""
        position = self.follow(place, is_far, length_size, 4)
        count = self.int64(position) if length_size == 8 else self.uint32(position)
        start = position + length_size
        # The first test keeps the product within 64 bits.
        if count < 0 or count > self.end or count * item_size > self.end - start:
            raise self._past_end(f"a length of {int(count) % (1 << 64)}", position)
        self.need(start, count * item_size, "a vector")
        return start, count

    def locate_string(self, place: i64, is_far: bool) -> tuple[i64, i64]:
        """Return the position of a string's first byte, and how many it has."""
        start, count = self.vector(place, is_far, 4, 1)
        if start + count == self.end or self.uint8(start + count):
            raise DecodeError("a string does not end with a NUL byte", "", start - 4)
        self.need(start, count + 1, "a string")
        return start, count

    def string(self, place: i64, is_far: bool) -> str:
        start, count = self.locate_string(place, is_far)
        if count < SHARED_FROM or self.is_lazy:
            return self.text(start, count)
        self.unshared -= count
        if self.unshared >= 0:
            self.spend(count, start)
            return self.text(start, count)
        shared = self._shared()
        text = shared.get(start)
        if isinstance(text, str):
            self.spend(count // _REPEATED_STRING_DISCOUNT, start)
            return text
        self.spend(count, start)
        made = shared[start] = self.text(start, count)
        return made

    def text(self, start: i64, count: i64) -> str:
        data = self.copy(start, count)
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            if self.allows_non_utf8:
                return NonUtf8Str(data.decode("utf-8", "surrogateescape"))
            reason = "a string is not valid UTF-8; allow_non_utf8=True reads it as it is"
            raise DecodeError(reason, "", start + error.start) from None

    def blob(self, start: i64, count: i64) -> bytes:
        if count < SHARED_FROM:
            return self.copy(start, count)
        shared = self._shared()
        data = shared.get(-start)
        if isinstance(data, bytes) and len(data) == count:
            self.spend(count, start)  # A repeat takes no memory here, but it does once it is written again.
            return data
        self.spend_on_bulk(count, start)
        made = shared[-start] = self.copy(start, count)
        return made

    def _shared(self) -> dict[int, object]:
        """Return the cache of long strings by their position, and of long bytes by its negative."""
        shared = self.shared
        if shared is None:
            shared = self.shared = {}
        return shared


def open_buffer(data: object, limits: object, is_lazy: bool) -> Buffer:
    """Return a buffer over anything that has Python's buffer protocol."""
    if isinstance(data, bytes):
        return Buffer(data, None, 0, len(data), limits, is_lazy)
    view = memoryview(data)  # type: ignore[arg-type]
    view = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
    buffer = Buffer(b"", view, 0, len(view), limits, is_lazy)
    if type(view.obj) is mmap and len(view.obj) == len(view):
        buffer.mapped = view.obj
    return buffer


def _over_budget(what: str, budget: str, position: i64) -> DecodeError:
    reason = f"the buffer expands into {what} than its budget allows; Limits({budget}=...) raises the budget"
    return OverLimit(reason, "", position)
