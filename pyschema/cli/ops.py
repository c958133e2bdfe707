"""`pyschema ops`: the operator list and dtype header for a selective build."""

import click

from pyschema import executorch
from pyschema.cli._writing import FILE, report, write_texts
from pyschema.executorch.ops.functions import missing_kernels, read_functions
from pyschema.executorch.ops.misspelled_kernels import misspelled_kernels, read_kernels, unchecked_names


@click.command("ops")
@click.argument("programs", metavar="PTE...", type=FILE, nargs=-1, required=True)
@click.option("-o", "--output", type=FILE, help="Write selected_operators.yaml here, not to standard output.")
@click.option("--header", type=FILE, help="Also write selected_op_variants.h, which selects dtypes.")
@click.option(
    "--functions", type=FILE, multiple=True, help="A functions.yaml to find kernels in. May be repeated."
)
@click.option(
    "--kernels",
    type=click.Path(exists=True, file_okay=False),
    multiple=True,
    help="A folder of C++ kernels whose operator names must agree with the YAML. May be repeated.",
)
def command(
    programs: tuple[str, ...],
    output: str | None,
    header: str | None,
    functions: tuple[str, ...],
    kernels: tuple[str, ...],
) -> None:
    """List the operators and dtypes that programs (.pte, .bpte) need.

    Exits with 1 if --functions or --kernels finds a missing or misspelled kernel.

    \b
    Example:
      pyschema ops a.pte b.pte -o selected_operators.yaml --functions functions.yaml
    """
    selection = executorch.select_operators(*programs)
    declared = read_functions(*functions) if functions else None
    findings = [] if declared is None else missing_kernels(selection, declared)
    sources = read_kernels(*kernels)
    findings += misspelled_kernels(selection, sources, declared)
    wanted = ((output, selection.to_yaml), (header, selection.to_header))
    if outputs := [(path, text()) for path, text in wanted if path is not None]:
        write_texts(outputs, inputs=[*programs, *functions])
    if output is None:
        click.echo(selection.to_yaml(), nl=False)
    for line in (*findings, *unchecked_names(sources)):
        report(line)
    if findings:
        raise click.exceptions.Exit(1)
