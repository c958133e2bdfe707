"""The test cases that a bundled program (.bpte) holds beside its .pte file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from pyschema import bundled_program_schema as bundled
from pyschema.errors import DecodeError
from pyschema.executorch.format.container import at
from pyschema.executorch.format.layout import TensorLayout


class BundledCase(NamedTuple):
    """One run of a method. Each value is a read-only array, or an int, float or bool."""

    inputs: list[Any]
    expected_outputs: list[Any]


def read_cases(bundle: bundled.BundledProgram) -> dict[str, list[BundledCase]]:
    """Return the test cases of each method that has a suite."""
    cases: dict[str, list[BundledCase]] = {}
    for suite_index, suite in enumerate(bundle.method_test_suites):
        found = cases.setdefault(suite.method_name or "", [])
        for index, case in enumerate(suite.test_cases):
            with at(f"BundledProgram.method_test_suites[{suite_index}].test_cases[{index}]"):
                found.append(BundledCase([*_values(case, "inputs")], [*_values(case, "expected_outputs")]))
    return cases


def _values(case: bundled.BundledMethodTestCase, field: str) -> Iterator[Any]:
    for index, value in enumerate(getattr(case, field)):
        with at(f"{field}[{index}]"):
            match value.val:
                case bundled.Tensor(scalar_type=scalar_type, sizes=sizes, dim_order=order, data=data):
                    layout = TensorLayout(scalar_type, tuple(map(int, sizes)), tuple(map(int, order)))
                    yield layout.array(memoryview(data))
                case bundled.Int(scalar) | bundled.Bool(scalar) | bundled.Double(scalar):
                    yield scalar
                case _:
                    raise DecodeError("is missing, or of a kind that this schema does not list")
