"""Where the values of two traces first part."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from pyschema.errors import Error
from pyschema.executorch.trace.events import DebugEvent, Run
from pyschema.executorch.trace.file import Trace
from pyschema.inspection.arrays import change_between
from pyschema.inspection.differences import Change, Comparison, Difference
from pyschema.inspection.tolerance import Tolerance, checked_tolerance


def first_divergence(a: Trace, b: Trace, *, atol: float = 0.0, rtol: float = 0.0) -> Difference | None:
    """The first logged value that differs between two traces, or None if all agree.

    NaN equals NaN. Raises `Error` if a trace logs no values or was opened without its debug buffer.
    """
    return next(iter(compare_traces(a, b, checked_tolerance(atol, rtol)).differences), None)


def compare_traces(a: Trace, b: Trace, tolerance: Tolerance) -> Comparison:
    """In the first pair of runs that differ: the first value that does, and each output of the method."""
    found = Comparison()
    old, new = _logging_runs(a), _logging_runs(b)
    sides = [{event.is_method_output for _, run in runs for event in run.debug_events} for runs in (old, new)]
    if not sides[0] & sides[1]:
        raise Error("one trace logs only the method's outputs, and the other none of them")
    if sides[0] != sides[1]:
        shared = "the method's outputs" if True in sides[0] & sides[1] else "intermediate values"
        found.notes.append(f"one trace logs only {shared}, so only those were compared")
    for (number, ours), (_, theirs) in zip(old, new, strict=False):
        for outputs in sorted(sides[0] & sides[1]):
            for difference in _differences(
                number, _events(ours, outputs), _events(theirs, outputs), tolerance
            ):
                found.differences.append(difference)
                if not outputs:
                    break  # Later values differ because this one does.
        if found.differences:
            return found
    found.compare("runs that log values", len(old), len(new))
    return found


def _logging_runs(trace: Trace) -> list[tuple[int, Run]]:
    runs = [(number, run) for number, run in enumerate(trace.runs) if run.debug_events]
    if not runs:
        raise Error(f"{trace.path} logs no values to compare; it was recorded for profiling only")
    if not all(event.is_readable for _, run in runs for event in run.debug_events):
        raise Error(f"the tensors of {trace.path} are in its debug buffer, which was not given")
    return runs


def _events(run: Run, outputs: bool) -> list[DebugEvent]:
    return [event for event in run.debug_events if event.is_method_output == outputs]


def _differences(
    run: int, a: list[DebugEvent], b: list[DebugEvent], tolerance: Tolerance
) -> Iterator[Difference]:
    for position, (old, new) in enumerate(zip_longest(a, b)):
        event = old or new
        subject = f"run {run}, {event.source}" + (f" {position}" if event.is_method_output else "")
        if old is None or new is None:
            yield Difference(subject, f"is only in the {'second' if old is None else 'first'} trace")
        elif not _same_step(old, new):
            yield Difference(subject, f"the second trace has {new.source} in its place")
        elif outcome := _compare(old, new, tolerance):
            yield Difference(subject, *outcome)


def _same_step(a: DebugEvent, b: DebugEvent) -> bool:
    same_place = (a.chain_index, a.instruction_id) == (b.chain_index, b.instruction_id)
    return a.is_method_output or (
        same_place and (a.operator == b.operator or None in (a.operator, b.operator))
    )


def _compare(a: DebugEvent, b: DebugEvent, tolerance: Tolerance) -> tuple[str, Change | None] | None:
    if a.kind != b.kind or list(map(str, a.tensors)) != list(map(str, b.tensors)):
        return f"{a.description} -> {b.description}", None
    if a.scalar is not None and (change := change_between(np.array(a.scalar), np.array(b.scalar), tolerance)):
        return f"{a.scalar} -> {b.scalar}", change
    for position, (old, new) in enumerate(zip(a.tensors, b.tensors, strict=True)):
        if change := change_between(old.array(a.debug_buffer), new.array(b.debug_buffer), tolerance):
            member = f"member {position}, " if a.kind == "TensorList" else ""
            return f"{member}{old}, {change}", change
    return None
