"""from_bytes, to_bytes and views."""

from __future__ import annotations

import pickle
import random
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import pyschema
from pyschema.runtime.classes import reference_to
from pyschema.schema import Program
from scripts.bench import peers
from scripts.bench.measure import CORPUS, ROOT, Row, have, timed

PROGRAM = ROOT / "schema" / "program.fbs"
SAMPLES = Path(__file__).with_name("samples.fbs")
OBJECT_API, MSGSPEC = "flatc's object API", "msgspec-serde"

_PROGRAM_TARGETS = {
    "transformer_large.pte": {OBJECT_API: 30.0, MSGSPEC: 2.0},
    "transformer_small.pte": {OBJECT_API: 20.0},
    "mlp.pte": {OBJECT_API: 8.0},
}
_OTHER_SCHEMAS = [
    ("tflite/schema.fbs", "tflite", "person_detect.tflite", ()),
    ("arrow/File.fbs", "arrow", "primitive.footer.bin", ()),
    ("flatgeobuf/feature.fbs", "flatgeobuf", "countries.feature0.bin", ()),
    ("flatbuffers/tests/monster_test.fbs", "flatbuffers/tests", "monsterdata_test.mon", ("include_test",)),
]


def rows() -> Iterator[Row]:
    with_msgspec, with_corpus = have("msgspec_serde"), have(CORPUS)

    def both(schema: Path, cls: Any, include: tuple[Path, ...] = ()) -> list[peers.Codec]:
        root = reference_to(cls).name
        serde = peers.msgspec_serde(schema, root, include) if with_msgspec else None
        return [peers.object_api(schema, root, include), *([serde] if serde else [])]

    if with_corpus:
        extra = [peers.executorch_serializer()] if have("executorch") else []
        for name, targets in _PROGRAM_TARGETS.items():
            data = (CORPUS / "executorch" / name).read_bytes()
            yield from _compare(name, Program, data, both(PROGRAM, Program) + extra, targets)
        large = (CORPUS / "executorch" / "transformer_large.pte").read_bytes()
        yield from _large_program_rows(large)
        yield from _scaling_rows(large)
        for schema, folder, name, includes in _OTHER_SCHEMAS:
            path = CORPUS / "schemas" / schema
            include = tuple(path.parent / each for each in includes)
            cls = pyschema.load(path, include=include).root
            data = min((CORPUS / "schemas" / folder).rglob(name), key=lambda p: len(p.parts)).read_bytes()
            if folder == "flatgeobuf":
                data = cls.from_bytes(data, size_prefixed=True).to_bytes()
            yield from _compare(name, cls, data, both(path, cls, include), {})

    mirror = pyschema.load(SAMPLES)
    for name, value, targets in _samples(mirror):
        data = value.to_bytes()
        label = name.format(size=len(data))
        yield from _compare(label, type(value), data, both(SAMPLES, type(value)), targets)
    yield from _bulk_float_rows()


def _compare(
    name: str, cls: Any, data: bytes, codecs: list[peers.Codec], targets: dict[str, float]
) -> Iterator[Row]:
    codecs = [peers.Codec("pyschema", cls.from_bytes, cls.to_bytes), *codecs]
    rounds = 5 if len(data) > 1 << 20 else 7
    ours, *theirs = timed(*(partial(codec.decode, data) for codec in codecs), rounds=rounds)
    for codec, time in zip(codecs[1:], theirs, strict=True):
        yield Row(f"decode {name}", codec.name, ours, time, targets.get(codec.name))
    ours, *theirs = timed(*(partial(codec.encode, codec.decode(data)) for codec in codecs), rounds=rounds)
    for codec, time in zip(codecs[1:], theirs, strict=True):
        yield Row(f"encode {name}", codec.name, ours, time, targets.get(codec.name))


def _large_program_rows(data: bytes) -> Iterator[Row]:
    accessors = peers.flatc_module(PROGRAM, "executorch_flatbuffer.Program").Program
    pickled = pickle.dumps(Program.from_bytes(data))
    ours, theirs = timed(partial(Program.from_bytes, data), partial(pickle.loads, pickled))
    yield Row("decode transformer_large.pte", "pickle", ours, theirs)
    program = Program.from_bytes(data)
    ours, theirs = timed(program.to_bytes, partial(pickle.dumps, program))
    yield Row("encode transformer_large.pte", "pickle", ours, theirs)

    def by_view(data: bytes) -> object:
        return Program.view(data).execution_plan[0].operators[2].name

    def by_accessors() -> object:
        return accessors.GetRootAs(data, 0).ExecutionPlan(0).Operators(2).Name().decode()

    small = (CORPUS / "executorch" / "mlp.pte").read_bytes()
    ours, theirs, in_small = timed(partial(by_view, data), by_accessors, partial(by_view, small))
    yield Row("one field of transformer_large.pte by view", "flatc's accessors", ours, theirs, 2.0)
    yield Row("one field of transformer_large.pte by view", "the same of mlp.pte", ours, in_small)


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

    yield "a {size}-byte message, flat", order(), {OBJECT_API: 6.0}
    nested = batch(order=mirror["samples.Order"](7, word(), quantity=3), points=[point(1.0, 2.0, 3.0)])
    nested.orders = nested.words = nested.floats = nested.order.fills = pyschema.absent()
    yield "a {size}-byte message, nested", nested, {OBJECT_API: 6.0}
    yield "1,000 messages", batch(orders=[order() for _ in range(1000)]), {OBJECT_API: 20.0}
    yield "20,000 strings", batch(words=[word() for _ in range(20_000)]), {}
    yield "20,000 structs", batch(points=[point(n, n / 2, -n) for n in range(20_000)]), {}


def _bulk_float_rows() -> Iterator[Row]:
    batch = pyschema.load(SAMPLES, forms={"samples.Batch.floats": "array"})["samples.Batch"]
    value = batch(floats=np.random.default_rng(1).random(1_000_000, np.float32))
    data, codec = value.to_bytes(), peers.object_api(SAMPLES, "samples.Batch")
    yield from _compare("a million floats as an array field", batch, data, [codec], {OBJECT_API: 1.0})
    times = timed(lambda: batch.view(data).floats, lambda: codec.decode(data).floats)
    yield Row("a million floats by view", OBJECT_API, times[0], times[1], 1.0)
