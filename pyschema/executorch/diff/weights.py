"""Which stored tensors and blobs changed, and by how much."""

from __future__ import annotations

from collections.abc import Mapping

from pyschema.executorch.diff.scope import MISSING_WEIGHTS, WEIGHTS, DiffScope
from pyschema.executorch.format.dtypes import Array
from pyschema.executorch.program.place import Place
from pyschema.inspection.diff.differences import Change
from pyschema.inspection.diff.tolerance import Tolerance
from pyschema.support.mapping import release_pages, same_bytes

_STEP = 1 << 18


def compare_by_key(
    a: Mapping[str, Place], b: Mapping[str, Place], scope: DiffScope, with_order: bool = True
) -> None:
    """Compare the dtypes, shapes and values, and the order of the dimensions if `with_order` is set."""
    for key in {**a, **b}:
        old, new = a.get(key), b.get(key)
        if old and new and old.data is not None and new.data is not None:
            ours, theirs = (side.layout and side.layout[: 3 if with_order else 2] for side in (old, new))
            if ours != theirs:
                scope.found.add(key, f"{old.form} -> {new.form}")
        compare_weights(old, new, scope)


def compare_weights(a: Place | None, b: Place | None, scope: DiffScope) -> None:
    """Compare the names and the values. A change of type is for the caller to report."""
    found = scope.found
    if a is None or b is None:
        if lone := a or b:
            found.add(lone.label, f"{'added' if a is None else 'removed'} ({lone.form or 'a blob'})")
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


def value_difference(a: Place, b: Place, tolerance: Tolerance) -> tuple[str, Change | None] | None:
    """Say in words and numbers how the values differ. None if they do not, or if their types rule it out."""
    old, new = a.content, b.content
    are_bytes = False
    if a.layout == b.layout and isinstance(old, bytes | memoryview) and isinstance(new, bytes | memoryview):
        if same_bytes(old, new):
            return None
        if not a.is_numeric:
            return byte_difference(old, new), None
        are_bytes = True
    if not (a.is_numeric and b.is_numeric and (_is_int4(a), a.is_quantized) == (_is_int4(b), b.is_quantized)):
        return None
    if (ours := a.array()).shape != (theirs := b.array()).shape:
        return None
    from pyschema.inspection.diff.arrays import change_between, same_bits

    if a.stored and a.stored.part == "scales":  # They are far smaller than the numbers that they stand for.
        tolerance = tolerance._replace(absolute=0.0)
    change = change_between(ours, theirs, tolerance, _halves if _is_int4(a) else None)
    if ours.nbytes > _STEP:
        release_pages(old, new)
    if change:
        return f"{b.form}, {change}", change
    if not any(tolerance) and (are_bytes or (ours.dtype == theirs.dtype and not same_bits(ours, theirs))):
        return "differs only in the sign of zeros or the bits of NaNs", None
    return None


def _is_int4(place: Place) -> bool:
    stored = place.stored
    return bool(stored and stored.tensor and stored.part == "elements" and stored.tensor.dtype == "int4")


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
