"""The rules for two versions of a type or method, which also pair the types that these refer to."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace

from pyschema.checks.breaking.pool import Declared, Placed, Pool, declared, types_under
from pyschema.checks.breaking.storage import (
    alignment,
    container,
    content,
    displaced,
    grouping,
    leaves,
    stored_as,
)
from pyschema.checks.breaking.versions import Method, Version
from pyschema.checks.compare import spell_default
from pyschema.checks.declarations import kind_of
from pyschema.checks.findings import Finding, finding
from pyschema.model import (
    Declaration,
    Element,
    Enum,
    Field,
    Member,
    Named,
    Scalar,
    Struct,
    Table,
    Union,
    Vector,
    element_of,
    namespace_of,
    parts_of,
    short_name,
)

_SHAPES_CODE = ("cpp_", "native_", "csharp_", "private")
"""How the attributes begin that change flatc's generated code and nothing else."""

_LARGEST_REGROUPED = 1 << 16
"""A larger struct is not taken apart to see whether its new fields lie where the old ones did."""


def _is_required(field: Field) -> bool:
    return field.required and not field.deprecated


def _same_use(a: Field, b: Field | None) -> bool:
    return b is not None and replace(a, id=b.id) == b


def _vector_elements(declarations: Iterable[Declared]) -> set[str]:
    types = (part.type for each in declarations for part in parts_of(each.item))
    return {str(type_.element) for type_ in types if isinstance(type_, Vector)}


class Comparison:
    old: Version
    new: Version
    """The schemas of the two types that are being compared."""

    def __init__(self, old: Pool, new: Pool, named_alike: set[Declared], renames: Mapping[str, str]) -> None:
        self.named_alike, self.renames = named_alike, renames
        self.findings: list[Finding] = []
        self.heirs: dict[Declared, list[Declared]] = {}
        """The new types with which each old one has been paired."""
        self.pairs: set[tuple[Declared, Declared]] = set()
        self.displaced_old: set[Declared] = set()
        self.displaced_new: set[Declared] = set()
        """With `displaced_old`, the types that have been paired with one of another name."""
        self.moved_namespaces: set[tuple[str, str]] = set()
        self.waiting: deque[tuple[Declared, Declared, str]] = deque()
        self.context = ""
        self.listed = _vector_elements(old.types)
        self.reached = {type_.name for type_ in types_under(new.roots)}

    def have_traded_names(self, old: Declared, new: Declared) -> bool:
        """Whether two types of one name have both turned out to be versions of other types."""
        return old in self.displaced_old and new in self.displaced_new

    def report(
        self, rule: str, subject: str, what: str, old: Element | Method, new: Element | Method
    ) -> None:
        message = f"{subject} {what}{self.context}"
        self.findings.append(finding(rule, subject, message, new.position, old.position))

    def follow(self, old: str, new: str, site: str) -> bool:
        """As `pair_at`, for two names that the types being compared use."""
        return self.pair_at(declared(old, self.old), declared(new, self.new), site)

    def pair_at(self, old: Declared, new: Declared, site: str) -> bool:
        """Pair two types that stand at one site. True if one replaces another that lives on."""
        replaced = self.renames.get(old.name, old.name) != new.name and self.lives_on(old, new)
        self.pair(old, new, f" ({new.name} takes the place of {old.name} as {site})" if replaced else "")
        return replaced

    def lives_on(self, old: Declared, heir: Declared) -> bool:
        return old in self.named_alike or old.name in heir.schema.declarations

    def pair(self, old: Declared, new: Declared, context: str = "") -> None:
        if (old, new) in self.pairs:
            return
        self.pairs.add((old, new))
        self.heirs.setdefault(old, []).append(new)
        if old.name != new.name:
            self.displaced_old.add(old)
            self.displaced_new.add(new)
        self.waiting.append((old, new, context))

    def compare_methods(self, old: Placed[Method], new: Placed[Method]) -> None:
        self.old, self.new = old.schema, new.schema
        name, before, after = new.name, old.item, new.item
        if before.streaming != after.streaming:
            change = f"goes from streaming {before.streaming} to {after.streaming}"
            what = f"{change}, so the two sides expect other numbers of messages"
            self.report("streaming-changed", name, what, before, after)
        for role, was, now in (
            ("request", before.request, after.request),
            ("response", before.response, after.response),
        ):
            if self.follow(was, now, f"the {role} of {name}"):
                what = f"goes from {was} to {now} as its {role}, so code gets another type"
                self.report("type-replaced", name, what, before, after)

    def compare_waiting(self) -> None:
        while self.waiting:
            before, after, self.context = self.waiting.popleft()
            self.old, self.new = before.schema, after.schema
            old, new = before.item, after.item
            if not self.lives_on(before, after):
                self.report_renamed(old, new)
            self.compare_attributes(new.name, old, new)
            if isinstance(old, Table) and isinstance(new, Table):
                self.compare_tables(old, new)
            elif isinstance(old, Struct) and isinstance(new, Struct):
                self.compare_structs(old, new)
            elif isinstance(old, Enum | Union) and isinstance(new, Enum | Union) and type(old) is type(new):
                self.compare_members(old, new)
            else:
                what = f"goes from {kind_of(old)} to {kind_of(new)}, which is stored in another way"
                self.report("kind-changed", new.name, what, old, new)
        self.context = ""

    def report_renamed(self, old: Declaration, new: Declaration) -> None:
        before, after = namespace_of(old.name), namespace_of(new.name)
        if short_name(old.name) != short_name(new.name):
            what = f"was called {old.name}, and code that uses that name no longer builds"
            self.report("type-renamed", new.name, what, old, new)
        elif (before, after) not in self.moved_namespaces:
            self.moved_namespaces.add((before, after))
            message = (
                f"types move from namespace {before or '(none)'} to {after or '(none)'}, so imports break"
            )
            self.findings.append(
                finding("namespace-renamed", before or after, message, new.position, old.position)
            )

    def compare_attributes(self, subject: str, old: Element, new: Element) -> None:
        for name in {**old.attributes, **new.attributes}:
            if name.startswith(_SHAPES_CODE) and old.attributes.get(name) != new.attributes.get(name):
                what = f"changes its attribute {name}, which shapes the code that flatc generates"
                self.report("declaration-changed", subject, what, old, new)

    def compare_tables(self, old: Table, new: Table) -> None:
        old_names = {field.name for field in old.fields}
        by_name, by_slot = {f.name: f for f in new.fields}, {f.id: f for f in new.fields}
        kept = set()
        for before in old.fields:
            namesake, heir = by_name.get(before.name), by_slot.get(before.id)
            # A field may be retired under a new name, so that a different field can take its old one.
            if heir and (heir.name not in old_names or (heir.deprecated and before.deprecated)):
                retired = heir.deprecated and (before.deprecated or not _same_use(before, namesake))
                after = heir if retired or not namesake else namesake
            elif namesake:
                after = namesake
            else:
                what = f"is gone, so stored values are lost and slot {before.id} is free to be misread"
                self.report("field-removed", f"{new.name}.{before.name}", what, before, new)
                continue
            kept.add(after.name)
            self.compare_fields(f"{new.name}.{after.name}", before, after)
        for after in new.fields:
            if after.name not in kept and _is_required(after):
                what = "is new and required, so every old buffer fails verification"
                self.report("required-added", f"{new.name}.{after.name}", what, old, after)
        self.compare_keys(old, new)

    def compare_fields(self, subject: str, old: Field, new: Field) -> None:
        def report(rule: str, what: str) -> None:
            self.report(rule, subject, what, old, new)

        if old.id != new.id:
            report("field-moved", f"moves from slot {old.id} to {new.id}, so stored values are misread")
        if old.name != new.name and old.deprecated and not new.deprecated:
            report(
                "slot-reused", f"takes the slot of the deprecated {old.name}, whose stored values it reads"
            )
        elif old.name != new.name:
            report("field-renamed", f"was called {old.name}, so its JSON key and its accessor change")
        if new.deprecated and not old.deprecated:
            report("field-deprecated", "is now deprecated, so generated code loses its accessor")
        if _is_required(new) and not _is_required(old):
            report("required-added", "is now required, so old buffers without it fail verification")
        elif _is_required(old) and not _is_required(new):
            report("required-removed", "may now be left out, and old readers refuse a buffer without it")
        if not self.compare_types(subject, old, new):
            return
        if (old.offset64, old.vector64) != (new.offset64, new.vector64):
            report("offset-width-changed", "changes between 32 and 64 bits for its offset or its length")
        if content(old) != content(new):
            change = f"goes from {content(old)} to {content(new)}"
            report("content-changed", f"{change}, so one version's bytes fail the other's verifier")
        elif old.nested and new.nested and self.follow(old.nested, new.nested, f"the root in {subject}"):
            report(
                "type-replaced", f"goes from nesting {old.nested} to {new.nested}, so code gets another type"
            )
        if new.deprecated:
            return
        self.compare_attributes(subject, old, new)
        before, after = spell_default(old.default, old.type), spell_default(new.default, new.type)
        if before != after and isinstance(new.type, Vector):
            report("declaration-changed", f"goes from default {before} to {after}, so its accessor changes")
        elif before != after and not (old.type is Scalar.BOOL and old.default == new.default):
            report(
                "default-changed", f"reads as {after} when it is not stored, where old writers meant {before}"
            )
        was, now = alignment(old, self.old), alignment(new, self.new)
        if was != now and old.force_align != new.force_align:
            change = f"goes from {was}-byte to {now}-byte alignment"
            report("alignment-changed", f"{change}, so one version writes less than the other relies on")

    def compare_types(self, subject: str, old: Field | Member, new: Field | Member) -> bool:
        """Compare what two fields or union members hold. False if they are stored differently."""
        before, after = old.type, new.type
        assert before is not None and after is not None
        a, b = element_of(before), element_of(after)
        change = f"goes from {before} to {after}"
        if container(before) != container(after):
            alike = False
        elif isinstance(a, Named) and isinstance(b, Named):
            # A name whose kind changed is reported once, where it is declared.
            if (a.kind == b.kind or a.name == b.name) and self.follow(a.name, b.name, subject):
                self.report("type-replaced", subject, f"{change}, so code gets another type", old, new)
            if a.kind != b.kind and a.name == b.name:
                return False
            alike = a.kind == b.kind
        elif a is Scalar.BOOL and stored_as(b, self.new) in (Scalar.INT8, Scalar.UINT8):
            alike = True
            what = f"{change}: stored values read as 0 and 1, but JSON no longer has false and true"
            self.report("bool-widened", subject, what, old, new)
        else:
            alike = stored_as(a, self.old) == stored_as(b, self.new)
            if alike and a != b:
                what = f"{change}: the bytes stay, but JSON changes between names and numbers"
                self.report("enum-use-changed", subject, what, old, new)
        if not alike:
            self.report("field-type-changed", subject, f"{change}, so stored values are misread", old, new)
        elif isinstance(old, Field) and isinstance(new, Field) and old.hash and old.hash != new.hash:
            what = f"goes from hash {old.hash} to {new.hash or 'none'}, so a string in JSON loses its number"
            self.report("hash-changed", subject, what, old, new)
        return alike

    def compare_keys(self, old: Table | Struct, new: Table | Struct) -> None:
        before, after = (
            next((f for f in each.fields if f.key and not f.deprecated), None) for each in (old, new)
        )
        if before and after and (before.name == after.name or before.id == after.id):
            return
        if not before and not after:
            return
        change = f"goes from key {before.name if before else 'none'} to {after.name if after else 'none'}"
        # If no root leads to the type, its vectors may be in another project's schema.
        if new.name not in self.reached or old.name in self.listed:
            what = f"{change}, so a search by key misses entries in the other version's vectors"
            self.report("key-changed", new.name, what, before or old, after or new)
        elif before:
            self.report(
                "declaration-changed", new.name, f"{change}, so its methods change", before, after or new
            )

    def compare_structs(self, old: Struct, new: Struct) -> None:
        by_name = {field.name: field for field in new.fields}
        namesakes = [(field, by_name[field.name]) for field in old.fields if field.name in by_name]
        moved = next(((a, b) for a, b in namesakes if a.offset != b.offset), None)
        if (old.size, old.alignment) != (new.size, new.alignment):
            was, now = (f"{each.size} bytes (aligned to {each.alignment})" for each in (old, new))
            fault = f"goes from {was} to {now}"
        elif moved:
            fault = f"moves {moved[0].name} from byte {moved[0].offset} to {moved[1].offset}"
        elif grouping(old) == grouping(new):
            fault, namesakes = "", list(zip(old.fields, new.fields, strict=True))
        elif old.size <= _LARGEST_REGROUPED and (shift := displaced(old, self.old, new, self.new)):
            fault = "moves {} from byte {} to {}".format(*shift)
        elif self.is_regrouped(old, new):
            what = "groups the same bytes into other fields, so its JSON and its accessors change"
            self.report("struct-regrouped", new.name, what, old, new)
            fault, namesakes = "", []
        else:
            fault = "divides its bytes among its fields in another way"
        if fault:
            what = f"{fault}, and a struct is stored with no record of its layout"
            self.report("struct-layout-changed", new.name, what, old, new)
        for before, after in namesakes:
            subject = f"{new.name}.{after.name}"
            if before.name != after.name:
                what = f"was called {before.name}, so its JSON key and its accessor change"
                self.report("field-renamed", subject, what, before, after)
            self.compare_types(subject, before, after)
        self.compare_keys(old, new)

    def is_regrouped(self, old: Struct, new: Struct) -> bool:
        """Whether two structs hold the same numbers at the same offsets, as `x, y: int` and `[int:2]` do."""
        if old.size > _LARGEST_REGROUPED:
            return False
        before, after = leaves(old, self.old), leaves(new, self.new)
        stored = {offset: stored_as(type_, self.old) for offset, type_ in before.items()}
        if stored != {offset: stored_as(type_, self.new) for offset, type_ in after.items()}:
            return False
        for offset, a in before.items():
            if isinstance(a, Named) and isinstance(b := after[offset], Named):
                self.follow(a.name, b.name, f"byte {offset} of {new.name}")
        return True

    def compare_members(self, old: Enum | Union, new: Enum | Union) -> None:
        change = f"goes from {old.underlying} to {new.underlying}"
        if old.underlying.size != new.underlying.size:
            self.report("width-changed", new.name, f"{change}, so stored values are misread", old, new)
        elif old.underlying != new.underlying:
            self.report("declaration-changed", new.name, f"{change}, so its generated type changes", old, new)
        if isinstance(old, Enum) and isinstance(new, Enum) and old.bit_flags != new.bit_flags:
            if old.bit_flags:
                what = "is no longer bit_flags, so stored combinations lose their meaning"
                self.report("flags-removed", new.name, what, old, new)
            else:
                what = "is now bit_flags, so JSON holds combinations that old readers refuse"
                self.report("flags-added", new.name, what, old, new)
        old_values = {member.name: member.value for member in old.members}
        by_name = {member.name: member for member in new.members}
        # A member that came here from another number is no new name for the one that had this number.
        heirs = {m.value: m for m in new.members if old_values.get(m.name, m.value) == m.value}
        for before in old.members:
            after = by_name.get(before.name) or heirs.get(before.value)
            if after is None:
                what = f"is gone, so a stored {before.value} loses its meaning"
                self.report("member-removed", f"{new.name}.{before.name}", what, before, new)
                continue
            subject = f"{new.name}.{after.name}"
            if before.value != after.value:
                what = f"goes from {before.value} to {after.value}, so stored values change their meaning"
                self.report("member-renumbered", subject, what, before, after)
            elif before.name != after.name:
                what = f"was called {before.name}, a name that JSON and generated code use"
                self.report("member-renamed", subject, what, before, after)
            if before.type and after.type:
                self.compare_types(subject, before, after)
