"""`pyschema encode`: JSON as a buffer."""

from dataclasses import replace
from typing import Any

import click

from pyschema import model
from pyschema.cli._schema_input import (
    DROP_UNKNOWN,
    FILE,
    SCHEMA_OPTIONS,
    STANDARD_STREAM,
    reading,
    root_class,
    with_options,
    writing,
)
from pyschema.errors import Error
from pyschema.idl import parse_schema
from pyschema.project.loading import mirror_of
from pyschema.runtime.binary.limits import Limits
from pyschema.runtime.json.decode import documents


@click.command("encode")
@click.argument("schema", type=FILE)
@click.argument("json", type=FILE)
@click.option("-o", "--output", type=FILE, default=STANDARD_STREAM, help="Where to write. [default: -]")
@with_options(DROP_UNKNOWN, *SCHEMA_OPTIONS)
@click.option("--unknown-json", is_flag=True, help="Skip keys that the schema does not have.")
@click.option("--drop-trailing", is_flag=True, help="Leave out what followed the buffer that was decoded.")
@click.option(
    "--force-defaults", is_flag=True, help="Store each number that is given, even if it is the default."
)
def command(
    schema: str,
    json: str,
    output: str,
    include: tuple[str, ...],
    root_type: str | None,
    size_prefixed: bool,
    allow_non_utf8: bool,
    max_depth: int,
    unknown_json: bool,
    **options: bool,
) -> None:
    """Write JSON as a buffer.

    It takes any JSON that flatc takes, with comments and bare keys too. With --size-prefixed, each
    object in the file becomes a buffer. A file name of - is standard input or output.

    \b
    Example:
      pyschema encode monster.fbs orc.json -o orc.bin
    """
    parsed, limits = parse_schema(schema, include), Limits(max_depth)
    mirror = mirror_of(_without_defaults(parsed) if options["force_defaults"] else parsed)
    cls = root_class(schema, mirror, root_type)
    with writing(output) as stream:
        if stream.isatty():
            raise Error("a buffer is not for a terminal; name a file with -o, or redirect the output")
        with reading(json) as text:
            read: Any = cls.from_dict if size_prefixed else cls.from_json
            for data in documents(text, limits) if size_prefixed else [text]:
                table = read(data, skip_unknown=unknown_json, allow_non_utf8=allow_non_utf8, limits=limits)
                stream.write(table.to_bytes(size_prefixed=size_prefixed, limits=limits, **options))


def _without_defaults(schema: model.Schema) -> model.Schema:
    """As in flatc, a number that the JSON does not give must stay absent, so each is made optional.

    A key keeps its default, which decides its place in a vector.
    """

    def optional(field: model.Field) -> model.Field:
        is_number = isinstance(field.default, int | float)
        return replace(field, default=None) if is_number and not field.key else field

    tables = {
        name: replace(table, fields=tuple(map(optional, table.fields)))
        for name, table in schema.declarations.items()
        if isinstance(table, model.Table)
    }
    return replace(schema, declarations={**schema.declarations, **tables})
