"""Change the description and a weight of a .tflite model, and keep what follows its FlatBuffer.

Large and quantised models store their weights after the FlatBuffer, and models with metadata end in a zip
archive of labels. Generate the mirror beside this script, from TFLite's own schema, and run it:

    pyschema generate path/to/tflite/schema.fbs -o examples/tflite_mirror
    python examples/edit_tflite.py in.tflite out.tflite --description "tuned" --weight dense/bias bias.npy
"""

import argparse
import io
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyschema

try:
    from tflite_mirror.schema import Buffer, Model  # type: ignore[import-not-found]
except ModuleNotFoundError:
    sys.exit(f"The mirror has not been generated.\n\n{__doc__}")

ALIGNMENT = 64
"""What follows the FlatBuffer moves by a multiple of this, so that weights stay aligned."""


def outside_pointers(model: Model) -> list[tuple[Any, str]]:
    """The tables and fields that hold a position in the file. The values 0 and 1 mean that there is none."""
    operators = [operator for graph in model.subgraphs for operator in graph.operators]
    pointers = [(buffer, "offset") for buffer in model.buffers]
    pointers += [(operator, "large_custom_options_offset") for operator in operators]
    return [(table, field) for table, field in pointers if getattr(table, field) > 1]


def appended_files(data: bytes, start: int) -> tuple[int, list[tuple[zipfile.ZipInfo, bytes]]]:
    """Where a zip archive after `start` begins, and its files. Without one, the end of the data."""
    if zipfile.is_zipfile(io.BytesIO(data[start:])):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if entries := archive.infolist():
                files = [(entry, archive.read(entry)) for entry in entries]
                return min(entry.header_offset for entry in entries), files
    return len(data), []


def set_weight(model: Model, data: bytearray, name: str, values: NDArray[Any]) -> None:
    """Give a constant tensor new values, in `model` or in `data`, wherever it has the old ones."""
    tensors = [tensor for graph in model.subgraphs for tensor in graph.tensors]
    named = [tensor for tensor in tensors if tensor.name == name]
    if len(named) != 1:
        raise ValueError(f"the model has {len(named)} tensors called {name!r}")
    tensor, new = named[0], values.tobytes()
    wanted = f"{tensor.type.name.lower()}{tensor.shape}"
    if (given := f"{values.dtype}{list(values.shape)}") != wanted:
        raise ValueError(f"{name} is {wanted}, but the new values are {given}")
    buffer = model.buffers[tensor.buffer]
    is_outside = buffer.offset > 1
    if len(new) != (buffer.size if is_outside else len(buffer.data)):
        raise ValueError(f"{name} is not a dense constant that this file holds")

    if sum(other.buffer == tensor.buffer for other in tensors) > 1:  # Converters store equal weights once.
        tensor.buffer = len(model.buffers)
        model.buffers.append(Buffer(data=new))
    elif is_outside:
        data[buffer.offset : buffer.offset + buffer.size] = new
    else:
        buffer.data = new


def edit(original: bytes, description: str | None, weights: dict[str, NDArray[Any]]) -> bytes:
    """The whole file with these changes."""
    model, data = Model.from_bytes(original), bytearray(original)
    pointers = outside_pointers(model)
    positions = [getattr(table, field) for table, field in pointers]
    if any(buffer.offset > 1 and buffer.offset + buffer.size > len(data) for buffer in model.buffers):
        raise ValueError("the file is cut off: a weight lies past its end")
    tail_start = min([pyschema.buffer_end(Model, original), *positions])
    tail_end, files = appended_files(original, tail_start)

    if description is not None:
        model.description = description
    for name, values in weights.items():
        set_weight(model, data, name, values)

    # This function copies the trailing bytes itself, so `to_bytes` may leave them out. New positions do not
    # change the FlatBuffer's size.
    size = len(model.to_bytes(drop_trailing=True))
    padding = (tail_start - size) % ALIGNMENT if tail_end > tail_start else 0
    for (table, field), position in zip(pointers, positions, strict=True):
        setattr(table, field, position - tail_start + size + padding)
    out = io.BytesIO(model.to_bytes(drop_trailing=True) + bytes(padding) + data[tail_start:tail_end])
    if files:  # An archive records positions in the file too, so it is written anew.
        out.seek(0, io.SEEK_END)
        with zipfile.ZipFile(out, "w") as archive:
            for entry, content in files:
                archive.writestr(entry, content)
    return out.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description="Change the description and weights of a .tflite model.")
    parser.add_argument("model", type=Path)
    parser.add_argument("output", type=Path, help="a file that does not exist yet")
    parser.add_argument("--description")
    parser.add_argument("--weight", nargs=2, action="append", default=[], metavar=("TENSOR", "FILE.npy"))
    args = parser.parse_args()
    try:
        weights = {name: np.load(path) for name, path in args.weight}
        edited = edit(args.model.read_bytes(), args.description, weights)
        with args.output.open("xb") as file:
            file.write(edited)
    except (OSError, ValueError, zipfile.BadZipFile, pyschema.Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
