"""These functions find the comments that describe a file, a declaration or an item."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TypeAlias

from pyschema.idl.tokens import Comment, Token

_Paragraph: TypeAlias = list[Comment]
"""Line comments of one sort, on consecutive lines."""


def doc_of(first: Token, later: Sequence[Token], opens_file: bool) -> str:
    """Give the comments above a part's first token, and those that trail the code before the `later` ones."""
    paragraphs = _describing(first, opens_file)
    for gap in (token.gap for token in later):
        if gap.trailing and not gap.trails_over_lines and not gap.trailing[-1].is_block:
            paragraphs.append([gap.trailing[-1], *gap.continued])
    return _joined(paragraphs, "\n") if paragraphs else ""


def file_doc(first: Token, starts_declaration: bool) -> str:
    """Give the comments above a file's first token, apart from those that describe a declaration."""
    taken = {paragraph[0] for paragraph in _describing(first, True)} if starts_declaration else set()
    return _joined([paragraph for paragraph in _above(first) if paragraph[0] not in taken], "\n\n")


def _describing(token: Token, opens_file: bool) -> list[_Paragraph]:
    """List the `///` comments before a token, and the plain ones that touch it or them."""
    own: list[_Paragraph] = []
    line = token.position.line
    for paragraph in reversed(_above(token)):
        if paragraph[-1].line == line - 1 or (paragraph[0].is_doc and not (opens_file and own)):
            own.append(paragraph)
            line = paragraph[0].line
    return own[::-1]


def _above(token: Token) -> list[_Paragraph]:
    """Group the line comments before a token that share no line with code."""
    paragraphs: list[_Paragraph] = []
    rows = [token.gap.trailing if token.gap.trails_over_lines else (), *token.gap.lines]
    for comment in (row[-1] for row in rows if row and not row[-1].is_block):
        if not (paragraphs and comment.continues(paragraphs[-1][-1])):
            paragraphs.append([])
        paragraphs[-1].append(comment)
    return paragraphs


def _joined(paragraphs: list[_Paragraph], joint: str) -> str:
    lines = ([comment.text.lstrip("/").rstrip() for comment in paragraph] for paragraph in paragraphs)
    text = joint.join(filter(None, (textwrap.dedent("\n".join(texts)).strip("\n") for texts in lines)))
    return text.encode(errors="surrogateescape").decode(errors="replace")
