"""Parsing the text of one file into syntax nodes."""

from __future__ import annotations

from typing import Any

from lark import Token, Tree

from pyschema.errors import Position
from pyschema.idl.faults import Faults
from pyschema.idl.parser import Parser
from pyschema.idl.syntax import Declaration, Directive, File, Item, Statement, TypeUse, Value, Word
from pyschema.idl.tokens import Tokens
from pyschema.model import Scalar
from pyschema.support.literals import parse_integer, parse_string


def read_syntax(path: str, text: str, faults: Faults) -> File:
    tokens = Tokens(path, text, faults)
    listed = list(tokens)
    if not listed:
        faults.add(Position(path, 1, 1), "the file is empty, or holds only comments")
        return File(path, "", [])
    reader = _Reader(path, tokens, faults)
    trees = Parser(path, listed, faults).parse().children
    return File(path, tokens.file_doc, [reader.statement(tree) for tree in trees if isinstance(tree, Tree)])


class _Reader:
    """Turns the grammar's trees into syntax nodes. Each method is named after a rule."""

    def __init__(self, path: str, tokens: Tokens, faults: Faults) -> None:
        self._path, self._doc, self._faults = path, tokens.doc, faults

    def statement(self, tree: Any) -> Statement:
        keyword, *rest = tree.children
        if tree.data == "directive":
            return Directive(str(keyword), self.word(rest[0]) if rest[0] else Word("", self.at(keyword)))
        name = rest.pop(0)
        underlying = rest.pop(0) if tree.data == "enumeration" else None
        attributes, *parts = rest
        items = [getattr(self, part.data)(*part.children) for part in parts if isinstance(part, Tree)]
        return Declaration(
            keyword.value,
            name.value,
            self.at(name),
            self._doc(keyword),
            self.attributes(attributes),
            items,
            underlying and self.type(underlying),
            partial=len(items) < len(parts),
        )

    def field(self, name: Any, type_: Any, value: Any, attributes: Any) -> Item:
        use, default = self.type(type_), value and self.value(value)
        item = Item(name.value, self.at(name), self._doc(name), self.attributes(attributes), use, default)
        if "nested_flatbuffer" in item.attributes:
            item.inner = TypeUse(*item.attributes["nested_flatbuffer"])
        return item

    def member(self, name: Any, type_: Any, value: Any, attributes: Any) -> Item:
        use, number = type_ and self.type(type_), value and self.value(value)
        return Item(*self.word(name), self._doc(name.children[0]), self.attributes(attributes), use, number)

    def method(self, name: Any, request: Any, response: Any, attributes: Any) -> Item:
        asked, answered = self.type(request), self.type(response)
        return Item(name.value, self.at(name), "", self.attributes(attributes), answered, inner=asked)

    def attributes(self, tree: Any) -> dict[str, Word]:
        """Read a list of attributes, by name. As in flatc, a repeated one keeps its first value."""
        found: dict[str, Word] = {}
        for attribute in tree.children if tree else ():
            label, value = attribute.children
            name, position = self.word(label)
            text = self.word(value).text if value else "0"
            if value and value.type == "INTEGER":
                try:
                    text = str(parse_integer(text, Scalar.INT32))
                except ValueError as error:
                    self._faults.add(self.at(value), f"{error}; put it in quotes")
            found.setdefault(name, Word(text, position))
        return found

    def type(self, tree: Any) -> TypeUse:
        brackets, length = 0, None
        while tree.data == "brackets":
            tree, number = tree.children
            brackets, length = brackets + 1, length or number
        return TypeUse(*self.word(tree), brackets, length and self.word(length))

    def value(self, node: Any) -> Value:
        calls = []
        while isinstance(node, Tree) and node.data == "call":
            function, node = node.children
            calls.append(str(function))
        if isinstance(node, Tree):
            return Value("list", "[]", self.word(node).position, calls[::-1])
        kind: Any = {"STRING": "string", "INTEGER": "number", "FLOAT": "number"}.get(node.type, "word")
        return Value(kind, *self.word(node), calls[::-1])

    def word(self, node: Any) -> Word:
        if isinstance(node, Tree):
            parts: list[Any] = node.children
            return Word(".".join(parts), self.at(parts[0]))
        if node.type == "STRING":
            try:
                return Word(parse_string(node.value), self.at(node))
            except ValueError as error:
                self._faults.add(self.at(node), str(error))
                return Word(node[1:-1].encode(errors="replace").decode(), self.at(node))
        return Word(node.value, self.at(node))

    def at(self, token: Token) -> Position:
        return Position(self._path, token.line or 0, token.column or 0)
