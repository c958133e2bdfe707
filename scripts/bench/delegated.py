"""inspect, verify and diff on a delegated model of 1 GB, each as a process, against 1 s and 200 MB.

The model has the form of a decoder that XNNPACK runs: 24 layers in 48 delegates, with 168 int8 weights and
their scales. It is made without torch, and its weights are never computed with.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.bench.measure import Row, python

_LAYERS = 24
_WIDTH = 2560
_NONE = 2**32 - 1
_PROJECTIONS = (4, 3)
"""The weights of a layer's two delegates, one for attention and one for the rest."""
_SECONDS, _BYTES = 1.0, 200e6


def write_model(path: str, changed_layer: int | None = None) -> None:
    import numpy as np

    from pyschema import xnnpack_schema as xnn
    from pyschema.executorch import ProgramBuilder
    from pyschema.executorch.backends.payload import KEYED, join_payload
    from pyschema.executorch.backends.xnnpack import XNNPACK

    builder = ProgramBuilder()
    noise = np.random.default_rng(0).integers(256, size=2 * _WIDTH**2, dtype=np.uint8)

    def activation(number: int) -> xnn.XValue:
        return xnn.XValue(
            xnn.XNNTensorValue(xnn.XNNDatatype.xnn_datatype_fp32, 2, [1, _WIDTH], 0, _NONE, id_out=number)
        )

    def payload(count: int, is_changed: bool) -> bytes:
        nodes, values, constants = [], [activation(0)], [xnn.ConstantDataOffset()]
        for step in range(0, 2 * count, 2):
            start = len(builder.named_data) + 1000 * is_changed
            key = sha256(str(start).encode()).hexdigest()
            scales = np.full(_WIDTH, 1 + start, np.float32).tobytes()
            for name, data in ((key, noise.data[start : start + _WIDTH**2]), (f"scale_{key}", scales)):
                builder.named_data[name] = data
                constants.append(xnn.ConstantDataOffset(KEYED, len(data), name))
            weight = xnn.XNNTensorValue(
                xnn.XNNDatatype.xnn_datatype_qcint8, 2, [_WIDTH, _WIDTH], step + 1, _NONE, id_out=step + 1
            )
            quantized = xnn.XNNQuantizedTensorValue(weight, xnn.PerChannelQuant([], 0, step + 2, _WIDTH))
            values += [xnn.XValue(quantized), activation(step + 2)]
            nodes.append(xnn.XNode(xnn.XNNFullyConnected(step, step + 1, _NONE, step + 2)))
        graph = xnn.XNNGraph("0", nodes, values, 2, [0], [2 * count], constant_data=constants)
        return join_payload(XNNPACK.magic, graph.to_bytes(), b"")

    forward = builder.method("forward")
    x = forward.input((1, _WIDTH))
    for layer in range(_LAYERS):
        for count in _PROJECTIONS:
            y = forward.tensor((1, _WIDTH))
            forward.delegate(XNNPACK.name, payload(count, layer == changed_layer), x, y)
            x = forward.call("aten::relu.out", y, out=forward.tensor((1, _WIDTH)))
    forward.output(x)
    builder.save(path)


def command_cost(*words: str | Path, status: int = 0) -> tuple[float, float]:
    """The median CPU seconds and peak resident bytes of a command."""
    costs = []
    for _ in range(3):
        process = subprocess.Popen([sys.executable, "-m", "pyschema", *words], stdout=subprocess.DEVNULL)
        _, outcome, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(outcome)
        if process.returncode != status:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        costs.append(
            (usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
        )
    seconds, size = map(statistics.median, zip(*costs, strict=True))
    return seconds, size


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        old, new = Path(folder, "old.pte"), Path(folder, "new.pte")
        # In another process, since a child starts out with its parent's peak of memory.
        script = (
            f"from {__name__} import write_model; write_model({str(old)!r}); write_model({str(new)!r}, 3)"
        )
        python("-c", script)
        model = f"a delegated model of {old.stat().st_size / 1e9:.1f} GB"
        costs = {
            "inspect": command_cost("inspect", old),
            "inspect --html": command_cost(
                "inspect", old, "--instructions", "--html", Path(folder, "page.html")
            ),
            "verify": command_cost("verify", old),
            "diff --ignore weights": command_cost("diff", old, new, "--ignore", "weights"),
        }
        for command, (seconds, size) in costs.items():
            yield Row(f"`pyschema {command}`, {model}", "the budget", seconds, _SECONDS, 1.0)
            yield Row("its peak memory", "the budget", size, _BYTES, 1.0, "B")
        seconds, size = command_cost("diff", old, new, status=1)
        yield Row(f"`pyschema diff`, {model}, one layer retrained", "the budget", seconds, _SECONDS)
        yield Row("its peak memory, mapped weights included", "the budget", size, _BYTES, unit="B")
