"""Changes to an rpc_service. The model has no services, so they are read from the syntax."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple

from pyschema.checks.breaking.comparison import replacement_changes
from pyschema.checks.findings import Finding, finding
from pyschema.errors import Position
from pyschema.files import StrPath
from pyschema.idl import parse_with_syntax, syntax
from pyschema.idl.schema_files import read_file
from pyschema.model import Schema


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


def service_changes(
    old: Version, successor: Version | None, homes: Mapping[str, Version]
) -> Iterator[Finding]:
    """`homes` gives a new schema for each method, since a service may move to another file."""
    sites: dict[int, tuple[Version, list[tuple[str, str, str]]]] = {}
    for name, before in old.methods.items():
        home = successor if successor and name in successor.methods else homes.get(name)
        if home is None:
            at = Position(successor.files[-1].path) if successor else None
            yield finding(
                "method-removed", name, f"{name} is gone, so old clients' calls fail", at, before.position
            )
            continue
        after = home.methods[name]
        if before.streaming != after.streaming:
            change = f"{name} goes from streaming {before.streaming} to {after.streaming}"
            message = f"{change}, so the two sides expect other numbers of messages"
            yield finding("streaming-changed", name, message, after.position, before.position)
        for role, was, now in (
            ("request", before.request, after.request),
            ("response", before.response, after.response),
        ):
            if was == now:
                continue
            sites.setdefault(id(home), (home, []))[1].append((was, now, f"the {role} of {name}"))
            if was in home.declarations:
                message = f"the {role} of {name} goes from {was} to {now}, so code gets another type"
                yield finding("type-replaced", name, message, after.position, before.position)
    for home, replaced in sites.values():
        yield from replacement_changes(old, home, replaced)
