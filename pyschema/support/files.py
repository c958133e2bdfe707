"""Saving a file whole or not at all, and never over a file that has another role."""

from __future__ import annotations

import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import BinaryIO, TypeAlias

from pyschema.errors import Error

StrPath: TypeAlias = str | os.PathLike[str]

_DESCRIPTOR_PATH = r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)"
_MOST_LINKS = 40

_protected: ContextVar[dict[tuple[int, int], str]] = ContextVar("protected")
"""The role of each file that the running command must not replace, by its device and inode."""


def refuse_overwrite(output: StrPath, others: Iterable[StrPath | None], role: str) -> None:
    """Raise if `output` is one of `others`, files that have another `role` and would be lost."""
    for other in others:
        if other is None:
            continue
        if os.path.exists(output) and os.path.exists(other):
            same = os.path.samefile(output, other) and os.path.isfile(output)
        else:  # The file system may ignore letter case.
            same = os.path.realpath(output).casefold() == os.path.realpath(other).casefold()
        if same:
            raise _also(output, role)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Within this block, `replacing` refuses the files given to `protect`. Every command runs in one."""
    token = _protected.set({})
    try:
        yield
    finally:
        _protected.reset(token)


def protect(path: StrPath, role: str) -> None:
    """Keep the running command from writing over a file. Outside a command this does nothing."""
    roles = _protected.get(None)
    if roles is not None and (identity := file_identity(path)):
        roles[identity] = role


def file_identity(path: StrPath) -> tuple[int, int] | None:
    """The device and inode of a regular file, which all its names share. None for anything else."""
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _refuse_protected(path: StrPath) -> None:
    roles = _protected.get({})
    if roles and (identity := file_identity(path)) in roles:
        raise _also(path, roles[identity])


def _also(output: StrPath, role: str) -> Error:
    return Error(f"{os.fspath(output)}: this output is also {role}; choose another name")


@contextmanager
def replacing(path: StrPath, *, sync: bool = True) -> Iterator[BinaryIO]:
    """Open a sibling of `path` for writing, and rename it to `path` when the block ends without error.

    A failure leaves the old file whole, and the old file may be read or mapped meanwhile. A symbolic link
    is followed, and the owner and permissions are kept. A device, a pipe or an open descriptor such as
    /dev/stdout is written directly. `sync` makes the bytes durable before the rename; files that can be
    generated again need not wait for that.
    """
    _refuse_protected(path)
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    sibling = os.path.join(folder, f".{name[:48]}.{os.urandom(4).hex()}.tmp")
    try:
        if direct := _open_directly(path):
            with direct:
                yield direct
            return
        with open(sibling, "xb") as stream:
            if os.path.exists(target):
                _copy_access(target, sibling)
            yield stream
            if sync:
                stream.flush()
                os.fsync(stream.fileno())
        _refuse_protected(path)  # The block may have read more inputs.
        os.replace(sibling, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(sibling)
        if isinstance(error, OSError) and error.errno and error.filename in (None, sibling):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


class _ForwardOnly(io.FileIO):
    """Acts as a pipe does. Under `>>` every write goes to the end, so a writer must not seek back."""

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        raise io.UnsupportedOperation("tell")


def _open_directly(path: StrPath) -> BinaryIO | None:
    """A stream to what cannot be replaced by renaming. None for an ordinary file, or for a new one."""
    descriptor = _named_descriptor(path)
    if descriptor is None:
        return open(path, "wb") if os.path.exists(path) and not os.path.isfile(path) else None
    if descriptor["process"] not in (None, os.path.basename(os.path.realpath("/proc/self"))):
        return io.BufferedWriter(_ForwardOnly(path, "a"))
    if sys.stdout is not None:
        sys.stdout.flush()
    # Opening the path anew would lose the descriptor's position, and empty a file that it appends to.
    return io.BufferedWriter(_ForwardOnly(os.dup(int(descriptor["number"])), "w"))


def _named_descriptor(path: StrPath) -> re.Match[str] | None:
    """Follow links one at a time, since resolving them all would end at the file behind the descriptor."""
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        path = os.path.join(os.path.realpath(folder), name)
        match = re.fullmatch(_DESCRIPTOR_PATH, path)
        if match or not os.path.islink(path):
            return match
        path = os.path.join(os.path.dirname(path), os.readlink(path))
    return None


def _copy_access(old: str, new: str) -> None:
    """Give a new file the owner, group, permissions and access lists of the one that it will replace."""
    status = os.stat(old)
    if sys.platform != "win32":
        # Only root may give a file away, but any member of a group may choose that group.
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
    if sys.platform == "linux":
        with suppress(OSError):  # The file has no access list.
            os.setxattr(new, "system.posix_acl_access", os.getxattr(old, "system.posix_acl_access"))
    os.chmod(new, stat.S_IMODE(status.st_mode))
