"""Have ExecuTorch's own exporter write its files through `pyschema.bind`, without flatc.

Its dataclasses and its schemas stay as they are; only the three functions that turn them into FlatBuffers are
replaced. This writes portable.pte and xnnpack.pte with their weights in .ptd files, runs both, and prints how
long each serialisation takes. With `--compare` it times ExecuTorch's own functions too, which do run flatc.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.serialization import xnnpack_graph_schema, xnnpack_graph_serialize
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir import schema as program_schema
from executorch.exir._serialize import _program
from executorch.exir._serialize._cord import Cord
from executorch.exir._serialize._flatbuffer import _FlatbufferResult
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from executorch.extension.flat_tensor.serialize import flat_tensor_schema
from executorch.extension.flat_tensor.serialize import serialize as flat_tensor_serialize
from executorch.extension.pybindings.portable_lib import _load_for_executorch

import pyschema


def bind(package: str, schema: str, classes: ModuleType) -> pyschema.Codec:
    return pyschema.bind(str(files(f"executorch.{package}") / schema), classes)


PROGRAM = bind("exir._serialize", "program.fbs", program_schema)
DATA = bind("extension.flat_tensor.serialize", "flat_tensor.fbs", flat_tensor_schema)
XNNPACK = bind("backends.xnnpack.serialization", "schema.fbs", xnnpack_graph_schema)
DEFAULT_ALIGNMENT = 16


def write_program(
    program: Any, *, constant_tensor_alignment: int | None = None, delegate_alignment: int | None = None
) -> Any:
    alignments = {
        "Buffer.storage": constant_tensor_alignment or DEFAULT_ALIGNMENT,
        "BackendDelegateInlineData.data": delegate_alignment or DEFAULT_ALIGNMENT,
    }
    return _FlatbufferResult(PROGRAM.to_bytes(program, force_align=alignments), max(alignments.values()))


def write_data(flat_tensor: Any) -> Any:
    return Cord(DATA.to_bytes(flat_tensor))


REPLACEMENTS: list[tuple[str, Any, str, Callable[..., Any]]] = [
    ("program", _program, "_program_to_flatbuffer", write_program),
    (".ptd index", flat_tensor_serialize, "_serialize_to_flatbuffer", write_data),
    ("XNNPACK graph", xnnpack_graph_serialize, "convert_to_flatbuffer", XNNPACK.to_bytes),
]


@contextmanager
def bound_serializers(compare: bool) -> Iterator[None]:
    with ExitStack() as stack:
        for title, module, name, ours in REPLACEMENTS:
            stock = getattr(module, name) if compare else None
            stack.enter_context(patch.object(module, name, partial(report_time, title, ours, stock)))
        yield


def report_time(title: str, ours: Any, stock: Any, *args: Any, **options: Any) -> Any:
    line = f"  {title}: {milliseconds(partial(ours, *args, **options)):.3f} ms"
    print(f"{line}, stock {milliseconds(partial(stock, *args, **options)):.1f} ms" if stock else line)
    return ours(*args, **options)


def milliseconds(call: Callable[[], object]) -> float:
    """The best of three, by the clock, since flatc is another process."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


def export(name: str, model: Any, inputs: tuple[Any, ...], delegated: bool) -> None:
    exported = torch.export.export(model, inputs)
    if delegated:
        module = exported.module()
        delegate_external_constants_pass_unlifted(module, gen_tag_fn=lambda node: name)
        exported = torch.export.export(module, inputs, strict=True)  # Otherwise the tags are lost.
    edge = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()] if delegated else [])
    program = edge.to_executorch(ExecutorchBackendConfig(external_constants=lambda node: name))
    Path(f"{name}.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(".")


def main() -> None:
    torch.manual_seed(0)
    layers = [layer for _ in range(8) for layer in (torch.nn.Linear(32, 32), torch.nn.ReLU())]
    model, inputs = torch.nn.Sequential(*layers).eval(), (torch.randn(4, 32),)
    for name in ("portable", "xnnpack"):
        print(f"{name}.pte")
        with bound_serializers(compare="--compare" in sys.argv):
            export(name, model, inputs, delegated=name == "xnnpack")
        (output,) = _load_for_executorch(f"{name}.pte", f"{name}.ptd").forward(inputs)
        torch.testing.assert_close(output, model(*inputs))
        print("  the runtime's output is the model's")


if __name__ == "__main__":
    main()
