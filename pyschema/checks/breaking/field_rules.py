"""These rules judge two versions of a field, of a member or of a method."""

from __future__ import annotations

from collections.abc import Iterator

from pyschema.checks.breaking.change import KEEP_THE_NAME, UNDO, Absent, Change, rule
from pyschema.checks.breaking.storage import alignment, content, is_stored_alike, keeps_its_type
from pyschema.checks.compare import spell_default
from pyschema.model import Field, Member, Method, Named, Scalar, Table, Vector, element_of

_NEW_FIELD = "Deprecate the field as it was, and add a new one at the end of the table."


def _is_required(field: Field | Absent) -> bool:
    return isinstance(field, Field) and field.required and not field.deprecated


def _reuses_the_slot(old: Field, new: Field) -> bool:
    return old.name != new.name and old.deprecated and not new.deprecated


def _scalar_change(old: Field, new: Field, change: Change) -> bool:
    """Tell whether a field holds the same bytes as before, as another scalar or in place of an enum."""
    before, after = element_of(old.type), element_of(new.type)
    are_named = isinstance(before, Named) and isinstance(after, Named)
    return before != after and not are_named and keeps_its_type(old, new, change)


@rule("field-removed", "wire", "Put the field back and mark it (deprecated).")
def field_removed(old: Field, new: Absent, change: Change) -> Iterator[str]:
    """A field is deleted instead of deprecated."""
    yield f"is gone, so stored values are lost and slot {old.id} is free to be misread"


@rule("field-moved", "wire", "Add new fields at the end, or keep every slot with (id: N).")
def field_moved(old: Field, new: Field, change: Change) -> Iterator[str]:
    """A field of a table gets another slot."""
    if old.id != new.id and isinstance(change.owner, Table):
        yield f"moves from slot {old.id} to {new.id}, so stored values are misread"


@rule("slot-reused", "wire", "Leave the deprecated field, and add the new one at the end of the table.")
def slot_reused(old: Field, new: Field, change: Change) -> Iterator[str]:
    """A new field takes a deprecated field's slot."""
    if _reuses_the_slot(old, new):
        yield f"takes the slot of the deprecated {old.name}, whose stored values it reads"


@rule("field-renamed", "json", KEEP_THE_NAME)
def field_renamed(old: Field, new: Field, change: Change) -> Iterator[str]:
    """A slot keeps its field under another name."""
    if old.name != new.name and not _reuses_the_slot(old, new):
        yield f"was called {old.name}, so its JSON key and its accessor change"


@rule("field-deprecated", "source", "Remove its uses from the code, and waive this.")
def field_deprecated(old: Field, new: Field, change: Change) -> Iterator[str]:
    """A field is deprecated, which is the right way to retire one."""
    if new.deprecated and not old.deprecated:
        yield "is now deprecated, so generated code loses its accessor"


@rule("required-added", "wire", "Leave (required) off, and check for the field in the reader.")
def required_added(old: Field | Absent, new: Field, change: Change) -> Iterator[str]:
    """A field becomes required, or a table gains a required one."""
    if _is_required(new) and not _is_required(old):
        yield "is now required, so old buffers without it fail verification"


@rule("required-removed", "wire", "Keep the field required while old readers exist.")
def required_removed(old: Field, new: Field, change: Change) -> Iterator[str]:
    """A required field becomes optional or deprecated."""
    if _is_required(old) and not _is_required(new):
        yield "may now be left out, and old readers refuse a buffer without it"


@rule("field-type-changed", "wire", _NEW_FIELD)
def field_type_changed(old: Field | Member, new: Field | Member, change: Change) -> Iterator[str]:
    """A field or union member gets a type that is stored differently, or has the other sign."""
    if old.type and new.type and not is_stored_alike(old.type, new.type, change):
        yield f"goes from {old.type} to {new.type}, so stored values are misread"


@rule("bool-widened", "json", UNDO)
def bool_widened(old: Field, new: Field, change: Change) -> Iterator[str]:
    """A bool becomes a byte, a ubyte or an enum of either."""
    if element_of(old.type) is Scalar.BOOL and _scalar_change(old, new, change):
        result = "stored values read as 0 and 1, but JSON no longer has false and true"
        yield f"goes from {old.type} to {new.type}: {result}"


@rule("enum-use-changed", "json", UNDO)
def enum_use_changed(old: Field, new: Field, change: Change) -> Iterator[str]:
    """An integer becomes an enum of the same type, or the reverse."""
    if element_of(old.type) is not Scalar.BOOL and _scalar_change(old, new, change):
        result = "the bytes stay, but JSON changes between names and numbers"
        yield f"goes from {old.type} to {new.type}: {result}"


@rule("hash-changed", "json", UNDO)
def hash_changed(old: Field, new: Field, change: Change) -> Iterator[str]:
    """A field's hash is changed or removed."""
    if old.hash and old.hash != new.hash and keeps_its_type(old, new, change):
        yield f"goes from hash {old.hash} to {new.hash or 'none'}, so a string in JSON loses its number"


@rule("offset-width-changed", "wire", _NEW_FIELD)
def offset_width_changed(old: Field, new: Field, change: Change) -> Iterator[str]:
    """The attribute offset64 or vector64 is added or removed."""
    if (old.offset64, old.vector64) != (new.offset64, new.vector64) and keeps_its_type(old, new, change):
        yield "changes between 32 and 64 bits for its offset or its length"


@rule("content-changed", "wire", _NEW_FIELD)
def content_changed(old: Field, new: Field, change: Change) -> Iterator[str]:
    """The attribute nested_flatbuffer or flexbuffer is added or removed."""
    if content(old) != content(new) and keeps_its_type(old, new, change):
        yield f"goes from {content(old)} to {content(new)}, so one version's bytes fail the other's verifier"


@rule("default-changed", "wire", "Restore the default, or add a new field that has the new one.")
def default_changed(old: Field, new: Field, change: Change) -> Iterator[str]:
    """A number's or string's default changes, or a scalar becomes optional or stops being so."""
    before, after = spell_default(old.default, old.type), spell_default(new.default, new.type)
    is_same = before == after or (old.type is Scalar.BOOL and old.default == new.default)
    if not (is_same or new.deprecated or isinstance(new.type, Vector)) and keeps_its_type(old, new, change):
        yield f"reads as {after} when it is not stored, where old writers meant {before}"


@rule("alignment-changed", "wire", "Restore force_align, or add a new field with the new alignment.")
def alignment_changed(old: Field, new: Field, change: Change) -> Iterator[str]:
    """The attribute force_align raises or lowers a vector's alignment."""
    if old.force_align != new.force_align and not new.deprecated and keeps_its_type(old, new, change):
        before, after = alignment(old, change.old_schema), alignment(new, change.new_schema)
        if before != after:
            result = "one version writes less than the other relies on"
            yield f"goes from {before}-byte to {after}-byte alignment, so {result}"


@rule("member-removed", "wire", "Keep the member, so that its number is never given out again.")
def member_removed(old: Member, new: Absent, change: Change) -> Iterator[str]:
    """An enum or union member is deleted."""
    yield f"is gone, so a stored {old.value} loses its meaning"


@rule("member-renumbered", "wire", "Put it back, and give anything new the next free number.")
def member_renumbered(old: Member, new: Member, change: Change) -> Iterator[str]:
    """An enum or union member gets another number."""
    if old.value != new.value:
        yield f"goes from {old.value} to {new.value}, so stored values change their meaning"


@rule("member-renamed", "json", KEEP_THE_NAME)
def member_renamed(old: Member, new: Member, change: Change) -> Iterator[str]:
    """A number or tag keeps its member under another name."""
    if old.name != new.name:
        yield f"was called {old.name}, a name that JSON and generated code use"


@rule("streaming-changed", "wire", "Leave the method as it was, and add a new one.")
def streaming_changed(old: Method, new: Method, change: Change) -> Iterator[str]:
    """A method starts or stops streaming in either direction."""
    if old.streaming != new.streaming:
        result = "the two sides expect other numbers of messages"
        yield f"goes from streaming {old.streaming} to {new.streaming}, so {result}"
