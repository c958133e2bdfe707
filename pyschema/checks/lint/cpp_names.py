"""Names that flatc accepts, and that keep its C++ code, as written with no options, from compiling."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pyschema.checks.lint.rule import Problem
from pyschema.checks.own_files import OwnFiles
from pyschema.model import (
    Declaration,
    Element,
    Enum,
    Field,
    Named,
    Schema,
    String,
    Struct,
    Table,
    Union,
    Vector,
    element_of,
    inline_size,
    namespace_of,
    short_name,
)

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
_RESERVED = """
    EOF NULL assert errno linux offsetof typeof unix
    int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t
"""
"""Macros and types of the headers that the code includes, and the words of g++'s own dialect."""
_IN_A_TABLE = """
    Builder FlatBuffersVTableOffset GetField GetOptional GetPointer GetStruct VerifyField VerifyOffset
    VerifyTableStart _fbb builder_ fbb_
"""
_ABOUT_A_ROOT = "Get{} GetSizePrefixed{} Verify{}Buffer Finish{}Buffer"


class _Name(NamedTuple):
    """A name in one scope of the C++ code, and the part of the schema for whose sake it is there."""

    text: str
    subject: str
    element: Element
    is_function: bool = False
    """Functions outside a class may share a name, since their parameters differ."""


def uncompilable_names(schema: Schema, own: OwnFiles) -> Iterator[Problem]:
    namespaces: dict[str, list[_Name]] = {}
    for declaration in schema.declarations.values():
        namespace = namespace_of(declaration.name)
        if namespace not in namespaces:
            yield from _unusable_namespace(namespace, declaration, own)
        namespaces.setdefault(namespace, []).extend(_names_beside(declaration, schema))
        if isinstance(declaration, Table | Struct):
            taken = _RESERVED + (_IN_A_TABLE if isinstance(declaration, Table) else "")
            yield from _clashes(_names_inside(declaration, schema), taken, own)
    for namespace, names in namespaces.items():
        if namesake := schema.declarations.get(namespace):
            subject = f"the namespace {namespace}"
            pair = [_Name(short_name(namespace), subject, names[0].element), _own_name(namesake)]
            yield from _clashes(pair, "", own)
        yield from _clashes(names, _RESERVED, own)


def _unusable_namespace(namespace: str, first: Declaration, own: OwnFiles) -> Iterator[Problem]:
    for part in namespace.split("."):
        if part in (_KEYWORDS + _RESERVED).split() and first.position and first.position.file in own:
            message = f"the namespace {namespace} does not compile in C++, which reserves `{part}`"
            yield Problem(namespace, message, first.position)


def _clashes(names: Iterable[_Name], taken: str, own: OwnFiles) -> Iterator[Problem]:
    """Report each subject once. The finding is on the later name, unless that is another team's."""
    reserved = set(taken.split())
    first: dict[str, _Name] = {}
    found: dict[str, Problem] = {}
    for name in names:
        earlier = first.setdefault(name.text, name)
        if name.text in reserved:
            blamed = [(name, "the language or flatc's code")]
        elif earlier is not name and not (earlier.is_function and name.is_function):
            blamed = [(name, f"the code for {earlier.subject}"), (earlier, f"the code for {name.subject}")]
        else:
            continue
        for ours, user in blamed:
            if ours.element.position and ours.element.position.file in own:
                message = f"{ours.subject} needs the name `{name.text}` in C++, and so does {user}"
                clash = Problem(ours.subject, message, ours.element.position)
                found.setdefault(ours.subject, clash)
                break
    yield from found.values()


def _names_beside(declaration: Declaration, schema: Schema) -> Iterator[_Name]:
    """Yield what a declaration puts into its namespace. A table's builder is checked for every language."""
    name = _escaped(short_name(declaration.name))
    others, functions = [name], []
    if isinstance(declaration, Table):
        is_root = any(file.root == declaration.name for file in schema.files)
        functions = [f"Create{name}", *(_ABOUT_A_ROOT.replace("{}", name).split() if is_root else ())]
    elif isinstance(declaration, Enum | Union):
        functions = [f"EnumName{name}", f"EnumValues{name}"]
        has_flags = isinstance(declaration, Enum) and declaration.bit_flags
        others += [f"{name}_NONE", f"{name}_ANY"] if has_flags else [f"{name}_MIN", f"{name}_MAX"]
    if isinstance(declaration, Union):
        functions += [f"Verify{name}", f"Verify{name}Vector"]
        others.append(f"{name}_NONE")
        if len({member.type for member in declaration.members}) == len(declaration.members):
            others.append(f"{name}Traits")
    yield from (_Name(text, declaration.name, declaration) for text in others)
    yield from (_Name(text, declaration.name, declaration, is_function=True) for text in functions)
    for member in declaration.members if isinstance(declaration, Enum | Union) else ():
        yield _Name(f"{name}_{_escaped(member.name)}", f"{declaration.name}.{member.name}", member)


def _names_inside(record: Table | Struct, schema: Schema) -> Iterator[_Name]:
    """Yield the members of a record's class, and the other names that the code in the class refers to."""
    fields = [field for field in record.fields if not field.deprecated]
    types = [element_of(field.type) for field in fields]
    # The code names a type with its namespace, so a field can hide only one that has none.
    for name in dict.fromkeys(type_.name for type_ in types if isinstance(type_, Named)):
        if not namespace_of(name):
            yield _own_name(schema.declarations[name])
    if isinstance(record, Struct):
        used = sum(inline_size(field.type, schema.declarations)[0] for field in fields)
        yield from [_Name("padding0__", record.name, record)] if used < record.size else []
    for field in fields:
        name = _escaped(field.name)
        if name == "verifier" and isinstance(record, Table) and _is_behind_an_offset(field):
            yield _Name(
                name, record.name, record
            )  # The parameter of Verify hides the accessor that it calls.
        texts = [name, f"{name}_"] if isinstance(record, Struct) else _table_field_names(field, schema)
        yield from (_Name(text, f"{record.name}.{field.name}", field) for text in texts)


def _table_field_names(field: Field, schema: Schema) -> list[str]:
    name, element = _escaped(field.name), element_of(field.type)
    texts = [name, f"VT_{name.upper()}"]
    target = schema.declarations[element.name] if isinstance(element, Named) else None
    if isinstance(target, Union):
        texts += [f"{field.name}_type", f"VT_{field.name.upper()}_TYPE"]
        if not isinstance(field.type, Vector):
            texts += [f"{name}_as_{_escaped(member.name)}" for member in target.members]
    if isinstance(field.type, String | Vector):
        texts.append(f"{name}__")
    if field.nested or field.flexbuffer:
        texts.append(f"{name}_nested_root" if field.nested else f"{name}_flexbuffer_root")
    return texts


def _is_behind_an_offset(field: Field) -> bool:
    if isinstance(field.type, Named):
        return field.type.kind in ("table", "union")
    return isinstance(field.type, String | Vector)


def _own_name(declaration: Declaration) -> _Name:
    return _Name(_escaped(short_name(declaration.name)), declaration.name, declaration)


def _escaped(name: str) -> str:
    return f"{name}_" if name in _ESCAPED else name
