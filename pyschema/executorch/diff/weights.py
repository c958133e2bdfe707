"""Which stored tensors and blobs changed, and by how much."""

from __future__ import annotations

import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pyschema.executorch.data.map import NamedDataMap
from pyschema.executorch.dtypes import ITEM_SIZES
from pyschema.executorch.layout import TensorLayout
from pyschema.inspection.arrays import change_between, same_bytes
from pyschema.inspection.differences import Comparison
from pyschema.inspection.tolerance import Tolerance


class Weight(NamedTuple):
    """A tensor, or a blob if it has no layout. `data` is None if its file or its dtype is not known."""

    label: str
    name: str | None
    layout: TensorLayout | None
    data: memoryview | None

    def __str__(self) -> str:
        return str(self.layout or ("a blob" if self.data is None else f"a blob of {len(self.data):,} bytes"))


def weight_by_key(data: NamedDataMap, key: str) -> Weight:
    if key not in data:
        return Weight(key, key, None, None)
    layout, stored = data.get_tensor_layout(key), data.get_data(key)
    return Weight(key, key, layout, stored[: layout.nbytes] if layout and _is_numeric(layout) else stored)


def _is_numeric(layout: TensorLayout) -> bool:
    return layout.scalar_type in ITEM_SIZES


def compare_by_key(
    a: Mapping[str, Weight], b: Mapping[str, Weight], tolerance: Tolerance, found: Comparison
) -> None:
    for key in {**a, **b}:
        compare_weights(a.get(key), b.get(key), tolerance, found)


def compare_weights(a: Weight | None, b: Weight | None, tolerance: Tolerance, found: Comparison) -> None:
    if a is None or b is None:
        if lone := a or b:
            found.add(lone.label, f"{'added' if a is None else 'removed'} ({lone})")
        return
    label = b.label if a.name is None and b.name is not None else a.label
    if None not in (a.name, b.name) and a.name != b.name:
        found.add(label, f"renamed {b.name}")
    if a.layout != b.layout:
        found.add(label, f"{a} -> {b}")
    if a.data is None or b.data is None:
        found.not_compared.append(label)
    elif a.layout == b.layout and same_bytes(a.data, b.data):
        pass
    elif a.layout and b.layout and _is_numeric(a.layout) and _is_numeric(b.layout):
        if a.layout.sizes != b.layout.sizes:
            return
        if change := change_between(a.layout.array(a.data), b.layout.array(b.data), tolerance):
            found.add(label, f"{b.layout}, {change}", change)
        elif a.layout == b.layout and not any(tolerance):
            found.add(label, "differs only in the sign of zeros or the bits of NaNs")
    elif a.layout == b.layout:
        if len(a.data) != len(b.data):
            found.add(label, f"{len(a.data):,} bytes -> {len(b.data):,} bytes")
        elif change := change_between(
            np.frombuffer(a.data, np.uint8), np.frombuffer(b.data, np.uint8), Tolerance()
        ):
            found.add(label, f"{change.changed:,} of {change.elements:,} bytes differ")


def pair_weights(a: list[Weight], b: list[Weight]) -> Iterator[tuple[Weight | None, Weight | None]]:
    """Each weight of one method with its counterpart in another, or with None.

    Embedded constants have no names, and their numbers shift when the graph changes. So what names do not
    settle is paired in order if the graph has the same weights, and otherwise by content, then by layout.
    """
    old, new = dict(enumerate(a)), dict(enumerate(b))
    partners: dict[int, Weight] = {}

    def match(key_of: Callable[[Weight], Hashable | None]) -> None:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for number, weight in new.items():
            if (key := key_of(weight)) is not None:
                waiting[key].append(number)
        for number, weight in list(old.items()):
            if candidates := waiting.get(key_of(weight)):
                partners[number] = new.pop(candidates.popleft())
                del old[number]

    match(lambda weight: weight.name)
    if [weight.layout for weight in old.values()] != [weight.layout for weight in new.values()]:
        match(lambda weight: None if weight.data is None else (weight.layout, zlib.crc32(weight.data)))
        match(lambda weight: weight.layout)
    if len(old) == len(new):
        match(lambda weight: "in order")
    yield from ((weight, partners.get(number)) for number, weight in enumerate(a))
    yield from ((None, weight) for weight in new.values())
