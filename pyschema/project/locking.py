"""Parallel runs take turns in an output folder, so that they do not forget each other's files."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(folders: Iterable[Path]) -> Iterator[None]:
    """Wait until no other run is working in any of the folders, and keep the others out meanwhile.

    The lock is on the folder itself, so it leaves no file behind and ends with the process.
    Windows has no such lock.
    """
    with ExitStack() as stack:
        # Every run takes its locks in the same order, so no two can wait for each other.
        for folder in sorted({folder.resolve() for folder in folders}):
            while sys.platform != "win32" and not _lock(folder, stack):
                pass
        yield


def _lock(folder: Path, stack: ExitStack) -> bool:
    """Lock a folder until `stack` closes. False if a run that failed has removed it in the meantime."""
    import fcntl

    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        with suppress(OSError):  # Some network file systems have no locks, and one run alone needs none.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        stack.callback(_remove_if_empty, missing)
        return os.path.samestat(os.fstat(descriptor), folder.stat())
    except FileNotFoundError:
        return False


def _remove_if_empty(folders: Iterable[Path]) -> None:
    """Remove the folders that were made for a lock, if the run wrote nothing into them."""
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
