"""`build_schema` builds the model, file by file, from syntax whose names are bound."""

from __future__ import annotations

from collections.abc import Callable

from pyschema import model
from pyschema.idl import syntax
from pyschema.idl.enum_rules import build_enum
from pyschema.idl.faults import Faults
from pyschema.idl.record_rules import build_struct, build_table
from pyschema.idl.rule_context import Context, element_facts
from pyschema.support.literals import quote

_BUILDERS: dict[str, Callable[[syntax.Declaration, Context], model.Declaration]] = {
    "table": build_table,
    "struct": build_struct,
    "enum": build_enum,
    "union": build_enum,
}


def build_schema(files: list[syntax.File], faults: Faults) -> model.Schema:
    """Build the model of `files`, whose last is the entry. After a fault, the result must not be used."""
    context = Context(faults)
    built = tuple(_build_file(file, context) for file in files)
    entry = built[-1] if built else model.File(path="")
    return model.Schema(
        declarations=context.declarations,
        root=entry.root,
        identifier=entry.identifier,
        extension=entry.extension,
        files=built,
    )


def _build_file(file: syntax.File, context: Context) -> model.File:
    names, services = [], []
    identifier = extension = None
    for statement in file.statements:
        if isinstance(statement, syntax.Directive):
            word = statement.argument
            if statement.keyword == "file_extension":
                extension = word.text or None
            elif statement.keyword == "file_identifier":
                identifier = word.text
                if (size := len(identifier.encode())) != 4:
                    context.fault(word, f"a file_identifier is exactly 4 bytes, not {size}")
        elif statement.kind == "rpc_service":
            services.append(_build_service(statement, context))
        else:
            context.add(_BUILDERS[statement.kind](statement, context))
            names.append(statement.name)
    roots = [_table_name(use, "the root type", context) for use in file.roots]
    return model.File(
        path=file.path,
        includes=file.includes,
        needs=frozenset(file.needs),
        declarations=tuple(names),
        services=tuple(services),
        root=roots[-1] if roots else None,
        root_position=file.roots[-1].position if roots else None,
        identifier=identifier,
        extension=extension,
        doc=file.doc,
    )


def _build_service(service: syntax.Declaration, context: Context) -> model.Service:
    methods: dict[str, model.Method] = {}
    for item in service.items:
        if item.name in methods:
            context.fault(item, f"{quote(service.name)} already has a method {quote(item.name)}")
        request = _table_name(item.inner, "a request", context)
        response = _table_name(item.type, "a response", context)
        methods[item.name] = model.Method(**element_facts(item), request=request, response=response)
    return model.Service(**element_facts(service), methods=tuple(methods.values()))


def _table_name(use: syntax.TypeUse | None, role: str, context: Context) -> str:
    if not (use and isinstance(use.target, model.Named)):
        return ""
    if use.target.kind != "table":
        context.fault(use, f"{role} must be a table, not the {use.target.kind} {quote(use.name)}")
    return use.target.name
