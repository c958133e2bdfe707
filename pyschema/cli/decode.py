"""`pyschema decode`: buffers as JSON, or as the rows of a table."""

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
    reading_by,
    with_options,
    writing,
)
from pyschema.cli._tables import names_a_table, write_table
from pyschema.cli._writing import report
from pyschema.inspection.verified import roots_in
from pyschema.runtime.json.encode import stream_json
from pyschema.support.files import refuse_overwrite


@click.command("decode")
@click.argument("schema", type=FILE)
@click.argument("file", type=FILE)
@click.option("-o", "--output", type=FILE, default=STANDARD_STREAM, help="Where to write. [default: -]")
@click.option("--compact", is_flag=True, help="Print one line without spaces.")
@click.option("--rows", metavar="PATH", help="For a table: a row for each element of this vector.")
@click.option("--column", "columns", multiple=True, metavar="PATH", help="For a table: take only this part.")
@click.option("--max-rows", type=click.IntRange(1), metavar="N", help="For a table: stop after N rows.")
@click.option("--drop-trailing", is_flag=True, help="For a table: leave out bytes that follow a buffer.")
@with_options(DROP_UNKNOWN, *SCHEMA_OPTIONS, *BUFFER_OPTIONS)
def command(schema: str, file: str, output: str, compact: bool, drop_unknown: bool, **options: Any) -> None:
    """Verify a buffer and print it as JSON.

    The JSON is exact: `pyschema encode` gives the same values back. With --size-prefixed, every buffer in
    the file is printed, unless --first is given. A file name of - is standard input or output.

    An output named *.parquet, *.arrow or *.csv is a table, with a row for each buffer.

    \b
    Examples:
      pyschema decode monster.fbs orc.bin -o orc.json
      pyschema decode tick.fbs ticks.log --size-prefixed -o ticks.parquet
    """
    by_schema, indent, is_newer = reading_by(schema, options), None if compact else 2, False
    asked = ("rows", "columns", "max_rows", "drop_trailing")
    for_table = {name: options[name] for name in asked if options[name]}
    if names_a_table(output):
        return write_table(file, output, by_schema, drop_unknown=drop_unknown, **for_table)
    if for_table:
        raise click.UsageError("--rows, --column, --max-rows and --drop-trailing need -o FILE.parquet.")
    if output.lower().endswith((".jsonl", ".ndjson")):
        indent = None
    with writing(output) as stream, reading(file) as data:
        for table in roots_in(data, by_schema):
            is_newer |= stream_json(
                by_schema.root, table, stream.write, indent, drop_unknown, by_schema.limits
            )
            if count := getattr(table, "__trailing_bytes__", 0):
                if STANDARD_STREAM not in (file, output):
                    refuse_overwrite(output, [file], "the input, whose bytes after the buffer would be lost")
                place = "may be newer data or follow" if count < 0 else "follow"
                report(
                    f"note: {input_name(file)}: {abs(count)} bytes {place} the buffer, and are not in the "
                    "JSON; `encode` will refuse it without --drop-trailing"
                )
    if is_newer:
        report(
            f"note: {input_name(file)} has fields or members that the schema lacks, which are not in the "
            "JSON; `encode` will refuse it without --drop-unknown"
        )
