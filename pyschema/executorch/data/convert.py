"""Converting weights between .ptd, .safetensors and .npz."""

from __future__ import annotations

import json
import os

from pyschema.errors import DataError, EncodeError, Error
from pyschema.executorch.data.any_format import DIM_ORDERS, SUFFIXES, Weights, metadata_note
from pyschema.executorch.data.checkpoint import Checkpoint, read_checkpoint
from pyschema.executorch.data.safetensors_file import safetensors_image
from pyschema.executorch.data.save import refuse_newer
from pyschema.executorch.format.container import FileKind, at
from pyschema.executorch.format.dtypes import Array, scalar_type_of
from pyschema.executorch.format.writing import Progress, save_images
from pyschema.support.files import StrPath, refuse_overwrite


def convert(source: Checkpoint, target: StrPath, *, progress: Progress | None = None) -> int:
    """Convert weights to the format that the suffix of `target` names, and return the number of keys.

    Raises `Error`, and writes nothing, if that format cannot hold all of them.
    """
    kind = SUFFIXES.get(os.path.splitext(target)[1].lower())
    if kind is None:
        raise Error(f"{os.fspath(target)}: the name must end in .ptd, .safetensors or .npz")
    weights = read_checkpoint(source)
    refuse_newer(weights.newer)
    if len(weights.files) > 1:
        refuse_overwrite(target, weights.files, "one part of the checkpoint")
    try:
        for key, reason in weights.unusable.items():
            raise EncodeError(reason, key)
        if kind is FileKind.DATA:
            save_images([(target, weights.image())], progress)
        elif kind is FileKind.SAFETENSORS:
            save_images([(target, safetensors_image(*_as_arrays(weights, kind)))], progress)
        else:
            from pyschema.executorch.data.npz_file import save_npz

            arrays, metadata = _as_arrays(weights, kind)
            save_npz(target, arrays, metadata_note(metadata), progress)
    except DataError as error:
        raise EncodeError(f"cannot convert {weights.name}: {error}") from None
    return len(weights.entries)


def _as_arrays(weights: Weights, kind: FileKind) -> tuple[dict[str, Array], dict[str, str]]:
    """Return the tensors in their logical order, and metadata that remembers any other stored order."""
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
    return arrays, weights.metadata | ({DIM_ORDERS: json.dumps(orders)} if orders else {})
