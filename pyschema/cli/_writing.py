"""The commands that write files share these options, and these ways to save texts and to report."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

from pyschema.errors import printable
from pyschema.support.files import Outputs, refuse_overwrite

if TYPE_CHECKING:
    from pyschema.executorch.format.writing import Progress

FILE = click.Path(dir_okay=False, readable=False)
CHECKPOINT = click.Path(readable=False)
"""A file of weights, an index of shards, or a folder."""

_Command = TypeVar("_Command", bound=Callable[..., None])

_PATIENCE = 0.3  # Seconds before work counts as long.


def not_a_checkpoint(path: str) -> str:
    """Refuse to write a .pte or .ptd file under a name that promises another format."""
    if path.lower().endswith((".safetensors", ".npz")):
        raise click.BadParameter(
            "this command writes .pte and .ptd files; `pyschema convert` writes that format"
        )
    return path


def output_option(*names: str, help: str) -> Callable[[_Command], _Command]:
    def check(_context: click.Context, _option: click.Parameter, path: str) -> str:
        return not_a_checkpoint(path)

    return click.option(*names or ("-o", "--output"), type=FILE, required=True, callback=check, help=help)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress | None]:
    """Give a callback that draws a bar on a terminal once the work has turned out to be long."""
    if not sys.stderr.isatty():
        yield None
        return
    start = time.monotonic()
    with ExitStack() as stack:
        bar: Any = None

        def advance(done: int, total: int) -> None:
            nonlocal bar
            if time.monotonic() - start < _PATIENCE:
                return
            if bar is None:
                bar = stack.enter_context(click.progressbar(length=total, label=label, file=sys.stderr))
            bar.update(done - bar.pos)

        yield advance


def write_texts(outputs: Sequence[tuple[str, str]], inputs: Sequence[str | None]) -> None:
    """Write each text to its path. If one path is an input or cannot be written, none is changed."""
    with Outputs(sync=False) as files:
        for number, (path, text) in enumerate(outputs):
            refuse_overwrite(path, inputs, "an input")
            refuse_overwrite(path, [other for other, _ in outputs[:number]], "the other output")
            files.write(path, text.encode())
    report(f"wrote {' and '.join(path for path, _ in outputs)}")


def report(message: str) -> None:
    """Say what was done. It goes to standard error, since the output file may be standard output."""
    click.echo(printable(message), err=True)
