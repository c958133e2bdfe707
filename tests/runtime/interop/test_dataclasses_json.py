"""Mirrors inside users' dataclasses-json classes."""

import json
import random
import subprocess
import sys
from dataclasses import dataclass, field, make_dataclass
from typing import get_args

import pytest
from dataclasses_json import DataClassJsonMixin, LetterCase, dataclass_json

import pyschema
from pyschema import schema
from pyschema.schema import EValue, Int, Null, Tensor
from tests.support import load_text
from tests.support.zoo import exactly, random_item, zoo

pytestmark = pytest.mark.filterwarnings("error")


@dataclass_json(letter_case=LetterCase.CAMEL)
@dataclass
class Report:
    first_value: "EValue"
    either: "Tensor | Null | Int"
    others: "list[EValue]" = field(default_factory=list)


def holder_of(cls):
    fields = [("one", cls), ("maybe", cls | None), ("many", list[cls]), ("named", dict[str, cls])]
    return make_dataclass("Holder", fields, bases=(DataClassJsonMixin,))


def assert_round_trips(value, cls=None):
    holder = holder_of(cls or type(value))(value, value, [value], {"a": value})
    for back in (holder.from_json(holder.to_json()), holder.from_dict(holder.to_dict(encode_json=True))):
        assert [exactly(each) for each in (back.one, back.maybe, *back.many, back.named["a"])] == [
            exactly(value)
        ] * 4


def test_union_members_are_not_guessed():
    report = Report(EValue(Int(7)), Int(1), [EValue(Null()), EValue()])
    assert json.loads(report.to_json())["firstValue"] == {"val_type": "Int", "val": {"int_val": 7}}
    assert Report.from_json(report.to_json()) == report


@pytest.mark.parametrize("seed", range(8))
def test_every_kind_of_field_round_trips(seed):
    item = zoo().Item.from_bytes(random_item(random.Random(seed)).to_bytes())
    assert_round_trips(item)
    assert_round_trips(zoo().Pair(1, -0.0))


def test_odd_names_and_forms():
    text = """table T { from: string (required); from_: int; list: [int]; bytes: [ubyte]; str: string;
        int: int; to_json: bool; dataclass_json_config: int; x: [ubyte] (flexbuffer);
        a: [float]; } root_type T;"""
    cls = load_text(text, forms={"T.a": "array"}).root
    assert_round_trips(cls.from_json('{from: "a", from_: 1, list: [2], bytes: [3], x: {k: 1}, a: [1, 2]}'))
    assert_round_trips(cls.from_json('{from: "", dataclass_json_config: 4}'))


def test_data_from_a_newer_schema_stays_marked():
    old = load_text("table Old { x: int; } root_type Old;").root
    newer = load_text("table Old { x: int; y: int; } root_type Old;").root(1, 2)
    assert_round_trips(old.from_bytes(newer.to_bytes()), old)
    assert not pyschema.has_unknown_fields(old(1))
    assert_round_trips(old(3))


def test_a_subclass_may_take_the_decorator_and_add_fields():
    @dataclass_json
    @dataclass
    class Both(EValue):
        other: EValue | None = None

    both = Both(Int(7), EValue(Int(8)))
    assert Both.from_json(both.to_json()) == both


def test_faults_are_refused_with_a_path():
    with pytest.raises(pyschema.DecodeError, match=r"EValue\.val\.int_val: expected an integer"):
        Report.from_dict({"firstValue": {"val_type": "Int", "val": {"int_val": 1.5}}, "either": {}})
    with pytest.raises(pyschema.DecodeError, match="no field `vall`"):
        Report.from_dict({"firstValue": {"vall": {}}, "either": {}})


def test_a_mirror_imports_neither_the_library_nor_the_codecs():
    code = "import sys, pyschema.schema; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert not {"dataclasses_json", "pyschema.runtime.binary.buffer", "json"} & set(loaded.split())


@dataclass_json
@dataclass
class Bare:
    value: schema.KernelTypes


@pytest.mark.parametrize("cls", get_args(schema.KernelTypes))
def test_a_field_of_a_unions_alias_keeps_its_member(cls):
    assert Bare.from_json(Bare(cls()).to_json()) == Bare(cls())
