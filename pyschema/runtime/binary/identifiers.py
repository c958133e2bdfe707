"""These functions say what a file seems to be if it lacks the expected file identifier."""

from __future__ import annotations

from pyschema.errors import DecodeError
from pyschema.runtime.binary.buffer import Buffer

_SIGNATURES = {
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "gzip data",
    b"\x93NUMPY": "a .npy file",
    b"version http": "a Git LFS pointer",
}
_BOM = b"\xef\xbb\xbf"


def seems_size_prefixed(buffer: Buffer) -> bool:
    """Tell whether the first number could be a size, and the second the offset of a table within it.

    No writer puts such an offset there otherwise. Read as the root's offset, a size often leads to something
    that passes for a table.
    """
    size, place = buffer.uint32(buffer.start), buffer.start + 4
    if not 12 <= size <= buffer.end - place:
        return False
    try:
        buffer.part(buffer.start, place + size, True).table(place, 1)
    except DecodeError:
        return False
    return True


def wrong_identifier(buffer: Buffer, expected: list[bytes], size_prefixed: bool) -> DecodeError:
    """Return the error for a buffer that has none of the `expected` identifiers."""
    size, place = buffer.end - buffer.start, 4 if size_prefixed else 0
    head = buffer.copy(buffer.start, min(16, size))
    found = head[place + 4 : place + 8]
    if head[8 - place : 12 - place] in expected:
        seems = "has no size prefix" if size_prefixed else "has a size prefix"
        reason = f"the buffer {seems}; read it with size_prefixed={not size_prefixed}"
        return DecodeError(reason, offset=buffer.start + place + 4)

    seems = next((name for start, name in _SIGNATURES.items() if head.startswith(start)), "")
    text = head.removeprefix(_BOM)
    if not seems and all(32 <= byte < 127 or byte in b"\t\r\n" for byte in text):
        seems = "JSON text" if text.lstrip().startswith(b"{") else "text"
    if not seems and 0 < int.from_bytes(head[place : place + 4], "little") <= size - 4:
        is_named = all(32 <= byte < 127 for byte in found)
        seems = "a FlatBuffer of another schema" if is_named else "a FlatBuffer without an identifier"
        if len(expected) == 1:
            seems += "; check_identifier=False reads it all the same"
    listed = " or ".join(repr(identifier)[1:] for identifier in expected)
    return DecodeError(
        f"expected the file identifier {listed}, found {repr(found)[1:]}; "
        f"this seems to be {seems or 'no FlatBuffer at all'}",
        offset=buffer.start + place + 4,
    )
