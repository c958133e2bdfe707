"""Reading a file without loading it."""

from __future__ import annotations

import mmap
import os


def map_file(path: str | os.PathLike[str]) -> memoryview:
    """A file's bytes, read-only. The mapping lasts as long as any view or array of it does."""
    with open(path, "rb") as stream:
        if os.fstat(stream.fileno()).st_size == 0:  # Empty, or a pipe: neither can be mapped.
            return memoryview(stream.read())
        return memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
