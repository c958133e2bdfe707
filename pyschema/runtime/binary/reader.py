"""One buffer being read: its bounds, its budgets, and the pieces that need no schema.

A `place` is the position of a 32-bit offset. Whoever passes one has checked that it lies in the buffer.
"""

from __future__ import annotations

from collections.abc import Callable
from struct import Struct
from typing import Any, TypeVar

from pyschema.errors import DecodeError
from pyschema.runtime.limits import Limits

SHARED_FROM = 128
"""Strings and bytes this long are made once however often they are referred to. Shorter ones are
paid for with what holds them."""

_T = TypeVar("_T")
_SMALLEST_BUFFER = 12
_REPEATED_STRING_DISCOUNT = 8
_EMPTY_VTABLE = b"\2\0"
_read_u64 = Struct("<Q").unpack_from
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "gzip data",
    b"\x93NUMPY": "a .npy file",
    b"version http": "a Git LFS pointer",
}


class Reader:
    limits: Limits | None = None
    depth = Limits().depth
    batching = True
    in_batch = False
    quick = 0
    """The size if the buffer is a whole `bytes`, whose slices can be hashed and decoded; otherwise 0."""

    def __init__(self, buffer: Any, limits: Limits | None) -> None:
        view = memoryview(buffer)
        if type(buffer) is bytes:
            size = self.quick = len(buffer)
        else:
            buffer = view = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(bytes(view))
            size = len(view)
        self.buf: bytes | memoryview = buffer
        self.words = (view[: size & ~3] if size & 3 else view).cast("i")
        """Signed, so that an offset or length of 2 GiB or more is negative."""
        self.last = size - 4
        """The last position at which four bytes can be read."""
        self.tables = 1_000_000 + (size >> 2)
        self.room = (256 << 20) + 128 * size
        self.seen: dict[Any, Any] = {}
        """What was made of the bytes at a position: vtables, and long strings and blobs."""
        if limits:
            self.limits, self.depth = limits, limits.depth
            self.tables = self.tables if limits.tables is None else limits.tables
            self.room = self.room if limits.decoded_bytes is None else limits.decoded_bytes

    def root(self, identifier: bytes, size_prefixed: bool) -> int:
        """Check the start of the buffer, and return the place of the root's offset."""
        place = 4 if size_prefixed else 0
        if self.last < place + 8:
            raise DecodeError(f"{self.last + 4} bytes are too few for a FlatBuffer", offset=0)
        if identifier and self.buf[place + 4 : place + 8] != identifier:
            raise DecodeError(self._explain_identifier(identifier, place), offset=place + 4)
        if size_prefixed:
            stated = self.words[0] & 0xFFFFFFFF
            if not _SMALLEST_BUFFER <= stated <= self.last:
                raise DecodeError(f"the size prefix says {stated} bytes, but {self.last} follow it", offset=0)
            if stated < self.last:
                self.last, self.quick = stated, 0
        return place

    def _explain_identifier(self, identifier: bytes, place: int) -> str:
        head = bytes(self.buf[:16])
        found = head[place + 4 : place + 8]
        if head[8 - place : 12 - place] == identifier:
            seems = "has no size prefix" if place else "has a size prefix"
            return f"the buffer {seems}; read it with size_prefixed={not place}"
        seems = next((name for start, name in _SIGNATURES.items() if head.startswith(start)), "")
        if not seems and all(32 <= byte < 127 or byte in b"\t\r\n" for byte in head.lstrip(b"\xef\xbb\xbf")):
            seems = "JSON text" if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") else "text"
        if not seems and 0 < self.words[place >> 2] <= self.last:
            named = all(32 <= byte < 127 for byte in found)
            seems = "a FlatBuffer of another schema" if named else "a FlatBuffer without an identifier"
        return (
            f"expected the file identifier {repr(identifier)[1:]}, found {repr(found)[1:]}; "
            f"this seems to be {seems or 'no FlatBuffer at all'}"
        )

    def release(self) -> None:
        """Let go of the buffer, so that a traceback does not keep a mapped file from closing."""
        self.buf = b""
        self.words = memoryview(b"")

    def spend(self, cost: int, position: int) -> None:
        self.room -= cost
        if self.room < 0:
            raise _over_budget("more memory", "decoded_bytes", position)

    def exhausted(self, position: int) -> DecodeError:
        """Why a table may not be read."""
        if self.tables < 0:
            return _over_budget("more tables", "tables", position)
        reason = f"tables nest more than {self.depth} deep; Limits(depth=...) raises that limit"
        return DecodeError(reason, offset=position)

    def past_end(self, what: str, position: int) -> DecodeError:
        return DecodeError(f"{what} runs past the end of the {self.last + 4}-byte buffer", offset=position)

    def bad_offset(self, place: int, size: int = 4) -> DecodeError:
        target = place + int.from_bytes(self.buf[place : place + size], "little")
        if target == place:
            return DecodeError("an offset is 0", offset=place)
        fault = f"outside the {self.last + 4}-byte buffer" if target > self.last else "which is misaligned"
        return DecodeError(f"an offset points to byte {target}, {fault}", offset=place)

    def follow(self, place: int, size: int) -> int:
        """Where an offset leads, to `size` bytes of any alignment."""
        target = place + self.words[place >> 2]
        if not place < target <= self.last + 4 - size:
            raise self.past_end("a value", place) if target != place else self.bad_offset(place)
        return target

    def vtable(self, position: int, table: int) -> bytes:
        found: bytes | None = self.seen.get(position)
        if found:
            return found
        buf = self.buf
        if position & 1 or not 0 <= position <= self.last + 2:
            fault = "misaligned" if 0 <= position <= self.last else "outside the buffer"
            raise DecodeError(f"the table's vtable, at byte {position}, is {fault}", offset=table)
        size = buf[position] | buf[position + 1] << 8
        if size & 1:
            raise DecodeError(f"the vtable has an odd size, {size}", offset=position)
        if position + size > self.last + 4:
            raise self.past_end("the vtable", position)
        if size > SHARED_FROM:
            self.spend(size, position)
        found = self.seen[position] = bytes(buf[position : position + size]) or _EMPTY_VTABLE
        return found

    def vector(self, place: int, item_size: int) -> tuple[int, int]:
        """The position of a vector's first element, and its length."""
        words = self.words
        position = place + words[place >> 2]
        if position & 3 or not place < position <= self.last:
            raise self.bad_offset(place)
        count = words[position >> 2]
        if count < 0 or position + count * item_size > self.last:
            raise self.past_end(f"a length of {count & 0xFFFFFFFF}", position)
        return position + 4, count

    def string(self, place: int, depth: int = 0, trail: object = None) -> str:
        """Takes a short, sound string in one call, and leaves the rest to `vector` and `text`.

        It ignores the last two arguments, which let it stand wherever a reader of tables does.
        """
        try:
            position = place + self.words[place >> 2]
            if place < position and not position & 3:
                count = self.words[position >> 2]
                start = position + 4
                end = start + count
                if 0 <= count < SHARED_FROM and end < self.quick and not self.buf[end]:
                    return self.buf[start:end].decode()  # type: ignore[union-attr]
        except (IndexError, UnicodeDecodeError):
            pass
        return self.text(*self.vector(place, 1))

    def far_vector(self, length_size: int, place: int, item_size: int) -> tuple[int, int]:
        """The same behind a 64-bit offset."""
        position = place + _read_u64(self.buf, place)[0]
        if position & 3 or not place < position <= self.last + 4 - length_size:
            raise self.bad_offset(place, 8)
        start = position + length_size
        count = int.from_bytes(self.buf[position:start], "little")
        if start + count * item_size > self.last + 4:
            raise self.past_end(f"a length of {count}", position)
        return start, count

    def text(self, start: int, count: int) -> str:
        end = start + count
        if end > self.last + 3 or self.buf[end]:
            raise DecodeError("a string does not end with a NUL byte", offset=start - 4)
        try:
            return (
                self._shared(_as_text, start, count)
                if count >= SHARED_FROM
                else _as_text(self.buf[start:end])
            )
        except UnicodeDecodeError as error:
            raise DecodeError("a string is not valid UTF-8", offset=start + error.start) from None

    def blob(self, start: int, count: int) -> bytes:
        return (
            self._shared(bytes, start, count)
            if count >= SHARED_FROM
            else bytes(self.buf[start : start + count])
        )

    def _shared(self, make: Callable[[Any], _T], start: int, count: int) -> _T:
        key = make, start, count
        is_new = key not in self.seen
        # Repeats take no memory here, but they do once written out again, so they are not free.
        self.spend(count if is_new or make is bytes else count // _REPEATED_STRING_DISCOUNT, start)
        if is_new:
            self.seen[key] = make(self.buf[start : start + count])
        return self.seen[key]  # type: ignore[no-any-return]


def _as_text(data: Any) -> str:
    return str(data, "utf-8")


def _over_budget(what: str, budget: str, position: int) -> DecodeError:
    return DecodeError(
        f"the buffer expands into {what} than its budget allows; Limits({budget}=...) raises the budget",
        offset=position,
    )
