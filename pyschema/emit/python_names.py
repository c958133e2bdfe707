"""Python names for schema names. One that Python cannot take as it is gains trailing underscores."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Callable, Container, Iterable
from typing import TypeAlias

from pyschema import model, runtime

Reserved: TypeAlias = Callable[[str], bool]

# Listed, not taken from `dir(int)`, so that every Python version writes the same mirror.
_ENUM_ATTRIBUTES = frozenset(
    {"name", "value", "mro", "real", "imag", "numerator", "denominator", "conjugate", "is_integer"}
    | {"as_integer_ratio", "bit_count", "bit_length", "from_bytes", "to_bytes"}
)


def escaped(name: str, reserved: Reserved, taken: Container[str] = ()) -> str:
    """Find the first of `name`, `name_`, `name__` and so on that is free.

    Python mangles or claims names that start with two underscores, so those move to the end.
    """
    while name.startswith("__") or keyword.iskeyword(name) or reserved(name) or name in taken:
        if name.startswith("__"):
            rest = name.lstrip("_")
            name = f"{rest}__" if rest.isidentifier() else f"x{rest}__"
        else:
            name += "_"
    return name


def claim(names: Iterable[str], reserved: Reserved, taken: set[str]) -> list[str]:
    """Give each of `names` a free name, and add it to `taken`. Those that need no escape come first."""
    wanted = list(names)
    given: dict[int, str] = {}
    for keeping in (True, False):
        for index, name in enumerate(wanted):
            if index not in given and ((free := escaped(name, reserved, taken)) == name or not keeping):
                given[index] = free
                taken.add(free)
    return [given[index] for index in range(len(wanted))]


def reserved_in_module(name: str) -> bool:
    return name == "annotations"


def field_names(record: model.Table | model.Struct) -> list[str]:
    """Choose the fields' Python names. They may hide builtins and types, but not inherited methods."""
    base = runtime.Table if isinstance(record, model.Table) else runtime.Struct
    return claim((field.name for field in record.fields), lambda name: hasattr(base, name), set())


def member_names(enum: model.Enum | model.Union, class_name: str) -> list[str]:
    def reserved(name: str) -> bool:
        is_sunder = re.fullmatch(r"_[^_](.*[^_])?_", name) is not None
        is_private = name.startswith(f"_{class_name}__") and not name.endswith("__")
        return name in _ENUM_ATTRIBUTES or is_sunder or is_private

    return claim((member.name for member in enum.members), reserved, set())


def module_name(stem: str) -> str:
    """Make an identifier of a file's name: `my-schema.v2` gives `my_schema_v2`, and `3d` gives `_3d`."""
    normal = unicodedata.normalize("NFKC", stem)  # As Python reads an import statement.
    name = "".join(char if f"_{char}".isidentifier() else "_" for char in normal)
    return escaped(name if name.isidentifier() else f"_{name}", lambda _: False)
