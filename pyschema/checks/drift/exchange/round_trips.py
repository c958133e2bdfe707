"""The third check: samples cross both ways between a mirror's codec and flatc.

flatc turns each sample's JSON into a buffer, and the mirror writes another. The mirror must read in flatc's
buffer what the `flatbuffers` package reads there; the package, and flatc itself, must find the same in both.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from pyschema.checks.compare import spell_default
from pyschema.checks.declarations import reached_from
from pyschema.checks.drift.exchange.instances import Objects
from pyschema.checks.drift.exchange.samples import Record, Sampler, Tagged, held_type, member_of
from pyschema.checks.drift.exchange.witness import Witness
from pyschema.flatc import FlatcError, run_flatc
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


class Exchange:
    def __init__(self, schema: Schema, include: Sequence[Path], classes: Mapping[str, type]) -> None:
        self.schema, self.classes = schema, classes
        self.entry = Path(schema.files[-1].path).absolute()
        self.include = [
            part for folder in (*include, self.entry.parent) for part in ("-I", os.path.abspath(folder))
        ]
        self.sampler = Sampler(schema)
        self.witness = Witness(schema.declarations)
        self.objects = Objects(self.witness, classes)

    def mismatches(self) -> list[Mismatch]:
        """The first for each field."""
        found: dict[tuple[str, str | None], Mismatch] = {}
        for root, samples in self.sampler.samples().items():
            with tempfile.TemporaryDirectory(prefix="pyschema-") as folder:
                for mismatch in self.cross(root, samples, Path(folder)):
                    found.setdefault(mismatch[:2], mismatch)
        return list(found.values())

    def cross(self, root: str, samples: list[Record], folder: Path) -> Iterator[Mismatch]:
        type_, cls = Named("table", root), self.classes[root]
        declarations = self.schema.declarations
        writes = all(_suits_json(declarations[name]) for name in reached_from([root], declarations))
        identifier = facts_of(cls).identifier
        self.write_schema(folder, root, identifier)
        if writes:
            texts = [json.dumps(self.as_json(type_, sample)).encode() for sample in samples]
            buffers = self.flatc(folder, ["--binary"], texts, ".json", ".bin")
        else:
            buffers = [self.witness.write(root, sample, identifier) for sample in samples]

        writer = "flatc" if writes else "the flatbuffers package"
        agreed = []
        for sample, theirs in zip(samples, buffers, strict=True):
            expected = self.witness.read(root, theirs)
            doing = f"reading what {writer} wrote"
            try:
                read = self.objects.take_apart(type_, cls.from_bytes(theirs))  # type: ignore[attr-defined]
                yield from self.compare(
                    type_, expected, read, f"{writer} wrote {{}} but the mirror read {{}}"
                )
                doing = "writing a sample"
                ours = self.objects.build(type_, sample).to_bytes()
                doing = "checking what the mirror wrote"
                written = self.witness.read(root, ours, aligned=True)
            except Exception as error:  # Whatever a faulty codec raises is the finding.
                yield Mismatch(root, None, f"{root}: {doing} failed: {error}")
                continue
            if faults := list(
                self.compare(type_, expected, written, f"{writer} wrote {{}} but the mirror wrote {{}}")
            ):
                yield from faults
            elif identifier and ours[4:8] != theirs[4:8]:
                yield Mismatch(root, None, f"{root}: the mirror did not write the identifier {identifier}")
            else:
                agreed += [theirs, ours]
        if writes and agreed:
            yield from self.printed(root, agreed, folder)

    def printed(self, root: str, pairs: list[bytes], folder: Path) -> Iterator[Mismatch]:
        flags = ["--json", "--defaults-json", "--raw-binary"]
        try:
            texts = self.flatc(folder, flags, pairs, ".bin", ".json")
        except FlatcError as error:
            # It prints nothing at all for some schemas, such as one that states a union's underlying type.
            with suppress(FlatcError):
                self.flatc(folder, flags, pairs[::2], ".bin", ".json")
                yield Mismatch(root, None, f"{root}: flatc cannot read what the mirror wrote: {error}")
            return
        for theirs, ours in zip(texts[::2], texts[1::2], strict=True):
            lines = zip_longest(theirs.decode().split("\n"), ours.decode().split("\n"), fillvalue="")
            if differing := next(((a.strip(), b.strip()) for a, b in lines if a != b), None):
                what = "flatc prints `{}` for its own buffer but `{}` for the mirror's".format(*differing)
                yield Mismatch(root, None, f"{root}: {what}")

    def write_schema(self, folder: Path, root: str, identifier: str | None) -> None:
        """A schema that includes the entry, so that any table can be the root, with its own identifier."""
        lines = [f"include {json.dumps(self.entry.as_posix())};", f"root_type {root};"]
        lines += [f"file_identifier {json.dumps(identifier)};"] if identifier else []
        (folder / "pyschema_samples.fbs").write_text("\n".join(lines), "utf-8")

    def flatc(
        self, folder: Path, flags: list[str], inputs: list[bytes], suffix: str, result: str
    ) -> list[bytes]:
        files = [folder / f"{suffix[1:]}{index}{suffix}" for index in range(len(inputs))]
        for file, data in zip(files, inputs, strict=True):
            file.write_bytes(data)
        names = ["--"] * (suffix == ".bin") + [file.name for file in files]
        run_flatc([*flags, "--no-warnings", *self.include, "pyschema_samples.fbs", *names], cwd=folder)
        return [file.with_suffix(result).read_bytes() for file in files]

    def as_json(self, type_: Type, value: Any) -> Any:
        if isinstance(type_, Vector | Array) and isinstance(value, list):
            return [self.as_json(type_.element, each) for each in value]
        declaration = self.witness.declared(type_)
        if isinstance(declaration, Union) and (member := member_of(declaration, value.tag)) and member.type:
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
        """`at` is the declaration and the field that hold the two values."""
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
            member = member_of(declaration, a.tag)
            if member and member.type:
                yield from self.compare(member.type, a.value, b.value, wording, path, at)
        elif (texts := (_spelled(a, type_), _spelled(b, type_)))[0] != texts[1]:
            yield Mismatch(*at, f"{path}: " + wording.format(*(text[:80] for text in texts)))


def _suits_json(declaration: Declaration) -> bool:
    """flatc's JSON code takes every union tag for one byte and every length for four, and writes junk."""
    if isinstance(declaration, Union):
        return declaration.underlying is Scalar.UINT8
    return not (isinstance(declaration, Table) and any(field.vector64 for field in declaration.fields))


def _spelled(value: Any, type_: Type) -> str:
    if isinstance(value, Tagged):
        return f"tag {value.tag}"
    return "nothing" if value is None else spell_default(value, type_)
