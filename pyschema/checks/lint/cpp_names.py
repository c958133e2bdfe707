"""The names in the C++ code that flatc writes with no options, scope by scope."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, assert_never

from pyschema import model
from pyschema.checks.declarations import is_inline
from pyschema.errors import Position
from pyschema.model import Declaration, Named, Schema, element_of, inline_size, namespace_of, short_name

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t class compl
    const const_cast constexpr continue decltype default delete do double dynamic_cast else enum explicit
    export extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true try typedef typeid
    typename union unsigned using virtual void volatile wchar_t while xor xor_eq
"""
_OTHER_ESCAPED_WORDS = """
    atomic_cancel atomic_commit atomic_noexcept co_await co_return co_yield concept import module requires
    synchronized
"""
_ESCAPED = frozenset((_KEYWORDS + _OTHER_ESCAPED_WORDS).split())
"""flatc puts an underscore after these, except in the name of a namespace."""
_BUILT_IN = """
    EOF NULL assert errno linux offsetof typeof unix
    int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t
"""
"""Macros and types of the headers that the code includes, and the words of g++'s own dialect."""
_IN_A_TABLE = """
    Builder FlatBuffersVTableOffset GetField GetOptional GetPointer GetStruct VerifyField VerifyOffset
    VerifyTableStart _fbb builder_ fbb_
"""
_ABOUT_A_ROOT = "Get{} GetSizePrefixed{} Verify{}Buffer Finish{}Buffer"


class Name(NamedTuple):
    """A name in one scope of generated code, and the part of the schema for whose sake it is there."""

    text: str
    subject: str
    position: Position | None
    may_recur: bool = False
    """Functions outside a class may share a name, since their parameters differ, and so may namespaces."""


def namespace_scopes(schema: Schema) -> Iterator[list[Name]]:
    """Yield the names that stand in each namespace, and those of the namespace itself."""
    namespaces: dict[str, list[Name]] = {}
    for declaration in schema.declarations.values():
        namespaces.setdefault(namespace_of(declaration.name), []).extend(_names_beside(declaration, schema))
    for namespace, names in namespaces.items():
        parts = [Name(part, namespace, names[0].position, may_recur=True) for part in namespace.split(".")]
        yield [*_reserved(_KEYWORDS + _BUILT_IN), *parts]
        if namesake := schema.declarations.get(namespace):
            yield [parts[-1]._replace(subject=f"the namespace {namespace}"), _own_name(namesake)]
        yield [*_reserved(_BUILT_IN), *names]


def class_scope(record: model.Table | model.Struct, schema: Schema) -> Iterator[Name]:
    """Yield the members of a record's class, and the other names that the code in the class refers to."""
    is_table = isinstance(record, model.Table)
    yield from _reserved(_BUILT_IN + _IN_A_TABLE if is_table else _BUILT_IN)
    fields = [field for field in record.fields if not field.deprecated]
    types = dict.fromkeys(element_of(field.type) for field in fields)
    # The code names a type with its namespace, so a field can hide only one that has none.
    for name in (type_.name for type_ in types if isinstance(type_, Named) and not namespace_of(type_.name)):
        yield _own_name(schema.declarations[name])
    if isinstance(record, model.Struct):
        used = sum(inline_size(field.type, schema.declarations)[0] for field in fields)
        yield from [Name("padding0__", record.name, record.position)] if used < record.size else []
    for field in fields:
        name = _escaped(field.name)
        # The parameter of Verify hides an accessor that it calls.
        if name == "verifier" and is_table and not is_inline(field.type):
            yield Name(name, record.name, record.position)
        texts = _table_field_names(field, schema) if is_table else [name, f"{name}_"]
        yield from (Name(text, f"{record.name}.{field.name}", field.position) for text in texts)


def _names_beside(declaration: Declaration, schema: Schema) -> Iterator[Name]:
    """Yield what a declaration puts into its namespace. A table's builder is checked for every language."""
    name = _escaped(short_name(declaration.name))
    others, functions = [name], [f"EnumName{name}", f"EnumValues{name}"]
    match declaration:
        case model.Table():
            is_root = any(file.root == declaration.name for file in schema.files)
            functions = [f"Create{name}", *(_ABOUT_A_ROOT.replace("{}", name).split() if is_root else ())]
        case model.Struct():
            functions = []
        case model.Enum():
            ends = ("NONE", "ANY") if declaration.bit_flags else ("MIN", "MAX")
            others += [f"{name}_{end}" for end in ends]
        case model.Union():
            functions += [f"Verify{name}", f"Verify{name}Vector"]
            others += [f"{name}_MIN", f"{name}_MAX", f"{name}_NONE"]
            if len({member.type for member in declaration.members}) == len(declaration.members):
                others.append(f"{name}Traits")
        case _:
            assert_never(declaration)
    yield from (Name(text, declaration.name, declaration.position) for text in others)
    yield from (Name(text, declaration.name, declaration.position, may_recur=True) for text in functions)
    for member in declaration.members if isinstance(declaration, model.Enum | model.Union) else ():
        yield Name(f"{name}_{_escaped(member.name)}", f"{declaration.name}.{member.name}", member.position)


def _table_field_names(field: model.Field, schema: Schema) -> list[str]:
    name, element = _escaped(field.name), element_of(field.type)
    texts = [name, f"VT_{name.upper()}"]
    target = schema.declarations[element.name] if isinstance(element, Named) else None
    if isinstance(target, model.Union):
        texts += [f"{field.name}_type", f"VT_{field.name.upper()}_TYPE"]
        if not isinstance(field.type, model.Vector):
            texts += [f"{name}_as_{_escaped(member.name)}" for member in target.members]
    if isinstance(field.type, model.String | model.Vector):
        texts.append(f"{name}__")
    if field.nested or field.flexbuffer:
        texts.append(f"{name}_nested_root" if field.nested else f"{name}_flexbuffer_root")
    return texts


@cache
def _reserved(words: str) -> list[Name]:
    return [Name(word, "the language or flatc's code", None) for word in words.split()]


def _own_name(declaration: Declaration) -> Name:
    return Name(_escaped(short_name(declaration.name)), declaration.name, declaration.position)


def _escaped(name: str) -> str:
    return f"{name}_" if name in _ESCAPED else name
