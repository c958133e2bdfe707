"""Looking inside a file of any kind."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, TypeAlias

from pyschema.errors import Error
from pyschema.executorch.container import Kind, in_file, kind_of, map_file
from pyschema.files import StrPath

if TYPE_CHECKING:
    from pyschema.executorch.report.data import DataReport
    from pyschema.executorch.report.program import ProgramReport
    from pyschema.executorch.report.trace import TraceReport

Report: TypeAlias = "ProgramReport | DataReport | TraceReport"


def file_kind(path: StrPath) -> Kind:
    """Whether a file is a program, a data file or a trace, by its content."""
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise Error(
            f"{os.fspath(path)} is a pipe or device, and it must be read twice; save it to a file first"
        )
    with in_file(path):
        return kind_of(map_file(path), Kind.PROGRAM, Kind.DATA, Kind.TRACE)


def inspect_file(path: StrPath, debug_buffer: StrPath | None = None) -> Report:
    """What is in a .pte, .ptd or .etdp file, as dataclasses. A debug buffer adds statistics to a trace's."""
    kind = file_kind(path)
    if kind is Kind.TRACE:
        from pyschema.executorch.report.trace import trace_report
        from pyschema.executorch.trace.file import open_etdump

        return trace_report(open_etdump(path, debug_buffer), os.path.getsize(path))
    if debug_buffer is not None:
        raise Error(f"a debug buffer goes with a trace, and {os.fspath(path)} is {kind.value}")
    if kind is Kind.DATA:
        from pyschema.executorch.data.map import open_data
        from pyschema.executorch.report.data import data_report

        with open_data(path) as data:
            return data_report(data)
    from pyschema.executorch.program.file import ProgramFile
    from pyschema.executorch.report.program import program_report

    with ProgramFile(path) as pte:
        return program_report(pte)
