"""flatc's TypeScript object API and we exchange invented values, with unset and empty fields of each kind."""

import json
import math
import shutil
import subprocess
from base64 import b64decode, b64encode
from pathlib import Path

import pytest

import pyschema
from pyschema.flatc import run_flatc
from pyschema.model import Array, Enum, Named, Scalar, String, Union, Vector, short_name
from tests.support import ROOT, need_program
from tests.support.invented_values import invent_value

pytestmark = pytest.mark.witness

SCHEMA = Path(__file__).with_name("every_kind.fbs")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr[-5000:]
    return done.stdout


def build(folder):
    shutil.copy(ROOT / "examples" / "typescript" / "package.json", folder)
    shutil.copy(SCHEMA.with_name("object_api.cjs"), folder)
    run(need_program("npm"), "install", "--no-audit", "--no-fund", cwd=folder)
    run_flatc(["--ts", "--gen-object-api", "-o", folder, SCHEMA])
    options = ["--noCheck", "--target", "es2022", "--module", "node16", "--outDir", "dist"]
    run(need_program("node"), "node_modules/typescript/bin/tsc", *options, "kinds.ts", cwd=folder)


def as_object(mirror, type_, value):
    """What object_api.cjs revives as the object for a value. Unset fields keep the constructor's values."""
    held = mirror.schema.declarations[type_.name] if isinstance(type_, Named) else type_
    if isinstance(held, Vector | Array):
        return [as_object(mirror, held.element, item) for item in value]
    if isinstance(held, Enum):
        return as_object(mirror, held.underlying, int(value))
    if isinstance(held, Union):
        return as_object(mirror, member_of(held, value).type, value)
    if isinstance(held, Scalar) and held.is_float:
        return value if math.isfinite(value) else {"$number": json.dumps(value)}
    if isinstance(held, Scalar | String):
        return {"$bigint": str(value)} if held in (Scalar.INT64, Scalar.UINT64) else value

    fields = {}
    for field in held.fields:
        item = getattr(value, field.name)
        if pyschema.is_absent(item):
            continue
        fields[field.name] = as_object(mirror, field.type, item.to_bytes() if field.nested else item)
        if field.name == "part":
            fields["partType"] = member_of(mirror.schema.declarations["kinds.Part"], item).value
        if field.name == "parts":
            union = mirror.schema.declarations["kinds.Part"]
            fields["partsType"] = [member_of(union, each).value for each in item]
    return {"$class": f"{short_name(held.name)}T", "fields": fields}


def member_of(union, value):
    return next(member for member in union.members if member.name == type(value).__name__)


def without_empty_vectors(data):
    """The object API holds an unset vector as an empty one, and writes it so."""
    if isinstance(data, dict):
        return {key: without_empty_vectors(value) for key, value in data.items() if value != []}
    return list(map(without_empty_vectors, data)) if isinstance(data, list) else data


def values_to_exchange(mirror):
    Item, fields = mirror.root, mirror.schema.declarations[mirror.schema.root].fields
    empty = {field.name: [] for field in fields if isinstance(field.type, Vector) and not field.nested}
    empty |= {"name": "", "leaf": mirror["Leaf"](), "letter": mirror["Leaf"](), "part": mirror["Note"]("")}
    del empty["flexible"]  # An empty FlexBuffer is never written.
    values = [Item(), Item(maybe=0, perhaps=mirror["Tint"].Warm), Item(**empty)]
    # An odd-sized neighbour leaves the empty vector misaligned unless the writer pads for it.
    values += [Item(**{"raw": b"x" * size, name: value}) for name, value in empty.items() for size in (1, 5)]
    invented = [Item.from_dict(invent_value(mirror.schema, seed)) for seed in range(60)]
    return values + [Item.from_bytes(value.to_bytes()) for value in invented]  # Keyed vectors get sorted.


def test_values_cross_both_ways(tmp_path):
    build(tmp_path)
    mirror = pyschema.load(SCHEMA)
    cases = [(value, prefixed) for value in values_to_exchange(mirror) for prefixed in (False, True)]
    described = [
        {
            "object": as_object(mirror, mirror.schema.declarations[mirror.schema.root], value),
            "ours": b64encode(value.to_bytes(size_prefixed=prefixed)).decode(),
            "prefixed": prefixed,
        }
        for value, prefixed in cases
    ]
    (tmp_path / "cases.json").write_text(json.dumps(described))
    packed = json.loads(run(need_program("node"), "object_api.cjs", "cases.json", cwd=tmp_path))

    for (value, prefixed), theirs in zip(cases, map(b64decode, packed), strict=True):
        read = mirror.root.from_bytes(theirs, size_prefixed=prefixed)
        viewed = mirror.root.view(theirs, size_prefixed=prefixed)
        rewritten = mirror.root.from_bytes(read.to_bytes())
        for each in (read, viewed, rewritten):
            assert without_empty_vectors(each.to_dict()) == without_empty_vectors(value.to_dict())
        assert (viewed.letter is None) == (value.letter is None)
