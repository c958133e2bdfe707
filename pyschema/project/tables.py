"""Reading a TOML table into a dataclass, strictly."""

from __future__ import annotations

import dataclasses
import json
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from dataclasses_json import DataClassJsonMixin

from pyschema.errors import Error
from pyschema.wording import suggestion

_Record = TypeVar("_Record", bound=DataClassJsonMixin)

_TOML_NAMES = {str: "a string", bool: "true or false", int: "an integer", list: "an array", dict: "a table"}


def read_table(cls: type[_Record], table: object, where: str) -> _Record:
    """Build a dataclass from a table, refusing the unknown keys and wrong types that `from_dict` lets by.

    `where` starts each message: "pyproject.toml: tool.pyschema". Fields may be `str`, `bool`, `int`, `Any`,
    a `Literal`, another such dataclass, and lists, dicts and unions of those.
    """
    _check(cls, table, where)
    assert isinstance(table, dict)
    return cls.from_dict(table)


def _toml_type(hint: Any) -> type:
    if dataclasses.is_dataclass(hint):
        return dict
    return str if get_origin(hint) is Literal else get_origin(hint) or hint


def _check(hint: Any, value: Any, where: str) -> None:
    if hint is Any:
        return
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    by_type = {_toml_type(option): option for option in options if option is not NoneType}
    if type(value) not in by_type:
        wanted = " or ".join(_TOML_NAMES[kind] for kind in by_type)
        raise Error(f"{where} must be {wanted}, not {json.dumps(value, default=str, ensure_ascii=False)}")
    hint = by_type[type(value)]
    if dataclasses.is_dataclass(hint):
        _check_keys(hint, value, where)
    elif get_origin(hint) is Literal and value not in get_args(hint):
        raise Error(f"{where} cannot be `{value}`; {suggestion(value, get_args(hint))}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _check(get_args(hint)[0], item, f"{where}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            _check(get_args(hint)[1], item, f"{where}.{key}")


def _check_keys(cls: Any, table: dict[str, Any], where: str) -> None:
    fields = {field.name: field for field in dataclasses.fields(cls)}
    hints = get_type_hints(cls)
    for key, value in table.items():
        if key not in fields:
            raise Error(f"{where} has an unknown key `{key}`; {suggestion(key, fields)}")
        _check(hints[key], value, f"{where}.{key}")
    for name, field in fields.items():
        if name not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise Error(f"{where} needs the key `{name}`")
