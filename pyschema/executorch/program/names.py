"""Names for a program's embedded tensors, most of which have none in the file."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pyschema.executorch.container import at, in_file
from pyschema.executorch.contents import Content, Entry, distinct
from pyschema.executorch.dtypes import item_size
from pyschema.executorch.layout import TensorLayout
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


@dataclass
class Weight:
    """One embedded tensor, with every value that stands for it in the program's methods."""

    name: str
    storage: Storage
    layout: TensorLayout
    data: Content
    made_up: bool
    """Whether the name comes from the tensor's position."""
    tensors: list[Tensor] = field(default_factory=list)


def embedded_weights(pte: ProgramFile, taken: Iterable[str] = ()) -> list[Weight]:
    """The constants and initial state, under names that differ from each other and from `taken`.

    A tensor without a name is called after its first use, as in `forward.value_3`, so a retrained export of
    the same model gets the same names. The exporter stores equal bytes once, so values of one method that
    share bytes are still separate weights; values of different methods that share them are one.
    """
    program, stored = pte.program, stored_tensors(pte.program)
    weights: dict[object, Weight] = {}
    uses: Counter[object] = Counter()
    for plan_index, value_index, tensor in stored:
        if (storage := storage_of(tensor)) not in EMBEDDED:
            continue
        with in_file(pte.path), at(value_path(plan_index, value_index)):
            item_size(tensor.scalar_type)
        name, layout = name_of(tensor), TensorLayout.of(tensor)
        identity = (name, storage, layout, tensor.data_buffer_idx)
        uses[plan_index, identity] += not name
        key = (identity, uses[plan_index, identity])
        if key not in weights:
            data = pte.tensor_bytes(tensor)
            assert data is not None
            position = f"{program.execution_plan[plan_index].name}.value_{value_index}"
            weights[key] = Weight(name or position, storage, layout, data, not name)
        weights[key].tensors.append(tensor)
    used = {*taken, *external_keys(pte), *pte.own_data}
    repeats: Counter[str] = Counter()
    for weight in sorted(weights.values(), key=lambda weight: weight.made_up):
        wanted = weight.name
        while weight.name in used:
            repeats[wanted] += 1
            weight.name = f"{wanted}.{repeats[wanted]}"
        used.add(weight.name)
    return list(weights.values())


def external_keys(pte: ProgramFile) -> list[str]:
    names = (name_of(tensor) for *_, tensor in stored_tensors(pte.program) if storage_of(tensor) in EXTERNAL)
    return list(dict.fromkeys(name for name in names if name is not None))


def recover_names(
    weights: list[Weight], checkpoint: Mapping[str, Entry], taken: Iterable[str]
) -> tuple[int, int]:
    """Rename weights after the checkpoint's tensors of the same dtype, shape and values.

    Where several weights are equal, as fresh biases are, nothing tells which is which. They keep their names,
    since a wrong guess would send later updates to the wrong layer. Returns how many weights were renamed,
    and how many were left for that reason.
    """
    used = {*taken, *(weight.name for weight in weights)}
    unnamed = [weight for weight in weights if weight.made_up and weight.storage is Storage.CONSTANT]
    arrays = [Entry(weight.layout, weight.data).array() for weight in unnamed]
    forms = {(array.dtype.name, array.shape) for array in arrays}
    keys = []
    for key, entry in checkpoint.items():
        if key not in used and entry.layout and (entry.layout.dtype.name, entry.layout.sizes) in forms:
            keys.append(key)
            arrays.append(entry.array())
    groups: dict[object, list[int]] = defaultdict(list)
    for index, number in enumerate(distinct(arrays)[1]):
        groups[number, arrays[index].dtype.name, arrays[index].shape].append(index)
    renamed = ambiguous = 0
    for indices in groups.values():
        ours = [unnamed[index] for index in indices if index < len(unnamed)]
        theirs = [keys[index - len(unnamed)] for index in indices if index >= len(unnamed)]
        # Several keys for one value are tied parameters. Values in several methods may be different ones.
        if len(ours) == 1 and theirs and 1 in (len(theirs), len(ours[0].tensors)):
            ours[0].name, ours[0].made_up = theirs[0], False
            renamed += 1
        elif theirs:
            ambiguous += len(ours)
    return renamed, ambiguous
