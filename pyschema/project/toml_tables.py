"""Reading a TOML table into a dataclass, strictly. The dataclass is the only statement of what is valid."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pyschema.errors import Error
from pyschema.support.wording import suggestion

_Record = TypeVar("_Record")

_TOML_NAMES = {str: "a string", bool: "true or false", int: "an integer", list: "an array", dict: "a table"}


def read_table(cls: type[_Record], table: object, where: str) -> _Record:
    """Build a dataclass from a table, refusing unknown keys and wrong types.

    `where` starts each message: "pyproject.toml: tool.pyschema". Fields may be `str`, `bool`, `int`, `Any`,
    a `Literal`, another such dataclass, and lists, dicts and unions of those.
    """
    record: _Record = _read(cls, table, where)
    return record


def _read(hint: Any, value: Any, where: str) -> Any:
    if hint is Any:
        return value
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    by_type = {_toml_type(option): option for option in options if option is not NoneType}
    if type(value) not in by_type:
        wanted = " or ".join(_TOML_NAMES[kind] for kind in by_type)
        raise Error(f"{where} must be {wanted}, not {json.dumps(value, default=str, ensure_ascii=False)}")
    hint = by_type[type(value)]
    if dataclasses.is_dataclass(hint):
        return _read_record(hint, value, where)
    if get_origin(hint) is Literal and value not in get_args(hint):
        raise Error(f"{where} cannot be `{value}`; {suggestion(value, get_args(hint))}")
    if isinstance(value, list):
        return [_read(get_args(hint)[0], item, f"{where}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, dict):
        item_hint = get_args(hint)[1]
        items = value.items() if _toml_type(item_hint) in (dict, Any) else _with_dotted_keys(value)
        return {key: _read(item_hint, item, f"{where}.{key}") for key, item in items}
    return value


def _read_record(cls: Any, table: dict[str, Any], where: str) -> Any:
    fields = {field.name: field for field in dataclasses.fields(cls)}
    hints = get_type_hints(cls)
    values = {}
    for key, value in table.items():
        if key not in fields:
            raise Error(f"{where} has an unknown key `{key}`; {suggestion(key, fields)}")
        values[key] = _read(hints[key], value, f"{where}.{key}")
    for name, field in fields.items():
        if name not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise Error(f"{where} needs the key `{name}`")
    return cls(**values)


def _toml_type(hint: Any) -> Any:
    if dataclasses.is_dataclass(hint):
        return dict
    return str if get_origin(hint) is Literal else get_origin(hint) or hint


def _with_dotted_keys(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `Tensor.sizes = ...` as a table in a table. Here it means the same as the quoted key."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _with_dotted_keys(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
