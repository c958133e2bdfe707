"""Weights in any of .ptd, .safetensors and .npz.

What one format has no place for travels as metadata: text by name, which a .safetensors file has in its
header, a .ptd file in a segment without a key, and an .npz file in the archive's comment.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from pyschema.errors import DataError, DecodeError
from pyschema.executorch.data.flat_tensor_file import has_newer_fields, read_index
from pyschema.executorch.data.map import NamedDataMap
from pyschema.executorch.data.safetensors_file import METADATA, read_safetensors
from pyschema.executorch.data.save import data_image, refuse_newer
from pyschema.executorch.format.container import FileKind, in_file, kind_of
from pyschema.executorch.format.contents import Entry
from pyschema.executorch.format.layout import MAX_SIZE, TensorLayout
from pyschema.executorch.format.writing import Image
from pyschema.support.files import StrPath
from pyschema.support.mapping import map_file

SUFFIXES = {".ptd": FileKind.DATA, ".safetensors": FileKind.SAFETENSORS, ".npz": FileKind.NPZ}
DIM_ORDERS = "executorch.dim_order"
_NOTE_START = f'{{"{METADATA}":'.encode()


@dataclass
class Weights:
    entries: dict[str, Entry] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)
    """Keys whose values ExecuTorch cannot hold, with the reasons."""
    files: dict[str, FileKind | None] = field(default_factory=dict)
    """All files that were read, with their kinds. An index of shards has none."""
    newer: list[str] = field(default_factory=list)
    """The files that have fields from a newer schema, which are not among the entries."""

    @property
    def name(self) -> str:
        """What a message calls these weights."""
        if not self.files:
            return "the arrays given"
        return next(iter(self.files)) + (" and the files with it" if len(self.files) > 1 else "")

    def image(self) -> Image:
        """Lay these weights out as a .ptd file."""
        refuse_newer(self.newer)
        return data_image(self.entries, spare=metadata_note(self.metadata))


def read_weights(path: StrPath) -> Weights:
    """Map a .ptd, .safetensors or .npz file, told apart by content."""
    buffer = map_file(path)
    with in_file(path):
        kind = kind_of(buffer, *SUFFIXES.values())
        weights = Weights(files={os.fspath(path): kind})
        if kind is FileKind.DATA:
            index = read_index(path, buffer)
            data, newer = NamedDataMap([index]), [index.path] if has_newer_fields(index) else []
            entries = {key: data.get_entry(key) for key in data}
            return Weights(entries, read_note(index.spare), {}, weights.files, newer)
        if kind is FileKind.SAFETENSORS:
            found, weights.metadata = read_safetensors(path, buffer)
        else:
            from pyschema.executorch.data.npz_file import read_npz

            found, comment = read_npz(path, buffer)
            weights.metadata = read_note(comment)
        orders = _read_orders(weights.metadata.pop(DIM_ORDERS, "{}"))
        for key, entry in found.items():
            try:
                if isinstance(entry, str):
                    raise DecodeError(entry)
                weights.entries[key] = _in_order(entry, orders.get(key))
            except DataError as error:
                weights.unusable[key] = error.reason
        return weights


def _in_order(entry: Entry, order: tuple[int, ...] | None) -> Entry:
    """Return a tensor from a format without dim orders: row-major, unless the metadata remembers another."""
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
        raise DecodeError("expected JSON with a list of dimensions for each key", DIM_ORDERS) from None


def metadata_note(metadata: Mapping[str, str]) -> bytes:
    return json.dumps({METADATA: metadata}).encode() if metadata else b""


def read_note(note: bytes | memoryview | None) -> dict[str, str]:
    if note is None or note[: len(_NOTE_START)] != _NOTE_START:
        return {}
    with suppress(ValueError, RecursionError):
        metadata = json.loads(bytes(note))[METADATA]
        if isinstance(metadata, dict) and all(isinstance(text, str) for text in metadata.values()):
            return metadata
    raise DecodeError("expected JSON with a string for each name", METADATA)
