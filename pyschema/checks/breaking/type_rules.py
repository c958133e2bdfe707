"""These rules judge two versions of a table, struct, enum or union as a whole."""

from __future__ import annotations

from collections.abc import Iterator

from pyschema.checks.breaking.change import UNDO, Change, rule
from pyschema.checks.breaking.storage import grouping, keeps_its_type, layout_fault
from pyschema.model import Declaration, Enum, Field, Struct, Table, Union, Vector, kind_of

_SHAPES_CODE = ("cpp_", "native_", "csharp_", "private")
"""How the attributes begin that change flatc's generated code and nothing else."""


def _key(record: Table | Struct) -> Field | None:
    return next((field for field in record.fields if field.key and not field.deprecated), None)


def _key_change(old: Table | Struct, new: Table | Struct) -> str | None:
    before, after = _key(old), _key(new)
    is_same = before and after and (before.name == after.name or before.id == after.id)
    if (before or after) and not is_same and type(old) is type(new):
        return f"goes from key {before.name if before else 'none'} to {after.name if after else 'none'}"
    return None


@rule("kind-changed", "wire", "Declare the new kind under a new name, and use it in a new field.")
def kind_changed(old: Declaration, new: Declaration, change: Change) -> Iterator[str]:
    """A table, struct, enum or union becomes another of these."""
    if type(old) is not type(new):
        yield f"goes from {kind_of(old)} to {kind_of(new)}, which is stored in another way"


@rule("key-changed", "wire", "Keep the key as it was; sort by another in a new table.")
def key_changed(old: Table | Struct, new: Table | Struct, change: Change) -> Iterator[str]:
    """A key is added, moved or removed, in a type of which vectors may have been stored."""
    if change.may_be_searched and (what := _key_change(old, new)):
        yield f"{what}, so a search by key misses entries in the other version's vectors"


@rule("struct-layout-changed", "wire", "Leave the struct as it was, and add a new struct under a new field.")
def struct_layout_changed(old: Struct, new: Struct, change: Change) -> Iterator[str]:
    """A struct's size, alignment or offsets change, or its padding is put to use."""
    if fault := layout_fault(old, new, change):
        yield f"{fault}, and a struct is stored with no record of its layout"


@rule("struct-regrouped", "json", UNDO)
def struct_regrouped(old: Struct, new: Struct, change: Change) -> Iterator[str]:
    """A struct holds the same numbers in the same places as other fields, such as an array."""
    if grouping(old) != grouping(new) and not layout_fault(old, new, change):
        yield "groups the same bytes into other fields, so its JSON and its accessors change"


@rule("width-changed", "wire", "Restore the underlying type.")
def width_changed(old: Enum | Union, new: Enum | Union, change: Change) -> Iterator[str]:
    """An enum's or union's underlying type gets another size."""
    if old.underlying.size != new.underlying.size:
        yield f"goes from {old.underlying} to {new.underlying}, so stored values are misread"


@rule("flags-removed", "wire", "Restore (bit_flags).")
def flags_removed(old: Enum, new: Enum, change: Change) -> Iterator[str]:
    """An enum loses bit_flags."""
    if old.bit_flags and not new.bit_flags:
        yield "is no longer bit_flags, so stored combinations lose their meaning"


@rule("flags-added", "json", UNDO)
def flags_added(old: Enum, new: Enum, change: Change) -> Iterator[str]:
    """An enum gains bit_flags."""
    if new.bit_flags and not old.bit_flags:
        yield "is now bit_flags, so JSON holds combinations that old readers refuse"


@rule("declaration-changed", "source", UNDO)
def declaration_changed(old: Declaration | Field, new: Declaration | Field, change: Change) -> Iterator[str]:
    """Only generated code changes: by an enum's sign, `= []`, a key that no vector uses, or an attribute."""
    if isinstance(old, Field) and isinstance(new, Field):
        if new.deprecated or not keeps_its_type(old, new, change):
            return
        if isinstance(new.type, Vector) and old.default != new.default:
            yield f"{'loses' if new.default is None else 'gains'} the default [], so its accessor changes"
    elif isinstance(old, Enum | Union) and isinstance(new, Enum | Union):
        if old.underlying != new.underlying and old.underlying.size == new.underlying.size:
            yield f"goes from {old.underlying} to {new.underlying}, so its generated type changes"
    elif isinstance(old, Table | Struct) and isinstance(new, Table | Struct):
        what = _key_change(old, new)
        if what and _key(old) and not change.may_be_searched:
            yield f"{what}, so its methods change"
    for name in {**old.attributes, **new.attributes}:
        if name.startswith(_SHAPES_CODE) and old.attributes.get(name) != new.attributes.get(name):
            yield f"changes its attribute {name}, which shapes the code that flatc generates"
