"""One version of a schema. The model has no services, so they are read from the syntax."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple

from pyschema.errors import Position
from pyschema.idl import parse_with_syntax, syntax
from pyschema.idl.schema_files import read_file
from pyschema.model import Schema
from pyschema.support.files import StrPath


class Method(NamedTuple):
    request: str
    response: str
    streaming: str
    position: Position


@dataclass(frozen=True, kw_only=True)
class Version(Schema):
    """One version of a schema, with its services."""

    methods: Mapping[str, Method]
    """By `namespace.Service.Method`, which is also how gRPC addresses a call."""


def read_version(
    path: StrPath, include: Iterable[StrPath] = (), read: Callable[[str], bytes] = read_file
) -> Version:
    schema, files = parse_with_syntax(path, include, read=read)
    methods = {
        f"{service.name}.{item.name}": _method(item)
        for file in files
        for service in file.statements
        if isinstance(service, syntax.Declaration) and service.kind == "rpc_service"
        for item in service.items
    }
    return Version(**{field.name: getattr(schema, field.name) for field in fields(schema)}, methods=methods)


def _method(item: syntax.Item) -> Method:
    streaming = item.attributes["streaming"].text if "streaming" in item.attributes else "none"
    return Method(_table_of(item.inner), _table_of(item.type), streaming, item.position)


def _table_of(use: syntax.TypeUse | None) -> str:
    assert use is not None and isinstance(use.target, syntax.Declaration)
    return use.target.name
