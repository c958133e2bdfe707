"""The `pyschema` process: its signals and standard streams. The commands are in `pyschema.cli`.

Little is imported at the top, so that Ctrl-C is quiet from the start.
"""

import gc
import io
import os
import sys

_EXIT_SIGNALLED = 128
_EXIT_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
"""The collector runs seldom, since a command makes many objects and few cycles."""


def run() -> None:
    """Run the command line, and exit."""
    received: list[int] = []
    try:
        _exit_on_signals(received)
        _fill_closed_streams()
        _write_utf8()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        from pyschema.cli import main

        main(prog_name="pyschema", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(_EXIT_INTERRUPTED)
    finally:
        gc.freeze()  # The collections that Python runs on its way out would find nothing that matters.
        if received:  # A library that was being imported may have turned the exit into an error of its own.
            sys.exit(_EXIT_SIGNALLED + received[0])


def _exit_on_signals(received: list[int]) -> None:
    """Stop by raising SystemExit, so that temporary files are removed on the way out."""
    import signal

    def stop(number: int, _frame: object) -> None:
        if not isinstance(sys.exception(), SystemExit):  # A second signal must not cut the cleaning short.
            received.append(number)
            sys.exit(_EXIT_SIGNALLED + number)

    for number in signal.Signals:
        # A signal that the caller ignores, as nohup does, stays ignored.
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


def _fill_closed_streams() -> None:
    """Take the numbers of closed standard streams, which would otherwise go to the next files opened.

    Input and output are opened the wrong way round, so that using them is an ordinary error.
    """
    for name, access, mode in (
        ("stdin", os.O_WRONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    ):
        if getattr(sys, name) is None:
            stream = os.fdopen(os.open(os.devnull, access), mode, closefd=False)
            setattr(sys, name, stream)
            # This keeps it alive if it is replaced, or Python 3.13 and later would report its failed flush.
            setattr(sys, f"__{name}__", stream)


def _write_utf8() -> None:
    """Give a pipe or a file the same bytes on every system. A terminal gets escapes for what it lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="\n")


if __name__ == "__main__":
    run()
