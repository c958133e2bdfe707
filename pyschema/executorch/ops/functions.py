"""Kernel libraries' functions.yaml files, and the operators that they lack."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import yaml

from pyschema.errors import Error, Position
from pyschema.executorch.ops.header import CPP_NAMES
from pyschema.executorch.ops.selection import Selection
from pyschema.executorch.program.methods import is_primitive
from pyschema.support import wording
from pyschema.support.files import StrPath


class _TensorRule(NamedTuple):
    """One item of an `arg_meta`, with numbers spelled as a kernel key spells them."""

    alias: str
    dtypes: frozenset[str]
    dim_order: str


class Kernel(NamedTuple):
    """One implementation of an operator."""

    function: str | None
    """The C++ function, without its namespace, if the entry names one."""
    tensors: tuple[_TensorRule, ...] | None = None
    """What each tensor of a call must be, or None for the kernel that takes any call."""

    def takes(self, key: str) -> bool:
        """Tell whether the runtime picks this kernel for a call with this kernel key."""
        if self.tensors is None:
            return True
        parts = [part.partition(";") for part in key.partition("/")[2].split("|") if part]
        if len(parts) != len(self.tensors):
            return False
        chosen: dict[str, str] = {}  # All tensors of one alias have the same dtype.
        return all(
            dtype in rule.dtypes and chosen.setdefault(rule.alias, dtype) == dtype and order == rule.dim_order
            for (dtype, _, order), rule in zip(parts, self.tensors, strict=True)
        )


Functions: TypeAlias = dict[str, list[Kernel]]
"""The kernels of each operator."""


def read_functions(*paths: StrPath) -> Functions:
    """Read the operators that functions.yaml files declare, by their full names."""
    functions: Functions = {}
    for path in paths:
        for number, entry in enumerate(_entries(path), 1):
            declared = entry.get("op") or entry.get("func") if isinstance(entry, dict) else None
            if not isinstance(declared, str):
                raise Error(
                    f"{os.fspath(path)}: entry {number} needs `op:` with a name or `func:` with a signature"
                )
            name = declared.partition("(")[0].strip()
            try:
                kernels = _kernels(entry)
            except (AttributeError, KeyError, TypeError, ValueError):
                raise Error(
                    f"{os.fspath(path)}: entry {number} ({name}) needs a list of `kernels`, in which each "
                    "`arg_meta` gives each tensor one `type_alias` of known dtypes and one `dim_order_alias`"
                ) from None
            functions.setdefault(name if "::" in name else f"aten::{name}", []).extend(kernels)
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


def _kernels(entry: dict[str, Any]) -> list[Kernel]:
    """Read the kernels of an entry, which may list `kernels`, name one under `dispatch`, or name none."""
    if not entry.get("kernels"):
        return [Kernel(_function((entry.get("dispatch") or {}).get("CPU")))]
    kernels = []
    for table in entry["kernels"]:
        tensors = table.get("arg_meta") and tuple(_rule(entry, *pair) for pair in table["arg_meta"].values())
        kernels.append(Kernel(_function(table.get("kernel_name")), tensors or None))
    return kernels


def _function(name: str | None) -> str | None:
    return name and name.rpartition("::")[2]


def _rule(entry: dict[str, Any], type_alias: str, order_alias: str) -> _TensorRule:
    dtypes = frozenset(str(CPP_NAMES.index(name)) for name in entry["type_alias"][type_alias])
    return _TensorRule(type_alias, dtypes, ",".join(map(str, entry["dim_order_alias"][order_alias])))


def nearest(name: str, names: Iterable[str]) -> str:
    """Offer the most similar name, if any is, as the end of a sentence."""
    # A shared `aten::` would make every name look similar.
    by_bare_name = {other.rpartition("::")[2]: other for other in sorted(names)}
    close = wording.nearest(name.rpartition("::")[2], by_bare_name, cutoff=0.4)
    return f"; the nearest is {by_bare_name[close]}" if close else ""


def missing_kernels(selection: Selection, functions: Functions) -> list[str]:
    """Report each selected operator without an entry, and each call that no kernel takes."""
    findings = []
    for name, operator in selection.operators.items():
        programs = ", ".join(operator.programs)
        if name in functions:
            findings += [
                f"{programs}: no kernel of {name} has an `arg_meta` for the call {key}"
                for key in sorted(operator.runtime_keys)
                if not any(kernel.takes(key) for kernel in functions[name])
            ]
        elif not is_primitive(name):
            findings.append(f"{programs}: no kernel is declared for {name}{nearest(name, functions)}")
    return findings
