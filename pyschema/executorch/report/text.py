"""Reports as aligned text and as JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import isfinite
from typing import Any

from pyschema.errors import printable
from pyschema.executorch.report.summary import Report
from pyschema.executorch.report.tables import Column, sections_of

_WIDEST_PADDING = 72
"""A cell that is wider pushes its own row to the right, instead of widening every row."""


def text_lines(report: Report, bold: Callable[[str], str] = str) -> Iterator[str]:
    """The report for a terminal. Control characters from the file are escaped."""
    for number, section in enumerate(sections_of(report)):
        if number:
            yield ""
        yield f"{bold(printable(section.title))}: {section.summary}"
        for table in section.tables:
            yield from ("", f"  {bold(table.title)}")
            for cells in zip(*map(_aligned, table.columns), strict=True):
                yield f"    {'  '.join(cells)}".rstrip()


def _aligned(column: Column) -> list[str]:
    cells = [column.heading, *map(printable, column.cells)]
    widths = list(map(len if all(map(str.isascii, cells)) else _terminal_width, cells))
    width = min(max(widths), _WIDEST_PADDING)
    gaps = (" " * (width - own) for own in widths)
    return [gap + cell if column.is_numeric else cell + gap for gap, cell in zip(gaps, cells, strict=True)]


def _terminal_width(text: str) -> int:
    from rich.cells import cell_len

    return cell_len(text)


def json_text(record: object) -> str:
    """A dataclass as valid JSON. NaN and infinities become `"nan"`, `"inf"`, `"-inf"`; bytes, hex."""
    import json

    return json.dumps(record, default=_fields, allow_nan=False, indent=2)


def _fields(record: Any) -> dict[str, object] | str:
    if isinstance(record, bytes):
        return record.hex()
    fields = {name: getattr(record, name) for name in record.__dataclass_fields__}
    odd = {
        name: str(value) for name, value in fields.items() if isinstance(value, float) and not isfinite(value)
    }
    return fields | odd
