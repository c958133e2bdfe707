"""Names that differ in a schema, but not in the code that flatc generates from it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from pyschema.checks.lint.cpp_names import Name, class_scope, namespace_scopes
from pyschema.checks.lint.rule import Linted, Problem, rule
from pyschema.model import Field, Member, Struct, Table, is_union, namespace_of, parts_of, short_name

_Spellings = dict[str, Callable[[str], str]]
"""The ways in which flatc respells a kind of name, by where it does so."""


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[0-9])(?=[A-Z])", "_", name).lower()


def _camel_case(name: str) -> str:
    """Join the words, each with a capital. An underscore at either end stays."""
    joined = re.sub(r"(?<!^)_(.)|(?<=^_)([a-z])", lambda match: match[0][-1].upper(), name)
    return joined[0].upper() + joined[1:]


_FIELDS: _Spellings = {
    "in Java, Go and other languages": lambda name: _camel_case(_snake_case(name)),
    "in C#": _camel_case,
}
_MEMBERS: _Spellings = {"in Swift": lambda name: _camel_case(name.lower())}
_TYPES: _Spellings = {
    "for a file where letter case is ignored, as on macOS and Windows": str.lower,
    "for a file in TypeScript": _snake_case,
}


@rule("name-collision", "Rename one of them. Buffers hold no names, but JSON and code do.")
def name_collision(linted: Linted) -> Iterable[Problem]:
    """Generated code gets one name twice, or a name that its language keeps for itself."""
    found: dict[object, Problem] = {}
    for where, names in _scopes(linted):
        first: dict[str, Name] = {}
        for later in names:
            earlier = first.setdefault(later.text, later)
            if earlier is later or (earlier.may_recur and later.may_recur):
                continue
            # The finding is on the later name, unless that is another team's.
            for ours, other in ((later, earlier), (earlier, later)):
                if ours.position and ours.position.file in linted.own:
                    what = f"needs the name `{short_name(ours.text)}` {where}, and so does {other.subject}"
                    problem = Problem(ours.subject, f"{ours.subject} {what}", ours.position)
                    found.setdefault((ours.subject, ours.position), problem)
                    break
    return found.values()


def _scopes(linted: Linted) -> Iterator[tuple[str, Iterable[Name]]]:
    """Yield each group of names that must differ in generated code, after the words that say where."""
    for schema in linted.schemas:
        types = [Name(name, name, type_.position) for name, type_ in schema.declarations.items()]
        yield from _respelled(types, _TYPES)
        tables = (name for name in types if isinstance(schema.declarations[name.text], Table))
        yield "in C++", [*(table._replace(text=f"{table.text}Builder") for table in tables), *types]
        if "cpp" in linted.languages:
            yield from (("in C++", names) for names in namespace_scopes(schema))
    for type_, schema in linted.own_types():
        kept = (part for part in parts_of(type_) if not getattr(part, "deprecated", False))
        parts = [name for part in kept for name in _names_of(part, f"{type_.name}.{part.name}")]
        yield from _respelled(parts, _FIELDS if isinstance(type_, Table | Struct) else _MEMBERS)
        if "cpp" in linted.languages and isinstance(type_, Table | Struct):
            yield "in C++", class_scope(type_, schema)


def _names_of(part: Field | Member, subject: str) -> Iterator[Name]:
    """Yield the name of a field or member. A union field brings a second one, for its tag."""
    yield Name(part.name, subject, part.position)
    if isinstance(part, Field) and is_union(part.type):
        yield Name(f"{part.name}_type", subject, part.position)


def _respelled(names: list[Name], spellings: _Spellings) -> Iterator[tuple[str, Iterable[Name]]]:
    for where, respell in spellings.items():
        texts = (f"{namespace_of(name.text)}.{respell(short_name(name.text))}" for name in names)
        yield where, [name._replace(text=text) for name, text in zip(names, texts, strict=True)]
