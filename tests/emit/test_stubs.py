"""What mypy makes of users' code, given the stub beside a mirror."""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import pyschema
from tests.support import ROOT, run_cli

SCHEMA = """
enum Color : byte { Red, Blue }
struct Spot { x: float; at: [int:2]; }
table Item { name: string (key); raw: [ubyte]; }
union Thing { Item, Other: Item, Text: string }
table Shop { items: [Item]; ratings: [float]; raw: [ubyte]; colors: [Color]; spots: [Spot]; best: Item;
             thing: Thing; count: int = 1; tags: [string] (required); }
root_type Shop;
"""
RIGHT = """
import dataclasses
from collections.abc import Sequence
from typing import assert_type
import numpy as np
import pyschema
from wire.shop import Color, Item, Other, Shop, Spot, Text

shop = Shop([Item("fig", np.zeros(2, np.uint8))], np.ones(3), b"ab", colors=(Color.Red,), best=Item("a"))
shop = dataclasses.replace(shop, spots=[Spot(1, np.arange(2))], thing=Other("b"), count=2)
Shop(items=None, ratings=None, raw=None).to_bytes()
assert_type(shop.ratings, list[float])
shop.items.append(Item("pear"))
shop.items += [Item("plum")]
shop.raw.decode()
shop.ratings = np.ones(2)
data = bytearray(shop.to_bytes())
shop.ratings = None

def total(shop: Shop) -> int:
    return shop.count

view = Shop.view(data, writable=True)
total(view)
view.ratings.mean()
ratings: Sequence[float] = view.ratings
view.count = 5
view.ratings[0] = 2
view.ratings = [1, 2]
view.raw = bytearray(b"cd")
view.raw[0] = 1
view.items[0].raw[:2] = bytes(2)
Shop.view(np.frombuffer(data, np.uint8))
Shop.from_bytes(np.frombuffer(data, np.uint8))
pyschema.buffer_end(Shop, np.frombuffer(data, np.uint8))
view.colors[0] = Color.Blue
view.spots[0].x = 3
view.spots[0] = Spot(1, [2, 3])
assert bytes(view.items[0].raw) == bytes(2)
assert isinstance(view.thing, Other) and view.thing.name == "b"
assert (found := pyschema.lookup(view.items, "fig")) and found.name == "fig"
Shop(items=view.items, ratings=view.ratings, raw=view.raw).to_bytes()
assert_type(pyschema.materialize(view), Shop)
assert_type(pyschema.materialize(view.items), list[Item])
assert_type(pyschema.materialize(view.best), Item | None)
assert_type(pyschema.materialize(Shop.view(data).thing), Item | Text | None)
assert_type(pyschema.materialize(view.raw), bytes)
assert_type(pyschema.materialize(shop), Shop)
pyschema.materialize(view.ratings).append(1.0)
match shop:
    case Shop(items=[Item(name), *_]):
        assert_type(name, str)
"""
WRONG = [
    "view.raw.decode()",
    "view.raw.tobytes()",
    "view.raw[0] = 'a'",
    "view.items[0].raw.decode()",
    "view.best and view.best.raw.decode()",
    "isinstance(view.thing, Other) and view.thing.raw.decode()",
    "view.items.append(Item('a'))",
    "view.ratings.append(1.0)",
    "view.ratings.index(1.0)",
    "Shop().ratings.mean()",
    "Shop(tags=None)",
    "Shop(items=np.ones(2))",
    "Shop(ratings=['a'])",
    "Item()",
    "Shop.view(data, writeable=True)",
    "Spot(1, None)",
]


@pytest.fixture(autouse=True)
def generated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.fbs").write_text(SCHEMA)
    assert run_cli("generate", "shop.fbs", "-o", "wire").exit_code == 0


def test_mypy_takes_what_runs_and_refuses_what_fails():
    options = list(inspect.signature(pyschema.Table.view).parameters.values())[1:]
    every_option = f"Shop.view(data, {', '.join(f'{each.name}={each.default}' for each in options)})"
    Path("use.py").write_text(RIGHT + "\n".join([*WRONG, every_option]))
    Path("mypy.ini").write_text(f"[mypy]\nmypy_path = {ROOT}\nfollow_imports = silent\n")
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", ROOT / ".mypy_cache" / "mirrors", "."]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    refused = {line.partition(": error")[0] for line in report.splitlines() if ": error" in line}
    first = RIGHT.count("\n") + 1
    assert refused == {f"use.py:{first + index}" for index in range(len(WRONG))}, report
    subprocess.run([sys.executable, "-c", f"import sys; sys.path.append({str(ROOT)!r})\n{RIGHT}"], check=True)


def test_a_nested_buffer_with_an_empty_default_is_optional_in_the_stub_too():
    Path("s.fbs").write_text('table A {} table T { a: [ubyte] = [] (nested_flatbuffer: "A"); }')
    assert run_cli("generate", "s.fbs", "-o", "wire").exit_code == 0
    assert "A | None" in Path("wire/s.py").read_text()
    assert "a: A | None = ..." in Path("wire/s.pyi").read_text()


def test_a_stub_of_the_users_own_stands():
    Path("wire/shop.pyi").write_text("class Shop: ...")
    assert run_cli("generate", "shop.fbs", "-o", "wire").exit_code == 0
    assert Path("wire/shop.pyi").read_text() == "class Shop: ..."


def test_check_wants_a_stub_to_be_current_or_missing():
    stub, check = Path("wire/shop.pyi"), ("check", "shop.fbs", "--mirror", "wire/shop.py")
    stub.write_text(stub.read_text().replace("count", "number"))
    assert "shop.pyi has" in run_cli(*check).output
    stub.unlink()
    assert run_cli(*check).exit_code == 0
