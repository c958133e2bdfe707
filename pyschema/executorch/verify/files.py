"""Whether the runtime will take a program and its data files, as they lie on disk."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pyschema.errors import Error
from pyschema.executorch.container import SMALLEST_FILE, FormatError, Kind
from pyschema.executorch.data.map import NamedDataMap, open_data
from pyschema.executorch.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.tensors import EXTERNAL, name_of, storage_of, stored_tensors
from pyschema.executorch.report.program import external_blobs, external_keys
from pyschema.executorch.report.summary import file_kind
from pyschema.executorch.verify.program import Problem, misalignment, program_problems
from pyschema.files import StrPath
from pyschema.scalar_type import ScalarType


@dataclass(slots=True)
class Verdict:
    """The problems of each file that has any, and the external keys that were not looked up."""

    problems: dict[str, list[Problem]] = field(default_factory=dict)
    unchecked_keys: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    def add(self, file: str, problem: Problem) -> None:
        self.problems.setdefault(file, []).append(problem)


def verify_file(path: StrPath, data: Sequence[StrPath] = ()) -> Verdict:
    """Check a .pte file with its .ptd files, or a .ptd file alone, for what the runtime needs.

    Damage is a problem in the verdict. A file of another kind raises `Error`.
    """
    data = [data] if isinstance(data, str | os.PathLike) else data
    is_program = file_kind(path) is Kind.PROGRAM
    data_paths = data if is_program else [path, *data]
    for data_path in data_paths:
        if (kind := file_kind(data_path)) is not Kind.DATA:
            wanted = "a program or a data file" if data_path is path else Kind.DATA.value
            raise Error(f"{os.fspath(data_path)}: expected {wanted}, found {kind.value}")
    verdict = Verdict()
    try:
        if is_program:
            with ProgramFile(path, data) as pte:
                _verify_program(pte, verdict)
        else:
            with open_data(*data_paths) as weights:
                _verify_data(weights, verdict)
    except FormatError as error:
        verdict.add(error.file, Problem(error.path, error.reason))
    return verdict


def _verify_program(pte: ProgramFile, verdict: Verdict) -> None:
    problems = [*_too_short(pte.buffer), *program_problems(pte.program), *_segment_base(pte)]
    if pte.data.files:
        problems += _external(pte)
        if not pte.data:
            problems.append(
                Problem("", "its data files have no keys, which the runtime refuses; leave them out")
            )
    else:
        verdict.unchecked_keys = external_keys(pte)
    for problem in problems:
        verdict.add(pte.path, problem)
    _verify_data(pte.data, verdict)


def _too_short(buffer: memoryview) -> Iterator[Problem]:
    if len(buffer) < SMALLEST_FILE:
        yield Problem("", f"the file has {len(buffer)} bytes, and the runtime needs {SMALLEST_FILE}")


def _segment_base(pte: ProgramFile) -> Iterator[Problem]:
    """Offsets within the segment data are checked with the tables. They count from here."""
    has_data = any(segment.size for segment in pte.program.segments)
    if has_data and (complaint := misalignment(pte.segment_base, ScalarType.LONG)):
        yield Problem("header.segment_base_offset", f"the segment data {complaint}")


def _external(pte: ProgramFile) -> Iterator[Problem]:
    files = ", ".join(file.path for file in pte.data.files)
    for method, index, tensor in stored_tensors(pte.program):
        if storage_of(tensor) in EXTERNAL and (key := name_of(tensor)) is not None:
            path, wanted = f"execution_plan[{method}].values[{index}].val", TensorLayout.of(tensor)
            if key not in pte.data:
                yield Problem(path, f"the external tensor {key!r} is not in {files}")
            elif (found := pte.data.get_tensor_layout(key)) != wanted:
                yield Problem(path, f"{key!r} is {wanted} here, but {found or 'a blob'} in its data file")
    for method, plan in enumerate(pte.program.execution_plan):
        for number, keys in enumerate(external_blobs(pte, plan)):
            for key in keys:
                if key not in pte.data:
                    yield Problem(
                        f"execution_plan[{method}].delegates[{number}]", f"its data {key!r} is not in {files}"
                    )


def _verify_data(data: NamedDataMap, verdict: Verdict) -> None:
    """Opening a data file has checked its header, segments and layouts."""
    for file in data.files:
        for problem in _too_short(file.buffer):
            verdict.add(file.path, problem)
        if file.legacy:
            message = (
                "has the layout of ExecuTorch 0.6, which today's runtime misreads; run `pyschema upgrade`"
            )
            verdict.add(file.path, Problem("", message))
        for key, start, size in zip(file.keys, file.starts, file.sizes, strict=True):
            layout = data.get_tensor_layout(key)
            if size and layout and (complaint := misalignment(int(start), layout.scalar_type)):
                verdict.add(file.path, Problem(key, complaint))
