"""What differs between the test cases of two bundled programs."""

from __future__ import annotations

from dataclasses import replace

from pyschema import bundled_program_schema as bundled
from pyschema import materialize
from pyschema.executorch.diff.scope import DiffScope
from pyschema.executorch.diff.weights import StoredWeight, fitted, value_difference
from pyschema.executorch.format.container import at, in_file
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.support.wording import counted

_Suites = dict[str, bundled.BundledMethodTestSuite]


def compare_bundles(a: ProgramFile, b: ProgramFile, scope: DiffScope) -> None:
    """Compare all that lies around the programs. A .pte file counts as a bundle without test cases."""
    old, new = _root(a), _root(b)
    walk = scope.walk(["BundledProgram.method_test_suites"])
    if old and new:
        scope.add_changes("bundle", walk.changes(old, new))
    ours, theirs = _suites(old), _suites(new)
    for name in ours | theirs:
        if name in ours and name in theirs:
            _compare_suites(name, (a, ours[name]), (b, theirs[name]), scope)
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


def _suites(root: bundled.BundledProgram | None) -> _Suites:
    suites: _Suites = {}
    for number, suite in enumerate(root.method_test_suites if root else ()):
        name = suite.method_name
        suites[name if name and name not in suites else f"method_test_suites[{number}]"] = suite
    return suites


def _compare_suites(
    name: str,
    a: tuple[ProgramFile, bundled.BundledMethodTestSuite],
    b: tuple[ProgramFile, bundled.BundledMethodTestSuite],
    scope: DiffScope,
) -> None:
    group = f"{name}: test cases"
    scope.add_changes(name, scope.walk(["Tensor.data"]).changes(a[1], b[1]), group)
    for number, (old, new) in enumerate(zip(a[1].test_cases, b[1].test_cases, strict=False)):
        roles = (
            ("input", old.inputs, new.inputs),
            ("expected output", old.expected_outputs, new.expected_outputs),
        )
        for role, ours, theirs in roles:
            for position, (first, second) in enumerate(zip(ours, theirs, strict=False)):
                if isinstance(first.val, bundled.Tensor) and isinstance(second.val, bundled.Tensor):
                    label = f"{name}: test case {number}, {role} {position}"
                    sides = _weight(label, a[0], first.val), _weight(label, b[0], second.val)
                    if outcome := value_difference(*sides, scope.tolerance):
                        scope.found.add(label, *outcome, group=group)


def _weight(label: str, pte: ProgramFile, tensor: bundled.Tensor) -> StoredWeight:
    layout = TensorLayout.of(tensor)
    weight = StoredWeight(label, None, layout, fitted(memoryview(tensor.data), layout))
    if weight.is_numeric:
        with in_file(pte.path), at(label):
            weight.array()  # A tensor with too few bytes is an error of this file.
    return weight
