"""Which stored tensors and blobs changed, and by how much."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from pyschema.executorch.data.map import NamedDataMap
from pyschema.executorch.diff.scope import MISSING_WEIGHTS, WEIGHTS, DiffScope
from pyschema.executorch.format.dtypes import ITEM_SIZES, Array
from pyschema.executorch.format.layout import TensorLayout
from pyschema.inspection.diff.differences import Change
from pyschema.inspection.diff.tolerance import Tolerance
from pyschema.support.mapping import release_pages, same_bytes

_STEP = 1 << 18
_SAMPLE = 64


class StoredWeight(NamedTuple):
    """A tensor, or a blob if it has no layout.

    Attributes:
        label: What messages call it.
        name: Its name in the model, if the file has that.
        data: Its bytes, or an array of them. None if they are not at hand.
        key: The key under which it is looked for in data files, if any.
        place: Equal for weights of one file that have the very same bytes.
        form: Its type in words, where the layout does not say that.
        is_int4: Whether each byte of the layout holds two elements.
        is_quantized: Whether its integers stand for real numbers.
        is_scale: Whether it holds scales, which are far smaller than the numbers that they stand for.
    """

    label: str
    name: str | None
    layout: TensorLayout | None
    data: bytes | memoryview | Array | None
    key: str | None = None
    place: Hashable = None
    form: str | None = None
    is_int4: bool = False
    is_quantized: bool = False
    is_scale: bool = False

    def __str__(self) -> str:
        if self.form or self.layout:
            return self.form or str(self.layout)
        return "a blob" if self.data is None else f"a blob of {len(self.data):,} bytes"

    @property
    def is_numeric(self) -> bool:
        return self.layout is not None and self.layout.scalar_type in ITEM_SIZES

    def array(self) -> Array:
        assert self.layout is not None and self.data is not None
        if isinstance(self.data, bytes | memoryview):
            return self.layout.array(memoryview(self.data))
        return self.data

    def sample(self) -> Hashable:
        """A few of the bytes, which tell most weights apart without reading them. None if there are none."""
        if not isinstance(self.data, memoryview):
            return None
        starts = (0, len(self.data) // 2, max(len(self.data) - _SAMPLE, 0))
        return self.layout, *(bytes(self.data[start : start + _SAMPLE]) for start in starts)


def fitted(data: memoryview, layout: TensorLayout | None) -> memoryview:
    """A tensor's bytes without any padding after them."""
    return data[: layout.nbytes] if layout and layout.scalar_type in ITEM_SIZES else data


def weight_by_key(data: NamedDataMap, key: str) -> StoredWeight:
    if key not in data:
        return StoredWeight(key, key, None, None, key)
    layout = data.get_tensor_layout(key)
    return StoredWeight(key, key, layout, fitted(data.get_data(key), layout), key)


def compare_by_key(
    a: Mapping[str, StoredWeight], b: Mapping[str, StoredWeight], scope: DiffScope, with_order: bool = True
) -> None:
    """Compare the dtypes, shapes and values, and the order of the dimensions if `with_order` is set."""
    for key in {**a, **b}:
        old, new = a.get(key), b.get(key)
        if old and new and old.data is not None and new.data is not None:
            ours, theirs = (
                side.layout if with_order else side.layout and side.layout[:2] for side in (old, new)
            )
            if ours != theirs:
                scope.found.add(key, f"{old} -> {new}")
        compare_weights(old, new, scope)


def compare_weights(a: StoredWeight | None, b: StoredWeight | None, scope: DiffScope) -> None:
    """Compare the names and the values. A change of type is for the caller to report."""
    found = scope.found
    if a is None or b is None:
        if lone := a or b:
            found.add(lone.label, f"{'added' if a is None else 'removed'} ({lone})")
        return
    label = b.label if a.name is None and b.name is not None else a.label
    if None not in (a.name, b.name) and a.name != b.name:
        found.add(label, f"renamed {b.name}")
    if WEIGHTS in scope.ignored:
        return
    if a.data is not None and b.data is not None:
        if outcome := value_difference(a, b, scope.tolerance):
            found.add(label, *outcome)
    elif any(side.layout and not side.is_numeric for side in (a, b)):
        scope.meet_unknown(label)
    else:
        if a.name is None and a.key and b.key and a.key != b.key:  # Keys are all that is known of them.
            found.add(label, f"key {a.key} -> {b.key}")
        options = " and ".join(f"--data-{end}" for end, side in (("a", a), ("b", b)) if side.data is None)
        scope.cannot_compare(
            MISSING_WEIGHTS, label, f"no data file at hand has the values; give one with {options}"
        )


def value_difference(
    a: StoredWeight, b: StoredWeight, tolerance: Tolerance
) -> tuple[str, Change | None] | None:
    """How the values differ, in words and in numbers. None if they do not, or if their types rule it out."""
    old, new = a.data, b.data
    are_bytes = False
    if a.layout == b.layout and isinstance(old, bytes | memoryview) and isinstance(new, bytes | memoryview):
        if same_bytes(old, new):
            return None
        if not a.is_numeric:
            return byte_difference(old, new), None
        are_bytes = True
    if not (a.is_numeric and b.is_numeric and (a.is_int4, a.is_quantized) == (b.is_int4, b.is_quantized)):
        return None
    if (ours := a.array()).shape != (theirs := b.array()).shape:
        return None
    from pyschema.inspection.diff.arrays import change_between, same_bits

    if a.is_scale:
        tolerance = tolerance._replace(absolute=0.0)
    change = change_between(ours, theirs, tolerance, _halves if a.is_int4 else None)
    if ours.nbytes > _STEP:
        release_pages(old, new)
    if change:
        return f"{b}, {change}", change
    if not any(tolerance) and (are_bytes or (ours.dtype == theirs.dtype and not same_bits(ours, theirs))):
        return "differs only in the sign of zeros or the bits of NaNs", None
    return None


def _halves(packed: Array) -> Array:
    import numpy as np

    return np.concatenate([packed & 15, packed >> 4])


def byte_difference(old: bytes | memoryview, new: bytes | memoryview) -> str:
    import numpy as np

    if len(old) != len(new):
        return f"{len(old):,} bytes -> {len(new):,} bytes"
    ours, theirs = np.frombuffer(old, np.uint8), np.frombuffer(new, np.uint8)
    starts = range(0, len(old), _STEP)
    changed = sum(np.count_nonzero(ours[at : at + _STEP] != theirs[at : at + _STEP]) for at in starts)
    return f"{changed:,} of {len(old):,} bytes differ"
