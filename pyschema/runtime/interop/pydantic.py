"""This module has pydantic read, check and write a mirror as our JSON codec does."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

from pydantic_core import PydanticCustomError, SchemaSerializer, ValidationError, core_schema

from pyschema.errors import DataError, DecodeError
from pyschema.runtime.interop.selection import selected
from pyschema.runtime.json import schema_notes


def core_schema_of(cls: Any) -> core_schema.CoreSchema:
    writer = core_schema.plain_serializer_function_ser_schema(partial(_serialize, cls), info_arg=True)
    reader = partial(_validate, cls)
    return core_schema.no_info_plain_validator_function(reader, ref=name_of(cls), serialization=writer)


@lru_cache(maxsize=1024)
def serializer_of(cls: type) -> SchemaSerializer:
    return SchemaSerializer(core_schema_of(cls))


def name_of(cls: type) -> str:
    """Name a class for schemas to refer to. pydantic leaves the number out of what it shows."""
    return f"{cls.__module__}.{cls.__name__}:{id(cls)}"


def _validate(cls: Any, value: Any) -> Any:
    try:
        if not isinstance(value, cls):
            record = cls.from_dict(value)
            if isinstance(value, Mapping) and schema_notes.NON_UTF8 in schema_notes.parse(value):
                reason = f"the note `{schema_notes.NON_UTF8}` is refused, since pydantic writes only UTF-8"
                raise DecodeError(reason, schema_notes.KEY).inside(cls.__name__)
            return record
        value.to_dict()  # A constructor checks nothing.
        return value
    except DataError as error:
        steps = re.findall(r"\[(\d+)\]|([^.\[]+)", error.path)[1:]
        place = tuple(int(index) if index else name for index, name in steps)
        kind = PydanticCustomError("flatbuffers", "{reason}", {"reason": error.reason})
        # FastAPI repeats the input in its answer, which would fail for a NaN or a lone surrogate.
        raise ValidationError.from_exception_data(
            cls.__name__, [{"type": kind, "loc": place, "input": None}]
        ) from None


def _serialize(cls: Any, value: Any, info: core_schema.SerializationInfo) -> Any:
    if not isinstance(value, cls):  # In a union, pydantic tries each member until one does not raise.
        raise TypeError(f"expected {cls.__name__}, found {type(value).__name__}")
    include = None if info.include is None else [info.include]
    return selected(value, value.to_dict(), include, [info.exclude] if info.exclude else [])
