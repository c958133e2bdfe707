"""Looking inside a file of any kind."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, TypeAlias

from pyschema.errors import Error
from pyschema.executorch.format.container import FileKind, file_kind
from pyschema.support.files import StrPath

if TYPE_CHECKING:
    from pyschema.executorch.report.data import DataReport
    from pyschema.executorch.report.program import ProgramReport
    from pyschema.executorch.report.trace import TraceReport

Report: TypeAlias = "ProgramReport | DataReport | TraceReport"


def inspect_file(
    path: StrPath,
    debug_buffer: StrPath | None = None,
    *,
    instructions: bool = False,
    program: StrPath | None = None,
    method: str | None = None,
) -> Report:
    """Report what is in a .pte, .bpte, .ptd or .etdp file, as dataclasses.

    Args:
        debug_buffer: A trace's tensor data, which adds statistics of its values.
        instructions: List the instructions of a program's methods.
        program: The program that a trace is of, which adds the time by instruction and by line of source.
        method: The only method to show, of a program or of a trace's program.
    """
    kind = file_kind(path)
    for option, given in (("a debug buffer", debug_buffer), ("--program", program)):
        if given is not None and kind is not FileKind.TRACE:
            raise Error(f"{option} goes with a trace, and {os.fspath(path)} is {kind.value}")
    if (instructions or method is not None) and kind is not FileKind.PROGRAM and program is None:
        hint = "; give the trace's program with --program" if kind is FileKind.TRACE else ""
        raise Error(
            f"only a program has methods and instructions, and {os.fspath(path)} is {kind.value}{hint}"
        )
    if kind is FileKind.TRACE:
        from pyschema.executorch.report.trace import trace_report

        return trace_report(path, debug_buffer, program, method)
    if kind is FileKind.DATA:
        from pyschema.executorch.report.data import data_report

        return data_report(path)
    from pyschema.executorch.report.program import program_report

    return program_report(path, instructions, method)
