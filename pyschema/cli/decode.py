"""`pyschema decode`: a buffer as JSON."""

from typing import Any

import click

from pyschema.cli._schema_input import (
    BUFFER_OPTIONS,
    DROP_UNKNOWN,
    FILE,
    SCHEMA_OPTIONS,
    STANDARD_STREAM,
    input_name,
    reading,
    root_class,
    with_options,
    writing,
)
from pyschema.errors import printable
from pyschema.files import refuse_overwrite
from pyschema.runtime.json.encode import stream_json
from pyschema.runtime.limits import Limits
from pyschema.runtime.markers import Incomplete
from pyschema.runtime.plan.planner import record_plan
from pyschema.runtime.streams import read_stream


@click.command("decode")
@click.argument("schema", type=FILE)
@click.argument("file", type=FILE)
@click.option("-o", "--output", type=FILE, default=STANDARD_STREAM, help="Where to write. [default: -]")
@click.option("--compact", is_flag=True, help="Print one line without spaces.")
@with_options(DROP_UNKNOWN, *SCHEMA_OPTIONS, *BUFFER_OPTIONS)
def command(
    schema: str,
    file: str,
    output: str,
    compact: bool,
    include: tuple[str, ...],
    root_type: str | None,
    size_prefixed: bool,
    allow_non_utf8: bool,
    drop_unknown: bool,
    max_depth: int,
    raw_binary: bool,
    max_tables: int | None,
    max_decoded_bytes: int | None,
) -> None:
    """Verify a buffer and print it as JSON.

    The JSON is exact: `pyschema encode` gives the same values back. With --size-prefixed, every buffer in
    the file is printed. A file name of - is standard input or output.

    \b
    Example:
      pyschema decode monster.fbs orc.bin -o orc.json
    """
    cls, limits = root_class(schema, include, root_type), Limits(max_depth, max_tables, max_decoded_bytes)
    options: dict[str, Any] = {
        "check_identifier": not raw_binary,
        "allow_non_utf8": allow_non_utf8,
        "limits": limits,
    }
    with reading(file) as data, writing(output) as stream:
        is_stream = size_prefixed and len(data) > 0
        tables = read_stream(data, cls, **options) if is_stream else [cls.from_bytes(data, **options)]
        is_newer = False
        for table in tables:
            is_newer |= stream_json(
                record_plan(cls), table, stream.write, None if compact else 2, drop_unknown, limits
            )
            if isinstance(table, Incomplete) and table.__trailing_bytes__:
                if STANDARD_STREAM not in (file, output):
                    refuse_overwrite(output, [file], "the input, whose bytes after the buffer would be lost")
                click.echo(
                    f"note: {printable(input_name(file))}: {table.__trailing_bytes__} bytes follow the "
                    "buffer, and are not in the JSON; `encode` will refuse it without --drop-trailing",
                    err=True,
                )
    if is_newer:
        click.echo(
            f"note: {printable(input_name(file))} has fields or members that the schema lacks, which are "
            "not in the JSON; `encode` will refuse it without --drop-unknown",
            err=True,
        )
