"""Random values to export a model with. They lie in a temporary file, so they take no memory of ours."""

from __future__ import annotations

import mmap
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import ml_dtypes
import numpy as np

from pyschema.executorch.format.contents import as_array, pieces, same_contents
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.format.writing import place
from pyschema.executorch.weights.arrangements import is_float

_ALIGNMENT = 64
_LARGEST = 30_000
"""Floats are drawn up to this size, which float16 holds, so that a clamp shows."""
_LARGEST_COUNT = 1 << 30
_SCATTERED = slice(2, None, 7)
"""These elements are of any magnitude, so that rounding and pruning show too."""
_DRAWS = 20
_COMPARED = 64


def random_like(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Draw values that differ from those of `arrays` and each other. A key with none left is left out."""
    generator, drawn = np.random.default_rng(0), {}
    seen: set[bytes] = set()
    for (key, real), values in zip(arrays.items(), _scratch(list(arrays.values())), strict=True):
        for _ in range(_DRAWS):
            _draw(generator, real, values)
            start = values.flat[:_COMPARED].tobytes()
            if start not in seen and not same_contents(real, values):
                seen.add(start)
                drawn[key] = values
                break
    return drawn


def _draw(generator: np.random.Generator, real: Array, values: Array) -> None:
    if is_float(real.dtype):
        largest = min(_LARGEST, float(ml_dtypes.finfo(real.dtype).max))  # type: ignore[no-untyped-call]
        for piece in pieces(values):
            sizes: Array = generator.random(piece.size, np.float32)
            sizes = sizes / 2 + 0.5
            sizes[_SCATTERED] **= 32
            piece[...] = (sizes * (-largest if real.flat[0] > 0 else largest)).reshape(piece.shape)
        # Signs alternate along every axis, so any slice has both. A lone number gets the one that it lacked.
        for axis in range(values.ndim):
            np.moveaxis(values, axis, 0)[1::2] *= values.dtype.type(-1)
        return
    # Integers may be indices, so they keep to their range if they have one.
    low, high = int(real.min()), int(real.max())
    if real.size == 1 and real.dtype.kind != "b":  # A counter may grow far.
        high = min(int(np.iinfo(real.dtype).max), _LARGEST_COUNT)
        low = high // 2
    elif low == high:
        low, high = 0, 1 if real.dtype.kind == "b" else np.iinfo(np.int8).max
    for piece in pieces(values):
        piece[...] = generator.integers(low, high, piece.shape, real.dtype.type, endpoint=True)


@contextmanager
def lent(state_dict: Mapping[str, Any], values: Mapping[str, Array]) -> Iterator[dict[str, Any]]:
    """Return a state dict that has copies of `values` for some keys.

    A state dict shares its memory with its model, so loading the one that is lent overwrites it. The real
    values are put back afterwards.
    """
    real = dict(zip(values, _copies([as_array(state_dict[key]) for key in values]), strict=True))
    copies = zip(values, _copies(list(values.values())), strict=True)
    try:
        yield {**state_dict, **{key: _like(state_dict[key], copy) for key, copy in copies}}
    finally:
        for key, saved in real.items():
            if not same_contents(as_array(own := state_dict[key]), saved):
                (own.detach() if hasattr(own, "detach") else own)[...] = _like(own, saved)


def _like(original: Any, array: Array) -> Any:
    """Return an array as a torch tensor if `original` is one."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(original, torch.Tensor):
        return array
    tensor = torch.from_numpy(array.reshape(-1).view(np.uint8)).view(original.dtype)
    return tensor.reshape(array.shape).to(original.device)


def _copies(arrays: Sequence[Array]) -> list[Array]:
    copies = _scratch(arrays)
    for copy, array in zip(copies, arrays, strict=True):
        copy[...] = array
    return copies


def _scratch(arrays: Sequence[Array]) -> list[Array]:
    """Return writable arrays of the same dtypes and shapes, in a file that is gone when they are."""
    *offsets, size = place([*(array.nbytes for array in arrays), 0], [_ALIGNMENT] * (len(arrays) + 1))
    with tempfile.TemporaryFile() as stream:
        # Writing takes the space now. A full disk would otherwise be a crash, at the first use of a page.
        for _ in range(0, size + 1, 1 << 16):
            stream.write(bytes(1 << 16))
        stream.flush()
        memory = mmap.mmap(stream.fileno(), 0)
    return [
        np.ndarray(array.shape, array.dtype, memory, at) for array, at in zip(arrays, offsets, strict=True)
    ]
