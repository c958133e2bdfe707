"""Seeded calls with odd values and arguments. Run as a module, it prints the outcome of each on a line."""

import array
import collections
import copy
import dataclasses
import enum
import io
import json
import math
import random
import re
import sys
import warnings
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np

import pyschema
from tests.support.zoo import SCHEMA, exactly, random_item, zoo

z = zoo()
WithArrays = pyschema.load(SCHEMA, arrays=True).root
Plain, Flags = enum.Enum("Plain", {"Cool": 3, "Far": 1 << 70}, type=int), enum.IntFlag("Flags", "Dim Remote")
Whole, Real, Text, Blob, Items = (type("Own", (base,), {}) for base in (int, float, str, bytes, list))

SCALARS = [
    *(None, True, False, 0, 1, -1, 300, 1 << 63, 1 << 64, -(1 << 63), 10**400, 1.0, -0.0, 1e6, 1e40, 1j),
    *(math.inf, math.nan, Decimal("1.5"), Fraction(1, 2), Whole(3), Real(2.5), Real(1e40)),
    *(Plain.Cool, Plain.Far, Flags(0), Flags(3), z.Tint.Cool, z.Feature(5)),
    *(np.True_, np.int8(-1), np.uint64(2**64 - 1), np.ma.masked, np.array(2), np.str_("1"), np.eye(2)),
    *(np.float64(1.5), np.float64(1e40), np.float32(0.1), np.complex64(1)),
    *("", "1", "Cool", "é" * 70, "\ud800", Text("own")),
    *(b"\1\xff", bytearray(b"ab"), Blob(b"a"), memoryview(b"a"), array.array("h", [1])),
    *(z.Leaf(1), z.Pair(1, 2), z.Note("n")),
    *(pyschema.TagOnly(1), pyschema.TagOnly(np.uint8(2)), pyschema.UnknownMember(9)),
    *({}, {"n": 1}, {1: 2}, collections.OrderedDict(n=2), {1}, (), range(3)),
    *(pyschema.absent(), pyschema.absent(bytes), pyschema.from_columns(z.Word, text=["b", "a"])),
]
AMOUNTS = [None, True, 0, 1, 2, -1, 1e6, math.inf, math.nan, np.True_, np.int64(16), "", " "]
ARGUMENTS = [*AMOUNTS, (",", ":"), [1, 2], (9, 9, 9), *(pyschema.Limits(n, n, n) for n in AMOUNTS)]

READING = ["size_prefixed", "check_identifier", "limits"]
PARSING = ["skip_unknown", "allow_non_utf8", "limits"]


def odd_value(rng):
    value = rng.choice(SCALARS)
    if rng.random() < 0.5:
        return value
    hold = rng.choice([list, list, tuple, Items, pyschema.keep_order, lambda items: np.array(items, object)])
    try:
        return hold([value, rng.choice([value, rng.choice(SCALARS)])])
    except (TypeError, ValueError):
        return [value]


def calls_with_arguments():
    item = z.Item(count=1, name="é", words=[z.Word("a")], next=z.Item(ints=[1]))
    data, prefixed = item.to_bytes(), item.to_bytes(size_prefixed=True)
    writing = ["size_prefixed", "drop_unknown", "drop_trailing", "force_defaults", "force_align", "limits"]
    streaming = ["max_size", "check_identifier", "allow_non_utf8", "limits"]

    def stream(source, **options):
        return list(pyschema.read_stream(source(prefixed), z.Item, **options))

    for name, call, keywords in [
        ("to_bytes", item.to_bytes, writing),
        ("to_dict", item.to_dict, ["encode_json", "limits"]),
        ("to_json", item.to_json, ["indent", "separators", "sort_keys", "ensure_ascii", "limits"]),
        ("from_dict", partial(z.Item.from_dict, item.to_dict()), PARSING),
        ("from_json", partial(z.Item.from_json, item.to_json()), PARSING),
        ("from_bytes", partial(z.Item.from_bytes, data), [*READING, "allow_non_utf8"]),
        ("view", partial(z.Item.view, bytearray(data)), [*READING, "allow_non_utf8", "writable"]),
        ("buffer_end", partial(pyschema.buffer_end, z.Item, data), READING),
        ("identify", partial(pyschema.identify, data, z.Item), ["size_prefixed"]),
        ("read_stream of memory", partial(stream, bytes), streaming),
        ("read_stream of a file", partial(stream, io.BytesIO), streaming),
        ("aread_stream", lambda **options: bool(pyschema.aread_stream(None, z.Item, **options)), streaming),
        ("has_unknown_fields", partial(pyschema.has_unknown_fields, item), ["deep"]),
    ]:
        for keyword in keywords:
            for argument in ARGUMENTS:
                yield f"{name}({keyword}={argument!r})", partial(call, **{keyword: argument})

    view = z.Item.view(data)
    for name, call in {
        **{name: getattr(z.Item, name) for name in ("from_bytes", "view", "from_dict", "from_json")},
        **{name: getattr(pyschema, name) for name in ("materialize", "is_absent", "has_unknown_fields")},
        "buffer_end": partial(pyschema.buffer_end, z.Item),
        "lookup": partial(pyschema.lookup, item.words),
        "lookup in a view": partial(pyschema.lookup, view.words),
        "is_stored": partial(pyschema.is_stored, view),
        "slice": lambda end: view.words[:end],
        "identify": lambda buffer: pyschema.identify(buffer, z.Item),
        "read_stream": lambda source: None if isinstance(source, str) else stream(lambda _: source),
        "index": view.words.__getitem__,
        "read_columns": partial(pyschema.read_columns, view.words),
        "group_rows": partial(pyschema.group_rows, view.words),
    }.items():
        for argument in SCALARS:
            yield f"{name}({argument!r})", partial(call, argument)


def calls_with_values(rng):
    cls = rng.choice([z.Item, WithArrays])
    name, value = rng.choice(dataclasses.fields(cls)).name, odd_value(rng)
    item = random_item(rng, 0, 0.3)
    buffer = bytearray(item.to_bytes(force_defaults=True))

    def assign():
        setattr(cls.view(buffer, writable=True), name, value)
        return buffer

    holders = [cls(**{name: value}), z.Item(grid=z.Grid([value, 1, 2], [z.Pair(1, value)] * 2, 0, True))]
    holders += [z.Item(ranks=[z.Rank(value), z.Rank(2)]), z.Item(words=[z.Word("b"), z.Word(value)])]
    holders += [z.Item(children=pyschema.from_columns(z.Item, **{name: [value]}))]
    holder = rng.choice([holders[0], rng.choice(holders)])
    for way, call in {
        "to_bytes": holder.to_bytes,
        "to_dict": holder.to_dict,
        "to_json": partial(holder.to_json, indent=rng.choice([None, 1])),
        "from_dict": partial(cls.from_dict, {name: value}),
        "assign": assign,
        "==": lambda: [holders[0] == other for other in (cls(), cls(**{name: value}), item)],
        "deepcopy": partial(copy.deepcopy, holders[0]),
    }.items():
        yield f"{way} of {name}={value!r}", call


def outcome(call):
    try:
        result = pyschema.materialize(call())
        return repr(result if isinstance(result, dict) else exactly(result))
    except Exception as error:
        return f"raises {type(error).__name__}: {error}"


if __name__ == "__main__":
    warnings.simplefilter("error")
    seed, count = map(int, sys.argv[1:])
    rng = random.Random(seed)
    for label, call in [*calls_with_arguments(), *(c for _ in range(count) for c in calls_with_values(rng))]:
        print(re.sub(r"0x[0-9a-f]{6,}", "", json.dumps([label, outcome(call)])))
