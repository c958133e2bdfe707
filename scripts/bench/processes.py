"""What a fresh process takes: imports, first calls and commands, by the clock on the wall."""

from __future__ import annotations

import statistics
import subprocess
from collections.abc import Iterator
from functools import partial

from pyschema.flatc import find_flatc
from scripts.bench import peers
from scripts.bench.binary import OBJECT_API, PROGRAM
from scripts.bench.measure import CORPUS, Row, have, python, timed

_EXECUTORCH = "importing ExecuTorch's schema"


def _inside(setup: str, work: str) -> float:
    """The time of `work` in a fresh interpreter, after `setup`."""
    script = f"import time\n{setup}\nstart = time.perf_counter()\n{work}\nprint(time.perf_counter() - start)"
    return statistics.median(float(python("-c", script).split()[-1]) for _ in range(5))


def rows() -> Iterator[Row]:
    if not have(CORPUS):
        return
    if have("executorch"):
        theirs = _inside("", "import executorch.exir.schema")
        yield Row("import pyschema.schema", _EXECUTORCH, _inside("", "import pyschema.schema"), theirs, 100.0)
        inspect = partial(python, "-m", "pyschema", "inspect", CORPUS / "executorch" / "mlp.pte")
        times = timed(inspect, partial(python, "-c", "import executorch.exir.schema"), rounds=5, wall=True)
        yield Row("pyschema inspect mlp.pte", _EXECUTORCH, times[0], times[1], 15.0)

    peers.flatc_module(PROGRAM, "executorch_flatbuffer.Program")
    for name in ("mlp.pte", "transformer_small.pte", "transformer_large.pte"):
        read = f"data = open({str(CORPUS / 'executorch' / name)!r}, 'rb').read()"
        ours = _inside(read, "from pyschema.schema import Program; Program.from_bytes(data)")
        theirs = _inside(
            f"{read}; import sys; sys.path.insert(0, {str(peers.scratch())!r})",
            "from executorch_flatbuffer.Program import ProgramT; ProgramT.InitFromPackedBuf(data, 0)",
        )
        yield Row(f"import, then decode {name} once", OBJECT_API, ours, theirs)

    schema, output = CORPUS / "schemas" / "tflite" / "schema.fbs", peers.scratch() / "generated"
    flatc = [find_flatc(), "--python", "--gen-object-api", "-o", output / "flatc", schema]
    times = timed(
        partial(python, "-m", "pyschema", "generate", schema, "-o", output / "mirror"),
        partial(subprocess.run, flatc, check=True, capture_output=True),
        wall=True,
    )
    yield Row("pyschema generate on TFLite's schema", "flatc --python", times[0], times[1])
