"""A stream goes on after a timeout, and never seems to end cleanly when it has not."""

import asyncio
import mmap
import socket

import pytest

import pyschema
from tests.support.zoo import zoo


def message(n):
    return zoo().Leaf(n).to_bytes(size_prefixed=True)


@pytest.mark.parametrize("cut", [0, 2, 4, 9])
def test_a_socket_can_be_polled(cut):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.settimeout(0.01)
        stream = pyschema.read_stream(ours, zoo().Leaf)
        theirs.sendall(message(1)[:cut])
        with pytest.raises(TimeoutError):
            next(stream)
        theirs.sendall(message(1)[cut:] + message(2))
        theirs.shutdown(socket.SHUT_WR)
        assert [leaf.n for leaf in stream] == [1, 2]


@pytest.mark.parametrize("cut", [0, 2, 9])
def test_a_step_of_asyncio_can_be_cancelled(cut):
    async def read():
        reader = asyncio.StreamReader()
        stream = pyschema.aread_stream(reader, zoo().Leaf)
        reader.feed_data(message(1)[:cut])
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.01)
        reader.feed_data(message(1)[cut:] + message(2))
        reader.feed_eof()
        return [leaf.n async for leaf in stream]

    assert asyncio.run(read()) == [1, 2]


def test_an_mmap_is_read_from_its_position():
    data = b"magic!" + message(1) + message(2)
    with mmap.mmap(-1, len(data)) as mapped:
        mapped.write(data)
        mapped.seek(6)
        assert [leaf.n for leaf in pyschema.read_stream(mapped, zoo().Leaf)] == [1, 2]
