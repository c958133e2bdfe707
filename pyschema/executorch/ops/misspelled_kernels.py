"""Kernels that misspell their operator's name.

A kernel asks `selected_op_variants.h` about a dtype by a name that it spells out itself. If that is not the
name in the YAML, the answer is no for every dtype, the build succeeds, and the device aborts.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from pyschema.errors import Error
from pyschema.executorch.ops.compute_types import STOCK_MISSPELLINGS
from pyschema.executorch.ops.functions import Functions, nearest
from pyschema.executorch.ops.header import name_in_kernel
from pyschema.executorch.ops.includes import Includes, read_source
from pyschema.executorch.ops.selection import Selection
from pyschema.executorch.ops.spellings import Spelling, spellings
from pyschema.executorch.program.accesses import STOCK_NAMESPACES
from pyschema.executorch.program.methods import is_primitive
from pyschema.support.files import StrPath, protect

_SUFFIXES = (".cpp", ".cc", ".cxx", ".mm")
_CONSEQUENCE = "so its dtypes are compiled out"

Sources = dict[Path, list[Spelling]]
"""The names in each C++ file whose switches ask the header."""


def read_kernels(*folders: StrPath) -> Sources:
    """Find the C++ sources below some folders that ask the header, and the names that they ask by."""
    includes, sources = Includes(), {}
    for folder in folders:
        paths = [
            path for path in Path(folder).rglob("*") if path.suffix.lower() in _SUFFIXES and path.is_file()
        ]
        if not paths:
            raise Error(f"{os.fspath(folder)} holds no op_*.cpp files, nor any other C++ source")
        for path in sorted(paths):
            protect(path, "a kernel's source")
            if path.stem.endswith("_test"):
                continue
            text = read_source(path)
            if "ET_SWITCH_" not in text and "op_name" not in text and "ET_DEFINE_OPERATOR_NAME" not in text:
                continue
            asks = includes.asks_header(path)
            # If the includes cannot be followed, a file that looks like a kernel is taken to ask.
            if asks or (asks is None and (path.name.startswith("op_") or "ET_SWITCH_" in text)):
                sources[path.resolve()] = path, list(spellings(text))
    return dict(sources.values())


def misspelled_kernels(
    selection: Selection, sources: Sources, functions: Functions | None = None
) -> list[str]:
    """Give one sentence for each name in the sources that disagrees with the YAML.

    With `functions`, every name must be declared, and for the function that it is in. Without, the file
    that is named after a selected operator must spell that operator's name.
    """
    if functions is None:
        return list(dict.fromkeys(_unlike_selection(sources, selection)))
    return list(_undeclared(sources, functions, selection))


def unchecked_names(sources: Sources) -> list[str]:
    """Give one sentence for each switch whose name only a compiler could work out."""
    return [
        f"{path}:{spelling.line}: not checked: the source does not spell out this switch's name"
        for path, found in sources.items()
        for spelling in found
        if spelling.name is None
    ]


def _undeclared(sources: Sources, functions: Functions, selection: Selection) -> Iterator[str]:
    declared = set(map(name_in_kernel, functions))
    selected = set(map(name_in_kernel, selection.operators))
    served: dict[str | None, set[str]] = defaultdict(set)
    for operator, kernels in functions.items():
        for kernel in kernels:
            served[kernel.function].add(name_in_kernel(operator))
    served.pop(None, None)
    for path, found in sources.items():
        for name, line, function in found:
            if name is None:
                continue
            own = served.get(function, set())
            # One function may serve several operators, and can call itself after only one of them.
            if own and (name not in own or (own & selected and name not in selected)):
                right = min(own & selected or own)
                yield f"{path}:{line}: {_miscalled(function, name, right)}"
            elif name not in declared:
                yield f'{path}:{line}: "{name}" is not in the YAML, {_CONSEQUENCE}{nearest(name, declared)}'


def _unlike_selection(sources: Sources, selection: Selection) -> Iterator[str]:
    spelled = {spelling.name for found in sources.values() for spelling in found}
    for operator, (path, found) in product(selection.operators, sources.items()):
        if not _is_named_after(path, operator):
            continue
        name = name_in_kernel(operator)
        names = [(other, line, function) for other, line, function in found if other is not None]
        if names and name not in spelled:
            first, line, _ = names[0]
            fault = f'the kernel never calls itself "{name}", {_consequence(name, first)}'
            yield f"{path}:{line}: {fault}{nearest(name, (other for other, _, _ in names))}"
        functions = {function for other, _, function in names if other == name} - {None}
        for other, line, function in names:
            if function in functions and other != name:
                yield f"{path}:{line}: {_miscalled(function, other, name)}"


def _is_named_after(path: Path, operator: str) -> bool:
    """Tell whether a file is named after an operator, as op_relu.cpp is after `aten::relu.out`."""
    is_stock_file = path.parent.parts[-2:] in (("portable", "cpu"), ("optimized", "cpu"))
    if is_primitive(operator) or (is_stock_file and not operator.startswith(STOCK_NAMESPACES)):
        return False
    bare_name = operator.rpartition("::")[2].partition(".")[0]
    return path.stem.removeprefix("op_").strip("_") == bare_name.strip("_")


def _miscalled(function: str | None, spelled: str | None, right: str) -> str:
    return f'{function} calls itself "{spelled}", not {right}, {_consequence(right, spelled)}'


def _consequence(right: str, spelled: str | None) -> str:
    if STOCK_MISSPELLINGS.get(f"aten::{right}") == f"aten::{spelled}":
        return f"{_CONSEQUENCE} by ExecuTorch's header, though not by pyschema's"
    return _CONSEQUENCE
