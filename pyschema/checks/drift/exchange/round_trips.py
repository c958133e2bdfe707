"""Samples cross both ways between a mirror's codec and flatc.

flatc turns each sample's JSON into a buffer, and the mirror writes another. The mirror must read in flatc's
buffer what the `flatbuffers` package reads there; the package, and flatc itself, must find the same in both.
"""

from __future__ import annotations

import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from pyschema.checks.compare import spell_default
from pyschema.checks.declarations import leading_to
from pyschema.checks.drift.exchange.flatc_batches import Flatc
from pyschema.checks.drift.exchange.instances import Objects
from pyschema.checks.drift.exchange.samples import Record, Sampler, Tagged, held_type
from pyschema.checks.drift.exchange.witness import Witness
from pyschema.flatc import FlatcError
from pyschema.model import (
    Array,
    Declaration,
    Named,
    Scalar,
    Schema,
    Struct,
    Table,
    Type,
    Union,
    Vector,
    element_of,
    short_name,
)
from pyschema.runtime.classes import facts_of


class Mismatch(NamedTuple):
    declaration: str
    field: str | None
    message: str


class _Agreed(NamedTuple):
    """Two buffers of one sample in which the `flatbuffers` package has found the same."""

    root: str
    theirs: bytes
    ours: bytes


class Exchange:
    def __init__(self, schema: Schema, include: Sequence[Path], classes: Mapping[str, type]) -> None:
        self.entry, self.include, self.classes = Path(schema.files[-1].path), include, classes
        declared = schema.declarations
        unsuited = [name for name, each in declared.items() if not _suits_json(each, declared)]
        self.beyond_flatc = leading_to(unsuited, declared)
        """The roots for which the `flatbuffers` package writes in flatc's place."""
        self.sampler = Sampler(schema)
        self.witness = Witness(declared)
        self.objects = Objects(self.witness, classes)

    def mismatches(self) -> list[Mismatch]:
        """The first mismatch for each field."""
        found: dict[tuple[str, str | None], Mismatch] = {}
        with tempfile.TemporaryDirectory(prefix="pyschema-") as folder:
            for mismatch in self.cross_all(Flatc(self.entry, self.include, Path(folder))):
                found.setdefault(mismatch[:2], mismatch)
        return list(found.values())

    def cross_all(self, flatc: Flatc) -> Iterator[Mismatch]:
        by_root = self.sampler.samples()
        identifiers = {root: facts_of(self.classes[root]).identifier for root in by_root}
        for_flatc = []
        for root, samples in by_root.items():
            for sample in samples:
                if root in self.beyond_flatc:
                    theirs = self.witness.write(root, sample, identifiers[root])
                    yield from self.cross(root, sample, theirs, "the flatbuffers package", [])
                else:
                    for_flatc.append((root, sample))
        values = [(root, self.as_json(Named("table", root), sample)) for root, sample in for_flatc]
        agreed: list[_Agreed] = []
        for (root, sample), theirs in zip(for_flatc, flatc.write(values, identifiers), strict=True):
            yield from self.cross(root, sample, theirs, "flatc", agreed)
        yield from _compare_printed(flatc, agreed)

    def cross(
        self, root: str, sample: Record, theirs: bytes, writer: str, agreed: list[_Agreed]
    ) -> Iterator[Mismatch]:
        """Have the mirror read `theirs` and write the sample. If all is well, add both to `agreed`."""
        type_, cls = Named("table", root), self.classes[root]
        identifier = facts_of(cls).identifier
        expected = self.witness.read(root, theirs)
        doing = f"reading what {writer} wrote"
        try:
            read = self.objects.take_apart(type_, cls.from_bytes(theirs))  # type: ignore[attr-defined]
            yield from self.compare(type_, expected, read, f"{writer} wrote {{}} but the mirror read {{}}")
            doing = "writing a sample"
            ours = self.objects.build(type_, sample).to_bytes()
            doing = "checking what the mirror wrote"
            written = self.witness.read(root, ours, aligned=True)
        except Exception as error:  # Whatever a faulty codec raises is the finding.
            yield Mismatch(root, None, f"{root}: {doing} failed: {error}")
            return
        wording = f"{writer} wrote {{}} but the mirror wrote {{}}"
        if faults := list(self.compare(type_, expected, written, wording)):
            yield from faults
        elif identifier and ours[4:8] != theirs[4:8]:
            yield Mismatch(root, None, f"{root}: the mirror did not write the identifier {identifier}")
        else:
            agreed.append(_Agreed(root, theirs, ours))

    def as_json(self, type_: Type, value: Any) -> Any:
        if isinstance(type_, Vector | Array) and isinstance(value, list):
            return [self.as_json(type_.element, each) for each in value]
        declaration = self.witness.declared(type_)
        if (
            isinstance(declaration, Union)
            and (member := self.witness.member(declaration, value.tag))
            and member.type
        ):
            return self.as_json(member.type, value.value)
        if not isinstance(declaration, Table | Struct):
            return value
        result = {}
        for field in declaration.fields:
            if field.name in value:
                held = value[field.name]
                if isinstance(self.witness.declared(element_of(field.type)), Union):
                    tags = held.tag if isinstance(held, Tagged) else [each.tag for each in held]
                    result[f"{field.name}_type"] = tags
                result[field.name] = self.as_json(held_type(field), held)
        return result

    def compare(
        self,
        type_: Type,
        a: Any,
        b: Any,
        wording: str,
        path: str = "",
        at: tuple[str, str | None] = ("", None),
    ) -> Iterator[Mismatch]:
        """Find where two values differ. `at` is the declaration and the field that hold them."""
        declaration = self.witness.declared(type_)
        if isinstance(declaration, Table | Struct) and isinstance(a, dict) and isinstance(b, dict):
            for field in declaration.fields:
                inner = f"{path or short_name(declaration.name)}.{field.name}"
                values = a[field.name], b[field.name]
                yield from self.compare(
                    held_type(field), *values, wording, inner, (declaration.name, field.name)
                )
        elif (
            isinstance(type_, Vector | Array)
            and isinstance(a, list)
            and isinstance(b, list)
            and len(a) == len(b)
        ):
            for index, pair in enumerate(zip(a, b, strict=True)):
                yield from self.compare(type_.element, *pair, wording, f"{path}[{index}]", at)
        elif (
            isinstance(declaration, Union)
            and isinstance(a, Tagged)
            and isinstance(b, Tagged)
            and a.tag == b.tag
        ):
            member = self.witness.member(declaration, a.tag)
            if member and member.type:
                yield from self.compare(member.type, a.value, b.value, wording, path, at)
        elif (texts := (_spelled(a, type_), _spelled(b, type_)))[0] != texts[1]:
            yield Mismatch(*at, f"{path}: " + wording.format(*(text[:80] for text in texts)))


def _compare_printed(flatc: Flatc, agreed: Sequence[_Agreed]) -> Iterator[Mismatch]:
    """flatc must print the same JSON for the mirror's buffers as for its own."""
    try:
        own_texts = flatc.print([(each.root, each.theirs) for each in agreed])
    except FlatcError:
        return  # It prints nothing at all for some schemas, such as one that states a union's type.
    ours = [(each.root, each.ours) for each in agreed]
    try:
        texts = flatc.print(ours)
    except FlatcError as error:
        first = bisect_left(range(1, len(ours)), True, key=lambda count: not _can_print(flatc, ours[:count]))
        root = agreed[first].root
        yield Mismatch(root, None, f"{root}: flatc cannot read what the mirror wrote: {error}")
        return
    for (root, _), own_text, text in zip(ours, own_texts, texts, strict=True):
        lines = zip_longest(own_text.split("\n"), text.split("\n"), fillvalue="")
        if differing := next(((a.strip(), b.strip()) for a, b in lines if a != b), None):
            what = "flatc prints `{}` for its own buffer but `{}` for the mirror's".format(*differing)
            yield Mismatch(root, None, f"{root}: {what}")


def _can_print(flatc: Flatc, buffers: Sequence[tuple[str, bytes]]) -> bool:
    try:
        flatc.print(buffers)
    except FlatcError:
        return False
    return True


def _suits_json(declaration: Declaration, declarations: Mapping[str, Declaration]) -> bool:
    """flatc's JSON code takes every union tag for one byte and every length for four, and writes junk.

    It crashes on a nested_flatbuffer whose root is a struct.
    """
    if isinstance(declaration, Union):
        return declaration.underlying is Scalar.UINT8
    fields = declaration.fields if isinstance(declaration, Table) else ()
    return not any(f.vector64 or (f.nested and isinstance(declarations[f.nested], Struct)) for f in fields)


def _spelled(value: Any, type_: Type) -> str:
    if isinstance(value, Tagged):
        return f"tag {value.tag}"
    return "nothing" if value is None else spell_default(value, type_)
