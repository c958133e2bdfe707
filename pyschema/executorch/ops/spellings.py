"""The operator names that a kernel's C++ source spells out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|\w+|[^\s\\]""", re.DOTALL
)
_DEFINITION = re.compile(
    r"""(?x)
    (?: \#\ define\ (?P<macro>\w+)
      | ET_DEFINE_OPERATOR_NAME\ \(\ (?P<operator>\w+)\ ,
      | (?<!\.\ )\b(?P<constant>\w+)(?:\ \[\ \])?\ (?:=\ \{|=|\{|\()
    )$"""
)
_PARENTHESES = {"(": 1, ")": -1}
_BRACES = {"{": 1, "}": -1}
_MOST_TOKENS_BEFORE_BODY = 200


class Spelling(NamedTuple):
    """An operator name in a source, and the function that it is in."""

    name: str | None
    """The operator's name, or None where a switch is given one that the source does not spell out."""
    line: int
    function: str | None


def spellings(source: str) -> Iterator[Spelling]:
    """Find the names that a source gives to `ET_SWITCH_...` macros, also through a constant or macro."""
    matches = [match for match in _TOKEN.finditer(source) if not match[0].startswith(("//", "/*"))]
    tokens = [match[0] for match in matches]
    switches = (at for at, token in enumerate(tokens) if token.startswith("ET_SWITCH_"))
    passed = {at for switch in switches if (at := _name_argument(tokens, switch + 2)) is not None}
    # `op_name` also reaches the macros through helpers. No other word can be assumed to.
    wanted = {"op_name", *(tokens[at] for at in passed)}
    definitions = {at: name for at in range(len(tokens)) if (name := _defined_as(tokens, at, wanted))}
    defined = set(definitions.values())
    line, counted = 1, 0
    for at, function in enumerate(_enclosing_functions(tokens)):
        if at in definitions or (at in passed and tokens[at] not in defined):
            line, counted = line + source.count("\n", counted, matches[at].start()), matches[at].start()
            yield Spelling(_literal(tokens, at), line, function)


def _literal(tokens: list[str], start: int) -> str | None:
    """Read the string that starts at a token, if one does. Adjacent literals are one."""
    end = start
    while end < len(tokens) and tokens[end].startswith('"'):
        end += 1
    return "".join(token[1:-1] for token in tokens[start:end]) if end > start else None


def _name_argument(tokens: list[str], start: int) -> int | None:
    """Find where a switch's name starts. After it come an alias for the type and then the body."""
    depth, arguments = 0, [start]
    for at in range(start, min(start + _MOST_TOKENS_BEFORE_BODY, len(tokens))):
        depth += _PARENTHESES.get(tokens[at], 0)
        if depth < 0 or (at == arguments[-1] and tokens[at] == "["):
            return arguments[-3] if len(arguments) >= 3 else None
        if depth == 0 and tokens[at] == ",":
            arguments.append(at + 1)
    return None


def _defined_as(tokens: list[str], at: int, wanted: set[str]) -> str | None:
    """Name the constant or macro that gets an operator's name from the literal at a token."""
    if not tokens[at].startswith('"'):
        return None
    match = _DEFINITION.search(" ".join(tokens[max(at - 6, 0) : at]))
    if match is None:
        return None
    name = match["operator"] or match["macro"] or match["constant"]
    return name if match["operator"] or name in wanted else None


def _enclosing_functions(tokens: list[str]) -> Iterator[str | None]:
    """For each token, the function whose body it is in: the last name before `(...) {` outside any body."""
    function, callee, braces, parentheses = None, None, 0, 0
    for previous, token in zip(["", *tokens], tokens, strict=False):
        if function is not None:
            braces += _BRACES.get(token, 0)
            function = function if braces else None
        elif token in _PARENTHESES:
            callee = previous if token == "(" and not parentheses else callee
            parentheses += _PARENTHESES[token]
        elif token == "{" and not parentheses and previous in (")", "noexcept"):
            function, braces = callee, 1
        yield function
