"""Saving a file whole or not at all."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath, *, sync: bool = True) -> Iterator[BinaryIO]:
    """Open a sibling of `path` for writing, and rename it to `path` when the block ends without error.

    A failure leaves the old file whole, and the old file may be read or mapped meanwhile. A symbolic link
    is followed, and permissions are kept. A device or pipe is written directly. `sync` makes the bytes
    durable before the rename; files that can be generated again need not wait for that.
    """
    mode = os.stat(path).st_mode if os.path.exists(path) else None
    if mode is not None and not stat.S_ISREG(mode):
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    sibling = os.path.join(folder, f".{name[:48]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(sibling, "xb") as stream:
            if mode is not None:
                os.chmod(sibling, stat.S_IMODE(mode))
            yield stream
            if sync:
                stream.flush()
                os.fsync(stream.fileno())
        os.replace(sibling, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(sibling)
        if isinstance(error, OSError) and error.errno and error.filename in (None, sibling):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
