"""Dicts and lists -> text."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any

import orjson

from pyschema.errors import EncodeError

_ROW = 100
"""The most characters of numbers on one line."""
_CONTAINERS = (dict, list)
_COMPACT = (",", ":")


def dumps(data: Any, indent: int | str | None, **style: Any) -> str:
    """Like `json.dumps`, but compact without an indent; and with one, numbers fill their lines."""
    if indent is None:
        style["separators"] = style["separators"] or _COMPACT
        if style["separators"] == _COMPACT:
            with suppress(orjson.JSONEncodeError):  # It stops at 255 levels.
                text = orjson.dumps(data, option=orjson.OPT_SORT_KEYS * style["sort_keys"]).decode()
                if style["ensure_ascii"] and not (text.isascii() and "\x7f" not in text):
                    return re.sub(r"[^ -~]+", lambda found: json.dumps(found[0])[1:-1], text)
                return text
    encoder = json.JSONEncoder(check_circular=False, **style)
    try:
        if indent is None:
            return encoder.encode(data)
        printer = _Printer(encoder, " " * indent if isinstance(indent, int) else indent)
        printer.add(data, "\n")
    except RecursionError:
        raise EncodeError("tables nest deeper than Python's recursion limit allows") from None
    return "".join(printer.parts)


class _Printer:
    def __init__(self, encoder: json.JSONEncoder, step: str) -> None:
        self.encoder, self.step = encoder, step
        self.parts: list[str] = []
        self.labels: dict[str, str] = {}
        self.comma = encoder.item_separator.rstrip()
        self.rows = re.compile(rf"\S.{{0,{_ROW}}}(?:,|$)").findall

    def add(self, value: Any, newline: str) -> None:
        """Print a dict, a list, or a scalar that is not an int."""
        add, inner = self.parts.append, newline + self.step
        if type(value) is bool:
            add("true" if value else "false")
        elif type(value) not in _CONTAINERS:
            add(self.encoder.encode(value))
        elif not value:
            add(repr(value))
        elif type(value) is dict:
            lead, following, labels = "{" + inner, self.comma + inner, self.labels
            for key, item in sorted(value.items()) if self.encoder.sort_keys else value.items():
                if key not in labels:
                    labels[key] = self.encoder.encode(key) + self.encoder.key_separator
                if type(item) is int:
                    add(f"{lead}{labels[key]}{item}")
                else:
                    add(lead + labels[key])
                    self.add(item, inner)
                lead = following
            add(newline + "}")
        elif type(value[0]) is not dict and (text := self.numbers(value)):
            add(text if len(text) <= _ROW else f"[{inner}{inner.join(self.rows(text[1:-1]))}{newline}]")
        else:
            lead, following = "[" + inner, self.comma + inner
            for item in value:
                add(lead)
                self.add(item, inner)
                lead = following
            add(newline + "]")

    def numbers(self, items: list[Any]) -> str | None:
        """The list on one line, if it has only numbers, bools and short words such as "inf"."""
        types = set(map(type, items))
        if types == {int} and self.encoder.item_separator == ", ":
            return repr(items)
        if types.isdisjoint(_CONTAINERS) and (
            str not in types or all(len(item) < 5 and "," not in item for item in items if type(item) is str)
        ):
            return self.encoder.encode(items)
        return None
