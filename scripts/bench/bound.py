"""ExecuTorch's own dataclasses through `bind`, against the mirror of the same schema."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.resources import files

import pyschema
from pyschema.schema import Program
from scripts.bench.measure import CORPUS, Row, have, timed

_WITHIN_A_QUARTER = 0.8


def rows() -> Iterator[Row]:
    if not (have("executorch") and have(CORPUS)):
        return
    schema = str(files("executorch.exir._serialize") / "program.fbs")
    codec = pyschema.bind(schema, import_module("executorch.exir.schema"))
    for name in ("mlp.pte", "transformer_large.pte"):
        data = Program.from_bytes((CORPUS / "executorch" / name).read_bytes()).to_bytes(drop_trailing=True)
        bound, mirrored = codec.from_bytes(data), Program.from_bytes(data)
        text = mirrored.to_json()
        calls: list[tuple[str, Callable[[], object], Callable[[], object]]] = [
            ("decode", partial(codec.from_bytes, data), partial(Program.from_bytes, data)),
            ("encode", partial(codec.to_bytes, bound), mirrored.to_bytes),
            ("from JSON", partial(codec.from_json, text), partial(Program.from_json, text)),
            ("to JSON", partial(codec.to_json, bound), mirrored.to_json),
        ]
        for work, ours, theirs in calls:
            bound_time, mirror_time = timed(ours, theirs)
            yield Row(f"{work} {name}, bound classes", "a mirror", bound_time, mirror_time, _WITHIN_A_QUARTER)
