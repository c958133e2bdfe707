"""Finding the first value in which two traces differ."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, zip_longest

import numpy as np

from pyschema.errors import Error
from pyschema.executorch.trace.events import DebugEvent, Run
from pyschema.executorch.trace.file import Trace
from pyschema.inspection.diff.arrays import change_between
from pyschema.inspection.diff.differences import Change, Comparison, Difference
from pyschema.inspection.diff.tolerance import Tolerance, checked_tolerance


def first_divergence(
    a: Trace, b: Trace, *, atol: float = 0.0, rtol: float = 0.0, outputs_only: bool = False
) -> Difference | None:
    """Return the first logged value that differs between two traces, or None if all agree.

    NaN equals NaN. `outputs_only` leaves out intermediate values, as for traces of two different programs.
    Raises `Error` if a trace logs no values or was opened without its debug buffer.
    """
    return next(iter(compare_traces(a, b, checked_tolerance(atol, rtol), outputs_only).differences), None)


def compare_traces(a: Trace, b: Trace, tolerance: Tolerance, outputs_only: bool = False) -> Comparison:
    """Report the first value and each output that differs, in the first pair of runs that has any."""
    found = Comparison()
    old, new = _logging_runs(a, outputs_only), _logging_runs(b, outputs_only)
    has_intermediates = [any(_events(run, outputs=False) for _, run in runs) for runs in (old, new)]
    if not outputs_only and any(has_intermediates) and not all(has_intermediates):
        found.note("one trace logs only the method's outputs, so only those were compared")
        old, new, outputs_only = _logging_runs(a, True), _logging_runs(b, True), True
    for (number, ours), (_, theirs) in zip(old, new, strict=False):
        if not outputs_only:
            intermediates = _events(ours, outputs=False), _events(theirs, outputs=False)
            # Later values differ because the first one does.
            found.differences += islice(_differences(number, *intermediates, tolerance), 1)
            if found.differences and not all(map(_same_step, *intermediates)):
                found.note(
                    "the traces ran different instructions; --outputs-only compares just their results"
                )
        outputs = _events(ours, outputs=True), _events(theirs, outputs=True)
        found.differences += _differences(number, *outputs, tolerance)
        if found.differences:
            return found
    found.compare("runs that log values", len(old), len(new))
    return found


def _logging_runs(trace: Trace, outputs_only: bool) -> list[tuple[int, Run]]:
    if not any(run.debug_events for run in trace.runs):
        raise Error(f"{trace.path} logs no values to compare; it was recorded for profiling only")
    events = [_events(run, outputs=True) if outputs_only else run.debug_events for run in trace.runs]
    if not any(events):
        raise Error(f"{trace.path} logs none of the method's outputs")
    if not all(event.is_readable for logged in events for event in logged):
        raise Error(f"the tensors of {trace.path} are in its debug buffer, which was not given")
    return [(number, run) for number, run in enumerate(trace.runs) if events[number]]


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
