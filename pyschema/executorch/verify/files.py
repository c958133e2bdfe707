"""Whether the runtime will take a program and its data files, as they lie on disk."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pyschema.errors import DecodeError, Error
from pyschema.executorch.backends.description import DelegateDescription
from pyschema.executorch.data.map import NamedDataMap, open_data
from pyschema.executorch.format.container import FileKind, FormatError, file_kind
from pyschema.executorch.format.layout import TensorLayout
from pyschema.executorch.program.file import ProgramFile
from pyschema.executorch.program.methods import LISTS, blob_sizes, supplied_state, value_at
from pyschema.executorch.program.tensors import EXTERNAL, name_of, storage_of, stored_tensors
from pyschema.executorch.verify.containers import data_file_problems, program_file_problems
from pyschema.executorch.verify.problem import Problem, Problems, under
from pyschema.executorch.verify.program import program_problems
from pyschema.support.files import StrPath, path_list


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
    data = path_list(data)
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
    verdict.add(pte.path, _tensor_keys(pte, verdict))
    verdict.add(pte.path, _delegate_keys(pte, verdict))
    verdict.unchecked_keys = list(dict.fromkeys(verdict.unchecked_keys))
    names = (name for plan in pte.program.execution_plan for name in supplied_state(plan).values())
    verdict.supplied_state = list(dict.fromkeys(names))
    for plan in pte.program.execution_plan:
        if any(isinstance(value_at(plan, index), LISTS) for index in plan.outputs):
            verdict.methods_that_return_lists.append(plan.name or "")
    _verify_data(pte.data, verdict)
    if pte.bundle is not None:
        from pyschema.executorch.verify.bundle import bundle_problems  # It needs numpy.

        verdict.add(pte.path, bundle_problems(pte))


def _verify_data(data: NamedDataMap, verdict: Verdict) -> None:
    for file in data.files:
        verdict.add(file.path, data_file_problems(file))


def _tensor_keys(pte: ProgramFile, verdict: Verdict) -> Problems:
    """Look up the external tensors, which the runtime seeks only in the data files."""
    files = ", ".join(file.path for file in pte.data.files)
    if files and not pte.data:
        yield Problem("", "its data files have no keys, which the runtime refuses; leave them out")
    for method, index, tensor in stored_tensors(pte.program):
        if storage_of(tensor) not in EXTERNAL or (key := name_of(tensor)) is None:
            continue
        path = f"execution_plan[{method}].values[{index}].val"
        if not files:
            verdict.unchecked_keys.append(key)
        elif key not in pte.data:
            yield Problem(path, f"the external tensor {key!r} is not in {files}")
        elif (found := pte.data.get_tensor_layout(key)) != (wanted := TensorLayout.of(tensor)):
            yield Problem(path, f"{key!r} is {wanted} here, but {found or 'a blob'} in its data file")


def _delegate_keys(pte: ProgramFile, verdict: Verdict) -> Problems:
    """Read each payload and look up its keys, which a backend seeks in the data files, then the program."""
    files, own_sizes = ", ".join(file.path for file in pte.data.files), blob_sizes(pte.program)
    for place, delegate in pte.delegates():
        path = place.removeprefix("Program.")
        payload = None
        try:
            payload = pte.delegate_payload(delegate)
            description = pte.describe_delegate(delegate)
        except DecodeError as error:
            if payload is not None:  # A missing payload is reported with the program's tables.
                yield Problem(error.path.removeprefix("Program."), error.reason)
            continue
        if description.unchecked:
            verdict.unchecked_backends.setdefault(description.backend, description.unchecked)
        yield from under(path, _missing_tensors(description))
        yield from (Problem(path, fault) for fault in description.faults)
        for key, wanted in description.keys.items():
            size = len(pte.data.get_data(key)) if key in pte.data else own_sizes.get(key)
            if size is None and not files:
                verdict.unchecked_keys.append(key)
            elif size is None:
                yield Problem(path, f"its data {key!r} is not in {files}")
            elif size < wanted:
                yield Problem(path, f"its data {key!r} has {size} bytes, but the backend reads {wanted}")


def _missing_tensors(description: DelegateDescription) -> Problems:
    """Report operands that the graph does not define. A tensor of a newer kind may be any of them."""
    ids = {tensor.id for tensor in description.tensors}
    if all(tensor.dtype != "unknown" for tensor in description.tensors):
        for number, operator in enumerate(description.operators):
            for role, tensor in operator.tensors.items():
                if tensor not in ids:
                    yield Problem(
                        "", f"{role} of operator {number} is tensor {tensor}, which the graph lacks"
                    )
