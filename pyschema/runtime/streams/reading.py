"""These functions read a stream of buffers from any source, and tell a buffer's root and its end."""

from __future__ import annotations

import inspect
import io
import os
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from itertools import repeat
from mmap import mmap
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, TypeVar, cast

from pyschema.errors import DecodeError, Error
from pyschema.runtime.binary.buffer import open_buffer
from pyschema.runtime.binary.decode import read_buffer
from pyschema.runtime.binary.limits import MAX_BUFFER_SIZE, Limits, allowed_amount
from pyschema.runtime.mirror.base import Table
from pyschema.runtime.plan.planner import plan_of
from pyschema.runtime.plan.records import TablePlan
from pyschema.runtime.streams import messages as stream
from pyschema.runtime.views.unknown_fields import bytes_after
from pyschema.support.mapping import map_file

if TYPE_CHECKING:
    from socket import socket

    from pyschema.runtime.mirror.base import Buffer

_Root = TypeVar("_Root", bound=Table)

DEFAULT_MAX_SIZE = 256 << 20
"""The longest message from a file or socket, where nothing else shows that a length is absurd."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class AsyncReadable(Protocol):
    def read(self, size: int, /) -> Awaitable[bytes]: ...


class RootsError(Error, TypeError):
    """The classes given are not tables, or cannot be told apart."""


def file_identifier(root: type[Table]) -> bytes | None:
    """Return the four bytes that mark the buffers of a schema's root_type, or None if it has none."""
    return _plan(root).identifier or None


def identify(buffer: Buffer, *roots: type[_Root], size_prefixed: bool = False) -> type[_Root]:
    """Return the one of `roots` whose file identifier a buffer has, or raise `DecodeError`."""
    plans = _distinct_plans(roots)
    opened = open_buffer(buffer, None, True)
    try:
        return roots[plans.index(stream.root_of(opened, plans, bool(size_prefixed)))]
    finally:
        opened.release()


def buffer_end(
    root: type[Table],
    buffer: Buffer,
    *,
    size_prefixed: bool = False,
    check_identifier: bool = True,
    limits: Limits | None = None,
) -> int:
    """Verify a FlatBuffer, and return the index at which it and its padding end and any other data starts.

    Raises `DecodeError` for a damaged buffer, and where fields of a newer schema leave the end in doubt.
    """
    opened = open_buffer(buffer, limits, False)
    opened.skips_bulk = opened.allows_non_utf8 = True
    value = read_buffer(opened, _plan(root), bool(size_prefixed), bool(check_identifier))
    count, is_in_doubt = bytes_after(value)
    opened.release()
    if is_in_doubt:
        reason = (
            f"the buffer's end is in doubt: the last {count} bytes may belong to fields that this schema "
            "lacks, or may follow the buffer; read it with the newer schema"
        )
        raise DecodeError(reason, root.__name__, opened.end - count)
    return opened.end if size_prefixed else opened.end - count


def read_stream(
    source: Buffer | Readable | socket | str | os.PathLike[str],
    *roots: type[_Root],
    max_size: int | None = None,
    check_identifier: bool = True,
    allow_non_utf8: bool = False,
    limits: Limits | None = None,
) -> Iterator[_Root]:
    """Read size-prefixed buffers, one at a time, until the source ends.

    A damaged message raises `DecodeError`, and the next step goes on after it. Once a length is unsound or a
    message is cut off, every step raises.

    Args:
        source: A binary file, a path, a socket, or memory such as `bytes` or an `mmap`.
        roots: The tables that the messages can be. Several are told apart by their file identifiers.
        max_size: The longest message. By default any in memory, and 256 MiB from a file or socket.
        limits: They hold for each message.
    """
    is_memory = _is_memory(source)
    longest = allowed_amount(max_size or None, MAX_BUFFER_SIZE if is_memory else DEFAULT_MAX_SIZE)
    messages = _messages(roots, longest, check_identifier, allow_non_utf8, limits)
    # Unlike a generator, a map can go on after a step has raised an error, such as a timeout.
    if not is_memory:
        return cast("Iterator[_Root]", map(messages.next_from, repeat(_read_function(source))))
    step = messages.next_in_map if isinstance(source, mmap) else messages.next_in
    return cast("Iterator[_Root]", map(step, repeat(source)))


def is_stream(source: object) -> bool:
    """Tell whether something that can be iterated is one source of bytes, rather than a series of buffers."""
    return isinstance(source, str | os.PathLike) or hasattr(source, "read") or _is_memory(source)


def read_ahead(source: Any, messages: stream.Messages, max_size: int | None) -> Iterator[object]:
    """Hand each buffer of a source to `messages`. The source is read ahead, so its position means nothing."""
    is_memory = _is_memory(source)
    messages.max_size = allowed_amount(max_size or None, MAX_BUFFER_SIZE if is_memory else DEFAULT_MAX_SIZE)
    if not is_memory or isinstance(source, mmap):
        return stream.FromPieces(messages, _read_function(source))
    memory, size = memoryview(source).cast("B"), stream.PIECE_SIZE
    pieces = (bytes(memory[start : start + size]) for start in range(0, len(memory), size))
    return stream.FromPieces(messages, lambda _: next(pieces, b""))


def read_whole(source: Any, max_size: int | None) -> object:
    """Return all the bytes of a source that `read_stream` takes."""
    if isinstance(source, str | os.PathLike):
        return map_file(source)
    if _is_memory(source):
        return source
    read = _read_function(source)
    longest = allowed_amount(max_size or None, DEFAULT_MAX_SIZE)
    data = bytearray()
    while piece := read(stream.PIECE_SIZE):
        data += piece
        if len(data) > longest:
            raise DecodeError(f"the buffer has more than {longest} bytes; max_size=... raises that limit")
    return data


def _is_memory(source: Any) -> bool:
    try:
        is_contiguous = memoryview(source).c_contiguous
    except TypeError:
        return False
    if not is_contiguous:
        raise TypeError("expected contiguous memory, found a strided view; pass bytes(...) of it")
    return True


def _read_function(source: Any) -> Callable[[int], bytes | None]:
    if isinstance(source, str | os.PathLike):
        return _owning_reader(open(source, "rb"))
    name = type(source).__name__
    read: Any = getattr(source, "read", None) or getattr(source, "recv", None)
    if inspect.iscoroutinefunction(read):
        raise TypeError(f"{name} is an asyncio reader; use `async for` with aread_stream")
    if read is None or hasattr(source, "encoding"):
        raise TypeError(f"expected a binary file, a path, a socket or bytes, found {name}")
    # `makefile` keeps the socket in a `SocketIO`, which it may wrap in a buffer.
    connection = getattr(getattr(source, "raw", source), "_sock", source)
    if hasattr(connection, "recv"):
        from socket import SOCK_STREAM

        if getattr(connection, "type", SOCK_STREAM) != SOCK_STREAM:
            raise TypeError(
                "a datagram socket drops what one read leaves of a packet; "
                "pass the bytes of each packet to from_bytes or read_stream"
            )
    return read  # type: ignore[no-any-return]


def _owning_reader(file: BinaryIO) -> Callable[[int], bytes]:
    """Reads a file, and closes it at its end, or when its stream is dropped before that."""

    def read(size: int) -> bytes:
        piece = b"" if file.closed else file.read(size)
        if not piece:
            file.close()
        return piece

    weakref.finalize(read, file.close)
    return read


def aread_stream(
    reader: AsyncReadable,
    *roots: type[_Root],
    max_size: int | None = None,
    check_identifier: bool = True,
    allow_non_utf8: bool = False,
    limits: Limits | None = None,
) -> AsyncIterator[_Root]:
    """Read size-prefixed buffers from an `asyncio.StreamReader`, as `read_stream` does from a file."""
    if isinstance(reader, io.IOBase | mmap) or not hasattr(reader, "read"):
        raise TypeError(
            f"expected an asyncio reader, found {type(reader).__name__}; use read_stream for that"
        )
    longest = allowed_amount(max_size or None, DEFAULT_MAX_SIZE)
    messages = _messages(roots, longest, check_identifier, allow_non_utf8, limits)
    return cast("AsyncIterator[_Root]", _FromReader(messages, reader))


class _FromReader:
    """Unlike a generator, this can go on after a step was cancelled, as by a timeout."""

    def __init__(self, messages: stream.Messages, reader: AsyncReadable) -> None:
        self._messages, self._reader = messages, reader

    def __aiter__(self) -> _FromReader:
        return self

    async def __anext__(self) -> object:
        messages = self._messages
        while (value := messages.take(await self._reader.read(messages.wanted()))) is stream.MORE:
            pass
        if value is stream.END:
            raise StopAsyncIteration
        return value


def _plan(root: type) -> TablePlan:
    plan = plan_of(root) if isinstance(root, type) and issubclass(root, Table) else None
    if not isinstance(plan, TablePlan):
        raise RootsError(f"expected the class of a table, found {root!r}")
    return plan


def _messages(
    roots: tuple[type, ...],
    max_size: int,
    check_identifier: bool,
    allow_non_utf8: bool,
    limits: Limits | None,
) -> stream.Messages:
    plans = [_plan(roots[0])] if len(roots) == 1 else _distinct_plans(roots)
    return stream.Messages(plans, max_size, bool(check_identifier), bool(allow_non_utf8), limits)


def _distinct_plans(roots: tuple[type, ...]) -> list[TablePlan]:
    if not roots:
        raise RootsError("name at least one root table")
    plans = list(map(_plan, roots))
    first_with: dict[bytes, TablePlan] = {}
    for plan in plans:
        if not plan.identifier:
            raise RootsError(f"{plan.name} has no file_identifier, so its buffers cannot be told from others")
        if (first := first_with.setdefault(plan.identifier, plan)) is not plan:
            raise RootsError(f"{first.name} and {plan.name} have the same file_identifier")
    return plans
