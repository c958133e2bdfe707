"""Long strings, `deepcopy` and `==`."""

from __future__ import annotations

import copy
import dataclasses
import operator
import pickle
import random
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import pyschema
from pyschema.schema import Program
from scripts.bench import peers
from scripts.bench.binary import MSGSPEC, SAMPLES
from scripts.bench.measure import CORPUS, Row, have, timed


def rows() -> Iterator[Row]:
    mirror = pyschema.load(SAMPLES)
    batch, order = mirror["samples.Batch"], mirror["samples.Order"]
    if have("msgspec_serde"):
        for count, length in [
            (20_000, 63),
            (20_000, 64),
            (100, 200),
            (20_000, 200),
            (500, 1000),
            (200, 5000),
        ]:
            yield from _string_rows(batch, count, length)
    for count in (10, 10_000):
        orders = [order(n, "AAPL", f"account{n}", price=n / 8, fills=[n, 1]) for n in range(count)]
        yield from _value_rows(f"{count:,} messages", batch, batch(orders=orders).to_bytes())
    if have(CORPUS):
        for name in ("mlp.pte", "transformer_large.pte"):
            data = (CORPUS / "executorch" / name).read_bytes()
            yield from _value_rows(name, Program, data[: pyschema.buffer_end(Program, data)])


def _string_rows(batch: Any, count: int, length: int) -> Iterator[Row]:
    rng, serde = random.Random(1), peers.msgspec_serde(SAMPLES, "samples.Batch")
    assert serde is not None
    value = batch(words=[rng.randbytes(length).hex()[:length] for _ in range(count)])
    data, name = value.to_bytes(), f"{count:,} strings of {length:,} characters"
    ours, theirs = timed(value.to_bytes, partial(serde.encode, serde.decode(data)))
    yield Row(f"encode {name}", MSGSPEC, ours, theirs, 0.45)
    ours, theirs = timed(partial(batch.from_bytes, data), partial(serde.decode, data))
    yield Row(f"decode {name}", MSGSPEC, ours, theirs, 0.7)


def _value_rows(name: str, cls: Any, data: bytes) -> Iterator[Row]:
    first, second = cls.from_bytes(data), cls.from_bytes(data)
    ours, theirs = timed(partial(copy.deepcopy, first), lambda: pickle.loads(pickle.dumps(first)))
    yield Row(f"deepcopy of {name}", "a pickle round trip", ours, theirs, 2.0)
    ours, theirs = timed(
        partial(operator.eq, first, second), partial(operator.eq, _plain(first), _plain(second))
    )
    yield Row(f"== of {name}", "plain dataclasses", ours, theirs, 0.7)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    cls: Any = type(value)
    if not isinstance(value, pyschema.Table | pyschema.Struct):
        return value
    return _plain_class(cls)(*(_plain(getattr(value, name)) for name in cls.__dataclass_fields__))


@cache
def _plain_class(cls: Any) -> Any:
    return dataclasses.make_dataclass(cls.__name__, list(cls.__dataclass_fields__), slots=True)
