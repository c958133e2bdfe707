"""Kernel libraries' functions.yaml files, and the operators that they lack."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, TypeAlias

import yaml

from pyschema import wording
from pyschema.errors import Error, Position
from pyschema.executorch.methods import is_primitive
from pyschema.executorch.ops.selection import Selection
from pyschema.files import StrPath

Functions: TypeAlias = dict[str, set[str]]
"""The C++ functions that implement each operator, without their namespaces."""


def read_functions(*paths: StrPath) -> Functions:
    """The operators that functions.yaml files declare, by their full names."""
    functions: Functions = {}
    for path in paths:
        for number, entry in enumerate(_entries(path), 1):
            declared = entry.get("op") or entry.get("func") if isinstance(entry, dict) else None
            if not isinstance(declared, str):
                raise Error(
                    f"{os.fspath(path)}: entry {number} needs `op:` with a name or `func:` with a signature"
                )
            name = declared.partition("(")[0].strip()
            functions.setdefault(name if "::" in name else f"aten::{name}", set()).update(
                _kernel_names(entry)
            )
    return functions


def _entries(path: StrPath) -> list[Any]:
    with open(path, "rb") as stream:
        try:
            entries = yaml.safe_load(stream)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            place = Position(os.fspath(path), *((mark.line + 1, mark.column + 1) if mark else ()))
            raise Error(f"{place}: not valid YAML: {error.problem}") from None
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise Error(f"{os.fspath(path)}: not valid YAML: {error}") from None
    if not isinstance(entries, list | None):
        raise Error(
            f"{os.fspath(path)}: expected a list of `- op:` and `- func:` entries, as in functions.yaml"
        )
    return entries or []


def _kernel_names(entry: dict[str, Any]) -> list[str]:
    kernels = entry.get("kernels")
    tables = [kernel for kernel in kernels if isinstance(kernel, dict)] if isinstance(kernels, list) else []
    return [name.rpartition("::")[2] for table in tables if isinstance(name := table.get("kernel_name"), str)]


def nearest(name: str, names: Iterable[str]) -> str:
    """The end of a sentence that offers the most similar name, if any is."""
    # A shared `aten::` would make every name look similar.
    by_bare_name = {other.rpartition("::")[2]: other for other in sorted(names)}
    close = wording.nearest(name.rpartition("::")[2], by_bare_name, cutoff=0.4)
    return f"; the nearest is {by_bare_name[close]}" if close else ""


def missing_kernels(selection: Selection, functions: Functions) -> list[str]:
    """One sentence for each selected operator that has no entry. Names must match exactly."""
    return [
        f"{', '.join(operator.programs)}: no kernel is declared for {name}{nearest(name, functions)}"
        for name, operator in selection.operators.items()
        if name not in functions and not is_primitive(name)
    ]
