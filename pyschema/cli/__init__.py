"""The `pyschema` command. A subcommand's module is imported only when the subcommand is asked for."""

from __future__ import annotations

import errno
import io
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

import click

from pyschema.cli._options import check_options, expand_patterns, without_keywords
from pyschema.errors import Error, printable
from pyschema.runtime.compiled import why_not_compiled
from pyschema.support.files import protecting_inputs

COMMANDS = {
    **{name: name for name in ("generate", "fmt")},
    **dict.fromkeys(("lint", "check", "breaking"), "checks"),
    **{name: name for name in ("decode", "encode", "inspect", "verify", "diff", "ops")},
    **dict.fromkeys(("split", "merge", "convert", "replace", "upgrade"), "weights"),
    **dict.fromkeys(("edit", "extract"), "editing"),
}
"""The module that defines each subcommand, in the order of the help."""

_T = TypeVar("_T")

EXIT_UNUSABLE = 2
EXIT_INTERRUPTED = 130
EXIT_PIPE_CLOSED = 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        defined = vars(import_module(f"{__name__}.{COMMANDS[cmd_name]}")).values()
        return next(value for value in defined if isinstance(value, click.Command) and value.name == cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return _guarded(ctx, super().parse_args, args)

    def invoke(self, ctx: click.Context) -> Any:
        with protecting_inputs():
            return _guarded(ctx, super().invoke)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        if name and command and not ctx.resilient_parsing:
            if sys.platform == "win32":
                words = expand_patterns(command, words)
            check_options(command, name, words, ctx)
        return name, command, words


def _guarded(ctx: click.Context, step: Callable[..., _T], *arguments: Any) -> _T:
    """Turn bad input into a few lines on standard error. Status 1 is kept for findings."""
    try:
        try:
            return step(ctx, *arguments)
        finally:
            _flush_output()
    except KeyboardInterrupt:
        ctx.exit(EXIT_INTERRUPTED)
    except Error as error:
        message = "\n".join(map(without_keywords, str(error).split("\n")))
    except ModuleNotFoundError as error:
        message = f"this needs the package {error.name}, which is not installed"
    except MemoryError:
        message = "there is not enough memory for this input"
    except OSError as error:
        # Windows reports a write to a closed pipe as EINVAL, with neither a file nor a code of its own.
        is_bare = sys.platform == "win32" and not error.filename and not error.winerror
        if error.errno == errno.EPIPE or (error.errno == errno.EINVAL and is_bare):
            ctx.exit(EXIT_PIPE_CLOSED)
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        if error.errno == errno.EBADF:
            message = "standard input or output, or a descriptor that was named, is closed"
    click.echo("error: " + "\n".join(map(printable, message.split("\n"))), err=True)
    ctx.exit(EXIT_UNUSABLE)


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        sys.stdout = io.StringIO()  # Or Python would complain when it flushes again at exit.
        raise


_FORM = f"not compiled: {why_not_compiled}" if why_not_compiled else "compiled"


@click.group("pyschema", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(
    package_name="pyschema-fbs",
    message=f"pyschema, version %(version)s ({_FORM.replace('%', '%%')})",
    help="Show the version, and whether the runtime is compiled.",
)
def main() -> None:
    """Schema-first FlatBuffers for Python, with a toolkit for ExecuTorch's files.

    Exit status: 0 if all is well, 1 for a finding, 2 for bad usage or unreadable input.
    """
