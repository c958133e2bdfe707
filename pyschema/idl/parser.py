"""The grammar, and carrying on after a syntax error."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken

from pyschema.errors import Position
from pyschema.idl.faults import PROTOBUF, Faults, suggest
from pyschema.idl.tokens import DECLARING, describe_bad
from pyschema.support.literals import FUNCTIONS, quote

# No word is reserved: a NAME becomes a keyword only where a statement can start. CALLED is a value's name
# that touches a `(`. ERROR stands for the text that is skipped after a syntax error.
_GRAMMAR = r"""
start: (directive | record | enumeration | service | ERROR)*

directive: (INCLUDE | NATIVE_INCLUDE | FILE_IDENTIFIER | FILE_EXTENSION) STRING ";"
         | ATTRIBUTE _label ";"
         | NAMESPACE [name] ";"
         | ROOT_TYPE name ";"

record: (TABLE | STRUCT) NAME [attributes] "{" (field | ERROR)* "}"
field: NAME ":" type ["=" value] [attributes] ";"

enumeration: (ENUM | UNION) NAME [":" name] [attributes] "{" _members? "}"
_members: (member ",")* member ","?
member: name [":" type] ["=" INTEGER] [attributes]

service: RPC_SERVICE NAME [attributes] "{" (method | ERROR)+ "}"
method: NAME "(" name ")" ":" name [attributes] ";"

attributes: "(" attribute ("," attribute)* ")"
attribute: _label [":" (INTEGER | STRING)]
_label: NAME | STRING

?type: name | brackets
brackets: "[" type [":" INTEGER] "]"
name: NAME ("." NAME)*

?value: INTEGER | FLOAT | STRING | NAME | SIGNED_NAME | call | empty
call: CALLED "(" value ")"
!empty: "[" "]"

%declare NAME CALLED SIGNED_NAME INTEGER FLOAT STRING ERROR TABLE STRUCT ENUM UNION RPC_SERVICE
%declare INCLUDE NATIVE_INCLUDE FILE_IDENTIFIER FILE_EXTENSION ATTRIBUTE NAMESPACE ROOT_TYPE
"""
_DIRECTING = "include native_include file_identifier file_extension attribute namespace root_type"
_KEYWORDS = {word: word.upper() for word in (*DECLARING, *_DIRECTING.split())}
_DESCRIPTIONS = {"NAME": "a name", "STRING": "a string", "INTEGER": "an integer"}
_END = "$END"


@functools.cache
def _lark() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


class Parser:
    """Parses one file's tokens to a tree, leaving out the statements and fields that have errors."""

    def __init__(self, path: str, tokens: list[Token], faults: Faults) -> None:
        self._tokens = [*tokens, _after(tokens[-1], _END)]
        self._path, self._faults = path, faults
        self._marks = {terminal.pattern.value: terminal.name for terminal in _lark().terminals}
        self._parser: Any = _lark().parse_interactive("")
        self._statement = 0

    def parse(self) -> Tree[Token]:
        tokens, marks, parser = self._tokens, self._marks, self._parser
        index = 0
        while True:
            token = tokens[index]
            if token in marks:
                token.type = marks[token]
            elif token.type == "CALLED" and "CALLED" not in parser.choices():
                token.type = "NAME"
            elif token in _KEYWORDS:
                token.type = _KEYWORDS[token] if "TABLE" in parser.choices() else "NAME"
                if token.type != "NAME":
                    self._statement = index
            try:
                tree: Tree[Token] = parser.feed_token(token)
            except UnexpectedToken:
                index = self._recover(index)
                continue
            if token.type == _END:
                return tree
            index += 1

    def _recover(self, index: int) -> int:
        """Report the token at `index`, and return the index at which to go on."""
        tokens, expected = self._tokens, self._parser.accepts()
        token, before = tokens[index], tokens[max(index - 1, 0)]
        semicolon = self._marks[";"]
        if semicolon in expected and token.type != "BAD" and (token.line != before.line or token == "}"):
            self._fault(_after(before, ""), f"expected `;` after {quote(before)}")
            self._parser.feed_token(Token(semicolon, ";"))
            return index
        if "TABLE" in expected:
            self._statement = index
        if before.type == "NAME" and index > self._statement and self._starts_statement(index - 1):
            index -= 1
            self._fault(before, f"expected `}}` before this `{before}`")
        else:
            self._complain(index, expected)
        self._feed_error()
        if "TABLE" not in self._parser.choices():
            while not self._starts_statement(index):
                if tokens[index] in (";", "}"):
                    return index + 1 if tokens[index] == ";" else index
                index += 1
            self._parser.feed_token(Token(self._marks["}"], "}"))
            return index
        while not self._starts_statement(index):
            index += 1
        skipped = tokens[self._statement : index]
        self._faults.skipped_words.update(token.strip("\"'") for token in skipped)
        self._faults.skipped_a_file |= any(token in ("include", "namespace") for token in skipped)
        self._statement = index
        return index

    def _feed_error(self) -> None:
        """Drop the unfinished field or statement, and put ERROR in its place."""
        state = self._parser.parser_state
        while True:
            try:
                self._parser.feed_token(Token("ERROR", ""))
                return
            except UnexpectedToken:
                state.state_stack.pop()
                state.value_stack.pop()

    def _starts_statement(self, index: int) -> bool:
        """Say whether the file ends here, or a keyword precedes a name or string, as only in a statement."""
        token = self._tokens[index]
        return token.type == _END or (
            token in _KEYWORDS and self._tokens[index + 1].type in ("NAME", "CALLED", "STRING")
        )

    def _complain(self, index: int, expected: Collection[str]) -> None:
        token, before = self._tokens[index], self._tokens[max(index - 1, 0)]
        found = "the end of the file" if token.type == _END else quote(token)
        if token.type == "BAD":
            message = describe_bad(token)
        elif "TABLE" in expected and token == "syntax" and self._tokens[index + 1] == "=":
            message = PROTOBUF
        elif "TABLE" in expected:
            message = f"expected a declaration, found {found}"
            message += "; no `;` follows a `}`" if before + token == "};" else suggest(token, _KEYWORDS)
        elif before == "[" and self._tokens[index - 2] == "=":
            message = "the only default that a vector can have is `[]`"
        elif (called := self._tokens[max(index - 3, 0)]).type == "CALLED" and called not in FUNCTIONS:
            token, message = called, f"{quote(called)} is not a function; put a space before the attributes"
        elif token == "." and self._tokens[index - 2] == "=":
            message = "write an enum's default as the bare name of a member"
        else:
            message = f"expected {self._describe(expected)}, found {found}"
        self._fault(token, message)

    def _describe(self, expected: Collection[str]) -> str:
        if "FLOAT" in expected:
            return "a value"
        names = {name: f"`{mark}`" for mark, name in self._marks.items() if mark != "."} | _DESCRIPTIONS
        *others, last = [words for name, words in names.items() if name in expected]
        return f"{', '.join(others)} or {last}" if others else last

    def _fault(self, token: Token, message: str) -> None:
        self._faults.add(Position(self._path, token.line or 0, token.column or 0), message)


def _after(token: Token, kind: str) -> Token:
    """Make an empty token where `token` ends."""
    return Token(kind, "", None, token.line, (token.column or 0) + len(token))
