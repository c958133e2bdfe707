"""The report of a trace as sections of tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pyschema.executorch.report.program_tables import NO_SOURCE_LINES
from pyschema.inspection.render.tables import Row, Section, TextTable, share_text, size_text
from pyschema.support.wording import counted

if TYPE_CHECKING:
    from pyschema.executorch.report.profile import MethodProfile, TimedInstruction
    from pyschema.executorch.report.trace import LoggedValue, RunReport, TraceReport
    from pyschema.executorch.trace.timing import Timing

_SLOWEST = 10


def trace_sections(report: TraceReport) -> Iterator[Section]:
    runs = list(enumerate(report.runs))
    counts = [(str(at), run.name, run.duration, run.num_profile_events, len(run.values)) for at, run in runs]
    allocations = [(str(at), name, size) for at, run in runs for name, size in run.allocations.items()]
    tables = [
        TextTable("Runs", (">Run", "Name", ">Ticks", ">Events", ">Values"), counts),
        TextTable("Allocations", (">Run", "Allocator", ">Bytes"), allocations),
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
        yield _runs_section(name, by_name[name], timings)


def _runs_section(name: str, runs: list[tuple[int, RunReport]], timings: list[Timing]) -> Section:
    whole = sum(run.duration for _, run in runs)
    times = [
        (row.name, row.calls, row.self_time, share_text(row.self_time, whole), row.total, _mean(row))
        for row in timings
    ]
    values = [(str(at), *row) for at, run in runs for value in run.values for row in _value_rows(value)]
    headings = ("Event", ">Calls", ">Self", ">Share", ">Total", ">Mean")
    tables = [
        TextTable("Time in ticks (Self leaves out the events inside)", headings, times),
        TextTable("Values", (">Run", "From", "Value", ">Min", ">Max", ">Mean", "Note"), values),
    ]
    return Section(name or "Unnamed", f"{counted(len(runs), 'run')}, {whole:,} ticks", tables, runs)


def _mean(row: Timing | TimedInstruction) -> int:
    return round(row.total / row.calls)


def _value_rows(value: LoggedValue) -> Iterator[Row]:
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
    is_long = whole and len(rows) > 2 * _SLOWEST
    slowest = sorted(rows, key=lambda row: -row.total)[:_SLOWEST] if is_long else []
    lines = [
        (str(line.source), line.instructions, line.total, share_text(line.total, whole), line.source.code)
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


def _timed_rows(row: TimedInstruction, whole: int) -> Iterator[Row]:
    """Return the row of an instruction, and one for each event that its delegate timed."""
    instruction = row.instruction
    arguments = ", ".join(operand.type for operand in instruction.arguments if operand.is_tensor)
    results = ", ".join(operand.type for operand in instruction.results if operand.is_tensor)
    times = (row.total, share_text(row.total, whole), _mean(row)) if row.calls else ("", "", "")
    yield (
        instruction.position,
        row.calls,
        *times,
        str(instruction.source or ""),
        instruction.operator,
        f"{arguments} -> {results}".strip() if results else arguments,
        "; ".join(row.logged),
    )
    for name, ticks in row.inside.items():
        yield "", "", ticks, "", "", "", f"  {name}", "", ""
