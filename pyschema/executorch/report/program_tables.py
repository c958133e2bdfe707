"""The report of a program as sections of tables."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pyschema.inspection.render.tables import Row, Section, TextTable, size_text, space_table
from pyschema.support.wording import counted, listed

if TYPE_CHECKING:
    from pyschema.executorch.report.delegates import Delegate
    from pyschema.executorch.report.instructions import Instruction
    from pyschema.executorch.report.program import MethodReport, ProgramReport, ValueReport

NO_SOURCE_LINES = "no lines of source are recorded; export with ExecutorchBackendConfig(emit_stacktrace=True)"

_LARGEST_CONSTANTS = 10
_KEY_START = 12


def program_sections(report: ProgramReport) -> Iterator[Section]:
    tensors = {value.name: value for method in report.methods for value in method.external_tensors}
    delegates = [delegate for method in report.methods for delegate in method.delegates]
    types = _types_by_key(delegates)
    sizes = {key: size for delegate in delegates for key, size in delegate.keys.items()}
    external = [
        _external_row(key, tensor)
        if (tensor := tensors.get(key))
        else (key, types.get(key, "blob"), sizes.get(key), "delegate" if key in sizes else "")
        for key in report.external_keys
    ]
    named = [(key, types.get(key, ""), size) for key, size in report.named_data.items()]
    metadata = [(method.name, method.metadata) for method in report.methods if method.metadata]
    cases = [
        (case.method, ", ".join(case.inputs), ", ".join(case.expected_outputs))
        for case in report.test_cases or ()
    ]
    tables = [
        space_table(report.space),
        TextTable("Needed from data files", ("Key", "Type", ">Bytes", "Use"), external),
        TextTable("Named data", ("Key", "Type", ">Bytes"), named),
        TextTable("Constant methods", ("Method", "Returns"), metadata),
        TextTable("Test cases", ("Method", "Inputs", "Expected outputs"), cases),
    ]
    summary = f"program, {size_text(report.size)}, {counted(len(report.methods), 'method')}"
    if report.test_cases is not None:
        summary = f"bundled {summary}, {counted(len(report.test_cases), 'test case')}"
    unread = dict.fromkeys(f"{delegate.id} ({delegate.unread})" for delegate in delegates if delegate.unread)
    notes = [f"the operators, weights and keys of {backend} are not known" for backend in unread]
    yield Section(report.file, summary, tables, report, notes)
    yield from (_method(method) for method in report.methods if not method.metadata)


def _types_by_key(delegates: Sequence[Delegate]) -> dict[str | None, str]:
    types: dict[str | None, str] = {}
    for delegate in delegates:
        for weight in delegate.weights:
            types.setdefault(weight.key, weight.description)
            if weight.quantization:
                types.setdefault(weight.quantization.scales_key, f"scales of {weight.description}")
    return types


def _external_row(key: str, tensor: ValueReport) -> Row:
    use = "constant" if tensor.storage == "external" else "state"
    return key, tensor.description, tensor.size, use


def _method(method: MethodReport) -> Section:
    tables = [
        _ends_table(method),
        *_memory_tables(method),
        *_delegate_tables(method.delegates),
        *_kernel_tables(method),
        *_tensor_tables(method),
    ]
    summary = f"{counted(method.num_instructions, 'instruction')}, {counted(method.num_values, 'value')}"
    if method.delegates:
        summary += f"; {counted(len(method.delegates), 'delegate')}"
        if not any(delegate.unread for delegate in method.delegates):
            steps = sum(len(delegate.steps) for delegate in method.delegates)
            summary += f" with {counted(steps, 'operator')}"
        fallen = sum(method.fallback.values())
        summary += f", and {counted(fallen, 'call') if fallen else 'nothing'} fell back to kernels"
    notes = []
    if method.instructions:
        rows = [row for step in method.instructions for row in _instruction_rows(step, method.delegates)]
        tables.append(TextTable("Instructions", (">#", "Source", "Operator", "Results", "Arguments"), rows))
        notes += [] if any(step.source for step in method.instructions) else [NO_SOURCE_LINES]
    return Section(f"Method {method.name}", summary, tables, method, notes)


def _ends_table(method: MethodReport) -> TextTable:
    rows = [
        (f"{role} {position}", str(value.index), _type(value))
        for role, values in (("input", method.inputs), ("output", method.outputs))
        for position, value in enumerate(values)
    ]
    return TextTable("Inputs and outputs", ("Role", ">Value", "Type"), rows)


def _type(value: ValueReport) -> str:
    return value.description if value.dtype else f"{value.kind} {value.description}"


def _memory_tables(method: MethodReport) -> Iterator[TextTable]:
    buffers = [(pool.memory_id, pool.size, pool.peak, len(pool.blocks)) for pool in method.planned_buffers]
    yield TextTable("Planned memory", (">Buffer", ">Bytes", ">Peak in use", ">Tensors"), buffers)
    state: dict[tuple[str, int | None, str], list[int]] = defaultdict(list)
    for value in method.state:  # A model has many caches of one shape.
        state[value.description, value.size, value.name or ""].append(value.index)
    yield TextTable(
        "Planned state, kept from one run to the next",
        ("Values", "Type", ">Bytes each", "Name"),
        [(listed(values), text, size, name) for (text, size, name), values in state.items()],
    )
    supplied = [
        (str(value.index), value.description, value.size, value.name or "") for value in method.supplied_state
    ]
    yield TextTable("State that the application must supply", (">Value", "Type", ">Bytes", "Name"), supplied)


def _delegate_tables(delegates: Sequence[Delegate]) -> Iterator[TextTable]:
    yield TextTable(
        "Delegates",
        (">#", "Backend", ">Calls", ">Bytes", "Stored", "Compile specs", "Operators"),
        [
            (
                *(str(number), delegate.id, delegate.calls, delegate.size, delegate.location),
                ", ".join(delegate.compile_specs),
                "not known" if delegate.unread else delegate.operator_summary,
            )
            for number, delegate in enumerate(delegates)
        ],
    )
    totals = Counter((delegate.id, step.operator) for delegate in delegates for step in delegate.steps)
    yield TextTable(
        "Operators in all delegates",
        ("Backend", "Operator", ">Uses"),
        [(*names, count) for names, count in totals.most_common()] if len(delegates) > 1 else [],
    )
    yield TextTable(
        "Weights in delegates",
        (">Delegate", "Use", "Type", "Quantisation", ">Bytes", "Key"),
        [
            (
                *(str(number), weight.use, weight.description),
                weight.quantization.description if weight.quantization else "",
                weight.size,
                _short_key(weight.key or ""),
            )
            for number, delegate in enumerate(delegates)
            for weight in delegate.weights
        ],
    )


def _short_key(key: str) -> str:
    """Shorten a key that is a hash. Its start is enough to find it in the tables of keys."""
    return f"{key[:_KEY_START]}..." if len(key) == 64 and key.isalnum() else key


def _kernel_tables(method: MethodReport) -> Iterator[TextTable]:
    fallback = method.fallback
    others = {name: calls for name, calls in method.operators.items() if name not in fallback}
    titles = "Operators that fell back to kernels", "Other operators" if method.delegates else "Operators"
    for title, operators in zip(titles, (fallback, others), strict=True):
        yield TextTable(title, ("Operator", ">Calls"), list(operators.items()))


def _tensor_tables(method: MethodReport) -> Iterator[TextTable]:
    largest = sorted(method.constants, key=lambda value: -(value.size or 0))[:_LARGEST_CONSTANTS]
    cut = f" (the largest of {len(method.constants):,})" if len(largest) < len(method.constants) else ""
    yield TextTable(
        f"Stored tensors{cut}",
        (">Value", "Type", ">Bytes", "Use", "Name"),
        [
            (str(value.index), value.description, value.size, value.storage or "", value.name or "")
            for value in largest
        ],
    )
    lists: dict[str, list[int]] = defaultdict(list)
    for tensors in method.tensor_lists:
        lists[tensors.description].append(tensors.index)
    yield TextTable(
        "Tensor lists", ("Values", "Members"), [(listed(found), text) for text, found in lists.items()]
    )


def _instruction_rows(instruction: Instruction, delegates: Sequence[Delegate]) -> Iterator[Row]:
    """Return the row of an instruction, and one for each operator of the delegate that it calls."""
    results = ", ".join(operand.text for operand in instruction.results)
    arguments = ", ".join(operand.text for operand in instruction.arguments)
    yield instruction.position, str(instruction.source or ""), instruction.operator, results, arguments
    if instruction.delegate is not None and 0 <= instruction.delegate < len(delegates):
        for step in delegates[instruction.delegate].steps:
            outputs = [text for role, text in step.tensors.items() if role.startswith("output")]
            inputs = [text for role, text in step.tensors.items() if not role.startswith("output")]
            yield "", "", f"  {step.operator}", ", ".join(outputs), ", ".join(inputs)
