"""Sections of tables, which a terminal and a page both show, and their text for the terminal."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pyschema.errors import printable

_WIDEST_PADDING = 72
"""A cell that is wider pushes its own row to the right, instead of widening every row."""


Row = tuple[str | int | None, ...]
"""The cells of a table's row: text, counts, and None for a count that is not known."""


class TextColumn(NamedTuple):
    heading: str
    is_numeric: bool
    cells: Sequence[str]


class TextTable(NamedTuple):
    """Rows of text. A heading that starts with `>` is of a column of numbers, which is aligned right."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Row]

    @property
    def columns(self) -> list[TextColumn]:
        """The columns that have anything in them."""
        cells = zip(
            self.headings, zip(*(map(_cell_text, row) for row in self.rows), strict=True), strict=True
        )
        return [
            TextColumn(name.lstrip(">"), name.startswith(">"), texts) for name, texts in cells if any(texts)
        ]


class Section(NamedTuple):
    """`subject` is the part of a report that the section is about, of which a page may draw a picture."""

    title: str
    summary: str
    tables: list[TextTable]
    subject: object = None
    notes: Sequence[str] = ()

    @property
    def filled_tables(self) -> list[TextTable]:
        return [table for table in self.tables if table.rows]


def number_text(number: int | None) -> str:
    return "?" if number is None else f"{number:,}"


def _cell_text(cell: str | int | None) -> str:
    return cell if isinstance(cell, str) else number_text(cell)


def size_text(size: int) -> str:
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 1 << power:
            return f"{size / (1 << power):,.1f} {unit}"
    return f"{size} B"


def share_text(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole > 0 else ""


def space_table(space: Mapping[str, int]) -> TextTable:
    """Make a table of the parts of a file, which are given with their sizes."""
    whole = sum(space.values())
    rows = [(name, size, share_text(size, whole)) for name, size in space.items()]
    return TextTable("Where the bytes go", ("Part", ">Bytes", ">Share"), rows)


def section_lines(sections: Iterable[Section], bold: Callable[[str], str] = str) -> Iterator[str]:
    """Lay sections out for a terminal. Control characters are escaped."""
    for number, section in enumerate(sections):
        if number:
            yield ""
        yield f"{bold(printable(section.title))}: {printable(section.summary)}"
        yield from (f"  note: {printable(note)}" for note in section.notes)
        for table in section.filled_tables:
            yield from ("", f"  {bold(printable(table.title))}")
            for cells in zip(*map(_aligned, table.columns), strict=True):
                yield f"    {'  '.join(cells)}".rstrip()


def _aligned(column: TextColumn) -> list[str]:
    cells = [column.heading, *map(printable, column.cells)]
    widths = list(map(len if all(map(str.isascii, cells)) else _terminal_width, cells))
    width = min(max(widths), _WIDEST_PADDING)
    gaps = (" " * (width - own) for own in widths)
    return [gap + cell if column.is_numeric else cell + gap for gap, cell in zip(gaps, cells, strict=True)]


def _terminal_width(text: str) -> int:
    """Combining marks take no column, and East Asian wide characters take two."""
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(char) in ("W", "F") else 1 for char in spacing)
