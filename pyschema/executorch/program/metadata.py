"""Metadata methods, which return constants and compute nothing, such as `get_max_seq_len`."""

from __future__ import annotations

import json
import re
from typing import Any

from pyschema import absent
from pyschema import schema as s
from pyschema.errors import EncodeError
from pyschema.executorch.program.methods import describe_values, instructions_of, item_at, values_of

_DEEPEST = 32
_KINDS: dict[type, Any] = {bool: s.Bool, int: s.Int, float: s.Double, str: s.String}


def is_metadata(plan: s.ExecutionPlan) -> bool:
    """Tell whether a method only returns constants. One that returns planned memory may show shared state."""
    if plan.inputs or plan.delegates or instructions_of(plan):
        return False
    return not any(isinstance(value, s.Tensor) and value.allocation_info for value in values_of(plan))


def metadata_text(plan: s.ExecutionPlan) -> str:
    """Say what a metadata method returns. Outputs that stand for a list are in brackets."""
    descriptions = describe_values(plan)
    text = ", ".join(item_at(descriptions, index) or "?" for index in plan.outputs)
    form = plan.container_meta_type and plan.container_meta_type.encoded_out_str
    return f"[{text}]" if len(plan.outputs) != 1 or "builtins." in (form or "") else text


def check_text(text: str, place: str) -> None:
    """Refuse a name or a string that cannot be stored as UTF-8."""
    if found := re.search("[\ud800-\udfff]", text):
        raise EncodeError(f"{text!r} is not valid Unicode: {found[0]!r} is a lone surrogate", place)


def keep_floats(method: s.ExecutionPlan, old: s.ExecutionPlan) -> None:
    """Make floats of the integers that take the place of floats, since a runner reads those as doubles."""
    old_values = values_of(old)
    was_float = [isinstance(item_at(old_values, index), s.Double) for index in old.outputs]
    if len(was_float) != len(method.values):
        was_float = [set(was_float) == {True}] * len(method.values)
    for value, is_float in zip(method.values, was_float, strict=True):
        if is_float and isinstance(value.val, s.Int):
            value.val = s.Double(float(value.val.int_val))


def metadata_method(name: str, value: object) -> s.ExecutionPlan:
    """Build a method as the exporter's `constant_methods` does, with an output for each scalar."""
    values: list[s.EValue] = []

    def flatten(item: Any, depth: int) -> dict[str, Any]:
        """Add the scalars of `item` to `values`, and return its structure as PyTorch's pytree states it."""
        if depth > _DEEPEST:
            raise EncodeError(f"lists nest more than {_DEEPEST} deep", name)
        if type(item) in (list, tuple):
            children = [flatten(member, depth + 1) for member in item]
            return {"type": f"builtins.{type(item).__name__}", "context": "null", "children_spec": children}
        scalar = item.item() if hasattr(item, "dtype") and not hasattr(item, "__len__") else item
        kind = next((kind for python, kind in _KINDS.items() if isinstance(scalar, python)), None)
        if kind is None:
            found = "null" if item is None else type(item).__name__
            raise EncodeError(f"expected a number, a bool, a string or a list of them, got {found}", name)
        if kind is s.Int and not -(2**63) <= scalar < 2**63:
            raise EncodeError("an integer does not fit in 64 bits", name)
        if kind is s.String:
            check_text(scalar, name)
        values.append(s.EValue(kind(scalar)))
        return {"type": None, "context": None, "children_spec": []}

    form = json.dumps([1, flatten(value, 0)])
    return s.ExecutionPlan(
        name=name,
        container_meta_type=s.ContainerMetadata("", form),
        values=values,
        outputs=list(range(len(values))),
        chains=[s.Chain(stacktrace=absent())],
        non_const_buffer_sizes=[0],
        non_const_buffer_device=absent(),
    )
