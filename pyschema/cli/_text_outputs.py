"""Writing the pages and other texts that a command produces, all of them or none."""

from collections.abc import Sequence
from contextlib import ExitStack

from pyschema.cli._writing import report
from pyschema.support.files import refuse_overwrite, replacing


def write_texts(outputs: Sequence[tuple[str, str]], inputs: Sequence[str | None]) -> None:
    """Write each text to its path. If one path is an input or cannot be written, none is changed."""
    for number, (path, _) in enumerate(outputs):
        refuse_overwrite(path, inputs, "an input")
        refuse_overwrite(path, [other for other, _ in outputs[:number]], "the other output")
    with ExitStack() as stack:
        for path, text in outputs:
            stack.enter_context(replacing(path, sync=False)).write(text.encode())
    report(f"wrote {' and '.join(path for path, _ in outputs)}")
