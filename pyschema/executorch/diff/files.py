"""Comparing two files of any kind."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pyschema.errors import Error
from pyschema.executorch.data.map import open_data
from pyschema.executorch.diff.programs import compare_programs
from pyschema.executorch.diff.scope import DiffScope
from pyschema.executorch.format.container import FileKind, file_kind
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.key_use import KeyUse
from pyschema.inspection.diff.differences import Comparison
from pyschema.inspection.diff.tolerance import checked_tolerance
from pyschema.support.files import StrPath

if TYPE_CHECKING:
    from pyschema.executorch.weights.weight_map import WeightMap


def diff_files(
    a: StrPath,
    b: StrPath,
    *,
    data: tuple[Sequence[StrPath], Sequence[StrPath]] = ((), ()),
    debug_buffers: tuple[StrPath | None, StrPath | None] = (None, None),
    map: WeightMap | StrPath | None = None,
    atol: float = 0.0,
    rtol: float = 0.0,
    ignore: Collection[str] = (),
    outputs_only: bool = False,
) -> Comparison:
    """Compare two traces, or any two of programs, data files and checkpoints.

    The files are known to be equal only if the result has no `differences` and nothing in `not_compared`.

    Args:
        data: Each program's data files. If a program needs some and none is given, the .ptd file that has
            its name and lies beside it is used.
        debug_buffers: Each trace's debug buffer.
        map: For a program and a checkpoint, what `map_weights` has found of the program, or its file.
        atol, rtol: Elements count as equal if `abs(a - b) <= atol + rtol * abs(a)`.
        ignore: Parts to leave out: `weights`, `missing-weights`, `unknown-fields`, `memory-plan`,
            `debug-info` or `test-cases`.
        outputs_only: Compare two traces by the outputs of their methods alone.
    """
    scope = DiffScope(checked_tolerance(atol, rtol), [ignore] if isinstance(ignore, str) else ignore)
    paths, kinds = (a, b), (_kind(a), _kind(b))
    if kinds.count(FileKind.TRACE) == 1:
        raise Error(f"cannot compare {os.fspath(a)}, {kinds[0].value}, with {os.fspath(b)}, {kinds[1].value}")
    for path, kind, files, debug_buffer in zip(paths, kinds, data, debug_buffers, strict=True):
        if files and kind is not FileKind.PROGRAM:
            raise Error(f"data files go with programs, and {os.fspath(path)} is {kind.value}")
        if (debug_buffer or outputs_only) and kind is not FileKind.TRACE:
            what = "debug buffers go" if debug_buffer else "--outputs-only goes"
            raise Error(f"{what} with traces, and {os.fspath(path)} is {kind.value}")
    if map is not None and kinds.count(FileKind.PROGRAM) != 1:
        raise Error("--map is for comparing a program with a checkpoint")
    if FileKind.TRACE in kinds:
        from pyschema.executorch.diff.traces import compare_traces
        from pyschema.executorch.trace.file import open_etdump

        if scope.ignored:
            raise Error(
                "traces have no parts to ignore; to leave out intermediate values, pass --outputs-only"
            )
        traces = open_etdump(a, debug_buffers[0]), open_etdump(b, debug_buffers[1])
        return compare_traces(*traces, scope.tolerance, outputs_only)
    if kinds == (FileKind.PROGRAM, FileKind.PROGRAM):
        with _open_program(a, data[0], scope) as first, _open_program(b, data[1], scope) as second:
            compare_programs(first, second, scope)
    elif FileKind.PROGRAM in kinds:
        from pyschema.executorch.diff.checkpoints import compare_with_program

        side = kinds.index(FileKind.PROGRAM)
        with _open_program(paths[side], data[side], scope) as pte:
            compare_with_program(pte, paths[1 - side], map, scope, is_first=side == 0)
    else:
        from pyschema.executorch.diff.checkpoints import compare_keyed_files

        compare_keyed_files(a, b, scope)
    return scope.found


def _kind(path: StrPath) -> FileKind:
    """Return the kind of the file at `path`. An index or a folder of shards counts as a .safetensors file."""
    if os.path.isdir(path) or Path(path).suffix.lower() == ".json":
        return FileKind.SAFETENSORS
    return file_kind(path, *FileKind)


def _open_program(path: StrPath, data: Sequence[StrPath], scope: DiffScope) -> ProgramFile:
    pte = ProgramFile(path, data)
    use = KeyUse(pte)
    keys = use.external
    if data and keys and not any(key in pte.data for key in keys):
        raise Error(f"the data files given for {pte.path} have none of its keys, such as {keys[0]!r}")
    beside = Path(path).with_suffix(".PTD" if Path(path).suffix.isupper() else ".ptd")
    if not data and (keys or use.is_opaque) and beside.is_file() and not beside.samefile(path):
        scope.found.note(f"the external weights of {pte.path} were read from {beside}")
        pte.data = open_data(beside)
    return pte
