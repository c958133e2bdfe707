"""from_bytes, to_bytes and views."""

from __future__ import annotations

import mmap
import pickle
import random
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import pyschema
from pyschema.runtime.mirror.classes import reference_to
from pyschema.schema import Program, Tensor
from scripts.bench import peers
from scripts.bench.measure import CORPUS, ROOT, Row, have, timed

PROGRAM = ROOT / "schema" / "program.fbs"
SAMPLES = Path(__file__).with_name("samples.fbs")
OBJECT_API, MSGSPEC = "flatc's object API", "msgspec-serde"

_TWICE = {MSGSPEC: 2.0}
_PROGRAMS = ("transformer_large.pte", "transformer_small.pte", "mlp.pte")


class _Sample(NamedTuple):
    """A public file, by its paths in the corpus."""

    schema: str
    file: str
    arrays: bool = False
    size_prefixed: bool = False


_PUBLIC_FILES = [
    _Sample("tflite/schema.fbs", "tflite/samples/person_detect.tflite"),
    _Sample("tflite/schema.fbs", "tflite/samples/person_detect.tflite", arrays=True),
    _Sample("arrow/File.fbs", "arrow/samples/primitive.footer.bin"),
    _Sample("flatgeobuf/feature.fbs", "flatgeobuf/samples/countries.feature0.bin", True, True),
    # Nothing was tuned to these.
    _Sample("tflite/schema.fbs", "tflite/samples/trained_lstm_int8.tflite"),
    _Sample("arrow/Message.fbs", "arrow/samples/custom_metadata.message0.bin"),
    _Sample("flatgeobuf/header.fbs", "flatgeobuf/samples/unknown_feature_count.header.bin", False, True),
]


def rows() -> Iterator[Row]:
    with_msgspec, with_corpus = have("msgspec_serde"), have(CORPUS)

    def peers_for(schema: Path, cls: Any) -> list[peers.Codec]:
        root = reference_to(cls).name
        serde = peers.msgspec_serde(schema, root) if with_msgspec else None
        return [peers.object_api(schema, root), *([serde] if serde else [])]

    mirror = pyschema.load(SAMPLES)
    for name, value, targets in _samples(mirror):
        data = value.to_bytes()
        yield from _compare(
            name.format(size=len(data)), type(value), data, peers_for(SAMPLES, type(value)), targets
        )
    if with_msgspec:
        yield _stream_row(mirror)
    yield from _bulk_float_rows()
    if not with_corpus:
        return

    for sample in _PUBLIC_FILES:
        schema, file = CORPUS / "schemas" / sample.schema, CORPUS / "schemas" / sample.file
        cls, data = pyschema.load(schema, arrays=sample.arrays).root, file.read_bytes()
        if sample.size_prefixed:  # The peers do not read a size prefix.
            data = cls.from_bytes(data, size_prefixed=True).to_bytes()
        label = file.name + ", as arrays" * sample.arrays
        yield from _compare(label, cls, data, peers_for(schema, cls), _TWICE)
    extra = [peers.executorch_serializer()] if have("executorch") else []
    for name in _PROGRAMS:
        data = (CORPUS / "executorch" / name).read_bytes()
        yield from _compare(name, Program, data, peers_for(PROGRAM, Program) + extra, _TWICE)
    large = (CORPUS / "executorch" / _PROGRAMS[0]).read_bytes()
    large = large[: pyschema.buffer_end(Program, large)]
    yield from _large_program_rows(large)
    yield from _scaling_rows(large)


def _compare(
    name: str, cls: Any, data: bytes, codecs: list[peers.Codec], targets: dict[str, float]
) -> Iterator[Row]:
    rounds = 5 if len(data) > 1 << 20 else 7
    decodes = [partial(codec.decode, data) for codec in codecs]
    # Only ExecuTorch's serializer reads the segments that follow a program.
    bare = data[: pyschema.buffer_end(cls, data)]
    ours, *theirs = timed(partial(cls.from_bytes, bare), *decodes, rounds=rounds)
    for codec, time in zip(codecs, theirs, strict=True):
        yield Row(f"decode {name}", codec.name, ours, time, targets.get(codec.name))
    encodes = [partial(codec.encode, codec.decode(data)) for codec in codecs]
    ours, *theirs = timed(cls.from_bytes(bare).to_bytes, *encodes, rounds=rounds)
    for codec, time in zip(codecs, theirs, strict=True):
        yield Row(f"encode {name}", codec.name, ours, time, targets.get(codec.name))


def _stream_row(mirror: Any) -> Row:
    order = mirror["samples.Order"]
    messages = (order(n, "AAPL", f"account{n % 99}", price=n / 8, quantity=n % 500) for n in range(100_000))
    data = b"".join(message.to_bytes(size_prefixed=True) for message in messages)
    serde = peers.msgspec_serde(SAMPLES, "samples.Order")
    assert serde is not None

    def by_stream() -> None:
        for _ in pyschema.read_stream(data, order):
            pass

    def by_loop() -> None:
        position = 0
        while position < len(data):
            size = int.from_bytes(data[position : position + 4], "little")
            serde.decode(data[position + 4 : position + 4 + size])
            position += 4 + size

    ours, theirs = timed(by_stream, by_loop, rounds=5)
    return Row("read a stream of 100,000 messages", f"a loop over {MSGSPEC}", ours, theirs, 2.0)


def _large_program_rows(data: bytes) -> Iterator[Row]:
    accessors = peers.flatc_module(PROGRAM, "executorch_flatbuffer.Program").Program
    pickled = pickle.dumps(Program.from_bytes(data))
    ours, theirs = timed(partial(Program.from_bytes, data), partial(pickle.loads, pickled))
    yield Row("decode transformer_large.pte", "pickle", ours, theirs)
    ours, theirs = timed(partial(Program.from_bytes, memoryview(data)), partial(Program.from_bytes, data))
    yield Row("decode transformer_large.pte from mapped memory", "the same from bytes", ours, theirs)
    program = Program.from_bytes(data)
    ours, theirs = timed(program.to_bytes, partial(pickle.dumps, program))
    yield Row("encode transformer_large.pte", "pickle", ours, theirs)

    def by_view(data: bytes) -> object:
        return Program.view(data).execution_plan[0].operators[2].name

    def by_accessors() -> object:
        return accessors.GetRootAs(data, 0).ExecutionPlan(0).Operators(2).Name().decode()

    small = (CORPUS / "executorch" / "mlp.pte").read_bytes()
    ours, theirs, in_small = timed(partial(by_view, data), by_accessors, partial(by_view, small))
    yield Row("one field of transformer_large.pte by view", "flatc's accessors", ours, theirs, 10.0)
    yield Row("one field of transformer_large.pte by view", "the same of mlp.pte", ours, in_small)
    for name in ("transformer_large.pte", "mlp.pte"):
        yield _mapped_view_row(CORPUS / "executorch" / name)


def _mapped_view_row(path: Path) -> Row:
    def go_through(data: bytes | mmap.mmap) -> object:
        method = Program.view(data).execution_plan[0]
        tensors = [value.val for value in method.values if isinstance(value.val, Tensor)]
        calls = [instruction.instr_args for instruction in method.chains[0].instructions]
        return (
            [(it.scalar_type, it.data_buffer_idx) for it in tensors],
            calls,
            [it.name for it in method.operators],
        )

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        ours, theirs = timed(partial(go_through, mapped), partial(go_through, path.read_bytes()))
    return Row(f"go through a view of {path.name}, mapped", "the same on bytes", ours, theirs, 0.55)


def _scaling_rows(data: bytes) -> Iterator[Row]:
    program = Program.from_bytes(data)
    program.execution_plan[0].values *= 10
    program.execution_plan[0].chains[0].instructions *= 10
    tenfold = program.to_bytes()
    ours, once = timed(lambda: Program.from_bytes(tenfold), lambda: Program.from_bytes(data), rounds=3)
    yield Row("decode ten times transformer_large.pte", "ten decodes of it", ours, 10 * once, 1 / 1.5)
    ours, once = timed(Program.from_bytes(tenfold).to_bytes, Program.from_bytes(data).to_bytes, rounds=3)
    yield Row("encode ten times transformer_large.pte", "ten encodes of it", ours, 10 * once, 1 / 1.5)
    peak, peak_once = _peak_memory(tenfold), _peak_memory(data)
    yield Row(
        "peak memory to decode and encode the tenfold file",
        "ten times that of one",
        peak,
        10 * peak_once,
        unit="B",
    )


def _peak_memory(data: bytes) -> int:
    tracemalloc.start()
    try:
        Program.from_bytes(data).to_bytes()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _samples(mirror: Any) -> Iterator[tuple[str, Any, dict[str, float]]]:
    rng = random.Random(1)
    batch, point = mirror["samples.Batch"], mirror["samples.Point"]

    def word() -> str:
        return "".join(rng.choices("abcdefghijklmnopqrstuvwxyzé", k=rng.randint(3, 14)))

    def order() -> Any:
        fills = [rng.randrange(1000) for _ in range(3)]
        side = mirror["samples.Side"](rng.randrange(2))
        return mirror["samples.Order"](rng.getrandbits(60), word(), word(), side, rng.random(), 300, fills)

    yield "a {size}-byte message, flat", order(), _TWICE
    nested = batch(order=mirror["samples.Order"](7, word(), quantity=3), points=[point(1.0, 2.0, 3.0)])
    yield "a {size}-byte message, nested", nested, _TWICE
    yield "1,000 messages", batch(orders=[order() for _ in range(1000)]), _TWICE
    yield "20,000 strings", batch(words=[word() for _ in range(20_000)]), {MSGSPEC: 1.0}
    yield "20,000 structs", batch(points=[point(n, n / 2, -n) for n in range(20_000)]), _TWICE


def _bulk_float_rows() -> Iterator[Row]:
    batch = pyschema.load(SAMPLES, forms={"samples.Batch.floats": "array"})["samples.Batch"]
    value = batch(floats=np.random.default_rng(1).random(1_000_000, np.float32))
    data, codec = value.to_bytes(), peers.object_api(SAMPLES, "samples.Batch")
    yield from _compare("a million floats as an array field", batch, data, [codec], {OBJECT_API: 1.0})
    times = timed(lambda: batch.view(data).floats, lambda: codec.decode(data).floats)
    yield Row("a million floats by view", OBJECT_API, times[0], times[1], 1.0)
