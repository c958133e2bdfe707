"""Bundled programs (.bpte), which hold a .pte file and test cases for its methods."""

from __future__ import annotations

from dataclasses import replace
from io import BytesIO
from typing import Any, NamedTuple

from pyschema import bundled_program_schema as bundled
from pyschema.errors import DecodeError
from pyschema.executorch.format.container import at
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.format.writing import Image, flatbuffer_of


class BundledCase(NamedTuple):
    """One run of a method. Each value is a read-only array, or an int, float or bool."""

    inputs: list[Any]
    expected_outputs: list[Any]


def read_cases(bundle: bundled.BundledProgram) -> dict[str, list[BundledCase]]:
    """The test cases of each method that has a suite."""
    cases: dict[str, list[BundledCase]] = {}
    for suite_index, suite in enumerate(bundle.method_test_suites):
        found = cases.setdefault(suite.method_name or "", [])
        for index, case in enumerate(suite.test_cases):
            with at(f"BundledProgram.method_test_suites[{suite_index}].test_cases[{index}]"):
                found.append(BundledCase(_values(case, "inputs"), _values(case, "expected_outputs")))
    return cases


def _values(case: bundled.BundledMethodTestCase, field: str) -> list[Any]:
    values = []
    for index, value in enumerate(getattr(case, field)):
        with at(f"{field}[{index}]"):
            values.append(_value(value.val))
    return values


def _value(value: object) -> Any:
    match value:
        case bundled.Tensor():
            sizes, dim_order = (tuple(map(int, each)) for each in (value.sizes, value.dim_order))
            return TensorLayout(value.scalar_type, sizes, dim_order).array(memoryview(value.data))
        case bundled.Int(scalar) | bundled.Bool(scalar) | bundled.Double(scalar):
            return scalar
    raise DecodeError("is missing, or of a kind that this schema does not list")


def with_program(bundle: bundled.BundledProgram, program: Image, drop_unknown: bool) -> bytes:
    """A .bpte file with the test cases of `bundle` and another program."""
    stream = BytesIO()
    program.write(stream)
    return flatbuffer_of(replace(bundle, program=stream.getvalue()), drop_unknown=drop_unknown)
