"""Names that differ in a schema, but not in the code that flatc generates from it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from pyschema.checks.lint.cpp_names import uncompilable_names
from pyschema.checks.lint.rule import Linted, Problem, rule
from pyschema.checks.own_files import OwnFiles
from pyschema.model import Declaration, Element, Schema, Struct, Table, namespace_of, short_name

_Spellings = Mapping[str, Callable[[str], str]]
"""The ways in which flatc respells a kind of name, by what happens if two come out the same."""


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[0-9])(?=[A-Z])", "_", name).lower()


def _camel_case(name: str) -> str:
    """With a capital first letter. An underscore at either end stays."""
    joined = re.sub(r"(?<!^)_(.)|(?<=^_)([a-z])", lambda match: match[0][-1].upper(), name)
    return joined[0].upper() + joined[1:]


_FIELDS: _Spellings = {
    "get the same accessor in Java, Go and other languages": lambda name: _camel_case(_snake_case(name)),
    "get the same accessor in C#": _camel_case,
}
_MEMBERS: _Spellings = {"get the same name in Swift": lambda name: _camel_case(name.lower())}
_TYPES: _Spellings = {
    "share one generated file where letter case is ignored, as on macOS and Windows": str.lower,
    "share one generated file in TypeScript": _snake_case,
}


@rule("name-collision", "Rename one of them. Buffers hold no names, but JSON and code do.")
def name_collision(linted: Linted) -> Iterator[Problem]:
    """Generated code gets one name twice, or a name that its language keeps for itself."""
    for schema, _ in linted.entries:
        yield from _colliding_types(schema, linted.own)
        if "cpp" in linted.languages:
            yield from uncompilable_names(schema, linted.own)
    for declaration, _, _ in linted.own_types():
        yield from _colliding_parts(declaration)


def _colliding_parts(declaration: Declaration) -> Iterator[Problem]:
    """Fields of one table or struct, or members of one enum or union."""
    parts: Sequence[Element]
    if isinstance(declaration, Table | Struct):
        parts, spellings = [field for field in declaration.fields if not field.deprecated], _FIELDS
    else:
        parts, spellings = declaration.members, _MEMBERS
    for earlier, later, result in _collisions(parts, spellings):
        subject = f"{declaration.name}.{later.name}"
        yield Problem(subject, f"{subject} and {earlier.name} {result}", later.position)


def _colliding_types(schema: Schema, own: OwnFiles) -> Iterator[Problem]:
    """Declarations of one namespace. The finding is on the later one, unless that is another team's."""
    pairs = list(_collisions(list(schema.declarations.values()), _TYPES))
    for table in schema.declarations.values():
        if isinstance(table, Table) and (builder := schema.declarations.get(f"{table.name}Builder")):
            pairs.append((table, builder, f"clash in C++, where the builder is {short_name(builder.name)}"))
    for earlier, later, result in pairs:
        for ours, other in ((later, earlier), (earlier, later)):
            if ours.position and ours.position.file in own:
                message = f"{ours.name} and {other.name} {result}"
                yield Problem(ours.name, message, ours.position)
                break


def _collisions(elements: Sequence[Element], spellings: _Spellings) -> Iterator[tuple[Element, Element, str]]:
    first: dict[tuple[str, str, str], Element] = {}
    for element in elements:
        namespace, name = namespace_of(element.name), short_name(element.name)
        met = [
            (earlier, element, result)
            for result, respell in spellings.items()
            if (earlier := first.setdefault((result, namespace, respell(name)), element)) is not element
        ]
        yield from met[:1]
