"""The report of a trace as sections of tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pyschema.executorch.report.program_tables import NO_SOURCE_LINES
from pyschema.inspection.render.tables import Section, TextTable, number_text, share_text, size_text
from pyschema.support.wording import counted

if TYPE_CHECKING:
    from pyschema.executorch.report.profile import MethodProfile, TimedInstruction
    from pyschema.executorch.report.trace import LoggedValue, TraceReport

_SLOWEST = 10


def trace_sections(report: TraceReport) -> Iterator[Section]:
    runs = list(enumerate(report.runs))
    tables = [
        TextTable(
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
        TextTable(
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
    profiled = {number for profile in report.profiles for number in profile.runs}
    others = [number for number, run in runs if profiled and number not in profiled and run.has_instructions]
    notes = [f"runs of other methods are left out of the time by instruction: {others}"] if others else []
    yield Section(report.file, summary, tables, notes=notes)
    yield from map(_profile, report.profiles)
    by_name = defaultdict(list)
    for number, run in runs:
        by_name[run.name].append((number, run))
    for name, timings in report.timings.items():
        named = by_name[name]
        whole = sum(run.duration for _, run in named)
        time = TextTable(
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
        values = TextTable(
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


def _profile(profile: MethodProfile) -> Section:
    rows = profile.instructions
    whole = sum(row.total for row in rows)
    headings = (">#", ">Calls", ">Total", ">Share", ">Mean", "Source", "Operator", "Tensors", "Logged")
    slowest = (
        sorted(rows, key=lambda row: -row.total)[:_SLOWEST] if whole and len(rows) > 2 * _SLOWEST else []
    )
    lines = [
        (
            str(line.source),
            number_text(line.instructions),
            number_text(line.total),
            share_text(line.total, whole),
            line.source.code,
        )
        for line in profile.lines
    ]
    tables = [
        TextTable("Ticks by line of source", ("Source", ">Instructions", ">Total", ">Share", "Code"), lines),
        TextTable("Slowest instructions", headings, [next(_timed_rows(row, whole)) for row in slowest]),
        TextTable(
            "Ticks by instruction", headings, [cells for row in rows for cells in _timed_rows(row, whole)]
        ),
    ]
    summary = f"{counted(len(profile.runs), 'run')}, {whole:,} ticks in its instructions"
    notes = [] if any(row.instruction.source for row in rows) else [NO_SOURCE_LINES]
    return Section(f"Method {profile.method}", summary, tables, notes=notes)


def _timed_rows(row: TimedInstruction, whole: int) -> Iterator[tuple[str, ...]]:
    """The row of an instruction, and one for each event that its delegate timed."""
    instruction = row.instruction
    arguments, results = (
        ", ".join(operand.type for operand in operands if operand.is_tensor)
        for operands in (instruction.arguments, instruction.results)
    )
    times = ("", "", "")
    if row.calls:
        times = (
            number_text(row.total),
            share_text(row.total, whole),
            number_text(round(row.total / row.calls)),
        )
    yield (
        instruction.position,
        number_text(row.calls),
        *times,
        str(instruction.source or ""),
        instruction.operator,
        f"{arguments} -> {results}".strip() if results else arguments,
        "; ".join(row.logged),
    )
    for name, ticks in row.inside.items():
        yield "", "", number_text(ticks), "", "", "", f"  {name}", "", ""
