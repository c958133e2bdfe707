"""`format_schema` puts one item on a line, indents by two, and keeps each comment where it stood."""

from __future__ import annotations

import codecs
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from pyschema.idl.faults import Faults
from pyschema.idl.formatting.document import Document, Line
from pyschema.idl.parser import Parser
from pyschema.idl.schema_files import source_text
from pyschema.idl.tokens import NO_GAP, Comment, Gap, Token, tokenize

_INDENT = "  "
_BEFORE_TRAILING_COMMENT = "  "
_SEPARATORS = (",", ";", "{")
_NESTING = {"(": 1, ")": -1}
_NO_SPACE_BEFORE = frozenset(",;:.)]")
_NO_SPACE_AFTER = frozenset(["(", "[", ".", "called"])


def format_schema(path: str, content: bytes) -> Document:
    """Format the content of one file, or raise a SchemaError for its syntax errors."""
    faults = Faults()
    tokens = tokenize(path, source_text(path, content, faults) or "", faults)
    Parser(tokens, faults).file()  # This also tells the names that are called from the others.
    faults.raise_if_any()

    lines = _Printer().print_file(list(_statements(tokens)), tokens[-1].gap)
    # flatc refuses a `///` straight after a byte order mark, so a line break between them stays.
    if content.startswith(codecs.BOM_UTF8) and lines and lines[0].origin > 1 and "///" in lines[0].text:
        lines.insert(0, Line("", 1))
    return Document(content, lines)


class _Statement(NamedTuple):
    """The tokens of one statement. A directive has only a head, and a declaration's head ends with `{`."""

    head: list[Token]
    items: list[list[Token]]
    """Each field, member or method, with its `;` or `,`."""
    close: Token | None


def _statements(tokens: Sequence[Token]) -> Iterator[_Statement]:
    parts: list[list[Token]] = [[]]
    parentheses = 0
    for token in tokens:
        if token.kind == "}":
            yield _Statement(parts[0], list(filter(None, parts[1:])), token)
            parts = [[]]
            continue
        parts[-1].append(token)
        parentheses += _NESTING.get(token.kind, 0)
        if token.kind == ";" and len(parts) == 1:
            yield _Statement(parts[0], [], None)
            parts = [[]]
        elif token.kind in _SEPARATORS and not parentheses:
            parts.append([])


def _spaces(tokens: Sequence[Token]) -> Iterator[str]:
    """Yield what goes before each token, if it shares a line with the one before."""
    yield ""
    in_head, depth, in_brackets = tokens[-1].kind in ("{", "}"), 0, False
    for previous, kind in pairwise(token.kind for token in tokens):
        depth += _NESTING.get(previous, 0)
        in_head = in_head and previous != "{"
        in_brackets = previous == "[" or (in_brackets and previous != "]")
        is_tight = kind in _NO_SPACE_BEFORE or previous in _NO_SPACE_AFTER or (previous, kind) == ("{", "}")
        is_before_underlying_type = kind == ":" and in_head and not depth
        yield "" if (is_tight or in_brackets) and not is_before_underlying_type else " "


class _Printer:
    def __init__(self) -> None:
        self._lines: list[Line] = []
        self._parts: list[str] = []
        """The unfinished line."""
        self._origin = 0

    def print_file(self, statements: Sequence[_Statement], last_gap: Gap) -> list[Line]:
        gaps = [*(statement.head[0].gap for statement in statements), last_gap]
        gap, follows_block = gaps[0], False
        for statement, following in zip(statements, gaps[1:], strict=True):
            is_block = _is_block(statement, following)
            if (is_block or follows_block) and all(gap.lines) and not gap.trails_over_lines:
                gap = gap._replace(lines=[[], *gap.lines])
            self._break_line(gap, "")
            if statement.close is None:
                following = self._print_item(statement.head, "", following)
            elif is_block:
                self._print_block(statement, statement.close)
            else:
                self._print_tokens([*statement.head, *chain(*statement.items), statement.close], "")
            gap, follows_block = following, is_block
        self._break_line(gap, "")
        self._drop_blank_line()
        return self._lines

    def _print_block(self, statement: _Statement, brace: Token) -> None:
        # No comment describes a brace. Those on its line describe the last item, if that is there too.
        last, last_line = brace.gap, (statement.items or [statement.head])[-1][-1].position.line
        if last.leading and last.leading[0].line == last_line:
            last = Gap(trailing=last.leading)
        elif last.leading:
            last = last._replace(lines=[*last.lines, last.leading], leading=())
        gaps = [*(item[0].gap for item in statement.items), last]
        gap = self._print_item(statement.head, "", gaps[0])
        if gap.lines and not gap.lines[0] and not gap.trails_over_lines:
            gap = gap._replace(lines=gap.lines[1:])
        for item, following in zip(statement.items, gaps[1:], strict=True):
            self._break_line(gap, _INDENT)
            gap = self._print_item(item, _INDENT, following)
            if item[-1].kind not in _SEPARATORS:
                self._parts.append(",")
        self._break_line(gap, _INDENT)
        self._drop_blank_line()
        self._parts.clear()
        self._write(brace.text, brace.position.line)

    def _print_item(self, tokens: list[Token], indent: str, following: Gap) -> Gap:
        """Print a head or an item, and return the gap after it.

        A `,`, `;` or `{` comes up from the next line, in front of a comment that ends this one.
        """
        last, gap = tokens[-1], tokens[-1].gap
        is_plain = not (any(gap.lines) or gap.leading or gap.trails_over_lines or following.trailing)
        if gap.trailing and is_plain and last.kind in _SEPARATORS:
            last.gap, following = NO_GAP, following._replace(trailing=gap.trailing, continued=gap.continued)
        self._print_tokens(tokens, indent)
        return following

    def _print_tokens(self, tokens: Sequence[Token], indent: str) -> None:
        """Print tokens whose first gap has been printed. Only a comment among them breaks the line."""
        for token, space in zip(tokens, _spaces(tokens), strict=True):
            gap = NO_GAP if token is tokens[0] else token.gap
            if gap.breaks_line:
                self._break_line(gap, indent if token.kind == "{" else indent + _INDENT)
            else:
                for comment in gap.leading:
                    self._parts.append(" ")
                    self._write_comment(comment)
                self._parts.append(" " if gap.leading and token.kind not in _NO_SPACE_BEFORE else space)
            self._write(token.text, token.position.line)

    def _break_line(self, gap: Gap, indent: str) -> None:
        """End the line, print the comments of a gap, and start the line of the token after it."""
        if gap.trailing:
            self._parts.append(_BEFORE_TRAILING_COMMENT)
            self._write_leading(gap.trailing[:-1])
            column = sum(map(len, self._parts))
            self._write_comment(gap.trailing[-1])
            for comment in gap.continued:
                self._end_line()
                self._parts.append(" " * column)
                self._write_comment(comment)
        if self._parts:
            self._end_line()
        for comments in gap.lines:
            if comments:
                self._parts.append(indent)
                self._write_leading(comments[:-1])
                self._write_comment(comments[-1])
                self._end_line()
            elif self._lines:
                self._lines.append(Line("", self._origin + 1))
        self._parts.append(indent)
        self._write_leading(gap.leading)

    def _write_leading(self, comments: Sequence[Comment]) -> None:
        for comment in comments:
            self._write_comment(comment)
            self._parts.append(" ")

    def _write_comment(self, comment: Comment) -> None:
        """A comment's text is never changed: flatc keeps even the spaces that end a `///` comment."""
        first, *others = comment.text.split("\n")
        if others:
            others = _shifted(others, len("".join(self._parts).expandtabs()) - comment.indent)
        self._write(first, comment.line)
        for number, text in enumerate(others, comment.line + 1):
            self._end_line()
            self._write(text, number)

    def _write(self, text: str, origin: int) -> None:
        self._parts.append(text)
        self._origin = origin

    def _end_line(self) -> None:
        self._lines.append(Line("".join(self._parts), self._origin))
        self._parts.clear()

    def _drop_blank_line(self) -> None:
        if self._lines and not self._lines[-1].text:
            self._lines.pop()


def _is_block(statement: _Statement, following: Gap) -> bool:
    """Say whether a statement gets lines of its own for its items and its `}`."""
    if statement.close is None:
        return False
    gap = statement.close.gap
    if following.trailing:
        # A comment after the `}` describes the declaration just when the whole of that is on its line.
        return statement.head[0].position.line != statement.close.position.line
    has_comments = gap.breaks_line or gap.leading or statement.head[-1].gap.breaks_line
    return bool(statement.items or has_comments)


def _shifted(lines: list[str], columns: int) -> list[str]:
    """Move the later lines of a block comment as its first moved, or as far left as all of them can go."""
    texts = [line.lstrip(" \t") for line in lines]
    indents = [len(line.removesuffix(text).expandtabs()) for line, text in zip(lines, texts, strict=True)]
    columns = max(columns, -min(indent for indent, text in zip(indents, texts, strict=True) if text))
    if not columns:
        return lines
    return [text and " " * (indent + columns) + text for indent, text in zip(indents, texts, strict=True)]
