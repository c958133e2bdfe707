"""The operator names in kernels' C++ sources.

A kernel asks `selected_op_variants.h` about a dtype by a name that it spells out itself. If that is not the
name in the YAML, the answer is no for every dtype, the build succeeds, and the device aborts.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pyschema.errors import Error
from pyschema.executorch.methods import is_primitive
from pyschema.executorch.ops.functions import Functions, nearest
from pyschema.executorch.ops.header import name_in_kernel
from pyschema.executorch.ops.selection import Selection
from pyschema.files import StrPath

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|\w+|[^\s\\]""", re.DOTALL
)
_CONSTANTS = ("name", "op_name")
_MOST_TOKENS_BEFORE_NAME = 200
_CONSEQUENCE = "so its dtypes are compiled out"


class Spelling(NamedTuple):
    """An operator name in a source, and the function that it is in."""

    name: str
    line: int
    function: str | None


def misspelled_kernels(
    selection: Selection, folder: StrPath, functions: Functions | None = None
) -> list[str]:
    """One sentence for each name in the `op_*.cpp` files below `folder` that disagrees with the YAML.

    With `functions`, every name must be declared, and for the function that it is in. Without, the file
    that is named after a selected operator must spell that operator's name.
    """
    paths = sorted(Path(folder).rglob("op_*.cpp"))
    if not paths:
        raise Error(f"{os.fspath(folder)} holds no op_*.cpp files")
    sources = {path: list(spellings(path.read_text("utf-8", errors="replace"))) for path in paths}
    return list(
        _unlike_selection(sources, selection) if functions is None else _undeclared(sources, functions)
    )


def _undeclared(sources: dict[Path, list[Spelling]], functions: Functions) -> Iterator[str]:
    declared = set(map(name_in_kernel, functions))
    served: dict[str | None, list[str]] = defaultdict(list)
    for operator, kernels in functions.items():
        for kernel in kernels:
            served[kernel].append(name_in_kernel(operator))
    for path, found in sources.items():
        for name, line, function in found:
            if (own := served.get(function)) and name not in own:
                yield f'{path}:{line}: {function} calls itself "{name}", not {own[0]}, {_CONSEQUENCE}'
            elif name not in declared:
                yield f'{path}:{line}: "{name}" is not in the YAML, {_CONSEQUENCE}{nearest(name, declared)}'


def _unlike_selection(sources: dict[Path, list[Spelling]], selection: Selection) -> Iterator[str]:
    for operator in selection.operators:
        name, stem = name_in_kernel(operator), operator.rpartition("::")[2].partition(".")[0].strip("_")
        for path, found in sources.items():
            names = {spelling.name for spelling in found}
            is_its_source = path.stem.removeprefix("op_").strip("_") == stem and not is_primitive(operator)
            if is_its_source and names and name not in names:
                hint = nearest(name, names)
                yield f'{path}:{found[0].line}: the kernel never calls itself "{name}", {_CONSEQUENCE}{hint}'


def spellings(source: str) -> Iterator[Spelling]:
    """The names that a source gives to `ET_SWITCH_...` macros, directly or through a constant."""
    matches = [match for match in _TOKEN.finditer(source) if not match[0].startswith(("//", "/*"))]
    tokens = [match[0] for match in matches]
    passed = {
        _name_argument(tokens, at + 2) for at, token in enumerate(tokens) if token.startswith("ET_SWITCH_")
    }
    # `op_name` also reaches the macros through helpers. `name` is too common a word to assume that of.
    constants = {"op_name", *(tokens[at] for at in passed if at is not None)}
    line, counted = 1, 0
    for at, function in enumerate(_enclosing_functions(tokens)):
        if tokens[at].startswith('"') and (at in passed or _constant_before(tokens, at) in constants):
            end = at
            while end < len(tokens) and tokens[end].startswith('"'):  # Adjacent literals are one.
                end += 1
            line, counted = line + source.count("\n", counted, matches[at].start()), matches[at].start()
            yield Spelling("".join(token[1:-1] for token in tokens[at:end]), line, function)


def _name_argument(tokens: list[str], start: int) -> int | None:
    """Where the name is among a macro's arguments. Macros that take extra dtypes have it later than third."""
    depth = 0
    for at in range(start, min(start + _MOST_TOKENS_BEFORE_NAME, len(tokens) - 1)):
        token = tokens[at]
        depth += (token == "(") - (token == ")")
        begins_argument = depth == 0 and tokens[at - 1] == ","
        if depth < 0 or (begins_argument and token == "["):
            break
        if begins_argument and (token.startswith('"') or (token in _CONSTANTS and tokens[at + 1] == ",")):
            return at
    return None


def _constant_before(tokens: list[str], at: int) -> str | None:
    """The constant that a literal initialises, as in `name = "x"`, `name[] = "x"` or `name{"x"}`."""
    before = " ".join(tokens[max(at - 5, 0) : at])
    match = re.search(r"(?<!\. )\b(name|op_name)( \[ \])? (= \{|=|\{|\()$", before)
    return match[1] if match else None


def _enclosing_functions(tokens: list[str]) -> Iterator[str | None]:
    """For each token, the function whose body it is in: the last name before `(...) {` outside any body."""
    function, callee, braces, parentheses = None, None, 0, 0
    for previous, token in zip(["", *tokens], tokens, strict=False):
        if function is not None:
            braces += (token == "{") - (token == "}")
            function = function if braces else None
        elif token in ("(", ")"):
            callee = previous if token == "(" and not parentheses else callee
            parentheses += 1 if token == "(" else -1
        elif token == "{" and not parentheses and previous in (")", "noexcept"):
            function, braces = callee, 1
        yield function
