"""The ways in which a value gets copied on its way from reading to writing. Each must keep its marks."""

import copy
import dataclasses
import json
import pickle

import pytest
from dataclasses_json import dataclass_json

import pyschema


def through_dataclasses_json(cls, value):
    holder = dataclass_json(dataclasses.make_dataclass("Holder", [("held", cls)]))
    return holder.from_json(holder(value).to_json()).held


COPIES = {
    "itself": lambda cls, value: value,
    "replace": lambda cls, value: dataclasses.replace(value),
    "copy": lambda cls, value: copy.copy(value),
    "deepcopy": lambda cls, value: copy.deepcopy(value),
    "pickle": lambda cls, value: pickle.loads(pickle.dumps(value)),
    "json": lambda cls, value: cls.from_json(value.to_json()),
    "dict": lambda cls, value: cls.from_dict(json.loads(json.dumps(value.to_dict()))),
    "materialize": lambda cls, value: pyschema.materialize(value),
    "dataclasses-json": through_dataclasses_json,
}
every_copy = pytest.mark.parametrize("duplicate", COPIES.values(), ids=COPIES)
every_reader = pytest.mark.parametrize("reader", ["from_bytes", "view"])
