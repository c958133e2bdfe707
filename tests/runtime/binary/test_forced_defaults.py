"""`force_defaults` stores the numbers that flatc's `--force-defaults` stores."""

import json
import sys
from dataclasses import dataclass

import pytest

import pyschema
from pyschema.flatc import run_flatc
from tests.support import run_cli

SCHEMA = """
    enum Tint: byte { Warm, Cool }
    table Part { rank: int = 5 (key); weight: float = 0.5; }
    table T { hp: int = 100; on: bool; tint: Tint = Cool; maybe: int = null; parts: [Part]; text: string;
              old: int = 4 (deprecated); }
    root_type T; file_identifier "FORC";
"""


@pytest.fixture
def schema(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.fbs").write_text(SCHEMA)
    return tmp_path / "s.fbs"


def stored(schema, data):
    """flatc prints a default that is stored only if the schema that it reads by has another."""
    (schema.parent / "a.bin").write_bytes(data)
    optional = SCHEMA.replace("= 100", "= null").replace("= Cool", "= null").replace("= 0.5", "= null")
    (schema.parent / "optional.fbs").write_text(optional.replace("bool", "bool = null"))
    run_flatc(["--json", "--strict-json", "optional.fbs", "--", "a.bin"])
    return json.loads((schema.parent / "a.json").read_text())


def test_every_number_with_a_default_is_stored(schema):
    mirror = pyschema.load(schema)
    value = mirror.root(parts=[mirror["Part"](1)])
    assert stored(schema, value.to_bytes()) == {"parts": [{"rank": 1}]}
    data = value.to_bytes(force_defaults=True)
    assert stored(schema, data) == {
        "hp": 100,
        "on": False,
        "tint": "Cool",
        "parts": [{"rank": 1, "weight": 0.5}],
    }
    assert mirror.root.from_bytes(data) == value


@pytest.mark.parametrize(
    "text",
    ["{}", "{hp: 100, tint: Cool}", "{on: false, maybe: 0, parts: [{rank: 9}, {rank: 1, weight: 0.5}]}"],
)
def test_the_command_stores_what_flatc_stores(schema, text):
    (schema.parent / "given.json").write_text(text)
    run_flatc(["--binary", "--force-defaults", "s.fbs", "given.json"])
    ours = run_cli("encode", schema, "given.json", "--force-defaults").stdout_bytes
    assert stored(schema, ours) == stored(schema, (schema.parent / "given.bin").read_bytes())


def test_the_command_sorts_by_the_default_of_a_key_that_is_not_given(schema):
    data = run_cli("encode", schema, "-", "--force-defaults", input="{parts: [{}, {rank: 1}]}").stdout_bytes
    assert [part.rank for part in pyschema.load(schema).root.from_bytes(data).parts] == [1, 5]


@dataclass
class Part:
    rank: int = 5
    weight: float = 0.5


def test_a_bound_class_stores_its_defaults(schema):
    codec = pyschema.bind(schema, sys.modules[__name__], root="Part")
    data = codec.to_bytes(Part(), force_defaults=True)
    assert data == pyschema.load(schema)["Part"]().to_bytes(force_defaults=True) != codec.to_bytes(Part())
