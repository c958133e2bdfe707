"""Other people's schemas."""

import json

import pytest

from pyschema.idl import parse_schema
from tests.support import CORPUS
from tests.support.mirrors import assert_linters_pass, lost_in_mirror, write_package

pytestmark = pytest.mark.corpus

# flatc accepts this by mistake.
HOLDS_ITSELF = "planus/invalid/struct_self_reference.fbs"


@pytest.fixture(scope="module")
def schemas():
    folder = CORPUS / "schemas"
    manifest = json.loads((folder / "manifest.json").read_bytes())
    return {
        entry["schema"]: parse_schema(folder / entry["schema"], [folder / each for each in entry["include"]])
        for entry in manifest
        if entry["schema"] != HOLDS_ITSELF
    }


def test_every_mirror_says_what_its_schema_says(schemas):
    assert len(schemas) > 200
    assert {name: lost for name, schema in schemas.items() if (lost := lost_in_mirror(schema))} == {}


def test_every_mirror_passes_ruff_and_mypy(schemas, tmp_path):
    for index, schema in enumerate(schemas.values()):
        write_package(tmp_path / f"package_{index}", schema)
    assert_linters_pass(tmp_path)
