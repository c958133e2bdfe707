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
    reading_by,
    with_options,
    writing,
)
from pyschema.cli._writing import report
from pyschema.inspection.verified import roots_in
from pyschema.runtime.json.encode import stream_json
from pyschema.runtime.views.unknown_fields import bytes_after
from pyschema.support.files import refuse_overwrite


@click.command("decode")
@click.argument("schema", type=FILE)
@click.argument("file", type=FILE)
@click.option("-o", "--output", type=FILE, default=STANDARD_STREAM, help="Where to write. [default: -]")
@click.option("--compact", is_flag=True, help="Print one line without spaces.")
@with_options(DROP_UNKNOWN, *SCHEMA_OPTIONS, *BUFFER_OPTIONS)
def command(schema: str, file: str, output: str, compact: bool, drop_unknown: bool, **options: Any) -> None:
    """Verify a buffer and print it as JSON.

    The JSON is exact: `pyschema encode` gives the same values back. With --size-prefixed, every buffer in
    the file is printed, unless --first is given. A file name of - is standard input or output.

    \b
    Example:
      pyschema decode monster.fbs orc.bin -o orc.json
    """
    by_schema, indent, is_newer = reading_by(schema, options), None if compact else 2, False
    with reading(file) as data, writing(output) as stream:
        for table, _ in roots_in(data, by_schema):
            is_newer |= stream_json(
                by_schema.root, table, stream.write, indent, drop_unknown, by_schema.limits
            )
            count, is_in_doubt = bytes_after(table)
            if count:
                if STANDARD_STREAM not in (file, output):
                    refuse_overwrite(output, [file], "the input, whose bytes after the buffer would be lost")
                place = "may be newer data or follow" if is_in_doubt else "follow"
                report(
                    f"note: {input_name(file)}: {count} bytes {place} the buffer, and are not in the JSON; "
                    "`encode` will refuse it without --drop-trailing"
                )
    if is_newer:
        report(
            f"note: {input_name(file)} has fields or members that the schema lacks, which are not in the "
            "JSON; `encode` will refuse it without --drop-unknown"
        )
