"""A report as sections of tables. The terminal and the page show the same ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pyschema.executorch.report.summary import Report
from pyschema.inspection.tables import Section, Table, number_text, share_text, size_text, space_table
from pyschema.wording import counted

if TYPE_CHECKING:
    from pyschema.executorch.report.data import DataReport
    from pyschema.executorch.report.program import Method, ProgramReport, Value
    from pyschema.executorch.report.trace import LoggedValue, TraceReport

_LARGEST_CONSTANTS = 10
_LISTED_INDICES = 4


def sections_of(report: Report) -> list[Section]:
    """The first section is about the whole file."""
    build: Any = {"program": _program, "data": _data, "trace": _trace}[report.kind]
    return list(build(report))


def _program(report: ProgramReport) -> Iterator[Section]:
    constant = [method for method in report.methods if _is_constant(method)]
    tensors = {value.name: value for method in report.methods for value in method.external_tensors}
    tables = [
        space_table(report.space),
        Table(
            "Needed from data files",
            ("Key", "Type", ">Bytes", "Use"),
            [_external_row(key, tensors.get(key)) for key in report.external_keys],
        ),
        Table(
            "Named data",
            ("Key", ">Bytes"),
            [(key, number_text(size)) for key, size in report.named_data.items()],
        ),
        Table(
            "Constant methods",
            ("Method", "Returns"),
            [(method.name, ", ".join(value.description for value in method.outputs)) for method in constant],
        ),
    ]
    summary = f"program, {size_text(report.size)}, {counted(len(report.methods), 'method')}"
    yield Section(report.file, summary, tables, report)
    yield from (_method(method) for method in report.methods if not _is_constant(method))


def _is_constant(method: Method) -> bool:
    return not (method.num_instructions or method.inputs or method.delegates)


def _external_row(key: str, tensor: Value | None) -> tuple[str, ...]:
    if tensor is None:
        return key, "blob", "", "delegate"
    return (
        key,
        tensor.description,
        number_text(tensor.size),
        "constant" if tensor.storage == "external" else "state",
    )


def _method(method: Method) -> Section:
    ends = [("input", method.inputs), ("output", method.outputs)]
    largest = sorted(method.constants, key=lambda value: -(value.size or 0))[:_LARGEST_CONSTANTS]
    lists: dict[str, list[int]] = defaultdict(list)
    for tensors in method.tensor_lists:
        lists[tensors.description].append(tensors.index)
    tables = [
        Table(
            "Inputs and outputs",
            ("Role", ">Value", "Type"),
            [
                (f"{role} {position}", str(value.index), _type(value))
                for role, values in ends
                for position, value in enumerate(values)
            ],
        ),
        Table(
            "Planned memory",
            (">Buffer", ">Bytes", ">Peak in use", ">Tensors"),
            [
                tuple(map(number_text, (buffer.memory_id, buffer.size, buffer.peak, len(buffer.blocks))))
                for buffer in method.planned_buffers
            ],
        ),
        Table(
            "Operators",
            ("Operator", ">Calls"),
            [(name, number_text(n)) for name, n in method.operators.items()],
        ),
        Table(
            "Delegates",
            ("Backend", ">Calls", ">Bytes", "Stored", "Compile specs"),
            [
                (
                    each.id,
                    number_text(each.calls),
                    number_text(each.size),
                    each.location,
                    ", ".join(each.compile_specs),
                )
                for each in method.delegates
            ],
        ),
        Table(
            "Stored tensors"
            + (f" (the largest of {len(method.constants):,})" * (len(largest) < len(method.constants))),
            (">Value", "Type", ">Bytes", "Use", "Name"),
            [
                (
                    str(value.index),
                    value.description,
                    number_text(value.size),
                    value.storage or "",
                    value.name or "",
                )
                for value in largest
            ],
        ),
        Table(
            "Tensor lists", ("Values", "Members"), [(_some(indices), text) for text, indices in lists.items()]
        ),
    ]
    summary = f"{counted(method.num_instructions, 'instruction')}, {counted(method.num_values, 'value')}"
    return Section(f"Method {method.name}", summary, tables, method)


def _type(value: Value) -> str:
    return value.description if value.dtype else f"{value.kind} {value.description}"


def _some(indices: list[int]) -> str:
    rest = len(indices) - _LISTED_INDICES
    return ", ".join(map(str, indices[:_LISTED_INDICES])) + (f" and {rest:,} more" if rest > 0 else "")


def _data(report: DataReport) -> Iterator[Section]:
    rows = [(key.key, key.description, number_text(key.size), key.same_as or "") for key in report.keys]
    keys = Table("Keys", ("Key", "Type", ">Bytes", "Same bytes as"), rows)
    summary = f"data file, {size_text(report.size)}, {counted(len(rows), 'key')}"
    if report.layout != "current":
        summary += f", in the layout of ExecuTorch {report.layout}"
    yield Section(report.file, summary, [space_table(report.space), keys], report)


def _trace(report: TraceReport) -> Iterator[Section]:
    runs = list(enumerate(report.runs))
    tables = [
        Table(
            "Runs",
            (">Run", "Name", ">Ticks", ">Events", ">Values"),
            [
                (
                    str(number),
                    run.name,
                    *map(number_text, (run.duration, run.num_profile_events, len(run.values))),
                )
                for number, run in runs
            ],
        ),
        Table(
            "Allocations",
            (">Run", "Allocator", ">Bytes"),
            [
                (str(number), name, number_text(size))
                for number, run in runs
                for name, size in run.allocations.items()
            ],
        ),
    ]
    summary = f"trace, {size_text(report.size)}, {counted(len(runs), 'run')}; ticks are nanoseconds on POSIX"
    yield Section(report.file, summary, tables)
    by_name = defaultdict(list)
    for number, run in runs:
        by_name[run.name].append((number, run))
    for name, timings in report.timings.items():
        named = by_name[name]
        whole = sum(run.duration for _, run in named)
        time = Table(
            "Time in ticks (Self leaves out the events inside)",
            ("Event", ">Calls", ">Self", ">Share", ">Total", ">Mean"),
            [
                (
                    *(
                        row.name,
                        number_text(row.calls),
                        number_text(row.self_time),
                        share_text(row.self_time, whole),
                    ),
                    *(number_text(row.total), number_text(round(row.total / row.calls))),
                )
                for row in timings
            ],
        )
        values = Table(
            "Values",
            (">Run", "From", "Value", ">Min", ">Max", ">Mean", "Note"),
            [
                (str(number), *row)
                for number, run in named
                for value in run.values
                for row in _value_rows(value)
            ],
        )
        yield Section(
            name or "Unnamed", f"{counted(len(named), 'run')}, {whole:,} ticks", [time, values], named
        )


def _value_rows(value: LoggedValue) -> Iterator[tuple[str, ...]]:
    if not value.tensors:
        yield value.source, value.description, "", "", "", ""
    for position, tensor in enumerate(value.tensors):
        source = value.source + (f", member {position}" if value.kind == "TensorList" else "")
        if (found := tensor.statistics) is None:
            yield source, tensor.description, "", "", "", "needs the debug buffer"
            continue
        numbers = ("" if number is None else f"{number:.6g}" for number in (found.min, found.max, found.mean))
        odd = [
            f"{count:,} {name}" for count, name in ((found.nan, "NaN"), (found.infinite, "infinite")) if count
        ]
        yield source, tensor.description, *numbers, ", ".join(odd) or ("empty" if 0 in tensor.shape else "")
