"""A trace's time by instruction and by line of source, found with the help of the program that ran."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from pyschema import schema as s
from pyschema.errors import Error
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.report.delegates import delegate_reports
from pyschema.executorch.report.instructions import Instruction, list_instructions
from pyschema.executorch.report.source_lines import Frame
from pyschema.executorch.trace.events import Run
from pyschema.executorch.trace.file import Trace
from pyschema.executorch.trace.methods import INSTRUCTION_EVENTS, misfit, reaches_the_end
from pyschema.support.files import StrPath


@dataclass(slots=True)
class TimedInstruction:
    """An instruction with its ticks in all runs together.

    `logged` has the different values that the trace logged there, with their shapes at run time.
    `inside` has the ticks of each event that a delegate timed.
    """

    instruction: Instruction
    calls: int = 0
    total: int = 0
    logged: list[str] = field(default_factory=list)
    inside: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class TimedLine:
    """A line of the model's source, with the number of instructions that ran for it and their ticks."""

    source: Frame
    instructions: int = 0
    total: int = 0


@dataclass(slots=True)
class MethodProfile:
    """Where a method's time went. `runs` numbers its runs, and `lines` has the slowest first."""

    method: str
    runs: list[int]
    instructions: list[TimedInstruction]
    lines: list[TimedLine]


def method_profiles(trace: Trace, program: StrPath, method: str | None) -> list[MethodProfile]:
    """Profile each method that ran, or `method` alone.

    Raises `Error` if a run is of none of the program's methods, or could be of several.
    """
    with ProgramFile(program) as pte:
        plans = pte.program.execution_plan if method is None else [pte.method(method)]
        runs = {number: run for number, run in enumerate(trace.runs) if run.places}
        if not runs:
            raise Error(f"{trace.path} has no events of instructions to find in {pte.path}")
        by_method: dict[int, dict[int, Run]] = defaultdict(dict)
        strangers = []
        for number, run in runs.items():
            fitting = [index for index, plan in enumerate(plans) if misfit(run, plan) is None]
            fitting = [index for index in fitting if reaches_the_end(run, plans[index])] or fitting
            if len(fitting) > 1:
                names = " or ".join(repr(plans[index].name) for index in fitting)
                raise Error(f"run {number} of {trace.path} could be of {names}; say which with --method")
            if fitting:
                by_method[fitting[0]][number] = run
            else:
                strangers.append(number)
        if strangers and (method is None or not by_method):
            running = (plan for plan in plans if any(chain.instructions for chain in plan.chains))
            causes = "".join(f"; in {plan.name}, {misfit(runs[strangers[0]], plan)}" for plan in running)
            raise Error(f"run {strangers[0]} of {trace.path} is not of {pte.path}{causes}")
        return [_profile(pte, plans[index], own_runs) for index, own_runs in by_method.items()]


def _profile(pte: ProgramFile, plan: s.ExecutionPlan, runs: dict[int, Run]) -> MethodProfile:
    listing = list_instructions(plan, delegate_reports(pte, plan))
    rows = {(step.chain, step.index): TimedInstruction(step) for step in listing}
    for run in runs.values():
        _add_times(run, rows)
        for event in run.debug_events:
            row = rows.get((event.chain_index, event.instruction_id))
            if row and event.tensors and not event.is_method_output and event.description not in row.logged:
                row.logged.append(event.description)
    lines: dict[tuple[str, int], TimedLine] = {}
    for row in rows.values():
        if row.calls and (source := row.instruction.source):
            line = lines.setdefault((source.file, source.line), TimedLine(source))
            line.instructions += 1
            line.total += row.total
    slowest_first = sorted(lines.values(), key=lambda line: -line.total)
    return MethodProfile(plan.name or "", list(runs), list(rows.values()), slowest_first)


def _add_times(run: Run, rows: dict[tuple[int, int], TimedInstruction]) -> None:
    """Add each instruction's time, from the event around it, or from its kernel's event if there is none."""
    framed = {
        (event.chain_index, event.instruction_id)
        for event in run.profile_events
        if event.name in INSTRUCTION_EVENTS
    }
    for event in run.profile_events:
        place = event.chain_index, event.instruction_id
        if (row := rows.get(place)) is None:
            continue
        if event.delegate_debug_id is not None:
            row.inside[event.name] = row.inside.get(event.name, 0) + event.duration
        elif event.name in INSTRUCTION_EVENTS or place not in framed:
            row.calls += 1
            row.total += event.duration
