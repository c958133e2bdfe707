"""A formatted file as lines that know where they came from, which gives its bytes and its diff."""

from __future__ import annotations

import codecs
import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Line(NamedTuple):
    text: str
    origin: int
    """The number of the line, in the file as it was, on which its last token or comment stood."""


@dataclass(frozen=True)
class Document:
    original: bytes
    lines: Sequence[Line]

    def content(self) -> bytes:
        return b"".join(self._encoded())

    def _encoded(self) -> list[bytes]:
        """Encode the lines, each with the line end that it had. A blank one takes that of the line above."""
        ends = re.findall(rb"\r\n|\r|\n", self.original)
        end = ends[0] if ends else b"\n"
        encoded = []
        for text, origin in self.lines:
            if text and origin <= len(ends):
                end = ends[origin - 1]
            encoded.append(text.encode(errors="surrogateescape") + end)
        if encoded and self.original.startswith(codecs.BOM_UTF8):
            encoded[0] = codecs.BOM_UTF8 + encoded[0]
        return encoded

    def diff(self, name: bytes) -> Iterator[bytes]:
        """Yield the lines of a unified diff from the file as it was."""
        old, new = self.original.splitlines(keepends=True), self._encoded()
        yield b"--- %s\n+++ %s\n" % (name, name)
        for hunk in _KnownMatches(old, new, [line.origin - 1 for line in self.lines]).get_grouped_opcodes():
            (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
            yield b"@@ -%s +%s @@\n" % (_span(old_start, old_end), _span(new_start, new_end))
            for tag, old_start, old_end, new_start, new_end in hunk:
                yield from _marked(b" " if tag == "equal" else b"-", old[old_start:old_end])
                if tag != "equal":
                    yield from _marked(b"+", new[new_start:new_end])


class _KnownMatches(difflib.SequenceMatcher[bytes]):
    """Takes each line's origin as given. Searching for matches takes quadratic time in a long schema."""

    def __init__(self, old: Sequence[bytes], new: Sequence[bytes], origins: Sequence[int]) -> None:
        super().__init__(None, [], [])
        self._runs: list[difflib.Match] = []
        old_end = new_end = 0
        for index, origin in enumerate(origins):
            if old_end <= origin < len(old) and old[origin] == new[index]:
                goes_on = self._runs and (origin, index) == (old_end, new_end)
                run = self._runs.pop() if goes_on else difflib.Match(origin, index, 0)
                self._runs.append(run._replace(size=run.size + 1))
                old_end, new_end = origin + 1, index + 1
        self._runs.append(difflib.Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._runs


def _span(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + 1 if end > start else start, end - start)


def _marked(mark: bytes, lines: Sequence[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n")
        if not line.endswith((b"\n", b"\r")):
            yield b"\\ No newline at end of file\n"
