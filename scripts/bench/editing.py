"""Editing a program of 1 GB, against copying it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from pyschema.executorch import ProgramBuilder, edit
from scripts.bench.delegated import command_cost
from scripts.bench.measure import Row, python, timed


def write_models(folder: str) -> None:
    """Write big.pte, with half of its bytes in constants and half in named blobs, and small.pte."""
    import numpy as np

    random = np.random.default_rng(0)
    for name, layers in (("big", 128), ("small", 1)):
        builder = ProgramBuilder()
        method = builder.method(name)
        x = method.input((1, 1024))
        for layer in range(layers):
            weight = random.random((1024, 1024), "f4")
            x = method.call("aten::mm.out", x, weight, out=method.tensor((1, 1024)))
            builder.named_data[f"{name}.{layer}"] = random.bytes(4 << 20)
            method.delegate("Other", f"{name}.{layer}".encode(), x, x)
        method.output(x)
        builder.save(Path(folder, f"{name}.pte"))


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        # In another process, since a child starts out with its parent's peak of memory.
        python("-c", f"from {__name__} import write_models; write_models({folder!r})")
        big, small, output = (Path(folder, name) for name in ("big.pte", "small.pte", "out.pte"))
        size = big.stat().st_size
        _, peak = command_cost("edit", big, "--set", "n=1", "--add", small, "-o", output)

        def copy() -> None:
            output.unlink()
            shutil.copyfile(big, output)
            with open(output, "rb+") as stream:
                os.fsync(stream.fileno())

        def change() -> None:
            output.unlink()
            edit(big, output, set={"n": 1}, rename={"big": "forward"}, add=small)

        ours, theirs = timed(change, copy, rounds=5, wall=True)
        yield Row(f"edit, a program of {size / 1e9:.1f} GB", "copying it to disk", ours, theirs, 1 / 1.5)
        yield Row("its peak memory beyond the mapping", "the budget", max(peak - size, 1), 100e6, 1.0, "B")
