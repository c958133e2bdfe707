"""Laying out a schema: one item on a line, two spaces of indent, and every comment where it stood."""

from __future__ import annotations

import codecs
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from lark import Token

from pyschema.idl.faults import Faults
from pyschema.idl.formatting.document import Document, Line
from pyschema.idl.formatting.gaps import EMPTY, Gap, find_gaps
from pyschema.idl.parser import Parser
from pyschema.idl.schema_files import source_text
from pyschema.idl.tokens import Comment, Tokens

_INDENT = "  "
_BEFORE_TRAILING_COMMENT = "  "
_SEPARATORS = (",", ";", "{")
_NESTING = {"(": 1, ")": -1}
_NO_SPACE_BEFORE = frozenset(",;:.)]")
_NO_SPACE_AFTER = frozenset("([.")


def format_schema(path: str, content: bytes) -> Document:
    """Format the content of one file, or raise a SchemaError for its syntax errors."""
    faults = Faults()
    text = source_text(path, content, faults) or ""
    faults.lines[path] = text.split("\n")
    scanner = Tokens(path, text, faults)
    tokens = list(scanner)
    if tokens:
        Parser(path, tokens, faults).parse()  # This also tells keywords and calls from plain names.
    faults.raise_if_any()

    *gaps, last_gap = find_gaps(tokens, scanner.comments)
    lines = _Printer().print_file(list(_statements(tokens, gaps)), last_gap)
    # flatc refuses a `///` straight after a byte order mark, so a line break between them stays.
    if content.startswith(codecs.BOM_UTF8) and lines and lines[0].origin > 1 and "///" in lines[0].text:
        lines.insert(0, Line("", 1))
    return Document(content, lines)


class _Word(NamedTuple):
    """A token, and what stands before it."""

    gap: Gap
    token: Token


class _Statement(NamedTuple):
    """The words of one statement. A directive has only a head, and a declaration's head ends with `{`."""

    head: list[_Word]
    items: list[list[_Word]]
    """Each field, member or method, with its `;` or `,`."""
    close: _Word | None


def _statements(tokens: Sequence[Token], gaps: Sequence[Gap]) -> Iterator[_Statement]:
    head: list[_Word] = []
    items: list[list[_Word]] = []
    words: list[_Word] = []
    parentheses = 0
    for word in map(_Word, gaps, tokens):
        token = word.token
        if token == "}":
            yield _Statement(head, [*items, words] if words else items, word)
            head, items, words = [], [], []
            continue
        words.append(word)
        parentheses += _NESTING.get(token, 0)
        if token in _SEPARATORS and not parentheses:
            if token == "{":
                head = words
            elif head:
                items.append(words)
            else:
                yield _Statement(words, [], None)
            words = []


def _spaces(words: Sequence[_Word]) -> Iterator[str]:
    """Yield what goes before each word of a head or an item, if it shares a line with the one before."""
    yield ""
    is_head, depth, in_brackets = words[-1].token == "{", 0, False
    # Of all items, only a method has a `:` straight after its first parentheses.
    is_method = len(words) > 1 and words[1].token == "(" and _after_parentheses(words) == ":"
    for index, ((_, previous), (_, token)) in enumerate(pairwise(words)):
        depth += _NESTING.get(previous, 0)
        in_brackets = previous == "[" or (in_brackets and previous != "]")
        if token == ":" and is_head and not depth:
            yield " "
        elif token == "(" and (previous.type == "CALLED" or (is_method and not index)):
            yield ""
        else:
            yield "" if token in _NO_SPACE_BEFORE or previous in _NO_SPACE_AFTER or in_brackets else " "


def _after_parentheses(words: Sequence[_Word]) -> str:
    return next((following.token for word, following in pairwise(words) if word.token == ")"), "")


def _trailing_before_separator(words: list[_Word], following: Gap) -> tuple[list[_Word], Gap]:
    """Bring a `,`, `;` or `{` up from the next line, in front of a comment that ends this one."""
    gap, separator = words[-1]
    is_plain = not (any(gap.lines) or gap.leading or gap.trails_over_lines or following.trailing)
    if gap.trailing and is_plain and separator in _SEPARATORS:
        moved = following._replace(trailing=gap.trailing, continued=gap.continued)
        return [*words[:-1], _Word(EMPTY, separator)], moved
    return words, following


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
            if is_block:
                self._print_block(statement)
            elif statement.close:
                self._print_on_one_line(statement, statement.close)
            else:
                following = self._print_item(statement.head, "", following)
            gap, follows_block = following, is_block
        self._break_line(gap, "")
        self._drop_blank_line()
        return self._lines

    def _print_block(self, statement: _Statement) -> None:
        assert statement.close is not None
        last_gap, brace = statement.close
        # Block comments that share a line with the last item and the `}` describe that item.
        last_line = (statement.items or [statement.head])[-1][-1].token.line
        if last_gap.leading and last_gap.leading[0].line == last_line:
            last_gap = Gap(trailing=last_gap.leading)
        gaps = [*(item[0].gap for item in statement.items), last_gap.closing()]
        gap = self._print_item(statement.head, "", gaps[0])
        if gap.lines and not gap.lines[0] and not gap.trails_over_lines:
            gap = gap._replace(lines=gap.lines[1:])
        for item, following in zip(statement.items, gaps[1:], strict=True):
            self._break_line(gap, _INDENT)
            gap = self._print_item(item, _INDENT, following)
            if item[-1].token not in _SEPARATORS:
                self._parts.append(",")
        self._break_line(gap, _INDENT)
        self._drop_blank_line()
        self._parts.clear()
        self._write(brace, brace.line)

    def _print_on_one_line(self, statement: _Statement, close: _Word) -> None:
        self._print_words(statement.head, "")
        for item in statement.items:
            self._parts.append(" ")
            self._write_leading(item[0].gap.leading)
            self._print_words(item, "")
        self._parts.append(" " if statement.items or close.gap.leading else "")
        self._write_leading(close.gap.leading)
        self._write(close.token, close.token.line)

    def _print_item(self, words: list[_Word], indent: str, following: Gap) -> Gap:
        """Print a head or an item. Returns the gap after it, into which a comment may have moved."""
        if len(words) > 1:
            words, following = _trailing_before_separator(words, following)
        self._print_words(words, indent)
        return following

    def _print_words(self, words: Sequence[_Word], indent: str) -> None:
        """Print words whose first gap has been printed. Only a comment among them breaks the line."""
        for index, ((gap, token), space) in enumerate(zip(words, _spaces(words), strict=True)):
            if not index or gap is EMPTY:
                self._parts.append(space)
            elif gap.breaks_line:
                self._break_line(gap, indent if token == "{" else indent + _INDENT)
            else:
                for comment in gap.leading:
                    self._parts.append(" ")
                    self._write_comment(comment)
                self._parts.append(" " if gap.leading and token not in _NO_SPACE_BEFORE else space)
            self._write(token, token.line)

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

    def _write(self, text: str, origin: int | None) -> None:
        self._parts.append(text)
        self._origin = origin or 0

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
    gap, brace = statement.close
    if following.trailing:
        # A comment after the `}` describes the declaration just when the whole of that is on its line.
        return statement.head[0].token.line != brace.line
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
