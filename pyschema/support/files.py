"""`Outputs` saves files whole or not at all, and never over a file that has another role."""

from __future__ import annotations

import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import BinaryIO, Self, TypeAlias

from pyschema.errors import Error

StrPath: TypeAlias = str | os.PathLike[str]

_DESCRIPTOR_PATH = r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)"
_MOST_LINKS = 40

_protected: ContextVar[dict[tuple[int, int], str]] = ContextVar("protected")
"""The role of each file that the running command must not replace, by its device and inode."""


def path_list(paths: StrPath | Iterable[StrPath]) -> list[StrPath]:
    """Make a list of an argument that may be one path or several."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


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
    """Within this block, the files given to `protect` are never replaced. Every command runs in one."""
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
    """Return the device and inode of a regular file, which all its names share. None for anything else."""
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


class Outputs:
    """The files of one job. When its `with` block ends without error they all change, and otherwise none.

    Each is written beside its destination, so the old file may be read or mapped meanwhile. The last is
    renamed first. `sync` makes the bytes durable before that, which generated files need not wait for.
    """

    def __init__(self, *, sync: bool = True) -> None:
        self._sync = sync
        self._changes: list[tuple[StrPath, str, str | None]] = []
        """Each path as it was given, the file that it leads to, and its replacement or None to remove it."""
        self._leftovers: set[str] = set()

    @contextmanager
    def open(self, path: StrPath) -> Iterator[BinaryIO]:
        """Open a stream for new content. A link is followed, and the owner and permissions are kept.

        A device, a pipe or an open descriptor such as /dev/stdout is written directly.
        """
        _refuse_protected(path)
        target = os.path.realpath(path)
        new = _sibling(target)
        with _errors_naming(path, new):
            if direct := _open_directly(path):
                with direct:
                    yield direct
                return
            self._leftovers.add(new)
            with open(new, "xb") as stream:
                if os.path.exists(target):
                    _copy_access(target, new)
                yield stream
                if self._sync:
                    stream.flush()
                    os.fsync(stream.fileno())
        self._changes.append((path, target, new))

    def write(self, path: StrPath, content: bytes) -> None:
        with self.open(path) as stream:
            stream.write(content)

    def remove(self, path: StrPath) -> None:
        self._changes.append((path, os.fspath(path), None))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                with ExitStack() as undo:
                    for path, target, new in reversed(self._changes):
                        _refuse_protected(path)  # The job may have read more inputs.
                        with _errors_naming(path, target, new):
                            self._change(target, new, undo)
                    undo.pop_all()
        finally:
            for leftover in self._leftovers:
                _discard(leftover)

    def _change(self, target: str, new: str | None, undo: ExitStack) -> None:
        if new and len(self._changes) == 1:
            with suppress(PermissionError):  # Windows does not replace a mapped file, but it renames one.
                return os.replace(new, target)
        if os.path.lexists(target):
            old = _sibling(target)
            self._leftovers.add(old)
            undo.callback(self._put_back, old, target)
            if not (new and _link(target, old)):
                os.rename(target, old)
        else:
            undo.callback(_discard, target)
        if new:
            os.replace(new, target)

    def _put_back(self, old: str, target: str) -> None:
        """If this fails too, the old file stays under its temporary name, which the error gives."""
        self._leftovers.remove(old)
        if os.path.lexists(old):
            os.replace(old, target)
            _discard(old)  # Renaming does nothing if both are names of one file.


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """`Outputs.open` for a job that writes one file."""
    with Outputs() as outputs, outputs.open(path) as stream:
        yield stream


def _sibling(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:48]}.{os.urandom(4).hex()}.tmp")


def _link(path: str, other: str) -> bool:
    """Give a file a second name, so that its first is never missing. False where that does not work."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.link(path, other)
    return os.path.exists(other)


def _discard(path: str) -> None:
    with suppress(OSError):
        if sys.platform == "win32":  # This deletes a mapped file too, once its last mapping is closed.
            os.chmod(path, stat.S_IWRITE)
            os.close(os.open(path, os.O_TEMPORARY))
        else:
            os.unlink(path)


@contextmanager
def _errors_naming(path: StrPath, *aliases: str | None) -> Iterator[None]:
    """Make the system's errors name a file as the user did."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, *aliases):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


class _ForwardOnly(io.FileIO):
    """Acts as a pipe does. Under `>>` every write goes to the end, so a writer must not seek back."""

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        raise io.UnsupportedOperation("tell")


def _open_directly(path: StrPath) -> BinaryIO | None:
    """Return a stream to what cannot be replaced by renaming. None for an ordinary file, or for a new one."""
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
