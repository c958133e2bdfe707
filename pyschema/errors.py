"""The errors that pyschema raises on bad input. All derive from `Error`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, Self


def printable(text: str) -> str:
    """Escape the characters of `text` that a terminal would act on instead of showing."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class Position(NamedTuple):
    """A place in a text file. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join([printable(self.file), *(str(n) for n in (self.line, self.column) if n)])


class Diagnostic(NamedTuple):
    """One fault in a schema, with the line of text that it is on."""

    position: Position
    message: str
    source_line: str = ""

    def __str__(self) -> str:
        head = f"{self.position}: {printable(self.message)}"
        if not self.source_line:
            return head
        line = self.source_line.replace("\t", " ")
        column = max(self.position.column - 1, 0)
        start = max(column - 80, 0)
        caret = " " * len(printable(line[start:column])) + "^"
        return f"{head}\n    {printable(line[start : column + 80])}\n    {caret}"


class Error(Exception):
    """Input that pyschema cannot use. The message is written for the person who gave it."""


class SchemaError(Error):
    """A schema is invalid. `diagnostics` holds every fault found."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class DataError(Error, ValueError):
    """A fault in data, at a field `path` such as `Program.execution_plan[0].name`.

    Codecs raise it where they find the fault, and each level that it passes adds its step to the path.
    """

    def __init__(self, reason: str, path: str = "", offset: int | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.path = path
        self.offset = offset

    def inside(self, step: str | int) -> Self:
        """Put a field name, a type name or a list index in front of the path, and return this error."""
        head = f"[{step}]" if isinstance(step, int) else step
        joint = "." if head and self.path and not self.path.startswith("[") else ""
        self.path = head + joint + self.path
        return self

    def __str__(self) -> str:
        path = self.path if len(self.path) <= 300 else f"{self.path[:150]}...{self.path[-150:]}"
        place = f"{printable(path)}: " if path else ""
        offset = "" if self.offset is None else f" (at byte {self.offset})"
        return f"{place}{self.reason}{offset}"


class DecodeError(DataError):
    """Bytes, JSON or a dict do not hold a value of the type asked for."""


class OverLimit(DecodeError):
    """Reading a buffer was given up at one of its `Limits`, so it is not known to be wrong."""


class EncodeError(DataError):
    """A value cannot be written as its schema describes it."""


class EndInDoubt(EncodeError):
    """The last bytes that a table was read from may belong to newer fields, or may follow its buffer."""
