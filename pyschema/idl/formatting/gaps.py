"""The comments and blank lines between two tokens, sorted by where they stand.

Where a comment stands says what it describes, to people and to the mirror's docstrings. So formatting keeps
each one after code, on a line of its own or before code, as it was.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lark import Token

from pyschema.idl.tokens import Comment


class Gap(NamedTuple):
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

    def closing(self) -> Gap:
        """Adapt this gap to stand before a `}`. No comment describes a brace, so none stays on its line."""
        if not self.leading:
            return self
        return self._replace(lines=[*self.lines, self.leading], leading=())


EMPTY = Gap()


def find_gaps(tokens: Sequence[Token], comments: Sequence[Comment]) -> list[Gap]:
    """Find the gap before each token, and the one after the last."""
    before: dict[int, list[Comment]] = {}
    for comment in comments:
        before.setdefault(comment.tokens_before, []).append(comment)
    gaps, previous_line = [], 0
    for index, token in enumerate(tokens):
        line = token.line or 0
        if index in before or line > previous_line + 1:
            gaps.append(_sort(before.get(index, []), previous_line, line))
        else:
            gaps.append(EMPTY)
        previous_line = line
    last = before.get(len(tokens), [])
    return [*gaps, _sort(last, previous_line, (last[-1].last_line if last else previous_line) + 1)]


def _sort(comments: Sequence[Comment], previous_line: int, next_line: int) -> Gap:
    rows: list[list[Comment]] = [[]]
    continued = []
    line = previous_line
    for comment in comments:
        if comment.continues:
            continued.append(comment)
        else:
            rows += [[] for _ in range(min(comment.line - line, 2))]
            rows[-1].append(comment)
        line = comment.last_line
    rows += [[] for _ in range(min(next_line - line, 2))]
    if len(rows) == 1:
        return Gap(leading=rows[0])
    return Gap(rows[0], continued, rows[1:-1], rows[-1])
