"""Names for a program's embedded tensors, most of which have none in the file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress, groupby
from operator import itemgetter

from pyschema.executorch.format.container import at, in_file
from pyschema.executorch.format.contents import Content
from pyschema.executorch.format.dtypes import ITEM_SIZES, item_size
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensors import (
    EMBEDDED,
    EXTERNAL,
    Storage,
    name_of,
    storage_of,
    stored_tensors,
    value_path,
)
from pyschema.schema import Tensor

_VIEW = "@view"
_SAMPLED = 64


@dataclass
class EmbeddedTensor:
    """One embedded tensor, with every value that stands for it in the program's methods."""

    name: str
    storage: Storage
    layout: TensorLayout
    data: Content
    made_up: bool
    """Whether the name comes from the tensor's position."""
    tensors: list[Tensor] = field(default_factory=list)


def embedded_weights(pte: ProgramFile, taken: Iterable[str] = ()) -> list[EmbeddedTensor]:
    """The constants and initial state, under names that differ from each other and from `taken`.

    A tensor without a name is called after its first use, as in `forward.value_3`, so a retrained export of
    the same model gets the same names. The exporter stores equal bytes once, so values of one method that
    share bytes are still separate weights; values of different methods that share them are one.
    Bytes that only repeat one value, as a fresh bias does, prove less. Those count as one weight only if they
    stand beside the same other weight in each method.
    """
    program, stored = pte.program, stored_tensors(pte.program)
    weights: dict[object, EmbeddedTensor] = {}
    uses: Counter[object] = Counter()
    anchors = _anchors(pte, stored) if len(program.execution_plan) > 1 else {}
    for plan_index, value_index, tensor in stored:
        if (storage := storage_of(tensor)) not in EMBEDDED:
            continue
        with in_file(pte.path), at(value_path(plan_index, value_index)):
            item_size(tensor.scalar_type)
        name, layout = name_of(tensor), TensorLayout.of(tensor)
        identity = (name, storage, layout, tensor.data_buffer_idx, None if name else anchors.get(id(tensor)))
        uses[plan_index, identity] += not name
        key = (identity, uses[plan_index, identity])
        if key not in weights:
            data = pte.tensor_bytes(tensor)
            assert data is not None
            position = f"{program.execution_plan[plan_index].name}.value_{value_index}"
            weights[key] = EmbeddedTensor(name or position, storage, layout, data, not name)
        weights[key].tensors.append(tensor)
    used = {*taken, *external_tensor_keys(pte), *pte.own_data}
    repeats: Counter[str] = Counter()
    for weight in sorted(weights.values(), key=lambda weight: weight.made_up):
        wanted = weight.name
        while weight.name in used:
            repeats[wanted] += 1
            weight.name = f"{wanted}.{repeats[wanted]}"
        used.add(weight.name)
    return list(weights.values())


def _anchors(pte: ProgramFile, stored: list[tuple[int, int, Tensor]]) -> dict[int, int]:
    """Tell apart constants whose elements are all alike, by a neighbour whose elements differ.

    The result maps each one's `id` to the buffer of the last such neighbour before it, or else the next.
    """
    anchors = {}
    for _, rows in groupby(stored, key=itemgetter(0)):
        tensors = [
            each
            for *_, each in rows
            if storage_of(each) is Storage.CONSTANT and each.scalar_type in ITEM_SIZES
        ]
        varied = [_is_varied(pte.tensor_bytes(each) or b"", ITEM_SIZES[each.scalar_type]) for each in tensors]
        anchor = next((each.data_buffer_idx for each in compress(tensors, varied)), 0)
        for tensor, is_varied in zip(tensors, varied, strict=True):
            if is_varied:
                anchor = tensor.data_buffer_idx
            else:
                anchors[id(tensor)] = anchor
    return anchors


def _is_varied(data: bytes | memoryview, width: int) -> bool:
    """Whether some elements from the middle of a tensor differ from each other."""
    start = max(len(data) // width // 2 - _SAMPLED, 0) * width
    sample = bytes(data[start : start + 2 * _SAMPLED * width])
    return sample[width:] != sample[:-width]


def external_tensor_keys(pte: ProgramFile) -> list[str]:
    names = (name_of(tensor) for *_, tensor in stored_tensors(pte.program) if storage_of(tensor) in EXTERNAL)
    return list(dict.fromkeys(name for name in names if name is not None))


def view_key(key: str, number: int) -> str:
    """The key for a reshaped view of a parameter."""
    return f"{key}{_VIEW}{number}"


def viewed_key(key: str) -> str | None:
    """The key of the parameter that a weight is a reshaped view of, if its name says so."""
    base, mark, number = key.rpartition(_VIEW)
    return base if mark and number.isdecimal() else None
