"""`pyschema.flex` against the flatbuffers package."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import partial

from flatbuffers import flexbuffers

from pyschema import flex
from scripts.bench.measure import Row, timed

PACKAGE = "the flatbuffers package"


def rows() -> Iterator[Row]:
    rng = random.Random(0)
    for count in (10, 920):
        value = [
            {
                "id": rng.randrange(1 << 20),
                "name": f"item {rng.getrandbits(32):x}",
                "score": rng.random(),
                "is_open": rng.random() < 0.5,
                "sizes": [rng.randrange(1000) for _ in range(3)],
            }
            for _ in range(count)
        ]
        data = flex.dumps(value)
        assert flexbuffers.Loads(data) == value
        name = f"a FlexBuffer of {len(data) / 1000:.3g} KB"
        ours, theirs = timed(partial(flex.loads, data), partial(flexbuffers.Loads, data))
        yield Row(f"read {name}", PACKAGE, ours, theirs, 30)
        ours, theirs = timed(partial(flex.dumps, value), partial(flexbuffers.Dumps, value))
        yield Row(f"write {name}", PACKAGE, ours, theirs, 30)
