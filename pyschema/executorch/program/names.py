"""Names for a program's embedded tensors, most of which have none in the file."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pyschema.executorch.container import at, in_file
from pyschema.executorch.contents import Content, Entry, distinct
from pyschema.executorch.dtypes import Array, item_size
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

_VIEW = "@view"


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
    used = {*taken, *external_tensor_keys(pte), *pte.own_data}
    repeats: Counter[str] = Counter()
    for weight in sorted(weights.values(), key=lambda weight: weight.made_up):
        wanted = weight.name
        while weight.name in used:
            repeats[wanted] += 1
            weight.name = f"{wanted}.{repeats[wanted]}"
        used.add(weight.name)
    return list(weights.values())


def external_tensor_keys(pte: ProgramFile) -> list[str]:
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
    groups: dict[object, _Equals] = defaultdict(lambda: _Equals([], [], []))
    for index, (array, number) in enumerate(zip(arrays, distinct(arrays)[1], strict=True)):
        group = groups[number, array.dtype.name]
        group.arrays.append(array)
        if index < len(unnamed):
            group.weights.append(unnamed[index])
        else:
            group.keys.append((keys[index - len(unnamed)], array.shape))
    named = [group for group in groups.values() if group.keys]
    renamed = sum(group.rename() for group in named)
    return renamed, sum(len(group.weights) for group in named) - renamed


class _Equals(NamedTuple):
    """Weights and a checkpoint's tensors that have the same elements, in any shape."""

    weights: list[Weight]
    keys: list[tuple[str, tuple[int, ...]]]
    arrays: list[Array]

    def rename(self) -> int:
        """Name the weights, unless that takes a guess. Returns how many were named."""
        by_shape: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for key, shape in self.keys:
            by_shape[shape].append(key)
        matched = [weight for weight in self.weights if weight.layout.sizes in by_shape]
        views = [weight for weight in self.weights if weight.layout.sizes not in by_shape]
        # One value throughout, as a fresh layer has, is no sign of tied parameters or of a view.
        array = self.arrays[0]
        is_telling = array.size > 1 and array.min() != array.max()
        if views and not (is_telling and len(matched) == 1):
            return 0
        rivals = Counter(weight.layout.sizes for weight in matched)
        count = 0
        for weight in matched:
            names = by_shape[weight.layout.sizes]
            # Several keys for one value are tied parameters. Values in several methods may be different ones.
            is_tied = is_telling and len(weight.tensors) == 1
            if rivals[weight.layout.sizes] == 1 and (len(names) == 1 or is_tied):
                weight.name, weight.made_up = names[0], False
                count += 1
        for number, view in enumerate(views if count else (), 1):
            view.name, view.made_up = f"{matched[0].name}{_VIEW}{number}", False
        return count and count + len(views)


def viewed_key(key: str) -> str | None:
    """The key of the parameter that a weight is a reshaped view of, if its name says so."""
    base, mark, number = key.rpartition(_VIEW)
    return base if mark and number.isdecimal() else None
