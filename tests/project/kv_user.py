"""A user's code for kv.fbs, blocking and asyncio. The tests run it, and put it to `mypy --strict`."""

from collections.abc import AsyncIterator, Iterator
from typing import assert_type

import grpc
from kv_wire.kv import Entry, Key
from kv_wire.kv_grpc import StoreServicer, StoreStub

SENT = [Entry("pear", 3), Entry("pear", 4)]


class Blocking(StoreServicer):
    def Get(self, request: Key, context: grpc.ServicerContext) -> Entry:
        return Entry(request.name, 1)

    def List(self, request: Key, context: grpc.ServicerContext) -> Iterator[Entry]:
        return (Entry(request.name, size) for size in (1, 2))

    def Sum(self, request_iterator: Iterator[Entry], context: grpc.ServicerContext) -> Entry:
        return Entry("sum", sum(entry.size for entry in request_iterator))

    def Double(self, request_iterator: Iterator[Entry], context: grpc.ServicerContext) -> Iterator[Entry]:
        return (Entry(entry.name, 2 * entry.size) for entry in request_iterator)


class Async(StoreServicer):
    async def Get(self, request: Key, context: grpc.aio.ServicerContext[Key, Entry]) -> Entry:
        return Entry(request.name, 1)

    async def List(self, request: Key, context: grpc.aio.ServicerContext[Key, Entry]) -> None:
        for size in (1, 2):
            await context.write(Entry(request.name, size))

    async def Sum(self, request_iterator: AsyncIterator[Entry], context: object) -> Entry:
        return Entry("sum", sum([entry.size async for entry in request_iterator]))

    async def Double(self, request_iterator: AsyncIterator[Entry], context: object) -> AsyncIterator[Entry]:
        async for entry in request_iterator:
            yield Entry(entry.name, 2 * entry.size)


def call(channel: grpc.Channel) -> list[Entry]:
    stub: StoreStub = StoreStub(channel)
    first = assert_type(stub.Get(Key("fig")), Entry)
    return [first, *stub.List(Key("fig")), stub.Sum(iter(SENT)), *stub.Double(iter(SENT))]


async def call_async(channel: grpc.aio.Channel) -> list[Entry]:
    stub = StoreStub(channel)
    first = assert_type(await stub.Get(Key("fig")), Entry)
    listed = [entry async for entry in stub.List(Key("fig"))]
    total = await stub.Sum(iter(SENT))
    return [first, *listed, total, *[entry async for entry in stub.Double(iter(SENT))]]
