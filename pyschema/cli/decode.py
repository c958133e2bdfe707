"""`pyschema decode`: a buffer as JSON."""

import click

from pyschema.cli._converting import FILE, STANDARD_STREAM, reading, root_class, shared_options, writing
from pyschema.runtime.limits import Limits


@click.command("decode")
@click.argument("schema", type=FILE)
@click.argument("file", type=FILE)
@click.option("-o", "--output", type=FILE, default=STANDARD_STREAM, help="Where to write. [default: -]")
@click.option("--compact", is_flag=True, help="Print one line without spaces.")
@shared_options
@click.option("--max-tables", type=click.IntRange(1), metavar="N", help="The most tables to read.")
@click.option("--max-decoded-bytes", type=click.IntRange(1), metavar="N", help="The most memory for values.")
def command(
    schema: str,
    file: str,
    output: str,
    compact: bool,
    include: tuple[str, ...],
    root_type: str | None,
    size_prefixed: bool,
    drop_unknown: bool,
    max_depth: int,
    max_tables: int | None,
    max_decoded_bytes: int | None,
) -> None:
    """Verify a buffer and print it as JSON.

    The JSON is exact: `pyschema encode` gives the same values back. A file name of - is standard input or
    output.

    \b
    Example:
      pyschema decode monster.fbs orc.bin -o orc.json
    """
    cls, limits = root_class(schema, include, root_type), Limits(max_depth, max_tables, max_decoded_bytes)
    with reading(file) as data:
        table = cls.from_bytes(data, size_prefixed=size_prefixed, limits=limits)
        if drop_unknown:
            table = cls.from_bytes(table.to_bytes(drop_unknown=True, limits=limits), limits=limits)
        style = {"separators": (",", ":")} if compact else {"indent": 2}
        text = table.to_json(limits=limits, **style)
    with writing(output) as stream:
        stream.writelines([text.encode(), b"\n"])
