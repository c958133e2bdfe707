"""What is in a trace."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pyschema.executorch.format.dtypes import dtype_name
from pyschema.executorch.trace.events import DebugEvent, Run, Scalar
from pyschema.executorch.trace.file import open_etdump
from pyschema.executorch.trace.timing import Span, Timing, by_clock, nest, timing_table
from pyschema.support.files import StrPath

if TYPE_CHECKING:
    from pyschema.executorch.report.profile import MethodProfile
    from pyschema.inspection.diff.arrays import Statistics


@dataclass(slots=True)
class TensorReport:
    """A logged tensor. `statistics` is None if the debug buffer was needed and not given."""

    description: str
    dtype: str
    shape: tuple[int, ...]
    statistics: Statistics | None


@dataclass(slots=True)
class LoggedValue:
    source: str
    instruction_id: int
    kind: str
    description: str
    scalar: Scalar
    tensors: list[TensorReport]


@dataclass(slots=True)
class RunReport:
    """One run of a trace.

    `duration` is the ticks that its events cover, and `allocations` has the bytes from each allocator.
    """

    name: str
    duration: int
    num_profile_events: int
    allocations: dict[str, int]
    values: list[LoggedValue]
    timeline: list[Span]
    has_instructions: bool


@dataclass(slots=True)
class TraceReport:
    """What is in a trace.

    `timings` has one table for all runs of each name. `profiles` is empty unless the program was given.
    """

    kind: str = field(default="trace", init=False)
    file: str
    size: int
    timings: dict[str, list[Timing]]
    runs: list[RunReport]
    profiles: list[MethodProfile] = field(default_factory=list)


def trace_report(
    path: StrPath, debug_buffer: StrPath | None, program: StrPath | None, method: str | None
) -> TraceReport:
    trace = open_etdump(path, debug_buffer)
    by_name: dict[str, list[Run]] = defaultdict(list)
    for run in trace.runs:
        by_name[run.name].append(run)
    timings = {name: timing_table(runs) for name, runs in by_name.items()}
    report = TraceReport(trace.path, os.path.getsize(path), timings, list(map(_run, trace.runs)))
    if program is not None:
        from pyschema.executorch.report.profile import method_profiles

        report.profiles = method_profiles(trace, program, method)
    return report


def _run(run: Run) -> RunReport:
    timeline = nest(by_clock(run)[0])
    allocations: Counter[str] = Counter()
    for allocator, size in run.allocations:
        allocations[allocator] += size
    duration, values = sum(span.self_time for span in timeline), list(map(_value, run.debug_events))
    return RunReport(
        run.name, duration, len(run.profile_events), dict(allocations), values, timeline, bool(run.places)
    )


def _value(event: DebugEvent) -> LoggedValue:
    tensors = [
        TensorReport(str(tensor), dtype_name(tensor.scalar_type), tensor.sizes, None)
        for tensor in event.tensors
    ]
    if tensors and event.is_readable:
        from pyschema.inspection.diff.arrays import statistics_of

        for report, tensor in zip(tensors, event.tensors, strict=True):
            report.statistics = statistics_of(tensor.array(event.debug_buffer))
    return LoggedValue(
        event.source, event.instruction_id, event.kind, event.description, event.scalar, tensors
    )
