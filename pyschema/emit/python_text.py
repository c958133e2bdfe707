"""Python source text, laid out as ruff's formatter would leave it at any line length from 88 up."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from pyschema.errors import printable

WIDTH = 88
INDENT = "    "
AS_WRITTEN = "  # fmt: skip"

_QUOTES = '"""'
_LIST_MARK = re.compile(r"^\s*(?:(?:[-*+]|\d+[.)])\s+)?")


class Group(NamedTuple):
    """Items in brackets. If they do not fit on one line, each gets a line and a trailing comma."""

    opening: str
    items: Sequence[Expression]
    closing: str = ")"

    def __str__(self) -> str:
        return self.opening + ", ".join(map(str, self.items)) + self.closing


Expression: TypeAlias = str | Group


def prefixed(prefix: str, expression: Expression) -> Expression:
    if isinstance(expression, str):
        return prefix + expression
    return expression._replace(opening=prefix + expression.opening)


def call(function: str, *arguments: Expression, **keywords: Expression | None) -> Group:
    """Write a call, without the keywords that are None."""
    named = (prefixed(f"{key}=", value) for key, value in keywords.items() if value is not None)
    return Group(f"{function}(", [*arguments, *named])


def dictionary(pairs: Iterable[tuple[str, Expression]]) -> Group | None:
    """Write a dict with string keys, or give None if it would be empty."""
    items = [prefixed(f"{quoted(key)}: ", value) for key, value in pairs]
    return Group("{", items, "}") if items else None


def quoted(text: str) -> str:
    quote = "'" if text.count('"') > text.count("'") else '"'
    return quote + printable(text.replace("\\", "\\\\").replace(quote, "\\" + quote)) + quote


def fits(line: str) -> bool:
    wide = 0 if line.isascii() else sum(unicodedata.east_asian_width(char) in "WF" for char in line)
    return len(line) + wide <= WIDTH


def _lines(expression: Expression, indent: str, suffix: str = "") -> list[str]:
    flat = f"{indent}{expression}{suffix}"
    if isinstance(expression, str) or fits(flat):
        return [flat]
    inner = (line for item in expression.items for line in _lines(item, indent + INDENT, ","))
    return [indent + expression.opening, *inner, indent + expression.closing + suffix]


def _settled(lines: list[str]) -> list[str]:
    """Mark lines that cannot fit with `fmt: skip`, or a formatter would redo them by its own line length."""
    return lines if all(map(fits, lines)) else [*lines[:-1], lines[-1] + AS_WRITTEN]


def statement(expression: Expression, indent: str = "") -> list[str]:
    return _settled(_lines(expression, indent))


def assignment(target: Expression, value: Expression, indent: str = "") -> list[str]:
    """Write `target = value`, broken inside the value if that is enough, and else inside the annotation."""
    head = value.opening if isinstance(value, Group) else value
    if isinstance(target, str) or fits(f"{indent}{target} = {head}"):
        return statement(prefixed(f"{target} = ", value), indent)
    opened = _lines(target, indent, f" = {head}")[:-1]
    return _settled([*opened, *_lines(prefixed(f"{target.closing} = ", value), indent)])


def alternatives(target: str, options: Sequence[str]) -> list[str]:
    """Write `target = A | B`. A formatter would join the lines by its own width, so it is told not to."""
    flat = f"{target} = {' | '.join(options)}"
    if fits(flat) or len(options) == 1:
        return _settled([flat])
    rest = (f"{INDENT}| {option}" for option in options[1:])
    return [f"{target} = (", INDENT + options[0], *rest, f"){AS_WRITTEN}"]


def comment(text: str) -> str:
    """Write one line of comment that Python cannot take for a declaration of the file's encoding."""
    return "# " + re.sub(r"(?<=coding)(?=[:=])", " ", printable(text))


def docstring(text: str, indent: str = "") -> list[str]:
    """Quote and wrap any text as a docstring. Blank text gives no lines."""
    if not text.strip():
        return []
    lines = (re.sub(r"\s", " ", line.expandtabs(4)) for line in text.strip().split("\n"))
    first, *rest = (printable(line.rstrip()) for line in lines)
    text = "\n".join(_wrapped([first, *textwrap.dedent("\n".join(rest)).splitlines()], WIDTH - len(indent)))
    opening = _QUOTES
    if _QUOTES in text:
        text = text.replace("\\", "\\\\").replace(_QUOTES, r"\"\"\"")
    elif "\\" in text:
        opening = f"r{_QUOTES}"
    first, *rest = (f"{opening} {text}" if text.startswith('"') else opening + text).split("\n")
    if not rest:
        needs_gap = re.sub(r"\\.", "_", text).endswith(('"', "\\"))
        return [indent + first + (f" {_QUOTES}" if needs_gap else _QUOTES)]
    return [indent + first, *(line and indent + line for line in rest), indent + _QUOTES]


def _wrapped(lines: list[str], width: int) -> list[str]:
    """Break long lines. What is left over joins the next line if a sentence goes on there."""
    if len(lines) == 1:
        width -= len(_QUOTES)  # The closing ones would share the line.
    done: list[str] = []
    carrying = False
    for line in lines:
        hanging = " " * len(_LIST_MARK.findall(line)[0]) if done else ""
        if carrying and re.match(rf"{hanging}[^\W\d]", line) and done[-1].startswith(hanging):
            line = f"{done.pop()} {line.lstrip()}"
        lead = "" if done else _QUOTES
        parts = [line]
        if len(lead + line) > width:
            parts = textwrap.wrap(
                lead + line, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
            )
            parts[0] = parts[0].removeprefix(lead)
        carrying = len(parts) > 1 and not line.endswith((".", ":"))
        done += parts
    return done
