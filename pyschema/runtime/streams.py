"""The functions that look at whole buffers: streams of them, their identifiers, and where one ends."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import suppress
from mmap import mmap
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from pyschema.errors import Error
from pyschema.runtime.base import Table
from pyschema.runtime.binary import stream
from pyschema.runtime.binary.decode import read_buffer
from pyschema.runtime.buffer import open_buffer
from pyschema.runtime.limits import MAX_BUFFER_SIZE, Limits
from pyschema.runtime.markers import Incomplete
from pyschema.runtime.plan.planner import plan_of
from pyschema.runtime.plan.records import TablePlan

if TYPE_CHECKING:
    from socket import socket

    from pyschema.runtime.base import Buffer

_Root = TypeVar("_Root", bound=Table)

DEFAULT_MAX_SIZE = 256 << 20
"""Of a message that arrives through a file or socket, where nothing else shows that a length is absurd."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class AsyncReadable(Protocol):
    def read(self, size: int, /) -> Awaitable[bytes]: ...


class RootsError(Error, TypeError):
    """The classes given are not tables, or cannot be told apart."""


def file_identifier(root: type[Table]) -> bytes | None:
    """The four bytes that mark the buffers of a schema's root_type, or None if it has none."""
    return _plan(root).identifier or None


def identify(buffer: Buffer, *roots: type[_Root], size_prefixed: bool = False) -> type[_Root]:
    """The one of `roots` whose file identifier a buffer has. Raises `DecodeError` if there is none."""
    plans, opened = _distinct_plans(roots), open_buffer(buffer, None, True)
    try:
        return roots[plans.index(stream.root_of(opened, plans, size_prefixed))]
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
    """Verify a FlatBuffer, and return the index at which it and its padding end and any other data starts."""
    opened = open_buffer(buffer, limits, False)
    opened.skips_bulk = opened.allows_non_utf8 = True
    value = read_buffer(opened, _plan(root), size_prefixed, check_identifier)
    is_followed = isinstance(value, Incomplete) and not size_prefixed
    return opened.end - (value.__trailing_bytes__ if isinstance(value, Incomplete) and is_followed else 0)


def read_stream(
    source: Buffer | Readable | socket | str | os.PathLike[str],
    *roots: type[_Root],
    max_size: int | None = None,
    check_identifier: bool = True,
    allow_non_utf8: bool = False,
    limits: Limits | None = None,
) -> Iterator[_Root]:
    """Read size-prefixed buffers, one at a time, until the source ends. Raises `DecodeError`.

    Args:
        source: A binary file, a path, a socket, or memory such as `bytes` or an `mmap`.
        roots: The tables that the messages can be. Several are told apart by their file identifiers.
        max_size: The longest message. By default any in memory, and 256 MiB from a file or socket.
        limits: They hold for each message.
    """
    given: Any = source
    values: Iterator[object]
    plans, memory = _stream_plans(roots), None
    with suppress(TypeError):
        memory = memoryview(given).nbytes
    longest = max_size or (DEFAULT_MAX_SIZE if memory is None else MAX_BUFFER_SIZE)
    messages = stream.Messages(plans, min(longest, MAX_BUFFER_SIZE), check_identifier, allow_non_utf8, limits)
    if isinstance(given, mmap):
        values = _from_mmap(messages, given)
    elif memory is not None:
        values = stream.from_memory(messages, given)
    elif isinstance(given, str | os.PathLike):
        values = _from_path(messages, given)
    elif hasattr(given, "encoding") or not (hasattr(given, "read") or hasattr(given, "recv")):
        raise TypeError(f"expected a binary file, a path, a socket or bytes, found {type(given).__name__}")
    else:
        values = stream.FromFile(messages, given.read if hasattr(given, "read") else given.recv)
    return cast("Iterator[_Root]", values)


def _from_mmap(messages: stream.Messages, mapped: mmap) -> Iterator[object]:
    """Like a file, an mmap is read from its position on, and that moves with each message."""
    messages.position = mapped.tell()
    for value in stream.from_memory(messages, mapped):
        mapped.seek(messages.position)
        yield value
        messages.position = mapped.tell()


def _from_path(messages: stream.Messages, path: str | os.PathLike[str]) -> Iterator[object]:
    with open(path, "rb") as file:
        yield from stream.FromFile(messages, file.read)


def aread_stream(
    reader: AsyncReadable,
    *roots: type[_Root],
    max_size: int | None = None,
    check_identifier: bool = True,
    allow_non_utf8: bool = False,
    limits: Limits | None = None,
) -> AsyncIterator[_Root]:
    """`read_stream` for an `asyncio.StreamReader`."""
    longest = min(max_size or DEFAULT_MAX_SIZE, MAX_BUFFER_SIZE)
    messages = stream.Messages(_stream_plans(roots), longest, check_identifier, allow_non_utf8, limits)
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


def _stream_plans(roots: tuple[type, ...]) -> list[TablePlan]:
    return [_plan(roots[0])] if len(roots) == 1 else _distinct_plans(roots)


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
