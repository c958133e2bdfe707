"""Samples cross both ways between a mirror's codec and flatc.

flatc turns each sample into a buffer, and the mirror writes another. The `flatbuffers` package, and flatc
itself, must find the same in both. Once its writing is shown right, the mirror shows what it reads in flatc's
buffer by writing that again.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from pyschema.checks.declarations import leading_to
from pyschema.checks.drift.exchange.flatc_batches import Flatc
from pyschema.checks.drift.exchange.samples import Keyed, Record, Sampler
from pyschema.checks.drift.exchange.witness import Stored, Witness
from pyschema.flatc import FlatcError
from pyschema.model import Declaration, Named, Scalar, Schema, Struct, Table, Union, short_name
from pyschema.runtime.mirror.classes import facts_of

_Field = tuple[str, str | None]


class Mismatch(NamedTuple):
    declaration: str
    field: str | None
    message: str


class Exchange:
    def __init__(self, schema: Schema, include: Sequence[Path], classes: Mapping[str, Any]) -> None:
        self.entry, self.include, self.classes = Path(schema.files[-1].path), include, classes
        declared = schema.declarations
        unsuited = [name for name, type_ in declared.items() if not _suits_json(type_, declared)]
        self.beyond_flatc = leading_to(unsuited, declared)
        """The roots that flatc cannot write. The mirror's buffer is held to the sample itself."""
        self.sampler = Sampler(schema)
        self.declarations = self.sampler.declarations
        self.agreed: list[tuple[str, bytes, bytes]] = []
        """Each root, flatc's buffer and the mirror's, if the `flatbuffers` package found the same in both."""

    def mismatches(self) -> list[Mismatch]:
        """List the first mismatch for each field."""
        samples, found = list(self.sampler.samples()), []
        identifiers = {root: facts_of(self.classes[root]).identifier for root, _ in samples}
        with tempfile.TemporaryDirectory(prefix="pyschema-") as folder:
            flatc = Flatc(self.entry, self.include, Path(folder))
            suited = [(root, sample) for root, sample in samples if root not in self.beyond_flatc]
            written = iter(flatc.write(suited, identifiers))
            for root, sample in samples:
                found += self.cross(root, sample, None if root in self.beyond_flatc else next(written))
            found += self.compare_printed(flatc)
        return list({mismatch[:2]: mismatch for mismatch in reversed(found)}.values())[::-1]

    def cross(self, root: str, sample: Record, theirs: bytes | None) -> list[Mismatch]:
        """Have the mirror write the sample and read `theirs`."""
        type_, cls = Named("table", root), self.classes[root]
        expected = Witness(self.declarations, theirs, aligned=False).behind(type_) if theirs else sample
        source = "flatc wrote" if theirs else "the sample has"

        def differences(buffer: bytes, verb: str) -> Iterator[Mismatch]:
            value = Witness(self.declarations, buffer, aligned=True).behind(type_)
            for at, path, wanted, found in _differences(expected, value, (root, None), short_name(root)):
                yield Mismatch(*at, f"{path}: {source} {wanted!r:.80} but the mirror {verb} {found!r:.80}")

        doing = "writing a sample"
        try:
            ours = cls.from_dict(sample).to_bytes()
            doing = "checking what the mirror wrote"
            faults = list(differences(ours, "wrote"))
            if (identifier := facts_of(cls).identifier) and ours[4:8] != identifier.encode():
                what = f"the mirror did not write the identifier {identifier}"
                faults.append(Mismatch(root, None, f"{root}: {what}"))
            doing = f"reading what {'flatc' if theirs else 'the mirror'} wrote"
            if not faults and (again := cls.from_bytes(theirs or ours).to_bytes()) != ours:
                faults = list(differences(again, "read"))
        except Exception as error:  # Whatever a faulty codec raises is the finding.
            faults = [Mismatch(root, None, f"{root}: {doing} failed: {error}")]
        if theirs and not faults:
            self.agreed.append((root, theirs, ours))
        return faults

    def compare_printed(self, flatc: Flatc) -> Iterator[Mismatch]:
        """flatc must print the same JSON for the mirror's buffers as for its own."""
        try:
            own_texts = flatc.print([(root, theirs) for root, theirs, _ in self.agreed])
        except FlatcError:
            return  # It prints nothing at all for some schemas, such as one that states a union's type.
        texts = _printed(flatc, [(root, ours) for root, _, ours in self.agreed])
        for (root, _, _), own_text, text in zip(self.agreed, own_texts, texts, strict=True):
            lines = zip_longest(own_text.split("\n"), text.split("\n"), fillvalue="")
            if differing := next(((a.strip(), b.strip()) for a, b in lines if a != b), None):
                what = "flatc prints `{}` for its own buffer but `{}` for the mirror's".format(*differing)
                yield Mismatch(root, None, f"{root}: {what}")


def _printed(flatc: Flatc, buffers: Sequence[tuple[str, bytes]]) -> list[str]:
    """Return flatc's text for each buffer, or its error for one that it cannot read."""
    try:
        return flatc.print(buffers)
    except FlatcError as error:
        if not (half := len(buffers) // 2):
            return [" ".join(str(error).split())]
        return _printed(flatc, buffers[:half]) + _printed(flatc, buffers[half:])


def _differences(wanted: Any, found: Any, at: _Field, path: str) -> Iterator[tuple[_Field, str, Any, Any]]:
    """Yield the field, the path and both values wherever a buffer differs from flatc's, or from a sample."""
    if isinstance(wanted, dict) and isinstance(found, Stored):
        fields = found.declaration.fields
        defaults: Record = {field.name: [] if field.default == () else field.default for field in fields}
        for name in wanted | found:
            both = wanted.get(name, defaults.get(name)), found.get(name, defaults.get(name))
            yield from _differences(*both, (found.declaration.name, name), f"{path}.{name}")
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        in_order = wanted.in_order if isinstance(wanted, Keyed) else wanted
        for index, pair in enumerate(zip(in_order, found, strict=True)):
            yield from _differences(*pair, at, f"{path}[{index}]")
    elif repr(wanted) != repr(found):
        yield at, path, wanted, found


def _suits_json(declaration: Declaration, declarations: Mapping[str, Declaration]) -> bool:
    """flatc's JSON code takes every union tag for one byte and every length for four, and writes junk.

    It crashes on a nested_flatbuffer whose root is a struct.
    """
    if isinstance(declaration, Union):
        return declaration.underlying is Scalar.UINT8
    fields = declaration.fields if isinstance(declaration, Table) else ()
    nests_a_struct = any(isinstance(declarations[field.nested], Struct) for field in fields if field.nested)
    return not (nests_a_struct or any(field.vector64 for field in fields))
