"""These functions read a stream of buffers from any source."""

from __future__ import annotations

import inspect
import io
import os
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from itertools import repeat
from mmap import mmap
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, cast

from pyschema.errors import DecodeError
from pyschema.runtime.binary.limits import MAX_BUFFER_SIZE, Limits, allowed_amount
from pyschema.runtime.plan.records import TablePlan
from pyschema.runtime.streams.messages import PIECE_SIZE, Messages
from pyschema.runtime.streams.roots import Root, distinct_plans, table_plan
from pyschema.support.mapping import map_file

if TYPE_CHECKING:
    from socket import socket

    from pyschema.runtime.mirror.base import Buffer

DEFAULT_MAX_SIZE = 256 << 20
"""The longest message from a file or socket, where nothing else shows that a length is absurd."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class AsyncReadable(Protocol):
    def read(self, size: int, /) -> Awaitable[bytes]: ...


def read_stream(
    source: Buffer | Readable | socket | str | os.PathLike[str],
    *roots: type[Root],
    max_size: int | None = None,
    check_identifier: bool = True,
    allow_non_utf8: bool = False,
    limits: Limits | None = None,
) -> Iterator[Root]:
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
    longest = _longest(max_size, is_memory)
    messages = Messages(_plans(roots), longest, bool(check_identifier), bool(allow_non_utf8), limits)
    # Unlike a generator, a map can go on after a step has raised an error, such as a timeout.
    if not is_memory:
        return cast("Iterator[Root]", map(messages.next_from, repeat(_read_function(source))))
    step = messages.next_in_map if isinstance(source, mmap) else messages.next_in
    return cast("Iterator[Root]", map(step, repeat(source)))


def is_stream(source: object) -> bool:
    """Tell whether something that can be iterated is one source of bytes, rather than a series of buffers."""
    return isinstance(source, str | os.PathLike) or hasattr(source, "read") or _is_memory(source)


def read_ahead(source: Any, messages: Messages, max_size: int | None) -> Iterator[object]:
    """Hand each buffer of a source to `messages`. The source is read ahead, so its position means nothing."""
    is_memory = _is_memory(source)
    messages.max_size, messages.reads_ahead = _longest(max_size, is_memory), True
    if not is_memory or isinstance(source, mmap):
        return map(messages.next_from, repeat(_read_function(source)))
    memory = memoryview(source).cast("B")
    pieces = (bytes(memory[start : start + PIECE_SIZE]) for start in range(0, len(memory), PIECE_SIZE))
    return map(messages.next_from, repeat(lambda _: next(pieces, b"")))


def read_whole(source: Any, max_size: int | None) -> object:
    """Return all the bytes of a source that `read_stream` takes."""
    if isinstance(source, str | os.PathLike):
        return map_file(source)
    if _is_memory(source):
        return source
    read, longest = _read_function(source), _longest(max_size)
    data = bytearray()
    while piece := read(PIECE_SIZE):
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
    *roots: type[Root],
    max_size: int | None = None,
    check_identifier: bool = True,
    allow_non_utf8: bool = False,
    limits: Limits | None = None,
) -> AsyncIterator[Root]:
    """Read size-prefixed buffers from an `asyncio.StreamReader`, as `read_stream` does from a file."""
    if isinstance(reader, io.IOBase | mmap) or not hasattr(reader, "read"):
        raise TypeError(
            f"expected an asyncio reader, found {type(reader).__name__}; use read_stream for that"
        )
    messages = Messages(
        _plans(roots), _longest(max_size), bool(check_identifier), bool(allow_non_utf8), limits
    )
    return cast("AsyncIterator[Root]", _FromReader(messages, reader))


class _FromReader:
    """Unlike a generator, this can go on after a step was cancelled, as by a timeout."""

    def __init__(self, messages: Messages, reader: AsyncReadable) -> None:
        self._messages, self._reader = messages, reader

    def __aiter__(self) -> _FromReader:
        return self

    async def __anext__(self) -> object:
        while size := self._messages.wanted():
            if not self._messages.take(await self._reader.read(size)):
                raise StopAsyncIteration
        return self._messages.next_arrived()


def _plans(roots: tuple[type, ...]) -> list[TablePlan]:
    return [table_plan(roots[0])] if len(roots) == 1 else distinct_plans(roots)


def _longest(max_size: int | None, is_memory: bool = False) -> int:
    return allowed_amount(max_size or None, MAX_BUFFER_SIZE if is_memory else DEFAULT_MAX_SIZE)
