"""What differs between two programs: methods, operators, shapes, arguments, delegates and weights."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from pyschema import schema as s
from pyschema.executorch.container import at, in_file
from pyschema.executorch.diff.weights import (
    Weight,
    compare_by_key,
    compare_weights,
    pair_weights,
    weight_by_key,
)
from pyschema.executorch.dtypes import ITEM_SIZES
from pyschema.executorch.layout import TensorLayout
from pyschema.executorch.methods import (
    describe_values,
    instructions_of,
    item_at,
    operator_calls,
    operator_name,
    values_of,
)
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensors import EMBEDDED, EXTERNAL, name_of, storage_of
from pyschema.inspection.differences import Comparison
from pyschema.inspection.tolerance import Tolerance

_MOST_VALUES_LISTED = 10


def compare_programs(a: ProgramFile, b: ProgramFile, tolerance: Tolerance) -> Comparison:
    """Compare what two programs compute and hold. How the files store it, such as alignment, is left out."""
    found = Comparison()
    old, new = _methods(a), _methods(b)
    compared: set[tuple[str | None, ...]] = set()
    for name in old | new:
        if name not in old or name not in new:
            found.add(f"method {name}", "added" if name in new else "removed")
            continue
        _compare_graphs(name, old[name], new[name], found)
        _compare_delegates(name, (a, old[name]), (b, new[name]), found)
        for pair in pair_weights(_weights(a, name, old[name]), _weights(b, name, new[name])):
            labels = tuple(weight and weight.label for weight in pair)
            if labels not in compared:  # Methods share their named weights.
                compared.add(labels)
                compare_weights(*pair, tolerance, found)
    compare_by_key(_blobs(a, b), _blobs(b, a), tolerance, found)
    return found


def _methods(pte: ProgramFile) -> dict[str, s.ExecutionPlan]:
    methods: dict[str, s.ExecutionPlan] = {}
    for number, plan in enumerate(pte.program.execution_plan):
        methods[plan.name if plan.name and plan.name not in methods else f"execution_plan[{number}]"] = plan
    return methods


def _compare_graphs(name: str, a: s.ExecutionPlan, b: s.ExecutionPlan, found: Comparison) -> None:
    old, new = describe_values(a), describe_values(b)
    for role, ours, theirs in (("input", a.inputs, b.inputs), ("output", a.outputs, b.outputs)):
        sides = zip_longest(_pick(old, ours), _pick(new, theirs), fillvalue="none")
        for position, pair in enumerate(sides):
            found.compare(f"{name}: {role} {position}", *pair)
    old_calls, new_calls = operator_calls(a), operator_calls(b)
    for operator in old_calls | new_calls:
        found.compare(f"{name}: calls of {operator}", old_calls.get(operator, 0), new_calls.get(operator, 0))
    found.compare(f"{name}: planned bytes", a.non_const_buffer_sizes[1:], b.non_const_buffer_sizes[1:])

    old_steps, new_steps = _steps(a), _steps(b)
    if old_steps == new_steps and len(old) == len(new):
        _compare_values(name, old, new, {*a.inputs, *a.outputs} & {*b.inputs, *b.outputs}, found)
        found.compare(f"{name}: values that are inputs", a.inputs, b.inputs)
        found.compare(f"{name}: values that are outputs", a.outputs, b.outputs)
        return
    # Values may have been renumbered, so the first call that reads differently says more than any index.
    calls = zip_longest(_spelled(old_steps, old), _spelled(new_steps, new), fillvalue="none")
    for step, (ours_spelled, theirs_spelled) in enumerate(calls):
        if ours_spelled != theirs_spelled:
            found.add(f"{name}: first different instruction, {step}", f"{ours_spelled} -> {theirs_spelled}")
            return
    found.add(f"{name}: instructions", "the same calls, on values that are numbered or connected differently")


def _pick(descriptions: list[str], indices: Sequence[int]) -> list[str]:
    return [item_at(descriptions, index) or f"missing value {index}" for index in indices]


def _steps(plan: s.ExecutionPlan) -> list[tuple[str, list[int]]]:
    """Each instruction as what it does and the values that it does it to."""
    operators = list(map(operator_name, plan.operators))
    steps: list[tuple[str, list[int]]] = []
    for call in instructions_of(plan):
        if isinstance(call, s.KernelCall):
            steps.append((item_at(operators, call.op_index) or f"operator {call.op_index}", call.args))
        elif isinstance(call, s.DelegateCall):
            steps.append((f"delegate {call.delegate_index}", call.args))
        else:
            steps.append((repr(call), []))
    return steps


def _spelled(steps: list[tuple[str, list[int]]], values: list[str]) -> list[str]:
    return [f"{action}({', '.join(_pick(values, args))})" if args else action for action, args in steps]


def _compare_values(name: str, old: list[str], new: list[str], reported: set[int], found: Comparison) -> None:
    changed = [index for index in range(len(old)) if old[index] != new[index] and index not in reported]
    for index in changed[:_MOST_VALUES_LISTED]:
        found.compare(f"{name}: value {index}", old[index], new[index])
    if rest := changed[_MOST_VALUES_LISTED:]:
        found.add(f"{name}: values", f"{len(rest):,} more shapes or arguments differ")


def _compare_delegates(
    name: str,
    a: tuple[ProgramFile, s.ExecutionPlan],
    b: tuple[ProgramFile, s.ExecutionPlan],
    found: Comparison,
) -> None:
    for number, (old, new) in enumerate(zip_longest(a[1].delegates, b[1].delegates)):
        subject = f"{name}: delegate {number}"
        if old is None or new is None or old.id != new.id:
            found.add(subject, " -> ".join("none" if side is None else str(side.id) for side in (old, new)))
            continue
        specs = [{spec.key: bytes(spec.value) for spec in side.compile_specs} for side in (old, new)]
        found.compare(f"{subject}, compile specs", *specs)
        payloads = a[0].delegate_payload(old), b[0].delegate_payload(new)
        ours, theirs = (Weight(f"{subject} ({old.id})", None, None, payload) for payload in payloads)
        compare_weights(ours, theirs, Tolerance(), found)


def _weights(pte: ProgramFile, method: str, plan: s.ExecutionPlan) -> list[Weight]:
    weights = []
    for index, tensor in enumerate(values_of(plan)):
        if isinstance(tensor, s.Tensor) and (storage := storage_of(tensor)) in EMBEDDED + EXTERNAL:
            name, data = name_of(tensor), None
            if tensor.scalar_type in ITEM_SIZES and (storage in EMBEDDED or name in pte.data):
                with in_file(pte.path), at(f"{method}: values[{index}]"):
                    data = pte.tensor_bytes(tensor)
            label = name if name and storage in EXTERNAL else f"{method}: {name or f'constant {index}'}"
            weights.append(Weight(label, name, TensorLayout.of(tensor), data))
    return weights


def _blobs(pte: ProgramFile, other: ProgramFile) -> dict[str, Weight]:
    """The program's own named data, and what its delegates take from data files.

    Most backends do not say what they take, so that includes the keys which the other program holds itself.
    """
    keys = [*pte.own_data, *(key for key in other.own_data if key in pte.data)]
    for plan in pte.program.execution_plan:
        for delegate in plan.delegates:
            keys += pte.describe_delegate(delegate).keys
    return {key: weight_by_key(pte.named_data, key) for key in keys}
