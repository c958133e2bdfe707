"""`tokenize` splits a schema into tokens, and sorts the comments before each by where they stand."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyschema.errors import Position
from pyschema.idl.faults import Faults
from pyschema.support import literals

_TOKEN = re.compile(
    rf"""[ \t]*+(?:
      (?P<name>{literals.NAME}+(?!\w))
    | (?P<newline>\n)
    | (?P<end>\Z)
    | (?P<comment>//.*|/\*(?s:.*?)\*/)
    | (?P<float>{literals.FLOAT}(?![\w.]))
    | (?P<integer>{literals.INTEGER}(?![\w.]))
    | (?P<signed>[-+]{literals.NAME})
    | (?P<string>{literals.STRING})
    | (?P<mark>[{{}}()\[\],:;=]|\.(?![0-9]))
    | (?P<bad>/\*(?s:.*)|["'\#].*|[-+]?[\w.]++|.)
    )""",
    re.VERBOSE,
)


class Comment(NamedTuple):
    """One comment as it is written, with its slashes."""

    text: str
    line: int
    last_line: int
    column: int
    indent: int
    """The width of the text before it on its first line, if it has several lines."""

    @property
    def is_block(self) -> bool:
        return self.text.startswith("/*")

    @property
    def is_doc(self) -> bool:
        return self.text.startswith("///")

    def continues(self, above: Comment) -> bool:
        """Say whether this and another are line comments of one sort, on consecutive lines."""
        are_alike = not (self.is_block or above.is_block) and self.is_doc == above.is_doc
        return are_alike and self.line == above.line + 1


class Gap(NamedTuple):
    """The comments and blank lines between two tokens. Where a comment stands says what it describes."""

    trailing: Sequence[Comment] = ()
    """The comments on the line of the token before."""
    continued: Sequence[Comment] = ()
    """The comments that are lined up under the last trailing one, one to a line."""
    lines: Sequence[Sequence[Comment]] = ()
    """The lines that have no code. An empty one is blank, and no two blank ones are adjacent."""
    leading: Sequence[Comment] = ()
    """Block comments on the line of the token after."""

    @property
    def breaks_line(self) -> bool:
        """Whether its comments keep the two tokens from sharing a line."""
        return bool(self.trailing) or any(self.lines)

    @property
    def trails_over_lines(self) -> bool:
        """Whether a block comment starts after the token before, and ends on a later line."""
        return any(comment.last_line > comment.line for comment in self.trailing)


NO_GAP = Gap()


@dataclass(slots=True)
class Token:
    kind: str
    """A group's name in `_TOKEN`, or the mark itself. The parser makes a function or method "called"."""
    text: str
    position: Position
    gap: Gap
    """What stands before the token."""

    @property
    def end(self) -> Position:
        return self.position._replace(column=self.position.column + len(self.text))


def tokenize(path: str, source: str, faults: Faults) -> list[Token]:
    """List the tokens of a file. The last has the kind "end", and carries the comments that close it."""
    faults.lines[path] = source.split("\n")
    tokens: list[Token] = []
    comments: list[Comment] = []
    line, line_start, code_line = 1, 0, 0
    for match in _TOKEN.finditer(source):
        kind = match.lastgroup or ""
        if kind == "newline":
            line, line_start = line + 1, match.end()
            continue
        if kind == "end":
            break
        text, start = match[kind], match.start(kind)
        position = Position(path, line, start - line_start + 1)
        if kind != "comment":
            gap = _gap(comments, code_line, line) if comments or line > code_line + 1 else NO_GAP
            tokens.append(Token(text if kind == "mark" else kind, text, position, gap))
            comments, code_line = [], line
            continue
        if text.startswith("///") and line == code_line:
            faults.add(position, "a `///` comment needs a line of its own; use `//` after code")
        indent = 0
        if "\n" in text:
            indent = len(source[line_start:start].expandtabs())
            line, line_start = line + text.count("\n"), start + text.rindex("\n") + 1
        comments.append(Comment(text, position.line, line, position.column, indent))
    end = tokens[-1].end if tokens else Position(path, 1, 1)
    return [*tokens, Token("end", "", end, _gap(comments, code_line, line + 1))]


def _gap(comments: Sequence[Comment], previous_line: int, next_line: int) -> Gap:
    """Sort the comments that stand between a token on `previous_line` and one on `next_line`."""
    rows: list[list[Comment]] = [[]]
    continued: list[Comment] = []
    line = previous_line
    for comment in comments:
        beside_code = continued or rows[0]
        is_lined_up = len(rows) == 1 and beside_code and comment.column == beside_code[-1].column
        if is_lined_up and rows[0][-1].line == previous_line and comment.continues(beside_code[-1]):
            continued.append(comment)
        else:
            rows += [[] for _ in range(min(comment.line - line, 2))]
            rows[-1].append(comment)
        line = comment.last_line
    rows += [[] for _ in range(min(next_line - line, 2))]
    if len(rows) == 1:
        return Gap(leading=rows[0])
    return Gap(rows[0], continued, rows[1:-1], rows[-1])


def describe_bad(text: str) -> str:
    """Say what is wrong with a token of the kind "bad"."""
    first = text[0]
    if text.startswith("/*"):
        return "this comment is never closed"
    if first in "\"'":
        return "this string is not closed on its line"
    if first == "#":
        return "a comment starts with `//`, not `#`"
    if first in "+-.0123456789":
        return f"{literals.quote(text)} is not a number, and a name starts with a letter or `_`"
    if first.isalnum() or first == "_":
        return f"{literals.quote(text)} is not a valid name: use ASCII letters, digits and `_`"
    if "\udc80" <= first <= "\udcff":
        return f"unexpected byte {ord(first) & 0xFF:#x}; save the file as UTF-8"
    return f"unexpected character `{text}`" + ("" if text.isascii() else f" (U+{ord(first):04X})")
