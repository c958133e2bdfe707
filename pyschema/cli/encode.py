"""`pyschema encode`: JSON as a buffer."""

import click

from pyschema.cli._converting import FILE, STANDARD_STREAM, reading, root_class, shared_options, writing
from pyschema.errors import Error
from pyschema.runtime.limits import Limits


@click.command("encode")
@click.argument("schema", type=FILE)
@click.argument("json", type=FILE)
@click.option("-o", "--output", type=FILE, default=STANDARD_STREAM, help="Where to write. [default: -]")
@shared_options
def command(
    schema: str,
    json: str,
    output: str,
    include: tuple[str, ...],
    root_type: str | None,
    size_prefixed: bool,
    drop_unknown: bool,
    max_depth: int,
) -> None:
    """Write JSON as a buffer.

    It takes any JSON that flatc takes, with comments and bare keys too. A file name of - is standard input or
    output.

    \b
    Example:
      pyschema encode monster.fbs orc.json -o orc.bin
    """
    cls, limits = root_class(schema, include, root_type), Limits(max_depth)
    with writing(output) as stream:
        if stream.isatty():
            raise Error("a buffer is not for a terminal; name a file with -o, or redirect the output")
        with reading(json) as text:
            table = cls.from_json(text, limits=limits)
            stream.write(
                table.to_bytes(size_prefixed=size_prefixed, drop_unknown=drop_unknown, limits=limits)
            )
