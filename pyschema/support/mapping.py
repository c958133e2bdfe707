"""These functions read and compare files without loading them."""

from __future__ import annotations

import mmap
import os
import sys

_COMPARED_AT_ONCE = 1 << 18
_MOST_RESIDENT = 32 << 20


class _MappedFile(mmap.mmap):
    """A read-only mapping. Unlike a caller's own, it loses nothing if its pages are dropped."""


def map_file(path: str | os.PathLike[str]) -> memoryview:
    """Return a file's bytes, read-only. The mapping lasts as long as any view or array of it does."""
    with open(path, "rb", opener=_open_replaceable) as stream:
        if os.fstat(stream.fileno()).st_size == 0:  # Empty, or a pipe: neither can be mapped.
            return memoryview(stream.read())
        return memoryview(_MappedFile(stream.fileno(), 0, access=mmap.ACCESS_READ))


def _open_replaceable(path: str, flags: int) -> int:
    """Windows lets an open file be renamed only if it was opened for that, which Python cannot ask for."""
    descriptor = os.open(path, flags)
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        read, share_everything = 0x80000000, 7
        reopen = ctypes.WinDLL("kernel32").ReOpenFile
        reopen.restype = ctypes.c_ssize_t
        handle = reopen(ctypes.c_void_p(msvcrt.get_osfhandle(descriptor)), read, share_everything, 0)
        if handle != -1:  # A pipe cannot be opened again.
            os.close(descriptor)
            descriptor = msvcrt.open_osfhandle(handle, flags)
    return descriptor


def release_pages(*contents: object) -> None:
    """Hand back the pages that reading has brought in from mapped files, so that memory does not fill up."""
    for content in contents:
        if sys.platform != "win32" and isinstance(mapping := getattr(content, "obj", None), _MappedFile):
            mapping.madvise(mmap.MADV_DONTNEED)


def same_bytes(a: bytes | memoryview, b: bytes | memoryview) -> bool:
    """Compare in pieces. `==` on memoryviews goes byte by byte, whereas `startswith` is one memcmp."""
    if len(a) != len(b):
        return False
    for start in range(0, len(a), _COMPARED_AT_ONCE):
        end = start + _COMPARED_AT_ONCE
        if not bytes(a[start:end]).startswith(b[start:end]):
            return False
        if start % _MOST_RESIDENT == _COMPARED_AT_ONCE:
            release_pages(a, b)
    return True
