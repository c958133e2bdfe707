"""`pyschema inspect`: what is in a program, data file or trace, or in a buffer of any schema."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click

from pyschema import executorch
from pyschema.cli._schema_input import input_name, reading, schema_option
from pyschema.cli._writing import FILE, write_texts
from pyschema.inspection.render.json_text import json_text
from pyschema.inspection.render.tables import section_lines

if TYPE_CHECKING:
    from pyschema.inspection.verified import Reading


@click.command("inspect")
@click.argument("file", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON instead of tables.")
@click.option("--html", type=FILE, help="Write a self-contained page with pictures.")
@click.option("--instructions", is_flag=True, help="Also list a program's instructions.")
@click.option("--method", metavar="NAME", help="Show only this method of the program.")
@click.option("--program", type=FILE, help="A trace's program, to show time by instruction and source line.")
@click.option("--debug-buffer", type=FILE, help="A trace's tensor data, to show statistics of its values.")
@click.option("--chrome-trace", type=FILE, help="Write a trace's events as JSON that Perfetto opens.")
@click.option("--ticks-per-second", default=1e9, help="The trace's clock, for --chrome-trace. [default: 1e9]")
@schema_option(
    excludes=("instructions", "method", "program", "debug_buffer", "chrome_trace", "ticks_per_second")
)
def command(
    file: str,
    as_json: bool,
    html: str | None,
    program: str | None,
    debug_buffer: str | None,
    chrome_trace: str | None,
    ticks_per_second: float,
    by_schema: Reading | None,
    **options: Any,
) -> None:
    """Look inside a .pte, .bpte, .ptd, .etdp or any FlatBuffer.

    The kind is told by content. With --schema, shows where the bytes go by type and field. The tables are
    printed unless a file is written instead.

    \b
    Examples:
      pyschema inspect model.pte --html model.html
      pyschema inspect model.pte --instructions
      pyschema inspect run.etdp --program model.pte --debug-buffer run.bin
      pyschema inspect model.tflite --schema schema.fbs
    """
    texts: list[tuple[str, str]] = []
    found: Any
    if by_schema:
        from pyschema.inspection.space.measure import measure
        from pyschema.inspection.space.tables import space_page, space_section

        with reading(file) as content:
            found = measure(input_name(file), content, by_schema)
    else:
        from pyschema.executorch.report.sections import sections_of

        found = executorch.inspect_file(file, debug_buffer, program=program, **options)
    if html is not None:
        texts.append((html, space_page(found) if by_schema else executorch.html_page(found)))
    if chrome_trace is not None:
        events = executorch.chrome_trace(executorch.open_etdump(file), ticks_per_second)
        texts.append((chrome_trace, json.dumps(events)))
    if texts:
        write_texts(texts, inputs=[file, program, debug_buffer])
    if as_json:
        click.echo(json_text(found))
    elif not texts:
        sections = [space_section(found)] if by_schema else sections_of(found)
        click.echo("\n".join(section_lines(sections, bold=lambda text: click.style(text, bold=True))))
