"""Writing the pages and other texts that a command produces, all of them or none."""

from collections.abc import Sequence

from pyschema.cli._writing import report
from pyschema.support.files import Outputs, refuse_overwrite


def write_texts(outputs: Sequence[tuple[str, str]], inputs: Sequence[str | None]) -> None:
    """Write each text to its path. If one path is an input or cannot be written, none is changed."""
    with Outputs(sync=False) as files:
        for number, (path, text) in enumerate(outputs):
            refuse_overwrite(path, inputs, "an input")
            refuse_overwrite(path, [other for other, _ in outputs[:number]], "the other output")
            files.write(path, text.encode())
    report(f"wrote {' and '.join(path for path, _ in outputs)}")
