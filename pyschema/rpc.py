"""This module makes the calls and serves the methods that the gRPC module beside a mirror declares."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Generator, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar, overload

from pyschema.errors import DecodeError, EncodeError
from pyschema.runtime.mirror.base import Table

try:
    import grpc
    from grpc import aio
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("gRPC needs grpcio: pip install 'pyschema-fbs[grpc]'", name="grpc") from error

if TYPE_CHECKING:
    import typing_extensions

    AnyChannel = typing_extensions.TypeVar("AnyChannel", grpc.Channel, aio.Channel, default=grpc.Channel)
else:
    AnyChannel = TypeVar("AnyChannel")

_In = TypeVar("_In", bound=Table)
_Out = TypeVar("_Out", bound=Table)
_Item = TypeVar("_Item", covariant=True)
_Blocking = TypeVar("_Blocking")
_Async = TypeVar("_Async")

# A servicer's methods may be blocking or `async`, so each of these types allows both.
Server: TypeAlias = grpc.Server | aio.Server
Context: TypeAlias = Any
Reply: TypeAlias = _Out | Awaitable[_Out]
Replies: TypeAlias = Iterator[_Out] | AsyncIterator[_Out] | Awaitable[None]


class Requests(Iterator[_Item], AsyncIterator[_Item]):
    """The messages that a client streams: for `for` in a blocking method, and `async for` in the others."""


class Stub(Generic[AnyChannel]):
    """A client. Its calls block, or are awaited if the channel is one of `grpc.aio`."""

    def __init__(self, channel: AnyChannel) -> None:
        self.__channel__: AnyChannel = channel


class Method(Generic[_Blocking, _Async]):
    """One method of a service. On a stub it is grpcio's callable for that method."""

    def __init__(self, kind: str, path: str, request: type[Table], response: type[Table]) -> None:
        self.kind, self.path, self.request, self.response = kind, path, request, response

    def __set_name__(self, owner: type, name: str) -> None:
        self.attr = name

    @overload
    def __get__(self, stub: None, owner: object) -> Self: ...
    @overload
    def __get__(self, stub: Stub[grpc.Channel], owner: object) -> _Blocking: ...
    @overload
    def __get__(self, stub: Stub[aio.Channel], owner: object) -> _Async: ...
    def __get__(self, stub: Stub[Any] | None, owner: object) -> object:
        if stub is None:
            return self
        make = getattr(stub.__channel__, self.kind)
        read = partial(_read, self.response)
        if isinstance(stub.__channel__, aio.Channel):
            start = partial(_AsyncCall, self, make(self.path, None, read))
        else:
            start = make(self.path, partial(_write, self.request), read)
        return vars(stub).setdefault(self.attr, start)


class _AsyncCall:
    """A call of `grpc.aio` that raises for a bad message.

    By itself grpcio would send nothing in place of a request that cannot be written, and give None for a
    response that cannot be read.
    """

    def __init__(self, method: Method[Any, Any], start: Any, /, request: Any = None, **options: Any) -> None:
        self._write = partial(_write, method.request)
        self._fault: Exception | None = None
        if method.kind.startswith("unary"):
            self._call = start(self._write(request), **options)
        else:
            requests = options.pop("request_iterator", request)
            self._call = start(None if requests is None else self._written(requests), **options)

    async def _written(self, requests: Any) -> AsyncIterator[bytes]:
        """grpcio cancels the call if this raises, so the error is kept for whoever waits for a response."""
        try:
            if isinstance(requests, AsyncIterable):
                async for request in requests:
                    yield self._write(request)
            else:
                for request in requests:
                    yield self._write(request)
        except Exception as error:
            self._fault = error
            raise

    async def write(self, request: object) -> None:
        await self._call.write(self._write(request))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._call, name)

    def __await__(self) -> Generator[Any, None, object]:
        return self._received(self._call).__await__()

    async def __aiter__(self) -> AsyncIterator[object]:
        responses = aiter(self._call)
        while (response := await self._received(anext(responses, self))) is not self:
            yield response

    async def read(self) -> object:
        return await self._received(self._call.read())

    async def _received(self, coming: Awaitable[object]) -> object:
        try:
            response = await coming
        except asyncio.CancelledError:
            if self._fault is None:
                raise
        if self._fault is not None:
            raise self._fault
        if response is None:
            self._call.cancel()
            raise aio.AioRpcError(
                grpc.StatusCode.INTERNAL, aio.Metadata(), aio.Metadata(), "the response is damaged", None
            )
        return response


def unary_unary(
    path: str, request: type[_In], response: type[_Out]
) -> Method[grpc.UnaryUnaryMultiCallable[_In, _Out], aio.UnaryUnaryMultiCallable[_In, _Out]]:
    return Method("unary_unary", path, request, response)


def unary_stream(
    path: str, request: type[_In], response: type[_Out]
) -> Method[grpc.UnaryStreamMultiCallable[_In, _Out], aio.UnaryStreamMultiCallable[_In, _Out]]:
    return Method("unary_stream", path, request, response)


def stream_unary(
    path: str, request: type[_In], response: type[_Out]
) -> Method[grpc.StreamUnaryMultiCallable[_In, _Out], aio.StreamUnaryMultiCallable[_In, _Out]]:
    return Method("stream_unary", path, request, response)


def stream_stream(
    path: str, request: type[_In], response: type[_Out]
) -> Method[grpc.StreamStreamMultiCallable[_In, _Out], aio.StreamStreamMultiCallable[_In, _Out]]:
    return Method("stream_stream", path, request, response)


def serve(stub: type[Stub[Any]], servicer: object, server: Server) -> None:
    """Have a server answer each method that a stub declares with the servicer's method of that name."""
    for method in vars(stub).values():
        if isinstance(method, Method):
            answer, read = getattr(servicer, method.attr), partial(_read, method.request)
            if not isinstance(server, aio.Server):
                answer, read = partial(_answer_if_sound, answer), partial(_read_or_fault, method.request)
            make = getattr(grpc, f"{method.kind}_rpc_method_handler")
            _, service, name = method.path.split("/")
            handlers = {name: make(answer, read, partial(_write, method.response))}
            server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])


def _read_or_fault(cls: type[Table], data: bytes) -> Any:
    """If this raised, grpcio's blocking server would show the servicer a stream that ends cleanly."""
    try:
        return _read(cls, data)
    except DecodeError as error:
        return error


def _answer_if_sound(answer: Callable[[Any, Context], object], request: Any, context: Context) -> object:
    def sound(message: object) -> object:
        if isinstance(message, DecodeError):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(message))
        return message

    return answer(map(sound, request) if isinstance(request, Iterator) else sound(request), context)


def unimplemented(context: Context) -> NotImplementedError:
    context.set_code(grpc.StatusCode.UNIMPLEMENTED)
    context.set_details("the server does not implement this method")
    return NotImplementedError("the servicer does not override this method")


def _read(cls: type[Table], data: bytes) -> Table:
    """Read a message without checking its identifier, which C++ leaves out after a plain `Finish()`."""
    return cls.from_bytes(data, check_identifier=False)


def _write(cls: type[Table], message: object) -> bytes:
    if not isinstance(message, cls):
        raise EncodeError(f"expected {cls.__name__}, found {type(message).__name__}")
    return message.to_bytes()
