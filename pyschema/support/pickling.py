"""Pickles name classes and functions by their modules. This keeps those names apart from our layout.

New pickles name only public modules. `FORMER_NAMES` leads from what earlier releases stored to those.
"""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any, TypeVar

    _Named = TypeVar("_Named", bound=Callable[..., object])

FORMER_NAMES = {
    "pyschema.binding": {},
    "pyschema.binding.conversions": {
        "AbsentBytearray": "pyschema.pickles.AbsentBytearray",
        "AbsentStandardArray": "pyschema.pickles.AbsentStandardArray",
        "AbsentTuple": "pyschema.pickles.AbsentTuple",
        "UnsortedTuple": "pyschema.pickles.UnsortedTuple",
    },
    "pyschema.executorch.container": {"FormatError": "pyschema.executorch.FormatError"},
    "pyschema.executorch.contents": {"Entry": "pyschema.executorch.Entry"},
    "pyschema.executorch.layout": {"TensorLayout": "pyschema.executorch.TensorLayout"},
    "pyschema.executorch.sequence": {"TensorSequence": "pyschema.executorch.TensorSequence"},
    "pyschema.project.loading": {"_restore": "pyschema.pickles.restore_module"},
    "pyschema.runtime.arrays": {
        "AbsentArray": "pyschema.pickles.AbsentArray",
        "CheckedArray": "numpy.ndarray",
    },
    "pyschema.runtime.columnar": {"Columnar": "pyschema.pickles.Columnar"},
    "pyschema.runtime.columns": {"Column": "pyschema.Column"},
    "pyschema.runtime.limits": {"Limits": "pyschema.Limits"},
    "pyschema.runtime.markers": {
        "AbsentBytes": "pyschema.runtime.AbsentBytes",
        "AbsentList": "pyschema.runtime.AbsentList",
        "AbsentStr": "pyschema.pickles.AbsentStr",
        "NonUtf8Str": "pyschema.pickles.NonUtf8Str",
        "TagOnly": "pyschema.TagOnly",
        "UnknownMember": "pyschema.UnknownMember",
        "UnsortedList": "pyschema.pickles.UnsortedList",
        "_blank_with_unknown_fields": "pyschema.pickles.marked_blank",
        "enum_member": "pyschema.pickles.enum_member",
        "non_utf8_member": "pyschema.pickles.non_utf8_member",
    },
    "pyschema.runtime.plan": {"enum_member": "pyschema.pickles.enum_member"},
    "pyschema.runtime.views": {"materialize": "pyschema.materialize"},
}
"""By the module and name that a stored pickle has, the public name of today."""


def public_in(module: str) -> Callable[[_Named], _Named]:
    """Make pickles name a class or function by the public module that exports it."""

    def decorate(named: _Named) -> _Named:
        named.__module__ = module
        return named

    return decorate


def former_names(module: str) -> Callable[[str], Any]:
    """Make the `__getattr__` with which a module still gives out its names in `FORMER_NAMES`."""

    def find(name: str) -> Any:
        if name not in FORMER_NAMES[module]:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, current_name = FORMER_NAMES[module][name].rpartition(".")
        return getattr(import_module(home), current_name)

    return find


class _FormerModules:
    """Stands in for the modules of `FORMER_NAMES` that are gone. Python asks it only after all others."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in FORMER_NAMES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = former_names(module.__name__)


def serve_former_modules() -> None:
    """Let pickle import the modules that earlier releases had."""
    sys.meta_path.append(_FormerModules())
