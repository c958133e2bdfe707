"""Comparing two files of any kind."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from pyschema.errors import Error
from pyschema.executorch.container import Kind
from pyschema.executorch.data.map import open_data
from pyschema.executorch.diff.programs import compare_programs
from pyschema.executorch.diff.traces import compare_traces
from pyschema.executorch.diff.weights import compare_by_key, weight_by_key
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.report.program import external_keys
from pyschema.executorch.report.summary import file_kind
from pyschema.executorch.trace.file import open_etdump
from pyschema.files import StrPath
from pyschema.inspection.differences import Comparison
from pyschema.inspection.tolerance import checked_tolerance


def diff_files(
    a: StrPath,
    b: StrPath,
    *,
    data: tuple[Sequence[StrPath], Sequence[StrPath]] = ((), ()),
    debug_buffers: tuple[StrPath | None, StrPath | None] = (None, None),
    atol: float = 0.0,
    rtol: float = 0.0,
) -> Comparison:
    """Compare two programs, two data files or two traces.

    Args:
        data: Each program's data files. If a program needs some and none is given, the .ptd file that has
            its name and lies beside it is used.
        debug_buffers: Each trace's debug buffer.
        atol, rtol: Elements count as equal if `abs(a - b) <= atol + rtol * abs(a)`.
    """
    tolerance = checked_tolerance(atol, rtol)
    kind, other = file_kind(a), file_kind(b)
    if kind is not other:
        raise Error(f"cannot compare {os.fspath(a)}, {kind.value}, with {os.fspath(b)}, {other.value}")
    if any(data) and kind is not Kind.PROGRAM:
        raise Error(f"data files go with programs, and {os.fspath(a)} is {kind.value}")
    if any(debug_buffers) and kind is not Kind.TRACE:
        raise Error(f"debug buffers go with traces, and {os.fspath(a)} is {kind.value}")
    if kind is Kind.TRACE:
        return compare_traces(open_etdump(a, debug_buffers[0]), open_etdump(b, debug_buffers[1]), tolerance)
    if kind is Kind.DATA:
        found = Comparison()
        with open_data(a) as old, open_data(b) as new:
            ours, theirs = ({key: weight_by_key(side, key) for key in side} for side in (old, new))
            compare_by_key(ours, theirs, tolerance, found)
        return found
    notes: list[str] = []
    with _open(a, data[0], notes) as first, _open(b, data[1], notes) as second:
        found = compare_programs(first, second, tolerance)
    found.notes += dict.fromkeys(notes)
    return found


def _open(path: StrPath, data: Sequence[StrPath], notes: list[str]) -> ProgramFile:
    pte, beside = (
        ProgramFile(path, data),
        Path(path).with_suffix(".PTD" if Path(path).suffix.isupper() else ".ptd"),
    )
    if data and (keys := external_keys(pte)) and not any(key in pte.data for key in keys):
        raise Error(f"the data files given for {pte.path} have none of its keys, such as {keys[0]!r}")
    if not data and beside.is_file() and external_keys(pte):
        notes.append(f"the external weights of {pte.path} were read from {beside}")
        pte.data = open_data(beside)
    return pte
