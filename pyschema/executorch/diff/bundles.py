"""What differs between the test cases of two bundled programs."""

from __future__ import annotations

from dataclasses import replace

from pyschema import bundled_program_schema as bundled
from pyschema import materialize
from pyschema.executorch.diff.scope import DiffScope
from pyschema.executorch.diff.weights import value_difference
from pyschema.executorch.format.container import at, in_file
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.place import Place
from pyschema.support.wording import counted

_Suite = bundled.BundledMethodTestSuite


def compare_bundles(a: ProgramFile, b: ProgramFile, scope: DiffScope) -> None:
    """Compare all that lies around the programs. A .pte file counts as a bundle without test cases."""
    old, new = _root(a), _root(b)
    walk = scope.walk("BundledProgram.method_test_suites")
    if old and new:
        scope.add_changes("bundle", walk.changes(old, new))
    ours, theirs = _suites(old), _suites(new)
    for name in ours | theirs:
        if name in ours and name in theirs:
            _compare_suites(name, [a, b], ours[name], theirs[name], scope)
        else:
            cases = counted(len((ours.get(name) or theirs[name]).test_cases), "test case")
            scope.found.add(f"{name}: test cases", f"{'removed' if name in ours else 'added'} ({cases})")
    scope.compare_order("order of test suites", ours, theirs)
    scope.meet_unknown("bundle", walk.unknown)


def _root(pte: ProgramFile) -> bundled.BundledProgram | None:
    if pte.bundle is None:
        return None
    with in_file(pte.path):
        suites = [materialize(suite) for suite in pte.bundle.method_test_suites]
        return replace(pte.bundle, method_test_suites=suites, program=b"")


def _suites(root: bundled.BundledProgram | None) -> dict[str, _Suite]:
    suites: dict[str, _Suite] = {}
    for number, suite in enumerate(root.method_test_suites if root else ()):
        name = suite.method_name
        suites[name if name and name not in suites else f"method_test_suites[{number}]"] = suite
    return suites


def _compare_suites(name: str, files: list[ProgramFile], old: _Suite, new: _Suite, scope: DiffScope) -> None:
    group = f"{name}: test cases"
    scope.add_changes(name, scope.walk("Tensor.data").changes(old, new), group)
    ours, theirs = _tensors(name, files[0], old), _tensors(name, files[1], new)
    for label, tensor in ours.items():
        if label in theirs and (outcome := value_difference(tensor, theirs[label], scope.tolerance)):
            scope.found.add(label, *outcome, group=group)


def _tensors(name: str, pte: ProgramFile, suite: _Suite) -> dict[str, Place]:
    tensors = {}
    for number, case in enumerate(suite.test_cases):
        for role, values in (("input", case.inputs), ("expected output", case.expected_outputs)):
            for position, value in enumerate(values):
                if isinstance(tensor := value.val, bundled.Tensor):
                    label = f"{name}: test case {number}, {role} {position}"
                    tensors[label] = Place(label, TensorLayout.of(tensor), memoryview(tensor.data))
                    if tensors[label].is_numeric:
                        with in_file(pte.path), at(label):
                            tensors[label].array()  # A tensor with too few bytes is an error of this file.
    return tensors
