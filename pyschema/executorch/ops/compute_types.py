"""The dtypes that a kernel asks `selected_op_variants.h` about, and the names under which it asks.

Those are more than the dtypes of its tensors, since a kernel also selects its code by the type that it
computes in. The rules here follow ExecuTorch's portable and optimized kernels.
"""

from __future__ import annotations

from collections.abc import Sequence

from pyschema.scalar_type import ScalarType

_BOOL, _LONG, _FLOAT, _DOUBLE = ScalarType.BOOL, ScalarType.LONG, ScalarType.FLOAT, ScalarType.DOUBLE
_SHORT_FLOATS = {ScalarType.HALF, ScalarType.BFLOAT16}
_FLOATS = {*_SHORT_FLOATS, _FLOAT, _DOUBLE}

_COMPARISONS = {f"aten::{name}.Tensor_out" for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_DIVIDE_INTEGERS_AS_FLOAT = ("aten::div.", "aten::atan2.", "aten::sigmoid.", "aten::glu.")
_COMPUTE_INTEGERS_AS_DOUBLE = ("aten::pow.", "aten::fmod.")
_SWITCH_ON_THE_SCALAR = ("aten::masked_fill.Scalar_out", "aten::div.Scalar_out", "aten::le.Scalar_out")

HELPERS = {
    "aten::div.out_mode": "aten::div.out",
    "aten::div.Scalar_mode_out": "aten::div.Scalar_out",
}
"""Operators whose stock kernel may hand the work to another one, which asks under its own name."""

STOCK_MISSPELLINGS = {"aten::rand.out": "aten::randn.out"}
"""Operators whose stock kernel asks under a wrong name."""


def compute_types(operator: str, tensors: Sequence[int], scalars: Sequence[int]) -> set[int]:
    """Find the dtypes that one call may need.

    Args:
        operator: Its full name, such as `aten::mul.out`.
        tensors: The dtypes of its tensor arguments, in order. There is at least one.
        scalars: BOOL, LONG or DOUBLE for each argument that is a number.
    """
    types, first = set(tensors), tensors[0]
    operands = set(tensors[:2]) if operator.startswith("aten::") and "Scalar" not in operator else {first}
    if types & _SHORT_FLOATS:
        types.add(_FLOAT)
    if {ScalarType.BYTE, ScalarType.CHAR} <= types:
        types.add(ScalarType.SHORT)
    if operator in _COMPARISONS and len(operands) > 1 and operands & _FLOATS:
        types.add(_FLOAT)
    if "Scalar" in operator or operator == "aten::clamp.out":  # The number is promoted with the tensor.
        if _DOUBLE in scalars and first not in _FLOATS:
            types.add(_FLOAT)
        if _LONG in scalars and first == _BOOL:
            types.add(_LONG)
    if operator.startswith(_DIVIDE_INTEGERS_AS_FLOAT) and not operands <= _FLOATS:
        types.add(_FLOAT)
    if operator.startswith(_COMPUTE_INTEGERS_AS_DOUBLE) and not operands & _FLOATS:
        types.add(_DOUBLE)
    if operator in _SWITCH_ON_THE_SCALAR:
        types.update(scalars)
    return set(map(int, types))
