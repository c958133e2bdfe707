"""What users have committed or stored keeps working. Never regenerate tests/data/format_1."""

import pytest

import pyschema
from pyschema.runtime import Mirror
from tests.data.format_1.zoo import Item
from tests.support import ROOT

FOLDER = ROOT / "tests" / "data" / "format_1"


def test_a_mirror_of_format_1_reads_what_it_wrote():
    item = Item.from_bytes((FOLDER / "item.bin").read_bytes())
    assert item == Item.from_json((FOLDER / "item.json").read_bytes()) == Item.from_bytes(item.to_bytes())
    assert item.grid.cells[:2] == [1, -2]


def test_a_mirror_of_a_later_format_says_what_to_do():
    with pytest.raises(pyschema.Error, match="upgrade pyschema"):
        Mirror(format=2)
