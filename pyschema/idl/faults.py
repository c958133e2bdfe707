"""`Faults` gathers all that is wrong with a schema, so that one run reports it."""

from __future__ import annotations

from collections.abc import Iterable

from pyschema.errors import Diagnostic, Position, SchemaError
from pyschema.idl import limits
from pyschema.support.literals import quote
from pyschema.support.wording import nearest

PROTOBUF = "this is a Protocol Buffers schema; `flatc --proto FILE.proto` translates one to an .fbs"


class Faults:
    def __init__(self) -> None:
        self.lines: dict[str, list[str]] = {}
        """The text of each file read so far."""
        self.skipped_words: set[str] = set()
        """The words of statements that did not parse, any of which may have been a declaration."""
        self.skipped_a_file = False
        self._found: dict[tuple[Position, str], None] = {}

    def add(self, position: Position, message: str) -> None:
        if len(self._found) == limits.FAULTS:
            stop = Diagnostic(Position(position.file), f"stopped after {limits.FAULTS} errors")
            raise SchemaError([*self._diagnostics(), stop])
        self._found[position, message] = None

    def may_have_missed(self, name: str) -> bool:
        """Say whether `name` may be declared in text that an earlier fault kept us from reading."""
        return self.skipped_a_file or name.rpartition(".")[2] in self.skipped_words

    def raise_if_any(self) -> None:
        if self._found:
            raise SchemaError(self._diagnostics())

    def _diagnostics(self) -> list[Diagnostic]:
        rank = {file: index for index, file in enumerate(self.lines)}
        faults = sorted(self._found, key=lambda fault: (rank.get(fault[0].file, len(rank)), fault[0]))
        return [Diagnostic(position, message, self._line(position)) for position, message in faults]

    def _line(self, position: Position) -> str:
        lines = self.lines.get(position.file)
        return lines[position.line - 1] if lines else ""


def suggest(word: str, known: Iterable[str]) -> str:
    """Word the end of a message about an unknown word."""
    meant = nearest(word, known)
    return f"; did you mean {quote(meant)}?" if meant else ""
