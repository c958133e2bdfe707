"""The tables that a binary schema is made of, as a mirror.

It is kept by hand, because generating a mirror takes the front end that it is part of. The tests compare it
with what flatc writes.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from typing import Annotated

from pyschema.model import Scalar
from pyschema.runtime import Float64, Int8, Int32, Int64, Table, UInt16, UInt32, UInt64, Wire, wire

STRING_DEFAULT = "pyschema_default"
"""The attribute in which we keep the default of a string, since the format has no place for it."""


@wire(Int8)
class BaseType(IntEnum):
    NONE = 0
    TAG = 1
    BOOL = 2
    INT8 = 3
    UINT8 = 4
    INT16 = 5
    UINT16 = 6
    INT32 = 7
    UINT32 = 8
    INT64 = 9
    UINT64 = 10
    FLOAT32 = 11
    FLOAT64 = 12
    STRING = 13
    VECTOR = 14
    OBJECT = 15
    UNION = 16
    ARRAY = 17
    VECTOR64 = 18


SCALARS = {BaseType[scalar.name]: scalar for scalar in Scalar}


@wire(UInt64)
class Features(IntFlag):
    """What a schema uses that not every language supports."""

    ARRAYS = 1
    ADVANCED_UNIONS = 2
    OPTIONAL_SCALARS = 4
    DEFAULT_VECTORS_AND_STRINGS = 8


@dataclass(slots=True)
class Type(Table):
    base_type: BaseType = BaseType.NONE
    element: BaseType = BaseType.NONE
    index: Int32 = -1
    """The index among the schema's objects for a table or struct, or among its enums for an enum or union."""
    fixed_length: UInt16 = 0
    base_size: UInt32 = 4
    element_size: UInt32 = 0


@dataclass(slots=True)
class KeyValue(Table):
    key: Annotated[str, Wire(key=True)]
    value: str | None = None


@dataclass(slots=True)
class EnumVal(Table):
    name: str
    value: Int64 = 0
    union_type: Annotated[Type | None, Wire(id=3)] = None
    documentation: list[str] = field(default_factory=list)
    attributes: list[KeyValue] = field(default_factory=list)


@dataclass(slots=True)
class Enum(Table):
    name: Annotated[str, Wire(key=True)]
    values: Annotated[list[EnumVal], Wire(required=True)]
    is_union: bool = False
    underlying_type: Type = field(kw_only=True)
    attributes: list[KeyValue] = field(default_factory=list)
    documentation: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Field(Table):
    name: Annotated[str, Wire(key=True)]
    type: Type
    id: UInt16 = 0
    offset: UInt16 = 0
    """Where the field lies in the vtable of a table, or in the bytes of a struct."""
    default_integer: Int64 = 0
    default_real: Float64 = 0.0
    deprecated: bool = False
    required: bool = False
    key: bool = False
    attributes: list[KeyValue] = field(default_factory=list)
    documentation: list[str] = field(default_factory=list)
    optional: bool = False
    padding: UInt16 = 0
    offset64: bool = False


@dataclass(slots=True)
class Object(Table):
    """A table or a struct."""

    name: Annotated[str, Wire(key=True)]
    fields: Annotated[list[Field], Wire(required=True)]
    is_struct: bool = False
    minalign: Int32 = 0
    bytesize: Int32 = 0
    attributes: list[KeyValue] = field(default_factory=list)
    documentation: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Call(Table):
    name: Annotated[str, Wire(key=True)]
    request: Object
    response: Object
    attributes: list[KeyValue] = field(default_factory=list)


@dataclass(slots=True)
class Service(Table):
    name: Annotated[str, Wire(key=True)]
    calls: list[Call] = field(default_factory=list)
    attributes: list[KeyValue] = field(default_factory=list)
    documentation: list[str] = field(default_factory=list)


@wire(root=True, identifier="BFBS")
@dataclass(slots=True)
class Schema(Table):
    objects: Annotated[list[Object], Wire(required=True)]
    enums: Annotated[list[Enum], Wire(required=True)]
    file_ident: str | None = None
    file_ext: str | None = None
    root_table: Object | None = None
    services: list[Service] = field(default_factory=list)
    advanced_features: Features = field(default=Features(0))
