"""These functions compare how types and fields are stored, with their names left out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from pyschema.checks.breaking.change import Change
from pyschema.checks.declarations import is_inline
from pyschema.model import (
    Array,
    Enum,
    Field,
    Member,
    Named,
    Scalar,
    Schema,
    Struct,
    Type,
    Vector,
    element_of,
    inline_size,
)
from pyschema.support.namesakes import namesakes

_Part = TypeVar("_Part", Field, Member)

_OFFSET_SIZE = 4
_LARGEST_REGROUPED = 1 << 16
"""A larger struct is not taken apart to see whether its new fields lie where the old ones did."""


def by_old_name(
    old: Sequence[_Part], new: Sequence[_Part], place: Callable[[_Part], int]
) -> dict[str, _Part]:
    """Find the new part that has each old part's name, even if it has been respelled."""
    parts = {part.name: part for part in new}
    names = namesakes({part.name: place(part) for part in old}, {part.name: place(part) for part in new})
    return {before: parts[after] for before, after in names.items()}


def is_stored_alike(old: Type, new: Type, change: Change) -> bool:
    """Compare two uses of types. What differs in two named types is reported where they are declared."""
    before, after = element_of(old), element_of(new)
    if container(old) != container(new):
        return False
    if isinstance(before, Named) and isinstance(after, Named):
        return before.kind == after.kind or before.name == after.name
    was, now = _stored_as(before, change.old_schema), _stored_as(after, change.new_schema)
    return was == now or (was is Scalar.BOOL and now in (Scalar.INT8, Scalar.UINT8))


def keeps_its_type(old: Field, new: Field, change: Change) -> bool:
    """Tell whether a field is still stored the same way, so that its details are worth comparing."""
    before, after = element_of(old.type), element_of(new.type)
    has_other_kind = isinstance(before, Named) and isinstance(after, Named) and before.kind != after.kind
    return not has_other_kind and is_stored_alike(old.type, new.type, change)


def _stored_as(type_: Type, schema: Schema) -> Type:
    """Return an enum's underlying type, and any other type itself."""
    declaration = schema.declarations[type_.name] if isinstance(type_, Named) else None
    return declaration.underlying if isinstance(declaration, Enum) else type_


def container(type_: Type) -> str | int | None:
    """Return the word "vector", the length of an array, or None for a single value."""
    if isinstance(type_, Array):
        return type_.length
    return "vector" if isinstance(type_, Vector) else None


def content(field: Field) -> str:
    if field.nested:
        return "a nested flatbuffer"
    return "a flexbuffer" if field.flexbuffer else "plain bytes"


def alignment(field: Field, schema: Schema) -> int:
    """Return the alignment of a vector's first element. After the length, it is at least 4."""
    element = element_of(field.type)
    natural = inline_size(element, schema.declarations)[1] if is_inline(element) else 1
    return max(field.force_align or 1, natural, _OFFSET_SIZE)


def grouping(struct: Struct) -> list[tuple[int, str | int | None, bool]]:
    """List where each field of a struct starts, and whether it is an array or a struct."""
    return [
        (field.offset, container(field.type), getattr(element_of(field.type), "kind", "") == "struct")
        for field in struct.fields
    ]


def leaves(struct: Struct, schema: Schema) -> dict[int, Type]:
    """Return the scalars and enums in a struct at any depth, by offset."""
    return {offset: type_ for offset, type_, _ in _leaves(struct, schema)}


def layout_fault(old: Struct, new: Struct, change: Change) -> str | None:
    """Say how two structs' layouts differ. That of `x, y: int` is that of `[int:2]`."""
    if (old.size, old.alignment) != (new.size, new.alignment):
        was, now = (f"{struct.size} bytes (aligned to {struct.alignment})" for struct in (old, new))
        return f"goes from {was} to {now}"
    now_at = by_old_name(old.fields, new.fields, lambda field: field.offset)
    for field in old.fields:
        if now_at.get(field.name, field).offset != field.offset:
            return f"moves {field.name} from byte {field.offset} to {now_at[field.name].offset}"
    if grouping(old) == grouping(new):
        return None
    if old.size <= _LARGEST_REGROUPED:
        before, after = _offsets_by_name(old, change.old_schema), _offsets_by_name(new, change.new_schema)
        for name in sorted(before.keys() & after.keys()):
            if before[name].isdisjoint(after[name]):
                return f"moves {'.'.join(name)} from byte {min(before[name])} to {min(after[name])}"
        if _numbers(old, change.old_schema) == _numbers(new, change.new_schema):
            return None
    return "divides its bytes among its fields in another way"


def _numbers(struct: Struct, schema: Schema) -> dict[int, Type]:
    return {offset: _stored_as(type_, schema) for offset, type_ in leaves(struct, schema).items()}


def _offsets_by_name(struct: Struct, schema: Schema) -> dict[tuple[str, ...], set[int]]:
    """List each number's offset under every ending of its path, so that `v.x`, `v_x` and `x` match."""
    found: dict[tuple[str, ...], set[int]] = {}
    for offset, _, path in _leaves(struct, schema):
        for start in range(len(path)):
            found.setdefault(path[start:], set()).add(offset)
    return found


def _leaves(struct: Struct, schema: Schema) -> Iterator[tuple[int, Type, tuple[str, ...]]]:
    waiting: list[tuple[int, Type, tuple[str, ...]]] = [(0, Named("struct", struct.name), ())]
    while waiting:
        offset, type_, path = waiting.pop()
        if isinstance(type_, Array):
            size = inline_size(type_.element, schema.declarations)[0]
            waiting += [(offset + index * size, type_.element, path) for index in range(type_.length)]
        elif isinstance(type_, Named) and isinstance(inner := schema.declarations[type_.name], Struct):
            for field in inner.fields:
                waiting.append((offset + field.offset, field.type, (*path, *field.name.split("_"))))
        else:
            yield offset, type_, path
