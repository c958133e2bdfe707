"""The rules for a bundled program: its test cases must fit its methods."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from pyschema import schema as s
from pyschema.executorch.format.dtypes import ITEM_SIZES, numpy_dtype
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.methods import item_at, values_of
from pyschema.executorch.verify.problem import Problem, Problems, under

_PROGRAM_ALIGNMENT = 16
_NUMBER_KINDS = {bool: s.Bool, int: s.Int, float: s.Double}


def bundle_problems(pte: ProgramFile) -> Problems:
    """Check a bundle's alignment and test cases. Raises `FormatError` for a damaged test case."""
    # The file is mapped at the start of a page, so an address is aligned just as its position is.
    if np.frombuffer(pte.buffer, np.uint8).ctypes.data % _PROGRAM_ALIGNMENT:
        yield Problem(
            "program", f"does not start at a multiple of {_PROGRAM_ALIGNMENT}, as the runtime needs"
        )
    plans = {plan.name: plan for plan in reversed(pte.program.execution_plan)}
    for name, cases in pte.test_cases().items():
        place = f"method_test_suites[{name!r}]"
        if (plan := plans.get(name)) is None:
            yield Problem(place, "the program has no method of that name")
            continue
        values = values_of(plan)
        for number, case in enumerate(cases):
            found = list(_arguments("inputs", case.inputs, plan.inputs, values))
            if case.expected_outputs:  # A case may have inputs alone.
                found += _arguments("expected_outputs", case.expected_outputs, plan.outputs, values)
            yield from under(f"{place}.test_cases[{number}]", found)


def _arguments(
    field: str, given: Sequence[object], indices: Sequence[int], values: Sequence[object]
) -> Problems:
    if len(given) < len(indices):
        yield Problem(field, f"has {len(given)} values, and the method needs {len(indices)}")
        return
    for position, (argument, index) in enumerate(zip(given, indices, strict=False)):
        value, path = item_at(values, index), f"{field}[{position}]"
        if value is not None and not _fits(argument, value):
            wanted = TensorLayout.of(value) if isinstance(value, s.Tensor) else type(value).__name__
            yield Problem(path, f"is {_describe(argument)}, but the method has {wanted} there")
        elif field == "inputs" and not _is_as_exported(argument, value):
            yield Problem(path, f"is {argument}, but the runtime takes only the exported value, {value}")


def _describe(argument: object) -> str:
    return (
        f"{argument.dtype.name}{list(argument.shape)}" if isinstance(argument, np.ndarray) else repr(argument)
    )


def _is_as_exported(argument: Any, value: object) -> bool:
    match value:
        case s.Int(exported) | s.Bool(exported):
            return bool(argument == exported)
        case s.Double(number):
            return bool(np.isclose(argument, number, rtol=1e-5, atol=1e-4, equal_nan=True))
    return True


def _fits(argument: object, value: object) -> bool:
    if not isinstance(argument, np.ndarray):
        return isinstance(value, _NUMBER_KINDS[type(argument)])
    if not isinstance(value, s.Tensor) or value.scalar_type not in ITEM_SIZES:
        return False
    if argument.dtype != numpy_dtype(value.scalar_type) or argument.ndim != len(value.sizes):
        return False
    if value.shape_dynamism == s.TensorShapeDynamism.STATIC:
        return list(argument.shape) == list(value.sizes)
    return int(argument.size) <= prod(value.sizes)  # The runtime bounds only the element count.
