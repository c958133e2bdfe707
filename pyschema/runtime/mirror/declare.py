"""The vocabulary in which a mirror states what Python's own types cannot: widths, slots, schema names."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeAlias, TypeVar

from pyschema.errors import Error
from pyschema.support.lazy import import_lazily

MIRROR_FORMAT = 1

_Class = TypeVar("_Class", bound=type)

Int8: TypeAlias = Annotated[int, "int8"]
UInt8: TypeAlias = Annotated[int, "uint8"]
Int16: TypeAlias = Annotated[int, "int16"]
UInt16: TypeAlias = Annotated[int, "uint16"]
Int32: TypeAlias = Annotated[int, "int32"]
UInt32: TypeAlias = Annotated[int, "uint32"]
Int64: TypeAlias = Annotated[int, "int64"]
UInt64: TypeAlias = Annotated[int, "uint64"]
Float32: TypeAlias = Annotated[float, "float32"]
Float64: TypeAlias = Annotated[float, "float64"]

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pyschema.runtime.plan import arrays

    _Number = TypeVar("_Number", bound=np.generic)
    _Array: TypeAlias = NDArray[_Number]
else:
    _Array = defaultdict(lambda: Any)  # A stand-in, so that importing a mirror does not import numpy.

BoolArray: TypeAlias = Annotated[_Array["np.bool_"], "bool"]
Int8Array: TypeAlias = Annotated[_Array["np.int8"], "int8"]
UInt8Array: TypeAlias = Annotated[_Array["np.uint8"], "uint8"]
Int16Array: TypeAlias = Annotated[_Array["np.int16"], "int16"]
UInt16Array: TypeAlias = Annotated[_Array["np.uint16"], "uint16"]
Int32Array: TypeAlias = Annotated[_Array["np.int32"], "int32"]
UInt32Array: TypeAlias = Annotated[_Array["np.uint32"], "uint32"]
Int64Array: TypeAlias = Annotated[_Array["np.int64"], "int64"]
UInt64Array: TypeAlias = Annotated[_Array["np.uint64"], "uint64"]
Float32Array: TypeAlias = Annotated[_Array["np.float32"], "float32"]
Float64Array: TypeAlias = Annotated[_Array["np.float64"], "float64"]

import_lazily(globals(), arrays="pyschema.runtime.plan.arrays")


def absent_array(dtype: str) -> Callable[[], Any]:
    """Return the `default_factory` of a numpy array that is left out of the buffer unless it is set."""
    return lambda: arrays.AbsentArray(0, dtype)


def empty_array(dtype: str) -> Callable[[], Any]:
    """Return the `default_factory` of a numpy array that is written even if it is not set."""
    return lambda: arrays.ndarray(0, dtype)


class Mirror:
    """A mirror module's `__mirror__`: its format, and the namespace of the types that name no other."""

    def __init__(self, *, format: int, namespace: str = "") -> None:
        if format != MIRROR_FORMAT:
            raise Error(
                f"this mirror has format {format}, but the installed pyschema reads format {MIRROR_FORMAT}; "
                "upgrade pyschema, or run `pyschema generate` again"
            )
        self.namespace = namespace


class Wire(NamedTuple):
    """Facts about a field, given in `Annotated[...]`. Most are the schema attributes of the same name."""

    name: str | None = None
    """The name in the schema, where Python's differs."""
    id: int | None = None
    """The slot, where it is not the one after the previous field's."""
    required: bool = False
    """Implied for a string, table, struct or union that has neither `| None` nor a default."""
    deprecated: bool = False
    default: bool | int | float | str | tuple[()] | None = None
    """The schema's default where the field's cannot show it: a deprecated field's, or `()` for `= []`."""
    key: bool = False
    length: int | None = None
    """Makes a struct's `list` a fixed array."""
    force_align: int | None = None
    offset64: bool = False
    vector64: bool = False
    nested: bool | str = False
    """True on a field typed as the nested root; the root's qualified name on one that stays a vector."""
    flexbuffer: bool = False
    hash: str | None = None
    attributes: Mapping[str, str] | None = None


class wire(NamedTuple):
    """A decorator that states facts about a table, struct or enum."""

    underlying: Any = None
    """The width of an enum, such as `Int8`."""
    name: str | None = None
    """The qualified name in the schema, unless it is the module's namespace and the Python name."""
    union: str | None = None
    """Makes an enum the tags of the union alias of this Python name, in the same module. The tags pair with
    the alias's classes in order; NONE is implied."""
    root: bool = False
    """The table is a schema's root_type, and its buffers carry `identifier`."""
    identifier: str | None = None
    extension: str | None = None
    force_align: int | None = None
    attributes: Mapping[str, str] | None = None
    members: Mapping[str, Wire] | None = None
    """By Python name, the enum members that have another `name` in the schema, or `attributes`."""

    def __call__(self, cls: _Class) -> _Class:
        cls.__wire__, cls.__scope__ = self, scope_of(cls)  # type: ignore[attr-defined]
        return cls


def scope_of(cls: type) -> dict[str, Any]:
    """Return the globals of the module that is defining `cls`, in which its annotations are read later."""
    return vars(sys.modules[cls.__module__])
