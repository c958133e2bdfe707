"""A report as sections of tables. The terminal and the page show the same ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pyschema.executorch.report.summary import Report
from pyschema.wording import counted

if TYPE_CHECKING:
    from pyschema.executorch.report.data import DataReport
    from pyschema.executorch.report.program import Method, ProgramReport, Value
    from pyschema.executorch.report.trace import LoggedValue, TraceReport

_LARGEST_CONSTANTS = 10
_LISTED_INDICES = 4


class Column(NamedTuple):
    heading: str
    is_numeric: bool
    cells: Sequence[str]


class Table(NamedTuple):
    """Rows of text. A heading that starts with `>` is of a column of numbers, which is aligned right."""

    title: str
    headings: Sequence[str]
    rows: Sequence[tuple[str, ...]]

    @property
    def columns(self) -> list[Column]:
        """The columns that have anything in them."""
        cells = zip(self.headings, zip(*self.rows, strict=True), strict=True)
        return [Column(name.lstrip(">"), name.startswith(">"), texts) for name, texts in cells if any(texts)]


class Section(NamedTuple):
    """`subject` is the part of the report that the section is about, of which the page may draw a picture."""

    title: str
    summary: str
    tables: list[Table]
    subject: object = None


def size_text(size: int) -> str:
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 1 << power:
            return f"{size / (1 << power):,.1f} {unit}"
    return f"{size} B"


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole > 0 else ""


def sections_of(report: Report) -> list[Section]:
    """The first section is about the whole file. Tables without rows are left out."""
    build: Any = {"program": _program, "data": _data, "trace": _trace}[report.kind]
    return [
        section._replace(tables=[table for table in section.tables if table.rows])
        for section in build(report)
    ]


def _number(number: int | None) -> str:
    return "?" if number is None else f"{number:,}"


def _space(report: ProgramReport | DataReport) -> Table:
    rows = [(name, _number(size), share(size, report.size)) for name, size in report.space.items()]
    return Table("Where the bytes go", ("Part", ">Bytes", ">Share"), rows)


def _program(report: ProgramReport) -> Iterator[Section]:
    constant = [method for method in report.methods if _is_constant(method)]
    tensors = {value.name: value for method in report.methods for value in method.external_tensors}
    tables = [
        _space(report),
        Table(
            "Needed from data files",
            ("Key", "Type", ">Bytes", "Use"),
            [_external_row(key, tensors.get(key)) for key in report.external_keys],
        ),
        Table(
            "Named data", ("Key", ">Bytes"), [(key, _number(size)) for key, size in report.named_data.items()]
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
        _number(tensor.size),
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
                tuple(map(_number, (buffer.memory_id, buffer.size, buffer.peak, len(buffer.blocks))))
                for buffer in method.planned_buffers
            ],
        ),
        Table(
            "Operators", ("Operator", ">Calls"), [(name, _number(n)) for name, n in method.operators.items()]
        ),
        Table(
            "Delegates",
            ("Backend", ">Calls", ">Bytes", "Stored", "Compile specs"),
            [
                (
                    each.id,
                    _number(each.calls),
                    _number(each.size),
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
                    _number(value.size),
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
    rows = [(key.key, key.description, _number(key.size), key.same_as or "") for key in report.keys]
    keys = Table("Keys", ("Key", "Type", ">Bytes", "Same bytes as"), rows)
    summary = f"data file, {size_text(report.size)}, {counted(len(rows), 'key')}"
    if report.layout != "current":
        summary += f", in the layout of ExecuTorch {report.layout}"
    yield Section(report.file, summary, [_space(report), keys], report)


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
                    *map(_number, (run.duration, run.num_profile_events, len(run.values))),
                )
                for number, run in runs
            ],
        ),
        Table(
            "Allocations",
            (">Run", "Allocator", ">Bytes"),
            [
                (str(number), name, _number(size))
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
                    *(row.name, _number(row.calls), _number(row.self_time), share(row.self_time, whole)),
                    *(_number(row.total), _number(round(row.total / row.calls))),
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
