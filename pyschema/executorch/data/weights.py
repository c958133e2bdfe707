"""Weights in any of .ptd, .safetensors and .npz, and converting between them.

What one format has no place for travels as metadata: text by name, which a .safetensors file has in its
header, a .ptd file in a segment without a key, and an .npz file in the archive's comment.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from pyschema.errors import DataError, DecodeError, EncodeError, Error
from pyschema.executorch.container import Kind, at, in_file, kind_of, map_file
from pyschema.executorch.contents import Entry
from pyschema.executorch.data.index import read_index
from pyschema.executorch.data.map import NamedDataMap
from pyschema.executorch.data.safetensors_file import METADATA, read_safetensors, safetensors_image
from pyschema.executorch.data.save import data_image, entries_of
from pyschema.executorch.dtypes import Array, scalar_type_of
from pyschema.executorch.layout import MAX_SIZE, TensorLayout
from pyschema.executorch.writing import Image, Progress, save_images
from pyschema.files import StrPath

_SUFFIXES = {".ptd": Kind.DATA, ".safetensors": Kind.SAFETENSORS, ".npz": Kind.NPZ}
_DIM_ORDERS = "executorch.dim_order"
_NOTE_START = f'{{"{METADATA}":'.encode()


class Weights(NamedTuple):
    entries: dict[str, Entry]
    metadata: dict[str, str]
    unusable: dict[str, str]
    """Keys whose values ExecuTorch cannot hold, with the reasons."""

    def image(self) -> Image:
        """These weights as a .ptd file."""
        return data_image(self.entries, spare=_note(self.metadata))


def read_weights(path: StrPath) -> Weights:
    """Map a .ptd, .safetensors or .npz file, told apart by content."""
    buffer = map_file(path)
    with in_file(path):
        kind = kind_of(buffer, *_SUFFIXES.values())
        if kind is Kind.DATA:
            index = read_index(path, buffer)
            return Weights(entries_of(NamedDataMap([index])), _read_note(index.spare), {})
        if kind is Kind.SAFETENSORS:
            found, metadata = read_safetensors(path, buffer)
        else:
            from pyschema.executorch.data.npz_file import read_npz

            found, comment = read_npz(path, buffer)
            metadata = _read_note(comment)
        weights, orders = Weights({}, metadata, {}), _read_orders(metadata.pop(_DIM_ORDERS, "{}"))
        for key, entry in found.items():
            try:
                if isinstance(entry, str):
                    raise DecodeError(entry)
                weights.entries[key] = _in_order(entry, orders.get(key))
            except DataError as error:
                weights.unusable[key] = error.reason
        return weights


def _in_order(entry: Entry, order: tuple[int, ...] | None) -> Entry:
    """A tensor from a format without dim orders: row-major, unless the metadata remembers another."""
    assert entry.layout is not None
    scalar_type, sizes, _ = entry.layout
    if max(sizes, default=0) > MAX_SIZE:
        raise DecodeError(f"shape {list(sizes)} has a dimension longer than {MAX_SIZE}")
    layout = TensorLayout(scalar_type, sizes, tuple(range(len(sizes))) if order is None else order)
    layout.check()
    return entry if layout == entry.layout else Entry(layout, entry.array())


def _read_orders(text: str) -> dict[str, tuple[int, ...]]:
    try:
        return {key: tuple(map(int, order)) for key, order in json.loads(text).items()}
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        raise DecodeError("expected JSON with a list of dimensions for each key", _DIM_ORDERS) from None


def _note(metadata: Mapping[str, str]) -> bytes:
    return json.dumps({METADATA: metadata}).encode() if metadata else b""


def _read_note(note: bytes | memoryview | None) -> dict[str, str]:
    if note is None or note[: len(_NOTE_START)] != _NOTE_START:
        return {}
    with suppress(ValueError, RecursionError):
        metadata = json.loads(bytes(note))[METADATA]
        if isinstance(metadata, dict) and all(isinstance(text, str) for text in metadata.values()):
            return metadata
    raise DecodeError("expected JSON with a string for each name", METADATA)


def convert(source: StrPath, target: StrPath, *, progress: Progress | None = None) -> int:
    """Convert weights to the format that the suffix of `target` names, and return the number of keys.

    Raises `Error`, and writes nothing, if that format cannot hold all of them.
    """
    kind = _SUFFIXES.get(os.path.splitext(target)[1].lower())
    if kind is None:
        raise Error(f"{os.fspath(target)}: the name must end in .ptd, .safetensors or .npz")
    weights = read_weights(source)
    try:
        for key, reason in weights.unusable.items():
            raise EncodeError(reason, key)
        if kind is Kind.DATA:
            save_images([(target, weights.image())], progress)
        elif kind is Kind.SAFETENSORS:
            save_images([(target, safetensors_image(*_as_arrays(weights, kind)))], progress)
        else:
            from pyschema.executorch.data.npz_file import save_npz

            arrays, metadata = _as_arrays(weights, kind)
            save_npz(target, arrays, _note(metadata), progress)
    except DataError as error:
        raise EncodeError(f"cannot convert {os.fspath(source)}: {error}") from None
    return len(weights.entries)


def _as_arrays(weights: Weights, kind: Kind) -> tuple[dict[str, Array], dict[str, str]]:
    """The tensors in their logical order, and metadata that remembers any other stored order."""
    arrays, orders = {}, {}
    for key, entry in weights.entries.items():
        with at(key):
            if (layout := entry.layout) is None:
                raise EncodeError(f"{kind.value} holds only tensors, and this is a blob")
            if scalar_type_of(layout.dtype) != layout.scalar_type:
                raise EncodeError(f"{kind.value} has no dtype for {layout}")
            arrays[key] = entry.array()
        if layout.dim_order != tuple(range(len(layout.sizes))):
            orders[key] = layout.dim_order
    return arrays, weights.metadata | ({_DIM_ORDERS: json.dumps(orders)} if orders else {})
