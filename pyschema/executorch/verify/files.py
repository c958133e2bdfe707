"""Whether the runtime will take a program and its data files, as they lie on disk."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pyschema.errors import Error
from pyschema.executorch.data.map import NamedDataMap, open_data
from pyschema.executorch.format.container import FileKind, FormatError, file_kind
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.methods import LISTS, item_at, supplied_state
from pyschema.executorch.verify.containers import data_file_problems, program_file_problems
from pyschema.executorch.verify.keys import KeyCheck
from pyschema.executorch.verify.problem import Problem
from pyschema.executorch.verify.program import program_problems
from pyschema.support.files import StrPath


@dataclass(slots=True)
class Verdict:
    """The problems of each file that has any, what could not be checked, and what the application must do."""

    problems: dict[str, list[Problem]] = field(default_factory=dict)
    unchecked_keys: list[str] = field(default_factory=list)
    """The external keys that were not looked up, because no data file was given."""
    unchecked_backends: dict[str, str] = field(default_factory=dict)
    """Each backend whose payloads and keys were not checked, with the reason."""
    supplied_state: list[str] = field(default_factory=list)
    """The names of the tensors that the application must give memory before it runs a method."""
    methods_that_return_lists: list[str] = field(default_factory=list)
    """These run from C++, but `MethodMeta`, and so ExecuTorch's Python bindings, refuse their outputs."""

    @property
    def ok(self) -> bool:
        """Whether all that was checked is sound."""
        return not self.problems

    def add(self, file: str, problems: Iterable[Problem]) -> None:
        if found := list(problems):
            self.problems.setdefault(file, []).extend(found)


def verify_file(path: StrPath, data: Sequence[StrPath] = ()) -> Verdict:
    """Check a .pte or .bpte file with its .ptd files, or a .ptd file alone, for what the runtime needs.

    Damage is a problem in the verdict. A file of another kind raises `Error`.
    """
    data = [data] if isinstance(data, str | os.PathLike) else data
    is_program = file_kind(path) is FileKind.PROGRAM
    data_paths = data if is_program else [path, *data]
    for data_path in data_paths:
        if (kind := file_kind(data_path)) is not FileKind.DATA:
            wanted = "a program or a data file" if data_path is path else FileKind.DATA.value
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
        verdict.add(error.file, [Problem(error.path, error.reason)])
    return verdict


def _verify_program(pte: ProgramFile, verdict: Verdict) -> None:
    verdict.add(pte.path, program_file_problems(pte))
    verdict.add(pte.path, program_problems(pte.program))
    keys = KeyCheck(pte)
    verdict.add(pte.path, keys.problems())
    verdict.unchecked_keys, verdict.unchecked_backends = list(keys.unchecked), keys.unchecked_backends
    names = (name for plan in pte.program.execution_plan for name in supplied_state(plan).values())
    verdict.supplied_state = list(dict.fromkeys(names))
    for plan in pte.program.execution_plan:
        outputs = (item_at(plan.values, index) for index in plan.outputs)
        if any(output and isinstance(output.val, LISTS) for output in outputs):
            verdict.methods_that_return_lists.append(plan.name or "")
    _verify_data(pte.data, verdict)
    if pte.bundle is not None:
        from pyschema.executorch.verify.bundle import bundle_problems  # It needs numpy.

        verdict.add(pte.path, bundle_problems(pte))


def _verify_data(data: NamedDataMap, verdict: Verdict) -> None:
    for file in data.files:
        verdict.add(file.path, data_file_problems(file))
