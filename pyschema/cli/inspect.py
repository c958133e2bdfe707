"""`pyschema inspect`: what is in a program, data file or trace."""

import click

from pyschema import executorch
from pyschema.cli._showing import write_texts
from pyschema.cli._writing import FILE
from pyschema.executorch.report.tables import sections_of
from pyschema.inspection.json_text import json_text
from pyschema.inspection.tables import section_lines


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
def command(
    file: str,
    as_json: bool,
    html: str | None,
    instructions: bool,
    method: str | None,
    program: str | None,
    debug_buffer: str | None,
    chrome_trace: str | None,
    ticks_per_second: float,
) -> None:
    """Show what is in a .pte, .bpte, .ptd or .etdp file.

    The kind is told by content. The tables are printed unless a file is written instead.

    \b
    Examples:
      pyschema inspect model.pte --html model.html
      pyschema inspect model.pte --instructions
      pyschema inspect run.etdp --program model.pte --debug-buffer run.bin
    """
    found = executorch.inspect_file(
        file, debug_buffer, instructions=instructions, program=program, method=method
    )
    outputs = []
    if html is not None:
        outputs.append((html, executorch.html_page(found)))
    if chrome_trace is not None:
        import json

        events = executorch.chrome_trace(executorch.open_etdump(file), ticks_per_second)
        outputs.append((chrome_trace, json.dumps(events)))
    if outputs:
        write_texts(outputs, inputs=[file, program, debug_buffer])
    if as_json:
        click.echo(json_text(found))
    elif not outputs:
        lines = section_lines(sections_of(found), bold=lambda text: click.style(text, bold=True))
        click.echo("\n".join(lines))
