"""Samples cross both ways between a mirror's codec and flatc.

flatc turns each sample's JSON into a buffer, and the mirror writes another. The `flatbuffers` package, and
flatc itself, must find the same in both. Once its writing is shown right, the mirror shows what it reads in
flatc's buffer by writing that again.
"""

from __future__ import annotations

import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from pyschema.checks.compare import spell_default
from pyschema.checks.declarations import leading_to, without_nesting
from pyschema.checks.drift.exchange.flatc_batches import Flatc
from pyschema.checks.drift.exchange.samples import Record, Sampler, Tagged, as_json, held_type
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
from pyschema.runtime.mirror.classes import facts_of


class Mismatch(NamedTuple):
    declaration: str
    field: str | None
    message: str


_Field = tuple[str, str | None]


class _Agreed(NamedTuple):
    """Two buffers of one sample in which the `flatbuffers` package has found the same."""

    root: str
    theirs: bytes
    ours: bytes


class Exchange:
    def __init__(self, schema: Schema, include: Sequence[Path], classes: Mapping[str, Any]) -> None:
        self.entry, self.include, self.classes = Path(schema.files[-1].path), include, classes
        declared = schema.declarations
        unsuited = [name for name, each in declared.items() if not _suits_json(each, declared)]
        self.beyond_flatc = leading_to(unsuited, declared)
        """The roots that flatc cannot write. The mirror's buffer is held to the sample itself."""
        # A mirror holds a nested buffer whose root is a struct as plain bytes.
        self.declarations = without_nesting(declared, lambda root: isinstance(declared[root], Struct))
        self.sampler = Sampler(replace(schema, declarations=self.declarations))

    def mismatches(self) -> list[Mismatch]:
        """The first mismatch for each field."""
        found: dict[tuple[str, str | None], Mismatch] = {}
        with tempfile.TemporaryDirectory(prefix="pyschema-") as folder:
            for mismatch in self.cross_all(Flatc(self.entry, self.include, Path(folder))):
                found.setdefault(mismatch[:2], mismatch)
        return list(found.values())

    def cross_all(self, flatc: Flatc) -> Iterator[Mismatch]:
        samples = [(root, sample) for root, found in self.sampler.samples().items() for sample in found]
        identifiers = {root: facts_of(self.classes[root]).identifier for root, _ in samples}
        values = [(root, as_json(sample)) for root, sample in samples if root not in self.beyond_flatc]
        written = iter(flatc.write(values, identifiers))
        agreed: list[_Agreed] = []
        for root, sample in samples:
            yield from self.cross(root, sample, None if root in self.beyond_flatc else next(written), agreed)
        yield from _compare_printed(flatc, agreed)

    def cross(
        self, root: str, sample: Record, theirs: bytes | None, agreed: list[_Agreed]
    ) -> Iterator[Mismatch]:
        """Have the mirror write the sample and read `theirs`. If all is well, add both to `agreed`."""
        type_, cls = Named("table", root), self.classes[root]
        stored = Witness(self.declarations, theirs, aligned=False).behind(type_) if theirs else sample
        expected = dict(self.leaves(type_, stored, short_name(root), (root, None), sort=not theirs))
        source = "flatc wrote" if theirs else "the sample has"

        def differences(buffer: bytes, verb: str) -> Iterator[Mismatch]:
            value = Witness(self.declarations, buffer, aligned=True).behind(type_)
            for (path, at), text in self.leaves(type_, value, short_name(root), (root, None)):
                if (wanted := expected.get((path, at), text)) != text:
                    yield Mismatch(*at, f"{path}: {source} {wanted[:80]} but the mirror {verb} {text[:80]}")

        doing = "writing a sample"
        try:
            ours = cls.from_dict(as_json(sample)).to_bytes()
            doing = "checking what the mirror wrote"
            faults = list(differences(ours, "wrote"))
            identifier = facts_of(cls).identifier
            if identifier and ours[4:8] != identifier.encode():
                faults.append(
                    Mismatch(root, None, f"{root}: the mirror did not write the identifier {identifier}")
                )
            doing = f"reading what {'flatc' if theirs else 'the mirror'} wrote"
            faults = faults or list(differences(cls.from_bytes(theirs or ours).to_bytes(), "read"))
        except Exception as error:  # Whatever a faulty codec raises is the finding.
            faults = [Mismatch(root, None, f"{root}: {doing} failed: {error}")]
        yield from faults
        if theirs and not faults:
            agreed.append(_Agreed(root, theirs, ours))

    def leaves(
        self, type_: Type, value: Any, path: str, at: _Field, sort: bool = False
    ) -> Iterator[tuple[tuple[str, _Field], str]]:
        """Spell each part of a value, with its path and field. A part that holds others comes before them."""
        element = element_of(type_)
        declaration = self.declarations[element.name] if isinstance(element, Named) else None
        fields = declaration.fields if isinstance(declaration, Table | Struct) else ()
        if isinstance(value, Tagged):
            yield (path, at), f"tag {value.tag}"
            yield from (
                self.leaves(value.type, value.value, f"{path}<{value.tag}>", at, sort) if value.type else ()
            )
        elif isinstance(type_, Vector | Array) and isinstance(value, list):
            yield (path, at), f"{len(value)} elements"
            for key in (field.name for field in fields if field.key and sort and isinstance(type_, Vector)):
                value = sorted(value, key=lambda record: _comparable(record[key]))
            for index, item in enumerate(value):
                yield from self.leaves(element, item, f"{path}[{index}]", at, sort)
        elif isinstance(declaration, Table | Struct) and value is not None:
            yield (path, at), "a value"
            for field in fields:
                held = value.get(field.name)
                if held is None:
                    held = [] if field.default == () else field.default
                inner = f"{path}.{field.name}"
                yield from self.leaves(held_type(field), held, inner, (declaration.name, field.name), sort)
        else:
            yield (path, at), "nothing" if value is None else spell_default(value, type_)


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


def _comparable(key: Any) -> Any:
    """A struct or an array is ordered by its parts in turn."""
    parts = key.values() if isinstance(key, dict) else key
    return [*map(_comparable, parts)] if isinstance(key, dict | list) else key
