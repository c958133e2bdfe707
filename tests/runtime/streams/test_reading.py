"""Streams of size-prefixed buffers, from every kind of source."""

import asyncio
import io
import itertools
import mmap
import socket
import threading
import tracemalloc
from contextlib import ExitStack, closing, suppress

import pytest

import pyschema
from pyschema import DecodeError
from pyschema.inspection.verdict import verdict_lines
from pyschema.inspection.verified import Reading
from pyschema.runtime.plan.planner import plan_of
from tests.support import load_text

Tick = load_text('table Tick { at: ulong; } root_type Tick; file_identifier "TICK";').root
Quote = load_text('table Quote { text: string; } root_type Quote; file_identifier "QUOT";').root
Plain = load_text("table Plain { n: int; } root_type Plain;").root
MESSAGES = [Tick(1), Quote("a"), Quote("long " * 2000), Tick(2**64 - 1), Tick()]


def stream_of(messages):
    return b"".join(message.to_bytes(size_prefixed=True) for message in messages)


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(min(size, 3))


class Blocking:
    def __init__(self, loop, stream):
        self.loop, self.stream = loop, stream

    def __iter__(self):
        return self

    def __next__(self):
        try:
            return self.loop.run_until_complete(anext(self.stream))
        except StopAsyncIteration:
            raise StopIteration from None


@pytest.fixture(params=["bytes", "bytearray", "file", "trickle", "path", "str", "mmap", "socket", "asyncio"])
def read(request, tmp_path):
    """Sends bytes through one kind of source, and gives an iterator over its messages."""
    kind, numbers = request.param, itertools.count()

    def send(sender, data):
        with sender, suppress(ConnectionError):
            sender.sendall(data)

    async def reader_of(data):
        reader = asyncio.StreamReader()
        reader.feed_data(data)
        reader.feed_eof()
        return reader

    def messages(data, *roots, **options):
        path = tmp_path / f"stream {next(numbers)}.bin"  # Windows refuses to write to a mapped file.
        path.write_bytes(data)
        if kind == "asyncio":
            loop = stack.enter_context(closing(asyncio.new_event_loop()))
            stream = pyschema.aread_stream(loop.run_until_complete(reader_of(data)), *roots, **options)
            return Blocking(loop, stream)
        file = stack.enter_context(path.open("rb"))
        sources = {"bytearray": bytearray(data), "file": file, "trickle": Trickle(data)}
        sources |= {"path": path, "str": str(path)}
        if kind == "socket":
            sender, receiver = socket.socketpair()
            thread = threading.Thread(target=send, args=(sender, data))
            thread.start()
            stack.callback(thread.join)
            sources[kind] = stack.enter_context(receiver)
        elif kind == "mmap" and data:  # Closing the map fails if an error or a message still refers to it.
            sources[kind] = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return pyschema.read_stream(sources.get(kind, data), *roots, **options)

    with ExitStack() as stack:
        yield messages


def test_roots_are_told_apart_by_identifier(read):
    assert list(read(stream_of(MESSAGES), Tick, Quote)) == MESSAGES
    assert list(read(b"", Tick, Quote)) == []


def test_one_root_needs_no_identifier(read):
    assert list(read(stream_of([Plain(1), Plain(2)]), Plain)) == [Plain(1), Plain(2)]


@pytest.mark.parametrize("kept", [1, 3, 4, 5, 20])
def test_a_cut_stream_gives_its_whole_messages_and_then_an_error(read, kept):
    whole = stream_of(MESSAGES[:2])
    messages = read(whole + stream_of([Tick(3)])[:kept], Tick, Quote)
    assert [next(messages), next(messages)] == MESSAGES[:2]
    for _ in range(3):
        with pytest.raises(DecodeError, match="message 2 is cut off") as caught:
            next(messages)
        assert caught.value.offset == len(whole)


@pytest.mark.parametrize("size", [0, 11, 500, 2**32 - 1])
def test_after_an_unsound_length_every_step_raises(read, size):
    messages = read(size.to_bytes(4, "little") + stream_of([Tick(1)] * 30), Tick, max_size=100)
    for _ in range(3):
        with pytest.raises(DecodeError, match=f"message 0 .* {size} bytes"):
            next(messages)


def test_after_a_damaged_message_the_next_one_follows(read):
    good = stream_of([Tick(7)])
    bad_offset, foreign = good[:4] + b"\xff" * 4 + good[8:], good.replace(b"TICK", b"ELSE")
    messages = read(bad_offset + good + foreign + bad_offset + good, Tick, Quote)
    for number in range(5):
        if number in (1, 4):
            assert next(messages) == Tick(7)
            continue
        with pytest.raises(DecodeError, match=f"in message {number}") as caught:
            next(messages)
        assert caught.value.offset // len(good) == number
    assert list(messages) == list(messages) == []


def test_no_message_is_marked_by_the_one_that_follows_it(read):
    assert stream_of(read(stream_of(MESSAGES), Tick, Quote)) == stream_of(MESSAGES)


def test_options_need_not_have_the_exact_types(read):
    assert list(read(stream_of([Tick(1)]), Tick, max_size=1e6, check_identifier=0)) == [Tick(1)]


def test_memory_is_read_as_it_is_at_each_step():
    memory = bytearray(stream_of([Tick(1), Tick(2)]))
    messages = pyschema.read_stream(memory, Tick)
    assert next(messages) == Tick(1)
    memory[:] = stream_of([Tick(1), Tick(5), Tick(6)])
    assert list(messages) == [Tick(5), Tick(6)]


def test_a_mailbox_in_shared_memory_gives_what_it_holds_now():
    with mmap.mmap(-1, 4096) as slot:
        messages = pyschema.read_stream(slot, Tick)
        for at in (1, 2):
            slot[: len(stream_of([Tick(at)]))] = stream_of([Tick(at)])
            slot.seek(0)
            assert next(messages) == Tick(at)


def test_a_source_of_the_wrong_sort_is_refused_by_name():
    async def blocking_read():
        pyschema.read_stream(asyncio.StreamReader(), Tick)

    with pytest.raises(TypeError, match=r"StreamReader is an asyncio reader.*aread_stream"):
        asyncio.run(blocking_read())
    with socket.socket(type=socket.SOCK_DGRAM) as unbound, pytest.raises(TypeError, match="datagram"):
        pyschema.read_stream(unbound, Tick)
    for source in (io.BytesIO(), b""):
        with pytest.raises(TypeError, match="use read_stream"):
            pyschema.aread_stream(source, Tick)


@pytest.mark.parametrize("size", [0, 11, 200 << 20, 2**31, 2**32 - 1])
def test_an_absurd_length_is_refused_before_memory_is_taken(read, size):
    tracemalloc.start()
    try:
        with pytest.raises(DecodeError, match=f"message 0 .* {size} bytes"):
            list(read(size.to_bytes(4, "little") + bytes(64), Tick))
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_max_size_bounds_a_message(read):
    with pytest.raises(DecodeError, match=r"message 2 .* more than the 100 allowed.*max_size"):
        list(read(stream_of(MESSAGES), Tick, Quote, max_size=100))


@pytest.mark.parametrize("roots", [(Tick,), (Tick, Quote)], ids=["one root", "two"])
def test_a_foreign_message_is_named(read, roots):
    data = stream_of([Tick(1)]) + stream_of([Tick(2)]).replace(b"TICK", b"ELSE")
    with pytest.raises(DecodeError, match=r"found 'ELSE'.*in message 1") as caught:
        list(read(data, *roots))
    assert caught.value.offset == data.index(b"ELSE")


def test_damage_has_its_offset_in_the_stream_and_switches_apply(read):
    data = stream_of([Quote("fine"), Quote("bad?")]).replace(b"?", b"\xff")
    with pytest.raises(DecodeError, match=r"Quote\.text.*in message 1") as caught:
        list(read(data, Quote))
    assert caught.value.offset == data.index(b"bad") + 3
    lenient = read(data.replace(b"QUOT", b"ELSE"), Quote, allow_non_utf8=True, check_identifier=False)
    assert stream_of(lenient) == data
    with pytest.raises(DecodeError, match="Limits"):
        list(read(data, Quote, limits=pyschema.Limits(tables=0)))


def test_a_message_cannot_point_into_the_next(read):
    first = stream_of([Quote("abc")]).replace(b"\3\0\0\0abc", b"\x20\0\0\0abc")
    with pytest.raises(DecodeError, match="runs past the end"):
        list(read(first + stream_of([Quote("d")] * 3), Quote))


def test_a_message_is_handed_out_before_the_next_arrives():
    sender, receiver = socket.socketpair()
    with sender, receiver:
        receiver.settimeout(10)
        messages = pyschema.read_stream(receiver, Tick)
        for at in range(3):
            sender.sendall(stream_of([Tick(at)]))
            assert next(messages) == Tick(at)


def test_a_message_longer_than_one_read(tmp_path):
    long = Quote("x" * 3_000_000)
    assert list(pyschema.read_stream(io.BytesIO(stream_of([long, Quote("y")])), Quote)) == [long, Quote("y")]


def test_identifiers():
    assert (pyschema.file_identifier(Tick), pyschema.file_identifier(Plain)) == (b"TICK", None)
    assert pyschema.identify(Quote().to_bytes(), Tick, Quote) is Quote
    assert pyschema.identify(stream_of([Tick()]), Tick, Quote, size_prefixed=True) is Tick
    for data, message in [
        (b"abc", "too few"),
        (Plain(1).to_bytes(), "'TICK' or 'QUOT'"),
        (stream_of([Tick()]), "size_prefixed=True"),
    ]:
        with pytest.raises(DecodeError, match=message):
            pyschema.identify(data, Tick, Quote)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((b"",), "at least one root"),
        ((b"", Tick, Plain), "Plain has no file_identifier"),
        ((b"", Tick, load_text('table T {} root_type T; file_identifier "TICK";').root), "the same"),
        ((b"", Tick()), "the class of a table"),
        ((io.StringIO(), Tick), "a binary file"),
        ((7, Tick), "a binary file"),
    ],
)
def test_misuse_is_refused_before_the_first_read(arguments, message):
    with pytest.raises(TypeError, match=message):
        pyschema.read_stream(*arguments)


@pytest.mark.parametrize("tail", [[], [0], [4, 4], [6, 4], [7], [1 << 20]])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_size_prefix_that_was_not_announced_is_named(tail, copies):
    root = load_text("table T { name: string; tail: [int]; } root_type T;").root
    data = root("abcd", tail).to_bytes(size_prefixed=True) * copies
    for read in (root.from_bytes, root.view):
        with pytest.raises(pyschema.DecodeError, match="read it with size_prefixed=True"):
            read(data)


def test_a_stream_is_not_taken_for_one_buffer():
    for first in range(4):
        with pytest.raises(DecodeError, match="read it with size_prefixed=True"):
            Plain.from_bytes(stream_of([Plain(first), Plain(2), Plain(3)]))


def test_an_mmap_is_left_after_the_last_message_that_was_read():
    data = stream_of([Tick(1), Quote("a"), Tick(3)])
    with mmap.mmap(-1, len(data)) as mapped:
        mapped[:] = data
        assert [next(pyschema.read_stream(mapped, root)) for root in (Tick, Quote)] == [Tick(1), Quote("a")]
        assert list(pyschema.read_stream(mapped, Tick)) == [Tick(3)]
        assert mapped.tell() == len(data)
        mapped.seek(0)
        messages = pyschema.read_stream(mapped, Tick)
        assert next(messages) == Tick(1)
        mapped.seek(len(stream_of([Tick(1), Quote("a")])))
        assert list(messages) == [Tick(3)]


def test_an_empty_root_in_the_last_four_bytes_is_no_size_prefix():
    root = load_text("table T { a: int; } root_type T;").root
    assert root.from_bytes(bytes([8, 0, 0, 0, 4, 0, 4, 0, 4, 0, 0, 0])) == root()


@pytest.mark.parametrize("swallowed", [[Tick(3)], [Quote("a"), Tick(3)]], ids=len)
def test_a_length_that_covers_the_next_messages_is_an_error(read, swallowed):
    frame = stream_of([Tick(2), *swallowed])[4:]
    damaged = len(frame).to_bytes(4, "little") + frame
    messages = read(stream_of([Tick(1)]) + damaged + stream_of([Tick(4)]), Tick, Quote)
    assert next(messages) == Tick(1)
    with pytest.raises(DecodeError, match="covers the next message, in message 1"):
        next(messages)
    assert list(messages) == [Tick(4)]


def test_other_bytes_in_a_frame_only_mark_its_message(read):
    frame = stream_of([Tick(2)])[4:] + b"a signature of 24 bytes."
    (message,) = read(len(frame).to_bytes(4, "little") + frame, Tick)
    with pytest.raises(pyschema.EncodeError, match="drop_trailing"):
        message.to_bytes()


@pytest.mark.parametrize("buffering", [0, -1])
def test_a_datagram_socket_is_refused_as_a_file_too(buffering):
    unbound = socket.socket(type=socket.SOCK_DGRAM)
    with unbound, unbound.makefile("rb", buffering) as file, pytest.raises(TypeError, match="datagram"):
        pyschema.read_stream(file, Tick)


@pytest.mark.parametrize("length", [2, 1 << 19])
@pytest.mark.parametrize("hold", [bytearray, memoryview])
def test_arrays_from_memory_that_may_change_are_writable_copies(hold, length):
    T = load_text("table T { ns: [int]; }", arrays=True)["T"]
    memory = bytearray(stream_of([T([7] * length)]))
    (message,) = pyschema.read_stream(hold(memory), T)
    message.ns[0] = 8
    assert memory == stream_of([T([7] * length)])


def test_a_verdict_names_the_message_with_other_bytes_and_says_where_it_stopped():
    good, reading = stream_of([Tick(1)]), Reading(plan_of(Tick), size_prefixed=True)
    frame = good[4:] + b"a signature of 24 bytes."
    lines = verdict_lines("log", good + len(frame).to_bytes(4, "little") + frame, reading)
    assert list(lines)[1].endswith("after the buffer, first in message 1")
    with pytest.raises(DecodeError, match="in message 1; no later message was checked"):
        list(verdict_lines("log", good + good[:4] + b"\xff" * 4 + good[8:] + good, reading))
