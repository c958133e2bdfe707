"""One buffer being read: its bounds, its budgets, and the pieces that need no schema.

A `place` is the position of a 32-bit offset. Whoever passes one has checked that it lies in the buffer.
"""

from __future__ import annotations

from struct import Struct
from typing import Any

from pyschema.errors import DecodeError
from pyschema.runtime.limits import Limits

SMALLEST_BUFFER = 12
STRING_COST = 48
SHARED_FROM = 128
"""Strings and bytes this long are made once however often they are referred to."""

_DEFAULT_LIMITS = Limits()
_read_u64 = Struct("<Q").unpack_from
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "gzip data",
    b"\x93NUMPY": "a .npy file",
    b"version http": "a Git LFS pointer",
}


class Reader:
    __slots__ = (
        "batching",
        "buf",
        "depth",
        "i32",
        "last",
        "limits",
        "room",
        "shared",
        "tables",
        "u32",
        "vtables",
    )

    def __init__(self, buffer: Any, limits: Limits | None) -> None:
        view = memoryview(buffer)
        if type(buffer) is not bytes:
            buffer = view = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(bytes(view))
        size = len(buffer)
        words = view[: size & ~3] if size & 3 else view
        self.buf: bytes | memoryview = buffer
        self.u32, self.i32 = words.cast("I"), words.cast("i")
        self.last = size - 4
        """The last position at which four bytes can be read."""
        self.limits = limits
        self.depth, tables, room = limits or _DEFAULT_LIMITS
        self.tables = 1_000_000 + size // 4 if tables is None else tables
        self.room = (256 << 20) + 128 * size if room is None else room
        self.vtables: dict[int, bytes] = {}
        self.shared: dict[int, Any] = {}
        self.batching = True

    def root(self, identifier: bytes, size_prefixed: bool) -> int:
        """Check the start of the buffer, and return the place of the root's offset."""
        place = 4 if size_prefixed else 0
        size = self.last + 4
        if size < place + SMALLEST_BUFFER:
            raise DecodeError(f"{size} bytes are too few for a FlatBuffer", offset=0)
        if identifier and self.buf[place + 4 : place + 8] != identifier:
            raise DecodeError(self._explain_identifier(identifier, place), offset=place + 4)
        if size_prefixed:
            stated = self.u32[0]
            if not SMALLEST_BUFFER <= stated <= self.last:
                raise DecodeError(f"the size prefix says {stated} bytes, but {self.last} follow it", offset=0)
            self.last = stated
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
        if not seems and self.u32[place >> 2] <= self.last:
            named = all(32 <= byte < 127 for byte in found)
            seems = "a FlatBuffer of another schema" if named else "a FlatBuffer without an identifier"
        return (
            f"expected the file identifier {repr(identifier)[1:]}, found {repr(found)[1:]}; "
            f"this seems to be {seems or 'no FlatBuffer at all'}"
        )

    def release(self) -> None:
        """Let go of the buffer, so that a traceback does not keep a mapped file from closing."""
        self.buf = b""
        self.u32 = self.i32 = memoryview(b"")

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

    def bad_offset(self, place: int, target: int) -> DecodeError:
        if target == place:
            return DecodeError("an offset is 0", offset=place)
        fault = f"outside the {self.last + 4}-byte buffer" if target > self.last else "which is misaligned"
        return DecodeError(f"an offset points to byte {target}, {fault}", offset=place)

    def follow(self, place: int, size: int) -> int:
        """Where an offset leads, to `size` bytes of any alignment."""
        target = place + self.u32[place >> 2]
        if not place < target <= self.last + 4 - size:
            raise self.bad_offset(place, target) if target == place else self.past_end("a value", place)
        return target

    def vtable(self, position: int, table: int) -> bytes:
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
        found = self.vtables[position] = bytes(buf[position : position + size])
        return found

    def vector(self, place: int, item_size: int) -> tuple[int, int]:
        """The position of a vector's first element, and its length."""
        u32 = self.u32
        position = place + u32[place >> 2]
        if position & 3 or not place < position <= self.last:
            raise self.bad_offset(place, position)
        count = u32[position >> 2]
        if position + count * item_size > self.last:
            raise self.past_end(f"a length of {count}", position)
        return position + 4, count

    def far_vector(self, length_size: int, place: int, item_size: int) -> tuple[int, int]:
        """The same behind a 64-bit offset."""
        position = place + _read_u64(self.buf, place)[0]
        if position & 3 or not place < position <= self.last + 4 - length_size:
            raise self.bad_offset(place, position)
        start = position + length_size
        count = int.from_bytes(self.buf[position:start], "little")
        if start + count * item_size > self.last + 4:
            raise self.past_end(f"a length of {count}", position)
        return start, count

    def text(self, start: int, count: int) -> str:
        end = start + count
        if end > self.last + 3 or self.buf[end]:
            raise DecodeError("a string does not end with a NUL byte", offset=start - 4)
        if count >= SHARED_FROM and -start in self.shared:
            return self.shared[-start]  # type: ignore[no-any-return]
        self.spend(count + STRING_COST, start)
        try:
            text = str(self.buf[start:end], "utf-8")
        except UnicodeDecodeError as error:
            raise DecodeError("a string is not valid UTF-8", offset=start + error.start) from None
        if count >= SHARED_FROM:
            self.shared[-start] = text  # Negative, since the same bytes may also serve as a vector.
        return text

    def blob(self, start: int, count: int) -> bytes:
        blob: bytes | None = self.shared.get(start)
        if blob is None or len(blob) != count:
            self.spend(count, start)
            blob = bytes(self.buf[start : start + count])
            if count >= SHARED_FROM:
                self.shared[start] = blob
        return blob


def _over_budget(what: str, budget: str, position: int) -> DecodeError:
    return DecodeError(
        f"the buffer expands into {what} than its budget allows; Limits({budget}=...) raises the budget",
        offset=position,
    )
