"""Splitting a schema into tokens, and giving each comment to the declaration or item that it describes."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from lark import Token

from pyschema.errors import Position
from pyschema.idl.faults import Faults
from pyschema.support import literals

_TOKEN = re.compile(
    rf"""[ \t]*+(?:
      (?P<NAME>{literals.NAME}+(?![\w(]))
    | (?P<CALLED>{literals.NAME}+(?=\())
    | (?P<newline>\n|\Z)
    | (?P<comment>//.*)
    | (?P<block>/\*(?s:.*?)\*/)
    | (?P<FLOAT>{literals.FLOAT}(?![\w.]))
    | (?P<INTEGER>{literals.INTEGER}(?![\w.]))
    | (?P<SIGNED_NAME>[-+]{literals.NAME})
    | (?P<STRING>{literals.STRING})
    | (?P<mark>[{{}}()\[\],:;=]|\.(?![0-9]))
    | (?P<BAD>/\*(?s:.*)|["'\#].*|[-+]?[\w.]++|.)
    )""",
    re.VERBOSE,
)
DECLARING = ("table", "struct", "enum", "union", "rpc_service")


class Comment(NamedTuple):
    """One comment as it is written, with its slashes."""

    text: str
    line: int
    last_line: int
    tokens_before: int
    continues: bool = False
    """Whether it is lined up under a comment that follows code, and so is part of that one."""
    indent: int = 0
    """The width of the text before it on its first line, if it has several lines."""

    @property
    def is_doc(self) -> bool:
        return self.text.startswith("///")


_Paragraph: TypeAlias = list[Comment]
"""Line comments of one sort, on consecutive lines."""


class Tokens:
    """The tokens of one file. A punctuation mark's type is the mark itself."""

    def __init__(self, path: str, text: str, faults: Faults) -> None:
        self._path, self._text, self._faults = path, text, faults
        self._paragraphs: dict[int | None, list[_Paragraph]] = {}
        self.file_doc = ""
        self.comments: list[Comment] = []
        """The comments that have been read so far, in order."""

    def doc(self, first: Token) -> str:
        """Give the comments of the declaration or item that starts with this token, and has been read."""
        return _join(self._paragraphs.get(first.start_pos, []), "\n")

    def __iter__(self) -> Iterator[Token]:
        line, line_start, count = 1, 0, 0
        above: list[_Paragraph] = []
        trailing: _Paragraph = []
        trailing_column = 0
        previous = item = declaration = None
        in_parentheses, starts_item = False, True
        for match in _TOKEN.finditer(self._text):
            kind = match.lastgroup or ""
            if kind == "newline":
                line, line_start = line + 1, match.end()
                continue
            text, start = match[kind], match.start(kind)
            column = start - line_start + 1
            if kind == "block":
                indent = len(self._text[line_start:start].expandtabs()) if "\n" in text else 0
                self.comments.append(Comment(text, line, line + text.count("\n"), count, indent=indent))
                trailing = []
                if "\n" in text:
                    line, line_start = line + text.count("\n"), start + text.rindex("\n") + 1
            elif kind == "comment":
                comment = Comment(text, line, line, count)
                if previous is not None and previous.line == line:
                    if comment.is_doc:
                        message = "a `///` comment needs a line of its own; use `//` after code"
                        self._faults.add(Position(self._path, line, column), message)
                    trailing, trailing_column = [comment], column
                    owner = declaration if previous == "}" else item
                    if owner is not None and (previous != "}" or owner.line == line):
                        self._paragraphs.setdefault(owner.start_pos, []).append(trailing)
                elif not above and column == trailing_column and _goes_on(trailing, comment):
                    trailing.append(comment := comment._replace(continues=True))
                elif above and _goes_on(above[-1], comment):
                    above[-1].append(comment)
                else:
                    above.append([comment])
                self.comments.append(comment)
            else:
                token = Token(text if kind == "mark" else kind, text, start, line, column)
                if above:
                    self._attach(above, token, opens_file=previous is None)
                    above = []
                if kind != "mark":
                    if starts_item:
                        item, starts_item = token, False
                elif text in "()":
                    in_parentheses = text == "("
                elif text in ";{}" or (text == "," and not in_parentheses):
                    starts_item = True
                    if text == "{":
                        declaration = item
                trailing, previous, count = [], token, count + 1
                yield token

    def _attach(self, above: list[_Paragraph], token: Token, opens_file: bool) -> None:
        """Give a token the `///` comments before it, and the plain ones that touch it or them."""
        own: list[_Paragraph] = []
        line = token.line or 0
        if not opens_file or token in DECLARING:
            for paragraph in reversed(above):
                if paragraph[-1].line == line - 1 or (paragraph[0].is_doc and not (opens_file and own)):
                    own.append(paragraph)
                    line = paragraph[0].line
        self._paragraphs[token.start_pos] = own[::-1]
        if opens_file:
            taken = set(map(id, own))
            self.file_doc = _join([paragraph for paragraph in above if id(paragraph) not in taken], "\n\n")


def _goes_on(paragraph: _Paragraph, comment: Comment) -> bool:
    is_next_line = bool(paragraph) and paragraph[-1].line + 1 == comment.line
    return is_next_line and paragraph[-1].is_doc == comment.is_doc


def _join(paragraphs: list[_Paragraph], joint: str) -> str:
    lines = ([comment.text.lstrip("/").rstrip() for comment in paragraph] for paragraph in paragraphs)
    text = joint.join(filter(None, (textwrap.dedent("\n".join(texts)).strip("\n") for texts in lines)))
    return text.encode(errors="surrogateescape").decode(errors="replace")


def describe_bad(token: Token) -> str:
    """Say what is wrong with a token of type BAD."""
    if token.startswith("/*"):
        return "this comment is never closed"
    if token[0] in "\"'":
        return "this string is not closed on its line"
    if token[0] == "#":
        return "a comment starts with `//`, not `#`"
    if token[0] in "+-.0123456789":
        return f"{literals.quote(token)} is not a number, and a name starts with a letter or `_`"
    if token[0].isalnum() or token[0] == "_":
        return f"{literals.quote(token)} is not a valid name: use ASCII letters, digits and `_`"
    if "\udc80" <= token[0] <= "\udcff":
        return f"unexpected byte {ord(token[0]) & 0xFF:#x}; save the file as UTF-8"
    return f"unexpected character `{token}`" + ("" if token.isascii() else f" (U+{ord(token[0]):04X})")
