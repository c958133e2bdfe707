"""`Parser` turns the tokens of one file into its syntax, and carries on after a syntax error."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from pyschema.errors import Position
from pyschema.idl.doc_comments import doc_of, file_doc
from pyschema.idl.faults import PROTOBUF, Faults, suggest
from pyschema.idl.syntax import Declaration, Directive, File, Item, TypeUse, Word
from pyschema.idl.tokens import Token, describe_bad
from pyschema.model import Scalar
from pyschema.support import literals
from pyschema.support.literals import quote

# No word is reserved: a name is a keyword only where a statement can start.
_DECLARING = ("table", "struct", "enum", "union", "rpc_service")
_BEFORE_A_STRING = ("include", "native_include", "file_identifier", "file_extension")
_KEYWORDS = (*_DECLARING, *_BEFORE_A_STRING, "attribute", "namespace", "root_type")
_DESCRIPTIONS = {"name": "a name", "string": "a string", "integer": "an integer"}
_END = "the end of the file"


class _Mismatch(Exception):
    """A syntax error has been reported, and the field or statement that has it is given up."""


class Parser:
    """Reads a file by recursive descent. The docstring of each rule's method shows its grammar."""

    def __init__(self, tokens: Sequence[Token], faults: Faults) -> None:
        self._tokens, self._faults = tokens, faults
        self._index, self._next = 0, tokens[0]
        self._expected: list[str] = []
        """The kinds of token that have been tried in place of the next one."""

    def file(self) -> File:
        """Read `(declaration | directive)*`, and leave out the statements that have errors."""
        file = File(self._next.position.file, file_doc(self._next, self._next.text in _DECLARING), [])
        while self._next.kind != "end":
            start, is_declaration = self._index, self._next.text in _DECLARING
            try:
                file.statements.append(self._declaration() if is_declaration else self._directive())
            except _Mismatch:
                self._skip_to()
                skipped = {token.text.strip("\"'") for token in self._tokens[start : self._index]}
                self._faults.skipped_words |= skipped
                self._faults.skipped_a_file |= "include" in skipped or "namespace" in skipped
        return file

    def _directive(self) -> Directive:
        """Read a keyword, the name or string that it takes, and `;`."""
        keyword = self._next.text
        if keyword == "syntax" and self._tokens[self._index + 1].kind == "=":
            self._fail(PROTOBUF)
        if keyword not in _KEYWORDS:
            is_after_body = keyword == ";" and self._tokens[self._index - 1].kind == "}"
            hint = "; no `;` follows a `}`" if is_after_body else suggest(keyword, _KEYWORDS)
            self._fail(f"expected a declaration, found {quote(keyword)}{hint}")
        self._advance()
        if keyword in _BEFORE_A_STRING:
            argument = self._word("string")
        elif keyword == "attribute":
            argument = self._word("name", "string")
        elif keyword == "namespace" and self._next.kind == ";":
            argument = Word("", self._next.position)
        else:
            argument = self._dotted()
        self._semicolon()
        return Directive(keyword, argument)

    def _declaration(self) -> Declaration:
        """Read `KEYWORD NAME [":" dotted] attributes "{" item* "}"`."""
        start, keyword = self._index, self._advance()
        kind: Any = keyword.text
        name, has_members = self._word("name"), kind in ("enum", "union")
        underlying = self._named_type() if has_members and self._accept(":") else None
        declaration = Declaration(kind, name.text, name.position, "", self._attributes(), [], underlying)
        self._take("{")
        head = self._tokens[start + 1 : self._index + 1]
        if kind == "rpc_service" and self._next.kind == "}":
            self._faults.add(self._next.position, "a service needs at least one method")
        while not self._accept("}"):
            if self._at_statement():
                place = f" before this `{self._next.text}`" if self._next.text else f", found {_END}"
                self._faults.add(self._next.position, f"expected `}}`{place}")
                return declaration
            if has_members:
                declaration.items.append(self._member())
                continue
            try:
                declaration.items.append(self._method() if kind == "rpc_service" else self._field())
            except _Mismatch:
                declaration.partial = True
                self._skip_to(";", "}")
                if not self._accept(";") and self._next.kind != "}":
                    return declaration
        # A comment after the `}` describes the declaration if the whole of that is on its line.
        is_one_line = self._tokens[self._index - 1].position.line == keyword.position.line
        declaration.doc = doc_of(keyword, [*head, self._next] if is_one_line else head, start == 0)
        return declaration

    def _field(self) -> Item:
        """Read `NAME ":" type ["=" value] attributes ";"`."""
        start, name = self._index, self._word("name")
        self._take(":")
        type_ = self._type()
        value = self._value() if self._accept("=") else None
        attributes = self._attributes()
        self._semicolon()
        root = attributes.get("nested_flatbuffer")
        inner = TypeUse(root.text, root.position) if root else None
        return Item(name.text, name.position, self._doc(start), attributes, type_, value, inner)

    def _member(self) -> Item:
        """Read `dotted [":" type] ["=" INTEGER] attributes`, and a comma unless `}` follows."""
        start, name = self._index, self._dotted()
        type_ = self._type() if self._accept(":") else None
        value = self._word("integer") if self._accept("=") else None
        attributes = self._attributes()
        if self._next.kind != "}":
            self._take(",", "}")
        return Item(name.text, name.position, self._doc(start), attributes, type_, value)

    def _method(self) -> Item:
        """Read `NAME "(" dotted ")" ":" dotted attributes ";"`."""
        name = self._take("name")
        name.kind = "called"
        self._take("(")
        request = self._named_type()
        self._take(")")
        self._take(":")
        response, attributes = self._named_type(), self._attributes()
        self._semicolon()
        return Item(name.text, name.position, "", attributes, response, inner=request)

    def _attributes(self) -> dict[str, Word]:
        """Read `["(" NAME [":" VALUE] ("," ...)* ")"]`. As in flatc, a repeat keeps the first value."""
        found: dict[str, Word] = {}
        goes_on = self._accept("(")
        while goes_on:
            name = self._word("name", "string")
            value = self._word("integer", "string") if self._accept(":") else Word("0", name.position)
            text = value.text
            try:
                text = str(literals.parse_integer(text, Scalar.INT32)) if value.kind == "integer" else text
            except ValueError as error:
                self._faults.add(value.position, f"{error}; put it in quotes")
            found.setdefault(name.text, Word(text, name.position))
            goes_on = self._take(",", ")").kind == ","
        return found

    def _type(self) -> TypeUse:
        """Read `dotted | "[" type [":" INTEGER] "]"`."""
        brackets = 0
        while self._accept("["):
            brackets += 1
        use = self._named_type()
        use.brackets = brackets
        for _ in range(brackets):
            if self._accept(":"):
                use.length = self._word("integer")
            self._take("]")
        return use

    def _value(self) -> Word:
        """Read `NUMBER | STRING | NAME | "[" "]" | FUNCTION "(" value ")"`, and evaluate the functions."""
        functions = []
        while self._next.kind == "name" and self._touches_parenthesis():
            if self._next.text not in literals.FUNCTIONS:
                what = f"{quote(self._next.text)} is none of the functions {', '.join(literals.FUNCTIONS)}"
                self._fail(f"{what}; put a space before the attributes")
            self._next.kind = "called"
            functions.append(self._advance().text)
            self._advance()
        value = Word("[]", self._next.position, "list")
        if self._next.kind in ("integer", "float", "string", "name", "signed"):
            value = self._word(self._next.kind)
        elif not self._accept("["):
            self._unexpected("a value")
        elif not self._accept("]"):
            self._fail("the only default that a vector can have is `[]`")
        if self._next.kind == ".":
            self._fail("write an enum's default as the bare name of a member")
        for function in reversed(functions):
            self._take(")")
            try:
                number = literals.call(function, literals.parse_float(value.text))
            except ValueError as error:
                self._fail(str(error), value.position)
            value = Word(repr(number), value.position, "call")
        return value

    def _named_type(self) -> TypeUse:
        name = self._dotted()
        return TypeUse(name.text, name.position)

    def _dotted(self) -> Word:
        """Read `NAME ("." NAME)*`."""
        parts = [self._take("name")]
        while self._next.kind == ".":
            self._advance()
            parts.append(self._take("name"))
        return Word(".".join(part.text for part in parts), parts[0].position)

    def _word(self, *kinds: str) -> Word:
        token = self._take(*kinds)
        try:
            text = literals.parse_string(token.text) if token.kind == "string" else token.text
        except ValueError as error:
            self._fail(str(error), token.position)
        return Word(text, token.position, token.kind)

    def _semicolon(self) -> None:
        """Read a `;`. One that is missing at the end of a line or a body is reported, and taken as read."""
        before, token = self._tokens[self._index - 1], self._next
        is_forgotten = token.kind == "}" or token.position.line != before.position.line
        if is_forgotten and token.kind not in (";", "bad"):
            self._faults.add(before.end, f"expected `;` after {quote(before.text)}")
        else:
            self._take(";")

    def _advance(self) -> Token:
        token = self._next
        self._index += 1
        self._next, self._expected = self._tokens[self._index], []
        return token

    def _accept(self, kind: str) -> bool:
        if self._next.kind != kind:
            self._expected.append(kind)
            return False
        self._advance()
        return True

    def _take(self, *kinds: str) -> Token:
        if self._next.kind not in kinds:
            *others, last = (_DESCRIPTIONS.get(kind, f"`{kind}`") for kind in (*self._expected, *kinds))
            self._unexpected(f"{', '.join(others)} or {last}" if others else last)
        return self._advance()

    def _unexpected(self, expected: str) -> NoReturn:
        found = quote(self._next.text) if self._next.text else _END
        self._fail(f"expected {expected}, found {found}")

    def _fail(self, message: str, position: Position | None = None) -> NoReturn:
        """Report a syntax error, by default at the next token, and give up the field or statement."""
        if position is None and self._next.kind == "bad":
            message = describe_bad(self._next.text)
        self._faults.add(position or self._next.position, message)
        raise _Mismatch

    def _skip_to(self, *marks: str) -> None:
        while self._next.kind not in marks and not self._at_statement():
            self._advance()

    def _at_statement(self) -> bool:
        """Say whether the file ends here, or a keyword precedes a name or string, as only in a statement."""
        return self._next.kind == "end" or (
            self._next.text in _KEYWORDS and self._tokens[self._index + 1].kind in ("name", "string")
        )

    def _touches_parenthesis(self) -> bool:
        following = self._tokens[self._index + 1]
        return following.kind == "(" and following.position == self._next.end

    def _doc(self, start: int) -> str:
        return doc_of(self._tokens[start], self._tokens[start + 1 : self._index + 1], False)
